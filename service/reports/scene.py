"""What the plots over predictors share: their axes, the patients on them, and the note on what is held."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from service.errors import Unusable, shown
from service.modeling.data.cohort import Cohort
from service.modeling.design.inputs import Categorical, Input
from service.modeling.explore.surfaces import Grid, Slice, grid_of, leading_predictors
from service.modeling.spec.model import Model
from service.reports.canvas import INK
from service.reports.text import event_of, figure, joined, name_of, short, value_of, width
from service.stats.arrays import Floats

MOST_LEVELS = 50
MOST_DOTS = 500
"""Of each outcome."""
JITTER = 0.3
DOTS = ({"marker": "o", "mfc": "white", "mec": INK}, {"marker": "^", "mfc": INK, "mec": "white"})


@dataclass(frozen=True, eq=False)
class Scene:
    """`cohort` holds the model's own rows, if they are still there. With `dots`, each is drawn by itself."""

    model: Model
    query: Slice
    grid: Grid
    cohort: Cohort | None
    dots: bool

    @property
    def predictors(self) -> list[Input]:
        return [self.model.design.inputs[j] for j in self.grid.axes]

    @property
    def ticks(self) -> list[Floats]:
        return [self.grid.values[j] for j in self.grid.axes]

    @property
    def discrete(self) -> list[bool]:
        return [is_discrete(*pair) for pair in zip(self.predictors, self.ticks, strict=True)]

    @property
    def note(self) -> str:
        pairs = zip(self.model.design.inputs, self.grid.values, strict=True)
        held = [
            f"{short(p.name, 20)} = {value_of(p, v[0], 4)}" for j, (p, v) in enumerate(pairs) if j not in self.grid.axes
        ]
        beyond = [short(name, 20) for name in self.grid.extrapolated(self.model.design.inputs)]
        sentences = {
            f"Held fixed: {joined(held, 6)}.": held,
            f"Extrapolated: {joined(beyond, 4)}.": beyond,
            "The dataset was deleted, so no patients are shown.": self.dots and not self.cohort,
        }
        return " ".join(sentence for sentence, applies in sentences.items() if applies)

    def frame(self, axes: Axes) -> None:
        for axis, predictor, ticks in zip((axes.xaxis, axes.yaxis), self.predictors, self.ticks, strict=False):
            label_axis(axis, predictor, ticks)

    def scatter(self, axes: Axes) -> None:
        """Over one predictor, events lie along the top and the rest along the bottom."""
        if self.cohort is None or not self.dots:
            return
        rng, size = np.random.default_rng(0), 6.5 if len(self.cohort.y) <= 200 else 4.2
        for happened, style in enumerate(DOTS):
            rows, label = (
                np.flatnonzero(self.cohort.y == happened),
                f"Patient with {event_of(self.model, bool(happened))}",
            )
            if len(rows) > MOST_DOTS:
                label += f" ({MOST_DOTS} of {len(rows):,})"
                rows = rng.choice(rows, MOST_DOTS, replace=False)
            values = self.cohort.values_of(rows)[self.grid.axes]
            inside = np.all([(own >= t[0]) & (own <= t[-1]) for own, t in zip(values, self.ticks, strict=True)], axis=0)
            places = values + np.array(self.discrete)[:, None] * rng.uniform(-JITTER, JITTER, values.shape)
            (line,) = axes.plot(places[0, inside], places[-1, inside], ls="", label=label, scalex=False, scaley=False)
            line.set(
                **style,
                ms=size * (1 + 0.25 * happened),
                mew=size / (9, 16)[happened],
                zorder=3,
                clip_on=False,
                in_layout=False,
            )
            if len(places) == 1:
                heights = (1.045 if happened else -0.045) + rng.uniform(-0.02, 0.02, inside.sum())
                line.set(ydata=(heights + 0.09) / 1.18, transform=axes.get_xaxis_transform())


def scene_of(model: Model, query: Slice, cohort: Cohort | None = None, dots: bool = False) -> Scene:
    scene = Scene(model, query, grid_of(model, query), cohort, dots)
    for predictor in scene.predictors:
        if isinstance(predictor, Categorical) and len(predictor.levels) > MOST_LEVELS:
            detail = (
                f"{shown(predictor.name)} has {len(predictor.levels)} levels, and an axis holds {MOST_LEVELS}. "
                "Choose others as `x` and `y`, or ask for the plot `forest`."
            )
            raise Unusable("too_many_levels", detail)
    return scene


def with_second_axis(model: Model, query: Slice) -> Slice:
    """Where `y` is not named, the next predictor in line, if there is one."""
    free = [name for name in leading_predictors(model) if name != query.x][query.x is None :]
    return query.model_copy(update={"y": free[0]}) if query.y is None and free else query


def is_discrete(predictor: Input, ticks: Floats) -> bool:
    return isinstance(predictor, Categorical) or (predictor.binary and ticks.tolist() == [0, 1])


def level_names(predictor: Input, ticks: Floats, letters: int) -> list[str]:
    """None for a measurement. `letters` is how many fit along the axis."""
    return [value_of(predictor, tick, most=min(letters // 2, 22)) for tick in ticks if is_discrete(predictor, ticks)]


def is_crowded(names: list[str], letters: int) -> bool:
    return len(names) * (max(map(width, names), default=0) + 1) > letters


def label_axis(axis: Axis, predictor: Input, ticks: Floats, letters: int = 64) -> None:
    axis.set_label_text(name_of(predictor, min(letters, 48)))
    names, is_x = level_names(predictor, ticks, letters), axis is axis.axes.xaxis
    margin = 0.5 if names else 0
    axis.axes.set(**{"xlim" if is_x else "ylim": (ticks[0] - margin, ticks[-1] + margin)})
    if not names:
        each = len(figure(ticks[-1] - ticks[0], 1)) + len(figure(ticks[-1], 1)) // 2 + 3
        axis.set_major_locator(MaxNLocator(int(np.clip(letters // each, 2, 8)), steps=[1, 2, 5]))
        return
    slant = {"rotation": 40 if len(names) < letters / 4 else 90, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(ticks)
    size = 9 if len(names) < 25 else 6.5
    axis.set_ticklabels(names, size=size, fontdict=slant if is_x and is_crowded(names, letters) else None)
    axis.grid(visible=False)


def stepped(scene: Scene, heights: Floats) -> tuple[Floats, Floats, Floats]:
    """Coordinates and heights [y][x] for contours, in which each level of a discrete axis is a flat strip."""
    places = []
    for index, (ticks, discrete) in enumerate(zip(scene.ticks, scene.discrete, strict=True)):
        places.append(np.add.outer(ticks, [-0.4999, 0.4999]).ravel() if discrete else ticks)
        heights = heights.repeat(1 + discrete, axis=index)
    return places[0], places[1], heights.T
