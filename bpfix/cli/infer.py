"""Marginals, samples, the best states and more of a model file: exact where that fits."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bpfix.cli.model_flags import add_model_flags, chosen_model
from bpfix.cli.output import ALL_FORMATS, chosen_format, emit, out_path
from bpfix.cli.progress import showing_progress
from bpfix.errors import BpfixError

if TYPE_CHECKING:
    from bpfix.inference.result import Answer
    from bpfix.model import Model

_FORMATS = {  # of each task; the first is the default
    "marginals": ("table", "json", "csv", "parquet", "mar", "pr"),
    "pairs": ("table", "json", "csv", "parquet"),
    "map": ("table", "json", "csv", "parquet", "map", "mpe"),
    "best": ("table", "json", "csv", "parquet"),
    "joint": ("table", "json", "csv", "parquet"),
    "entropy": ("table", "json", "csv", "parquet"),
    "samples": ("csv", "parquet", "json", "table"),
    "cases": ("csv", "parquet", "json", "table"),
}


def add_arguments(parser: argparse.ArgumentParser, argv: Sequence[str]) -> None:
    from bpfix.cli.method_flags import add_method_flags

    add_model_flags(parser)
    add = parser.add_argument
    add("--task", type=str.lower, choices=list(_FORMATS)[:-1], default="marginals", help="default: marginals")
    add("--pairs", type=Path, metavar="FILE", help="for --task pairs: source and target; default: the edges")
    add("--variables", action="append", default=[], metavar="A,B", help="for --task joint; may be repeated")
    add(
        "--cases",
        type=Path,
        metavar="FILE",
        help="answer each row of a table with a column per observed node",
    )
    add(
        "--format",
        type=str.lower,
        choices=ALL_FORMATS,
        help="default: the suffix of --out, or else table or csv",
    )
    add("--out", type=out_path, metavar="FILE", help="write the answer here, not to standard output")
    add("--plot", type=Path, metavar="FILE", help="draw the marginals (.png, .pdf or .svg)")
    add_method_flags(parser, argv)


def main(args: argparse.Namespace) -> int:
    from bpfix.cli.method_flags import chosen_options
    from bpfix.cli.small_models import sparing_the_compiler
    from bpfix.formats import answers
    from bpfix.formats.reports import report_of
    from bpfix.model import FactorGraph

    if args.cases and args.task != "marginals":
        raise BpfixError(f"--cases gives marginals, and does not go with --task {args.task}")
    task = "cases" if args.cases else args.task
    if args.pairs and task != "pairs":
        raise BpfixError("--pairs needs --task pairs")
    if bool(args.variables) != (task == "joint"):
        raise BpfixError("--task joint and --variables go together, as in --task joint --variables rain,wet")
    if args.plot and task != "marginals":
        raise BpfixError("--plot draws one set of marginals, and does not go with --task or --cases")
    options, form = chosen_options(args), chosen_format(args, _FORMATS[task])
    with showing_progress():
        model = chosen_model(args)
        if args.plot:
            from bpfix.figures import distributions, marginals, save_as

            figure: Any = distributions if isinstance(model, FactorGraph) else marginals
            figure.require_drawable(model, args.plot)
        with sparing_the_compiler(model, args.method, task, options):
            answer = _answer(args, task, model, options)
        report = report_of(answer)
        content = answers.FORMATS[form](report)

    status = answers.status(
        report, "raise --effort" if "effort" in args.routine.options else "use --method auto"
    )
    notes = "\n".join([status, *report.notes, answers.what_was_read(model), ""])
    emit(f"{notes}\n{content!s}" if form == "table" else content, args.out)
    if args.out or form not in ("table", "json"):  # the others have no room for all of this
        print(notes, end="", file=sys.stderr)
    if args.plot:
        with showing_progress():
            save_as(figure.draw(answer, status), args.plot)
    return 0


def _answer(args: argparse.Namespace, task: str, model: "Model", options: dict[str, Any]) -> "Answer":
    from bpfix.formats import cases
    from bpfix.inference.methods import infer

    if task == "marginals":
        return infer(model, args.routine, seed=args.seed, **options)
    if args.method == "exact":
        options = _exactly(model, options)
    if args.pairs:
        options["pairs"] = cases.read_pairs(args.pairs)
    if args.variables:
        options["variables"] = _listed_labels(args.variables, model)
    if args.cases:
        options["cases"] = cases.read_cases(args.cases, model)
    return args.routine(model, args.seed, **options)


def _listed_labels(arguments: list[str], model: "Model") -> list[str]:
    """Each argument is a list between commas, unless it is a label that has commas in it."""
    from bpfix.formats.cells import split_line

    labels = set(map(str, model.labels))
    return [name for text in arguments for name in ([text] if text in labels else split_line(text, ","))]


def _exactly(model: "Model", options: dict[str, Any]) -> dict[str, Any]:
    """Refuse a model that is too wide, and give all the effort that it takes to any other."""
    from bpfix.inference.default.pieces import require_narrow
    from bpfix.inference.effort import MOST_EFFORT

    if idle := sorted(options.keys() & {"effort", "accuracy"}):
        raise BpfixError(f"--{idle[0]} has no effect with --method exact")
    require_narrow(model, options.get("max_width"))
    return options | {"effort": MOST_EFFORT / 2}
