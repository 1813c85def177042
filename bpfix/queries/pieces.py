"""What all questions share: evidence, and the split into what is solved exactly and what is not."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bpfix.arrays import Ints
from bpfix.inference.auto import affordable_entries
from bpfix.inference.components import split_by_fit
from bpfix.inference.effort import Effort
from bpfix.inference.exact.planning import Plan, plan_for
from bpfix.inference.result import status_of
from bpfix.model import IsingModel

Evidence = Mapping[Any, Any] | None


@dataclass(frozen=True, eq=False, repr=False)
class Answer:
    """`model` includes the evidence. `converged` says whether the answer's errors can be trusted."""

    model: IsingModel
    method: str
    exact: bool
    converged: bool

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    @property
    def labels(self) -> Sequence[Hashable]:
        return self.model.labels

    @property
    def status(self) -> str:
        return status_of(self.exact, self.converged)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.method}, {self.model.n_nodes} nodes, {self.status})"


class Piece(NamedTuple):
    """Free nodes that are independent of all others."""

    nodes: Ints  # in the whole model, like the edges
    edges: Ints
    model: IsingModel  # with a constant of 0
    plan: Plan | None  # None if it is one component that is too wide
    effort: Effort
    seed: int
    max_width: int | None


def given(model: IsingModel, evidence: Evidence) -> IsingModel:
    return model if evidence is None else model.condition(evidence)


def pieces_of(model: IsingModel, seed: int, effort: float, max_width: int | None) -> Iterator[Piece]:
    free = model.free_part()
    if not len(free.nodes):
        return
    coupled = np.flatnonzero(free.model.couplings)
    graph = free.model.keep_edges(coupled)
    whole, seeds = Effort.for_nodes(graph.n_nodes, effort), np.random.default_rng(seed)
    plan = plan_for(graph, max_width)
    for part, own_plan, share in split_by_fit(graph, plan, plan.fits(max_width, affordable_entries(whole))):
        nodes, edges = free.nodes[part.nodes], free.edges[coupled[part.edges]]
        yield Piece(
            nodes, edges, part.model, own_plan, whole.share(share), int(seeds.integers(2**62)), max_width
        )


def joined_names(methods: Iterable[str]) -> str:
    return " + ".join(sorted({name for method in methods for name in method.split(" + ")})) or "exact"
