"""Edge tables: source, target, coupling. A row with source = target is that node's field."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bpfix.arrays import Ints
from bpfix.errors import BpfixError, first_true, warn
from bpfix.files import write_text, writing
from bpfix.formats.bare_list import stated_states
from bpfix.formats.cells import as_text, format_rows
from bpfix.formats.labels import number_nodes, refuse_repeats, refuse_twin_numbers
from bpfix.formats.table import Table, Wanted
from bpfix.model import IsingModel
from bpfix.model.interop import FIELD_NAMES, SUM_NAMES
from bpfix.model.terms import Terms, from_triples

_OURS = ("coupling", "weight", "j")  # a column of these names has the sign of bpfix's own formula
ENDS = {"source": ("source", "from", "i"), "target": ("target", "to", "j")}
COLUMNS = Wanted(
    required=ENDS | {"coupling": (*_OURS, "w", "value", "bias")},
    optional={"constant": ("constant",), "observed_spin": ("observed_spin", "observedspin")},
)
_MEANINGFUL = {"field", *SUM_NAMES, *FIELD_NAMES} - {"weight"}  # these cannot just be left out
_LIST_LAYOUT = re.compile(r"\W*i\W+j\W+\w+\W*", re.IGNORECASE)
_INDEX_NAMES = ("", "index", "id", "unnamed:_0", "__index_level_0__")


def is_bare_list(table: Table) -> bool:
    """A remark `# i j w` describes the rows of a list, which is read as it would be without it."""
    return bool(_LIST_LAYOUT.fullmatch(table.remark))


def terms_of(table: Table) -> Terms:
    _account_for_other_columns(table)
    (labels, pairs), values = number_nodes(table), table.numbers("coupling")
    refuse_repeats(pairs, labels, table.positions, table.unit)
    constant = sum(table.numbers("constant", blank=0).tolist()) if "constant" in table.columns else 0.0
    observed = _observed(table, pairs, len(labels)) if "observed_spin" in table.columns else None
    written = from_triples(labels, pairs, values, constant, observed)
    if states := stated_states(table.titles):
        return Terms("dimod table", written, "energy", states)
    is_our_header = all(table.spelt[name] == name for name in COLUMNS.required)
    if is_our_header or (table.spelt["coupling"] in _OURS and not table.remark):
        return Terms("edge table", written, usual_sign="probability")
    return Terms(f"table with the column {table.spelt['coupling']}", written)


def _account_for_other_columns(table: Table) -> None:
    ignored = [name for name in table.others if name not in _INDEX_NAMES]
    for name in ignored:
        if name in _MEANINGFUL:
            raise BpfixError(
                f"a {name} column is not read; delete it, and give each field as a row whose source and "
                "target are its node, or with --fields"
            )
    if ignored:
        warn(f"the column {table.spelt['coupling']} holds the couplings; not read: {', '.join(ignored)}")


def _observed(table: Table, pairs: Ints, n_nodes: int) -> Ints:
    spins = table.numbers("observed_spin", blank=0)
    is_sound = (spins == 0) | ((np.abs(spins) == 1) & (pairs[:, 0] == pairs[:, 1]))
    if (row := first_true(~is_sound)) is not None:
        raise BpfixError(f"{table.where(row)}: observed_spin must be -1 or 1, on the row of a node's field")
    return np.bincount(pairs[:, 0], spins, n_nodes).astype(np.int64)


def write(model: IsingModel, path: Path) -> None:
    """Every node's field comes first, which keeps the nodes' order and the isolated ones."""
    parquet, labels = path.suffix.lower() == ".parquet", [str(label) for label in model.labels]
    for label in labels:
        if not label or (not parquet and (label != label.strip() or "\r" in label or _is_like_rows(label))):
            raise BpfixError(
                f"the label {label!r} is empty, has blanks at an end or looks like rows; rename it"
            )
    refuse_twin_numbers(pa.array(labels))
    labels = labels if parquet else [as_text(label) for label in labels]
    sources, targets = ([*labels, *(labels[node] for node in ends)] for ends in model.edges.T.tolist())
    columns: dict[str, list[Any]] = {"source": sources, "target": targets}
    columns["coupling"] = [*model.fields.tolist(), *model.couplings.tolist()]
    if model.constant:
        columns["constant"] = [model.constant, *[None] * (len(sources) - 1)]
    if model.n_observed:
        columns["observed_spin"] = [spin or None for spin in model.observed.tolist()] + [None] * model.n_edges
    if parquet:
        import pyarrow.parquet as pq

        with writing(path) as temporary:
            pq.write_table(pa.table(columns), temporary)
    else:
        rows = [tuple(columns), *zip(*columns.values(), strict=True)]
        write_text(path, format_rows(rows, "\t" if path.suffix.lower() == ".tsv" else ","))


def _is_like_rows(label: str) -> bool:
    return "\n" in label and ("," in label or "\t" in label or "\n#" in label)
