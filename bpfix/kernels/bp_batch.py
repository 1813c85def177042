"""One batch of BP runs: start the messages, sweep, and retire each run when it converges."""

from typing import Any, NamedTuple

import numpy as np

from bpfix.kernels.bp_sweeps import (
    FALL,
    RISE,
    Wiring,
    rebuild_nodes,
    reset_nodes,
    update_at_once,
    update_in_turn,
)
from bpfix.kernels.jit import helper, leaf
from bpfix.kernels.lanes import allocate, decode, encode, store
from bpfix.kernels.packs import (
    Array,
    Pack,
    as_packs,
    is_logarithmic,
    width_of,
)
from bpfix.kernels.random import derive, shuffle, uniform

RANDOM, FIXED, PARALLEL = range(3)
ITERATIONS, RESIDUAL, LOG_Z, CONVERGED = range(4)
SHARED_RUNS = 128  # this many runs from random starts share each sweep's permutation
_REBUILD_PERIOD = 16


class Settings(NamedTuple):
    n_runs: int
    max_iter: int
    tol: float
    damping: float
    schedule: int
    random_start: bool


@leaf
def _start(one: Pack, messages: Array, key: np.uint64, first_run: int, random: bool) -> None:
    for message in range(len(messages)):
        message_key, row = derive(key, message), messages[message]
        for lane in range(len(row)):
            plus = uniform(message_key, np.int64(first_run) + lane) if random else np.float32(0.5)
            row[lane] = store(one, plus / (np.float32(1) - plus))  # type: ignore[arg-type]


@leaf
def _count_still(extremes: Array, n_lanes: int, highest: float, lowest: float) -> np.int32:
    """How many runs have not yet moved by the tolerance in this sweep."""
    count = np.int32(0)
    for lane in range(n_lanes):
        count = np.int32(count + ((extremes[RISE, lane] < highest) & (extremes[FALL, lane] > lowest)))
    return count


@leaf
def _copy_columns(target: Array, source: Array, columns: Array) -> None:
    """target[:, to] = source[:, from] for each (to, from)."""
    count = len(columns)
    in_one_piece = count > 1
    for index in range(count):
        in_one_piece &= (
            columns[index, 0] == columns[0, 0] + index and columns[index, 1] == columns[0, 1] + index
        )
    for row in range(len(target) if count else 0):
        into, out_of = target[row], source[row]
        if in_one_piece:
            into, out_of = into[columns[0, 0] :], out_of[columns[0, 1] :]
            for index in range(count):
                into[index] = out_of[index]
        else:
            for index in range(count):
                into[columns[index, 0]] = out_of[columns[index, 1]]


@helper
def _retire(
    one: Pack,
    floats: Array,
    runs: Array,
    bounds: tuple[float, float],
    last: bool,
    n_messages: int,
    final: Array,
    report: Array,
) -> int:
    """Hand over the finished runs, move the last live ones into their lanes, and return how many are live.

    `floats` ends in the two rows of extremes. Lanes are copied row by row, which is how they lie in memory.
    """
    finished, moves = np.empty((len(runs), 2), np.uint32), np.empty((len(runs), 2), np.uint32)
    n_finished = n_live = n_moves = 0
    for lane, run in enumerate(runs):
        rise, fall = floats[RISE - 2, lane], floats[FALL - 2, lane]
        converged = rise < bounds[0] and fall > bounds[1]
        if converged or last:
            inverse_fall = -np.float64(fall) if is_logarithmic(one) else 1 / np.float64(fall)
            report[CONVERGED, run], report[RESIDUAL, run] = converged, decode(one, max(rise, inverse_fall))
            finished[n_finished, 0], finished[n_finished, 1], n_finished = run, lane, n_finished + 1
        else:
            moves[-1 - n_live, 1], n_live = lane, n_live + 1
    moves = moves[n_finished:]  # the live lanes, from the last down
    while n_moves < n_finished and finished[n_moves, 1] < n_live:
        gap = moves[n_moves, 0] = finished[n_moves, 1]
        runs[gap], n_moves = runs[moves[n_moves, 1]], n_moves + 1
    _copy_columns(final[:n_messages], floats, finished[:n_finished])
    _copy_columns(floats, floats, moves[:n_moves])
    return n_live


