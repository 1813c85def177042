"""The time of a call, without the loading of code that only the first such call in a process waits for."""

import sys
import time
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

Answer = TypeVar("Answer")
_CODE = (".py", ".pyc", ".nbc")  # modules, and compiled kernels


def timed(call: Callable[[], Answer]) -> tuple[Answer, float]:
    """Its answer and its seconds. A call that had to load code is made again.

    One call to warm up would not do: which kernels and modules a method needs depends on the model.
    """
    opened = _opened_code()
    for _ in range(2):
        opened.clear()
        start = time.perf_counter()
        answer = call()
        seconds = time.perf_counter() - start
        if not opened:
            break
    return answer, seconds


@cache
def _opened_code() -> set[str]:
    """From now on, the files of code that this process opens are added to this set."""
    opened: set[str] = set()

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and str(arguments[0]).endswith(_CODE):
            opened.add(str(arguments[0]))

    sys.addaudithook(note)
    return opened
