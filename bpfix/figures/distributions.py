"""A factor graph's marginals: a bar for each state or, where those are too many, a row of shades per node."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bpfix.figures import canvas
from bpfix.files import StrPath
from bpfix.inference.result import Result
from bpfix.model import FactorGraph

_MOST_LINES = 480  # one for each node and each state
_USUAL_LINES, _MOST_COLUMNS = 24, 6  # of a column, and of the figure
_LINE_INCHES, _COLUMN_INCHES = 0.19, 2.7
_LETTERS = 16  # of a state's name, and twice as many of a label
_LEFT, _RIGHT = -1.15, 1.35  # a bar runs from 0 to 1, between its name and its number
_LABELLED_NODES = 60
_OBSERVED = "0.6"


def require_drawable(_: FactorGraph, path: StrPath) -> None:
    canvas.require_figure_format(path)


def draw(result: Result, title: str = "") -> Figure:
    n_lines = result.model.n_nodes + result.model.n_states.sum()
    with canvas.style():
        return _as_bars(result, n_lines, title) if n_lines <= _MOST_LINES else _as_shades(result, title)


def _as_bars(result: Result, n_lines: int, title: str) -> Figure:
    lines = 1 + result.model.n_states
    n_columns = min(math.ceil(math.sqrt(n_lines / _USUAL_LINES)), _MOST_COLUMNS)
    column_of = (np.cumsum(lines) - lines) * n_columns // n_lines
    height = np.bincount(column_of, lines).max()
    size = (_COLUMN_INCHES, _LINE_INCHES * height)
    figure, axes = canvas.panels(1, column_of.max() + 1, size)
    for column, panel in enumerate(axes[0]):
        line = 0
        for node in np.flatnonzero(column_of == column).tolist():
            _draw_node(panel, result, node, line)
            line += lines[node]
        panel.set(xlim=(_LEFT, _RIGHT), ylim=(height - 0.5, -0.5))
        panel.set_axis_off()
    return canvas.finish(figure, axes, title, ("", ""))


def _draw_node(panel: Axes, result: Result, node: int, first_line: int) -> None:
    model = result.model
    names, is_observed = model.state_names[node], model.observed[node] >= 0
    chances, lines = result.marginals[node, : len(names)], first_line + 1 + np.arange(len(names))
    heading = _shortened(model.labels[node], 2 * _LETTERS) + " (observed)" * bool(is_observed)
    panel.text(_LEFT, first_line, heading, weight="bold", va="center", parse_math=False)
    panel.barh(lines, 1, height=0.7, color=canvas.UNRESOLVED)
    panel.barh(lines, chances, height=0.7, color=_OBSERVED if is_observed else canvas.BLUE)
    for line, name, chance in zip(lines.tolist(), names, chances, strict=True):
        panel.text(-0.04, line, _shortened(name, _LETTERS), ha="right", va="center", parse_math=False)
        panel.text(1.04, line, f"{chance:.3f}", va="center")


def _shortened(name: object, most: int) -> str:
    text = str(name)
    return text if len(text) <= most else text[: most - 1] + "…"


def _as_shades(result: Result, title: str) -> Figure:
    model = result.model
    is_padding = np.arange(result.marginals.shape[1]) >= model.n_states[:, None]
    is_labelled = model.n_nodes <= _LABELLED_NODES
    figure, axes = canvas.panels(1, 1, (5.5, 8.0), colour_bar=True, is_automatic=True)
    shades = np.ma.array(result.marginals, mask=is_padding)
    image = axes[0, 0].imshow(shades, cmap="viridis", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    axes[0, 0].grid(False)
    axes[0, 0].locator_params(integer=True)
    if is_labelled:
        labels = [_shortened(label, _LETTERS) for label in model.labels]
        axes[0, 0].set_yticks(range(model.n_nodes), labels, parse_math=False)
    canvas.add_colour_bar(figure, axes, image, "probability")
    return canvas.finish(
        figure, axes, title, ("number of the state", "node" if is_labelled else "number of the node")
    )
