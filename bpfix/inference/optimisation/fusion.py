"""Making a better state of two."""

import numpy as np

from bpfix.arrays import Floats, Mask
from bpfix.model import IsingModel
from bpfix.model.topology import components


def fused(model: IsingModel, state: Floats, other: Floats) -> Floats:
    """A state that is at least as good as both, and as their reverses.

    The nodes where two states differ fall into regions that touch no other. So each region can come from
    whichever state is better there (Möbius, Freisleben, Merz and Schreiber 1999).
    """
    for sign in (1, -1):
        state = _flipped_where_better(model, state, state != sign * other)
    return state


def _flipped_where_better(model: IsingModel, state: Floats, differs: Mask) -> Floats:
    first, second = model.edges.T
    region = components(model.edges[differs[first] & differs[second]], model.n_nodes)
    border = np.flatnonzero(differs[first] != differs[second])
    first, second = first[border], second[border]
    bonds = model.couplings[border] * state[first] * state[second]
    support = np.bincount(region, model.fields * state * differs, model.n_nodes)
    support += np.bincount(region[np.where(differs[first], first, second)], bonds, model.n_nodes)
    return np.where(support[region] < 0, -state, state)
