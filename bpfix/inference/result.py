"""The shape of every answer, and `Result`, which is the answer of every method."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bpfix.arrays import Floats
from bpfix.errors import BpfixError
from bpfix.model import FactorGraph, Model
from bpfix.model.evidence import NodeFinder
from bpfix.model.pairs import mutual_information

if TYPE_CHECKING:
    import pandas as pd

# The diagnostics of bpfix's own methods, with what they read as where a method has none.
_LISTS = {"clamped": (), "removed_edges": np.empty(0, np.int64)}
_ARRAYS = dict.fromkeys(["residuals", "messages", "edge_counts", "node_counts"])
_NUMBERS = dict.fromkeys(["width", "iterations", "residual", "bond", "rungs", "effective_samples", "r_hat"])
_BUILT_IN: dict[str, Any] = _NUMBERS | _LISTS | _ARRAYS


def marginals_shape(model: Model) -> tuple[int, ...]:
    if isinstance(model, FactorGraph):
        return model.n_nodes, model.structure.most_states
    return (model.n_nodes,)


def breakdown(field: str) -> BpfixError:
    return BpfixError(f"the arithmetic broke down on this model, with no finite {field}; try another method")


def _settled(stored: dict[str, Any], name: str, default: Any = None) -> Any:
    """A stored value. One that was given as a function is computed now, and an array is made read-only."""
    value = stored.get(name, default)
    if callable(value):
        value = value()
        if isinstance(value, np.ndarray) and np.isnan(value).any():
            raise breakdown(name)
        stored[name] = value
    if isinstance(value, np.ndarray) and value.flags.writeable:
        value = value.view()  # the caller's own array stays as it is
        value.setflags(write=False)
        if name in stored:
            stored[name] = value
    return value


@dataclass(frozen=True, eq=False, repr=False)
class Answer:
    """What every answer has. Each question adds its own numbers.

    Attributes:
        model: the model that it answers, with the evidence.
        method: the name of the method that gave the answer; never "auto".
        exact: whether the answer is exact, up to rounding.
        converged: False if an iteration had not settled or, with error estimates, if they cannot be trusted.
        reported: what the method tells of its work. Each entry can be read as an attribute too.
    """

    model: Any
    method: str
    exact: bool
    converged: Any
    reported: dict[str, Any] = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    def __getattr__(self, name: str) -> Any:
        reported = vars(self).get("reported", {})
        if name not in reported and name not in _BUILT_IN:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return _settled(reported, name, _BUILT_IN.get(name))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.method}, {len(self.labels)} nodes, {self.status})"

    @property
    def labels(self) -> Sequence[Hashable]:
        return self.model.labels

    @property
    def status(self) -> str:
        converged = "converged" if np.all(self.converged) else "NOT converged"
        return f"{'exact' if self.exact else 'approximate'}, {converged}"

    @property
    def diagnostics(self) -> dict[str, float]:
        """What was reported, as plain numbers: of a list its length, and of several runs the largest."""
        numbers = {}
        for name, value in self.reported.items():
            if name in _LISTS:
                value = len(value) or None
            if name not in _ARRAYS and _is_number(value, runs=np.shape(self.converged)):
                numbers[str(name)] = np.max(value).item()
        return numbers | ({"observed": self.model.n_observed} if self.model and self.model.n_observed else {})

    @property
    def details(self) -> str:
        """The diagnostics on one line."""
        words = []
        for name, value in self.diagnostics.items():
            number = f"{value:.0f}" if value >= 10 else f"{value:.{4 if name == 'r_hat' else 2}g}"
            words.append(f"{name.replace('_', ' ')} {number}")
        return ", ".join(words)


def _is_number(value: Any, runs: tuple[int, ...]) -> bool:
    """Whether this is one number, or one for each run."""
    try:
        array = np.asarray(value)
    except ValueError:  # lists of unequal lengths
        return False
    return array.dtype.kind in "biuf" and array.shape in ((), runs)


class _ArrayField:
    """A field that cannot be changed. A method may give it as a function, to be called on first use."""

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name

    def __get__(self, result: Result | None, _: type | None = None) -> Any:
        return self if result is None else _settled(vars(result), self.name)

    def __set__(self, result: Result, value: Any) -> None:
        raise AttributeError(self.name)  # having this method makes Python ask `__get__` for stored values too


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Result(Answer):
    """Marginals, and whatever else a method has; the rest is None.

    Of BP with `n_runs`, the marginals, log Z, `converged` and BP's diagnostics have a leading axis of runs.

    Attributes:
        marginals: (N,) P(x_i = +1). Of a factor graph, (N, most states) P(x_i = s), filled up with zeros.
        log_z: the natural logarithm of the partition function, the model's constant included.
        edge_marginals: (E, 2, 2) P(x_i, x_j) for each edge (i, j); index 0 is x = -1 and 1 is x = +1.
        factor_marginals: of a factor graph, a table of P(x_f) for each factor f.
        error: an estimate of the mean ℓ₁ error of the marginals, (1/N) Σ_i Σ_s |P_i(s) - marginal_i(s)|.
        standard_errors: like `marginals`, an estimate of the error of each.
        log_z_error: an estimate of the error of `log_z`.

    A method can report anything, as in `Result(marginals, diagnostics={"restarts": 3})`. Ours report:
        iterations: the number of sweeps over the messages.
        residual: the largest change in a message's log-ratio that the last sweep called for, before damping.
        residuals: (sweep,) the same for each sweep of BP.
        messages: (E, 2) log μ(+1)/μ(-1): for each edge (i, j), from i to j and from j to i.
        edge_counts, node_counts: (E,) and (N,) the counting numbers c_ij and c_i of convex BP.
        width: the elimination width of what was solved exactly.
        clamped: the labels of the nodes that were conditioned on.
        removed_edges: the indices of the edges that were removed or approximated.
        bond: the largest bond that compressed elimination was allowed.
        rungs: the number of temperatures that the chains went through.
        effective_samples: how many independent samples the answer is worth; 0 if nothing was sampled.
        r_hat: Gelman and Rubin's R-hat of tempered chains, which is 1 if they agree as far as they should.
    """

    model: Any = None
    method: str = ""
    exact: bool = False
    converged: Any = _ArrayField()
    marginals: Any = _ArrayField()
    log_z: Any = _ArrayField()
    edge_marginals: Any = _ArrayField()
    factor_marginals: Any = _ArrayField()
    error: Any = None
    standard_errors: Any = _ArrayField()
    log_z_error: Any = None

    def __init__(self, marginals: ArrayLike, log_z: Any = None, converged: Any = True, **others: Any) -> None:
        """The other fields go by name. Storing only those that are given keeps small calls quick."""
        marginals = np.asarray(marginals, float)
        if others.get("exact"):
            others.update(error=0.0, standard_errors=partial(np.zeros, marginals.shape), log_z_error=0.0)
        vars(self).update(marginals=marginals, log_z=log_z, converged=converged, reported={})
        self._store(others)

    def _store(self, values: dict[str, Any]) -> None:
        stored = vars(self)
        stored["reported"] = reported = {**stored["reported"], **values.pop("diagnostics", {})}
        for name, value in values.items():
            if name in _FIELDS:
                stored[name] = value
            elif name in _BUILT_IN:
                reported[name] = value
            else:
                raise TypeError(f"a Result has no field {name!r}; report your own in diagnostics={{…}}")

    def updated(self, **changes: Any) -> Result:
        """A copy with other values in some fields or diagnostics."""
        result = object.__new__(Result)
        vars(result).update(vars(self))
        result._store(changes)
        return result

    def __repr__(self) -> str:
        *runs, n_nodes, _ = self.distributions.shape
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
    def distributions(self) -> Floats:
        """(N, most states) P(x_i = s), for either kind of model. Of spins, state 0 is -1."""
        return self.marginals if isinstance(self.model, FactorGraph) else _of_spins(self.marginals)

    def distribution(self, label: Hashable) -> Floats:
        """(states,) the marginal of one node."""
        if self.model is None:
            return _of_spins(self.marginals[..., NodeFinder(self.labels)(label, "the question")])
        return distribution_of(self.model, self.marginals, label)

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

    def to_frame(self) -> pd.DataFrame:
        """A row per node (and run), with `p_plus`. Of a factor graph, a row per state, with `probability`.

        Where there is one, the `standard_error` follows.
        """
        import pandas as pd

        if isinstance(self.model, FactorGraph):
            cells, value = self.model.structure.state_cells, "probability"
            names = dict(zip(("node", "state"), zip(*self.model.all_states, strict=True), strict=True))
        else:
            cells, value, names = np.arange(len(self.labels)), "p_plus", {"node": tuple(self.labels)}
        runs = self.distributions.shape[:-2]
        n_runs = math.prod(runs)
        frame = pd.DataFrame({name: list(column) * n_runs for name, column in names.items()})
        if runs:
            frame.insert(0, "run", np.arange(n_runs).repeat(len(cells)))
        for name, values in ((value, self.marginals), ("standard_error", self.standard_errors)):
            if values is not None:
                frame[name] = np.reshape(values, (n_runs, -1))[:, cells].ravel()
        return frame


def distribution_of(model: Model, marginals: Floats, label: Hashable) -> Floats:
    node = model.node_of(label)
    padded = marginals[..., node, :] if isinstance(model, FactorGraph) else _of_spins(marginals[..., node])
    return padded[..., : model.n_states[node]]


def l1_errors(model: Model, errors: Floats) -> Floats:
    """(..., N) Σ_s |error of P(x_i = s)|, from errors that are shaped like the marginals."""
    return np.abs(errors).sum(axis=-1) if isinstance(model, FactorGraph) else 2 * np.abs(errors)


def _of_spins(p_plus: Floats) -> Floats:
    return np.stack([1 - p_plus, p_plus], axis=-1)


_FIELDS = {one.name for one in fields(Result)}
