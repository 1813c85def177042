"""The choice between a junction tree and a contraction, and the questions that either answers."""

from contextlib import suppress
from functools import partial
from typing import TypeAlias

import numpy as np

from bpfix.arrays import Array, Floats, Mask
from bpfix.errors import TooWideError
from bpfix.inference.exact.contraction import questions as contraction
from bpfix.inference.exact.contraction.impossible import naming_the_cause
from bpfix.inference.exact.contraction.planning import Contraction, plan_contraction
from bpfix.inference.exact.junction_tree import questions as junction_tree
from bpfix.inference.exact.junction_tree.planning import WORK_PER_ENTRY, Plan, plan_for
from bpfix.inference.exact.limits import Budget
from bpfix.inference.factors import PLUS
from bpfix.inference.result import Result
from bpfix.model import FactorGraph, IsingModel, Model, require_ising

ExactPlan: TypeAlias = Plan | Contraction

_WORTH_A_SEARCH = 1e9  # work of a junction tree that fits
_MOST_GAIN = 10_000  # of a contraction over a junction tree
_MOST_FOR_SPINS = 1e11  # work, or two minutes; beyond that, one of their approximations is the better buy
_STRONGEST = 15  # coupling; with stronger ones, a contraction may need logarithms


def cheapest_plan(model: Model, budget: Budget, reuse: bool = True) -> ExactPlan:
    """Raises `TooWideError` if there is none within the budget. For `reuse`, see `plan_contraction`."""
    if isinstance(model, FactorGraph):
        return contraction_of(model, budget, reuse=reuse)
    tree = plan_for(model, budget.max_width, budget.max_memory)
    if better := better_than(tree, model, budget):
        return better
    tree.require_within(budget)
    return tree


def contraction_of(
    model: FactorGraph, budget: Budget, is_whole: Mask | None = None, reuse: bool = False
) -> Contraction:
    with naming_the_cause(model):
        return plan_contraction(model, budget, is_whole, reuse)


def better_than(tree: Plan, model: IsingModel, budget: Budget) -> Contraction | None:
    """A contraction that takes half the work of the junction tree, or is within a budget that it passes."""
    if tree.is_within(budget):
        if (work := WORK_PER_ENTRY * tree.total_entries) < _WORTH_A_SEARCH:
            return None
        budget = budget._replace(most_work=min(work / 2, budget.most_work))
    return contraction_instead(model, tree.total_entries, tree.peak.width, budget)


def contraction_instead(model: IsingModel, entries: float, width: int, budget: Budget) -> Contraction | None:
    """For a model whose junction tree has these entries and this width, where a search is promising."""
    budget = budget._replace(most_work=min(budget.most_work, _MOST_FOR_SPINS))
    is_mild = np.abs(model.couplings).max(initial=0) <= _STRONGEST
    if is_mild and is_in_reach(entries, budget) and budget.allows_width(width):
        with suppress(TooWideError):
            return contraction_of(model.to_factor_graph(), budget)
    return None


def is_in_reach(entries: float, budget: Budget) -> bool:
    """Whether a contraction might be within the budget, if the junction tree has these entries."""
    return WORK_PER_ENTRY * entries < _MOST_GAIN * budget.most_work


def bytes_of(plan: ExactPlan) -> float:
    return plan.peak.memory if isinstance(plan, Plan) else plan.slices.segments.n_bytes


def follow_plan(model: Model, plan: ExactPlan) -> Result:
    if isinstance(plan, Plan):
        return junction_tree.marginals(require_ising(model), plan)
    log_z, of_entries = probabilities(plan)
    structure = plan.model.structure
    marginals = structure.in_rows(of_entries[-structure.state_start[-1] :])
    marginals /= marginals.sum(axis=1, keepdims=True)
    claims = {"exact": True, "method": "exact", "width": plan.slices.width}
    if isinstance(model, IsingModel):
        pairs = of_entries[: 4 * model.n_edges].reshape(-1, 2, 2)
        return Result(marginals[:, PLUS].copy(), log_z, edge_marginals=pairs, **claims)
    return Result(marginals, log_z, factor_marginals=partial(_factor_marginals, model, plan.budget), **claims)


def _factor_marginals(model: FactorGraph, budget: Budget) -> list[Floats]:
    """They take another contraction, in which no table loses an axis."""
    plan = contraction_of(model, budget, np.ones(model.n_factors, bool), reuse=True)
    return tables_of(plan)


def probabilities(plan: Contraction) -> contraction.Probabilities:
    with naming_the_cause(plan.model):
        return contraction.probabilities(plan)


def tables_of(plan: Contraction) -> list[Floats]:
    """Each factor's marginal. It is right for those that the plan keeps whole."""
    structure = plan.model.structure
    return structure.tables_in(probabilities(plan).of_entries, structure.table_start[:-1])


def draw_states(model: Model, plan: ExactPlan, n_samples: int, seed: int) -> Array:
    """(sample, node) numbers of states."""
    if isinstance(plan, Plan):
        return junction_tree.draw_states(require_ising(model), plan, n_samples, seed)
    with naming_the_cause(plan.model):
        return contraction.draw_states(plan, n_samples, seed)


def best_state(model: Model, plan: ExactPlan) -> Array:
    if isinstance(plan, Plan):
        return junction_tree.best_state(require_ising(model), plan)
    return best_states(plan, 1)[0]


def best_states(plan: Contraction, k: int) -> Array:
    with naming_the_cause(plan.model):
        return contraction.best_states(plan, k)
