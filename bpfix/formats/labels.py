"""From the two columns of an edge table to nodes, and what to say of labels that are nearly the same."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bpfix.arrays import Ints
from bpfix.errors import BpfixError, first_true, warn
from bpfix.formats.cells import from_text
from bpfix.formats.table import Table
from bpfix.model import Model, checks

_WHOLE = r"^-?\d+$"
_WHOLE_AS_FLOAT = r"^-?\d+([.,]0+|[eE]\+\d+|[.,]\d+[eE]\+?\d+)$"  # 2.0, 1e+05, 1.0e6; but 1e5 may be a name


class Nodes(NamedTuple):
    labels: list[str]  # in the order of their first appearance
    pairs: Ints  # (row, 2)


def number_nodes(table: Table) -> Nodes:
    if not len(table):
        raise BpfixError("the table has no rows")
    ends = [table.columns["source"], table.columns["target"]]
    if ends[0].type != ends[1].type:
        ends = [column.cast(pa.string()) for column in ends]
    by_row = np.arange(2 * len(table)).reshape(2, -1).T.ravel()
    encoded = pa.concat_arrays(ends).take(by_row).dictionary_encode(null_encoding="encode")
    names = encoded.dictionary.cast(pa.string()).fill_null("")
    pairs = encoded.indices.to_numpy().astype(np.int64).reshape(-1, 2)
    if (empty := pc.index(names, "").as_py()) >= 0:
        row, side = np.argwhere(pairs == empty)[0]
        raise BpfixError(f"{table.where(row)}: {('source', 'target')[side]} is empty")
    if pa.types.is_string(ends[0].type):
        refuse_twin_numbers(names)
        _warn_of_twins_by_case(names)
    labels = names.to_pylist()
    is_escaped = table.delimiter and pc.any(pc.starts_with(names, "'")).as_py()
    return Nodes([from_text(label) for label in labels] if is_escaped else labels, pairs)


def refuse_twin_numbers(names: pa.Array) -> None:
    """R, pandas and spreadsheets write whole numbers as floats in some cells and not in others."""
    floats = names.filter(pc.match_substring_regex(names, _WHOLE_AS_FLOAT))
    if not len(floats):
        return
    wholes = names.filter(pc.match_substring_regex(names, _WHOLE))
    numbers = pa.concat_arrays([wholes, floats])
    values = pc.replace_substring(numbers, ",", ".").cast(pa.float64())
    earliest = pc.index_in(values, values).to_numpy()
    has_twin = earliest < np.arange(len(numbers))
    if (twin := first_true(has_twin[len(wholes) :])) is not None:
        raise BpfixError(
            f"there are labels like {numbers[earliest[len(wholes) + twin]]} and like {floats[twin]}, "
            "which would be different nodes; write them alike"
        )


def _warn_of_twins_by_case(names: pa.Array) -> None:
    folded = pc.utf8_lower(pc.utf8_normalize(names, "NFKC"))
    if folded.equals(names):
        return
    counts = folded.value_counts()
    shared = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    if len(shared):
        first, second = names.filter(pc.equal(folded, shared[0])).to_pylist()[:2]
        more = f", as do {len(shared) - 1} more pairs" if len(shared) > 1 else ""
        warn(f"the labels {first!r} and {second!r} differ only in case or encoding{more}; each is a node")


def label_texts(labels: Sequence[Hashable]) -> list[str]:
    """Distinct texts. Where labels read alike, as 1 and "1" do, they are written as Python would."""
    texts = list(map(str, labels))
    while len(set(texts)) < len(texts):
        counts, taken = Counter(texts), set()
        for index, (label, text) in enumerate(zip(labels, texts, strict=True)):
            if counts[text] > 1 and (text == label or text in taken):
                texts[index] = repr(text)
            taken.add(texts[index])
    return texts


def numeric_order(labels: Sequence[Hashable], first: int) -> Ints | None:
    """If the labels are the numbers from `first` on, in any order: the node that has each in turn."""
    node_of = {str(label): node for node, label in enumerate(labels)}
    order = [node_of.get(str(number), -1) for number in range(first, first + len(labels))]
    return None if -1 in order else np.array(order)


def uai_order(model: Model) -> Ints:
    """Variable k of a UAI result is the node at that position or, in other formats, the one labelled k."""
    by_label = None if model.origin.is_positional else numeric_order(model.labels, 0)
    return np.arange(model.n_nodes) if by_label is None else by_label


def refuse_repeats(pairs: Ints, labels: Sequence[Hashable], places: Ints, unit: str = "line") -> None:
    """A pair in both directions could be meant once or twice."""
    keys = checks.pair_keys(pairs, len(labels))
    if (key := checks.first_repeat(keys)) is not None:
        first, second = np.flatnonzero(keys == key)[:2]
        i, j = pairs[first]
        what = f"the field of {labels[i]!r}" if i == j else f"the pair ({labels[i]!r}, {labels[j]!r})"
        raise BpfixError(
            f"{what} is listed twice, on {unit} {places[first]} and {unit} {places[second]}; "
            "edges have no direction, so keep one row with the whole value"
        )
