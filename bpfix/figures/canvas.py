"""What all figures share: style, panel grids, labels and saving."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import Bbox

from bpfix.counts import counts_of
from bpfix.errors import BpfixError
from bpfix.figures import missing
from bpfix.files import StrPath, writing

STYLE = Path(__file__).with_name("bpfix.mplstyle")
# Okabe and Ito's colours, which readers with any colour vision can tell apart.
BLUE = "#0072B2"
GREEN = "#009E73"
RED = "#D55E00"
ORANGE = "#E69F00"
PINK = "#CC79A7"
SKY = "#56B4E9"
BLACK = "#000000"
UNRESOLVED = "0.88"  # the grey over what lies below the reference's own error
_COLOURS = (RED, BLUE, GREEN, ORANGE, PINK, SKY, BLACK)
_DASHES = ("solid", "dashed", "dashdot", "dotted")
_MARKERS = "o^vsDP*Xh"
_FILE_SETTINGS: Any = {"pdf.fonttype": 42, "svg.hashsalt": "bpfix"}  # TrueType fonts, as journals ask
_NO_DATES: dict[str, dict[str, Any]] = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}, ".png": {}}

_ONE_COLUMN = 4.5  # inches; a narrower figure gets the smallest type
_SMALLEST_TYPE = 7  # points, as journals ask
_TYPE_SIZES = ["font.size", "legend.fontsize", "figure.titlesize", "figure.labelsize"]
_TYPE_SIZES += ["axes.titlesize", "axes.labelsize", "xtick.labelsize", "ytick.labelsize"]
_SHRINKAGE, _NARROWEST_PANEL = 0.48, 0.95  # of a panel's usual width, and in inches, before a row is folded
_GLUE = "\N{NO-BREAK SPACE}"  # keeps a short bracket on one line
_SHORT_TITLE = 50  # characters; such a title is broken at its comma
_LETTER = 0.6 / 72  # the mean width of a character, in inches per point


class Page(NamedTuple):
    """What a figure is laid out for."""

    width: float | None = None  # inches; by default, whatever the panels need
    has_titles: bool = True


ANY_PAGE = Page()
_page: ContextVar[Page] = ContextVar("page", default=ANY_PAGE)


@contextmanager
def style(*more: Any, page: Page = ANY_PAGE) -> Iterator[None]:
    """A context with the project's style, then any matplotlib styles or dicts of rcParams on top."""
    small = dict.fromkeys(_TYPE_SIZES, _SMALLEST_TYPE + (page.width >= _ONE_COLUMN)) if page.width else {}
    thin = (
        {"lines.linewidth": 1.0, "lines.markersize": 2.5} if page.width and page.width < _ONE_COLUMN else {}
    )
    token = _page.set(page)
    try:
        with matplotlib.style.context([STYLE, small | thin, *more]):
            yield
    finally:
        _page.reset(token)


def look(index: int) -> dict[str, Any]:
    """A series' colour, dashes and marker, so that it can be told apart in grey too."""
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "marker": _MARKERS[index % len(_MARKERS)],
    }


def panels(
    n_rows: int,
    n_columns: int,
    size: tuple[float, float] = (3.0, 2.3),
    colour_bar: bool = False,
    is_automatic: bool = False,
    **sharing: Any,
) -> tuple[Figure, np.ndarray]:
    """Panels of `size` inches, with room for a title above and a legend below.

    The margins are fixed where they can be, since automatic layout triples the time to draw a figure.
    """
    sharing = {"sharex": True, "sharey": True} | sharing
    if _page.get().width or is_automatic:
        return _fitted_panels(n_rows, n_columns, size, colour_bar, sharing)
    left, right, bottom, top, gap = 0.75, 0.95 if colour_bar else 0.2, 0.95, 0.75, (0.25, 0.62)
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
    return figure, figure.subplots(n_rows, n_columns, squeeze=False, gridspec_kw=margins | spacing, **sharing)


def _fitted_panels(
    n_rows: int, n_columns: int, size: tuple[float, float], colour_bar: bool, sharing: dict[str, Any]
) -> tuple[Figure, np.ndarray]:
    """A row that does not fit the page is folded into several."""
    width = _page.get().width or n_columns * size[0] + 2
    most = max(int(width / max(_SHRINKAGE * size[0], _NARROWEST_PANEL)), 1)
    across = max(count for count in range(1, most + 1) if n_columns % count == 0)
    down = n_rows * n_columns // across
    scale = 1 if down * across == 1 else np.clip((width - 0.6) / across / size[0], _SHRINKAGE, 1)
    panel_height = scale * size[1]
    figure = Figure(
        figsize=(width, down * (panel_height + 0.35) + 1.0 + 0.5 * colour_bar), layout="constrained"
    )
    return figure, figure.subplots(down, across, squeeze=False, **sharing).reshape(n_rows, n_columns)


def finish(
    figure: Figure, axes: np.ndarray, title: str, labels: tuple[str, str], legend: Sequence[Artist] = ()
) -> Figure:
    """Add the title, the x and y labels of the outer panels, and a legend."""
    is_fitted, width = figure.get_layout_engine() is not None, figure.get_figwidth()
    if _page.get().has_titles:
        position = {} if is_fitted else {"y": 1 - 0.1 / figure.get_figheight()}
        figure.suptitle(_wrapped(title, width - 0.2, "figure.titlesize"), parse_math=False, **position)
    n_across = axes.flat[0].get_subplotspec().get_gridspec().ncols
    for panel in axes.flat:
        panel.title.set_text(_wrapped(panel.get_title(), (width - 0.55) / n_across, "axes.titlesize"))
        if panel.get_subplotspec().is_last_row():
            panel.set_xlabel(labels[0])
        if panel.get_subplotspec().is_first_col() and labels[1] and not is_fitted:
            panel.set_ylabel(_wrapped(labels[1], 2.3, "axes.labelsize"))
    if is_fitted and labels[1]:
        figure.supylabel(labels[1])
    if entries := [*legend, *missing.legend_entries(axes)]:
        _add_legend(figure, entries)
    return figure


