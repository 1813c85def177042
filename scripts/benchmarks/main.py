"""Run the benchmarks, each in its own process, and print their tables as Markdown.

An argument is a part to run, or a folder of UAI files for the part `networks`.
"""

import subprocess
import sys
from pathlib import Path

PARTS = ("peers", "networks", "questions", "release", "features")

if __name__ == "__main__":
    folders = [argument for argument in sys.argv[1:] if argument not in PARTS]
    for folder in folders:
        if not Path(folder).is_dir():
            sys.exit(f"there is no benchmark or folder {folder!r}; choose from {', '.join(PARTS)}")
    for part in [argument for argument in sys.argv[1:] if argument in PARTS] or PARTS:
        script = Path(__file__).with_name(f"{part}.py")
        subprocess.run([sys.executable, script, *(folders if part == "networks" else [])], check=True)
