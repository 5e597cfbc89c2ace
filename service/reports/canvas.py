"""The look that all plots share, and their way to bytes."""

import io
import warnings

import matplotlib.style
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from service.reports.text import exact_percent, n_lines, width, wrapped

# Okabe and Ito's colours, which stay apart under each kind of colour blindness. Shapes and dashes differ too.
BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"
INK, GREY, RULE = "#1d2733", "#5b6775", "#dde2e8"

OTHER_SCRIPTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Bengali", "Noto Sans Thai"),
    *("Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Arial Unicode MS"),
)
INSTALLED = set(font_manager.get_font_names())
NO_FONT = "This server has no font for some letters. The SVG shows them."
LINE_INCHES = 0.19
LETTERS_PER_INCH = 14
DOTS_PER_INCH = 150
KEY_LETTERS = 6
"""The room that a legend's line or marker takes."""
X_LETTERS, Y_LETTERS = 64, 40
"""How many letters fit along each axis of a wide plot."""

STYLE = {
    "text.parse_math": False,  # A name may hold a dollar sign.
    "font.family": ["DejaVu Sans", *(name for name in OTHER_SCRIPTS if name in INSTALLED), "sans-serif"],
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 10,
    "svg.fonttype": "none",  # Text stays text, which the browser sets in any script.
    "svg.hashsalt": "clinlogit",
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-5, 8),
    "axes.formatter.useoffset": False,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "lines.linewidth": 2,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.columnspacing": 1.2,
}
matplotlib.style.use(["default", STYLE])


def sheet(title: str, note: str, size: tuple[float, float] = (7.2, 4.4)) -> Figure:
    """An empty figure of this size in inches, with a heading above it."""
    letters = (size[0] - 0.4) * LETTERS_PER_INCH
    titles, notes = wrapped(title, letters * 0.66), wrapped(note, letters)
    heading = LINE_INCHES * (1.25 * n_lines(titles) + 0.9 * n_lines(notes)) + 0.16
    height, left = size[1] + heading, 0.14 / size[0]
    layout = ConstrainedLayoutEngine(rect=(0, 0, 1, size[1] / height), h_pad=0.08, w_pad=0.12)
    figure = Figure((size[0], height), layout=layout)
    figure.text(left, 1 - 0.12 / height, titles, va="top", size=12, weight="bold")
    below = 0.15 + 1.25 * LINE_INCHES * n_lines(titles)
    figure.text(left, 1 - below / height, notes, va="top", size=9, color=GREY)
    return figure


def plot(title: str, note: str, x: str, y: str, size: tuple[float, float] = (7.2, 4.4)) -> tuple[Figure, Axes]:
    """A `sheet` with one pair of axes, which are named `x` and `y`."""
    figure = sheet(title, note, size)
    return figure, figure.add_subplot(xlabel=wrapped(x, X_LETTERS), ylabel=wrapped(y, Y_LETTERS))


def as_percent(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_formatter(lambda share, _: exact_percent(share))


def legend(figure: Figure, columns: int = 2) -> None:
    """Below the plot, where it hides nothing. Matplotlib drops a label that starts with `_`, so no name comes first."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if labels:
        letters = figure.get_figwidth() * LETTERS_PER_INCH
        n_fitting = int(letters / (max(map(width, labels)) + KEY_LETTERS))
        labels = [wrapped(label, 0.9 * letters - KEY_LETTERS) for label in labels]
        figure.legend(handles, labels, loc="outside lower center", ncols=max(min(columns, n_fitting), 1))


def rendered(figure: Figure, extension: str) -> bytes:
    """As an `svg` or a `png`."""
    # Matplotlib's warnings quote the letters of names and levels, so they must not reach the log.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        content = _saved(figure, extension)
        if extension == "png" and any("missing from font" in str(warning.message) for warning in caught):
            figure.text(0.995, 0.998, NO_FONT, ha="right", va="top", size=6.5, color=GREY)
            content = _saved(figure, extension)
    return content


def _saved(figure: Figure, extension: str) -> bytes:
    file = io.BytesIO()
    unstamped = {"Date": None, "Creator": None} if extension == "svg" else {"Software": None}
    figure.savefig(file, format=extension, dpi=DOTS_PER_INCH, metadata=unstamped)
    return file.getvalue()
