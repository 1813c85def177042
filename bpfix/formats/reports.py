"""What is written of each kind of answer. `answers.py` turns such a report into any format."""

from collections.abc import Mapping
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from bpfix.arrays import Array
from bpfix.errors import BpfixError
from bpfix.formats.labels import label_texts
from bpfix.inference.result import Answer, Result, l1_errors
from bpfix.model import IsingModel, Model
from bpfix.queries.cases import Cases
from bpfix.queries.joint import Joint
from bpfix.queries.pairs import Correlations, Thermodynamics
from bpfix.queries.ranking import BestStates
from bpfix.queries.states import BestState, Samples

_PROBABILITY = "<11.6g"


class Report(NamedTuple):
    answer: Answer
    facts: dict[str, Any]  # numbers about the whole answer
    notes: list[str]  # the same, for people
    columns: dict[str, Any]  # an array or a list for each, or one value for all rows
    # The heading and number format of those that people see; or all.
    shown: Mapping[str, tuple[str, str]] = {}
    # If given, JSON maps the nodes' labels to these, and has no columns.
    by_node: Mapping[str, Array | None] = {}


@singledispatch
def report_of(answer: Answer) -> Report:
    raise TypeError(f"a {type(answer).__name__} cannot be written")


@report_of.register
def _of_marginals(answer: Result) -> Report:
    if answer.distributions.ndim > 2:
        raise BpfixError(f"{answer.method} gave several runs, but the output holds one; use Python for them")
    facts = {name: getattr(answer, name) for name in ("log_z", "error", "log_z_error")}
    error = f" ± {answer.log_z_error:.1g}" if answer.log_z_error else ""
    notes = [] if answer.log_z is None else [f"log Z:  {answer.log_z:.6f}{error}"]
    front, shown, errors = _rows_of(answer)
    columns = {
        **front,
        **{name: getattr(answer, name) for name in ("log_z", "method", "exact", "converged")},
        "standard_error": errors,
        "error": answer.error,
        "log_z_error": answer.log_z_error,
    }
    if answer.standard_errors is not None and not answer.exact:
        shown["standard_error"] = "standard error", ".1e"
    by_node = {"marginals": answer.marginals, "standard_errors": answer.standard_errors}
    return Report(answer, facts, notes, columns, shown, by_node)


def _rows_of(answer: Result) -> tuple[dict[str, Any], dict[str, tuple[str, str]], Array | None]:
    """A row per node or, of a factor graph, per state: the columns, how they are shown, and the errors."""
    model, labels, errors = answer.model, label_texts(answer.labels), answer.standard_errors
    if isinstance(model, IsingModel):
        shown = {
            "node": ("node", ""),
            "p_plus": (f"P({'1' if _counts_from_zero(model) else '+1'})", _PROBABILITY),
        }
        return {"node": labels, "p_plus": answer.marginals}, shown, errors
    cells = model.structure.state_cells
    columns = {
        "node": np.array(labels, object).repeat(model.n_states).tolist(),
        "state": [str(name) for _, name in model.all_states],
        "probability": answer.marginals.ravel()[cells],
    }
    shown = {"node": ("node", ""), "state": ("state", ""), "probability": ("probability", _PROBABILITY)}
    return columns, shown, None if errors is None else errors.ravel()[cells]


@report_of.register
def _of_samples(answer: Samples) -> Report:
    facts = {"effective_samples": round(answer.effective_samples)}
    return _plain_report(answer, facts, _state_columns(answer.model, answer.states))


@report_of.register
def _of_best_state(answer: BestState) -> Report:
    facts = {"log_weight": answer.log_weight, "upper_bound": answer.upper_bound}
    names = [own[state] for own, state in zip(answer.model.state_names, answer.states.tolist(), strict=True)]
    states = np.array(names, np.int8) if isinstance(answer.model, IsingModel) else list(map(str, names))
    return _plain_report(answer, facts, {"node": label_texts(answer.labels), "state": states})


@report_of.register
def _of_best_states(answer: BestStates) -> Report:
    nodes = _state_columns(answer.model, answer.states)
    return _plain_report(answer, {}, _apart_from(nodes, {"log_weight": answer.log_weights}) | nodes)


@report_of.register
def _of_joint(answer: Joint) -> Report:
    states = np.column_stack(np.unravel_index(np.arange(answer.table.size), answer.table.shape))
    nodes = _state_columns(answer.model, states, [answer.model.node_of(label) for label in answer.variables])
    numbers = {"probability": answer.table.ravel()}
    if not answer.exact:
        numbers["standard_error"] = answer.standard_errors.ravel()
    return _plain_report(answer, {}, nodes | _apart_from(nodes, numbers))


@report_of.register
def _of_thermodynamics(answer: Thermodynamics) -> Report:
    return Report(answer, {}, [], {name: np.array([value]) for name, value in _totals(answer).items()})


def _totals(answer: Thermodynamics) -> dict[str, float]:
    names = ["log_z", "mean_energy", "entropy"]
    names += [] if answer.exact else [f"{name}_error" for name in names]
    return {name: getattr(answer, name) for name in names}


@report_of.register
def _of_correlations(answer: Correlations) -> Report:
    source, target = np.array(label_texts(answer.labels), object)[answer.nodes.T].tolist()
    columns = {
        "source": source,
        "target": target,
        "correlation": answer.values,
        "standard_error": answer.standard_errors,
        "covariance": answer.covariances,
        "p_both": answer.joint_marginals[:, 1, 1],
    }
    return _plain_report(answer, _totals(answer.thermodynamics), columns)


@report_of.register
def _of_cases(answer: Cases) -> Report:
    front: dict[str, Any] = {
        "case": list(map(str, answer.names)),
        "log_probability": answer.log_probabilities,
    }
    if not answer.exact:
        front["log_probability_error"] = answer.log_probability_errors
        front["error"] = l1_errors(answer.model, answer.standard_errors).mean(axis=1)
    headings, values = answer.columns
    nodes = dict(zip(label_texts(headings), values.T.copy(), strict=True))
    return _plain_report(answer, {}, _apart_from(nodes, front) | nodes)


def _apart_from(nodes: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
    """A column gives way to a node of its name."""
    return {f"{name}_" if name in nodes else name: values for name, values in columns.items()}


def _plain_report(answer: Answer, facts: dict[str, Any], columns: dict[str, Any]) -> Report:
    notes = [
        f"{name.replace('_', ' ').replace('log z', 'log Z')}: {value:.10g}" for name, value in facts.items()
    ]
    return Report(answer, facts, notes, columns)


def _counts_from_zero(model: IsingModel) -> bool:
    return model.state_names[0][0] == 0


def _state_columns(model: Model, states: Array, nodes: list[int] | None = None) -> dict[str, Any]:
    """From (row, node) numbers of states to a column of names for each node, or for some."""
    import pandas as pd

    def named(node: int, numbers: Array) -> Any:
        names = model.state_names[node]
        if isinstance(model, IsingModel):
            return np.array(names, np.int8)[numbers]
        return (
            numbers if isinstance(names, range) else pd.Categorical.from_codes(numbers, list(map(str, names)))
        )

    labels, chosen = label_texts(model.labels), nodes or range(model.n_nodes)
    return {labels[node]: named(node, column) for node, column in zip(chosen, states.T, strict=True)}