def _add_legend(figure: Figure, handles: Sequence[Artist]) -> None:
    """Add a legend in as many columns as fit. The figure grows if its margin has too little room."""
    type_size = _points("legend.fontsize")
    entry = (max(_length(str(handle.get_label())) for handle in handles) + 7) * _LETTER * type_size
    n_columns = int(np.clip(figure.get_figwidth() / entry, 1, len(handles)))
    is_fitted, height = figure.get_layout_engine() is not None, figure.get_figheight()
    extra = max(-(-len(handles) // n_columns) - 2, 0) * 1.6 * type_size / 72
    figure.set_figheight(height + extra)
    for panel in [] if is_fitted or not extra else figure.axes:
        left, bottom, wide, tall = panel.get_position().bounds
        panel.set_position(
            (left, (bottom * height + extra) / (height + extra), wide, tall * height / (height + extra))
        )
    place: Any = "outside lower center" if is_fitted else "lower center"
    figure.legend(handles=handles, loc=place, ncols=n_columns, columnspacing=1.2)


def _points(type_size: Any) -> float:
    """A style may give a size by name, such as "large"."""
    return FontProperties(size=matplotlib.rcParams[type_size]).get_size_in_points()


def _length(text: str) -> int:
    """The length of a text in characters, where a formula counts as two."""
    return sum(2 if index % 2 else len(part) for index, part in enumerate(text.split("$")))


def _wrapped(text: str, inches: float, type_size: Any) -> str:
    n_letters = max(int(inches / _LETTER / _points(type_size)), 8)
    lines = []
    text = re.sub(r"\[.*?\]|\(.{,30}?\)", lambda bracket: bracket[0].replace(" ", _GLUE), text)
    for line in text.split("\n"):
        lead, comma, rest = line.partition(", ")
        if _length(line) <= n_letters:
            lines.append(line)
        elif comma and max(_length(lead), _length(rest)) <= n_letters and len(line) <= _SHORT_TITLE:
            lines += [lead, rest]
        else:
            lines += textwrap.wrap(line, n_letters + len(line) - _length(line), break_long_words=False)
    return "\n".join(lines).replace(_GLUE, " ")


def add_colour_bar(
    figure: Figure, axes: np.ndarray, mappable: Any, label: str, extend: str = "neither"
) -> None:
    if figure.get_layout_engine():
        below = figure.get_figwidth() < _ONE_COLUMN
        place: dict[str, Any] = {"location": "bottom", "aspect": 35, "pad": 0.02} if below else {"aspect": 30}
        room = figure.get_figwidth() - 0.6 if below else figure.get_figheight() - 1
        figure.colorbar(
            mappable, ax=axes, label=_wrapped(label, room, "axes.labelsize"), extend=extend, **place
        )
        return
    box, inch = Bbox.union([panel.get_position() for panel in axes.flat]), 1 / figure.get_figwidth()
    bar = figure.add_axes((box.x1 + 0.15 * inch, box.y0, 0.13 * inch, box.height))
    room = box.height * figure.get_figheight() + 0.6
    figure.colorbar(mappable, cax=bar, label=_wrapped(label, room, "axes.labelsize"), extend=extend)


def curve_with_band(panel: Axes, rows: pd.DataFrame, column: str, **looks: Any) -> Line2D:
    """`column` against the coupling, with a band of one standard error (bars, for a single point)."""
    rows = rows.sort_values("coupling_max")
    x, y, sem = rows["coupling_max"], rows[column], rows[f"{column}_sem"].fillna(0)
    if len(rows) == 1:
        panel.errorbar(x, y, sem, color=looks["color"])
        looks = {"marker": "s"} | looks
    else:
        panel.fill_between(x, y - sem, y + sem, color=looks["color"], alpha=0.25, linewidth=0)
    missing.mark(panel, x, y, counts_of(rows, column))
    return panel.plot(x, y, markevery=max(len(rows) // 6, 1), **looks)[0]


def reference_column(rows: pd.DataFrame, column: str) -> str | None:
    """The column with the reference's own error in `column`, if that is known and not 0."""
    name = {"l1_error": "reference_error", "log_z_error": "reference_log_z_error"}.get(column)
    return name if name in rows and (rows[name] > 0).any() else None


def unresolved_patch() -> Patch:
    return Patch(color=UNRESOLVED, label="below the reference's error")


def mark_reference(panel: Axes, rows: pd.DataFrame, column: str, legend: dict[Any, Any]) -> None:
    """Shade what lies below the reference's own error."""
    if (own := reference_column(rows, column)) is not None:
        floor = rows.groupby("coupling_max")[own].max()
        x = floor.index if len(floor) > 1 else floor.index[0] + np.array([-0.05, 0.05])
        panel.fill_between(x, 0, floor.to_numpy(), color=UNRESOLVED, linewidth=0, zorder=0)
        legend["reference"] = unresolved_patch()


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
