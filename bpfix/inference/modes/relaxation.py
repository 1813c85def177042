"""Mean field from sixteen starts at once. Each update, m_i = tanh(θ_i + Σ_j J_ij m_j), raises the bound

log Z ≥ Σ J_ij m_i m_j + Σ θ_i m_i + Σ entropy(m_i).
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints
from bpfix.compiled.arithmetic import SIXTEEN_SINGLES, Arithmetic
from bpfix.compiled.jit import leaf
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.packs import Pack, any_below, maximum, one_of, splat, stored_in, widen
from bpfix.compiled.signed import N_LANES, as_lanes, log, magnitude, rows_as_packs, tanh
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.effort import WORK
from bpfix.inference.network import BLOCK, Network, field_on, pass_work

_MOST_SWEEPS, _SETTLED = 30, 0.02  # the bound holds anywhere, and is flat near a fixed point
_LEAST_CHANCE = 1e-30  # keeps 0 log 0 finite


class Relaxed(NamedTuple):
    means: Array  # (start, node)
    bounds: Floats  # (start,)


def relaxed(network: Network, starts: Array, seed: int, meter: Floats) -> Relaxed:
    """The nodes take their turns in a random order, a block at a time."""
    n_nodes = len(network.fields)
    order = np.argsort(np.arange(n_nodes) // BLOCK + np.random.default_rng(seed).random(n_nodes))
    means, bounds = as_lanes(starts.T), np.empty(N_LANES)
    n_sweeps = _relax(SIXTEEN_SINGLES, network, order, means, bounds)
    meter[WORK] += (n_sweeps + 1) * pass_work(network)
    return Relaxed(means.T, bounds)


@leaf
def _entropy(one: Pack, mean: Pack) -> Pack:
    half, least = splat(one, 0.5), splat(one, _LEAST_CHANCE)
    up, down = maximum(half + half * mean, least), maximum(half - half * mean, least)
    return splat(one, 0.0) - up * log(up) - down * log(down)


@long_kernel
def _relax(
    stop: Stop, arithmetic: Arithmetic, network: Network, order: Ints, lanes: Array, bounds: Floats
) -> int:
    one = one_of(arithmetic)
    means = rows_as_packs(lanes, one)
    n_sweeps, largest_change = 0, one
    while n_sweeps < _MOST_SWEEPS and any_below(splat(one, _SETTLED), largest_change) and not stopping(stop):
        n_sweeps += 1
        largest_change = splat(one, 0.0)
        for node in order:
            mean = tanh(field_on(one, network, means, node))
            largest_change = maximum(largest_change, magnitude(mean - means[node]))
            means[node] = mean

    bound = widen(splat(one, 0.0))
    for node in order:
        # Each coupling is met from both of its ends, and so counts half.
        field = splat(one, 0.5) * (field_on(one, network, means, node) + splat(one, network.fields[node]))
        bound += widen(means[node] * field) + widen(_entropy(one, means[node]))
    for lane in range(N_LANES):
        bounds[lane] = stored_in(bound, lane)
    return n_sweeps
