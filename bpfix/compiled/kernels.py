"""Kernels: the compiled functions that Python calls. Each is compiled on first use, and kept on disk.

Numba crashes if a signal handler raises while it hands back an array or a record, and Python hears no Ctrl-C
until a kernel ends. So kernels do not run on the main thread, unless they are brief and return only numbers.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache, update_wrapper
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import numpy as np
from numba.core import event

from bpfix.compiled import instructions  # noqa: F401 - it teaches Numba the packs
from bpfix.compiled.cache import MachineCode
from bpfix.compiled.jit import IS_COMPILING
from bpfix.compiled.threads import Stop, current_stop, interruptibly

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

_FIRST_USE = threading.Lock()  # the jobs of a call come to a new kernel together
_is_plain: ContextVar[bool] = ContextVar("is_plain", default=False)


class Kernel(Generic[Arguments, Answer]):
    def __init__(self, function: Callable[..., Answer], takes_stop: bool) -> None:
        update_wrapper(self, function)
        self.function, self.takes_stop = function, takes_stop
        self.versions: dict[Any, MachineCode] = {}  # by the arithmetic

    def __call__(self, *arguments: Arguments.args, **_: Arguments.kwargs) -> Answer:
        return interruptibly(self._run, *arguments)

    def briefly(self, *arguments: Arguments.args, **_: Arguments.kwargs) -> Answer:
        """Spares a call the 70 µs of a thread. It must end within a moment, and return only numbers."""
        code = self.versions.get(_arithmetic_in(arguments))
        return self._run(*arguments) if code and code.n_signatures else interruptibly(self._run, *arguments)

    def _run(self, *arguments: Any) -> Answer:
        stop, arithmetic = current_stop.get(), _arithmetic_in(arguments)
        if self.takes_stop:
            arguments = (stop, *arguments)
        if not IS_COMPILING or _is_plain.get():
            with np.errstate(all="ignore"):  # compiled code does not warn of overflow
                return self.function(*arguments)
        if arithmetic not in self.versions:
            with _FIRST_USE:
                self.versions.setdefault(arithmetic, MachineCode(self.function, arithmetic))
        answer = self.versions[arithmetic].run(arguments)
        if stop[0]:
            raise KeyboardInterrupt  # the answer may be unfinished, so the job must not go on with it
        return answer


def kernel(function: Callable[Arguments, Answer]) -> Kernel[Arguments, Answer]:
    return Kernel(function, takes_stop=False)


def long_kernel(function: Callable[Concatenate[Stop, Arguments], Answer]) -> Kernel[Arguments, Answer]:
    """A kernel that returns soon once `stopping(stop)` is true. Callers leave that first argument out."""
    return Kernel(function, takes_stop=True)


@contextlib.contextmanager
def uncompiled() -> Iterator[None]:
    """Within this block, kernels run as the plain Python that they are written in."""
    token = _is_plain.set(True)
    try:
        yield
    finally:
        _is_plain.reset(token)


def _arithmetic_in(arguments: tuple[Any, ...]) -> Any:
    """A kernel that has an arithmetic takes it first, as the type of an array."""
    return getattr(arguments[0], "dtype", None)


class _OnStart(event.Listener):
    def __init__(self, action: Callable[[], None]) -> None:
        self.action = action

    def on_start(self, _: event.Event) -> None:
        self.action()

    def on_end(self, _: event.Event) -> None:
        """Nothing is to be done."""


@contextlib.contextmanager
def on_compilation(notify: Callable[[], None]) -> Iterator[None]:
    """Within this block, call `notify` once, before the first kernel that is not on disk is compiled."""
    with event.install_listener("numba:compile", _OnStart(cache(notify))):
        yield


def _end_unwanted_compilation() -> None:
    if current_stop.get()[0]:
        raise KeyboardInterrupt


event.register("numba:run_pass", _OnStart(_end_unwanted_compilation))
