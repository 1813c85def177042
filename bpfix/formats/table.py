"""Tables with a header: find the named columns in text or in a parquet file."""

import io
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bpfix.arrays import Floats, Ints
from bpfix.errors import BpfixError, first_true
from bpfix.files import Content
from bpfix.formats.cells import DELIMITERS, TITLE_LINES, Cells, is_number, read_cells, split_line, to_numbers

PARQUET = b"PAR1"  # its first bytes


class Wanted(NamedTuple):
    """Columns, each with the names that it goes by, the best first."""

    required: Mapping[str, Sequence[str]]
    optional: Mapping[str, Sequence[str]]

    def __str__(self) -> str:
        return ", ".join(self.required)


@dataclass(frozen=True)
class Table:
    columns: dict[str, pa.Array]  # those that were found
    spelt: dict[str, str]  # the name that each has in the file
    others: list[str]  # the names of the other columns
    positions: Ints  # where each row stands in the file
    unit: str  # "line" or "row"
    delimiter: str = ""
    titles: str = ""  # what stands above the header
    remark: str = ""  # the header, if it is written as a remark

    def __len__(self) -> int:
        return len(self.positions)

    def where(self, row: int) -> str:
        return f"{self.unit} {self.positions[row]}"

    def texts(self, name: str) -> list[str]:
        return self.columns[name].cast(pa.string()).fill_null("").to_pylist()

    def numbers(self, name: str, blank: float | None = None) -> Floats:
        return to_numbers(self.columns[name], self.delimiter, lambda row: f"{self.where(row)}: {name}", blank)


def read_table(content: Content, wanted: Wanted) -> Table:
    table = find_table(content, wanted)
    if table is None:
        raise BpfixError(f"found no header line with the columns {wanted}")
    return table


def find_table(content: Content, wanted: Wanted) -> Table | None:
    """The wanted columns, whatever their case and order; or None if the text has no such header."""
    if content.data.startswith(PARQUET) or content.suffix == ".parquet":
        return _read_parquet(content.data, wanted)
    lines = content.text.split("\n", TITLE_LINES)
    for (index, line), delimiter in itertools.product(enumerate(lines[:TITLE_LINES]), DELIMITERS):
        header = split_line(line.lstrip("# "), delimiter)
        found = _find_columns(header, wanted)
        if not found or _is_prose(lines[index:], delimiter, wanted):
            continue
        _refuse_twin_columns(header, found)
        shape = _Shape(delimiter, [found[name] for name in wanted.required])
        _refuse_rows_above(lines[:index], shape)
        body = _without_remarks("\n".join(lines[index + 1 :]), shape, index + 2)
        cells = _rows_under(header, found, read_cells(body, delimiter, index + 2))
        columns = {name: cells.column(position) for name, position in found.items()}
        titles = "\n".join(lines[:index])
        remark = line if _is_remark(line) else ""
        return Table(columns, *_names(header, found), cells.lines, "line", delimiter, titles, remark)
    return None


def _is_remark(line: str) -> bool:
    return line.lstrip(' \t"').startswith("#")


def _is_prose(lines: list[str], delimiter: str, wanted: Wanted) -> bool:
    """Whether the first line is a remark or a title that only mentions the columns: no row fits under it."""
    header = split_line(lines[0].lstrip("# "), delimiter)
    found = _find_columns(header, wanted)
    if _is_remark(lines[0]):
        least_cells = len(header)
    elif delimiter == " " and len(header) > len(found):
        least_cells = max(found[name] for name in wanted.required) + 1
    else:
        return False
    below = next((line for line in lines[1:] if line.strip(DELIMITERS) and not _is_remark(line)), None)
    if below is None:
        return False
    row = split_line(below.partition("\n")[0], delimiter)
    is_header = bool(_find_columns(row, wanted)) and not any(map(is_number, row))
    return is_header or len(row) < least_cells


class _Shape(NamedTuple):
    delimiter: str
    required: list[int]  # the columns that every row fills

    def is_row(self, line: str) -> bool:
        cells = split_line(line, self.delimiter)
        filled = [cells[index] for index in self.required if index < len(cells) and cells[index]]
        return len(filled) == len(self.required) and is_number(filled[-1])


