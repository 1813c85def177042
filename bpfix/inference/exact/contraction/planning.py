"""From a model to a plan: its leaves, simplified where that pays, and a tree that fits the limits."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Mask
from bpfix.compiled.threads import interruptibly
from bpfix.errors import TooWideError
from bpfix.inference.effort import STANDARD_WORK
from bpfix.inference.exact.contraction.costs import work_of
from bpfix.inference.exact.contraction.leaves import Leaves, leaves_of, simplified
from bpfix.inference.exact.contraction.search import best_tree, greedy_tree, with_steps
from bpfix.inference.exact.contraction.slicing import Slices, slices_within, width_of
from bpfix.inference.exact.contraction.tree import Tree
from bpfix.inference.exact.limits import Budget, memory_budget
from bpfix.memory import ALWAYS_THERE
from bpfix.model import FactorGraph
from bpfix.model.structure import MOST_AXES, Structure

# A small model has one plan for all evidence, if that takes less work than simplifying and planning would.
_SMALL_TABLES, _SMALL_ENTRIES, _SMALL_WORK = 1_000, 30_000, 1.5e6
_LONG_SEARCH = 1e8  # for a tree of more work than this
_STILL_GOOD = 2  # times its earlier work, which a tree may take for other evidence

_latest_search: dict[Structure, Tree] = {}  # by the structure before it was simplified


class Contraction(NamedTuple):
    model: FactorGraph
    leaves: Leaves
    slices: Slices
    budget: Budget


def plan_contraction(
    model: FactorGraph, budget: Budget, is_whole: Mask | None = None, reuse: bool = False
) -> Contraction:
    """Raises `TooWideError` if the best tree that is found passes the budget.

    Args:
        is_whole: the factors whose marginals are wanted.
        reuse: whether a tree from earlier evidence may serve. With it, a seed would give other samples.
    """
    leaves = leaves_of(model)
    slices = _plan_for_any_evidence(leaves.structure, budget)
    if slices is None:
        leaves, slices = interruptibly(_plan_simplified, leaves, budget, is_whole, reuse)
    return Contraction(model, leaves, slices, budget)


@lru_cache(maxsize=16)
def _plan_for_any_evidence(structure: Structure, budget: Budget) -> Slices | None:
    if structure.n_factors > _SMALL_TABLES or structure.table_start[-1] > _SMALL_ENTRIES:
        return None
    tree = interruptibly(greedy_tree, structure)
    slices = slices_within(structure, tree, budget.max_memory, _SMALL_WORK)
    return slices if slices and budget.allows_width(width_of(tree)) else None


def _plan_simplified(
    whole: Leaves, budget: Budget, is_whole: Mask | None, reuse: bool
) -> tuple[Leaves, Slices]:
    leaves = simplified(whole, is_whole)
    tree = _earlier_tree(whole, leaves, budget) if reuse else None
    if tree is None:
        tree = best_tree(leaves.structure, budget.most_work)
        if _LONG_SEARCH < work_of(tree) <= budget.most_work:
            _latest_search.clear()
            _latest_search[whole.structure] = tree
    if (work := work_of(tree)) == np.inf:
        raise TooWideError(f"too wide for exact inference: the elimination width is over {MOST_AXES}")
    if work > budget.most_work:
        needed, allowed = work / STANDARD_WORK, budget.most_work / STANDARD_WORK
        raise _too_wide(
            tree, f"its best plan needs an effort of {needed:.3g}, but the limit is {allowed:.3g}"
        )
    if not budget.allows_width(width_of(tree)):
        raise _too_wide(tree, f"the limit is {budget.max_width}")
    slices = slices_within(leaves.structure, tree, budget.max_memory, budget.most_work)
    memory = budget.max_memory
    if slices and slices.segments.n_bytes > max(ALWAYS_THERE, memory := memory_budget(memory)):
        slices = slices_within(leaves.structure, tree, memory, budget.most_work)
    if slices is None:
        raise _too_wide(tree, f"its tables do not fit the budget of {memory / 2**30:.3g} GiB")
    return leaves, slices


def _earlier_tree(whole: Leaves, leaves: Leaves, budget: Budget) -> Tree | None:
    if (earlier := _latest_search.get(whole.structure)) is None:
        return None
    tree = with_steps(leaves.structure, earlier.children)
    work = work_of(tree)
    is_good = work <= min(_STILL_GOOD * work_of(earlier), budget.most_work / _STILL_GOOD)
    is_good = is_good and work <= work_of(greedy_tree(leaves.structure))
    return tree if is_good and budget.allows_width(width_of(tree)) else None


def _too_wide(tree: Tree, limit: str) -> TooWideError:
    return TooWideError(
        f"too wide for exact inference: the elimination width is {width_of(tree)}, and {limit}"
    )
