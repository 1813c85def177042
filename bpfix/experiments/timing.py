"""The time of a call, without the loading of code that only the first such call in a process waits for."""

import sys
import time
from collections.abc import Callable
from typing import TypeVar

from bpfix.compiled.cache import MachineCode

Answer = TypeVar("Answer")


def timed(call: Callable[[], Answer]) -> tuple[Answer, float]:
    """A call's answer and its seconds. A call that had to load a module or a kernel is made again.

    One call to warm up would not do: which kernels and modules a method needs depends on the model.
    """
    for _ in range(2):
        loaded, start = (len(sys.modules), MachineCode.n_loaded), time.perf_counter()
        answer = call()
        seconds = time.perf_counter() - start
        if loaded == (len(sys.modules), MachineCode.n_loaded):
            break
    return answer, seconds