def _refuse_rows_above(titles: list[str], shape: _Shape) -> None:
    for number, line in enumerate(titles, 1):
        if not line.startswith("# ") and shape.is_row(line):
            raise BpfixError(
                f"line {number} looks like a row, but stands above the header on line {len(titles) + 1}; "
                "move the header up, or put '# ' before a title"
            )


def _without_remarks(body: str, shape: _Shape, first_line: int) -> str:
    """A line that starts with # is a remark, unless it could as well be a row whose first label does."""

    def blank(remark: re.Match[str]) -> str:
        if shape.is_row(remark[0]) or shape.is_row(remark[0].lstrip("# ")):
            line = first_line + body.count("\n", 0, remark.start())
            raise BpfixError(
                f"line {line} looks like a comment, and like a row; delete it, or put ' before it"
            )
        return ""

    return re.sub(r"^[ \t]*#.*", blank, body, flags=re.MULTILINE) if "#" in body else body


def _rows_under(header: list[str], found: Mapping[str, int], cells: Cells) -> Cells:
    """The rows of a table, without the repeats of the header that joining files leaves."""
    width = max(index for index, name in enumerate(header) if name) + 1
    if (row := first_true(cells.lengths > width)) is not None:
        raise BpfixError(f"{cells.where(row)} has {cells.lengths[row]} cells, but the header has {width}")
    is_header = np.ones(len(cells), bool)
    for position in found.values():
        is_header &= pc.equal(cells.column(position), header[position]).to_numpy(zero_copy_only=False)
    return cells.take(~is_header)


def _normal(name: str) -> str:
    return "_".join(name.lstrip("# ").lower().replace("-", " ").split())


def _find_columns(header: Sequence[str], wanted: Wanted) -> dict[str, int]:
    """The position of each wanted column, or nothing if a required one is missing."""
    unused = {position: _normal(name) for position, name in enumerate(header) if name}
    found = {}
    for column, names in {**wanted.required, **wanted.optional}.items():
        matches = [position for name in names for position, spelt in unused.items() if spelt == name]
        if matches:
            found[column] = matches[0]
            del unused[matches[0]]
    return found if set(wanted.required) <= set(found) else {}


def _refuse_twin_columns(header: Sequence[str], found: Mapping[str, int]) -> None:
    spelt, others = _names(header, found)
    for name in spelt.values():
        if name in others:
            raise BpfixError(f"the header has two columns named {name!r}")


def _names(header: Sequence[str], found: Mapping[str, int]) -> tuple[dict[str, str], list[str]]:
    spelt = {column: _normal(header[position]) for column, position in found.items()}
    others = [name for position, name in enumerate(header) if name and position not in found.values()]
    return spelt, [_normal(name) for name in others]


@contextmanager
def reading_parquet(data: bytes) -> Iterator[pa.Table]:
    """A parquet file's table. What pyarrow cannot read, or convert within the block, becomes one line."""
    import pyarrow.parquet as pq

    try:
        yield pq.ParquetFile(io.BytesIO(data)).read()
    except (pa.ArrowException, OSError) as error:
        raise BpfixError(f"cannot read it as a parquet table: {' '.join(str(error).split())}") from None


def _read_parquet(data: bytes, wanted: Wanted) -> Table:
    with reading_parquet(data) as table:
        found = _find_columns(table.column_names, wanted)
        _refuse_twin_columns(table.column_names, found)
        columns = {name: _plain(table[position].combine_chunks()) for name, position in found.items()}
    if not found:
        raise BpfixError(f"it has the columns {', '.join(table.column_names)[:200]}, but needs {wanted}")
    return Table(columns, *_names(table.column_names, found), np.arange(1, len(table) + 1), "row")


def _plain(column: pa.Array) -> pa.Array:
    """Numbers stay as they are, and all else becomes text."""
    is_numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    return column if is_numeric else column.cast(pa.string())
