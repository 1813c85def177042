"""Marks on the means that some models are missing from, and the legend's entry for those marks."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from bpfix.counts import shortfall

RING: dict[str, Any] = {"marker": "o", "markersize": 11, "mfc": "none", "mec": "0.25", "mew": 0.6}
DOT: dict[str, Any] = {"marker": "o", "markersize": 2.2, "mfc": "tomato", "mew": 0}  # on a map


class _Marks(Line2D):
    fewest: tuple[float, float]  # of the marked means: its models, and those that were asked for


def mark(panel: Axes, x: ArrayLike, y: ArrayLike, counts: pd.DataFrame, look: dict[str, Any] = RING) -> None:
    """Mark the points that lack models, by their `counts_of`. A mean of none is not drawn at all."""
    is_short = ((counts["n"] > 0) & (counts["n"] < counts["asked"])).to_numpy()
    if is_short.any():
        marks = _Marks(np.asarray(x)[is_short], np.asarray(y)[is_short], linestyle="", **look)
        marks.fewest = min(counts[is_short].itertuples(index=False), key=_share)
        panel.add_line(marks)


def legend_entries(axes: np.ndarray) -> list[Line2D]:
    """One entry if any panel has marks, and else none."""
    drawn = [line for panel in axes.flat for line in panel.lines if isinstance(line, _Marks)]
    if not drawn:
        return []
    worst = min(drawn, key=lambda marks: _share(marks.fewest))
    worst.set_label(f"mean over as few as {shortfall(*worst.fewest)}")
    return [worst]


def _share(counts: tuple[float, float]) -> float:
    n, asked = counts
    return n / asked
