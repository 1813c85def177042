"""The answer of every method."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bpfix.arrays import Floats
from bpfix.errors import BpfixError
from bpfix.model import IsingModel
from bpfix.model.pairs import mutual_information

if TYPE_CHECKING:
    import pandas as pd


def status_of(exact: bool, converged: bool) -> str:
    return f"{'exact' if exact else 'approximate'}, {'converged' if converged else 'NOT converged'}"


class _ArrayField:
    """A field that cannot be changed. A method may give it as a function, to be called on first use."""

    def __init__(self, default: Any = None) -> None:
        self.default = default

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name

    def __get__(self, result: Result | None, _: type | None = None) -> Any:
        if result is None:
            return self
        stored = vars(result)
        value = stored.get(self.name, self.default)
        if callable(value):
            value = stored[self.name] = value()
        if isinstance(value, np.ndarray) and value.flags.writeable:
            value = stored[self.name] = value.view()  # the caller's own array stays as it is
            value.setflags(write=False)
        return value

    def __set__(self, result: Result, value: Any) -> None:
        raise AttributeError(self.name)  # having this method makes Python ask `__get__` for stored values too


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Result:
    """Marginals, and whatever else a method has; the rest is None.

    Of BP with `n_runs`, the marginals, log Z, `converged` and BP's diagnostics have a leading axis of runs.

    Attributes:
        marginals: (N,) P(x_i = +1).
        log_z: the natural logarithm of the partition function, the model's constant included.
        converged: False if an iteration had not settled or, with an `error`, if that cannot be trusted.
        exact: whether the answer is exact, up to rounding.
        edge_marginals: (E, 2, 2) P(x_i, x_j) for each edge (i, j); index 0 is x = -1 and 1 is x = +1.
        error: an estimate of the mean ℓ₁ error of the marginals, (2/N) Σ_i |P_i - marginals_i|.
        standard_errors: (N,) an estimate of the error of each marginal.
        log_z_error: an estimate of the error of `log_z`.
        method: the name of the method that gave the answer; never "auto".
        model: the model that it answers.
        iterations: the number of sweeps over the messages.
        residual: the largest change in a message's log-ratio that the last sweep called for, before damping.
        residuals: (sweep,) the same for each sweep of BP.
        messages: (E, 2) log μ(+1)/μ(-1): for each edge (i, j), from i to j and from j to i.
        edge_counts: (E,) the counting numbers c_ij of convex BP.
        node_counts: (N,) its counting numbers c_i.
        width: the elimination width of what was solved exactly.
        clamped: the labels of the nodes that were conditioned on.
        removed_edges: the indices of the edges that were removed or approximated.
        bond: the largest bond that compressed elimination was allowed.
        rungs: the number of temperatures that the chains went through.
        effective_samples: how many independent samples the answer is worth; 0 if nothing was sampled.
        r_hat: Gelman and Rubin's R-hat of tempered chains, which is 1 if they agree as far as they should.
    """

    marginals: Any = _ArrayField()
    log_z: Any = _ArrayField()
    converged: Any = _ArrayField()
    exact: bool = False
    edge_marginals: Any = _ArrayField()
    error: Any = None
    standard_errors: Any = _ArrayField()
    log_z_error: Any = None
    method: str = ""
    model: IsingModel | None = None
    iterations: Any = _ArrayField()
    residual: Any = _ArrayField()
    residuals: Any = _ArrayField()
    messages: Any = _ArrayField()
    edge_counts: Any = _ArrayField()
    node_counts: Any = _ArrayField()
    width: int | None = None
    clamped: tuple[Hashable, ...] = ()
    removed_edges: Any = _ArrayField(default=np.empty(0, np.int64))
    bond: int | None = None
    rungs: int | None = None
    effective_samples: float | None = None
    r_hat: float | None = None

    def __init__(self, marginals: ArrayLike, log_z: Any = None, converged: Any = True, **others: Any) -> None:
        """The other fields go by name. Storing only those that are given keeps small calls quick."""
        marginals = np.asarray(marginals, float)
        if others.get("exact"):
            others.update(error=0.0, standard_errors=partial(np.zeros, marginals.shape), log_z_error=0.0)
        others.update(marginals=marginals, log_z=log_z, converged=converged)
        self._store(others)

    def _store(self, values: dict[str, Any]) -> None:
        if not values.keys() <= _FIELDS:
            raise TypeError(f"a Result has no field {min(values.keys() - _FIELDS)!r}")
        vars(self).update(values)

    def updated(self, **changes: Any) -> Result:
        """A copy with other values in some fields."""
        result = object.__new__(Result)
        vars(result).update(vars(self))
        result._store(changes)
        return result

    def __repr__(self) -> str:
        *runs, n_nodes = self.marginals.shape
        facts = [self.method, f"{n_nodes} nodes", *(f"{n_runs} runs" for n_runs in runs), self.status]
        if self.log_z is not None and not runs:
            facts.append(f"log_z={self.log_z:.6g}")
        if self.error:
            facts.append(f"error={self.error:.1g}")
        return f"Result({', '.join(filter(None, facts))})"

    @property
    def labels(self) -> Sequence[Hashable]:
        """The nodes' names, in the order of `marginals`."""
        return range(self.marginals.shape[-1]) if self.model is None else self.model.labels

    @property
    def edge_beliefs(self) -> Any:
        """BP's name for `edge_marginals`."""
        return self.edge_marginals

    @property
    def mutual_information(self) -> Floats:
        """(E,) I(X_i; X_j) in nats."""
        if self.edge_marginals is None:
            raise BpfixError(f"mutual information needs edge marginals, and {self} has none")
        return mutual_information(self.edge_marginals)

    @property
    def status(self) -> str:
        return status_of(self.exact, bool(np.all(self.converged)))

    @property
    def diagnostics(self) -> dict[str, float]:
        """The diagnostics that this answer has, as plain numbers; of several runs, the worst."""
        numbers = {
            "width": self.width,
            "clamped": len(self.clamped) or None,
            "removed_edges": len(self.removed_edges) or None,
            "iterations": self.iterations,
            "residual": self.residual,
            "bond": self.bond,
            "rungs": self.rungs,
            "effective_samples": self.effective_samples,
            "r_hat": self.r_hat,
            "observed": (self.model.n_observed or None) if self.model else None,
        }
        return {name: np.max(value).item() for name, value in numbers.items() if value is not None}

    @property
    def details(self) -> str:
        """The diagnostics on one line."""
        words = []
        for name, value in self.diagnostics.items():
            number = f"{value:.0f}" if value >= 10 else f"{value:.{4 if name == 'r_hat' else 2}g}"
            words.append(f"{name.replace('_', ' ')} {number}")
        return ", ".join(words)

    def to_frame(self) -> pd.DataFrame:
        """A row per node (and run): `node`, `p_plus` and, where there is one, `standard_error`."""
        import pandas as pd

        n_runs, n_nodes = np.atleast_2d(self.marginals).shape
        frame = pd.DataFrame({"node": list(self.labels) * n_runs, "p_plus": self.marginals.ravel()})
        if self.marginals.ndim > 1:
            frame.insert(0, "run", np.arange(n_runs).repeat(n_nodes))
        if self.standard_errors is not None:
            frame["standard_error"] = np.ravel(self.standard_errors)
        return frame


_FIELDS = {field.name for field in fields(Result)}
