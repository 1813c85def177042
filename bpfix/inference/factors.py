"""What all kernels do with a model's factors: weigh the nodes, penalise the edges, and pass a message.

Each factor is scaled to a maximum of 1. A node weighs its states with exp(θx - |θ|). An edge weighs the pairs
that it favours with 1, and the others with its penalty t = exp(-2|J|). So no coupling, however strong, swamps
the digits of a field. A message is the ratio r = μ(+1)/μ(-1).
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints
from bpfix.compiled.jit import helper, leaf
from bpfix.compiled.kernels import kernel
from bpfix.compiled.lanes import accumulate, allocate, decode, encode, value_in
from bpfix.compiled.packs import Pack, as_packs, splat, stored_in, widen, width_of
from bpfix.model.potentials import Potentials

MINUS, PLUS = 0, 1  # the index of a spin's state in every table
# A random message's log-ratio has a standard deviation of 1.8; a sum of d stays within 6.6 of those times √d.
_RANDOM_SPREAD = 12


class NodeWeights(NamedTuple):
    weights: Array  # (N, 2) packs of exp(θx - |θ|)
    log_scale: Floats  # (lane,) Σ|θ|, which the scaling took out of log Z


class Penalties(NamedTuple):
    stored: Array  # (E,) what a lane stores for exp(-2|J|)
    log_scale: float  # Σ|J|, which the scaling took out of log Z


@helper
def node_weights(one: Pack, fields: Floats) -> NodeWeights:
    """Each node's two weights, from a row of `fields` per lane. An infinite field fixes its spin."""
    width, n_nodes = width_of(one), fields.shape[1]
    stored = allocate(one, 2 * n_nodes * width).reshape(n_nodes, 2 * width)
    log_scale = np.zeros(width)
    for lane in range(width):
        for node, field in enumerate(fields[min(lane, len(fields) - 1)]):
            stored[node, MINUS * width + lane] = encode(one, min(-2 * field, 0))
            stored[node, PLUS * width + lane] = encode(one, min(2 * field, 0))
            log_scale[lane] += abs(field) if abs(field) < np.inf else 0.0
    return NodeWeights(as_packs(stored, one), log_scale)


@helper
def penalties_of(like: Pack, couplings: Floats) -> Penalties:
    stored = allocate(like, len(couplings))
    log_scale = 0.0
    for edge, coupling in enumerate(couplings):
        stored[edge] = encode(like, -2 * abs(coupling))
        log_scale += abs(coupling)
    return Penalties(stored, log_scale)


@leaf
def node_beliefs(
    one: Pack, weights: Array, edges: Ints, messages: Array, beliefs: Array, logs: Floats
) -> Pack:
    """Eq. 4: b_i(x) = weight_i(x) Π_j μ_ji(x) / Z_i, with μ(+1) = r and μ(-1) = 1.

    Messages 2e and 2e + 1 go along edge e and back. Writes `beliefs` (N, 2), and returns Π_i Z_i as a running
    product over `logs` (see `accumulate`).
    """
    for node in range(len(weights)):
        beliefs[node, PLUS] = weights[node, PLUS]
    for edge in range(len(edges)):
        beliefs[np.uint64(edges[edge, 1]), PLUS] *= widen(messages[2 * edge])
        beliefs[np.uint64(edges[edge, 0]), PLUS] *= widen(messages[2 * edge + 1])
    product = one
    for node in range(len(weights)):
        mass = beliefs[node, PLUS] + weights[node, MINUS]
        beliefs[node, MINUS] = weights[node, MINUS] / mass
        beliefs[node, PLUS] /= mass
        product = accumulate(product, mass, logs)
    return product


@leaf
def transmit(favours_plus: Pack, favours_minus: Pack, penalty: Pack) -> tuple[Pack, Pack]:
    """Eq. 3: μ(+1) and μ(-1), from the cavity weights of the sender's states that favour each."""
    return favours_plus + penalty * favours_minus, favours_minus + penalty * favours_plus


@leaf
def log_message(one: Pack, coupling: float, penalty: float, cavity: float) -> tuple[float, float]:
    """BP's message for a cavity log-ratio, and its derivative by that."""
    likely = one
    unlikely = splat(one, encode(one, -abs(cavity)))
    weight = splat(one, penalty)
    major, minor = transmit(likely, unlikely, weight)
    size = decode(one, stored_in(major / minor, 0))
    slope = value_in(likely / major, 0) - value_in(weight / minor, 0)
    message = size if (cavity >= 0) == (coupling >= 0) else -size
    return message, slope if coupling >= 0 else -slope


@leaf
def damp(plus: Pack, minus: Pack, old: Pack, one: Pack, inertia: Pack) -> tuple[Pack, Pack]:
    """Mix the normalised new message with the old ratio; `inertia` is damping / (1 - damping)."""
    old_minus = inertia * (plus + minus) / (one + old)
    return plus + old_minus * old, minus + old_minus


@leaf
def edge_mass(
    plus_i: Pack, minus_i: Pack, plus_j: Pack, minus_j: Pack, penalty: Pack, attractive: bool
) -> Pack:
    """The sum of an edge's belief before it is normalised, from the cavity weights of its ends."""
    aligned = plus_i * plus_j + minus_i * minus_j
    opposed = plus_i * minus_j + minus_i * plus_j
    return aligned + penalty * opposed if attractive else opposed + penalty * aligned


@kernel
def message_reach(model: Potentials, random_start: bool) -> float:
    """A bound on |log| of every value in an update: a node's product of messages, times two messages."""
    strength = np.zeros(len(model.fields))
    degree = np.zeros(len(model.fields))
    strongest = 0.0
    for edge, coupling in enumerate(model.couplings):
        strongest = max(strongest, abs(coupling))
        for side in range(2):
            strength[model.edges[edge, side]] += abs(coupling)
            degree[model.edges[edge, side]] += 1
    product = 0.0
    for node, field in enumerate(model.fields):
        if degree[node]:  # a node without edges takes no part
            spread = _RANDOM_SPREAD * np.sqrt(degree[node]) if random_start else 0.0
            product = max(product, 2 * (abs(field) + strength[node]) + spread)
    return product + 4 * strongest
