"""States from a contraction tree. From the root down, each step settles the nodes that it has summed out.

The nodes of its result are settled by then. So it chooses among the *terms* of one entry of that result.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints
from bpfix.compiled.jit import helper, leaf
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.random import derive, fine_uniform
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.exact.contraction.passes import table_in
from bpfix.inference.exact.contraction.products import WEIGHTS, extend
from bpfix.inference.exact.contraction.schedule import LEFT, NODE, RESULT, RIGHT, SIZE, Schedule

_FEW_TERMS = 16  # with more, samples that share an entry are drawn together


class _Terms(NamedTuple):
    summed: Ints  # the step's axes that make the terms
    settled: Ints  # and its other axes
    left: Floats
    right: Floats
    in_left: Array  # (term,) places in the two tables
    in_right: Array
    values: Floats  # (term,)


@helper
def _terms_of(schedule: Schedule, memory: Floats, index: int) -> _Terms:
    step = schedule.steps[index]
    axes = schedule.axes[step["first_axis"] : step["first_axis"] + step["n_axes"]]
    summed, n_terms = axes[: step["n_summed"]], 1
    for axis in summed:
        n_terms *= axis[SIZE]
    in_left, in_right, count = np.zeros(n_terms, np.uint64), np.zeros(n_terms, np.uint64), 1
    for axis in summed:
        extend(in_left, count, axis[SIZE], axis[LEFT])
        extend(in_right, count, axis[SIZE], axis[RIGHT])
        count *= axis[SIZE]
    left, right = table_in(schedule, memory, step["left"]), table_in(schedule, memory, step["right"])
    return _Terms(summed, axes[step["n_summed"] :], left, right, in_left, in_right, np.empty(n_terms))


@leaf
def _place(terms: _Terms, table: int, states: Array, row: int) -> int:
    place = 0
    for axis in range(len(terms.settled)):
        place += terms.settled[axis, table] * states[terms.settled[axis, NODE], row]
    return place


@leaf
def _evaluate(arithmetic: int, terms: _Terms, states: Array, row: int) -> int:
    """Compute the terms for one row of states, and return the largest one's number."""
    left, right = (
        terms.left[_place(terms, LEFT, states, row) :],
        terms.right[_place(terms, RIGHT, states, row) :],
    )
    best = 0
    for term in range(len(terms.values)):
        first, second = left[terms.in_left[term]], right[terms.in_right[term]]
        terms.values[term] = first * second if arithmetic == WEIGHTS else first + second
        best = term if terms.values[term] > terms.values[best] else best
    return best


@leaf
def _settle(terms: _Terms, term: int, states: Array, row: int) -> None:
    for axis in range(len(terms.summed)):
        states[terms.summed[axis, NODE], row] = term % terms.summed[axis, SIZE]
        term //= terms.summed[axis, SIZE]


@leaf
def _accumulate(arithmetic: int, values: Floats, best: int) -> None:
    total, largest = 0.0, values[best]
    for term in range(len(values)):
        total += values[term] if arithmetic == WEIGHTS else math.exp(values[term] - largest)
        values[term] = total


@long_kernel
def draw(
    stop: Stop, arithmetic: int, schedule: Schedule, segment: int, memory: Floats, seed: int, states: Array
) -> None:
    """Draw a segment's nodes in the (node, sample) `states`, each term in proportion to its weight."""
    entries, in_turn = np.empty(states.shape[1], np.int64), np.arange(states.shape[1])
    for index in range(schedule.segment_start[segment + 1] - 1, schedule.segment_start[segment] - 1, -1):
        if not schedule.steps[index]["n_summed"] or stopping(stop):
            continue
        terms, key, entry = _terms_of(schedule, memory, index), derive(seed, index), -1
        for sample in range(len(entries)):
            entries[sample] = _place(terms, RESULT, states, sample)
        for sample in in_turn if len(terms.values) <= _FEW_TERMS else np.argsort(entries):
            if entries[sample] != entry:
                entry = entries[sample]
                _accumulate(arithmetic, terms.values, _evaluate(arithmetic, terms, states, sample))
            term = np.searchsorted(terms.values, fine_uniform(key, sample) * terms.values[-1])
            _settle(terms, int(term), states, sample)


@long_kernel
def branch(
    stop: Stop,
    arithmetic: int,
    schedule: Schedule,
    segment: int,
    memory: Floats,
    losses: Floats,
    states: Array,
) -> None:
    """Carry the k best states through a segment of maxima. `losses` is how far each is below the very best.

    Each row takes its best term, which loses nothing more. Its other terms may push out the worst rows. Rows
    that are not yet in use have an infinite loss.
    """
    worst_first = [(-losses[row], row) for row in range(len(losses))]
    heapq.heapify(worst_first)
    replaced_at = np.full(len(losses), -1)
    for index in range(schedule.segment_start[segment + 1] - 1, schedule.segment_start[segment] - 1, -1):
        if not schedule.steps[index]["n_summed"]:
            continue
        terms = _terms_of(schedule, memory, index)
        for row in range(len(losses)):
            if replaced_at[row] == index or losses[row] == np.inf or stopping(stop):
                continue
            best = _evaluate(arithmetic, terms, states, row)
            _settle(terms, best, states, row)
            for term in range(len(terms.values)):
                loss, worst = losses[row] + (terms.values[best] - terms.values[term]), worst_first[0][1]
                if term != best and loss < losses[worst]:
                    heapq.heapreplace(worst_first, (-loss, worst))
                    losses[worst], replaced_at[worst] = loss, index
                    for node in range(len(states)):
                        states[node, worst] = states[node, row]
                    _settle(terms, term, states, worst)
