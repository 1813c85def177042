"""Exact inference.

contraction     for any tables: a tree of pairwise products, which BLAS computes
junction_tree   for spins, with kernels that are tuned to them
orders          the elimination orders that both start from
plans           which of the two solves a model, and the questions that either answers
"""

from functools import partial

from bpfix.inference.exact.limits import MEMORY_BUDGET, Budget
from bpfix.inference.exact.plans import cheapest_plan, follow_plan
from bpfix.inference.interface import method
from bpfix.inference.options import Count, NonNegative
from bpfix.inference.result import Result
from bpfix.inference.zero_edges import without_zero_edges
from bpfix.model import Model


@method("exact")
def exact(
    model: Model,
    max_width: Count | None = None,
    max_memory: NonNegative = MEMORY_BUDGET,
    *,
    seed: Count = 0,
) -> Result:
    """A contraction tree or a junction tree: exact marginals, edge or factor marginals, and log Z.

    Raises `TooWideError`, before any table is allocated, if the best plan that is found passes a limit.

    Args:
        max_width: the largest elimination width to accept.
        max_memory: the most bytes of tables at one time. Past them, tables are recomputed or sliced.
    """
    return without_zero_edges(model, partial(_within, Budget(max_width=max_width, max_memory=max_memory)))


def _within(budget: Budget, model: Model) -> Result:
    return follow_plan(model, cheapest_plan(model, budget))
