"""Any discrete model: p(x) ∝ Π_f w_f(x_f), with a table of weights w_f over the nodes of each factor f."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bpfix.arrays import Array, Floats, Ints, Mask
from bpfix.errors import BpfixError, first_true
from bpfix.model import checks, network_libraries
from bpfix.model.bayesian import Network
from bpfix.model.conventions import Origin, require_beta
from bpfix.model.evidence import NodeFinder
from bpfix.model.states import Names, checked_names, find_state, is_soft, log_likelihoods
from bpfix.model.structure import Structure, owners_of, positions_in
from bpfix.model.tables import Tables, as_pairs, read_factors, require_order_of_states

_MOST_LOG_WEIGHT = 1e290  # so that a sum of them is finite


@dataclass(frozen=True, eq=False, init=False, repr=False)
class FactorGraph:
    """An immutable model over variables, or nodes, with any numbers of states.

    Args:
        n_states: (N,) how many states each node has.
        factors: pairs of a scope and a table of weights, which has an axis for each node of the scope. A
            scope lists positions, or labels that are not integers. A weight of 0 forbids those states.
        labels: distinct names of the nodes; 0 … N-1 by default.
        state_names: for each node, or by label, the names of its states; their numbers by default.
        constant: added to log Z.

    Attributes:
        log_likelihoods: the evidence, with an entry for each state of each node in turn. It is 0 without any,
            and -∞ for a state that is ruled out.
    """

    tables: Tables
    log_likelihoods: Floats
    labels: Sequence[Hashable]
    state_names: Sequence[Names]
    constant: float
    origin: Origin

    def __init__(
        self,
        n_states: ArrayLike,
        factors: Iterable[tuple[Any, ArrayLike]],
        labels: Sequence[Hashable] | None = None,
        state_names: Sequence[Names] | Mapping[Any, Names] | None = None,
        constant: float = 0.0,
    ) -> None:
        counts = checks.finite_vector("n_states", n_states)
        if not len(counts):
            raise BpfixError("a model needs at least one variable, but n_states is empty")
        constant = checks.finite_constant(constant)
        labels = checks.distinct_labels(labels, len(counts))
        pairs = as_pairs(factors)
        model = self.from_tables(read_factors(counts, pairs, labels), labels, state_names)
        require_order_of_states(pairs, model.structure, labels, model.state_names)
        vars(self).update(vars(model), constant=constant)

    @classmethod
    def from_tables(
        cls,
        tables: Tables,
        labels: Sequence[Hashable] | None = None,
        state_names: Any = None,
        kind: str = "",
        is_positional: bool = True,
    ) -> FactorGraph:
        """From arrays that a reader has checked. `kind` is that of its file."""
        counts = tables.structure.scopes.n_states.tolist()
        labels = checks.distinct_labels(labels, len(counts))
        return object.__new__(cls)._derive(
            tables=tables,
            log_likelihoods=np.zeros(sum(counts)),
            labels=labels,
            state_names=checked_names({} if state_names is None else state_names, labels, counts),
            constant=0.0,
            origin=Origin(kind, "tables", "numbered", is_positional=is_positional),
            _find=NodeFinder(labels),
        )

    @classmethod
    def from_network(cls, network: Network, kind: str) -> FactorGraph:
        counts = [len(names) for names in network.states.values()]
        model = cls(counts, network.factors, list(network.states), network.states)
        return model._derive(origin=model.origin._replace(kind=kind, is_positional=False))

    @classmethod
    def from_pgmpy(cls, model: Any) -> FactorGraph:
        """From pgmpy's discrete Bayesian network, Markov network or factor graph."""
        return cls.from_network(network_libraries.from_pgmpy(model), "pgmpy model")

    @classmethod
    def from_pyagrum(cls, model: Any) -> FactorGraph:
        """From pyAgrum's Bayesian network or Markov random field."""
        return cls.from_network(network_libraries.from_pyagrum(model), "pyAgrum model")

    def _derive(self, **changes: Any) -> FactorGraph:
        """A copy with changes that are valid by construction."""
        model = object.__new__(FactorGraph)
        vars(model).update(vars(self), **changes)
        vars(model).pop("observed", None)
        model.log_likelihoods.setflags(write=False)
        return model

    def __repr__(self) -> str:
        evidence = f", {self.n_observed} observed" if self.n_observed else ""
        return f"FactorGraph({self.n_nodes} nodes, {self.n_factors} factors{evidence})"

    @property
    def structure(self) -> Structure:
        return self.tables.structure

    @property
    def n_nodes(self) -> int:
        return self.structure.n_nodes

    @property
    def n_factors(self) -> int:
        return self.structure.n_factors

    @property
    def n_states(self) -> Ints:
        return self.structure.scopes.n_states

    @property
    def edges(self) -> Ints:
        """(E, 2) the pairs of nodes that share a factor."""
        return self.structure.edges

    @property
    def scopes(self) -> list[tuple[int, ...]]:
        """The positions of each factor's nodes."""
        return [tuple(self.structure.scope(factor).tolist()) for factor in range(self.n_factors)]

    @property
    def factors(self) -> list[tuple[tuple[int, ...], Floats]]:
        """Each factor's scope and table, as the constructor takes them."""
        tables = self.structure.tables_in(self.tables.weights.copy(), self.tables.stored_at)
        return list(zip(self.scopes, tables, strict=True))

    @property
    def all_states(self) -> list[tuple[Hashable, Hashable]]:
        """The label and the name of each state of each node in turn."""
        return [
            (label, name)
            for label, names in zip(self.labels, self.state_names, strict=True)
            for name in names
        ]

    def names_of(self, states: Array) -> list[Array]:
        """For each node, the names of its column of (row, N) numbers of states."""
        return [
            column if isinstance(names, range) else np.fromiter(names, object)[column]
            for names, column in zip(self.state_names, states.T, strict=True)
        ]

    @cached_property
    def observed(self) -> Ints:
        """(N,) the one state that the evidence leaves a node of several, and -1 for all other nodes."""
        start = self.structure.state_start
        allowed = np.flatnonzero(self.log_likelihoods > -np.inf)
        first_allowed = np.searchsorted(allowed, start)
        is_observed = (np.diff(first_allowed) == 1) & (self.n_states > 1)
        return np.where(is_observed, allowed[first_allowed[:-1]] - start[:-1], -1)

    @property
    def n_observed(self) -> int:
        return int(np.count_nonzero(self.observed >= 0))

    def node_of(self, label: Hashable, subject: str = "the question") -> int:
        return vars(self)["_find"](label, subject)

    def condition(self, evidence: Mapping[Any, Any]) -> FactorGraph:
        """The same model with further `evidence`, which multiplies into the weights and so into Z.

        It maps labels to a state's name, to its number, or to the likelihoods of all states.
        """
        if not isinstance(evidence, Mapping):
            raise BpfixError("evidence must map labels to states; read_evidence reads it from a file")
        logs, start = self.log_likelihoods.copy(), self.structure.state_start
        for label, finding in evidence.items():
            node = self.node_of(label, "the evidence")
            names, own = self.state_names[node], logs[start[node] : start[node + 1]]
            if is_soft(finding, names):
                own += log_likelihoods(finding, names, label)
                best = own.max()
            else:
                state = find_state(finding, names, label)
                best = own[state]
                own.fill(-np.inf)
                own[state] = best
            if best == -np.inf:
                raise _no_state_left(label)
        return self.with_likelihoods(logs)

    def observing(self, nodes: Ints, states: Ints) -> FactorGraph:
        """Like `condition`, for distinct positions and the numbers of their states."""
        start = self.structure.state_start
        seen = self.log_likelihoods[start[nodes] + states]
        if (index := first_true(seen == -np.inf)) is not None:
            raise _no_state_left(self.labels[nodes[index]])
        logs = self.log_likelihoods.copy()
        logs[positions_in(start[nodes], self.n_states[nodes])] = -np.inf
        logs[start[nodes] + states] = seen
        return self.with_likelihoods(logs)

    def with_likelihoods(self, log_likelihoods: Floats) -> FactorGraph:
        """The same tables with other evidence."""
        return self._derive(log_likelihoods=log_likelihoods)

    def with_factors(self, arities: Ints, nodes: Ints, log_weights: Floats) -> FactorGraph:
        """The same model with further factors, whose scopes and tables each lie end to end."""
        return self._derive(tables=self.tables.joined_with(arities, nodes, log_weights))

    def with_evidence_as_factors(self) -> FactorGraph:
        """The same distribution without evidence: each node that had some gets a factor of its own."""
        start = self.structure.state_start
        nodes = np.unique(owners_of(start)[self.log_likelihoods != 0])
        logs = self.log_likelihoods[positions_in(start[nodes], self.n_states[nodes])]
        return self.with_factors(np.ones_like(nodes), nodes, logs).with_likelihoods(np.zeros(start[-1]))

    def keep_factors(self, kept: Mask | Ints) -> FactorGraph:
        """The same nodes with only the factors that a mask or indices select."""
        return self._derive(tables=self.tables.only(kept))

    def drop_factors(self, removed: Ints) -> FactorGraph:
        """The same nodes without the factors at these indices."""
        return self.keep_factors(np.delete(np.arange(self.n_factors), removed))

    def tempered(self, beta: float) -> FactorGraph:
        """p(x)^β: all weights and likelihoods to the power of β. Zeros stay zeros."""
        require_beta(beta)
        return self._derive(
            tables=Tables(self.structure, self.tables.stored_at, _times(beta, self.tables.logs)),
            log_likelihoods=_times(beta, self.log_likelihoods),
            constant=beta * self.constant,
            origin=self.origin._replace(beta=beta * self.origin.beta),
        )

    def log_weight(self, states: ArrayLike) -> Any:
        """log p(x) + log Z for (..., N) numbers of states. It is -∞ if they are ruled out."""
        x = self._checked_states(states)
        _, start, nodes = self.structure.scopes
        arities, entry = np.diff(start), np.zeros((*x.shape[:-1], self.n_factors), np.int64)
        for axis in range(arities.max(initial=0)):
            (factors,) = np.nonzero(arities > axis)
            members = nodes[start[factors] + axis]
            entry[..., factors] = entry[..., factors] * self.n_states[members] + x[..., members]
        evidence = self.log_likelihoods[self.structure.state_start[:-1] + x]
        logs = self.tables.logs[self.tables.stored_at + entry]
        return logs.sum(axis=-1) + evidence.sum(axis=-1) + self.constant

    def _checked_states(self, states: ArrayLike) -> Ints:
        x = np.asarray(states)
        if x.dtype.kind not in "biuf" or x.shape[-1:] != (self.n_nodes,):
            raise BpfixError(f"states must be numbers of the shape (..., {self.n_nodes}), not {x!r:.60}")
        if (stray := first_true(~((x >= 0) & (x < self.n_states) & (x == np.floor(x))))) is not None:
            raise BpfixError(f"variable {self.labels[stray % self.n_nodes]!r} has no state {x.flat[stray]:g}")
        return x.astype(np.int64)


def _no_state_left(label: Hashable) -> BpfixError:
    return BpfixError(f"the evidence has probability zero: it leaves variable {label!r} no state")


def _times(beta: float, logs: Floats) -> Floats:
    is_zero = logs == -np.inf
    if abs(beta) * float(np.abs(logs[~is_zero]).max(initial=0)) > _MOST_LOG_WEIGHT:
        raise BpfixError(f"with beta = {beta:g}, the log-weights are not finite")
    return np.multiply(beta, logs, out=logs.copy(), where=~is_zero)
