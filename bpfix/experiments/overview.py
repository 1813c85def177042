"""A table for a paper: the summary's means over the couplings and fields, as Markdown, LaTeX or CSV."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from bpfix.counts import count_column, count_columns, counts_of, shortfall
from bpfix.errors import require_choice
from bpfix.formats.cells import as_text, format_rows

_AXES = ("file", "graph", "coupling_class", "field_class", "field_max", "coupling_max", "criterion", "method")
_AVERAGED = ("field_max", "coupling_max")
_NO_MEASURES = ("run", "removed", "node_errors")
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"} | {c: f"\\{c}" for c in "&%$#_{}"}


def overview(summary: pd.DataFrame, varying: Sequence[str], by: Sequence[str] | None = None) -> pd.DataFrame:
    """A row for each value of `by`; by default, of every key that varies but the couplings and fields."""
    axes = [*varying, *(name for name in _AXES if name in summary)]
    counts = count_columns(summary)
    measures = [name for name in summary if name not in (*axes, *counts, *_NO_MEASURES)]
    if by is None:
        by = [name for name in axes if name not in _AVERAGED and summary[name].nunique(dropna=False) > 1]
        by += [name for name in ("criterion", "method") if name in summary and name not in by]
    for name in by:
        require_choice("--by", name, axes)
    if "removed" in summary:
        summary, by = _landmarks(summary, [*axes, *(["run"] if "run" in summary else [])]), [*by, "removed"]
    groups = summary.groupby(list(by), sort=False, dropna=False)
    table = groups[measures].mean()
    for name in measures:
        if name.endswith("_sem"):  # the cells are independent
            table[name] = groups[name].agg(
                lambda sems: np.sqrt((sems**2).sum(min_count=1)) / max(sems.count(), 1)
            )
    empty = [name for name in measures if table[name].isna().all() and name != "l1_error"]
    table[counts] = groups[counts].sum(min_count=1).astype("Int64")
    return table.drop(columns=[*empty, *map(count_column, empty)], errors="ignore").reset_index()


def _landmarks(summary: pd.DataFrame, cell: Sequence[str]) -> pd.DataFrame:
    """Three of each cell's steps: the first, the one with the lowest error, and the last."""
    steps = summary.groupby(list(cell), sort=False, dropna=False)
    rows = {
        "none": steps["removed"].idxmin(),
        "best": steps["l1_error"].idxmin(),
        "to a tree": steps["removed"].idxmax(),
    }
    picked = [
        summary.loc[index].assign(removed=name, cell=np.arange(len(index))) for name, index in rows.items()
    ]
    return pd.concat(picked).sort_values("cell", kind="stable")


def _cells(table: pd.DataFrame) -> list[list[str]]:
    """The header and the rows, as text."""
    names = [name for name in table if not name.endswith("_sem") and name not in count_columns(table)]
    return [names, *map(list, zip(*(_column(table, name) for name in names), strict=True))]


def _column(table: pd.DataFrame, name: str) -> Iterator[str]:
    """Beside each mean, its standard error, and its number of models if some are missing."""
    sems = table.get(f"{name}_sem", [None] * len(table))
    for value, sem, counts in zip(table[name], sems, counts_of(table, name).to_numpy(), strict=True):
        text = "" if pd.isna(value) else f"{value:.3g}" if isinstance(value, float) else str(value)
        if not pd.isna(sem):
            text += f" ± {sem:.1g}"
        if missing := shortfall(*counts):
            text += f" ({missing})"
        yield " ".join(text.split())


def as_markdown(table: pd.DataFrame) -> str:
    header, *rows = [
        [re.sub(r"([\\|`*<\[]|(?<!\w)_)", r"\\\1", cell) for cell in row] for row in _cells(table)
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def as_latex(table: pd.DataFrame) -> str:
    """The table in LaTeX, for the booktabs package."""
    cells = _cells(table)
    escapes = str.maketrans(_LATEX)
    header, *rows = [" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in cells]
    start = rf"\begin{{tabular}}{{{'l' * len(cells[0])}}}"
    return "\n".join([start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


def as_csv(table: pd.DataFrame) -> str:
    rows = [[None if pd.isna(value) else value for value in row] for row in table.itertuples(index=False)]
    return format_rows(
        [[as_text(v) if isinstance(v, str) else v for v in row] for row in (list(table), *rows)]
    )


FORMATS: dict[str, Callable[[pd.DataFrame], str]] = {
    "markdown": as_markdown,
    "latex": as_latex,
    "csv": as_csv,
}
