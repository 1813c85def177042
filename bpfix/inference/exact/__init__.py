"""Exact inference by the junction tree algorithm."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats, Mask
from bpfix.compiled.arithmetic import LOGARITHMIC, Arithmetic, choose_arithmetic, run_in_range
from bpfix.inference.exact import junction_tree
from bpfix.inference.exact.planning import MEMORY_BUDGET, Plan, plan_for
from bpfix.inference.factors import PLUS
from bpfix.inference.interface import method
from bpfix.inference.options import Count, NonNegative
from bpfix.inference.result import Result
from bpfix.inference.zero_edges import without_zero_edges
from bpfix.memory import require_memory
from bpfix.model import IsingModel

_BRIEF_ENTRIES = 1e6  # of all tables, which take at most a tenth of a second


@method("exact")
def exact(
    model: IsingModel,
    max_width: Count | None = None,
    max_memory: NonNegative = MEMORY_BUDGET,
    *,
    seed: Count = 0,
) -> Result:
    """The junction tree: exact marginals, edge marginals and log Z.

    Raises `TooWideError`, before any table is allocated, if the best elimination order found passes a limit.

    Args:
        max_width: the largest elimination width to accept.
        max_memory: the most bytes of tables for one connected component. Past them, tables are recomputed.
    """
    return without_zero_edges(model, partial(_within_limits, max_width, max_memory))


def _within_limits(max_width: int | None, max_memory: float, model: IsingModel) -> Result:
    plan = plan_for(model, max_width, max_memory)
    plan.require_fit(max_width)
    return follow_plan(model, plan)


class _Solution(NamedTuple):
    marginals: Floats
    edge_marginals: Callable[[], Floats]
    log_z: float


def follow_plan(model: IsingModel, plan: Plan) -> Result:
    require_memory("this junction tree", plan.peak.memory)
    marginals, edge_marginals, log_z = run_in_range(_solve, choose_arithmetic(), model, plan)
    return Result(
        marginals, log_z, exact=True, method="exact", edge_marginals=edge_marginals, width=plan.peak.width
    )


def _solve(arithmetic: Arithmetic, model: IsingModel, plan: Plan) -> _Solution:
    memory = np.empty(plan.layout.room.end)
    beliefs, pairs = np.empty((model.n_nodes, 2)), np.empty((model.n_edges, 2, 2))
    solve = junction_tree.solve.briefly if plan.total_entries < _BRIEF_ENTRIES else junction_tree.solve
    log_z = solve(arithmetic, plan.layout, model.potentials, memory, beliefs, pairs)
    if arithmetic is LOGARITHMIC:
        beliefs, pairs = np.exp(beliefs), np.exp(pairs)
    return _Solution(beliefs[:, PLUS].copy(), partial(_as_listed, pairs, plan.is_reversed), log_z)


def _as_listed(pairs: Floats, is_reversed: Mask) -> Floats:
    return np.where(is_reversed[:, None, None], pairs.swapaxes(1, 2), pairs)
