"""The one reader of tables: from text, as people and spreadsheets save it, to cells and numbers."""

import contextlib
import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bpfix.arrays import Floats, Ints
from bpfix.errors import BpfixError, first_true

DELIMITERS = ",;\t| "  # a blank stands for any run of blanks and tabs
TITLE_LINES = 100  # the most that may stand above a table
_NUMBER = re.compile(r"[+\-−]?(\d+([.,]\d*)?|[.,]\d+)([eE][+\-]?\d+)?|[+\-]?(nan|inf)", re.IGNORECASE)
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_FORMULA = re.compile(r"'*(?![+-]?\d+(\.\d+)?$)[=+\-@\t\r#]")
_END = "\x04"  # a last row, which an open quote swallows
_LONGEST_LINE = 10**6  # characters that are looked at to find a header or a delimiter


@dataclass(frozen=True)
class Cells:
    """The rows that are not empty, as trimmed text. Only the columns that are asked for are built."""

    values: pa.Array  # all cells, row by row
    starts: Ints  # of each row in `values`
    lengths: Ints  # of each row, up to its last cell that is not empty
    lines: Ints  # each row's line in the file
    delimiter: str

    def __len__(self) -> int:
        return len(self.lines)

    def row(self, index: int) -> list[str]:
        return self.values.slice(self.starts[index], self.lengths[index]).to_pylist()

    def column(self, index: int) -> pa.Array:
        """One column, with an empty cell for each row that is too short."""
        positions = pa.array(self.starts + index, mask=index >= self.lengths)
        return self.values.take(positions).fill_null("")

    def filled_columns(self) -> set[int]:
        """The columns that are not empty throughout."""
        firsts = np.cumsum(self.lengths) - self.lengths
        columns = np.arange(self.lengths.sum()) - firsts.repeat(self.lengths)
        sizes = pc.binary_length(self.values).to_numpy()[self.starts.repeat(self.lengths) + columns]
        return set(np.flatnonzero(np.bincount(columns, sizes)).tolist())

    def where(self, row: int) -> str:
        return f"line {self.lines[row]}"

    def take(self, rows: Any) -> "Cells":
        return replace(self, starts=self.starts[rows], lengths=self.lengths[rows], lines=self.lines[rows])


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def split_line(line: str, delimiter: str) -> list[str]:
    line = line[:_LONGEST_LINE].strip("\r\n").replace("\0", "")
    line = line.replace("\t", " ").strip() if delimiter == " " else line
    try:
        return [
            cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        ]
    except csv.Error:  # a cell too long to be a name or a number
        return []


def without_comments(text: str, marks: str = "#") -> str:
    """The text with its comment lines left empty, so that the others keep their numbers."""
    return re.sub(rf'^[ \t"]*({marks}).*', "", text, flags=re.MULTILINE)


def read_numeric_cells(text: str) -> Cells:
    """The cells of a table without a known header, by the delimiter that makes its last line numbers.

    In a tie the comma loses, since it may mark decimals.
    """
    last_line = text.rstrip(DELIMITERS + "\n").rpartition("\n")[2]

    def merit(delimiter: str) -> tuple[bool, int]:
        cells = [cell for cell in split_line(last_line, delimiter) if cell]
        n_numbers = sum(map(is_number, cells))
        n_others = len(cells) - n_numbers
        return n_numbers > 0, n_numbers - n_others

    return read_cells(text, max(";\t|, ", key=merit))


