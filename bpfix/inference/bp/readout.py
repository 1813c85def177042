"""From BP's final messages to marginals and the Bethe log Z."""

import numpy as np

from bpfix.arrays import Array, Floats
from bpfix.compiled.arithmetic import Arithmetic
from bpfix.compiled.jit import helper
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.lanes import accumulate, allocate_packs, spill, value_in
from bpfix.compiled.packs import Pack, as_packs, one_of, splat, widen, width_of
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.bp.runs import Runs, Span
from bpfix.inference.factors import (
    MINUS,
    PLUS,
    NodeWeights,
    edge_mass,
    node_beliefs,
    node_weights,
    penalties_of,
)
from bpfix.model.potentials import Potentials


@helper
def read_out(
    stop: Stop,
    narrow: Pack,
    model: Potentials,
    priors: NodeWeights,
    stored: Array,
    runs: Span,
    marginals: Floats,
    log_z: Floats,
) -> None:
    """Write the marginals (run, node) and Bethe log Z of some runs, in double precision.

    log Z = Σ_i log Z_i + Σ_ij log(Z_ij / Z_i Z_j) is stationary at a fixed point, so it is far more precise
    than the messages.
    """
    one, width = widen(narrow), width_of(narrow)
    n_nodes = len(model.fields)
    packs = as_packs(stored, narrow)
    penalties = penalties_of(one, model.couplings)
    beliefs = allocate_packs(one, 2 * n_nodes).reshape(n_nodes, 2)
    log_scale = priors.log_scale[0] + penalties.log_scale + model.constant
    logs = np.empty(width)

    for first_run in range(runs.start, runs.stop, width):
        if stopping(stop):
            return
        messages, n_lanes = packs[:, first_run // width], min(width, runs.stop - first_run)
        for lane in range(width):
            logs[lane] = 0.0
        product = node_beliefs(one, priors.weights, model.edges, messages, beliefs, logs)
        for edge, coupling in enumerate(model.couplings):
            i, j = np.uint64(model.edges[edge, 0]), np.uint64(model.edges[edge, 1])
            to_j, to_i = widen(messages[2 * edge]), widen(messages[2 * edge + 1])
            # A cavity is (b(+1) / r, b(-1)). Both are taken times r here, which one division undoes.
            plus_i, minus_i = beliefs[i, PLUS], beliefs[i, MINUS] * to_i
            plus_j, minus_j = beliefs[j, PLUS], beliefs[j, MINUS] * to_j
            penalty = splat(one, penalties.stored[edge])
            mass = edge_mass(plus_i, minus_i, plus_j, minus_j, penalty, coupling >= 0)
            product = accumulate(product, mass / (to_i * to_j), logs)
        spill(product, logs)

        for lane in range(n_lanes):
            log_z[first_run + lane] = logs[lane] + log_scale
        for node in range(n_nodes):
            for lane in range(n_lanes):
                marginals[first_run + lane, node] = value_in(beliefs[node, PLUS], lane)


@long_kernel
def read_out_all(stop: Stop, arithmetic: Arithmetic, model: Potentials, runs: Runs) -> None:
    """The same for all runs on one graph, in an arithmetic of one lane."""
    one, (_, n_runs, n_nodes) = one_of(arithmetic), runs.marginals.shape
    priors = node_weights(one, model.fields.reshape(1, n_nodes))
    read_out(stop, one, model, priors, runs.messages, Span(0, n_runs, 1), runs.marginals[0], runs.log_z[0])
