"""The numbers of a factor graph, and how they come from the factors that a user passes."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from bpfix.arrays import Floats, Ints, Mask
from bpfix.errors import BpfixError, first_true
from bpfix.model.evidence import NodeFinder
from bpfix.model.states import Names, listed
from bpfix.model.structure import Scopes, Structure, checked_scopes, positions_in, require_storable, starts_of


class Tables:
    """The log-weights of factor f start at logs[stored_at[f]]. A table that factors share is there once."""

    def __init__(self, structure: Structure, stored_at: Ints, logs: Floats) -> None:
        self.structure, self.stored_at, self.logs = structure, stored_at, logs
        logs.setflags(write=False)

    @cached_property
    def weights(self) -> Floats:
        """Like `logs`. Those of a tempered model may pass the range of floats."""
        with np.errstate(over="ignore"):
            return np.exp(self.logs)

    @property
    def logs_in_turn(self) -> Floats:
        """The log-weights of one factor after the other."""
        if self._are_in_turn:
            return self.logs
        return self.logs[positions_in(self.stored_at, np.diff(self.structure.table_start))]

    @cached_property
    def _are_in_turn(self) -> bool:
        start = self.structure.table_start
        return len(self.logs) == start[-1] and np.array_equal(self.stored_at, start[:-1])

    def with_weights(self, weights: Floats) -> "Tables":
        """Keep the weights as they were given, since exp(log(w)) is not quite w."""
        vars(self)["weights"] = weights
        return self

    def joined_with(self, arities: Ints, nodes: Ints, logs: Floats) -> "Tables":
        """With further factors, whose scopes and log-weights each lie end to end."""
        structure = self.structure.with_factors(arities, nodes)
        start = structure.table_start[self.structure.n_factors :]
        more = Tables(structure, len(self.logs) + start[:-1] - start[0], logs)
        joined = Tables(structure, np.append(self.stored_at, more.stored_at), np.append(self.logs, logs))
        return joined.with_weights(np.append(self.weights, more.weights))

    def only(self, kept: Mask | Ints) -> "Tables":
        n_states, start, nodes = self.structure.scopes
        arities = np.diff(start)[kept]
        scopes = Scopes(n_states, starts_of(arities), nodes[positions_in(start[:-1][kept], arities)])
        return Tables(Structure(scopes), self.stored_at[kept], self.logs).with_weights(self.weights)


def require_weights(scopes: Scopes, stored_at: Ints, weights: Floats, labels: Sequence[Hashable]) -> None:
    if (entry := first_true(~((weights >= 0) & (weights < np.inf)))) is not None:
        factor = int(np.where(stored_at <= entry, stored_at, -1).argmax())
        raise BpfixError(
            f"factor {factor} has the entry {weights[entry]:g}; it must be finite and not negative"
            + whose(scopes, factor, labels)
        )


def checked_tables(scopes: Scopes, stored_at: Ints, weights: Floats, labels: Sequence[Hashable]) -> Tables:
    require_weights(scopes, stored_at, weights, labels)
    with np.errstate(divide="ignore"):
        return Tables(Structure(scopes), stored_at, np.log(weights)).with_weights(weights)


def read_factors(n_states: Floats, factors: Iterable[Any], labels: Sequence[Hashable]) -> Tables:
    find = NodeFinder(labels)
    arities, nodes, shapes, table_of = [], [], [], []
    distinct: dict[int, tuple[int, Any, Floats]] = {}  # by identity; holding the original keeps that unique
    for factor, (scope, given) in enumerate(factors):
        members = scope if isinstance(scope, (tuple, list, range, np.ndarray)) else (scope,)
        nodes += [node if isinstance(node, Integral) else find(node, f"factor {factor}") for node in members]
        arities.append(len(members))
        if id(given) not in distinct:
            distinct[id(given)] = len(distinct), given, _as_array(factor, given)
        index, _, table = distinct[id(given)]
        table_of.append(index)
        shapes.append(table.shape)
    scopes = checked_scopes(n_states, np.array(arities, np.int64), np.array(nodes, float), labels)
    _require_shapes(scopes, shapes, labels)
    arrays = [table for _, _, table in distinct.values()]
    start = starts_of(np.array([table.size for table in arrays]))
    require_storable("the tables", start[-1])
    weights = np.concatenate([np.empty(0), *arrays], axis=None)
    return checked_tables(scopes, start[np.array(table_of, np.int64)], weights, labels)


def as_pairs(factors: Any) -> list[tuple[Any, Any]]:
    try:
        return [
            (scope, table) for scope, table in (factors.items() if hasattr(factors, "items") else factors)
        ]
    except (TypeError, ValueError):
        raise BpfixError("factors must be pairs of a scope and a table, such as [((0, 1), table)]") from None


def require_order_of_states(
    factors: Iterable[Any], structure: Structure, labels: Sequence[Hashable], state_names: Sequence[Names]
) -> None:
    """A pandas table names the states along its axes, and `value_counts` has them in an order of its own."""
    for factor, (_, table) in enumerate(factors):
        if not hasattr(table, "axes"):
            continue
        for node, axis in zip(structure.scope(factor).tolist(), table.axes, strict=True):
            given, wanted = list(map(str, axis)), list(map(str, state_names[node]))
            if given != wanted and set(given) == set(wanted):
                raise BpfixError(
                    f"the table of factor {factor} has the states of variable {labels[node]!r} in the order "
                    f"{listed(given)}, and not {listed(wanted)}; reindex it"
                )


def _as_array(factor: int, table: Any) -> Floats:
    try:
        return np.asarray(table, float)
    except (TypeError, ValueError):
        raise BpfixError(f"the table of factor {factor} must hold numbers, in rows of equal length") from None


def _require_shapes(scopes: Scopes, shapes: list[tuple[int, ...]], labels: Sequence[Hashable]) -> None:
    axes, start = tuple(scopes.n_states[scopes.nodes].tolist()), scopes.start.tolist()
    for factor, shape in enumerate(shapes):
        if shape != (wanted := axes[start[factor] : start[factor + 1]]):
            raise BpfixError(
                f"factor {factor} needs a table of shape {wanted}, not {shape}{whose(scopes, factor, labels)}"
            )


def whose(scopes: Scopes, factor: int, labels: Sequence[Hashable]) -> str:
    """The end of a message about a factor, which names its variables."""
    nodes = scopes.nodes[scopes.start[factor] : scopes.start[factor + 1]].tolist()
    variables = ", ".join(f"variable {labels[node]!r}" for node in nodes)
    return f" (factor {factor} is over {variables:.120})" if nodes else ""
