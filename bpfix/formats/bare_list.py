"""Rows of `i j w` without a header: Gset and rudy files, D-Wave instances, dimod's COO and qbsolv's QUBO.

A row with i = j is that node's field. Nodes are whole numbers, and come in ascending order.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bpfix.arrays import Floats, Ints
from bpfix.errors import BpfixError, first_true
from bpfix.formats.cells import (
    DELIMITERS,
    TITLE_LINES,
    Cells,
    is_number,
    read_numeric_cells,
    to_numbers,
    without_comments,
)
from bpfix.formats.labels import refuse_repeats
from bpfix.model import Potentials
from bpfix.model.quadratic import QuadraticForm
from bpfix.model.terms import Terms, from_triples

MOST_DECLARED_NODES = 10**7  # a count line can declare nodes that no row names
_EACH_LINE = re.IGNORECASE | re.MULTILINE
_QUBO_LINE = re.compile(r"^[^\w\n]*p\W+qubo\W+\w+\W+(\d+)\W+(\d+)\W+(\d+)", _EACH_LINE)
_VARTYPE = re.compile(r"^[^\w\n#]*#.*vartype\W+(\w+)", _EACH_LINE)
_SCALING = re.compile(r'^[ \t"]*[c#][^\w\n]*(scale|offset)[ \t,;|":=]+([-+−.]?\d.*)', _EACH_LINE)
_UNSCALED = {"scale": 1.0, "offset": 0.0}
_LARGEST_NUMBER = 2**53  # of a node


class _Triples(NamedTuple):
    ends: Ints  # (row, 2) as numbered in the file
    values: Floats
    lines: Ints


def stated_states(text: str) -> str | None:
    """The states that dimod's line `# vartype=SPIN` names."""
    stated = {name.lower() for name in _VARTYPE.findall(text)} if "#" in text else set()
    if len(stated) > 1 or not stated <= {"spin", "binary"}:
        raise BpfixError(f"the vartype must be SPIN or BINARY, not {' and '.join(sorted(stated)).upper()}")
    return next(iter(stated), None)


def list_terms(cells: Cells) -> Terms:
    """A first row `n m` declares the nodes 1 … n, and the number of rows."""
    rows = _below_titles(cells)
    if len(rows) > 1 and rows.lengths[0] == 2:
        triples = _triples(rows.take(slice(1, None)))
        return Terms("bare list", _model(triples, _declared_nodes(rows, triples)))
    triples = _triples(rows)
    _refuse_size_line(triples)
    return Terms("bare list", _model(triples))


def _refuse_size_line(triples: _Triples) -> None:
    """Matrix Market without its banner starts with `n n m`, for m entries."""
    n_entries = len(triples.ends) - 1
    if n_entries and triples.values[0] == n_entries and (triples.ends[0] == triples.ends.max()).all():
        raise BpfixError(
            f"line {triples.lines[0]} could be a field or the size of a matrix; put the header `i j w` "
            "over a list, or the line `%%MatrixMarket …` over a matrix"
        )


def coo_terms(text: str) -> Terms:
    """dimod's own reader skips every row that it cannot parse, such as one with an exponent."""
    triples = _triples(_below_titles(read_numeric_cells(without_comments(text))))
    written = _model(triples, repeats_add=True)
    return Terms("COO file", written, "energy", stated_states(text), needs_states=True)


def qubo_terms(text: str) -> Terms:
    if not (counts := _QUBO_LINE.search(text)):
        raise BpfixError("a QUBO file needs the line `p qubo 0 maxNodes nNodes nCouplers`")
    triples = _triples(_below_titles(read_numeric_cells(without_comments(text, "[#cCpP]"))))
    most_nodes, n_fields, n_couplers = map(int, counts.groups())
    n_diagonal = np.count_nonzero(triples.ends[:, 0] == triples.ends[:, 1])
    if (n_diagonal, len(triples.ends) - n_diagonal) != (n_fields, n_couplers):
        raise BpfixError(
            f"the p line declares {n_fields} nodes and {n_couplers} couplers, "
            f"but the file has {n_diagonal} and {len(triples.ends) - n_diagonal}"
        )
    _require_within(triples, 0, most_nodes - 1)
    scaling = _UNSCALED | _stated_scaling(text)
    model = _model(triples)
    scale, offset = scaling["scale"], scaling["offset"]
    with np.errstate(over="ignore"):  # the model refuses what is not finite
        written = model.with_potentials(
            Potentials(model.edges, scale * model.couplings, scale * model.fields, scale * offset)
        )
    return Terms("QUBO file", written, "energy", "binary")