@helper
def run_batch(
    one: Pack, wiring: Wiring, settings: Settings, key: np.uint64, runs: Array, final: Array, report: Array
) -> None:
    """Run a batch until each run converges or time is up; write its messages and its report."""
    n_messages, n_nodes, n_lanes = len(wiring.target), len(wiring.prior), len(runs)
    parallel, inertia = settings.schedule == PARALLEL, settings.damping / (1 - settings.damping)
    n_rows, columns = n_messages + n_nodes, -(-n_lanes // width_of(one)) * width_of(one)
    floats = allocate(one, (n_rows + 2 + parallel * n_nodes) * columns).reshape(-1, columns)
    extremes = floats[n_rows : n_rows + 2]
    state, next_nodes = as_packs(floats, one), as_packs(floats[n_rows + 2 :], one)
    packed_extremes = as_packs(extremes, one)
    order = np.empty(0 if parallel else n_messages, np.uint32)
    for step in range(len(order)):  # along the edge list, and back: one sweep solves a chain
        order[step] = 2 * step if 2 * step < n_messages else 2 * (n_messages - step) - 1
    highest, lowest, unchanged = encode(one, settings.tol), encode(one, -settings.tol), store(one, 1.0)
    schedule_key = derive(derive(key, 1), runs[0] // SHARED_RUNS if settings.random_start else runs[0])
    _start(one, floats[:n_messages], derive(key, 0), runs[0], settings.random_start)

    for sweep in range(settings.max_iter):
        last = sweep == settings.max_iter - 1
        if sweep == 0 or (not parallel and sweep % _REBUILD_PERIOD == 1):
            rebuild_nodes(one, state, wiring, n_lanes)
        if parallel:
            reset_nodes(one, next_nodes, wiring, n_lanes)
        for lane in range(columns):
            extremes[RISE, lane] = extremes[FALL, lane] = unchanged
        if settings.schedule == RANDOM:
            shuffle(derive(schedule_key, sweep), order)

        # Watching the changes is slow. Once every run has moved by `tol`, none can converge in this sweep.
        done: Any = np.int64(0)
        watch: Any = np.bool_(True)  # Numba would compile the updates once more for each literal
        n_steps = n_messages // 2 if parallel else n_messages
        while done < n_steps and (watch or inertia):
            span = (done, min(2 * done + 1, n_steps) if watch and not last else n_steps)
            if parallel:
                update_at_once(one, state, wiring, n_lanes, span, next_nodes, inertia, packed_extremes, watch)
            else:
                update_in_turn(one, state, wiring, n_lanes, span, order, inertia, packed_extremes, watch)
            done = span[1]
            watch = watch and _count_still(extremes, n_lanes, highest, lowest) > 0
        # The rest has constant arguments, so it compiles to a loop without branches.
        never: Any = np.bool_(False)
        span = done, n_steps
        if parallel:
            update_at_once(one, state, wiring, n_lanes, span, next_nodes, 0.0, packed_extremes, never)
        else:
            update_in_turn(one, state, wiring, n_lanes, span, order, 0.0, packed_extremes, never)
        for node in range(len(next_nodes)):
            for pack in range(state.shape[1]):
                state[n_messages + node, pack] = next_nodes[node, pack]
        if watch or last:
            for lane in range(n_lanes):
                report[ITERATIONS, runs[lane]] = sweep + 1
            n_lanes = _retire(
                one, floats[: n_rows + 2], runs[:n_lanes], (highest, lowest), last, n_messages, final, report
            )
            if not n_lanes:
                return
