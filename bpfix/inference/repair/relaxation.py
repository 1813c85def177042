"""Step 1 of repair: clamp the most coupled nodes, and remove weak edges until the rest is narrow."""

from dataclasses import dataclass

import numpy as np

from bpfix.inference.planning import Plan
from bpfix.kernels.elimination import greedy_order
from bpfix.kernels.graph import components, spanning_forest
from bpfix.kernels.packs import DOUBLE_LANES, LOGARITHMIC, Arithmetic, Array
from bpfix.model import CERTAIN_FIELD, Floats, Ints, IsingModel, Mask

_SEARCH_WORK = 3_000_000  # nodes and edges visited while looking for edges to keep


@dataclass(frozen=True, eq=False)
class Relaxation:
    """p(x) = Σ_a exp(offsets[a] + fields[a] · x + the core's couplings + the removed couplings) / Z.

    In each assignment a, the clamped nodes are observed: they have no edges, and certain fields.
    """

    clamped: Ints
    removed_edges: Ints  # indices into the model's edges
    core: IsingModel
    removed: IsingModel
    plan: Plan  # of the core
    fields: Floats  # (assignment, node)
    offsets: Floats  # (assignment,)

    @property
    def tree(self) -> tuple[Array, Ints, Floats]:
        return *self.plan.layout, self.core.couplings

    @property
    def arithmetic(self) -> Arithmetic:
        """Doubles, unless a message on a removed edge, or their product at a node, is beyond them."""
        strengths = np.abs(self.removed.couplings)
        in_range = strengths.max(initial=0) < 45 and self.removed.sum_at_nodes(strengths).max() < 250
        return DOUBLE_LANES if in_range else LOGARITHMIC


def relax(model: IsingModel, max_width: int, max_clamped: int) -> Relaxation:
    clamped, loose = _choose_clamps(model, max_width, max_clamped)
    kept, order = _widest_core(model, loose, max_width)
    core, removed = model.keep_edges(kept), loose & ~kept
    plan = Plan(core.edges, order, components(core.edges, core.n_nodes))

    # Row c holds clamped node c's couplings, so that all assignments' fields are one product.
    row, pulls = np.full(model.n_nodes, -1), np.zeros((len(clamped) + 1, model.n_nodes))
    row[clamped] = np.arange(len(clamped))
    for near, far in (model.edges[~loose].T, model.edges[~loose].T[::-1]):
        pulls[row[near], far] = model.couplings[~loose]
    spins = (np.arange(2 ** len(clamped))[:, None] >> np.arange(len(clamped)) & 1) * 2.0 - 1
    fields = model.fields + spins @ pulls[:-1]
    energy = (spins * (model.fields[clamped] + fields[:, clamped])).sum(axis=1) / 2
    fields[:, clamped] = CERTAIN_FIELD * spins
    offsets = model.constant + energy - CERTAIN_FIELD * len(clamped)
    return Relaxation(
        clamped, np.flatnonzero(removed), core, model.keep_edges(removed), plan, fields, offsets
    )


def _choose_clamps(model: IsingModel, max_width: int, max_clamped: int) -> tuple[Ints, Mask]:
    """Take the node with the largest Σ tanh|J| in turn, until the rest is narrow enough.

    Also returns the edges that touch no clamped node.
    """
    clamped: list[int] = []
    loose, strength = np.ones(model.n_edges, bool), np.tanh(np.abs(model.couplings))
    for _ in range(max_clamped):
        if greedy_order(model.keep_edges(loose).edges, model.n_nodes, max_width, 0)[1] == model.n_nodes:
            break
        touched = np.isin(np.arange(model.n_nodes), model.edges[loose])
        clamped.append(int((model.sum_at_nodes(strength * loose) + touched).argmax()))
        loose &= (model.edges != clamped[-1]).all(axis=1)
    return np.array(clamped, np.int64), loose


def _widest_core(model: IsingModel, allowed: Mask, max_width: int) -> tuple[Mask, Ints]:
    """From the strongest spanning forest, add edges strongest first while the width allows it.

    Edges are tried in groups, and a group that does not fit is halved. Returns them and their order.
    """
    by_strength = np.argsort(-np.abs(model.couplings), kind="stable")
    by_strength = by_strength[allowed[by_strength]]
    kept = spanning_forest(model.edges, model.n_nodes, by_strength)[0] & (max_width > 0)
    order = greedy_order(model.keep_edges(kept).edges, model.n_nodes, max_width, 0)[0]
    groups = [by_strength[~kept[by_strength]]] if max_width > 1 else []
    for _ in range(max(_SEARCH_WORK // (model.n_nodes + model.n_edges), 12)):
        if not groups:
            break
        group, trial = groups.pop(), kept.copy()
        trial[group] = True
        trial_order, n_done = greedy_order(model.keep_edges(trial).edges, model.n_nodes, max_width, 0)
        if n_done == model.n_nodes:
            kept, order = trial, trial_order
        elif len(group) > 1:
            groups += [group[len(group) // 2 :], group[: len(group) // 2]]
    return kept, order
