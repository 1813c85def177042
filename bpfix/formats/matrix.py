"""Square matrices as text, with or without names."""

import pyarrow as pa

from bpfix.errors import BpfixError, first_true
from bpfix.formats.cells import Cells, from_text, is_number, to_numbers
from bpfix.model.interop import matrix_terms
from bpfix.model.terms import Terms

_MOST_PADDING = 1000  # entries of a matrix per cell of its text; one very long row would widen all others


def could_be_square(cells: Cells) -> bool:
    """Whether there are about as many rows that end in a number as the last one has cells."""
    width = int(cells.lengths[-1])
    first = max(len(cells) - width - 2, 0)
    return (
        1 < width <= len(cells) + 1
        and sum(_is_data(cells.row(row)) for row in range(first, len(cells))) <= width + 1
    )


def text_terms(cells: Cells, form: str | None = None) -> Terms:
    """The matrix is the last rows. Empty cells are 0, as in a triangular one."""
    import pandas as pd

    width = int(cells.lengths[-1])
    has_row_names = _has_row_names(cells, width)
    size = width - has_row_names
    above = [cells.row(row) for row in range(len(cells) - size)]
    names = _column_names(above.pop(), size, has_row_names) if above and _is_header(above[-1], size) else None
    if len(cells) < size or any(map(_is_data, above)):
        n_rows = min(len(cells), size) + sum(map(_is_data, above))
        raise BpfixError(f"a matrix must be square, but this has {n_rows} rows of {size} numbers")
    rows = cells.take(slice(-size, None))
    if (row := first_true(rows.lengths > width)) is not None:
        raise BpfixError(f"{rows.where(row)} has {rows.lengths[row]} cells, but the last row has {width}")
    if size * size > _MOST_PADDING * rows.lengths.sum():
        raise BpfixError(f"{rows.where(size - 1)} has {width} cells, far more than the others")

    def name_of(index: int) -> str:
        return f"{rows.where(index % size)}: column {index // size + 1 + has_row_names}"

    entries = pa.concat_arrays([rows.column(index) for index in range(has_row_names, width)])
    values = to_numbers(entries, cells.delimiter, name_of, blank=0).reshape(size, size).T
    row_names = [from_text(name) for name in rows.column(0).to_pylist()] if has_row_names else None
    return matrix_terms(pd.DataFrame(values, row_names, names or row_names), form)


def _is_data(row: list[str]) -> bool:
    return (
        len(row) > 1
        and all(is_number(cell) or not cell for cell in row[1:])
        and (len(row) > 2 or is_number(row[0]))
    )


def _is_numbering(cells: list[str]) -> bool:
    return any(cells == [str(first + index) for index in range(len(cells))] for first in (0, 1))


def _has_row_names(cells: Cells, width: int) -> bool:
    """Names that are numbers show only by a header over them, which lacks a number in its corner."""
    names = cells.column(0)[max(len(cells) - width + 1, 0) :].to_pylist()
    if not all(names):
        return False
    if not all(map(is_number, names)):
        return True
    header = cells.row(len(cells) - width) if len(cells) >= width else []
    lacks_corner = len(header) == width - 1 or (len(header) == width and not is_number(header[0]))
    is_text = not any(map(is_number, header))
    return lacks_corner and (header[1 - width :] == names or (is_text and _is_numbering(names)))


def _is_header(row: list[str], size: int) -> bool:
    names = row[-size:]
    is_matrix_row = len(row) == size and all(map(is_number, row)) and not _is_numbering(row)
    return size <= len(row) <= size + 1 and all(names) and not is_matrix_row


def _column_names(row: list[str], size: int, has_row_names: bool) -> list[str] | None:
    """A row with a cell too many is a title, unless that cell is the corner over the rows' names."""
    return [from_text(name) for name in row[-size:]] if len(row) == size or has_row_names else None
