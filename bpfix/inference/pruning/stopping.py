"""When to stop removing edges: as soon as BP no longer overstates how far the spins move together.

No spin can be correlated with more than all n spins of its component, yet BP counts each walk between two
spins afresh, and its susceptibility passes n as the loops get strong. Signs are ignored, since loops that
cancel mislead BP as well, and a field weakens the walks through its node.
"""

import numpy as np

from bpfix.arrays import Floats, Ints, Mask
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.threads import Stop, stopping
from bpfix.model import IsingModel
from bpfix.model.topology import components

_LONGEST_WALK = 100
_PRECISION = 0.002  # of the number of edges to remove
_STALLED = 1 + 1e-4  # a sum that grows by less than this factor per step stays below its bound


def until_plausible(model: IsingModel, order: Ints) -> Ints:
    """In each component, the shortest start of the removal `order` that brings the susceptibility to n."""
    component = components(model.edges, model.n_nodes)
    sizes = np.bincount(component).astype(float)
    slack = np.sqrt(1 - np.tanh(model.fields) ** 2)
    gains = np.tanh(np.abs(model.couplings)) * slack[model.edges].prod(axis=1)
    owner = component[model.edges[:, 0]]
    by_component = order[np.argsort(owner[order], kind="stable")]
    high = np.bincount(owner[order], minlength=len(sizes))
    rank = np.full(model.n_edges, len(order))  # in the order of its component
    rank[by_component] = np.arange(len(order)) - (high.cumsum() - high)[owner[by_component]]

    low = np.zeros_like(high)
    while (is_open := high - low > _PRECISION * high).any():  # bisection, in all components at once
        middle = np.where(is_open, (low + high) // 2, high)
        kept = rank >= middle[owner]
        over = _exceeds(model.edges.compress(kept, axis=0), gains[kept], component, sizes**2)
        low = np.where(over, np.minimum(middle + 1, high), low)
        high = np.where(over, high, middle)
    return order[rank[order] < high[owner[order]]]


@long_kernel
def _exceeds(stop: Stop, edges: Ints, gains: Floats, component: Ints, bounds: Floats) -> Mask:
    """Whether each component's susceptibility Σ_i χ_i exceeds its bound.

    χ_i = 1 + Σ_j m_ji, and m_ij = gain · (χ_i - m_ji). Each step adds the non-backtracking walks that are
    one edge longer, so the sum only grows, and can stop as soon as it passes the bound or stalls.
    """
    messages = np.zeros((len(edges), 2))
    response = np.ones(len(component))
    previous = np.empty(len(component))
    totals = np.zeros(len(bounds))
    previous_totals = np.zeros(len(bounds))
    over = np.zeros(len(bounds), np.bool_)
    for _ in range(_LONGEST_WALK):
        response, previous = previous, response
        response[:] = 1.0
        for edge, gain in enumerate(gains):
            i, j = edges[edge, 0], edges[edge, 1]
            forward = gain * (previous[i] - messages[edge, 1])
            backward = gain * (previous[j] - messages[edge, 0])
            messages[edge, 0], messages[edge, 1] = forward, backward
            response[j] += forward
            response[i] += backward

        totals, previous_totals = previous_totals, totals
        totals[:] = 0.0
        for node, value in enumerate(response):
            totals[component[node]] += value
        undecided = False
        for part, total in enumerate(totals):
            over[part] |= total > bounds[part]
            undecided |= not over[part] and total > previous_totals[part] * _STALLED
        if not undecided or stopping(stop):
            break
    return over
