"""Splitting a model into the components that are solved exactly, and those that are too wide."""

from collections.abc import Iterator
from typing import Generic, NamedTuple

import numpy as np

from bpfix.arrays import Ints, Mask
from bpfix.inference.effort import MOST_EFFORT, Effort
from bpfix.inference.exact.planning import MOST_ENTRIES, Plan, plan_for
from bpfix.model import Model, Part, SomeModel

WORK_PER_ENTRY = 5  # of a junction tree's tables
_ALWAYS_EXACT = 1e7  # entries, which take less time than any approximation, whatever the effort
_NARROW = -1  # the group of all components that are solved exactly


class Limits(NamedTuple):
    """What the user allows."""

    effort: float = MOST_EFFORT
    max_width: int | None = None


class Piece(NamedTuple, Generic[SomeModel]):
    """Nodes that are not observed, and are independent of all other such nodes."""

    nodes: Ints  # in the whole model, like the edges
    edges: Ints
    model: SomeModel  # with a constant of 0
    plan: Plan | None  # of all components that are solved exactly; None for one that is too wide
    effort: Effort  # its share
    seed: int
    max_width: int | None


def affordable_entries(effort: Effort) -> float:
    """The most table entries that exact inference may compute with this effort."""
    return min(max(effort.total / WORK_PER_ENTRY, _ALWAYS_EXACT), MOST_ENTRIES)


def exact_plan(model: Model, limits: Limits) -> Plan | None:
    """The plan of a model without evidence or idle edges, if all of it is to be solved exactly."""
    plan, _, fits = _decide(model, limits)
    return plan if fits.all() else None


def require_narrow(model: Model, max_width: int | None) -> None:
    """Refuse a model of which some piece would not be solved exactly, whatever the effort."""
    coupled = _coupled_part(model).model
    if coupled.n_nodes:
        plan_for(coupled, max_width).require_fit(max_width)


def pieces_of(model: SomeModel, limits: Limits, seed: int) -> Iterator[Piece[SomeModel]]:
    """First all components that fit, as one piece. Each other one shares in the effort that is left."""
    nodes, edges, coupled = _coupled_part(model)
    if not len(nodes):
        return
    plan, whole, fits = _decide(coupled, limits)
    is_narrow = fits[plan.component]
    n_left, seeds = np.count_nonzero(~is_narrow), np.random.default_rng(seed)
    for part in coupled.split(np.where(is_narrow, _NARROW, plan.component)):
        place = nodes[part.nodes], edges[part.edges], part.model
        if is_narrow[part.nodes[0]]:
            own_plan = plan.restrict(part.model, is_narrow) if n_left else plan
            own_seed = _seed_from(np.random.default_rng(seed))
            yield Piece(*place, own_plan, whole.share(0), own_seed, limits.max_width)
        else:
            share = whole.share(len(part.nodes) / n_left)
            yield Piece(*place, None, share, _seed_from(seeds), limits.max_width)
            n_left -= len(part.nodes)


def _decide(model: Model, limits: Limits) -> tuple[Plan, Effort, Mask]:
    """The plan, the whole effort, and which components are within the limits."""
    plan, whole = plan_for(model, limits.max_width), Effort.for_nodes(model.n_nodes, limits.effort)
    return plan, whole, plan.fits(limits.max_width, affordable_entries(whole))


def _coupled_part(model: SomeModel) -> Part[SomeModel]:
    """The model without its observed nodes, and without the edges that have no effect."""
    nodes, edges, free = model.free_part()
    binding = np.flatnonzero(free.is_binding)
    return Part(nodes, edges[binding], free.keep_edges(binding))


def _seed_from(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))
