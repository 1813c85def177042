"""The one writer of answers: a report as a table for people, as JSON, CSV or parquet, or as a UAI result."""

import io
import json
import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bpfix.errors import BpfixError
from bpfix.formats.cells import as_text
from bpfix.formats.labels import label_texts, uai_order
from bpfix.formats.reports import Report
from bpfix.model import Model

if TYPE_CHECKING:
    import pandas as pd

_WIDEST_COLUMN = 40  # characters, in a table
_CELLS_AT_ONCE = 10**7  # pandas would write a wide table a row at a time


def status(report: Report, advice: str) -> str:
    """One line that says what kind of answer it is, how far off it may be, and what would then help."""
    answer, error = report.answer, report.facts.get("error")
    facts = [f"method: {answer.method} ({answer.status})"]
    if error and answer.converged:
        facts.append(f"estimated mean ℓ₁ error {error:.1g}")
    elif error:
        facts.append(f"the mean ℓ₁ error may be {error:.1g} or more: {advice}")
    elif not answer.converged and "error" not in report.facts:
        facts.append(f"the errors may be larger than stated: {advice}")
    return "; ".join(filter(None, [*facts, answer.details]))


def what_was_read(model: Model) -> str:
    return f"model: {model.n_nodes} nodes, {model.n_edges} edges; {model.origin.kind}, {model.origin}"


def _json_text(facts: dict[str, Any]) -> str:
    # With `indent`, Python takes an encoder that is several times slower.
    return json.dumps(facts, separators=(",\n", ": "), ensure_ascii=False, allow_nan=False) + "\n"


def as_table(report: Report) -> str:
    def cell(value: Any, number_format: str = "") -> str:
        if isinstance(value, str):
            return value if value.isprintable() else repr(value)
        return format(value, number_format)

    shown = report.shown or {name: (name, ".6g") for name in report.columns}
    columns = [
        [cell(heading), *(cell(value, number_format) for value in _as_list(report.columns[name]))]
        for name, (heading, number_format) in shown.items()
    ]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in columns]
    padded = [[text.ljust(width) for text in column] for column, width in zip(columns, widths, strict=True)]
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*padded, strict=True))


def as_json(report: Report) -> str:
    labels = label_texts(report.answer.labels) if report.by_node else []
    by_node = {
        name: None if values is None else dict(zip(labels, values.tolist(), strict=True))
        for name, values in report.by_node.items()
    }
    body = by_node or {"columns": {name: _as_list(values) for name, values in report.columns.items()}}
    return _json_text(_facts_of(report) | body)


def as_csv(report: Report) -> str:
    columns = {
        as_text(name): list(map(as_text, values)) if isinstance(values, list) else values
        for name, values in report.columns.items()
    }
    return _frame(columns).to_csv(
        index=False, lineterminator="\n", chunksize=_CELLS_AT_ONCE // len(columns) + 1
    )


def as_parquet(report: Report) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table, written = pa.table(_frame(report.columns)), io.BytesIO()
    pq.write_table(table.replace_schema_metadata({"bpfix": _json_text(_facts_of(report))}), written)
    return written.getvalue()


def _facts_of(report: Report) -> dict[str, Any]:
    answer = report.answer
    claims = {name: getattr(answer, name) for name in ("method", "exact", "converged")}
    numbers = {name: value if math.isfinite(value) else None for name, value in answer.diagnostics.items()}
    diagnostics = {"details": answer.details, "diagnostics": numbers}
    convention = {name: getattr(answer.model.origin, name) for name in ("kind", "sign", "states", "beta")}
    model = {"nodes": answer.model.n_nodes, "edges": answer.model.n_edges} | convention
    return claims | report.facts | diagnostics | {"model": model}


def _frame(columns: dict[str, Any]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns)


def _as_list(values: Any) -> list[Any]:
    return values if isinstance(values, list) else values.tolist()


def _as_uai(task: str, report: Report, cells: list[str], of_one_state: str) -> str:
    """A UAI result file with a cell for each node, in the order of the model's file."""
    model = report.answer.model
    for node in model.origin.one_state:
        cells[node] = of_one_state
    return f"{task}\n{len(cells)} {' '.join(cells[node] for node in uai_order(model).tolist())}\n"


def as_mar(report: Report) -> str:
    return _as_uai(
        "MAR", report, [f"2 {1 - p:.12g} {p:.12g}" for p in report.columns["p_plus"].tolist()], "1 1"
    )


def as_best_state(task: str, report: Report) -> str:
    return _as_uai(task, report, np.where(report.columns["state"] > 0, "1", "0").tolist(), "0")


def as_pr(report: Report) -> str:
    """The UAI partition function, which is in base 10."""
    if report.facts["log_z"] is None:
        raise BpfixError(f"{report.answer.method} gives no log Z")
    return f"PR\n{report.facts['log_z'] / math.log(10):.12g}\n"


FORMATS: dict[str, Callable[[Report], str | bytes]] = {
    "table": as_table,
    "json": as_json,
    "csv": as_csv,
    "parquet": as_parquet,
    "mar": as_mar,
    "pr": as_pr,
    "map": partial(as_best_state, "MAP"),
    "mpe": partial(as_best_state, "MPE"),
}
