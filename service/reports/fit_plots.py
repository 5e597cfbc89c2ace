"""The log-likelihood around its peak, and the solver's way up to it."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter
from mpl_toolkits.mplot3d import Axes3D

from service.errors import Unusable
from service.modeling.design.design import INTERCEPT
from service.modeling.explore.likelihood_surface import LikelihoodSurface
from service.modeling.fit.imputations import refuse_pooled
from service.modeling.spec.model import Model
from service.reports.canvas import BLUE, INK, ORANGE, legend, plot, sheet
from service.reports.names import term_names
from service.reports.text import figure as number
from service.reports.text import n_lines, wrapped
from service.stats.fit.estimators import ESTIMATORS
from service.stats.fit.interface import Estimator

SOLVERS = {"iwls": "Iteratively reweighted least squares", "gradient": "Gradient ascent", "nelder-mead": "Nelder–Mead"}
DROPS = np.outer(10.0 ** np.arange(-12, 60), [1, 2, 5]).ravel()
N_CONTOURS = 8


def contour(model: Model, surface: LikelihoodSurface) -> Figure:
    """Contours over two coefficients, or a curve over one."""
    heights, x_label = np.array(surface["log_likelihood"]), _label(model, surface["x_name"])
    if surface["y"] is None:
        figure, axes = plot("Log-likelihood", _note(model, surface), x_label, "Log-likelihood")
        axes.plot(surface["x"], heights, color=BLUE)
    else:
        figure, axes = plot(
            "Log-likelihood", _note(model, surface), x_label, _label(model, surface["y_name"]), (7.2, 5.2)
        )
        top = surface["maximum"]["log_likelihood"] if surface["maximum"] else heights.max()
        drops = np.maximum(top - heights.T, 0)
        levels = np.r_[0, DROPS[: DROPS.searchsorted(drops.max()) + 1][-N_CONTOURS:]]
        norm = BoundaryNorm(levels, 256)
        filled = axes.contourf(surface["x"], surface["y"], drops, levels, cmap="viridis_r", norm=norm)
        label = f"Log-likelihood below {'its maximum' if surface['maximum'] else 'the highest in view'}"
        figure.colorbar(filled, label=label, pad=0.03, format=lambda value, _: number(value)).ax.invert_yaxis()
        axes.grid(visible=False)
    axes.locator_params("x", nbins=6)
    _mark(axes, model, surface, ("x", "log_likelihood" if surface["y"] is None else "y"))
    legend(figure)
    return figure


def mesh(model: Model, surface: LikelihoodSurface) -> Figure:
    """The same surface in three dimensions."""
    if surface["y"] is None:
        raise Unusable("too_few_terms", "A mesh needs two coefficients. The plot `likelihood` draws a curve over one.")
    figure, heights = sheet("Log-likelihood", _note(model, surface), (7.2, 5.6)), np.array(surface["log_likelihood"])
    axes: Axes3D = figure.add_subplot(projection="3d", computed_zorder=False, elev=26, azim=-56)
    x, y = np.meshgrid(surface["x"], surface["y"], indexing="ij")
    faces = {"cmap": colormaps["viridis"], "edgecolor": (1, 1, 1, 0.45), "linewidth": 0.3}
    axes.plot_surface(x, y, heights, rcount=25, ccount=25, **faces)
    names = [wrapped(_label(model, term), 34) for term in (surface["x_name"], surface["y_name"])] + ["Log-likelihood"]
    for axis, name in zip((axes.xaxis, axes.yaxis, axes.zaxis), names, strict=True):
        axis.set(label_text=name, major_locator=MaxNLocator(5), pane_color="white")
        axis.set_major_formatter(lambda value, _: number(value, 9))
        axis.labelpad = 4 + 6 * n_lines(name)
    digits = len(f"{heights.min():.0f}")
    axes.zaxis.labelpad = 4 + 3 * digits
    axes.zaxis.set_tick_params(pad=1.5 * digits)
    axes.set_box_aspect((4, 4, 2.8), zoom=max(1 - 0.05 * max(map(n_lines, names)), 0.6))
    _mark(axes, model, surface, ("x", "y", "log_likelihood"))
    if axes.lines:
        axes.legend(loc="upper left")  # Below, it would meet the slanted names of the axes.
    return figure


def convergence(model: Model) -> Figure:
    """The solver's objective at each iteration, and its distance from the final value."""
    if model.trace is None:
        detail = f"This model was {model.summary.origin}, so it has no solver's path. Ask for that of a trained one."
        raise Unusable("not_trained", detail)
    refuse_pooled(model, "The solver's path")
    steps, heights = np.array(model.trace.iteration), np.array(model.trace.log_likelihood)
    name = "Log-likelihood" if _estimator(model).is_maximum_likelihood else "Penalised log-likelihood"
    solver = "The active-set method" if _estimator(model).is_sparse else SOLVERS[model.summary.solver or "iwls"]
    note = f"{solver}: {steps[-1]:,} iteration{'s' * int(steps[-1] != 1)}."
    note += f" {name} at the end: {number(heights[-1], 7)}."
    if len(steps) == 1 and _estimator(model).is_maximum_likelihood:  # A large fit starts from a quicker one.
        note += ' It started at the maximum. Train with "start": {} to see the way from zero.'
    figure = sheet("Convergence", note, (7.2, 3.4))
    short_of = heights < heights[-1]
    path, *rest = figure.subplots(1, 1 + short_of.any(), sharex=True, squeeze=False)[0]
    style = {"color": BLUE, "marker": "o" if len(steps) <= 40 else "", "markersize": 5}
    path.plot(steps, heights, **style)
    path.set(xlabel="Iteration", ylabel=name)
    for gap in rest:
        gap.semilogy(steps[short_of], heights[-1] - heights[short_of], **style)
        gap.set(xlabel="Iteration", ylabel="Distance below the final value")
        gap.set_ylim(gap.get_ylim()[0] / 4, gap.get_ylim()[1] * 4)
        gap.yaxis.set_major_formatter(lambda value, _: number(value))
        gap.yaxis.set_minor_formatter(NullFormatter())
    path.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    return figure


def _estimator(model: Model) -> Estimator:
    return ESTIMATORS[model.summary.estimator or "auto"]


def _label(model: Model, term: str | None) -> str:
    return "Intercept" if term == INTERCEPT else f"Coefficient of {term_names(model)[term or INTERCEPT]}"


def _note(model: Model, surface: LikelihoodSurface) -> str:
    peak, has_others = surface["maximum"], model.design.width > 1 + (surface["y"] is not None)
    opening = "With the other coefficients held at their estimates, the" if has_others else "The"
    ending = f"maximum is {number(peak['log_likelihood'], 6)}" if peak else "data are separated: there is no maximum"
    return f"{opening} {ending}."


def _mark(axes: Axes, model: Model, surface: LikelihoodSurface, keys: tuple[str, ...]) -> None:
    """The peak and, where a penalty keeps it elsewhere, the estimate. One outside the window is left out."""
    marks = [(surface["maximum"], "Maximum", "X", INK)]
    if not _estimator(model).is_maximum_likelihood:
        marks.append((surface["estimate"], f"{_estimator(model).title}: the estimate", "o", ORANGE))
    for place, label, marker, colour in marks:
        if place is None:
            continue
        pairs = (place["x"], surface["x"]), (place["y"], surface["y"])
        if all(at is None or span is None or span[0] <= at <= span[-1] for at, span in pairs):
            coordinates = [np.array([dict(place)[key]]) for key in keys]
            axes.plot(*coordinates, marker, color=colour, mec="white", ms=9, label=label, zorder=5)
