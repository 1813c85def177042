"""A model's numbers as somebody wrote them, and the one way from there to our convention."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bpfix.arrays import Floats, Ints
from bpfix.errors import BpfixError
from bpfix.model.checks import finite_vector, first_repeat, pair_keys
from bpfix.model.constraints import NO_CONSTRAINTS, Constraints
from bpfix.model.conventions import Origin, missing_sign, require_convention, to_spins
from bpfix.model.evidence import NodeFinder
from bpfix.model.quadratic import QuadraticForm


class Terms(NamedTuple):
    kind: str  # what to call the source in a message, such as "edge table"
    written: QuadraticForm  # the numbers as they stand
    sign: str | None = None  # as the source states it; "tables" for logarithms of potentials, in spins
    states: str | None = None
    usual_sign: str | None = None  # if neither the source nor the user says
    needs_states: bool = False  # whether either is usual, so that the user must say if the source does not
    constraints: Constraints = NO_CONSTRAINTS
    is_positional: bool = False
    one_state: tuple[int, ...] = ()
    form: str | None = None  # with which a matrix was read
    needs_form: bool = False  # whether it could as well be a QUBO's Q, if the states are binary
    squares: Floats | None = None  # (N,) the factors of s_i², which are the diagonal of a quadratic form


def in_spins(
    terms: Terms, sign: str | None = None, states: str | None = None, beta: float = 1.0
) -> tuple[QuadraticForm, Origin]:
    """What the user says fills in what the source leaves open, and may not contradict it."""
    require_convention(sign, states, beta, terms.form)
    is_tables = terms.sign == "tables"
    if is_tables and (sign or states):
        raise BpfixError(
            f"--{'sign' if sign else 'states'} has no effect: a {terms.kind} holds tables of weights"
        )
    for name, stated, given in (("sign", terms.sign, sign), ("states", terms.states, states)):
        if stated and given and stated != given:
            raise BpfixError(
                f"this {terms.kind} has the {name} {stated}, so --{name} {given} cannot be right"
            )
    if terms.needs_states and not (terms.states or states):
        raise BpfixError(
            f"this {terms.kind} does not state its vartype; give --states spin or --states binary"
        )
    sign, states = terms.sign or sign or terms.usual_sign, terms.states or states or "spin"
    if sign is None:
        raise missing_sign(f"a {terms.kind}")
    if terms.needs_form and states == "binary":
        raise BpfixError(
            "a symmetric 0/1 matrix with a diagonal has two readings. Give --form pairs if each pair counts "
            "once, or --form quadratic if it is Q in xᵀQx, as in dimod, where each counts twice "
            "(in Python, form=…)"
        )

    model = terms.written if terms.squares is None else _with_squares(terms.written, terms.squares, states)
    if (sign, states, beta) not in (("probability", "spin", 1), ("tables", "spin", 1)):
        model = model.with_potentials(to_spins(model.potentials, sign, states, beta))
    states = "binary" if is_tables else states
    origin = Origin(terms.kind, sign, states, beta, terms.is_positional, terms.one_state, terms.form)
    return model, origin


def _with_squares(model: QuadraticForm, squares: Floats, states: str) -> QuadraticForm:
    """s² is s for 0 and 1, and 1 for ±1."""
    if states == "binary":
        return model.with_potentials(model.potentials._replace(fields=model.fields + squares))
    return model.with_potentials(model.potentials._replace(constant=model.constant + squares.sum()))


def with_fields(terms: Terms, fields: ArrayLike | Mapping[Any, float], source: str = "--fields") -> Terms:
    """Fields that were given apart: by label (a mapping or a pandas Series), or one for each node in turn."""
    model = terms.written
    if terms.sign == "tables" or model.fields.any():
        raise BpfixError(f"this {terms.kind} has fields of its own, and {source} gives them a second time")
    if hasattr(fields, "items"):
        labels, values = zip(*fields.items(), strict=True) if len(fields) else ((), ())  # type: ignore[arg-type]
        find = NodeFinder(model.labels)
        nodes = np.array([find(label, "the fields' list") for label in labels], np.int64)
        vector = np.bincount(nodes, finite_vector("fields", values), model.n_nodes).astype(float)
    else:
        vector = finite_vector("fields", fields)
    if len(vector) != model.n_nodes:
        raise BpfixError(f"there are {len(vector)} fields for {model.n_nodes} nodes")
    return terms._replace(written=model.with_potentials(model.potentials._replace(fields=vector)))


def from_triples(
    labels: Sequence[Hashable],
    pairs: Ints,
    values: Floats,
    constant: float = 0.0,
    observed: Ints | None = None,
) -> QuadraticForm:
    """A pair of equal nodes is that node's field. The values of a pair that is listed again add up."""
    is_field = pairs[:, 0] == pairs[:, 1]
    fields = np.bincount(pairs[is_field, 0], values[is_field], len(labels))
    edges, couplings, _ = merge_pairs(pairs[~is_field], values[~is_field], len(labels))
    return QuadraticForm(edges, couplings, fields, labels, constant, observed)


def merge_pairs(pairs: Ints, values: Floats, n_nodes: int) -> tuple[Ints, Floats, Ints]:
    """One edge per pair, where it first appears, with the sum of its values; and each pair's edge."""
    keys = pair_keys(pairs, n_nodes)
    if first_repeat(keys) is None:
        return pairs, values, np.arange(len(pairs))
    _, earliest, distinct = np.unique(keys, return_index=True, return_inverse=True)
    edge = np.argsort(np.argsort(earliest))[distinct]
    return pairs[np.sort(earliest)], np.bincount(edge, values).astype(float), edge
