"""What is written of each kind of answer. `answers.py` turns such a report into any format."""

from collections.abc import Mapping
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from bpfix.arrays import Array
from bpfix.errors import BpfixError
from bpfix.formats.labels import label_texts
from bpfix.inference.result import Answer, Result
from bpfix.model import Model
from bpfix.queries.cases import Cases
from bpfix.queries.pairs import Correlations
from bpfix.queries.states import BestState, Samples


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
    if answer.marginals.ndim > 1:
        raise BpfixError(f"{answer.method} gave several runs, but the output holds one; use Python for them")
    facts = {name: getattr(answer, name) for name in ("log_z", "error", "log_z_error")}
    error = f" ± {answer.log_z_error:.1g}" if answer.log_z_error else ""
    notes = [] if answer.log_z is None else [f"log Z:  {answer.log_z:.6f}{error}"]
    columns = {
        "node": label_texts(answer.labels),
        "p_plus": answer.marginals,
        **{name: getattr(answer, name) for name in ("log_z", "method", "exact", "converged")},
        "standard_error": answer.standard_errors,
        "error": answer.error,
        "log_z_error": answer.log_z_error,
    }
    shown = {
        "node": ("node", ""),
        "p_plus": ("P(1)" if counts_from_zero(answer.model) else "P(+1)", "<11.6g"),
    }
    if answer.standard_errors is not None and not answer.exact:
        shown["standard_error"] = "standard error", ".1e"
    by_node = {"marginals": answer.marginals, "standard_errors": answer.standard_errors}
    return Report(answer, facts, notes, columns, shown, by_node)


@report_of.register
def _of_samples(answer: Samples) -> Report:
    columns = dict(zip(label_texts(answer.labels), _states(answer.model, answer.spins.T), strict=True))
    return _plain_report(answer, {"effective_samples": round(answer.effective_samples)}, columns)


@report_of.register
def _of_best_state(answer: BestState) -> Report:
    facts = {"log_weight": answer.log_weight, "upper_bound": answer.upper_bound}
    columns = {"node": label_texts(answer.labels), "state": _states(answer.model, answer.spins)}
    return _plain_report(answer, facts, columns)


@report_of.register
def _of_correlations(answer: Correlations) -> Report:
    names = ["log_z", "mean_energy", "entropy"]
    names += [] if answer.exact else [f"{name}_error" for name in names]
    source, target = np.array(label_texts(answer.labels), object)[answer.nodes.T].tolist()
    columns = {
        "source": source,
        "target": target,
        "correlation": answer.values,
        "standard_error": answer.standard_errors,
        "covariance": answer.covariances,
        "p_both": answer.joint_marginals[:, 1, 1],
    }
    return _plain_report(answer, {name: getattr(answer.thermodynamics, name) for name in names}, columns)


@report_of.register
def _of_cases(answer: Cases) -> Report:
    front: dict[str, Any] = {
        "case": list(map(str, answer.names)),
        "log_probability": answer.log_probabilities,
    }
    if not answer.exact:
        front["log_probability_error"] = answer.log_probability_errors
        front["error"] = 2 * answer.standard_errors.mean(axis=1)
    texts = label_texts(answer.labels)
    front = {f"{name}_" if name in texts else name: values for name, values in front.items()}
    return _plain_report(answer, {}, front | dict(zip(texts, answer.marginals.T.copy(), strict=True)))


def _plain_report(answer: Answer, facts: dict[str, Any], columns: dict[str, Any]) -> Report:
    notes = [
        f"{name.replace('_', ' ').replace('log z', 'log Z')}: {value:.10g}" for name, value in facts.items()
    ]
    return Report(answer, facts, notes, columns)


def counts_from_zero(model: Model) -> bool:
    """Whether answers call the states 0 and 1."""
    return model.origin.states == "binary" and model.origin.sign != "tables"


def _states(model: Model, spins: Array) -> Array:
    return (spins > 0 if counts_from_zero(model) else spins).astype(np.int8, order="C")
