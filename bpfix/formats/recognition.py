"""Which format a file has. A suffix that names one decides; otherwise the content does."""

import re
from collections.abc import Callable
from typing import NamedTuple

from bpfix.errors import BpfixError
from bpfix.files import Content
from bpfix.formats import array_files, bare_list, edge_table, libdai, libraries, matrix, uai
from bpfix.formats.cells import Cells, is_number, read_numeric_cells, without_comments
from bpfix.formats.networks import bif, net, xmlbif
from bpfix.formats.table import PARQUET, find_table
from bpfix.model import FactorGraph
from bpfix.model.terms import Terms

KNOWN = (
    "bpfix reads edge tables (source, target, coupling), lists of `i j w`, square matrices (text, NumPy, "
    "MATLAB, Matrix Market), UAI, libDAI, BIF, XMLBIF, NET, QUBO, dimod's COO and JSON, GraphML and GML"
)
_COMMENTS = r"\s*(((#|%|//|c\b).*\n|/\*(?s:.*?)\*/)\s*)*+"
_OF_OTHER_TOOLS = {".xdsl": "GeNIe", ".dsl": "GeNIe", ".dne": "Netica", ".neta": "Netica"}
_HEAD = 100_000  # bytes that are looked at


class _Format(NamedTuple):
    suffixes: str
    start: str  # a pattern for the text's beginning, after any comments
    read: Callable[[Content], Terms | FactorGraph]


_FORMATS = [
    _Format(".uai", r"(MARKOV|BAYES)\s+(#.*\s+)*\d", lambda content: uai.read(content.text)),
    _Format(".qubo", r"p\W+qubo\W", lambda content: bare_list.qubo_terms(content.text)),
    _Format(".fg", r"\d+[ \t]*\n\s*(#.*\n\s*)*\d+[ \t]*\n", lambda content: libdai.read(content.text)),
    _Format(".bif", r"(network|variable)\b[^\n{]*\s*\{", lambda content: bif.read(content.text)),
    _Format(".net", r"(net|(class|(discrete\s+)?node)\s+\S+)\s*\{", lambda content: net.read(content.text)),
    _Format(".xmlbif .bifxml", r"(?=<)(?s:.*?)<BIF\b", lambda content: xmlbif.read(content.data)),
    _Format(".json", r"[{\[]\s*[\"{\[]", libraries.json_terms),
    _Format(".graphml", r"<(\?xml|graphml)", libraries.graphml_terms),
    _Format(".gml", r"(Creator.*\s+)?(Version.*\s+)?graph\s*\[", libraries.gml_terms),
]


def read_content(content: Content, form: str | None = None) -> Terms | FactorGraph:
    """The terms of an Ising model as they are written, or a factor graph."""
    if not content.data.strip():
        raise BpfixError("the file is empty")
    if content.suffix in _OF_OTHER_TOOLS:
        raise BpfixError(
            f"bpfix cannot read {_OF_OTHER_TOOLS[content.suffix]}'s files; save the network as .net"
        )
    if (arrays := array_files.find_arrays(content)) is not None:
        return array_files.terms_of(arrays, form)
    if known := next((known for known in _FORMATS if content.suffix in known.suffixes.split()), None):
        return known.read(content)
    if not content.data.startswith(PARQUET):
        head = content.data[:_HEAD].decode("utf-8-sig", "replace").replace("\r", "\n")
        if "\0" in head and not head.startswith("\N{REPLACEMENT CHARACTER}" * 2):  # that is UTF-16
            raise BpfixError(f"this is a binary file of no known kind; {KNOWN}")
        head = head[re.match(_COMMENTS, head).end() :]  # type: ignore[union-attr]
        if known := next((known for known in _FORMATS if re.match(known.start, head, re.IGNORECASE)), None):
            return known.read(content)
    table = find_table(content, edge_table.COLUMNS)
    if table is not None and not edge_table.is_bare_list(table):
        return edge_table.terms_of(table)
    text = content.text
    bare_list.refuse_scaling(text)
    if content.suffix == ".coo" or bare_list.stated_states(text):
        return bare_list.coo_terms(text)
    return _list_or_matrix(read_numeric_cells(without_comments(text)), form)


def _list_or_matrix(cells: Cells, form: str | None) -> Terms:
    last_row = cells.row(len(cells) - 1) if len(cells) else []
    could_be_list = len(last_row) == 3 and all(map(is_number, last_row))
    could_be_matrix = sum(map(is_number, last_row)) > (last_row[:1] != [""]) and matrix.could_be_square(cells)
    if form and could_be_matrix:
        return matrix.text_terms(cells, form)
    readers = [bare_list.list_terms] * could_be_list + [matrix.text_terms] * could_be_matrix
    if not readers:
        found = f"{len(cells)} rows, the last of which is {' '.join(last_row)[:60]!r}"
        raise BpfixError(f"found no header line with source, target and coupling over these {found}; {KNOWN}")
    readings, complaints = [], []
    for read in readers:
        try:
            readings.append(read(cells))
        except BpfixError as error:
            complaints.append(str(error))
    if len(readings) > 1:
        raise BpfixError(
            "these rows could be a list of `i j w` or a square matrix; put the header `i j w` over a list, "
            "or the nodes' names over a matrix"
        )
    if not readings:
        raise BpfixError("; or as a matrix: ".join(complaints))
    return readings[0]
