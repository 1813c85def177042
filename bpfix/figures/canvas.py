"""What all figures share: style, panel grids, labels and saving."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from bpfix.errors import BpfixError
from bpfix.files import StrPath, writing

STYLE = Path(__file__).with_name("bpfix.mplstyle")
J_HAT, L1 = r"$\hat{J}$", r"$\ell_1$"
COUPLING_LABEL = f"coupling strength {J_HAT}"
ERROR_LABEL = f"{L1} error of the marginals"
LOG_Z_LABEL = "error of log Z"
# Okabe and Ito's colours, which readers with any colour vision can tell apart.
BLUE = "#0072B2"
GREEN = "#009E73"
RED = "#D55E00"
ORANGE = "#E69F00"
PINK = "#CC79A7"
SKY = "#56B4E9"
BLACK = "#000000"
_FILE_SETTINGS: Any = {"pdf.fonttype": 42, "svg.hashsalt": "bpfix"}  # TrueType fonts, as journals ask
_NO_DATES: dict[str, dict[str, Any]] = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}, ".png": {}}


def style(*more: Any) -> AbstractContextManager[None]:
    """A context with the project's style, then any matplotlib styles or dicts of rcParams on top."""
    return matplotlib.style.context([STYLE, *more])


def panels(
    n_rows: int,
    n_columns: int,
    size: tuple[float, float] = (3.0, 2.3),
    colour_bar: bool = False,
    **sharing: Any,
) -> tuple[Figure, np.ndarray]:
    """Panels of `size` inches, with room for a title above and a legend below.

    The margins are fixed, since automatic layout triples the time to draw a figure.
    """
    left, right, bottom, top, gap = 0.75, 0.95 if colour_bar else 0.2, 0.95, 0.6, (0.25, 0.42)
    width = max(left + right + n_columns * size[0] + (n_columns - 1) * gap[0], 5.6)
    height = bottom + top + n_rows * size[1] + (n_rows - 1) * gap[1]
    figure = Figure(figsize=(width, height))
    margins = {
        "left": left / width,
        "right": 1 - right / width,
        "bottom": bottom / height,
        "top": 1 - top / height,
    }
    spacing = {"wspace": gap[0] / size[0], "hspace": gap[1] / size[1]}
    sharing = {"sharex": True, "sharey": True} | sharing
    return figure, figure.subplots(n_rows, n_columns, squeeze=False, gridspec_kw=margins | spacing, **sharing)


def finish(
    figure: Figure, axes: np.ndarray, title: str, labels: tuple[str, str], legend: Sequence[Line2D] = ()
) -> Figure:
    """Add the title, the x and y labels of the outer panels, and a legend."""
    figure.suptitle(title, y=1 - 0.1 / figure.get_figheight(), parse_math=False)
    for panel in axes[-1]:
        panel.set_xlabel(labels[0])
    for panel in axes[:, 0]:
        panel.set_ylabel(labels[1])
    if legend:
        figure.legend(
            handles=legend, loc="lower center", ncols=min(len(legend), int(figure.get_figwidth() / 1.35))
        )
    return figure


def add_colour_bar(
    figure: Figure, axes: np.ndarray, mappable: Any, label: str, extend: str = "neither"
) -> None:
    box, inch = Bbox.union([panel.get_position() for panel in axes.flat]), 1 / figure.get_figwidth()
    bar = figure.add_axes((box.x1 + 0.15 * inch, box.y0, 0.13 * inch, box.height))
    figure.colorbar(mappable, cax=bar, label=label, extend=extend)


def curve_with_band(panel: Axes, rows: pd.DataFrame, column: str, **look: Any) -> Line2D:
    """`column` against the coupling, with a band of one standard error (bars, for a single point)."""
    rows = rows.sort_values("coupling_max")
    x, y, sem = rows["coupling_max"], rows[column], rows[f"{column}_sem"].fillna(0)
    if len(rows) == 1:
        panel.errorbar(x, y, sem, color=look["color"])
        look = {"marker": "s"} | look
    else:
        panel.fill_between(x, y - sem, y + sem, color=look["color"], alpha=0.25, linewidth=0)
    return panel.plot(x, y, **look)[0]


def field_label(field_max: float) -> str:
    return f"θ ∈ [−{field_max:g}, {field_max:g}]" if field_max else "θ = 0"


def require_figure_format(path: StrPath) -> None:
    if Path(path).suffix.lower() not in _NO_DATES:
        raise BpfixError(f"{path}: a figure's name must end in {', '.join(_NO_DATES)}")


def save_as(figure: Figure, path: StrPath) -> None:
    """Write one file. It carries no date, so an unchanged figure gives an unchanged file."""
    require_figure_format(path)
    suffix = Path(path).suffix.lower()
    with matplotlib.rc_context(_FILE_SETTINGS), writing(path) as temporary:
        figure.savefig(temporary, format=suffix[1:], dpi=170, metadata=_NO_DATES[suffix])


def save(figure: Figure, stem: StrPath) -> None:
    """Write `stem`.pdf and `stem`.png."""
    for suffix in (".pdf", ".png"):
        save_as(figure, f"{stem}{suffix}")
