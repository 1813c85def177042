"""Pairs of states that are forbidden outright, as by a zero in a pair's table.

Each becomes a penalty in the couplings and fields, so no method needs to know of it. The penalty is so large
that all states which break a constraint together have less than 10⁻¹³ of the weight.
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats, Ints, Mask
from bpfix.model.potentials import Potentials
from bpfix.model.topology import as_sparse, components

_MARGIN = np.log(1e13)


class Constraints(NamedTuple):
    edges: Ints  # (K,) indices
    spins: Ints  # (K, 2) the spins that the edge's two ends may not have together
    penalties: Floats  # (K,) how much lower the log-weight is where they do

    def where(self, chosen: Mask) -> "Constraints":
        return Constraints(self.edges[chosen], self.spins[chosen], self.penalties[chosen])

    def on_edges(self, kept: Ints, n_edges: int) -> "Constraints":
        """The constraints on the `kept` edges, for a model that has only these."""
        if not len(self.edges):
            return self
        position = np.full(n_edges, -1)
        position[kept] = np.arange(len(kept))
        renumbered = self._replace(edges=position[self.edges])
        return renumbered.where(renumbered.edges >= 0)


NO_CONSTRAINTS = Constraints(np.empty(0, np.int64), np.empty((0, 2), np.int64), np.empty(0))


def penalised(model: Potentials, constraints: Constraints) -> Potentials:
    """Add -penalty · (1 + a x_i)(1 + b x_j) / 4 for each pair of forbidden spins (a, b)."""
    quarters = constraints.penalties / 4
    pulls = quarters[:, None] * constraints.spins
    return Potentials(
        model.edges,
        model.couplings
        - np.bincount(constraints.edges, quarters * constraints.spins.prod(axis=1), len(model.edges)),
        model.fields - np.bincount(model.edges[constraints.edges].ravel(), pulls.ravel(), len(model.fields)),
        model.constant - quarters.sum(),
    )


def unpenalised(model: Potentials, constraints: Constraints) -> Potentials:
    return penalised(model, constraints._replace(penalties=-constraints.penalties))


def with_penalties(model: Potentials, constraints: Constraints) -> Constraints:
    """Penalties that outweigh whatever breaking a constraint could gain in `model`, which has none yet.

    A broken constraint is mended by flipping one of its ends and all that it implies, which breaks no other.
    That costs at most those nodes' fields and couplings twice over, and their entropy.
    """
    n_nodes = len(model.fields)
    strengths = np.abs(model.fields) + np.bincount(
        model.edges.ravel(), np.abs(model.couplings).repeat(2), n_nodes
    )
    costs = (2 * strengths + np.log(2)).repeat(2)  # of setting each literal
    implications = _implications(model.edges, constraints)
    linked = components(implications, 2 * n_nodes)
    implies_more = np.isin(np.arange(2 * n_nodes), implications[:, 0])
    costs = np.where(implies_more, np.bincount(linked, costs)[linked], costs)
    mending = costs[_forbidden_literals(model.edges, constraints) ^ 1].max(axis=1)
    return constraints._replace(penalties=mending + _MARGIN + np.log(len(mending)))


def impossible_node(edges: Ints, constraints: Constraints, observed: Ints) -> int | None:
    """A node that the constraints and the evidence leave no state, if there is one.

    That is so where each of its states implies the other (Aspvall, Plass and Tarjan 1979).
    """
    from scipy.sparse.csgraph import connected_components

    nodes = np.flatnonzero(observed)
    seen = 2 * nodes + (observed[nodes] > 0)
    implications = np.concatenate([_implications(edges, constraints), np.column_stack([seen ^ 1, seen])])
    graph = as_sparse(implications, 2 * len(observed))
    _, cycle = connected_components(graph, connection="strong")
    (impossible,) = np.nonzero(cycle[::2] == cycle[1::2])
    return int(impossible[0]) if len(impossible) else None


def _forbidden_literals(edges: Ints, constraints: Constraints) -> Ints:
    """Literal 2i says that x_i = -1, and 2i + 1 that x_i = +1; so `^ 1` negates one."""
    return 2 * edges[constraints.edges] + (constraints.spins > 0)


def _implications(edges: Ints, constraints: Constraints) -> Ints:
    """Pairs of literals: if one end has its forbidden state, the other does not."""
    first, second = _forbidden_literals(edges, constraints).T
    return np.column_stack([np.append(first, second), np.append(second, first) ^ 1])
