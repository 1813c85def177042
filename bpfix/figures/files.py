"""Figures of a run on model files."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bpfix.counts import counts_of
from bpfix.figures import canvas, methods, missing, names

_FLOOR = 1e-7  # result files have six digits
_ROW_INCHES = 0.2
_MOST_PANELS = 24


def by_file(summary: pd.DataFrame, column: str = "l1_error", series: Sequence[str] = ()) -> Figure:
    """Each method's error on each file. With `series`, each method has a marker per value of those keys."""
    files = list(summary["file"].unique())
    figure, axes = canvas.panels(1, 1, (4.5, min(0.5 + _ROW_INCHES * len(files), 40)), is_automatic=True)
    panel, legend = axes[0, 0], []
    is_logarithmic = not (summary[column] < 0).any()
    for index, ((method, *values), rows) in enumerate(
        summary.groupby(["method", *series], sort=False, dropna=False)
    ):
        look = methods.look_of(summary, method)
        if series:
            keys = ", ".join(names.plain(f"{key}={value}") for key, value in zip(series, values, strict=True))
            look = canvas.look(index) | {"label": f"{look['label']}, {keys}"}
        x = rows[column].clip(_FLOOR if is_logarithmic else None)
        y = rows["file"].map(files.index)
        legend += panel.plot(x, y, **look | {"linestyle": ""}, markersize=5, mfc="none")
        missing.mark(panel, x, y, counts_of(rows, column))
    if (own := canvas.reference_column(summary, column)) is not None:
        floors = summary.groupby("file", sort=False)[own].max().clip(_FLOOR)
        panel.barh(np.arange(len(files)), floors - _FLOOR, 0.8, left=_FLOOR, color=canvas.UNRESOLVED)
        legend.append(canvas.unresolved_patch())
    panel.set(
        xscale="log" if is_logarithmic and summary[column].notna().any() else "linear",
        ylim=(len(files) - 0.5, -0.5),
    )
    panel.set_yticks(range(len(files)), map(names.plain, files))
    panel.minorticks_off()
    title = "Each method on each file" + f" (smaller values are drawn at {_FLOOR:g})" * bool(
        (summary[column].abs() < _FLOOR).any()
    )
    return canvas.finish(figure, axes, title, (names.metric(column), ""), legend)


def along_removal(summary: pd.DataFrame, series: Sequence[str] = ()) -> Figure:
    """The error against the removed edges, with a panel for each of the first files."""
    files = list(summary.groupby("file", sort=False))[:_MOST_PANELS]
    n_columns = min(len(files), 3)
    figure, axes = canvas.panels(-(-len(files) // n_columns), n_columns, (2.1, 1.6), sharex=False)
    legend = {}
    for panel in axes.flat[len(files) :]:
        panel.set_visible(False)
    for panel, (file, rows) in zip(axes.flat, files, strict=False):
        panel.set_title(names.plain(file))
        lines = rows.groupby(["criterion", *series], sort=False, dropna=False)
        for index, ((criterion, *values), steps) in enumerate(lines):
            label = ", ".join([names.criterion(criterion), *map(names.plain, values)])
            (legend[label],) = panel.plot(
                steps["removed"], steps["l1_error"], label=label, **canvas.look(index), markevery=0.2
            )
    return canvas.finish(
        figure, axes, "Edge removal on each file", ("removed edges", names.ERROR_LABEL), list(legend.values())
    )
