"""The shape of a factor graph without its numbers: how many states each node has, and each factor's nodes."""

import hashlib
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints, Mask
from bpfix.errors import BpfixError, first_true
from bpfix.model.checks import first_repeat, pair_keys

MOST_ENTRIES = 250_000_000  # of a model's tables and states, which take 2 GB
MOST_AXES = 64  # of one table, as in NumPy


class Scopes(NamedTuple):
    """Factor f has the nodes nodes[start[f]:start[f + 1]]. In its table, the last changes fastest."""

    n_states: Ints  # (N,)
    start: Ints  # (factor + 1,)
    nodes: Ints


def starts_of(sizes: Array) -> Ints:
    """Where each of these stretches starts if they lie end to end, and then where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def owners_of(start: Ints) -> Ints:
    """For each position in stretches that lie end to end, the stretch that it is in."""
    return np.arange(len(start) - 1).repeat(np.diff(start))


def positions_in(first: Ints, sizes: Ints) -> Ints:
    """first[k], first[k] + 1, … for sizes[k] positions, for each k in turn."""
    return np.arange(sizes.sum()) + (first - starts_of(sizes)[:-1]).repeat(sizes)


def table_sizes(scopes: Scopes) -> Floats:
    """The entries of each table. They are floats, since a file may declare more than an integer holds."""
    sizes = np.ones(len(scopes.start) - 1)
    with np.errstate(over="ignore"):
        np.multiply.at(sizes, owners_of(scopes.start), scopes.n_states[scopes.nodes].astype(float))
    return sizes


def require_storable(subject: str, n_entries: float) -> None:
    if n_entries > MOST_ENTRIES:
        raise BpfixError(
            f"{subject} would have {min(n_entries, 1e300):.3g} entries, but the limit is {MOST_ENTRIES:,}"
        )


def checked_scopes(n_states: Array, arities: Array, nodes: Array, labels: Sequence[Hashable]) -> Scopes:
    """From numbers as a file or a user gives them, which may be floats."""
    if (node := first_true(~(n_states >= 1) | (n_states != np.floor(n_states)))) is not None:
        raise BpfixError(f"variable {labels[node]!r} has {n_states[node]:g} states; it needs 1, 2, 3 or more")
    n_cells = len(n_states) * float(n_states.max())
    require_storable(
        f"with the {n_states.max():g} states of variable {labels[int(n_states.argmax())]!r}, the marginals",
        n_cells,
    )
    start, n_nodes = starts_of(arities), len(n_states)
    factor_of = owners_of(start)
    if (stray := first_true(~((nodes >= 0) & (nodes < n_nodes) & (nodes == np.floor(nodes))))) is not None:
        raise BpfixError(
            f"factor {factor_of[stray]} names variable {nodes[stray]:g}, "
            f"but the positions run from 0 to {n_nodes - 1}"
        )
    scopes = Scopes(n_states.astype(np.int64), start, nodes.astype(np.int64))
    if (repeat := first_repeat(factor_of * n_nodes + scopes.nodes)) is not None:
        raise BpfixError(f"factor {repeat // n_nodes} names variable {labels[repeat % n_nodes]!r} twice")
    if (factor := first_true(arities > MOST_AXES)) is not None:
        raise BpfixError(f"factor {factor} has {arities[factor]:g} variables, but the limit is {MOST_AXES}")
    return scopes


class Incidence(NamedTuple):
    """Node i is in the factors factors[start[i]:start[i + 1]]."""

    start: Ints
    factors: Ints


class Structure:
    """Scopes, and what follows from them. Equal ones hash alike, so models of one shape share their plans."""

    def __init__(self, scopes: Scopes) -> None:
        self.scopes = scopes
        self.n_nodes, self.n_factors = len(scopes.n_states), len(scopes.start) - 1
        for array in scopes:
            array.setflags(write=False)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Structure) and self.digest == other.digest

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(np.concatenate([[self.n_nodes, self.n_factors], *self.scopes]).data).digest()

    @cached_property
    def table_sizes(self) -> Floats:
        return table_sizes(self.scopes)

    @cached_property
    def table_start(self) -> Ints:
        """(factor + 1,) where each table starts if all lie end to end."""
        return starts_of(self.table_sizes)

    @cached_property
    def state_start(self) -> Ints:
        """(N + 1,) where each node's states start in a list of all nodes' states."""
        return starts_of(self.scopes.n_states)

    @cached_property
    def most_states(self) -> int:
        return int(self.scopes.n_states.max())

    @cached_property
    def state_cells(self) -> Ints:
        """The place of each of those states in a flattened (N, most states) array."""
        return positions_in(np.arange(self.n_nodes) * self.most_states, self.scopes.n_states)

    @cached_property
    def incidence(self) -> Incidence:
        _, start, nodes = self.scopes
        degrees = np.bincount(nodes, minlength=self.n_nodes)
        return Incidence(starts_of(degrees), owners_of(start)[np.argsort(nodes, kind="stable")])

    @cached_property
    def edges(self) -> Ints:
        """(E, 2) the pairs of nodes that share a factor."""
        _, start, nodes = self.scopes
        n_later = start[1:][owners_of(start)] - np.arange(len(nodes)) - 1
        later = positions_in(np.arange(len(nodes)) + 1, n_later)
        keys = pair_keys(np.column_stack([nodes.repeat(n_later), nodes[later]]), self.n_nodes)
        keys.sort()
        return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], self.n_nodes))

    def in_rows(self, of_states: Floats) -> Floats:
        """From a value for each state of each node in turn to (N, most states), filled up with zeros."""
        rows = np.zeros(self.n_nodes * self.most_states)
        rows[self.state_cells] = of_states
        return rows.reshape(self.n_nodes, -1)

    def scope(self, factor: int) -> Ints:
        return self.scopes.nodes[self.scopes.start[factor] : self.scopes.start[factor + 1]]

    def tables_in(self, values: Floats, first: Ints) -> list[Floats]:
        """Each factor's table with its axes, as a view of the values from first[factor] on."""
        axes, start = self.scopes.n_states[self.scopes.nodes].tolist(), self.scopes.start.tolist()
        places = zip(first.tolist(), np.diff(self.table_start).tolist(), strict=True)
        return [
            values[place : place + size].reshape(axes[start[factor] : start[factor + 1]])
            for factor, (place, size) in enumerate(places)
        ]

    def narrowed(self, n_states: Ints, is_axis: Mask) -> "Structure":
        """With other numbers of states, and only some of the nodes in the scopes."""
        _, start, nodes = self.scopes
        return Structure(Scopes(n_states, starts_of(is_axis)[start], nodes[is_axis]))

    def with_factors(self, arities: Ints, nodes: Ints) -> "Structure":
        """The same, with further factors at the end."""
        n_states, start, own = self.scopes
        return Structure(
            Scopes(n_states, starts_of(np.append(np.diff(start), arities)), np.append(own, nodes))
        )
