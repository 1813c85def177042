"""Figures that compare methods. Each function takes the summary of a `compare_methods` run."""

import itertools
import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from bpfix.counts import counts_of, shortfall
from bpfix.figures import canvas, missing, names

_LOOKS = {
    "bp": ("loopy BP", canvas.RED, "o"),
    "convex": ("convex BP", canvas.ORANGE, "s"),
    "trw": ("tree-reweighted BP", canvas.SKY, "P"),
    "bethe_opt_tree": ("BETHE-OPT tree", canvas.BLUE, "^"),
    "chow_liu_tree": ("CHOW-LIU tree", canvas.GREEN, "v"),
    "prune": ("automatic pruning", canvas.PINK, "D"),
    "repair": ("repair", canvas.BLACK, "*"),
    "residual_bp": ("residual BP", "#CC6677", "8"),
    "kikuchi": ("Kikuchi", "#44AA99", "h"),
    "mean_field": ("mean field", "#777777", "d"),
    "tap": ("TAP", "#AA4499", "H"),
    "gibbs": ("Gibbs", "#999933", "<"),
    "tempering": ("tempering", "#332288", ">"),
    "compressed": ("compressed", "#117733", "p"),
    "auto": ("auto (the default)", "#882255", "X"),
}
_SPARE_COLOURS = ("#661100", "#6699CC", "#DDCC77", "#444444")  # for methods that are not listed above
_FLOOR = 1e-5  # smaller errors are off the logarithmic axes
_FAR_APART = 30  # methods whose largest errors differ by this factor get a logarithmic axis
_GRID = re.compile(r"grid(\d+)x(\d+)")


def against_coupling(summary: pd.DataFrame, column: str = "l1_error") -> Figure:
    """An error against the coupling: a row per graph, a column per coupling class and field."""
    graphs = summary["graph"].unique()
    settings = list(summary.groupby(["coupling_class", "field_class", "field_max"]))
    figure, axes = canvas.panels(len(graphs), len(settings), (2.1, 1.7), sharey="row")
    legend: dict[str, Any] = {}
    worst = summary.groupby("method")[column].max()
    is_signed = (summary[column] < -_FLOOR).any()
    far_apart = bool(worst.max() > _FAR_APART * worst.min() and not is_signed)
    for panel, (graph, ((coupling_class, *field), rows)) in zip(
        axes.flat, itertools.product(graphs, settings), strict=True
    ):
        rows = rows[rows["graph"] == graph]
        for method, part in rows.groupby("method", sort=False):
            legend[method] = canvas.curve_with_band(panel, part, column, **look_of(summary, method))
        canvas.mark_reference(panel, rows, column, legend)
        top = max(summary.loc[summary["graph"] == graph, column].fillna(0).max(), 10 * _FLOOR)
        if far_apart:
            panel.set_ylim(_FLOOR, 2 * top)
            panel.set_yscale("log")
        elif not is_signed:
            panel.set_ylim(0, 1.1 * top)
        panel.minorticks_off()
        panel.set_title(
            f"{names.graph_name(graph).title}\n{names.couplings(coupling_class)}, {names.fields(*field)}"
        )
    title = "Mean of each method (bands: ±1 standard error)"
    title += f"; values below {_FLOOR:g} are off the axis" * far_apart
    return canvas.finish(
        figure, axes, title, (names.COUPLING_LABEL, names.metric(column)), list(legend.values())
    )