def read_cells(text: str, delimiter: str, first_line: int = 1) -> Cells:
    if "\0" in text:
        raise BpfixError("this is not UTF-8 text; save it as UTF-8")
    rows = _split_quoted(text, delimiter, first_line) if '"' in text else _split_plain(text, delimiter)
    values = pc.utf8_trim_whitespace(rows.flatten())
    offsets = rows.offsets.to_numpy()
    if '"' in text:  # two stray quotes would make one cell of several rows
        swallowed = pc.and_(pc.match_substring(values, "\n"), pc.match_substring(values, delimiter))
        if (cell := first_true(swallowed.to_numpy(zero_copy_only=False))) is not None:
            row = np.searchsorted(offsets, cell, side="right") - 1
            raise BpfixError(f"check the quotes from line {first_line + row} on")

    filled = np.flatnonzero(pc.binary_length(values).to_numpy())
    n_filled_before = np.searchsorted(filled, offsets)
    kept = np.flatnonzero(np.diff(n_filled_before))
    starts = offsets[kept]
    lasts = filled[n_filled_before[kept + 1] - 1]
    return Cells(values, starts, lasts + 1 - starts, kept + first_line, delimiter)


def _split_plain(text: str, delimiter: str) -> pa.ListArray:
    lines = pc.split_pattern(pa.array([text]), "\n").values
    if delimiter == " ":
        return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    return pc.split_pattern(lines, delimiter)


def _split_quoted(text: str, delimiter: str, first_line: int) -> pa.ListArray:
    """pyarrow's reader takes no rows of different lengths, and pandas would pad all to the longest."""
    text = text.replace("\t", " ") if delimiter == " " else text
    values, ends = [], [0]
    with contextlib.suppress(csv.Error):  # a cell that never ends
        for row in csv.reader(io.StringIO(f"{text}\n{_END}"), delimiter=delimiter, skipinitialspace=True):
            values += row
            ends.append(len(values))
    if values[-1:] != [_END]:
        was_read = bool(values) and values[-1].endswith(_END)
        raise BpfixError(f"check the quotes from line {first_line + len(ends) - 1 - was_read} on")
    return pa.ListArray.from_arrays(ends[:-1], pa.array(values, pa.string()))


def to_numbers(
    cells: pa.Array, delimiter: str, name_of: Callable[[int], str], blank: float | None = None
) -> Floats:
    """Finite numbers, with a decimal point or a decimal comma but not both. `name_of` names a cell."""
    given = cells
    if pa.types.is_string(cells.type):
        cells = _with_points(pc.replace_substring(cells, "\N{MINUS SIGN}", "-"), delimiter, name_of)
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
    try:
        numbers = cells.cast(pa.float64(), safe=False)
    except pa.ArrowException:
        is_sound = pc.match_substring_regex(cells.cast(pa.string()), f"^({_NUMBER.pattern})$")
        numbers = pc.if_else(is_sound, 0.0, np.nan)
    values = numbers.fill_null(np.nan if blank is None else float(blank)).to_numpy(zero_copy_only=False)
    if (index := first_true(~np.isfinite(values))) is not None:
        cell = given[index].as_py()
        problem = "is empty" if cell in ("", None) else f"must be a finite number, not {str(cell)[:40]!r}"
        raise BpfixError(f"{name_of(index)} {problem}")
    return values


def _with_points(cells: pa.Array, delimiter: str, name_of: Callable[[int], str]) -> pa.Array:
    has_comma = pc.match_substring(cells, ",")
    if not pc.any(has_comma).as_py():
        return cells
    could_be_thousands = pc.all(pc.match_substring_regex(cells.filter(has_comma), _MAYBE_THOUSANDS)).as_py()
    if (could_be_thousands and delimiter != ";") or pc.any(pc.match_substring(cells, ".")).as_py():
        index = pc.index(has_comma, True).as_py()
        raise BpfixError(
            f"{name_of(index)} is {cells[index].as_py()[:40]!r}, where the comma could mark decimals or "
            "thousands; write all numbers with a decimal point and no separator"
        )
    return pc.replace_substring(cells, ",", ".")


def as_text(label: str) -> str:
    """A leading apostrophe keeps a label from being taken for a formula or a comment."""
    return f"'{label}" if _FORMULA.match(label) else label


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def format_rows(rows: Iterable[Sequence[Any]], delimiter: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()
