"""Bayesian networks: a factor for each variable, P(variable | parents), whose last axis is the variable's."""

from collections.abc import Hashable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from bpfix.arrays import Floats
from bpfix.errors import BpfixError, first_true
from bpfix.model.states import Names

_ROUNDING = 0.005  # of an entry that is written with two decimals
LEAST_SLACK, _MOST_SLACK = 0.011, 0.1  # of a row's sum; pgmpy accepts rounding up to 0.01


class Network(NamedTuple):
    """A model as a file or another library has it."""

    states: dict[Hashable, Names]  # by label, in the order of the nodes
    factors: list[tuple[Sequence[int], Any]]  # scopes by position, and tables


class Conditional(NamedTuple):
    parents: Sequence[Hashable]
    table: Floats  # an axis for each parent, and then the variable's


def bayesian_network(states: dict[Hashable, Names], conditionals: Mapping[Any, Conditional]) -> Network:
    """The tables count as they are, although their rows sum to 1 only to a few digits."""
    if not states:
        raise BpfixError("the network has no variables")
    for label, names in states.items():
        if label not in conditionals:
            raise BpfixError(f"variable {label!r} has no table")
        if not len(names):
            raise BpfixError(f"variable {label!r} has no states")
        _require_probabilities(label, conditionals[label], states)
    require_no_cycle({label: conditional.parents for label, conditional in conditionals.items()})
    node_of = {label: node for node, label in enumerate(states)}
    scopes = [[node_of[member] for member in (*conditionals[label].parents, label)] for label in states]
    return Network(states, list(zip(scopes, (conditionals[label].table for label in states), strict=True)))


def _require_probabilities(
    label: Hashable, conditional: Conditional, states: Mapping[Hashable, Names]
) -> None:
    parents, table = conditional
    if not table.min() >= 0:
        raise BpfixError(f"the table of variable {label!r} has the entry {table.min():g}")
    sums = table.sum(axis=-1)
    slack = min(max(_ROUNDING * table.shape[-1], LEAST_SLACK), _MOST_SLACK)
    if (row := first_true(np.abs(sums - 1) > slack)) is not None:
        numbers = np.unravel_index(row, np.shape(sums))
        given = ", ".join(
            f"{parent}={states[parent][int(k)]}" for parent, k in zip(parents, numbers, strict=True)
        )
        raise BpfixError(
            f"the probabilities of variable {label!r}{f' given {given}' if given else ''} sum to "
            f"{sums.flat[row]:g}, not 1"
        )


def require_no_cycle(parents: Mapping[Hashable, Sequence[Hashable]]) -> None:
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        cycle = error.args[1]
        raise BpfixError(
            f"variable {cycle[0]!r} is its own ancestor, by the cycle {' → '.join(map(str, cycle)):.200}"
        ) from None
