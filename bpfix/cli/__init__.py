"""The `bpfix` command. A subcommand imports its libraries only when it runs, so that --help is instant."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import bpfix
from bpfix.cli import compare, infer, plot, run
from bpfix.errors import BpfixError

_COMMANDS = {"run": run, "plot": plot, "compare": compare, "infer": infer}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}\n")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="bpfix", description=bpfix.__doc__)
    parser.add_argument("--version", action="version", version=f"bpfix {bpfix.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="{" + ",".join(_COMMANDS) + "}")
    for name, module in _COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    args, rest = parser.parse_known_args(argv)
    if rest:
        if args.command != "run" or any(word.startswith("-") for word in rest):
            parser.error(f"unrecognized arguments: {' '.join(rest)}")
        args.overrides += rest  # overrides may follow a flag
    try:
        status = _COMMANDS[args.command].main(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except BrokenPipeError:  # as in `bpfix infer … | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except BpfixError as error:
        return _fail(f"error: {error}")
    except OSError as error:
        return _fail(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError:
        return _fail("error: out of memory")
    return int(status)


def _fail(message: str, status: int = 2) -> int:
    print("bpfix:", " ".join(message.splitlines()), file=sys.stderr)
    return status
