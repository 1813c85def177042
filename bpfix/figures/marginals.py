"""A model's marginals, drawn on its graph."""

from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bpfix.arrays import Floats, Ints
from bpfix.errors import BpfixError
from bpfix.figures import canvas
from bpfix.files import StrPath
from bpfix.inference.result import Result
from bpfix.model import IsingModel

MOST_NODES, MOST_EDGES = 20_000, 100_000
_LABELLED_NODES = 60
_PIVOTS = 40
_USUAL_INCHES = 5.5


def require_drawable(model: IsingModel, path: StrPath) -> None:
    canvas.require_figure_format(path)
    if model.n_nodes > MOST_NODES or model.n_edges > MOST_EDGES:
        raise BpfixError(
            f"a picture holds up to {MOST_NODES:,} nodes and {MOST_EDGES:,} edges, and this is an {model}"
        )


def draw(result: Result, title: str = "") -> Figure:
    with canvas.style():
        figure, axes = canvas.panels(1, 1, (_USUAL_INCHES, _USUAL_INCHES), colour_bar=True)
        nodes, legend = draw_graph(
            axes[0, 0], result.model, result.marginals, result.removed_edges, _USUAL_INCHES
        )
        canvas.add_colour_bar(figure, axes, nodes, "P(x = +1)")
        return canvas.finish(figure, axes, title, ("", ""), legend)


def draw_graph(
    panel: Axes, model: IsingModel, marginals: Floats, removed_edges: Ints, inches: float
) -> tuple[PathCollection, list[Line2D]]:
    """Nodes coloured by P(+1). Kept edges show their sign and strength, over the faint removed ones."""
    points, removed = _layout(model), np.isin(np.arange(model.n_edges), removed_edges)
    size = inches / _USUAL_INCHES
    scale = min(1.0, 8 * size / np.sqrt(model.n_nodes))
    widths = scale * (0.7 + 1.8 * np.abs(model.couplings) / np.abs(model.couplings).max(initial=1e-300))
    legend = []
    for label, chosen, colour, dashes, width in (
        ("removed", removed, "0.75", "dashed", np.full(model.n_edges, 0.6 * scale)),
        ("attractive", ~removed & (model.couplings >= 0), "0.15", "solid", widths),
        ("repulsive", ~removed & (model.couplings < 0), canvas.ORANGE, "solid", widths),
    ):
        if chosen.any():
            segments = list(points[model.edges[chosen]])
            panel.add_collection(
                LineCollection(segments, colors=colour, linewidths=width[chosen], linestyles=dashes)
            )
            legend.append(Line2D([], [], color=colour, ls=dashes, label=f"{label} edge"))
    look: Any = {"cmap": "RdBu_r", "vmin": 0, "vmax": 1, "edgecolors": "0.2", "linewidths": 0.5 * scale}
    area = size**2 * min(260, 15_000 / model.n_nodes / (1 + 2 * removed.any()))  # or they hide the edges
    nodes = panel.scatter(points[:, 0], points[:, 1], c=marginals, s=area, zorder=3, **look)
    for name, point in zip(
        model.labels, points if model.n_nodes <= _LABELLED_NODES * size**2 else [], strict=False
    ):
        place: Any = {"xytext": (0, 2 + 8 * size), "textcoords": "offset points", "ha": "center"}
        panel.annotate(str(name)[:20], point, parse_math=False, zorder=4, **place)
    panel.set_axis_off()
    panel.margins(0.07)
    return nodes, legend


def _layout(model: IsingModel) -> Floats:
    """Components side by side, largest first, each with an area in proportion to its nodes."""
    graph = nx.empty_graph(model.n_nodes)
    graph.add_edges_from(model.edges.tolist())
    points, row_width = np.empty((model.n_nodes, 2)), 1.5 * np.sqrt(model.n_nodes)
    x = y = row_height = 0.0
    for component in sorted(map(sorted, nx.connected_components(graph)), key=len, reverse=True):
        side = np.sqrt(len(component))
        if x + side > row_width:
            x, y, row_height = 0.0, y + row_height, 0.0
        unit = (
            _embed(nx.Graph(graph.subgraph(component)), component) if len(component) > 1 else np.zeros((1, 2))
        )
        points[component] = (x, -y - side) + side * (0.5 + 0.42 * nx.rescale_layout(unit))
        x, row_height = x + side, max(row_height, side)
    return points


def _embed(graph: nx.Graph, nodes: list[int]) -> Floats:
    """Points about as far apart as in the graph; for large ones by pivot MDS (Brandes and Pich 2006)."""
    if len(nodes) <= 150:
        positions = nx.kamada_kawai_layout(graph)
        return np.array([positions[node] for node in nodes])
    distances, pivot = [], nodes[0]
    for _ in range(_PIVOTS):
        lengths = nx.single_source_shortest_path_length(graph, pivot)
        distances.append([lengths[node] for node in nodes])
        pivot = nodes[np.min(distances, axis=0).argmax()]
    squares = np.square(distances, dtype=float).T
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1, keepdims=True) + squares.mean()
    return np.linalg.svd(centred, full_matrices=False)[0][:, :2]
