"""Tables in, matplotlib figures out. Nothing here computes an answer."""

from collections.abc import Iterator, Sequence

import pandas as pd
from matplotlib.figure import Figure

from bpfix.figures import across, edge_removal, files, methods, names
from bpfix.figures.canvas import ANY_PAGE, Page, save, save_as, style

__all__ = ["Page", "draw_across", "draw_all", "edge_removal", "methods", "save", "save_as", "style"]

_PAPER_NUMBERS = {"attractive": ("fig1_", "fig2_"), "general": ("fig3_", "fig4_")}
Drawn = Iterator[tuple[str, Figure]]


def draw_all(
    summary: pd.DataFrame, published: pd.DataFrame | None = None, page: Page = ANY_PAGE
) -> list[tuple[str, Figure]]:
    """Every figure of a run, each with its file's stem. Give `published` only for the paper's run."""
    with style(page=page):
        if "file" in summary:
            return list(_files(summary))
        return list(_edge_removal(summary, published) if "criterion" in summary else _methods(summary))


def draw_across(
    summary: pd.DataFrame, varying: Sequence[str], page: Page = ANY_PAGE
) -> list[tuple[str, Figure]]:
    """The figures of several runs, from a summary with a column `run` and one for each `varying` key."""
    with style(page=page):
        if "file" in summary:
            return list(_files(summary, varying))
        drawn = [
            (f"{column}_across_runs", across.across_runs(summary, varying, column))
            for column in _columns(summary)
        ]
        if "criterion" in summary and summary.groupby("graph")["run"].nunique().max() == 1:
            drawn += _sizes(summary)
        return drawn


def _columns(summary: pd.DataFrame) -> list[str]:
    return ["l1_error", "log_z_error", *names.further_metrics(summary)]


def _edge_removal(summary: pd.DataFrame, published: pd.DataFrame | None) -> Drawn:
    for (graph, coupling_class), rows in summary.groupby(["graph", "coupling_class"]):
        name = f"{graph}_{coupling_class}" if summary["graph"].nunique() > 1 else coupling_class
        is_the_papers = published is not None and graph in set(published["graph"])
        numbers = _PAPER_NUMBERS.get(name, ("", "")) if is_the_papers else ("", "")
        yield f"{numbers[0]}{name}_heatmaps", edge_removal.heatmaps(rows)
        yield f"{numbers[1]}{name}_curves", edge_removal.curves(rows, published)
        yield f"{name}_convergence", edge_removal.heatmaps(rows, "converged")
        for column in _columns(summary)[1:]:
            yield f"{name}_{column}", edge_removal.heatmaps(rows, column)
    yield from _sizes(summary)


def _sizes(summary: pd.DataFrame) -> Drawn:
    if across.has_sizes(summary):
        for criterion, rows in summary.groupby("criterion", sort=False):
            yield f"{criterion}_against_size", across.against_size(rows)


def _methods(summary: pd.DataFrame) -> Drawn:
    yield "marginal_error", methods.against_coupling(summary)
    for column in _columns(summary)[1:]:
        yield column, methods.against_coupling(summary, column)
    yield "error_against_time", methods.against_time(summary)
    for graph, rows in summary.groupby("graph"):
        if shape := methods.grid_shape(graph, len(rows["node_errors"].iloc[0])):
            yield f"node_errors_{graph}", methods.node_maps(rows, shape)


def _files(summary: pd.DataFrame, series: Sequence[str] = ()) -> Drawn:
    if "criterion" in summary:
        yield "error_along_removal", files.along_removal(summary, series)
        return
    for column in (*_columns(summary), "seconds"):
        yield f"{column}_by_file", files.by_file(summary, column, series)
    if not series:
        yield "error_against_time", methods.against_time(summary.assign(graph="all files"))
