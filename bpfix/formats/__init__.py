"""Model files. Each format's module gives the terms as written, and one conversion makes a model of them."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from bpfix import graphs
from bpfix.errors import BpfixError
from bpfix.files import StrPath, reading
from bpfix.formats import edge_table, libraries, uai
from bpfix.formats.evidence import read_evidence
from bpfix.formats.fields import read_fields
from bpfix.formats.labels import number_nodes
from bpfix.formats.recognition import read_terms
from bpfix.formats.table import Wanted, find_table
from bpfix.model import IsingModel, require_model
from bpfix.model.conventions import Form, Sign, States, require_convention
from bpfix.model.terms import with_fields

__all__ = ["read_evidence", "read_graph", "read_model", "write_model"]

_TABLES = (".csv", ".tsv", ".txt", ".parquet")
_WRITERS: dict[str, Callable[[IsingModel, Path], None]] = {
    ".uai": uai.write,
    **dict.fromkeys(_TABLES, edge_table.write),
    ".json": libraries.write_json,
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
) -> IsingModel:
    """Read a model file of any known format, gzipped or not; "-" is standard input.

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
        terms = read_terms(content, form)
        if form and not terms.form:
            raise BpfixError(f"--form has no effect: this {terms.kind} is no matrix")
    del content
    if isinstance(fields, (str, os.PathLike)):
        with reading(fields) as content:
            terms = with_fields(terms, read_fields(content, terms))
    elif fields is not None:
        terms = with_fields(terms, fields)
    try:
        model = IsingModel.from_terms(terms, sign, states, beta)
    except BpfixError as error:
        raise BpfixError(f"{path}: {error}") from None
    return model if evidence is None else model.condition(read_evidence(evidence, model))


def read_graph(path: StrPath) -> graphs.Graph:
    """The graph of a model file, named after the file. An edge table needs no coupling column for this."""
    path = Path(path).expanduser()
    with reading(path) as content:
        table = find_table(content, Wanted(edge_table.ENDS, {})) if content.suffix in _TABLES else None
        if table is not None:
            labels, pairs = number_nodes(table)
            return graphs.from_pairs(path.stem, len(labels), pairs)
        model = read_terms(content).written
    return graphs.from_pairs(path.stem, model.n_nodes, model.edges)


def write_model(model: IsingModel, path: StrPath) -> None:
    """Write a model so that `read_model` gives it back, with its labels (as text) and its constant.

    A format that has no place for the model's evidence or zeros is refused.
    """
    require_model(model)
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise BpfixError(f"{path}: to be written, a model file must end in {', '.join(_WRITERS)}")
    if len(model.constraints.edges) and suffix != ".uai":
        raise BpfixError(f"{path}: a {suffix} file has no place for this model's zeros; write a .uai file")
    if suffix != ".json" and len(set(map(str, model.labels))) < model.n_nodes:
        raise BpfixError(f"{path}: two labels are the same as text, so the file would merge their nodes")
    _WRITERS[suffix](model, Path(path))
