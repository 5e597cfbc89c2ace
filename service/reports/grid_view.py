"""What the plots over a model's inputs share: their axes, the patients on them, and the note on what is held."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from service.errors import Unusable, shown
from service.modeling.data.cohort import Cohort
from service.modeling.design.inputs import Categorical, Input
from service.modeling.explore.surfaces import Grid, Slice, grid_of, leading_predictors, probability_surface
from service.modeling.spec.model import Model
from service.reports.canvas import INK, X_LETTERS, Y_LETTERS
from service.reports.names import event_of, label_of, name_of, value_of
from service.reports.rare_levels import common_levels
from service.reports.text import figure, joined, sentences, width, wrapped
from service.stats.arrays import Floats, Ints

MOST_LEVELS = 50
MOST_DOTS = 500
"""Of each outcome."""
JITTER = 0.3
DOTS = ({"marker": "o", "mfc": "white", "mec": INK}, {"marker": "^", "mfc": INK, "mec": "white"})
DOT_MARGIN = 0.09
"""Over one input, the patients lie in strips of this share of the risk axis, above it and below."""
LEVEL_LETTERS = 24
SHORTEST_LINE = 8
"""Names of levels are slanted where they would have to wrap into lines shorter than this."""


@dataclass(frozen=True, eq=False)
class PlotAxis:
    """One input along one axis. `kept` says which of the grid's values are shown: all but the rare levels."""

    variable: Input
    name: str
    values: Floats
    kept: Ints

    @property
    def is_discrete(self) -> bool:
        return isinstance(self.variable, Categorical) or (self.variable.binary and self.values.tolist() == [0, 1])

    @property
    def places(self) -> Floats:
        return np.arange(len(self.kept), dtype=float) if self.is_discrete else self.values

    @property
    def level_names(self) -> list[str]:
        """Empty for a measurement."""
        return [value_of(self.variable, level) for level in self.kept.tolist()] if self.is_discrete else []

    def label(self, axis: Axis, letters: int | None = None) -> None:
        """Set the limits and the ticks. `letters` is how many fit along the axis."""
        is_x, names, places = axis is axis.axes.xaxis, self.level_names, self.places
        letters, margin = letters or (X_LETTERS if is_x else Y_LETTERS), 0.5 if names else 0
        axis.axes.set(**{"xlim" if is_x else "ylim": (places[0] - margin, places[-1] + margin)})
        if not names:
            each = len(figure(places[-1] - places[0], 1)) + len(figure(places[-1], 1)) // 2 + 3
            axis.set_major_locator(MaxNLocator(int(np.clip(letters // each, 2, 8)), steps=[1, 2, 5]))
            return
        room = letters // len(names) - 1 if is_x else LEVEL_LETTERS
        is_slanted = room < min(max(map(width, names)), SHORTEST_LINE)
        slant = {"rotation": 40 if len(names) < letters / 4 else 90, "ha": "right", "rotation_mode": "anchor"}
        axis.set_ticks(places)
        axis.set_ticklabels(
            [wrapped(name, LEVEL_LETTERS if is_slanted else room) for name in names],
            size=9 if len(names) < 25 else 6.5,
            fontdict=slant if is_slanted else None,
        )
        axis.grid(visible=False)


@dataclass(frozen=True, eq=False)
class RiskGrid:
    """With one index for each axis, and NaN where a derived column cannot be calculated. Only a curve has a `band`."""

    probability: Floats
    band: tuple[Floats, Floats] | None


@dataclass(frozen=True, eq=False)
class GridView:
    """A grid of imagined patients as a plot shows it.

    `cohort` holds the model's own rows, if they are still there. With `dots`, each is drawn by itself.
    """

    model: Model
    query: Slice
    cohort: Cohort | None = None
    dots: bool = False

    @cached_property
    def grid(self) -> Grid:
        return grid_of(self.model, self.query)

    @cached_property
    def axes(self) -> list[PlotAxis]:
        return [_plot_axis(self.model, self.model.design.inputs[j], self.grid.values[j]) for j in self.grid.axes]

    @cached_property
    def risks(self) -> RiskGrid:
        found = probability_surface(self.model, self.query)
        probability, lower, upper = self.shown(np.array(found["probability"], float)), found["lower"], found["upper"]
        if np.isnan(probability).all():
            detail = "`derive` has no result anywhere on this plot. Hold the other inputs at usable values with `at`."
            raise Unusable("not_finite", detail)
        band = (self.shown(np.array(lower, float)), self.shown(np.array(upper, float))) if lower and upper else None
        return RiskGrid(probability, band)

    @property
    def note(self) -> str:
        model, grid = self.model, self.grid
        held = [
            f"{label_of(model, variable.name)} = {value_of(variable, grid.values[j][0], 4)}"
            for j, variable in enumerate(model.design.inputs)
            if j not in grid.axes
        ]
        beyond = [label_of(model, name) for name in grid.extrapolated(model.design.inputs)]
        return sentences(
            {
                f"Held fixed: {joined(held, 6)}.": held,
                f"Extrapolated: {joined(beyond, 4)}.": beyond,
                "Blank where a derived column cannot be calculated.": np.isnan(self.risks.probability).any(),
                "Levels of fewer than 10 patients are left out.": any(len(a.kept) < len(a.values) for a in self.axes),
                "The dataset was deleted, so no patients are shown.": self.dots and not self.cohort,
            }
        )

    def shown(self, heights: Floats) -> Floats:
        """Of an array over the whole grid, the part that is on the axes."""
        return heights[np.ix_(*(axis.kept for axis in self.axes))]

    def stepped(self, heights: Floats) -> tuple[Floats, Floats, Floats]:
        """Coordinates and heights [y][x] for contours, in which each level of a discrete axis is a flat strip."""
        places = []
        for index, axis in enumerate(self.axes):
            places.append(np.add.outer(axis.places, [-0.4999, 0.4999]).ravel() if axis.is_discrete else axis.places)
            heights = heights.repeat(1 + axis.is_discrete, axis=index)
        return places[0], places[1], heights.T

    def label_axes(self, axes: Axes) -> None:
        for own, axis, letters in zip(self.axes, (axes.xaxis, axes.yaxis), (X_LETTERS, Y_LETTERS), strict=False):
            axis.set_label_text(wrapped(own.name, letters))
            own.label(axis)

    def draw_patients(self, axes: Axes) -> None:
        """Those measured on the axes. Over one input, events lie along the top and the rest along the bottom."""
        if self.cohort is None or not self.dots:
            return
        rng, size = np.random.default_rng(0), 6.5 if len(self.cohort.y) <= 200 else 4.2
        lowest, highest = np.array([axis.places[[0, -1]] for axis in self.axes]).T[:, :, None]
        jitter = JITTER * np.array([axis.is_discrete for axis in self.axes])[:, None]
        event = event_of(self.model) if width(event_of(self.model)) <= LEVEL_LETTERS else "the event"
        for happened, style in enumerate(DOTS):
            rows = np.flatnonzero(self.cohort.y == happened)
            label = f"Patient with {event}" if happened else "Patient without the event"
            if len(rows) > MOST_DOTS:
                label += f" ({MOST_DOTS} of {len(rows):,})"
                rows = rng.choice(rows, MOST_DOTS, replace=False)
            values = np.array([self.cohort.measured[j][rows] for j in self.grid.axes])
            values = values[:, ((values >= lowest) & (values <= highest)).all(axis=0)]
            places = values + jitter * rng.uniform(-1, 1, values.shape)
            (line,) = axes.plot(places[0], places[-1], ls="", label=label, scalex=False, scaley=False)
            line.set(**style, ms=size * (1 + 0.25 * happened), mew=size / (9, 16)[happened])
            line.set(zorder=3, clip_on=False, in_layout=False)
            if len(places) == 1:
                heights = DOT_MARGIN / 2 + happened * (1 + DOT_MARGIN) + rng.uniform(-0.02, 0.02, places.shape[1])
                line.set(ydata=heights / (1 + 2 * DOT_MARGIN), transform=axes.get_xaxis_transform())


def with_second_axis(model: Model, query: Slice) -> Slice:
    """Where `y` is not named, the next input in line, if there is one."""
    free = [name for name in leading_predictors(model) if name != query.x][query.x is None :]
    return query.model_copy(update={"y": free[0]}) if query.y is None and free else query


def _plot_axis(model: Model, variable: Input, values: Floats) -> PlotAxis:
    if not isinstance(variable, Categorical):
        return PlotAxis(variable, name_of(model, variable), values, np.arange(len(values)))
    kept = common_levels(variable)
    if len(kept) > MOST_LEVELS:
        detail = (
            f"{shown(variable.name)} has {len(variable.levels)} levels, and an axis holds {MOST_LEVELS}. "
            "Choose others as `x` and `y`, or ask for the plot `forest`."
        )
        raise Unusable("too_many_levels", detail)
    if not len(kept):
        detail = f"Each level of {shown(variable.name)} has fewer than 10 patients. Show them with `rare_levels=true`."
        raise Unusable("too_few_patients", detail)
    return PlotAxis(variable, name_of(model, variable), values, kept)
