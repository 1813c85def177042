"""Step 1 of repair: clamp the most coupled nodes, and remove weak edges until the rest is narrow."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats, Ints, Mask
from bpfix.compiled.arithmetic import Arithmetic, choose_arithmetic
from bpfix.inference.exact.junction_tree.planning import Plan, plan_from
from bpfix.inference.exact.orders.min_fill import GreedyOrder, greedy_order
from bpfix.inference.factors import message_reach
from bpfix.model import IsingModel
from bpfix.model.potentials import fix_spins
from bpfix.model.topology import spanning_forest

_SEARCH_WORK = 3_000_000  # nodes and edges visited while looking for edges to keep
_FEWEST_TRIALS = 12  # even on the largest graphs


@dataclass(frozen=True, eq=False)
class Relaxation:
    """p(x) = Σ_a exp(offsets[a] + fields[a] · x + the core's couplings + the removed couplings) / Z.

    The sum is over the assignments a of the clamped nodes. These have no edges, and an infinite field, which
    to a kernel fixes the spin and adds nothing to the exponent.
    """

    clamped: Ints
    removed_edges: Ints  # indices into the model's edges
    core: IsingModel
    removed: IsingModel
    plan: Plan  # of the core
    fields: Floats  # (assignment, node)
    offsets: Floats  # (assignment,)

    @cached_property
    def arithmetic(self) -> Arithmetic:
        """The junction tree watches its own range, so only the messages on the removed edges count."""
        messages_alone = self.removed.potentials._replace(fields=np.zeros(self.core.n_nodes))
        return choose_arithmetic(message_reach(messages_alone, False), lanes=True)


class _Core(NamedTuple):
    kept: Mask  # of the model's edges
    order: Ints  # an elimination order within the width


def relax(model: IsingModel, max_width: int, max_clamped: int) -> Relaxation:
    clamped = _choose_clamps(model, max_width, max_clamped)
    loose = _loose_edges(model, clamped)
    kept, order = _widest_core(model, loose, max_width)
    core = model.keep_edges(kept)
    removed_edges = np.flatnonzero(loose & ~kept)

    bits = np.arange(2 ** len(clamped))[:, None] >> np.arange(len(clamped)) & 1
    spins = 2.0 * bits - 1  # (assignment, clamped node)
    fields, offsets = fix_spins(model.potentials, clamped, spins)
    fields[:, clamped] = np.inf * spins
    removed = model.keep_edges(removed_edges)
    return Relaxation(clamped, removed_edges, core, removed, plan_from(core, order), fields, offsets)


def entries_if_exact(model: IsingModel, max_width: int, max_clamped: int) -> float:
    """The table entries of all assignments if clamping alone makes the model narrow, or else infinity."""
    clamped = _choose_clamps(model, max_width, max_clamped)
    loose = _loose_edges(model, clamped)
    trial = _try_order(model, loose, max_width)
    if trial.n_within_limit < model.n_nodes:
        return np.inf
    return 2.0 ** len(clamped) * plan_from(model.keep_edges(loose), trial.order).total_entries


def _loose_edges(model: IsingModel, clamped: Ints) -> Mask:
    """The edges that touch no clamped node."""
    is_clamped = np.isin(model.edges, clamped)
    return ~(is_clamped[:, 0] | is_clamped[:, 1])


def _try_order(model: IsingModel, kept: Mask, max_width: int) -> GreedyOrder:
    return greedy_order(model.keep_edges(kept).edges, np.ones(model.n_nodes, np.int64), max_width, 0)


def _choose_clamps(model: IsingModel, max_width: int, max_clamped: int) -> Ints:
    """Take the node with the largest Σ tanh|J| in turn, until the rest is narrow enough."""
    clamped = np.empty(0, np.int64)
    strength = np.tanh(np.abs(model.couplings))
    for _ in range(max_clamped):
        loose = _loose_edges(model, clamped)
        if _try_order(model, loose, max_width).n_within_limit == model.n_nodes:
            break
        has_edges = np.isin(np.arange(model.n_nodes), model.edges[loose])  # even ones with J = 0
        clamped = np.append(clamped, np.argmax(model.sum_at_nodes(strength * loose) + has_edges))
    return clamped


def _widest_core(model: IsingModel, allowed: Mask, max_width: int) -> _Core:
    """From the strongest spanning forest, add edges strongest first while the width allows it.

    Edges are tried in groups, and a group that does not fit is halved.
    """
    by_strength = np.argsort(-np.abs(model.couplings), kind="stable")
    by_strength = by_strength[allowed[by_strength]]
    forest = spanning_forest(model.edges, model.n_nodes, by_strength) & (max_width > 0)
    core = _Core(forest, _try_order(model, forest, max_width).order)
    groups = [by_strength[~forest[by_strength]]] if max_width > 1 else []
    for _ in range(max(_SEARCH_WORK // (model.n_nodes + model.n_edges), _FEWEST_TRIALS)):
        if not groups:
            break
        group = groups.pop()
        kept = core.kept.copy()
        kept[group] = True
        trial = _try_order(model, kept, max_width)
        if trial.n_within_limit == model.n_nodes:
            core = _Core(kept, trial.order)
        elif len(group) > 1:
            middle = len(group) // 2
            groups += [group[middle:], group[:middle]]  # the stronger half is tried first
    return core
