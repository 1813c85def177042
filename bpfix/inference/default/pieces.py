"""Splitting a model into the components that are solved exactly, and those that are too wide."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Generic, NamedTuple

import numpy as np

from bpfix.arrays import Ints, Mask
from bpfix.errors import TooWideError
from bpfix.inference.effort import MOST_EFFORT, Effort
from bpfix.inference.exact.contraction.planning import Contraction
from bpfix.inference.exact.junction_tree.planning import WORK_PER_ENTRY, Plan, plan_for
from bpfix.inference.exact.limits import MOST_WORK, Budget
from bpfix.inference.exact.plans import (
    ExactPlan,
    better_than,
    cheapest_plan,
    contraction_instead,
    contraction_of,
    is_in_reach,
)
from bpfix.model import FactorGraph, IsingModel, Model, Part, SomeModel

_ALWAYS_EXACT = 5e7  # work, which is less than that of any approximation, whatever the effort
_NARROW = -1  # the group of all components that are solved exactly


class Limits(NamedTuple):
    """What the user allows."""

    effort: float = MOST_EFFORT
    max_width: int | None = None

    def budget_for(self, model: Model) -> Budget:
        return Budget(_affordable_work(Effort.for_nodes(model.n_nodes, self.effort)), self.max_width)


class Piece(NamedTuple, Generic[SomeModel]):
    """Nodes that are not observed, and are independent of all other such nodes."""

    nodes: Ints  # in the whole model, like the edges
    edges: Ints
    model: SomeModel  # with a constant of 0
    plan: ExactPlan | None  # None for a component that is too wide
    effort: Effort  # its share
    seed: int
    max_width: int | None


def affordable_entries(effort: Effort) -> float:
    """The most entries that a junction tree may compute with this effort."""
    return _affordable_work(effort) / WORK_PER_ENTRY


def _affordable_work(effort: Effort) -> float:
    return min(max(effort.total, _ALWAYS_EXACT), MOST_WORK)


def exact_plan(model: Model, limits: Limits) -> ExactPlan | None:
    """The plan of a model that is solved exactly in one piece. Of spins, it has no evidence or idle edges."""
    if isinstance(model, FactorGraph):
        return tables_plan(model, limits, reuse=True)
    plan, _, fits = _decide(model, limits)
    return (better_than(plan, model, limits.budget_for(model)) or plan) if fits.all() else None


def tables_plan(
    model: FactorGraph, limits: Limits, is_whole: Mask | None = None, reuse: bool = False
) -> Contraction:
    try:
        return contraction_of(model, limits.budget_for(model), is_whole, reuse)
    except TooWideError as error:
        raise TooWideError(f"{error}; only Ising models are approximated") from None


def contraction_plan(model: Model, limits: Limits, scope: Ints | None = None) -> Contraction | None:
    """All of a model as tables, for what only a contraction answers. None if it is too wide.

    With a `scope`, the last factor is a table of ones over those nodes, whose marginal is their joint.
    """
    if isinstance(model, FactorGraph):
        return _with_scope(model, limits, scope)
    coupled, budget = _coupled_part(model).model, limits.budget_for(model)
    if not coupled.n_nodes or is_in_reach(plan_for(coupled, limits.max_width).total_entries, budget):
        with suppress(TooWideError):
            return _with_scope(model.to_factor_graph(), limits, scope)
    return None


def _with_scope(model: FactorGraph, limits: Limits, scope: Ints | None) -> Contraction:
    if scope is None:
        return tables_plan(model, limits)
    larger = model.with_factors(np.array([len(scope)]), scope, np.zeros(model.n_states[scope].prod()))
    return tables_plan(larger, limits, is_whole=np.arange(larger.n_factors) == model.n_factors)


def require_narrow(model: Model, max_width: int | None) -> None:
    """Refuse a model of which some piece would not be solved exactly, whatever the effort."""
    coupled = model if isinstance(model, FactorGraph) else _coupled_part(model).model
    if coupled.n_nodes:
        cheapest_plan(coupled, Budget(max_width=max_width), reuse=False)


def pieces_of(model: Model, limits: Limits, seed: int) -> Iterator[Piece[Any]]:
    """First all components that fit, as one piece. Each other one shares in the effort that is left."""
    if isinstance(model, FactorGraph):
        whole, plan = np.arange(model.n_nodes), tables_plan(model, limits)
        yield Piece(whole, whole[:0], model, plan, Effort(0), seed, limits.max_width)
    else:
        yield from _pieces_of_spins(model, limits, seed)


def _pieces_of_spins(model: IsingModel, limits: Limits, seed: int) -> Iterator[Piece[IsingModel]]:
    nodes, edges, coupled = _coupled_part(model)
    if not len(nodes):
        return
    plan, whole, fits = _decide(coupled, limits)
    is_narrow, budget = fits[plan.component], limits.budget_for(coupled)
    n_left, seeds = np.count_nonzero(~is_narrow), np.random.default_rng(seed)
    for part in coupled.split(np.where(is_narrow, _NARROW, plan.component)):
        place = nodes[part.nodes], edges[part.edges], part.model
        if is_narrow[part.nodes[0]]:
            tree = plan.restrict(part.model, is_narrow) if n_left else plan
            own_plan = better_than(tree, part.model, budget) or tree
            yield Piece(
                *place, own_plan, whole.share(0), _seed_from(np.random.default_rng(seed)), limits.max_width
            )
        else:
            share = whole.share(len(part.nodes) / n_left)
            own_budget = budget._replace(most_work=_affordable_work(share))
            component = plan.component[part.nodes[0]]
            contraction = contraction_instead(
                part.model, plan.entries[component], plan.widths[component], own_budget
            )
            share.spend(contraction.slices.work if contraction else 0)
            yield Piece(*place, contraction, share, _seed_from(seeds), limits.max_width)
            n_left -= len(part.nodes)


def _decide(model: IsingModel, limits: Limits) -> tuple[Plan, Effort, Mask]:
    """The junction tree, the whole effort, and which components are within the limits."""
    plan, whole = plan_for(model, limits.max_width), Effort.for_nodes(model.n_nodes, limits.effort)
    return plan, whole, plan.fits(limits.max_width, affordable_entries(whole))


def _coupled_part(model: IsingModel) -> Part[IsingModel]:
    """The model without its observed nodes, and without the edges that have no effect."""
    nodes, edges, free = model.free_part()
    binding = np.flatnonzero(free.is_binding)
    return Part(nodes, edges[binding], free.keep_edges(binding))


def _seed_from(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))
