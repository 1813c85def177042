"""The arguments that name a model, its convention and its evidence."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from bpfix.errors import BpfixError

if TYPE_CHECKING:
    from bpfix.model import Model

_FILES = ("model", "fields", "evidence", "cases", "pairs", "out", "plot")


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "model",
        type=Path,
        metavar="FILE",
        help="an edge table, matrix, UAI file, BIF file and more; - is standard input",
    )
    add(
        "--sign", type=str.lower, choices=["probability", "energy"], help="p ∝ exp(+β·sum) or p ∝ exp(−β·sum)"
    )
    add("--states", type=str.lower, choices=["spin", "binary"], help="±1 (the default) or 0/1")
    add(
        "--form",
        type=str.lower,
        choices=["pairs", "quadratic"],
        help="a matrix counts each pair once, or is Q in xᵀQx",
    )
    add(
        "--beta",
        type=float,
        default=1.0,
        metavar="B",
        help="the inverse temperature (default: 1); -1 maximises",
    )
    add("--fields", type=Path, metavar="FILE", help="the fields, for a model that has none")
    add("--evidence", type=Path, metavar="FILE", help="a table of node and state, or a UAI evidence file")
    add(
        "--observe",
        action="append",
        default=[],
        metavar="NODE=STATE",
        help="wet=1, smoke=yes, or likelihoods: wet=0.2,0.8",
    )
    add("--seed", type=int, default=0, help="default: 0")


def chosen_model(args: argparse.Namespace) -> "Model":
    from bpfix.formats import read_model
    from bpfix.formats.evidence import parse_observations

    named: dict[Path, str] = {}
    for name in _FILES:
        path, flag = getattr(args, name, None), "the model" if name == "model" else f"--{name}"
        if path and (name, str(path)) != ("out", "-") and named.setdefault(path.resolve(), flag) != flag:
            raise BpfixError(f"{named[path.resolve()]} and {flag} must be different files")
    convention = {name: getattr(args, name) for name in ("sign", "states", "beta", "form", "fields")}
    model = read_model(args.model, args.evidence, **convention)
    return model.condition(parse_observations(args.observe, model)) if args.observe else model
