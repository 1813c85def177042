"""Many runs of BP, from start messages to marginals and the Bethe log Z."""

from typing import NamedTuple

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
from bpfix.kernels.jit import helper, kernel, leaf
from bpfix.kernels.lanes import accumulate, allocate, allocate_packs, decode, encode, spill, store, value_in
from bpfix.kernels.messages import edge_mass
from bpfix.kernels.packs import Arithmetic, Array, Pack, as_packs, is_logarithmic, one_of, splat, widen, width_of
from bpfix.kernels.random import derive, uniform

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


@kernel
def reach(model: tuple[Array, Array, Array], random_start: bool) -> float:
    """A bound on |log| of every intermediate value of a sweep. Nodes without edges take no part."""
    edges, couplings, fields = model
    strength, degree, strongest, bound = np.zeros(len(fields)), np.zeros(len(fields)), 0.0, 0.0
    for edge, coupling in enumerate(couplings):
        strongest = max(strongest, abs(coupling))
        for side in range(2):
            strength[edges[edge, side]] += abs(coupling)
            degree[edges[edge, side]] += 1
    for node, field in enumerate(fields):
        if degree[node]:  # a random message's log-ratio is logistic, with a standard deviation of 1.8
            bound = max(bound, 2 * (abs(field) + strength[node]) + 12 * random_start * np.sqrt(degree[node]))
    return bound + 4 * strongest


@helper
def _wire(one: Pack, edges: Array, couplings: Array, fields: Array, chosen: Array) -> Wiring:
    n_messages = 2 * len(chosen)
    rows = np.empty((3, n_messages), np.uint32)
    penalty, prior = allocate(one, len(chosen)), allocate(one, len(fields))
    for index, edge in enumerate(chosen):
        penalty[index] = encode(one, -2 * abs(couplings[edge]))
        for side in range(2):
            message, sender = 2 * index + side, n_messages + edges[edge, side]
            rows[0, message] = sender if couplings[edge] >= 0 else message ^ 1
            rows[1, message] = message ^ 1 if couplings[edge] >= 0 else sender
            rows[2, message] = n_messages + edges[edge, 1 - side]
    for node in range(len(fields)):
        prior[node] = encode(one, 2 * fields[node])
    return Wiring(rows[0], rows[1], rows[2], penalty, prior)


@leaf
def _start(one: Pack, messages: Array, key: np.uint64, first_run: int, random: bool) -> None:
    for message in range(len(messages)):
        message_key, row = derive(key, message), messages[message]
        for lane in range(len(row)):
            plus = uniform(message_key, np.int64(first_run) + lane) if random else np.float32(0.5)
            row[lane] = store(one, plus / (np.float32(1) - plus))


