"""Redraw the figures of every run under results/, each in a process of its own."""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bpfix.cli import main

if __name__ == "__main__":
    commands = [["plot", str(path.parent)] for path in sorted(Path("results").glob("*/summary.parquet"))]
    with ProcessPoolExecutor() as pool:
        sys.exit(max(pool.map(main, commands), default=0))
