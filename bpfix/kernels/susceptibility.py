"""How strongly BP correlates a model's spins: its linear response to a field on all of them."""

import numpy as np

from bpfix.kernels.jit import kernel
from bpfix.kernels.packs import Array

_LONGEST_WALK = 100


@kernel
def exceeds(edges: Array, gains: Array, component: Array, bounds: Array) -> Array:
    """Whether each component's susceptibility, summed over its nodes, exceeds its bound.

    That sum adds the product of the `gains` (at least 0) along every non-backtracking walk, so it only grows
    as the walks get longer, and the count can stop as soon as it passes the bound or stalls.
    """
    messages = np.zeros((len(edges), 2))
    response = np.ones(len(component))
    following = np.empty(len(component))
    totals, before = np.zeros(len(bounds)), np.zeros(len(bounds))
    over = np.zeros(len(bounds), np.bool_)
    for _ in range(_LONGEST_WALK):
        following[:] = 1.0
        for edge, gain in enumerate(gains):
            i, j = edges[edge, 0], edges[edge, 1]
            forward = gain * (response[i] - messages[edge, 1])
            backward = gain * (response[j] - messages[edge, 0])
            messages[edge, 0], messages[edge, 1] = forward, backward
            following[j] += forward
            following[i] += backward
        response, following, totals, before, undecided = following, response, before, totals, False
        totals[:] = 0.0
        for node, value in enumerate(response):
            totals[component[node]] += value
        for part, total in enumerate(totals):
            over[part] |= total > bounds[part]
            undecided |= not over[part] and total > before[part] * (1 + 1e-4)
        if not undecided:
            break
    return over
