"""Show why BP fails on a model file, in one picture, and say whether pruning would help."""

import argparse
import itertools
import sys
from collections.abc import Sequence
from pathlib import Path

from bpfix.cli.model_flags import add_model_flags, chosen_model
from bpfix.cli.output import emit
from bpfix.cli.progress import showing_progress


def add_arguments(parser: argparse.ArgumentParser, _: Sequence[str]) -> None:
    add_model_flags(parser)
    add = parser.add_argument
    add("--out", "--plot", type=Path, metavar="FILE", help=".png, .pdf or .svg (default: NAME_explained.png)")
    add(
        "--n-starts", type=int, default=100, metavar="N", help="of the search for fixed points (default: 100)"
    )
    add("--effort", type=float, default=1.0, metavar="X", help="of the reference answer (default: 1)")


def main(args: argparse.Namespace) -> int:
    with showing_progress():
        from bpfix.diagnosis.explanation import explain
        from bpfix.figures import explanation, marginals, save_as
        from bpfix.model import require_ising

        model = require_ising(chosen_model(args), "explain")
        out = args.out or _free_name(args.model)
        marginals.require_drawable(model, out)
        explained = explain(model, args.n_starts, seed=args.seed, effort=args.effort)
        save_as(explanation.draw(explained), out)
    emit(f"{explained}\n", None)
    print(f"The picture is {out}", file=sys.stderr)
    return 0


def _free_name(model: Path) -> Path:
    """A name that nobody chose must not replace a file."""
    stem = f"{'model' if model.name == '-' else Path(model.name.removesuffix('.gz')).stem}_explained"
    names = (Path(f"{stem}-{number}.png" if number > 1 else f"{stem}.png") for number in itertools.count(1))
    return next(name for name in names if not name.exists())
