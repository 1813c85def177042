"""The search for a cheap contraction tree: a greedy order, and then annealing for as long as that pays."""

from functools import lru_cache

import numpy as np

from bpfix.arrays import Ints
from bpfix.inference.effort import STANDARD_WORK
from bpfix.inference.exact.contraction.annealing import anneal, movable_steps
from bpfix.inference.exact.contraction.costs import work_of
from bpfix.inference.exact.contraction.tree import Tree, steps_from, tree_of
from bpfix.inference.exact.orders.breadth_first import breadth_first_order
from bpfix.inference.exact.orders.min_fill import MOST_WEIGHT, greedy_order
from bpfix.model.structure import MOST_AXES, Structure

_WEIGHT_PER_BIT = 4  # of a node's states, in the greedy order
_WORK_PER_MOVE = 65
_WORK_PER_TABLE = 500  # of working out a tree
_LAYERED_FROM = 1_000  # work for each table; on a grid or a band, that order is better than the greedy one
_FIRST_SWEEPS = 16  # each round of annealing has twice as many as the last
_HOT, _COLD = 2.0, 20.0  # β at the start and at the end of a round
_SHARE = 0.3  # of the work of the best tree, or of the limit on that, which the search may take
_LONGEST = 5 * STANDARD_WORK  # of a search
# From a round of n sweeps on, the rounds are hoped to divide the work by (this / n)².
_HOPELESS_SWEEPS = 2**14


@lru_cache(maxsize=8)
def best_tree(structure: Structure, most_work: float) -> Tree:
    """The search gives up once no tree within `most_work` is in sight. It depends on nothing else."""
    best = greedy_tree(structure)
    if work_of(best) > _LAYERED_FROM * structure.n_factors:
        layered = _tree_from(structure, breadth_first_order(structure.edges, structure.n_nodes, 0))
        best = min(best, layered, key=work_of)
    n_sweeps, spent = _FIRST_SWEEPS, 0
    while (work := work_of(best)) < most_work * max((_HOPELESS_SWEEPS / n_sweeps) ** 2, 1):
        is_movable = movable_steps(best)
        spent += _WORK_PER_MOVE * n_sweeps * int(is_movable.sum()) + _WORK_PER_TABLE * structure.n_factors
        if spent > min(_SHARE * work, _SHARE * most_work, _LONGEST) or not is_movable.any():
            break
        steps = anneal(best, is_movable, np.linspace(_HOT, _COLD, n_sweeps), n_sweeps)
        best = min(best, with_steps(structure, steps), key=work_of)
        n_sweeps *= 2
    return best


def greedy_tree(structure: Structure, most_neighbours: int = MOST_AXES - 1) -> Tree:
    bits = np.log2(structure.scopes.n_states)
    weights = np.clip(np.rint(_WEIGHT_PER_BIT * bits), 1, MOST_WEIGHT).astype(np.int64)
    return _tree_from(structure, greedy_order(structure.edges, weights, most_neighbours, 0).order)


def with_steps(structure: Structure, steps: Ints) -> Tree:
    """The steps of any tree serve for any tables that are as many."""
    return tree_of(steps, structure.scopes, structure.table_sizes)


def _tree_from(structure: Structure, order: Ints) -> Tree:
    return with_steps(
        structure, steps_from(structure.scopes, structure.incidence, structure.table_sizes, order)
    )
