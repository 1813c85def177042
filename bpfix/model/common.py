"""What the layers above the kernels may ask of a model. Nothing here depends on two states or on pairs."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

from numpy.typing import ArrayLike

from bpfix.arrays import Ints, Mask
from bpfix.model.conventions import Origin

SomeModel = TypeVar("SomeModel", bound="Model")


class Part(NamedTuple, Generic[SomeModel]):
    """Some nodes of a model and the edges among them, by their indices there and as a model of their own."""

    nodes: Ints
    edges: Ints
    model: SomeModel


class Model(Protocol):
    """Labelled nodes, and edges between those that interact. `IsingModel` documents each member."""

    @property
    def labels(self) -> Sequence[Hashable]: ...
    @property
    def n_nodes(self) -> int: ...
    @property
    def n_edges(self) -> int: ...
    @property
    def edges(self) -> Ints: ...
    @property
    def is_binding(self) -> Mask: ...
    @property
    def constant(self) -> float: ...
    @property
    def origin(self) -> Origin: ...
    @property
    def n_observed(self) -> int: ...

    def log_weight(self, spins: ArrayLike, /) -> Any: ...
    def condition(self, evidence: Mapping[Any, Any]) -> Self: ...
    def free_part(self) -> Part[Self]: ...
    def split(self, group: Ints) -> Iterator[Part[Self]]: ...
    def keep_edges(self, kept: Mask | Ints) -> Self: ...
    def drop_edges(self, removed: Ints) -> Self: ...
