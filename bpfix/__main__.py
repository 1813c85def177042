"""The `bpfix` process: what it needs around `cli.main` to write and to end cleanly."""

import contextlib
import io
import os
import sys
from typing import Any


def console() -> int:
    sys.unraisablehook = _exit_if_interrupt
    is_unbuffered = isinstance(getattr(sys.stdout, "buffer", None), io.RawIOBase)
    if is_unbuffered:  # it would drop the rest of a short write
        sys.stdout = open(sys.stdout.fileno(), "w", 1, sys.stdout.encoding, closefd=False)  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has a code page without our symbols
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        from bpfix.cli import INTERRUPTED, main

        status = main()
        if status == INTERRUPTED:
            _exit_interrupted()
    except BaseException as error:
        if _comes_from_interrupt(error):
            _exit_interrupted()
        raise
    if status:  # what could not be written must not be tried again on the way out
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    return status


def _comes_from_interrupt(error: BaseException | None) -> bool:
    """A library that is interrupted, above all while it is imported, may raise an error of its own."""
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


def _exit_if_interrupt(unraisable: Any) -> None:
    """Python would print an interrupt that lands in a finaliser or a callback, and go on."""
    if _comes_from_interrupt(unraisable.exc_value):
        _exit_interrupted()
    sys.__unraisablehook__(unraisable)


def _exit_interrupted() -> None:
    """End the process at once, since a compilation may still be on its way out."""
    os.write(2, b"bpfix: interrupted\n")
    os._exit(130)


if __name__ == "__main__":
    sys.exit(console())
