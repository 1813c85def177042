"""Evidence as people type it: a state or a pair of likelihoods for some labels."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bpfix.arrays import Floats, Ints
from bpfix.errors import BpfixError

Evidence = Mapping[Any, Any] | None


class Findings(NamedTuple):
    observed: Ints  # (N,) with the earlier evidence
    fields: Floats  # (N,) what the likelihoods add
    constant: float


class NodeFinder:
    """The node with a label or, failing that, with one that reads the same: 1 finds "1", and "1" finds 1."""

    def __init__(self, labels: Sequence[Hashable]) -> None:
        self.by_label = {label: node for node, label in enumerate(labels)}
        self.by_text: dict[str, int] | None = None

    def __call__(self, label: Hashable, subject: str) -> int:
        if label in self.by_label:
            return self.by_label[label]
        if self.by_text is None:
            self.by_text = {str(known): node for known, node in self.by_label.items()}
        if str(label) not in self.by_text:
            raise BpfixError(f"{subject} names node {label!r}, which is not in the model")
        return self.by_text[str(label)]


def read_findings(
    evidence: Mapping[Any, Any], labels: Sequence[Hashable], observed: Ints, states: str
) -> Findings:
    if not isinstance(evidence, Mapping):
        raise BpfixError("evidence must map labels to spins; read_evidence reads it from a file")
    find = NodeFinder(labels if evidence else ())
    observed, fields, constant = observed.copy(), np.zeros(len(labels)), 0.0
    for label, finding in evidence.items():
        node = find(label, "the evidence")
        likelihoods = _likelihoods(label, finding, states)
        if likelihoods.all():
            fields[node] += np.log(likelihoods) @ [-0.5, 0.5]
            constant += np.log(likelihoods).mean()
            continue
        spin = 1 if likelihoods[1] else -1
        if observed[node] == -spin:
            raise BpfixError(f"the evidence has probability zero: node {label!r} cannot be in that state")
        observed[node] = spin
        constant += np.log(likelihoods.max())
    return Findings(observed, fields, float(constant))


def read_spins(given: ArrayLike, n_nodes: int, states: str) -> Floats:
    """(..., N) states of all nodes, as -1 and +1."""
    try:
        values = np.asarray(given, float)
    except (TypeError, ValueError) as error:
        raise BpfixError(f"spins must be an array of numbers: {error}") from None
    if values.shape[-1:] != (n_nodes,):
        raise BpfixError(f"spins must have the shape (..., {n_nodes}), not {values.shape}")
    if (np.abs(values) == 1).all():
        return values
    if not ((values == 0) | (values == 1)).all():
        raise BpfixError("spins must all be -1 or +1" + ", or all be 0 or 1" * (states == "binary"))
    if states != "binary" and np.asarray(given).dtype != bool:
        raise BpfixError("this model's spins are -1 or +1, not 0 or 1; for such data x, pass 2 * x - 1")
    return 2 * values - 1


def as_likelihoods(given: Iterable[Any]) -> Floats | None:
    """None unless they are finite numbers, none negative and not all 0."""
    values = np.array([value if isinstance(value, Real) else np.nan for value in given], float)
    return values if ((values >= 0) & (values < np.inf)).all() and values.any() else None


def _likelihoods(label: Hashable, finding: Any, states: str) -> Floats:
    """The likelihoods of x = -1 and of x = +1."""
    if isinstance(finding, (Real, np.bool_)):
        lower = (-1, 0) if states == "binary" or isinstance(finding, (bool, np.bool_)) else (-1,)
        if finding == 1 or finding in lower:
            return np.array([finding != 1, finding == 1], float)
    elif isinstance(finding, (tuple, list, np.ndarray)) and len(finding) == 2:
        pair = as_likelihoods(finding)
        if pair is not None:
            return pair
    known = "0 or 1" if states == "binary" else "-1 or +1"
    raise BpfixError(
        f"the evidence for node {label!r} must be {known}, or two likelihoods (not both 0), not {finding!r}"
    )