def refuse_scaling(text: str) -> None:
    """Outside a QUBO file, such a remark could as well say what was done to the numbers already."""
    for name, value in _stated_scaling(text).items():
        if value != _UNSCALED[name]:
            raise BpfixError(
                f"a remark gives the {name} {value:g}, which only a .qubo file can have; "
                "apply it to the numbers, or delete it"
            )


def _stated_scaling(text: str) -> dict[str, float]:
    """The a and b of QUBOTools' lines `c scale : a` and `c offset : b`: the energy is a·(sum + b)."""
    stated: dict[str, float] = {}
    for spelt, rest in _SCALING.findall(text):
        name, cell = spelt.lower(), rest.strip(DELIMITERS + '"')
        if name in stated:
            raise BpfixError(f"the {name} is given twice")
        stated[name] = _number(cell, f"the {name}")
    return stated


def _number(cell: str, name: str) -> float:
    return float(to_numbers(pa.array([cell]), " ", lambda _: name)[0])


def _below_titles(cells: Cells) -> Cells:
    for index in range(min(len(cells), TITLE_LINES)):
        row = cells.row(index)
        is_row = len(row) == 3 and sum(map(is_number, row)) >= 2
        if is_row or all(map(is_number, row)):
            return cells.take(slice(index, None))
    raise BpfixError("found no rows of three numbers `i j w`")


def _triples(rows: Cells) -> _Triples:
    if (row := first_true(rows.lengths != 3)) is not None:
        raise BpfixError(f"{rows.where(row)} has {rows.lengths[row]} cells, but a row `i j w` has 3")

    def column(index: int, name: str) -> Floats:
        return to_numbers(rows.column(index), rows.delimiter, lambda row: f"{rows.where(row)}: {name}")

    ends = np.column_stack([column(0, "the node i"), column(1, "the node j")])
    is_node = (ends == np.floor(ends)) & (ends >= 0) & (ends < _LARGEST_NUMBER)
    if (end := first_true(~is_node)) is not None:
        raise BpfixError(
            f"{rows.where(end // 2)}: a node must be a whole number from 0 on, not {ends.flat[end]:g}"
        )
    return _Triples(ends.astype(np.int64), column(2, "the value"), rows.lines)


def _declared_nodes(rows: Cells, triples: _Triples) -> Ints:
    if not all(cell.isdecimal() and len(cell) < 19 for cell in rows.row(0)):
        raise BpfixError(f"{rows.where(0)} should be a row `i j w`, or the counts `n m`")
    n_nodes, n_rows = map(int, rows.row(0))
    n_edges = np.count_nonzero(triples.ends[:, 0] != triples.ends[:, 1])
    if n_rows not in (n_edges, len(triples.ends)):
        raise BpfixError(f"{rows.where(0)} declares {n_rows} edges, but {len(triples.ends)} rows follow")
    if n_nodes > MOST_DECLARED_NODES:
        raise BpfixError(f"{rows.where(0)} declares {n_nodes:,} nodes; the limit is {MOST_DECLARED_NODES:,}")
    first = min(int(triples.ends.min()), 1)
    _require_within(triples, first, first + n_nodes - 1)
    return np.arange(first, first + n_nodes)


def _require_within(triples: _Triples, first: int, last: int) -> None:
    if (end := first_true(triples.ends > last)) is not None:
        raise BpfixError(
            f"line {triples.lines[end // 2]} names node {triples.ends.flat[end]}, "
            f"but the declared ones run from {first} to {last}"
        )


def _model(triples: _Triples, nodes: Ints | None = None, repeats_add: bool = False) -> QuadraticForm:
    nodes = np.unique(triples.ends) if nodes is None else nodes
    labels, pairs = nodes.tolist(), np.searchsorted(nodes, triples.ends)
    if not repeats_add:
        refuse_repeats(pairs, labels, triples.lines)
    return from_triples(labels, pairs, triples.values)
