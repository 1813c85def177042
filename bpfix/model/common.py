"""What both kinds of model are built on."""

from typing import Generic, NamedTuple, TypeVar

from bpfix.arrays import Ints

Whole = TypeVar("Whole")


class Part(NamedTuple, Generic[Whole]):
    """Some nodes of a model and the edges among them, by their indices there and as a model of their own."""

    nodes: Ints
    edges: Ints
    model: Whole
