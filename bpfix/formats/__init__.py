"""Model files. A format's module gives a factor graph, or the terms that one conversion makes a model of."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from bpfix import graphs
from bpfix.errors import BpfixError
from bpfix.files import StrPath, reading, suffix_of, write_lines
from bpfix.formats import edge_table, libdai, libraries, uai
from bpfix.formats.evidence import read_evidence
from bpfix.formats.fields import read_fields
from bpfix.formats.labels import number_nodes
from bpfix.formats.networks import bif, net, xmlbif
from bpfix.formats.recognition import read_content
from bpfix.formats.table import Wanted, find_table
from bpfix.model import FactorGraph, IsingModel, Model, require_model
from bpfix.model.conventions import Form, Sign, States, require_convention
from bpfix.model.terms import Terms, with_fields

__all__ = ["read_evidence", "read_graph", "read_model", "write_model"]

_TABLES = (".csv", ".tsv", ".txt", ".parquet")
_OF_ISING_MODELS: dict[str, Callable[[IsingModel, Path], None]] = {
    **dict.fromkeys(_TABLES, edge_table.write),
    ".json": libraries.write_json,
}
_OF_ANY_MODEL: dict[str, Callable[[Model], Iterable[str]]] = {
    ".uai": uai.lines_of,
    ".fg": libdai.lines_of,
    ".bif": bif.lines_of,
    ".net": net.lines_of,
    **dict.fromkeys([".xmlbif", ".bifxml", ".xml"], xmlbif.lines_of),
}


def read_model(
    path: StrPath,
    evidence: StrPath | None = None,
    *,
    sign: Sign | None = None,
    states: States | None = None,
    beta: float = 1.0,
    form: Form | None = None,
    fields: StrPath | ArrayLike | Mapping[Any, float] | None = None,
) -> Model:
    """Read a model file of any known format, gzipped or not; "-" is standard input.

    A Bayesian network is a `FactorGraph`, and so is a UAI or libDAI file that is not binary and pairwise.

    Args:
        evidence: a file of evidence to condition on.
        sign: "probability" for p ∝ exp(+β·sum of the file's terms), or "energy" for p ∝ exp(-β·sum).
            It is required where the file does not state it.
        states: "spin" for ±1, or "binary" for 0/1. Marginals are then P(x = 1).
        beta: the inverse temperature. A negative one favours the states of high energy.
        form: of a matrix: "pairs" if each pair counts once, or "quadratic" for Q in xᵀQx. It is required
            for a symmetric 0/1 matrix with a diagonal.
        fields: for a model that has none: a file of them, or the numbers by position or by label.
    """
    require_convention(sign, states, beta, form)
    with reading(path) as content:
        found = read_content(content, form)
        if isinstance(found, FactorGraph):
            _refuse_conventions(found, sign=sign, states=states, form=form, fields=fields)
        elif form and not found.form:
            raise BpfixError(f"--form has no effect: this {found.kind} is no matrix")
    del content
    model: Model
    if isinstance(found, FactorGraph):
        model = found if beta == 1 else found.tempered(beta)
    else:
        model = _ising_model(path, _with_fields(found, fields), sign, states, beta)
    return model if evidence is None else model.condition(read_evidence(evidence, model))


def _refuse_conventions(model: FactorGraph, **given: Any) -> None:
    for name, value in given.items():
        if value is not None:
            raise BpfixError(f"--{name} has no effect: a {model.origin.kind} holds tables of weights")


def _with_fields(terms: Terms, fields: Any) -> Terms:
    if isinstance(fields, (str, os.PathLike)):
        with reading(fields) as content:
            return with_fields(terms, read_fields(content, terms))
    return terms if fields is None else with_fields(terms, fields)


def _ising_model(
    path: StrPath, terms: Terms, sign: str | None, states: str | None, beta: float
) -> IsingModel:
    try:
        return IsingModel.from_terms(terms, sign, states, beta)
    except BpfixError as error:
        raise BpfixError(f"{path}: {error}") from None


def read_graph(path: StrPath) -> graphs.Graph:
    """The graph of a model file, named after the file. An edge table needs no coupling column for this."""
    path = Path(path).expanduser()
    with reading(path) as content:
        table = find_table(content, Wanted(edge_table.ENDS, {})) if content.suffix in _TABLES else None
        if table is not None:
            labels, pairs = number_nodes(table)
            return graphs.from_pairs(path.stem, len(labels), pairs)
        found = read_content(content)
    model = found if isinstance(found, FactorGraph) else found.written
    return graphs.from_pairs(path.stem, model.n_nodes, model.edges)


def write_model(model: Model, path: StrPath) -> None:
    """Write a model so that `read_model` gives it back, with its labels (as text) and its constant.

    A format that has no place for the model's tables, evidence or zeros is refused.
    """
    require_model(model)
    suffix = suffix_of(path) if suffix_of(path) in _OF_ANY_MODEL else Path(path).suffix.lower()
    if suffix not in _OF_ANY_MODEL | _OF_ISING_MODELS:
        known = ", ".join(_OF_ANY_MODEL | _OF_ISING_MODELS)
        raise BpfixError(f"{path}: to be written, a model file must end in {known}")
    if suffix != ".json" and len(set(map(str, model.labels))) < model.n_nodes:
        raise BpfixError(f"{path}: two labels are the same as text, so the file would merge their nodes")
    if suffix in _OF_ANY_MODEL:
        write_lines(path, _OF_ANY_MODEL[suffix](model))
    elif isinstance(model, FactorGraph) or len(model.constraints.edges):
        lacking = "tables" if isinstance(model, FactorGraph) else "zeros"
        raise BpfixError(
            f"{path}: a {suffix} file has no place for this model's {lacking}; write a .uai file"
        )
    else:
        _OF_ISING_MODELS[suffix](model, Path(path))
