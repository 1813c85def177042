"""What BP's kernels are asked, and where they write their answers."""

from typing import Any, NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints, Mask
from bpfix.compiled.arithmetic import LOGARITHMIC, Arithmetic, lanes_of
from bpfix.compiled.jit import leaf
from bpfix.compiled.lanes import encode, store
from bpfix.compiled.packs import Pack
from bpfix.compiled.random import derive, uniform

RANDOM, RANDOM_NODES, FIXED, PARALLEL, BLOCKS, RESIDUAL = range(6)
STARTS, SCHEDULES = 0, 1  # the two streams of random numbers


class Settings(NamedTuple):
    max_iter: int
    tol: float
    damping: float
    schedule: int
    seed: int
    random_start: bool


class Span(NamedTuple):
    """Some of the runs. It starts with a whole batch."""

    start: int
    stop: int
    batch_size: int


class Runs(NamedTuple):
    marginals: Floats  # (subgraph, run, node)
    log_z: Floats  # (subgraph, run), like the next three
    converged: Mask
    iterations: Ints
    residual: Floats
    messages: Array  # (message, run and some spare columns): those of the last subgraph, as stored
    residuals: Floats  # (run, sweep) of the last subgraph; with no columns, they are not traced
    logarithmic: bool  # whether the messages are stored as logarithms


def empty_runs(
    arithmetic: Arithmetic, shape: tuple[int, int], n_nodes: int, n_edges: int, n_traced: int
) -> Runs:
    """Room for the answers of runs, in a `shape` of (subgraph, run)."""
    n_runs = shape[1]
    n_columns = n_runs + -n_runs % lanes_of(arithmetic)
    return Runs(
        np.empty((*shape, n_nodes)),
        np.empty(shape),
        np.empty(shape, np.bool_),
        np.empty(shape, np.int64),
        np.empty(shape),
        np.empty((2 * n_edges, n_columns), arithmetic.dtype[0].base),
        np.empty((n_runs, n_traced)),
        arithmetic is LOGARITHMIC,
    )


@leaf
def key_of(settings: Settings, n_edges: int, stream: int) -> np.uint64:
    return derive(derive(settings.seed, n_edges), stream)


@leaf
def start_messages(one: Pack, messages: Array, first_run: Any, settings: Settings, given: Floats) -> None:
    """Fill (message, lane): from the `given` (run, message) log-ratios, or with μ(+1) ~ U(0, 1), or with ½.

    A run's start depends on its number alone, not on its lane. The last row of `given` serves all later runs.
    """
    key = key_of(settings, len(messages) // 2, STARTS)
    for message in range(len(messages)):
        row = messages[message]
        if settings.random_start:
            message_key = derive(key, message)
            for lane in range(len(row)):
                plus = uniform(message_key, first_run + lane)
                row[lane] = store(one, plus / (np.float32(1) - plus))  # type: ignore[arg-type]
        elif len(given):
            for lane in range(len(row)):
                row[lane] = encode(one, given[min(first_run + lane, len(given) - 1), message])
        else:
            for lane in range(len(row)):
                row[lane] = store(one, 1.0)
