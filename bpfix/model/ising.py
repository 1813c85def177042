"""The Ising model: p(x) ∝ exp(Σ J_ij x_i x_j + Σ θ_i x_i), with x_i in {-1, +1}."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bpfix.arrays import Array, Floats, Ints, Mask
from bpfix.errors import BpfixError
from bpfix.model import interop
from bpfix.model.common import Part
from bpfix.model.constraints import (
    NO_CONSTRAINTS,
    Constraints,
    impossible_node,
    penalised,
    unpenalised,
    with_penalties,
)
from bpfix.model.conventions import OUR_OWN, Form, Origin, Sign, States, require_beta
from bpfix.model.evidence import NodeFinder, read_findings, read_spins
from bpfix.model.factor_graph import FactorGraph
from bpfix.model.potentials import Potentials, fix_spins
from bpfix.model.quadratic import QuadraticForm
from bpfix.model.terms import Terms, in_spins, with_fields

if TYPE_CHECKING:
    import networkx as nx

_SPINS = np.array([-1.0, 1.0])


@dataclass(frozen=True, eq=False, init=False, repr=False)
class IsingModel(QuadraticForm):
    """An immutable binary pairwise model.

    Attributes:
        edges: (E, 2) node indices; each pair at most once, in either direction.
        couplings: (E,) J_ij.
        fields: (N,) θ_i.
        labels: (N,) distinct names of the nodes; 0 … N-1 by default.
        constant: added to log Z.
        observed: (N,) the evidence: the spin of each observed node, and 0 for the others. Z sums over the
            states that agree with it.
        constraints: pairs of states that a file's zeros forbid. The potentials include their penalties.
        origin: the sign, states and β with which the model was written before it was read.
    """

    constraints: Constraints = NO_CONSTRAINTS
    origin: Origin = OUR_OWN

    def __repr__(self) -> str:
        evidence = f", {self.n_observed} observed" if self.n_observed else ""
        return f"IsingModel({self.n_nodes} nodes, {self.n_edges} edges{evidence})"

    @cached_property
    def n_states(self) -> Ints:
        """(N,) 2, or 1 where a file said so. Such a node is observed as -1."""
        counts = np.full(self.n_nodes, 2)
        counts[list(self.origin.one_state)] = 1
        return counts

    def node_of(self, label: Hashable, subject: str = "the question") -> int:
        return self._find(label, subject)

    @cached_property
    def _find(self) -> NodeFinder:
        return NodeFinder(self.labels)

    def _freeze(self, **parts: Any) -> None:
        for cached in ("_find", "n_states", "state_names"):  # they may be those of another model
            parts.pop(cached, None)
        super()._freeze(**parts)

    @cached_property
    def state_names(self) -> list[tuple[int, int]]:
        """For each node, what answers call its states: -1 and +1, or 0 and 1 if it was written so."""
        is_binary = self.origin.states == "binary" and self.origin.sign != "tables"
        return [(0, 1) if is_binary else (-1, 1)] * self.n_nodes

    @property
    def is_binding(self) -> Mask:
        """(E,) whether an edge has any effect. Those with J = 0 have none."""
        return self.couplings != 0

    def keep_edges(self, kept: Mask | Ints) -> IsingModel:
        """The same nodes with only the edges that a mask or distinct indices select.

        The hard zeros of the other edges go with them. An edge with J = 0 ties no two nodes together, so
        leaving it out never changes the distribution: what its zeros rule out stays in the fields.
        """
        model = self._derive(edges=self.edges[kept], couplings=self.couplings[kept])
        if not len(self.constraints.edges):
            return model
        indices = np.arange(self.n_edges)[kept]
        is_cut = self.is_binding
        is_cut[indices] = False
        freed = unpenalised(self.potentials, self.constraints.where(is_cut[self.constraints.edges]))
        left = self.constraints.on_edges(indices, self.n_edges)
        return model._derive(fields=freed.fields, constant=float(freed.constant), constraints=left)

    def drop_edges(self, removed: Ints) -> IsingModel:
        """The same nodes without the edges at these indices."""
        return self.keep_edges(np.delete(np.arange(self.n_edges), removed))

    def split(self, group: Ints) -> Iterator[Part[IsingModel]]:
        """A `softened` part, with a constant of 0, for each group of nodes. No edge may join two groups."""
        names = np.unique(group)
        nodes_by_group = _members(group, names)
        edges_by_group = _members(group[self.edges[:, 0]], names)
        position = np.empty(self.n_nodes, np.int64)
        soft = self.softened()
        for nodes, edges in zip(nodes_by_group, edges_by_group, strict=True):
            position[nodes] = np.arange(len(nodes))
            yield soft._part(nodes, edges, position, self.fields, 0.0)

    def _part(
        self, nodes: Ints, edges: Ints, position: Ints, fields: Floats, constant: float
    ) -> Part[IsingModel]:
        whole = len(nodes) == self.n_nodes
        model = self._derive(
            edges=position[self.edges.take(edges, axis=0)],
            couplings=self.couplings[edges],
            fields=fields[nodes],
            labels=self.labels if whole else tuple(self.labels[node] for node in nodes.tolist()),
            constant=constant,
            observed=self.observed[nodes],
            origin=self.origin if whole else self.origin._replace(one_state=()),
            constraints=self.constraints.on_edges(edges, self.n_edges),
        )
        return Part(nodes, edges, model)

    def with_potentials(self, potentials: Potentials) -> IsingModel:
        return super().with_potentials(potentials).with_origin(self.origin)

    def with_origin(self, origin: Origin) -> IsingModel:
        return self._derive(origin=origin)

    def constrained(self, constraints: Constraints) -> IsingModel:
        """A model that has no constraints yet, with these."""
        if not len(constraints.edges):
            return self
        if (node := impossible_node(self.edges, constraints, self.observed)) is not None:
            cause = "the zeros in its tables" + " and the evidence" * bool(self.n_observed)
            raise BpfixError(
                f"no state is possible: {cause} rule out both states of node {self.labels[node]!r}"
            )
        constraints = with_penalties(self.potentials, constraints)
        return self.with_potentials(penalised(self.potentials, constraints))._derive(constraints=constraints)

    def softened(self) -> IsingModel:
        """The same numbers, with the penalties of hard zeros as ordinary couplings and fields.

        No state is then impossible, so that any can be conditioned on.
        """
        return self._derive(constraints=NO_CONSTRAINTS) if len(self.constraints.edges) else self

    def condition(self, evidence: Mapping[Any, Any]) -> IsingModel:
        """The same model with further `evidence`.

        It maps labels to spins (-1 or +1; 0 for -1 if the states were binary), or to soft evidence: the
        likelihoods of -1 and of +1, which multiply into the weights and so into Z.
        """
        found = read_findings(evidence, self.labels, self.observed, self.origin.states)
        bare = unpenalised(self.potentials, self.constraints)  # the evidence may call for larger penalties
        changes = {"fields": bare.fields + found.fields, "constant": float(bare.constant + found.constant)}
        model = self._derive(couplings=bare.couplings, observed=found.observed, **changes)
        return model.constrained(self.constraints)

    def tempered(self, beta: float) -> IsingModel:
        """p(x)^β: the couplings, fields and constant times β. Evidence and hard constraints stay."""
        require_beta(beta)
        edges, couplings, fields, constant = unpenalised(self.potentials, self.constraints)
        with np.errstate(over="ignore"):  # the model refuses what is not finite
            scaled = self.with_potentials(Potentials(edges, beta * couplings, beta * fields, beta * constant))
        return scaled.with_origin(self.origin._replace(beta=beta * self.origin.beta)).constrained(
            self.constraints
        )

    def log_weight(self, spins: ArrayLike) -> Any:
        """Σ J_ij x_i x_j + Σ θ_i x_i + constant, for (..., N) spins. Less log Z, it is log p(x).

        As in evidence, 0 stands for -1 if the states were binary, and False always does.
        """
        x = read_spins(spins, self.n_nodes, self.origin.states)
        return (
            (x[..., self.edges[:, 0]] * x[..., self.edges[:, 1]]) @ self.couplings
            + x @ self.fields
            + self.constant
        )

    def forbids(self, spins: Array) -> Any:
        """Whether a hard zero rules out (..., N) spins."""
        ends, is_forbidden = self.edges[self.constraints.edges], np.zeros(spins.shape[:-1], bool)
        for (i, j), (first, second) in zip(ends, self.constraints.spins, strict=True):
            is_forbidden |= (spins[..., i] == first) & (spins[..., j] == second)
        return is_forbidden

    def free_part(self) -> Part[IsingModel]:
        """The nodes that are not observed, as a model without evidence that has the same log Z."""
        free = self.observed == 0
        fixed = np.flatnonzero(~free)
        given = fix_spins(self.potentials, fixed, self.observed[None, fixed].astype(float))
        edges = np.flatnonzero(free[self.edges[:, 0]] & free[self.edges[:, 1]])
        position = np.cumsum(free) - 1
        return self._part(np.flatnonzero(free), edges, position, given.fields[0], float(given.constants[0]))

    @classmethod
    def from_terms(
        cls, terms: Terms, sign: str | None = None, states: str | None = None, beta: float = 1.0
    ) -> IsingModel:
        """From what a reader has found, and what the user says of its convention."""
        spins, origin = in_spins(terms, sign, states, beta)
        model = object.__new__(cls)
        model._freeze(**vars(spins))  # they are checked already
        return model.constrained(terms.constraints).with_origin(origin)

    @classmethod
    def from_matrix(
        cls,
        matrix: Any,
        fields: ArrayLike | Mapping[Any, float] | None = None,
        *,
        sign: Sign | None = None,
        states: States | None = None,
        beta: float = 1.0,
        form: Form | None = None,
    ) -> IsingModel:
        """From a square matrix: NumPy, SciPy sparse or a DataFrame.

        Args:
            fields: by position or by label; otherwise they are on the diagonal.
            sign: required: "probability" for p ∝ exp(+β·sum), or "energy" for p ∝ exp(-β·sum).
            states: "spin" for ±1 (the default), or "binary" for 0/1. Marginals are then P(x = 1).
            form: "pairs" (the default) for a symmetric or triangular matrix in which each pair counts once,
                or "quadratic" for any Q in xᵀQx. A symmetric 0/1 matrix with a diagonal needs it.
        """
        found = interop.matrix_terms(matrix, form)
        return cls.from_terms(found if fields is None else with_fields(found, fields), sign, states, beta)

    @classmethod
    def from_networkx(
        cls, graph: nx.Graph, *, sign: Sign = "probability", states: States = "spin", beta: float = 1.0
    ) -> IsingModel:
        """Read `coupling` (or `weight`) from the edges, and `field` and `observed_spin` from the nodes."""
        return cls.from_terms(interop.networkx_terms(graph), sign, states, beta)

    @classmethod
    def from_dimod(cls, bqm: Any, beta: float = 1.0) -> IsingModel:
        """The Boltzmann distribution p ∝ exp(-β·energy) of a `dimod.BinaryQuadraticModel`."""
        return cls.from_terms(interop.dimod_terms(bqm), beta=beta)

    def to_factor_graph(self) -> FactorGraph:
        """The same distribution as tables: one for each edge, and then one for each node. State 0 is -1."""
        bare = unpenalised(self.potentials, self.constraints)
        pairs = np.outer(bare.couplings, np.outer(_SPINS, _SPINS))
        pairs[self.constraints.edges, (self.constraints.spins > 0) @ [2, 1]] = -np.inf
        arities = np.repeat([2, 1], [self.n_edges, self.n_nodes])
        nodes = np.append(self.edges, np.arange(self.n_nodes))
        evidence = np.where(np.outer(self.observed, _SPINS) < 0, -np.inf, 0.0)
        empty = FactorGraph(np.full(self.n_nodes, 2), [], self.labels, self.state_names, float(bare.constant))
        model = empty.with_factors(arities, nodes, np.append(pairs, np.outer(bare.fields, _SPINS)))
        return model.with_likelihoods(evidence.ravel())

    def to_networkx(self) -> nx.Graph:
        return interop.to_networkx(self)

    def to_dimod(self) -> Any:
        """A spin `dimod.BinaryQuadraticModel` of the free nodes, whose energy is minus the log-weight."""
        return interop.to_dimod(self.free_part().model)


def _members(group: Ints, names: Ints) -> list[Ints]:
    """The indices that have each of the sorted `names`."""
    order = np.argsort(group, kind="stable")
    return np.split(order, np.searchsorted(group[order], names[1:]))
