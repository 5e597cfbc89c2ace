"""Gather what a plot or the report shows, and have it drawn."""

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
from service.modeling.validate.comparators import classifiers
from service.modeling.validate.external import recalibration_rows
from service.operations.context import Context
from service.operations.plot_requests import Plotting
from service.operations.validations import curves_for, dataset_name, evidence_for
from service.reports import fit_plots, risk_plots, validation_plots
from service.reports.boundary_plot import boundary
from service.reports.canvas import rendered
from service.reports.forest_plot import forest
from service.reports.page import Subject, page
from service.reports.scene import scene_of, with_second_axis
from service.stats.arrays import Floats
from service.stats.fit.likelihood import expit
from service.store.audit import disclose
from service.store.datasets import StoredTable
from service.store.models import Version
from service.tables.table import Numbers


def drawn(context: Context, version: Version, request: Plotting) -> bytes:
    return rendered(_figure(context, version, request), request.format)


def reported(context: Context, version: Version) -> bytes:
    subject = Subject(
        id=version.id,
        live=version.live,
        created_at=version.created_at,
        model=version.model,
        dataset=version.dataset,
        dataset_name=version.dataset and dataset_name(context, version.dataset),
        dataset_sha256=version.dataset_sha256,
    )
    return page(subject, evidence_for(context, version)).encode()


def _figure(context: Context, version: Version, request: Plotting) -> Figure:
    model = version.model
    if not model.design.inputs and request.kind not in ("likelihood", "likelihood-3d", "convergence"):
        raise Unusable(
            "no_predictors", "The model has no predictor and gives everyone one risk, so it has no such plot."
        )
    match request.kind:
        case "curve" | "surface" | "boundary":
            return _over_predictors(context, version, request)
        case "likelihood" | "likelihood-3d":
            surface = likelihood_surface(model, context.training_table(version), request, context.work)
            return (fit_plots.contour if request.kind == "likelihood" else fit_plots.mesh)(model, surface)
        case "forest":
            return forest(model)
        case "convergence":
            return fit_plots.convergence(model)
        case "roc":
            return validation_plots.roc(curves_for(context, version, "roc", request.evaluation))
        case "calibration":
            return validation_plots.calibration(curves_for(context, version, "calibration", request.evaluation))
        case "decision":
            return validation_plots.decision(curves_for(context, version, "decision_curve", request.evaluation))


def _over_predictors(context: Context, version: Version, request: Plotting) -> Figure:
    model, table, cohort = version.model, None, None
    query = request if request.kind == "curve" else with_second_axis(model, request)
    if request.kind == "boundary":
        cohort = fitted_cohort(model, context.training_table(version))
    elif version.dataset and (request.patients or request.kind == "curve"):
        with suppress(Conflict):  # The stored model is enough for these.
            table = context.training_table(version)
            cohort = _own_rows(model, table)
    scene = scene_of(model, query, cohort, dots=request.patients and version.dataset is not None)
    if cohort and request.kind == "boundary":
        figure = boundary(scene, classifiers(model, cohort, model.summary.threshold))
    elif request.kind == "curve":
        surface = probability_surface(model, query)
        figure = risk_plots.curve(scene, surface, true_curve(model, table, surface) if table else None)
    elif query.y is None:
        raise Unusable("too_few_predictors", "A surface needs two predictors. The plot `curve` draws this model.")
    else:
        figure = risk_plots.surface(scene, probability_surface(model, query))
    if cohort and version.dataset and request.patients:
        disclose(context.database, version.dataset)
    return figure


def _own_rows(model: Model, table: StoredTable) -> Cohort:
    """Those that it was trained on, or recalibrated to."""
    if model.summary.origin == "trained":
        return fitted_cohort(model, table)
    return cohort_of(recalibration_rows(model, table), model.design)


def true_curve(model: Model, table: StoredTable, surface: ProbabilitySurface) -> Floats | None:
    """For a simulated dataset's own outcome. A column that the model leaves out is held at its median."""
    truth, recipe = table.dataset.get("true_coefficients"), model.summary.recipe
    if not truth or model.outcome.column in truth or (recipe and recipe.recode):
        return None
    values = {INTERCEPT: 1, **surface["at"], surface["x_name"]: surface["x"]}
    for name in truth.keys() - values.keys():
        column = table[name]
        assert isinstance(column, Numbers)
        values[name] = np.quantile(column.values, 0.5, method="lower")
    logits = np.asarray(sum(weight * np.array(values[name], float) for name, weight in truth.items()))
    return expit(logits if model.outcome.code(1) == 1 else -logits)
