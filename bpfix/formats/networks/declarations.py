"""A network's variables and tables: on their way from a file into a model, and from a model into a file."""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from bpfix.arrays import Floats
from bpfix.errors import BpfixError
from bpfix.model import FactorGraph, Model
from bpfix.model.bayesian import Conditional, bayesian_network
from bpfix.model.states import Names
from bpfix.model.structure import MOST_AXES, require_storable


class Declarations:
    """All variables come first, and then the tables."""

    def __init__(self) -> None:
        self.states: dict[Hashable, Names] = {}
        self.conditionals: dict[Hashable, Conditional] = {}
        self.n_entries = 0

    def add_variable(self, label: str, names: Sequence[str]) -> None:
        if label in self.states:
            raise BpfixError(f"variable {label!r} is declared twice")
        if not names:
            raise BpfixError(f"variable {label!r} has no states")
        self.states[label] = tuple(names)

    def shape_of(self, label: str, parents: Sequence[str]) -> tuple[int, ...]:
        """Of a variable's table, which is refused here if it is too large."""
        if label not in self.states:
            raise BpfixError(f"there is a table for variable {label!r}, which is not declared")
        if label in self.conditionals:
            raise BpfixError(f"variable {label!r} has two tables")
        for index, parent in enumerate(parents[:MOST_AXES]):
            if parent not in self.states:
                raise BpfixError(f"variable {label!r} has the parent {parent!r}, which is not declared")
            if parent in parents[:index]:
                raise BpfixError(f"variable {label!r} has the parent {parent!r} twice")
        if len(parents) >= MOST_AXES:
            raise BpfixError(
                f"variable {label!r} has {len(parents)} parents, but the limit is {MOST_AXES - 1}"
            )
        shape = tuple(len(self.states[member]) for member in (*parents, label))
        self.n_entries += math.prod(shape)
        require_storable(f"with that of variable {label!r}, the tables", self.n_entries)
        return shape

    def add_table(self, label: str, parents: Sequence[str], table: Floats) -> None:
        self.conditionals[label] = Conditional(parents, table)

    def model(self, kind: str) -> FactorGraph:
        return FactorGraph.from_network(bayesian_network(self.states, self.conditionals), kind)


def probabilities_in(text: str, label: str, count: int, place: str = "the table") -> list[float]:
    """Numbers between blanks or commas."""
    words = text.replace(",", " ").split()
    if len(words) != count:
        raise BpfixError(f"{place} of variable {label!r} has {len(words)} numbers, but needs {count}")
    try:
        return list(map(float, words))
    except ValueError as error:
        word = str(error).rpartition(": ")[2]
        raise BpfixError(f"{place} of variable {label!r} has {word:.40}, which is not a number") from None


class Family(NamedTuple):
    """A variable to be written."""

    label: str
    states: list[str]
    parents: list[str]
    parent_states: list[list[str]]
    table: Floats

    def rows(self, separator: str) -> Iterator[str]:
        """For each state of the parents, of which the last changes fastest."""
        return (separator.join(map(repr, row)) for row in self.table.reshape(-1, len(self.states)).tolist())


def families_of(model: Model) -> list[Family]:
    """In the order of the nodes. Anything but a Bayesian network without evidence is refused."""
    if not isinstance(model, FactorGraph):
        raise _no_network("this is an Ising model")
    if model.log_likelihoods.any() or model.constant:
        raise BpfixError("this format has no place for the model's evidence or constant; write a .uai file")
    labels, names = list(map(str, model.labels)), [list(map(str, own)) for own in model.state_names]
    families = {}
    for scope, table in model.factors:
        if not scope or scope[-1] in families:
            raise _no_network("each variable must come last in exactly one factor")
        *parents, node = scope
        families[node] = Family(
            labels[node], names[node], [labels[k] for k in parents], [names[k] for k in parents], table
        )
    conditionals = {one.label: Conditional(one.parents, one.table) for one in families.values()}
    try:
        bayesian_network(dict(zip(labels, names, strict=True)), conditionals)
    except BpfixError as error:
        raise _no_network(str(error)) from None
    return [families[node] for node in range(model.n_nodes)]


def _no_network(cause: str) -> BpfixError:
    return BpfixError(f"this format holds only Bayesian networks, and {cause}; write a .uai file")
