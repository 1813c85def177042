"""Running jobs on other threads, while the caller waits in Python, where signals work as usual.

The jobs are fixed beforehand, so the number of cores changes no answer. The jobs of one call share a flag,
which tells their kernels to stop.
"""

import _thread
import contextlib
import math
import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np

from bpfix.arrays import Mask
from bpfix.compiled.jit import IS_COMPILING, leaf
from bpfix.control_groups import cpu_quota

Answer = TypeVar("Answer")
Stop: TypeAlias = Mask  # (1,) set once nobody waits for the answer any more

_WATCH_SECONDS = 0.1
_PATIENCE_SECONDS = 0.5  # for a job to stop; the compiler and LAPACK may take longer, and are left behind
_NEVER: Stop = np.zeros(1, bool)
current_stop: ContextVar[Stop] = ContextVar("current_stop", default=_NEVER)
_n_threads: ContextVar[int | None] = ContextVar("n_threads", default=None)


@leaf
def stopping(stop: Stop) -> bool:
    return stop[0]


def available_threads() -> int:
    """The cores that this process may use by its affinity and quota, or fewer by NUMBA_NUM_THREADS."""
    most = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else most
    return _n_threads.get() or math.ceil(min(n_cores, most, cpu_quota()))


@contextlib.contextmanager
def using_threads(count: int) -> Iterator[None]:
    token = _n_threads.set(count)
    try:
        yield
    finally:
        _n_threads.reset(token)


def interruptibly(call: Callable[..., Answer], *arguments: Any) -> Answer:
    """Make a long call into compiled code so that the main thread can still act on signals.

    Around many short kernels, it also spares each of them a thread of its own.
    """
    if _thread.get_ident() != threading.main_thread().ident:
        return call(*arguments)
    return run_together([partial(call, *arguments)])[0]


def run_together(
    jobs: Sequence[Callable[[], Answer]], watch: Callable[[], None] = lambda: None
) -> list[Answer]:
    """Each job's answer. `watch` is called now and then, and last. Ctrl-C or an error stops them all."""
    if not IS_COMPILING:
        answers: list[Any] = [job() for job in jobs]
        watch()
        return answers
    answers = [None] * len(jobs)
    waiting, stop = enumerate(jobs), np.zeros(1, bool)
    endings: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def work() -> None:
        current_stop.set(stop)
        try:
            for index, job in waiting:
                answers[index] = job()
        except BaseException as error:
            endings.put(error)
        else:
            endings.put(None)

    n_running = 0
    try:
        for _ in range(min(len(jobs), available_threads()) if len(jobs) > 1 else 1):
            # Ctrl-C can break the locks of `threading`, and executors refuse work once the main thread ends.
            _thread.start_new_thread(copy_context().run, (work,))
            n_running += 1
        while n_running:
            with contextlib.suppress(queue.Empty):
                error = endings.get(timeout=_WATCH_SECONDS)
                n_running -= 1
                if error:
                    raise error
            if current_stop.get()[0]:  # the caller is itself a job that nobody waits for
                raise KeyboardInterrupt
            watch()
    finally:
        stop[0] = True
        with contextlib.suppress(queue.Empty):
            for _ in range(n_running):
                endings.get(timeout=_PATIENCE_SECONDS)
    return answers
