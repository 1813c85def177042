"""`--method`, and a flag for each option in the methods' signatures."""

import argparse
import ast
from collections.abc import Sequence
from typing import Any

import bpfix
from bpfix.errors import BpfixError
from bpfix.inference.methods import METHODS, find_method
from bpfix.inference.options import REQUIRED, summary_of
from bpfix.inference.routines import Routine

_PREFIX = "option "  # keeps the options apart from the command's own arguments
_QUESTIONS = {
    "--task pairs": "correlations",
    "--task map": "most_probable",
    "--task best": "best_states",
    "--task joint": "joint",
    "--task entropy": "thermodynamics",
    "--task samples": "sample",
    "--cases": "infer_cases",
}


class _Question(Routine):
    supplied = ("seed", "evidence", "pairs", "cases", "variables", "beta")


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def add_method_flags(parser: argparse.ArgumentParser, argv: Sequence[str]) -> None:
    """The help shows the chosen method's flags. Those of the others are known too, to be refused by name."""
    parser.add_argument("--method", default="auto", help="one of those below, or my_file.my_method")
    routine = _chosen_routine(argv)
    parser.set_defaults(routine=routine)
    group = parser.add_argument_group(f"options of {routine.name}")

    def add_option(name: str, text: str) -> None:
        group.add_argument(
            flag(name), dest=_PREFIX + name, type=_value, default=argparse.SUPPRESS, metavar="X", help=text
        )

    for name, option in routine.options.items():
        default = (
            "" if option.default is None or option.default is REQUIRED else f" (default: {option.default})"
        )
        try:
            add_option(name, (option.help.removesuffix(".") + default).replace("%", "%%"))
        except argparse.ArgumentError:
            raise BpfixError(
                f"{routine.name} must rename its option {name}, since {flag(name)} is taken"
            ) from None
    others = {name for method in METHODS for name in find_method(method).options} | {"n_samples", "k"}
    for name in others - set(routine.options):
        add_option(name, argparse.SUPPRESS)
    if {"-h", "--help"} & set(argv):
        parser.formatter_class = argparse.RawDescriptionHelpFormatter
        lines = [f"  {name:<16}{summary_of(function)}" for name, function in METHODS.items()]
        parser.epilog = "\n".join(["methods (--method NAME --help shows the options of each):", *lines])


def _chosen_routine(argv: Sequence[str]) -> Routine:
    """The method or, for another task than marginals, the function that does it."""
    chooser = argparse.ArgumentParser(add_help=False)
    for name, default in (("--method", "auto"), ("--task", ""), ("--cases", "")):
        chooser.add_argument(name, nargs="?", default=default, const=default)
    chosen = chooser.parse_known_args(argv)[0]
    name = "--cases" if chosen.cases else f"--task {chosen.task.lower()}"
    if name not in _QUESTIONS:
        return find_method(chosen.method)
    if chosen.method not in ("auto", "exact"):
        raise BpfixError(f"{name} chooses its own method, so --method can only be auto or exact")
    return _Question(name, getattr(bpfix, _QUESTIONS[name]), built_in=True)


def chosen_options(args: argparse.Namespace) -> dict[str, Any]:
    options = {
        key.removeprefix(_PREFIX): value for key, value in vars(args).items() if key.startswith(_PREFIX)
    }
    args.routine.check(options, spell=flag)
    return options


def _value(text: str) -> Any:
    """A number, None or a list as Python writes it; anything else is text."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
