"""Σ J_ij x_i x_j + Σ θ_i x_i + constant over labelled nodes, whatever its sign and states stand for."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bpfix.arrays import Array, Floats, Ints
from bpfix.errors import BpfixError
from bpfix.model import checks
from bpfix.model.potentials import Potentials


@dataclass(frozen=True, eq=False, init=False, repr=False)
class QuadraticForm:
    """The checked numbers of an `IsingModel`, or of a file before its convention is applied."""

    edges: Ints
    couplings: Floats
    fields: Floats
    labels: Sequence[Hashable]
    constant: float
    observed: Ints

    def __init__(
        self,
        edges: ArrayLike,
        couplings: ArrayLike,
        fields: ArrayLike,
        labels: Sequence[Hashable] | None = None,
        constant: float = 0.0,
        observed: ArrayLike | None = None,
    ) -> None:
        fields = checks.finite_vector("fields", fields)
        couplings = checks.finite_vector("couplings", couplings)
        if not len(fields):
            raise BpfixError("a model needs at least one node, but fields is empty")
        constant = checks.finite_constant(constant)
        labels = checks.distinct_labels(labels, len(fields))
        edges = checks.simple_edges(edges, labels)
        if len(couplings) != len(edges):
            raise BpfixError(f"there are {len(edges)} edges but {len(couplings)} couplings")
        observed = checks.observed_spins(observed, len(fields))
        self._freeze(
            edges=edges,
            couplings=couplings,
            fields=fields,
            labels=labels,
            constant=constant,
            observed=observed,
        )

    def _freeze(self, **parts: Any) -> None:
        vars(self).update(parts)
        vars(self).pop("potentials", None)  # they may be those of the model that this one is derived from
        vars(self).pop("n_observed", None)
        for array in (self.edges, self.couplings, self.fields, self.observed):
            array.setflags(write=False)

    def _derive(self, **changes: Any) -> Self:
        """A copy with changes that are valid by construction."""
        model = object.__new__(type(self))
        model._freeze(**vars(self) | changes)
        return model

    def __setstate__(self, parts: dict[str, Any]) -> None:
        self._freeze(**parts)

    @property
    def n_nodes(self) -> int:
        return len(self.fields)

    @property
    def n_edges(self) -> int:
        return len(self.edges)

    @cached_property
    def n_observed(self) -> int:
        return int(np.count_nonzero(self.observed))

    @property
    def arrays(self) -> tuple[Ints, Floats, Floats]:
        return self.edges, self.couplings, self.fields

    @cached_property
    def potentials(self) -> Potentials:
        return Potentials(self.edges, self.couplings, self.fields, self.constant)

    @property
    def degrees(self) -> Ints:
        return np.bincount(self.edges.ravel(), minlength=self.n_nodes)

    def sum_at_nodes(self, values: Array) -> Floats:
        """Add up (E,) values of the edges, or (E, 2) values of their ends, at each node."""
        at_ends = values.ravel() if values.ndim == 2 else values.repeat(2)
        return np.bincount(self.edges.ravel(), at_ends, self.n_nodes).astype(float, copy=False)

    def with_potentials(self, potentials: Potentials) -> Self:
        """The same nodes and evidence, with other numbers."""
        edges, couplings, fields, constant = potentials
        return type(self)(edges, couplings, fields, self.labels, constant, self.observed)
