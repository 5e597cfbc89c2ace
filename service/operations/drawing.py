"""Gather what a plot shows, and have it drawn."""

from contextlib import suppress

import numpy as np
from matplotlib.figure import Figure

from service.errors import Conflict, Unusable
from service.modeling.data.cohort import Cohort, cohort_of
from service.modeling.design.design import INTERCEPT
from service.modeling.explore.likelihood_surface import likelihood_surface
from service.modeling.explore.surfaces import ProbabilitySurface, probability_surface
from service.modeling.fit.training import fitted_cohort
from service.modeling.spec.model import Model
from service.modeling.validate.answers import CurveName
from service.modeling.validate.comparators import classifiers
from service.modeling.validate.external import recalibration_rows
from service.operations.context import Context
from service.operations.plot_requests import PlotRequest
from service.operations.validations import centres_for, comparison_for, curves_for
from service.reports import fit_plots, risk_plots, validation_plots
from service.reports.boundary_plot import boundary
from service.reports.canvas import rendered
from service.reports.forest_plot import forest_plot
from service.reports.forests import centre_forest, odds_ratio_forest
from service.reports.grid_view import GridView, with_second_axis
from service.reports.rare_levels import has_rare_levels, showing_every_level
from service.reports.validation_plots import PlottedModels
from service.stats.arrays import Floats
from service.stats.fit.likelihood import expit
from service.store.audit import disclose
from service.store.datasets import StoredTable
from service.store.models import Version
from service.tables.table import Numbers


def plot_of(context: Context, version: Version, request: PlotRequest) -> bytes:
    return rendered(_figure(context, version, request), request.format)


def with_rare_levels(context: Context, version: Version) -> Model:
    """The model with every level on show, once that read is in the audit trail."""
    if has_rare_levels(version.model):
        disclose(context.database, version.dataset or version.id)
    return showing_every_level(version.model)


def _figure(context: Context, version: Version, request: PlotRequest) -> Figure:
    model = with_rare_levels(context, version) if request.rare_levels else version.model
    risks = request.x_min, request.x_max
    if not model.design.inputs and request.kind not in ("likelihood", "likelihood-3d", "convergence"):
        detail = "The model has no predictor and gives everyone one risk, so it has no such plot."
        raise Unusable("no_predictors", detail)
    match request.kind:
        case "curve" | "surface" | "boundary":
            return _over_inputs(context, version, model, request)
        case "likelihood" | "likelihood-3d":
            surface = likelihood_surface(model, context.training_table(version), request, context.work)
            return (fit_plots.contour if request.kind == "likelihood" else fit_plots.mesh)(model, surface)
        case "forest":
            return _odds_ratios(model)
        case "convergence":
            return fit_plots.convergence(model)
        case "roc":
            return validation_plots.roc(_plotted(context, version, request, "roc"))
        case "calibration":
            return validation_plots.calibration(_plotted(context, version, request, "calibration"), risks)
        case "decision":
            return validation_plots.decision(_plotted(context, version, request, "decision_curve"), risks)
        case "centres":
            findings = centres_for(context, version, request.evaluation).findings
            return forest_plot(centre_forest(model, findings, request.metric))


def _odds_ratios(model: Model) -> Figure:
    if (forest := odds_ratio_forest(model)) is None:
        detail = (
            "No input can be varied for an odds ratio: the model has only an `offset`, only levels of fewer than 10 "
            "patients (see `rare_levels`), or a `derive` whose inputs have no `ranges`."
        )
        raise Unusable("no_odds_ratios", detail)
    return forest_plot(forest)


def _plotted(context: Context, version: Version, request: PlotRequest, curve: CurveName) -> PlottedModels:
    if request.versus is None:
        return validation_plots.of_one(version.model, curves_for(context, version, curve, request.evaluation))
    comparison, name = comparison_for(context, version, request.versus, request.dataset, request.data)
    return validation_plots.of_two(version.model, comparison, name)


def _over_inputs(context: Context, version: Version, model: Model, request: PlotRequest) -> Figure:
    table, cohort = None, None
    query = request if request.kind == "curve" else with_second_axis(model, request)
    if request.kind == "surface" and query.y is None:
        detail = "A surface needs two inputs that vary, and are no dates. The plot `curve` draws this model."
        raise Unusable("too_few_predictors", detail)
    if request.kind == "boundary":
        cohort = fitted_cohort(model, context.training_table(version))
    elif version.dataset and (request.patients or request.kind == "curve"):
        with suppress(Conflict):  # The stored model is enough for these.
            table = context.training_table(version)
            cohort = _own_rows(model, table)
    is_audited = cohort is not None and request.patients
    view = GridView(
        showing_every_level(model) if is_audited else model, query, cohort, request.patients and bool(version.dataset)
    )
    if cohort and request.kind == "boundary":
        figure = boundary(view, classifiers(model, cohort, model.summary.threshold))
    elif request.kind == "curve":
        truth = true_curve(model, table, probability_surface(model, query)) if table else None
        figure = risk_plots.curve(view, None if truth is None else view.shown(truth))
    else:
        figure = risk_plots.surface(view)
    if is_audited and version.dataset:
        disclose(context.database, version.dataset)
    return figure


def _own_rows(model: Model, table: StoredTable) -> Cohort:
    """Those that it was trained on, or recalibrated to."""
    if model.summary.origin == "trained":
        return fitted_cohort(model, table)
    return cohort_of(recalibration_rows(model, table), model.design)


def true_curve(model: Model, table: StoredTable, surface: ProbabilitySurface) -> Floats | None:
    """The risks that a simulated dataset was drawn from. A column that the model leaves out is held at its median.

    None unless the model predicts the simulated outcome from the values as they were drawn.
    """
    truth, recipe = table.dataset.get("true_coefficients"), model.summary.recipe
    if not truth or model.outcome.column in truth or model.outcome.follow_up:
        return None
    if recipe and (recipe.recode or model.outcome.column in recipe.derive):
        return None
    values = {INTERCEPT: 1, **surface["at"], surface["x_name"]: surface["x"]}
    for name in truth.keys() - values.keys():
        column = table[name]
        assert isinstance(column, Numbers)
        values[name] = np.quantile(column.values, 0.5, method="lower")
    logits = np.asarray(sum(weight * np.array(values[name], float) for name, weight in truth.items()))
    return expit(logits if model.outcome.code(1) == 1 else -logits)
