"""What a question is asked about, as a table: many cases of evidence, or pairs of nodes."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from bpfix.arrays import Array
from bpfix.errors import BpfixError
from bpfix.files import Content, StrPath, reading
from bpfix.formats.cells import DELIMITERS, TITLE_LINES, from_text, is_number, read_cells, split_line
from bpfix.formats.edge_table import ENDS
from bpfix.formats.evidence import state_of
from bpfix.formats.labels import label_texts
from bpfix.formats.table import PARQUET, Wanted, read_table, reading_parquet
from bpfix.model import IsingModel, Model

if TYPE_CHECKING:
    import pandas as pd

_NAME_COLUMNS = ("case", "id", "", "index", "unnamed: 0", "__index_level_0__")
_UNOBSERVED = ("", "na", "n/a", "nan", "null", "none", "?")


class _Columns(NamedTuple):
    header: list[str]
    cells: list[pa.Array]  # of text, with a row per case


def read_pairs(path: StrPath) -> list[tuple[str, str]]:
    with reading(path) as content:
        table = read_table(content, Wanted(ENDS, {}))
        return list(zip(*(map(from_text, table.texts(end)) for end in ENDS), strict=True))


def read_cases(path: StrPath, model: Model) -> "pd.DataFrame":
    """A table with a column per observed node, as states with NaN for blanks. A column may name the cases."""
    import pandas as pd

    nodes = _nodes_by_name(model)
    with reading(path) as content:
        header, cells = (
            _read_parquet(content) if content.data.startswith(PARQUET) else _read_text(content, nodes)
        )
        names, states = pd.RangeIndex(len(cells[0]), name="case"), {}
        lower_states: set[float] = set()
        for name, column in zip(header, cells, strict=True):
            node = nodes.get(name, nodes.get(name.lower()))
            if node is None and name.lower() in _NAME_COLUMNS:
                texts = column.to_pylist()
                names = pd.Index(map(from_text, texts), name="case") if any(texts) else names
            elif node is None:
                raise BpfixError(
                    f"the column {name[:40]!r} is no node of the model, and is not called case or id"
                )
            elif node in states:
                raise BpfixError(f"there are two columns for node {name!r}")
            else:
                states[node] = _states(column, model, node, lower_states)
        if lower_states >= {0, -1}:
            raise BpfixError("the table has both 0 and -1; leave a cell empty where the node is not observed")
        if not len(names):
            raise BpfixError("the table has no rows")
    columns = pd.Index([model.labels[node] for node in states], tupleize_cols=False)
    table = pd.DataFrame(np.array(list(states.values())).T.reshape(len(names), -1), names, columns)
    is_case = (names != "") | table.notna().any(axis=1).to_numpy()  # among named ones, an empty row is none
    return table[is_case]


def _nodes_by_name(model: Model) -> dict[str, int]:
    """The nodes by their labels, and by those in lower case where that is not ambiguous."""
    texts = label_texts(model.labels)
    folded = {text.lower(): node for node, text in enumerate(texts)}
    return (folded if len(folded) == len(texts) else {}) | {text: node for node, text in enumerate(texts)}


def _states(column: pa.Array, model: Model, node: int, lower_states: set[float]) -> Array:
    """A state that is called None or NA is a state."""
    encoded, is_ising = column.dictionary_encode(), isinstance(model, IsingModel)
    names, states = {str(name).lower() for name in model.state_names[node]}, []
    for text in encoded.dictionary.to_pylist():
        is_blank = text.lower() in _UNOBSERVED and text.lower() not in names
        states.append(np.nan if is_blank else state_of(from_text(text), model.labels[node], model))
        if is_ising and states[-1] == -1 and is_number(text):
            lower_states.add(-1 if "1" in text else 0)
    return np.array(states, float if is_ising else object)[encoded.indices.to_numpy()]


def _read_text(content: Content, nodes: dict[str, int]) -> _Columns:
    """The header is the first line that mostly names nodes. Empty cells make a case; an empty line, none."""
    lines = content.text.split("\n")
    for (index, line), delimiter in itertools.product(enumerate(lines[:TITLE_LINES]), DELIMITERS):
        header = [from_text(cell) for cell in split_line(line, delimiter)]
        named = [cell for cell in header if cell.lower() not in _NAME_COLUMNS or cell in nodes]
        if named and 2 * sum(cell in nodes or cell.lower() in nodes for cell in named) >= len(named):
            return _cases_under(header, lines, index + 1, delimiter)
    raise BpfixError("found no header line that names nodes of the model")


def _cases_under(header: list[str], lines: Sequence[str], first: int, delimiter: str) -> _Columns:
    rows = [line for line in lines[first:] if line.strip(" ") and not line.startswith("# ")]
    cells = read_cells("\n".join(rows), delimiter, first + 1)
    if len(cells) and cells.lengths.max() > len(header):
        raise BpfixError(f"a row has {cells.lengths.max()} cells, but the header has {len(header)}")
    if delimiter == " " and (cells.lengths < len(header)).any():
        raise BpfixError("with blanks between the cells, write NA where a node is not observed")
    source = np.full(len(rows), -1)
    source[cells.lines - (first + 1)] = np.arange(len(cells))
    indices = pa.array(source, mask=source < 0)
    filled = cells.filled_columns()
    used = [index for index, name in enumerate(header) if name or index in filled]
    columns = [cells.column(index).take(indices).fill_null("") for index in used]
    return _Columns([header[index] for index in used], columns)


def _read_parquet(content: Content) -> _Columns:
    with reading_parquet(content.data) as table:
        cells = [column.combine_chunks().cast(pa.string()).fill_null("") for column in table.columns]
    if not cells:
        raise BpfixError("the table has no columns")
    return _Columns(table.column_names, cells)
