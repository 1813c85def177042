"""Good states around a very good one: a best-first search that flips one spin at a time."""

import heapq

import numpy as np

from bpfix.arrays import Array
from bpfix.model import IsingModel


def best_around(model: IsingModel, start: Array, count: int) -> Array:
    """(state, node) distinct spins that the evidence and the zeros allow."""
    free = np.flatnonzero(model.observed == 0)
    found: list[Array] = []
    # Each entry has the loss in log-weight, and the flipped nodes.
    waiting: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    seen = {waiting[0][1]}
    while waiting and len(found) < count:
        loss, flipped = heapq.heappop(waiting)
        spins = start.copy()
        spins[list(flipped)] *= -1
        if flipped and model.forbids(spins):
            continue
        found.append(spins)
        local_fields = model.fields + model.sum_at_nodes(
            model.couplings[:, None] * spins[model.edges[:, ::-1]]
        )
        losses = loss + 2 * (spins * local_fields)[free]
        for index in np.argsort(losses)[:count]:
            neighbour = tuple(sorted({int(free[index])}.symmetric_difference(flipped)))
            if neighbour not in seen:
                seen.add(neighbour)
                heapq.heappush(waiting, (losses[index], neighbour))
    return np.array(found)
