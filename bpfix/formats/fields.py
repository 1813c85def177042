"""A file of fields: rows of a node and its field, or a number per node in a column, a row or an array."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from bpfix.arrays import Floats
from bpfix.errors import BpfixError, first_true, warn
from bpfix.files import Content
from bpfix.formats.array_files import as_vector, find_arrays
from bpfix.formats.cells import Cells, from_text, is_number, read_numeric_cells, to_numbers, without_comments
from bpfix.formats.labels import numeric_order
from bpfix.model.terms import Terms


def read_fields(content: Content, terms: Terms) -> Floats | Mapping[Any, float]:
    if (arrays := find_arrays(content)) is not None:
        if len(arrays) != 1:
            raise BpfixError(f"a file of fields must hold one array, not {len(arrays)}")
        return _in_turn(as_vector(*arrays.values()), terms)
    cells = read_numeric_cells(without_comments(content.text))
    n_above = next((row for row in range(len(cells)) if _is_entry(cells.row(row))), None)
    if n_above is None:
        raise BpfixError("found no fields: give rows of a node and its field, or one number for each node")
    labels = set(map(str, terms.written.labels))
    for row in range(n_above):
        if cells.lengths[row] <= 2 and cells.row(row)[0] in labels and set(cells.row(row)) != labels:
            raise BpfixError(f"{cells.where(row)}: the field of {cells.row(row)[0]!r} must be a number")
    rows, n_nodes = cells.take(slice(n_above, None)), terms.written.n_nodes
    if len(rows) == 1 and rows.lengths[0] == n_nodes and all(map(is_number, rows.row(0))):
        values = to_numbers(pa.array(rows.row(0)), rows.delimiter, lambda index: f"field {index + 1}")
        names = cells.row(n_above - 1) if n_above else []
        return _by_name(names, values, terms) if len(names) == n_nodes else _in_turn(values, terms)

    width = min(int(rows.lengths[0]), 2)
    if (ragged := first_true(rows.lengths != width)) is not None:
        raise BpfixError(
            f"{rows.where(ragged)} has {rows.lengths[ragged]} cells; give a field, or a node and its field"
        )
    values = _numbers(rows, width - 1)
    return _in_turn(values, terms) if width == 1 else _by_name(rows.column(0).to_pylist(), values, terms)


def _is_entry(row: list[str]) -> bool:
    return is_number(row[-1]) and bool(row[0])  # pandas heads a Series with ",0"


def _numbers(rows: Cells, column: int) -> Floats:
    return to_numbers(rows.column(column), rows.delimiter, lambda row: f"{rows.where(row)}: the field")


def _by_name(names: list[str], values: Floats, terms: Terms) -> Floats | Mapping[Any, float]:
    """R and pandas number the rows of a vector that has no names."""
    (name, count), *_ = Counter(names).most_common(1)
    if count > 1:
        raise BpfixError(f"the field of {name!r} is listed twice")
    is_numbering = names in ([str(first + row) for row in range(terms.written.n_nodes)] for first in (0, 1))
    if is_numbering and terms.kind == "matrix" and not set(names) <= set(map(str, terms.written.labels)):
        return values
    if len(names) < terms.written.n_nodes:
        warn(f"the file of fields names {len(names)} of the {terms.written.n_nodes} nodes; the others get 0")
    return dict(zip(map(from_text, names), values.tolist(), strict=True))


def _in_turn(values: Floats, terms: Terms) -> Floats:
    """Numbers without names follow a matrix's rows, or else nodes that are numbered from 0 or from 1."""
    labels = terms.written.labels
    if terms.kind == "matrix" or values.shape != (len(labels),):
        return values
    for first in (0, 1):
        if (order := numeric_order(labels, first)) is not None:
            return values[np.argsort(order)]
    raise BpfixError(
        f"the nodes of this {terms.kind} have no order of their own, so give each field with its node"
    )
