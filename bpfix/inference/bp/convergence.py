"""Telling when a run of BP has converged, and taking it out of its batch, so that no lane idles."""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints, Mask
from bpfix.compiled.jit import helper, leaf
from bpfix.compiled.lanes import decode, encode, store
from bpfix.compiled.packs import Pack, is_logarithmic
from bpfix.inference.bp.runs import RANDOM_NODES
from bpfix.inference.bp.updates import Changes

# Node by node, a check for convergence costs a quarter of a sweep. So after this many sweeps it is done in
# fewer and fewer, which lets a run go on for up to 3% longer than it needs.
_CHECKS_PER_AGE = 32


class Outcome(NamedTuple):
    """Where a finished run leaves its messages (message, run) and its report (run,)."""

    messages: Array
    converged: Mask
    iterations: Ints
    residual: Floats
    residuals: Floats  # (run, sweep)


class Tolerance(NamedTuple):
    """exp(tol) and exp(-tol), as a lane stores them."""

    highest: float
    lowest: float


@leaf
def tolerance_of(one: Pack, tol: float) -> Tolerance:
    return Tolerance(encode(one, tol), encode(one, -tol))


@leaf
def next_check_after(sweep: int, schedule: int) -> int:
    return sweep + 1 + (sweep // _CHECKS_PER_AGE if schedule == RANDOM_NODES else 0)


@leaf
def forget_changes(one: Pack, changes: Changes) -> None:
    for lane in range(len(changes.rise)):
        changes.rise[lane] = changes.fall[lane] = store(one, 1.0)


@leaf
def residual_of(one: Pack, changes: Changes, lane: int) -> float:
    """The largest change of a log-ratio."""
    fall = np.float64(changes.fall[lane])
    inverse_fall = -fall if is_logarithmic(one) else 1 / fall
    return decode(one, max(changes.rise[lane], inverse_fall))


@leaf
def _is_still(changes: Changes, lane: int, tolerance: Tolerance) -> bool:
    return (changes.rise[lane] < tolerance.highest) & (changes.fall[lane] > tolerance.lowest)


@leaf
def any_is_still(changes: Changes, n_live: int, tolerance: Tolerance) -> bool:
    """Whether some run has not yet moved by the tolerance in this sweep."""
    count = np.int32(0)  # counting in 32 bits, with no early exit, vectorises
    for lane in range(n_live):
        count = np.int32(count + _is_still(changes, lane, tolerance))
    return count > 0  # type: ignore[return-value]


@leaf
def _copy_columns(target: Array, to_columns: Array, source: Array, from_columns: Array) -> None:
    """target[:, to_columns] = source[:, from_columns], row by row, which is how both lie in memory."""
    count = len(to_columns)
    if not count:
        return
    in_one_piece = count > 1
    for index in range(count):
        in_one_piece &= to_columns[index] == to_columns[0] + index
        in_one_piece &= from_columns[index] == from_columns[0] + index
    for row in range(len(target)):
        into, out_of = target[row], source[row]
        if in_one_piece:  # this vectorises
            into, out_of = into[to_columns[0] :], out_of[from_columns[0] :]
            for index in range(count):
                into[index] = out_of[index]
        else:
            for index in range(count):
                into[to_columns[index]] = out_of[from_columns[index]]


@helper
def retire(
    one: Pack,
    state: Array,
    n_messages: int,
    runs: Array,
    changes: Changes,
    tolerance: Tolerance,
    out_of_time: bool,
    outcome: Outcome,
) -> int:
    """Hand over the runs that are finished, and return how many are live. Lane k holds the run runs[k]."""
    finished_runs, finished_lanes, live_lanes = np.empty((3, len(runs)), np.uint32)
    n_finished = n_live = 0
    for lane, run in enumerate(runs):
        converged = _is_still(changes, lane, tolerance)
        if converged or out_of_time:
            outcome.residual[run] = residual_of(one, changes, lane)
            outcome.converged[run] = converged
            finished_runs[n_finished] = run
            finished_lanes[n_finished] = lane
            n_finished += 1
        else:
            live_lanes[n_live] = lane
            n_live += 1
    _copy_columns(
        outcome.messages[:n_messages], finished_runs[:n_finished], state, finished_lanes[:n_finished]
    )

    n_gaps = 0
    while n_gaps < n_finished and finished_lanes[n_gaps] < n_live:
        n_gaps += 1
    gaps, movers = finished_lanes[:n_gaps], live_lanes[n_live - n_gaps : n_live]
    for index in range(n_gaps):
        runs[gaps[index]] = runs[movers[index]]
    _copy_columns(state, gaps, state, movers)
    return n_live
