"""From BP's final messages to marginals and the Bethe log Z."""

import numpy as np

from bpfix.kernels.jit import helper
from bpfix.kernels.lanes import accumulate, allocate_packs, encode, spill, value_in
from bpfix.kernels.messages import edge_mass
from bpfix.kernels.packs import (
    Array,
    Pack,
    as_packs,
    splat,
    widen,
    width_of,
)


@helper
def read_out(
    narrow: Pack, model: tuple[Array, Array, Array], chosen: Array, final: Array, marginals: Array
) -> Array:
    """Write each run's marginals (Eq. 4) and return its Bethe log Z, both in double precision.

    log Z = Σ_i log Z_i + Σ_ij log(Z_ij / Z_i Z_j) is stationary at a fixed point, so it is far more precise
    than the messages.
    """
    edges, couplings, fields = model
    one, width, n_nodes = widen(narrow), width_of(narrow), len(fields)
    messages = as_packs(final, narrow)
    plus, minus = allocate_packs(one, n_nodes), allocate_packs(one, n_nodes)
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
            mass = edge_mass(
                plus[i], minus[i] * to_i, plus[j], minus[j] * to_j, penalty, couplings[edge] >= 0
            )
            product = accumulate(product, mass / (to_i * to_j), logs)
        spill(product, logs)
        for lane in range(width):
            logs[lane] += scale
    return log_z
