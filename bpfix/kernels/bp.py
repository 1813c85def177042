"""BP's entry points: many runs on each of several subgraphs of a model."""

import numpy as np

from bpfix.kernels.bp_batch import LOG_Z, SHARED_RUNS, Settings, run_batch
from bpfix.kernels.bp_readout import read_out
from bpfix.kernels.bp_sweeps import (
    Wiring,
)
from bpfix.kernels.jit import helper, kernel
from bpfix.kernels.lanes import allocate, encode, store
from bpfix.kernels.packs import (
    Arithmetic,
    Array,
    Pack,
    is_logarithmic,
    one_of,
    width_of,
)
from bpfix.kernels.random import derive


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
            run_batch(one, wiring, settings, key, runs, final, report[:, subgraph])
        log_z = read_out(one, model, chosen, final, marginals[subgraph])
        for run in range(n_runs):
            report[LOG_Z, subgraph, run] = log_z[run]
    return marginals, final, is_logarithmic(one), report
