"""The Ising model: p(x) ∝ exp(Σ J_ij x_i x_j + Σ θ_i x_i), with x_i in {-1, +1}."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bpfix.errors import BpfixError, first_true

if TYPE_CHECKING:
    import networkx as nx

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

# An observed node is an isolated node with this field. exp(-2·400) is 0 in double precision, so every
# method gives it probability exactly 0 or 1 without knowing about evidence.
CERTAIN_FIELD = 400.0


@dataclass(frozen=True, eq=False, init=False, repr=False)
class IsingModel:
    """An immutable binary pairwise model.

    Attributes:
        edges: (E, 2) node indices; each pair at most once, in either direction.
        couplings: (E,) J_ij.
        fields: (N,) θ_i.
        labels: (N,) distinct names of the nodes; 0 … N-1 by default.
        constant: added to log Z.
    """

    edges: Ints
    couplings: Floats
    fields: Floats
    labels: Sequence[Hashable]
    constant: float

    def __init__(
        self,
        edges: ArrayLike,
        couplings: ArrayLike,
        fields: ArrayLike,
        labels: Sequence[Hashable] | None = None,
        constant: float = 0.0,
    ) -> None:
        fields = _finite_vector("fields", fields)
        couplings = _finite_vector("couplings", couplings)
        if not len(fields):
            raise BpfixError("a model needs at least one node, but fields is empty")
        if not math.isfinite(constant):
            raise BpfixError(f"constant must be finite, not {constant}")
        labels = _distinct_labels(labels, len(fields))
        edges = _simple_edges(edges, labels)
        if len(couplings) != len(edges):
            raise BpfixError(f"there are {len(edges)} edges but {len(couplings)} couplings")
        self._freeze(edges=edges, couplings=couplings, fields=fields, labels=labels, constant=float(constant))

    def _freeze(self, **parts: Any) -> None:
        vars(self).update(parts)
        for array in self.arrays:
            array.setflags(write=False)

    def _derive(self, **changes: Any) -> IsingModel:
        """A copy with changes that are valid by construction."""
        model = object.__new__(IsingModel)
        model._freeze(**vars(self) | changes)
        return model

    def __setstate__(self, parts: dict[str, Any]) -> None:
        self._freeze(**parts)

    def __repr__(self) -> str:
        return f"IsingModel({self.n_nodes} nodes, {self.n_edges} edges)"

    @property
    def n_nodes(self) -> int:
        return len(self.fields)

    @property
    def n_edges(self) -> int:
        return len(self.edges)

    @property
    def arrays(self) -> tuple[Ints, Floats, Floats]:
        return self.edges, self.couplings, self.fields

    @property
    def degrees(self) -> Ints:
        return np.bincount(self.edges.ravel(), minlength=self.n_nodes)

    @property
    def observed(self) -> Ints:
        """(N,) the spin of each observed node, and 0 for the others."""
        certain = (np.abs(self.fields) == CERTAIN_FIELD) & (self.degrees == 0)
        return np.sign(self.fields).astype(np.int64) * certain

    def sum_at_nodes(self, values: NDArray[Any]) -> Floats:
        """Add up (E,) values of the edges, or (E, 2) values of their ends, at each node."""
        at_ends = values.ravel() if values.ndim == 2 else values.repeat(2)
        return np.bincount(self.edges.ravel(), at_ends, self.n_nodes).astype(float, copy=False)

    def keep_edges(self, kept: Mask | Ints) -> IsingModel:
        """The same nodes with only the edges that a mask or distinct indices select."""
        return self._derive(edges=self.edges[kept], couplings=self.couplings[kept])

    def drop_edges(self, removed: Ints) -> IsingModel:
        """The same nodes without the edges at these indices."""
        return self.keep_edges(np.delete(np.arange(self.n_edges), removed))

    def split(self, group: Ints) -> Iterator[tuple[Ints, Ints, IsingModel]]:
        """For each group of nodes that no edge leaves: its nodes, its edges and its model (no constant)."""
        position = np.empty(self.n_nodes, np.int64)
        names, edge_group = np.unique(group), group[self.edges[:, 0]]
        for nodes, edges in zip(_members(group, names), _members(edge_group, names), strict=True):
            position[nodes] = np.arange(len(nodes))
            potentials = {"couplings": self.couplings[edges], "fields": self.fields[nodes], "constant": 0.0}
            yield (
                nodes,
                edges,
                self._derive(edges=position[self.edges[edges]], labels=range(len(nodes)), **potentials),
            )

    def condition(self, evidence: Mapping[Any, int]) -> IsingModel:
        """The model given `evidence`, which maps labels to spins (-1 or +1).

        Observed nodes stay, without edges. log Z sums over the states that agree with the evidence.
        """
        if not isinstance(evidence, Mapping):
            raise BpfixError("evidence must map labels to spins; read_evidence reads it from a file")
        index = {label: node for node, label in enumerate(self.labels)} if evidence else {}
        spins = np.zeros(self.n_nodes)
        for label, spin in evidence.items():
            if label not in index:
                raise BpfixError(f"the evidence names node {label!r}, which is not in the model")
            if spin not in (-1, 1):
                raise BpfixError(f"the evidence for node {label!r} must be -1 or +1, not {spin!r}")
            spins[index[label]] = spin
        if (node := first_true(spins * self.observed < 0)) is not None:
            raise BpfixError(
                f"the evidence has probability zero: node {self.labels[node]!r} cannot be in that state"
            )
        ends = spins[self.edges]
        fields = self.fields + self.sum_at_nodes(self.couplings[:, None] * ends[:, ::-1])
        energy = self.fields @ spins + self.couplings @ ends.prod(axis=1)
        return self.keep_edges(np.flatnonzero(~ends.any(axis=1)))._derive(
            fields=np.where(spins, CERTAIN_FIELD * spins, fields),
            constant=float(self.constant + energy - CERTAIN_FIELD * len(evidence)),
        )

    @classmethod
    def from_networkx(cls, graph: nx.Graph) -> IsingModel:
        """Read the edge attribute `coupling` (or `weight`) and the node attribute `field` (default 0)."""
        index = {label: node for node, label in enumerate(graph)}
        edges, couplings = [], []
        for source, target, data in graph.edges(data=True):
            coupling = data.get("coupling", data.get("weight"))
            if coupling is None:
                raise BpfixError(f"edge ({source!r}, {target!r}) has no 'coupling' or 'weight' attribute")
            edges.append((index[source], index[target]))
            couplings.append(coupling)
        fields = [field for _, field in graph.nodes(data="field", default=0.0)]
        return cls(edges, couplings, fields, list(index), graph.graph.get("constant", 0.0))

    def to_networkx(self) -> nx.Graph:
        import networkx as nx

        graph = nx.Graph(constant=self.constant)
        for label, field in zip(self.labels, self.fields.tolist(), strict=True):
            graph.add_node(label, field=field)
        for (i, j), coupling in zip(self.edges.tolist(), self.couplings.tolist(), strict=True):
            graph.add_edge(self.labels[i], self.labels[j], coupling=coupling)
        return graph


def require_model(model: object) -> None:
    if not isinstance(model, IsingModel):
        raise BpfixError(
            f"expected an IsingModel, not a {type(model).__name__}; see read_model and from_networkx"
        )


def _members(group: Ints, names: Ints) -> list[Ints]:
    order = np.argsort(group, kind="stable")
    return np.split(order, np.searchsorted(group[order], names[1:]))


def _finite_vector(name: str, values: ArrayLike) -> Floats:
    try:
        vector = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise BpfixError(f"{name} must be numbers: {error}") from None
    if vector.ndim != 1:
        raise BpfixError(f"{name} must be one-dimensional, not of shape {vector.shape}")
    if not float(np.abs(vector).max(initial=0)) * len(vector) < 2e307:  # log Z itself has to be finite
        worst = np.abs(vector).argmax()
        raise BpfixError(f"{name} must be finite and have a finite sum, but entry {worst} is {vector[worst]}")
    return vector


def _distinct_labels(labels: Sequence[Hashable] | None, n_nodes: int) -> Sequence[Hashable]:
    if labels is None:
        return range(n_nodes)
    labels = tuple(labels.tolist() if isinstance(labels, np.ndarray) else labels)
    if len(labels) != n_nodes:
        raise BpfixError(f"there are {n_nodes} fields but {len(labels)} labels")
    if len(set(labels)) != n_nodes:
        raise BpfixError(f"two nodes have the label {Counter(labels).most_common(1)[0][0]!r}")
    return labels


def _simple_edges(pairs: ArrayLike, labels: Sequence[Hashable]) -> Ints:
    try:
        given = np.asarray(pairs)
    except ValueError:
        raise BpfixError("edges must be pairs of node indices, of shape (E, 2)") from None
    if not given.size:
        return np.empty((0, 2), np.int64)
    if given.ndim != 2 or given.shape[1] != 2:
        raise BpfixError(f"edges must have shape (E, 2), not {given.shape}")
    if given.dtype.kind not in "iu" and not (given.dtype.kind == "f" and (given == given.round()).all()):
        raise BpfixError("edges must hold whole node indices; give names as labels")
    n_nodes = len(labels)
    if given.min() < 0 or given.max() >= n_nodes:
        stray = given[(given < 0) | (given >= n_nodes)][0]
        raise BpfixError(f"an edge names node {stray}, but the fields define nodes 0 to {n_nodes - 1}")
    edges = given.astype(np.int64, order="C")
    low, high = np.minimum(edges[:, 0], edges[:, 1]), np.maximum(edges[:, 0], edges[:, 1])
    if (loop := first_true(low == high)) is not None:
        raise BpfixError(f"an edge joins node {labels[low[loop]]!r} to itself")
    keys = low * n_nodes + high
    keys.sort()
    if (repeat := first_true(keys[1:] == keys[:-1])) is not None:
        i, j = divmod(keys[repeat], n_nodes)
        raise BpfixError(f"the edge ({labels[i]!r}, {labels[j]!r}) is listed twice")
    return edges
