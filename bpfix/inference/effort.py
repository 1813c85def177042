"""The work that a method may do. It is counted, not timed, so the number of cores changes no answer."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Annotated, TypeVar

import numpy as np

from bpfix.arrays import Floats
from bpfix.compiled.threads import run_together
from bpfix.errors import require_number

Answer = TypeVar("Answer")

# A unit of work takes about a nanosecond on one core of a recent processor with AVX-512.
STANDARD_WORK = 1.4e10  # of an effort of 1, for up to STANDARD_NODES; beyond, it grows in proportion
STANDARD_NODES = 25_000
HUGE_NODES = 100_000  # from here on, memory is scarce and slow, and every pass over the model takes a while
DEFAULT_ACCURACY = 0.001
MOST_EFFORT = 1e6  # three months on two cores
WORK, _METER_SIZE = 0, 16  # a meter's one entry, and its floats: two cache lines keep the jobs' counts apart

EffortOption = Annotated[float, partial(require_number, below=MOST_EFFORT)]
_listener: ContextVar[Callable[[float], object] | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Callable[[float], object] | None) -> Iterator[None]:
    """Within this block, tell `listener` the share of the effort that is spent so far."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def new_meter() -> Floats:
    """For a job so brief that nobody watches it."""
    return np.zeros(_METER_SIZE)


class Effort:
    def __init__(self, total: float, whole: "Effort | None" = None) -> None:
        self.total = total
        self.whole = whole
        self.spent = 0.0

    @classmethod
    def for_nodes(cls, n_nodes: int, effort: float) -> "Effort":
        return cls(effort * STANDARD_WORK * max(1, n_nodes / STANDARD_NODES))

    @property
    def left(self) -> float:
        return max(self.total - self.spent, 0.0)

    def share(self, fraction: float) -> "Effort":
        """A part of what is left. Whatever that does not spend stays here."""
        return Effort(fraction * self.left, self)

    def spend(self, work: float) -> None:
        self.spent += work
        if self.whole:
            self.whole.spend(work)
        elif listener := _listener.get():
            listener(min(self.spent / max(self.total, 1), 1))

    def run(self, jobs: Sequence[Callable[[Floats], Answer]]) -> list[Answer]:
        """Run jobs on all cores, and charge the work that each adds to its meter[WORK].

        Work is counted in whole numbers, so its sum is exact.
        """
        meters = np.zeros((len(jobs), _METER_SIZE))
        charged = 0.0

        def charge() -> None:
            nonlocal charged
            done = float(meters[:, WORK].sum())
            self.spend(done - charged)
            charged = done

        return run_together([partial(job, meter) for job, meter in zip(jobs, meters, strict=True)], charge)
