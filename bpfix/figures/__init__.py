"""Tables in, matplotlib figures out. Nothing here computes an answer."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from bpfix.figures import edge_removal, methods
from bpfix.figures.canvas import save, save_as, style

__all__ = ["draw_all", "edge_removal", "methods", "save", "save_as", "style"]

_PAPER_NUMBERS = {"attractive": ("fig1_", "fig2_"), "general": ("fig3_", "fig4_")}


def draw_all(summary: pd.DataFrame, published: pd.DataFrame | None = None) -> list[tuple[str, Figure]]:
    """Every figure of a run, each with its file's stem."""
    with style():
        return list(_edge_removal(summary, published) if "criterion" in summary else _methods(summary))


def _edge_removal(summary: pd.DataFrame, published: pd.DataFrame | None) -> Iterator[tuple[str, Figure]]:
    for (graph, coupling_class), rows in summary.groupby(["graph", "coupling_class"]):
        name = f"{graph}_{coupling_class}" if summary["graph"].nunique() > 1 else coupling_class
        numbers = _PAPER_NUMBERS.get(name, ("", "")) if graph == "complete10" else ("", "")
        yield f"{numbers[0]}{name}_heatmaps", edge_removal.heatmaps(rows)
        yield f"{numbers[1]}{name}_curves", edge_removal.curves(rows, published)
        yield f"{name}_log_z_error", edge_removal.heatmaps(rows, "log_z_error")
        yield f"{name}_convergence", edge_removal.heatmaps(rows, "converged")


def _methods(summary: pd.DataFrame) -> Iterator[tuple[str, Figure]]:
    yield "marginal_error", methods.against_coupling(summary)
    yield "log_z_error", methods.against_coupling(summary, "log_z_error")
    yield "error_against_time", methods.against_time(summary)
    for graph, rows in summary.groupby("graph"):
        if shape := methods.grid_shape(graph, len(rows["node_errors"].iloc[0])):
            yield f"node_errors_{graph}", methods.node_maps(rows, shape)
