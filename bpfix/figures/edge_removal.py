"""The paper's figures. Each function takes the summary rows of one graph and one coupling class."""

import itertools
import string
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from bpfix.arrays import Floats
from bpfix.counts import counts_of
from bpfix.figures import canvas, missing, names

_FIELD = ["field_class", "field_max"]
_PAPERS_CRITERIA = ["bethe_opt", "chow_liu"]  # these keep the paper's colours
_TOPS = {"l1_error": 0.8, "converged": 1.0}  # of the colour scale; otherwise the largest value
_LABELS = {"l1_error": names.ERROR_LABEL, "log_z_error": "error of log Z, converged runs only (grey: none)"}
_PUBLISHED: dict[str, Any] = {"linestyle": "", "marker": "o", "markerfacecolor": "white", "mew": 0.8}
_CLEAR = 2  # standard errors by which a removal count must beat both ends to be traced


def best_count(steps: pd.DataFrame) -> float:
    """The best number of edges to remove: the middle of those within a standard error of the best."""
    best = steps.loc[steps["l1_error"].idxmin()]
    as_good = steps["l1_error"] <= best["l1_error"] + np.nan_to_num(best["l1_error_sem"])
    return float(steps.loc[as_good, "removed"].median())


def _channel(steps: pd.DataFrame) -> float:
    """The best count where it clearly beats both the whole graph and the tree, and else NaN."""
    errors = steps.sort_values("removed")["l1_error"].to_numpy()
    best = steps.loc[steps["l1_error"].idxmin()]
    noise = _CLEAR * np.nan_to_num(best["l1_error_sem"]) + best.get("reference_error", 0)
    return best_count(steps) if best["l1_error"] + noise < min(errors[0], errors[-1]) else np.nan


def heatmaps(rows: pd.DataFrame, column: str = "l1_error", cmap: str = "viridis") -> Figure:
    """Fig. 1 and 3: a row per field and a column per criterion, with the channel of best counts traced."""
    fields, criteria = list(rows.groupby(_FIELD)), rows["criterion"].unique()
    figure, axes = canvas.panels(len(fields), len(criteria), colour_bar=True)
    top = _TOPS.get(column) or max(rows[column].fillna(0).max(), 1e-12)
    bottom = min(rows[column].fillna(0).min(), 0)
    legend: dict[str, Artist] = {}
    cells = zip(
        axes.flat, itertools.product(fields, criteria), itertools.cycle(string.ascii_lowercase), strict=False
    )
    for panel, ((field, with_field), criterion), letter in cells:
        part = with_field[with_field["criterion"] == criterion]
        values = part.pivot(index="removed", columns="coupling_max", values=column)
        couplings, counts = values.columns.to_numpy(float), values.index.to_numpy(float)
        panel.set_facecolor("0.8")
        # As one picture: drawn cell by cell, a PDF shows seams between them.
        edges = _cell_edges(couplings, 0.05), _cell_edges(counts, 0.5)
        mesh = panel.pcolormesh(
            *edges, values, vmin=bottom, vmax=top, cmap=cmap, rasterized=True, antialiased=False
        )
        channel = [_channel(steps) for _, steps in part.groupby("coupling_max")]
        outline = [withStroke(linewidth=2, foreground="black")]
        label = f"best count by {names.L1} error, where it beats both ends"
        (trace,) = panel.plot(
            couplings, channel, ".-", color="white", markersize=3, lw=0.9, path_effects=outline, label=label
        )
        legend |= {"trace": trace} if np.isfinite(channel).any() else {}
        if (own := canvas.reference_column(part, column)) is not None and (part[column] < part[own]).any():
            below = part[part[column] < part[own]]
            marks = {"marker": "x", "color": "0.65", "markersize": 3, "mew": 0.7, "ls": ""}
            label = "below the reference's error"
            (legend["reference"],) = panel.plot(below["coupling_max"], below["removed"], label=label, **marks)
        missing.mark(panel, part["coupling_max"], part["removed"], counts_of(part, column), missing.DOT)
        panel.set_title(f"({letter}) {names.criterion(criterion)}, {names.fields(*field)}")
        panel.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        if len(couplings) < 5:
            panel.set_xticks(couplings, [f"{coupling:g}" for coupling in couplings])
    label = _LABELS.get(column) or names.metric(column)
    canvas.add_colour_bar(figure, axes, mesh, label, "max" if rows[column].max() > top else "neither")
    return canvas.finish(
        figure, axes, names.ensemble(rows), (names.COUPLING_LABEL, "removed edges"), list(legend.values())
    )


def curves(rows: pd.DataFrame, published: pd.DataFrame | None = None) -> Figure:
    """Fig. 2 and 4: each criterion's spanning tree against BP on the original model, a panel per field."""
    fields, criteria = list(rows.groupby(_FIELD)), list(rows["criterion"].unique())
    figure, axes = canvas.panels(1, len(fields))
    ranked = list(dict.fromkeys([*_PAPERS_CRITERIA, *criteria]))
    lines = [("BP, original model", 0, criteria[0], 0)]
    lines += [
        (f"{names.criterion(name)} tree", 1 + ranked.index(name), name, rows["removed"].max())
        for name in criteria
    ]
    legend: dict[object, Artist] = {}
    notes: dict[object, Artist] = {}
    for panel, (field, with_field) in zip(axes.flat, fields, strict=True):
        for label, index, criterion, removed in lines:
            ours = with_field[(with_field["criterion"] == criterion) & (with_field["removed"] == removed)]
            look = canvas.look(index)
            theirs = _published_for(ours, published)
            if len(theirs):  # then only the published points have markers
                del look["marker"]
                notes["published"] = Line2D([], [], color="0.3", label="published", **_PUBLISHED)
            legend[index] = canvas.curve_with_band(panel, ours, "l1_error", label=label, **look)
            panel.plot(theirs["coupling_max"], theirs["l1_error"], color=look["color"], **_PUBLISHED)
        canvas.mark_reference(panel, with_field, "l1_error", notes)
        panel.set(title=names.fields(*field), ylim=(0, max(1.0, rows["l1_error"].max()) * 1.02))
    title = f"{names.ensemble(rows)} (bands: ±1 standard error)"
    return canvas.finish(
        figure, axes, title, (names.COUPLING_LABEL, names.ERROR_LABEL), [*legend.values(), *notes.values()]
    )


def _published_for(ours: pd.DataFrame, published: pd.DataFrame | None) -> pd.DataFrame:
    if published is None:
        return ours[:0]
    keys = ["graph", "coupling_class", "field_max", "coupling_max", "removed"]
    keys += ["criterion"] * bool(ours["removed"].max())  # with nothing removed, it does not matter
    return published.merge(ours[keys].astype({"removed": float}))


def _cell_edges(centres: Floats, lone_half_width: float) -> Floats:
    if len(centres) == 1:
        return centres[0] + np.array([-1, 1]) * lone_half_width
    padded = np.pad(centres, 1, mode="reflect", reflect_type="odd")
    return (padded[1:] + padded[:-1]) / 2