@leaf
def _count_still(extremes: Array, n_lanes: int, highest: float, lowest: float) -> int:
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
        in_one_piece &= columns[index, 0] == columns[0, 0] + index and columns[index, 1] == columns[0, 1] + index
    for row in range(min(len(target), len(source)) if count else 0):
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
    one: Pack, floats: Array, runs: Array, bounds: tuple[float, float], last: bool, n_messages: int, final: Array, report: Array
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
def _iterate(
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
        stream = derive(schedule_key, sweep) if settings.schedule == RANDOM else np.uint64(0)

        # Watching the changes is slow. Once every run has moved by `tol`, none can converge in this sweep.
        done, n_steps, watch = np.int64(0), n_messages // 2 if parallel else n_messages, np.bool_(True)
        while done < n_steps and (watch or inertia):
            span = (done, min(2 * done + 1, n_steps) if watch and not last else n_steps)
            if parallel:
                update_at_once(one, state, wiring, n_lanes, span, next_nodes, inertia, packed_extremes, watch)
            else:
                stream = update_in_turn(
                    one, state, wiring, n_lanes, span, order, stream, inertia, packed_extremes, watch
                )
            done = span[1]
            watch = watch and _count_still(extremes, n_lanes, highest, lowest) > 0
        span, never = (done, n_steps), np.bool_(False)  # constant arguments compile to a loop without branches
        if parallel:
            update_at_once(one, state, wiring, n_lanes, span, next_nodes, 0.0, packed_extremes, never)
        else:
            update_in_turn(one, state, wiring, n_lanes, span, order, stream, 0.0, packed_extremes, never)
        for node in range(len(next_nodes)):
            for pack in range(state.shape[1]):
                state[n_messages + node, pack] = next_nodes[node, pack]
        if watch or last:
            for lane in range(n_lanes):
                report[ITERATIONS, runs[lane]] = sweep + 1
            n_lanes = _retire(one, floats[: n_rows + 2], runs[:n_lanes], (highest, lowest), last, n_messages, final, report)
            if not n_lanes:
                return


@helper
def _read_out(
    narrow: Pack, model: tuple[Array, Array, Array], chosen: Array, final: Array, marginals: Array
) -> Array:
    """Write each run's marginals (Eq. 4) and return its Bethe log Z, both in double precision.

    log Z = Σ_i log Z_i + Σ_ij log(Z_ij / Z_i Z_j) is stationary at a fixed point, so it is far more precise
    than the messages.
    """
    edges, couplings, fields = model
    one, width, n_nodes = widen(narrow), width_of(narrow), len(fields)
    messages, plus, minus = as_packs(final, narrow), allocate_packs(one, n_nodes), allocate_packs(one, n_nodes)
    weights, penalties, scale = np.empty((n_nodes, 2)), np.empty(len(chosen)), 0.0
    for node, field in enumerate(fields):
        weights[node, 0], weights[node, 1] = encode(one, min(2 * field, 0)), encode(one, min(-2 * field, 0))
        scale += abs(field)
    for index, edge in enumerate(chosen):
        penalties[index] = encode(one, -2 * abs(couplings[edge]))
        scale += abs(couplings[edge])

    log_z = np.zeros(final.shape[1])
    for pack in range(messages.shape[1]):
        product, logs = one, log_z[pack * width :]
        for node in range(n_nodes):
            plus[node] = splat(one, weights[node, 0])
        for index, edge in enumerate(chosen):
            plus[np.uint64(edges[edge, 1])] *= widen(messages[2 * index, pack])
            plus[np.uint64(edges[edge, 0])] *= widen(messages[2 * index + 1, pack])
        for node in range(n_nodes):
            mass = plus[node] + splat(one, weights[node, 1])
            plus[node], minus[node] = plus[node] / mass, splat(one, weights[node, 1]) / mass
            product = accumulate(product, mass, logs)
            for lane in range(min(width, len(marginals) - pack * width)):
                marginals[pack * width + lane, node] = value_in(plus[node], lane)
        for index, edge in enumerate(chosen):
            i, j = np.uint64(edges[edge, 0]), np.uint64(edges[edge, 1])
            to_j, to_i = widen(messages[2 * index, pack]), widen(messages[2 * index + 1, pack])
            penalty = splat(one, penalties[index])
            mass = edge_mass(plus[i], minus[i] * to_i, plus[j], minus[j] * to_j, penalty, couplings[edge] >= 0)
            product = accumulate(product, mass / (to_i * to_j), logs)
        spill(product, logs)
        for lane in range(width):
            logs[lane] += scale
    return log_z


@kernel
def run_on_subgraphs(
    arithmetic: Arithmetic,
    model: tuple[Array, Array, Array],
    kept: Array,
    options: tuple[int, int, float, float, int, bool],
    seed: int,
) -> tuple[Array, Array, bool, Array]:
    """Run BP on each row of the edge mask `kept`.

    Returns the marginals (subgraph, run, node), the last subgraph's stored messages (message, run), whether
    those are logarithms, and the report (entry, subgraph, run).
    """
    one, settings = one_of(arithmetic), Settings(*options)
    edges, couplings, fields = model
    n_runs, width = settings.n_runs, width_of(one)
    columns = -(-n_runs // width) * width
    marginals, report = np.empty((len(kept), n_runs, len(fields))), np.empty((4, len(kept), n_runs))
    final = allocate(one, 2 * len(edges) * columns).reshape(2 * len(edges), columns)
    for message in range(len(final)):
        for column in range(n_runs, columns):
            final[message, column] = store(one, 1.0)
    batch = 1 if width == 1 else SHARED_RUNS if len(edges) < 1000 else 32
    for subgraph in range(len(kept)):
        chosen = np.nonzero(kept[subgraph])[0]
        wiring = _wire(one, edges, couplings, fields, chosen)
        key = derive(seed, len(chosen))
        for first in range(0, n_runs, batch):
            runs = np.arange(first, min(first + batch, n_runs)).view(np.uint64)
            _iterate(one, wiring, settings, key, runs, final, report[:, subgraph])
        log_z = _read_out(one, model, chosen, final, marginals[subgraph])
        for run in range(n_runs):
            report[LOG_Z, subgraph, run] = log_z[run]
    return marginals, final, is_logarithmic(one), report
