"""Running a plan: each slice up its tree, in an arithmetic that keeps its range, and down again."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from bpfix.arrays import Floats
from bpfix.inference.effort import Effort, new_meter
from bpfix.inference.exact.contraction.leaves import Impossible, Leaves, clamped
from bpfix.inference.exact.contraction.passes import SMALLEST, go_up
from bpfix.inference.exact.contraction.planning import Contraction
from bpfix.inference.exact.contraction.products import LOGARITHMS, WEIGHTS
from bpfix.inference.exact.contraction.schedule import Schedule
from bpfix.memory import require_memory

Answer = TypeVar("Answer")

_BRIEF_WORK = 1e7  # which needs no thread of its own, and is brief in logarithms too
_NO_EFFECT = 1e-11  # on log Z
_ALL_SEGMENTS = -1


class Pass(NamedTuple):
    """One slice after the way up."""

    arithmetic: int
    schedule: Schedule
    leaves: Leaves
    stand_in: float  # for weights that are too small
    memory: Floats
    scales: Floats
    meter: Floats

    @property
    def log_z(self) -> float:
        return float(self.scales.sum())

    def go_up(self, segment: int = _ALL_SEGMENTS) -> bool:
        """Returns whether the stand-in was used."""
        arithmetic, schedule, leaves, stand_in, memory, scales, meter = self
        return go_up.briefly(arithmetic, schedule, leaves.logs, stand_in, segment, memory, scales, meter)

    def segments_downwards(self) -> Iterator[int]:
        """Each segment, once its results are in the memory."""
        last = len(self.schedule.segment_start) - 2
        for segment in range(last, -1, -1):
            if segment < last:
                self.go_up(segment)
            yield segment


def with_progress(plan: Contraction, job: Callable[[Floats], Answer], extra_work: float = 0.0) -> Answer:
    """Give a job a meter for its work. A long one runs where Ctrl-C can stop it."""
    require_memory("this contraction", plan.slices.segments.n_bytes)
    work = plan.slices.work + extra_work
    return job(new_meter()) if work < _BRIEF_WORK else Effort(work).run([job])[0]


def passes_up(arithmetic: int, plan: Contraction, meter: Floats) -> Iterator[Pass]:
    """Each slice that has any weight. They share one memory, so each must be done before the next."""
    memory, is_possible = np.empty(plan.slices.schedule.n_entries), False
    for leaves in _leaves_of_slices(plan):
        done = _passed_up(arithmetic, plan, leaves, memory, meter)
        if done.log_z > -np.inf:
            is_possible = True
            yield done
    if not is_possible:
        raise Impossible


def _leaves_of_slices(plan: Contraction) -> Iterator[Leaves]:
    nodes = plan.slices.nodes
    if not len(nodes):
        return iter([plan.leaves])
    ranges = map(range, plan.leaves.structure.scopes.n_states[nodes])
    return (clamped(plan.leaves, nodes, states) for states in itertools.product(*ranges))


def _passed_up(arithmetic: int, plan: Contraction, leaves: Leaves, memory: Floats, meter: Floats) -> Pass:
    """Weights that are far below the others of their table count as 0, if that is shown to change nothing.

    It is shown by rounding them up instead. Otherwise the pass takes logarithms, which are much slower.
    """
    schedule = plan.slices.schedule

    def start(arithmetic: int, stand_in: float) -> Pass:
        return Pass(arithmetic, schedule, leaves, stand_in, memory, np.zeros(len(schedule.size)), meter)

    rounded_down = start(arithmetic, 0.0)
    if not rounded_down.go_up():
        return rounded_down
    if plan.slices.work > _BRIEF_WORK and rounded_down.log_z > -np.inf:
        rounded_up = start(WEIGHTS, SMALLEST)
        rounded_up.go_up()
        if (rounded_up.scales - rounded_down.scales).sum() <= _NO_EFFECT:
            return rounded_up
    in_logarithms = start(LOGARITHMS, 0.0)
    in_logarithms.go_up()
    return in_logarithms