def against_time(summary: pd.DataFrame) -> Figure:
    """Each method's error against its time for one model, both as means over the sweep."""
    graphs = summary.groupby("graph", sort=False)
    figure, axes = canvas.panels(1, graphs.ngroups, (2.8, 2.4))
    legend = {}
    for panel, (graph, rows) in zip(axes.flat, graphs, strict=True):
        for method, part in rows.groupby("method", sort=False):
            if part["l1_error"].isna().all():
                continue
            x, y = [1000 * part["seconds"].mean()], [max(part["l1_error"].mean(), _FLOOR)]
            look = look_of(summary, method) | {"linestyle": ""}
            (legend[method],) = panel.plot(x, y, **look, markersize=7, mfc="none")
            missing.mark(panel, x, y, counts_of(part, "l1_error").agg(["sum"]))
        panel.set(xscale="log", yscale="log")
        panel.minorticks_off()
        panel.set_title(names.graph_name(graph).title)
    labels = "milliseconds per model", names.ERROR_LABEL
    for set_limits, limits in ((panel.set_xlim, panel.get_xlim()), (panel.set_ylim, panel.get_ylim())):
        low, high = np.log10(limits)
        if high - low < 2:  # whole decades, so that there are ticks to read
            set_limits(10 ** (np.floor(low) - 0.15), 10 ** (np.ceil(high) + 0.15))
    floored = summary.groupby(["graph", "method"])["l1_error"].mean().min() < _FLOOR
    title = "Error against time, with all runs of BP" + f" (smaller errors are drawn at {_FLOOR:g})" * bool(
        floored
    )
    return canvas.finish(figure, axes, title, labels, list(legend.values()))


def grid_shape(graph: str, n_nodes: int) -> tuple[int, int] | None:
    match = _GRID.fullmatch(graph)
    return (int(match[1]), int(match[2])) if match and int(match[1]) * int(match[2]) == n_nodes else None


def node_maps(rows: pd.DataFrame, shape: tuple[int, int]) -> Figure:
    """The mean error of each node of one grid: a row per method, a column per coupling class and coupling."""
    couplings = np.sort(rows["coupling_max"].unique())
    shown = np.unique(couplings[[(len(couplings) - 1) // 4, (len(couplings) - 1) // 2, -1]])
    methods = rows["method"].unique()
    settings = list(itertools.product(rows["coupling_class"].unique(), shown))
    keys = ["method", "coupling_class", "coupling_max"]
    counts = counts_of(rows.set_index(keys), "node_errors").groupby(keys).sum()
    answered = rows[rows["coupling_max"].isin(shown) & rows["l1_error"].notna()]
    maps = {
        key: np.mean(list(errors), axis=0).reshape(shape)
        for key, errors in answered.groupby(keys)["node_errors"]
    }
    norm = PowerNorm(0.5, 0, max([_FLOOR, *(errors.max() for errors in maps.values())]))
    figure, axes = canvas.panels(
        len(methods), len(settings), (1.15, 1.15), colour_bar=True, sharex=False, sharey=False
    )
    for panel, (method, (coupling_class, coupling)) in zip(
        axes.flat, itertools.product(methods, settings), strict=True
    ):
        key = method, coupling_class, coupling
        errors = maps.get(key, np.full(shape, np.nan))
        image = panel.imshow(errors, norm=norm, interpolation="none")
        panel.set(xticks=[], yticks=[], frame_on=False)
        setting = f"{names.couplings(coupling_class)}, {names.J_HAT} = {coupling:g}"
        mean = f"mean {errors.mean():.2g}" if key in maps else "no answer"
        lines = look_of(rows, method)["label"], setting, mean, shortfall(*counts.loc[key])
        panel.set_title("\n".join(filter(None, lines)), fontsize=7)
    canvas.add_colour_bar(figure, axes, image, f"{names.L1} error of a node's belief")
    title = f"Error of each node of the {names.graph_name(rows['graph'].iloc[0]).title}, over all fields"
    return canvas.finish(figure, axes, title, ("", ""))


def look_of(summary: pd.DataFrame, method: str) -> dict[str, Any]:
    position = list(summary["method"].unique()).index(method)
    spare = names.function_name(method), _SPARE_COLOURS[position % 4], "+x12"[position % 4]
    label, colour, marker = _LOOKS.get(method, spare)
    return canvas.look(position) | {"label": label, "color": colour, "marker": marker}
