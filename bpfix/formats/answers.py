"""The one writer of answers: a report as a table for people, as JSON, CSV or parquet, or as a UAI result."""

import io
import json
import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from bpfix.arrays import Array
from bpfix.errors import BpfixError
from bpfix.formats.cells import as_text
from bpfix.formats.labels import label_texts, uai_order
from bpfix.formats.reports import Report
from bpfix.model import FactorGraph, Model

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
    size = ", ".join(f"{count} {name}" for name, count in _size_of(model).items())
    return f"model: {size}; {model.origin.kind}, {model.origin}"


def _size_of(model: Model) -> dict[str, int]:
    ties = {"factors": model.n_factors} if isinstance(model, FactorGraph) else {"edges": model.n_edges}
    return {"nodes": model.n_nodes} | ties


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
    model = report.answer.model
    by_node = {
        name: None if values is None else _by_node(model, values) for name, values in report.by_node.items()
    }
    body = by_node or {"columns": {name: _as_list(values) for name, values in report.columns.items()}}
    return _json_text(_facts_of(report) | body)


def _by_node(model: Model, values: Array) -> dict[str, Any]:
    """A number for each label or, of a factor graph, for each name of its states."""
    rows = values.tolist()
    if isinstance(model, FactorGraph):
        rows = [
            dict(zip(map(str, names), row, strict=False))
            for names, row in zip(model.state_names, rows, strict=True)
        ]
    return dict(zip(label_texts(model.labels), rows, strict=True))


def as_csv(report: Report) -> str:
    def as_texts(values: Any) -> Any:
        if hasattr(values, "rename_categories"):
            return values.rename_categories(as_text)
        return list(map(as_text, values)) if isinstance(values, list) else values

    columns = {as_text(name): as_texts(values) for name, values in report.columns.items()}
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
    model = _size_of(answer.model) | convention
    return claims | report.facts | diagnostics | {"model": model}


def _frame(columns: dict[str, Any]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns)


def _as_list(values: Any) -> list[Any]:
    return values if isinstance(values, list) else values.tolist()


def _as_uai(task: str, model: Model, cells: list[str]) -> str:
    """A UAI result file with a cell for each node, in the order of the model's file."""
    return f"{task}\n{len(cells)} {' '.join(cells[node] for node in uai_order(model).tolist())}\n"


def as_mar(report: Report) -> str:
    result = report.answer
    rows = zip(result.model.n_states.tolist(), result.distributions.tolist(), strict=True)
    return _as_uai(
        "MAR", result.model, [f"{count}" + " %.12g" * count % tuple(row[:count]) for count, row in rows]
    )


def as_best_state(task: str, report: Report) -> str:
    return _as_uai(task, report.answer.model, list(map(str, report.answer.states.tolist())))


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
