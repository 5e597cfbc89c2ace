"""Fit a model's intercept, or its intercept and slope, to a new population."""

import numpy as np

from service.errors import Unusable
from service.modeling.design.design import Design
from service.modeling.design.distribution import level_distribution, number_distribution
from service.modeling.design.inputs import Categorical, Input
from service.modeling.fit.inference import equation_table
from service.modeling.fit.training import mean_offset
from service.modeling.spec.model import Model, Recalibration, Refit, Summary, finite
from service.modeling.spec.notices import Notice
from service.modeling.spec.recipe import NewData, Seed
from service.modeling.validate.external import Tested, apply_to
from service.modeling.validate.performance import KFoldLogits, ValidationSample
from service.modeling.validate.resampling import Resampler
from service.modeling.work import Work
from service.settings import SMALLEST_GROUP
from service.stats.arrays import Floats
from service.stats.fit.likelihood import Sample
from service.stats.fit.procedure import Procedure
from service.tables.table import Table

COMPARED = ("log_loss", "brier", "calibration_intercept", "observed_expected")
LARGEST_LOGIT = 100


class RecalibrationOptions(NewData):
    method: Refit = "intercept"
    seed: Seed = 1


def recalibrate(model: Model, model_id: str, table: Table, update: RecalibrationOptions, work: Work) -> Model:
    if model.design.offset is not None and update.method == "intercept_slope":
        detail = 'The `offset` keeps its coefficient of 1, so `method: "intercept_slope"` cannot be used with it.'
        raise Unusable("conflicting_options", detail)
    tested = apply_to(model, table, update, work.limits)
    fitted = _fit(model_id, tested, update, model.summary.threshold, work)
    intercept, slope = fitted.intercept, fitted.slope

    # The new population's average patient is the new centre.
    shift = np.average(model.centred_terms(tested.values), axis=1, weights=tested.weights)
    estimates = slope * model.beta
    estimates[0] = intercept + estimates @ shift
    shift[0] = 0
    centre = shift + (model.centre or 0)
    detail = "By cross-validation, the recalibrated model predicts these rows no better than the original."
    summary = Summary(
        **{
            name: getattr(model.summary, name)
            for name in ("outcome", "event", "threshold", "labels", "predictors", "recipe")
        },
        origin="recalibrated",
        coefficients=equation_table(model.design.terms, [estimates[0] - estimates @ centre, *estimates[1:]]),
        n_rows=len(tested.y),
        n_events=int(tested.y.sum()),
        n_dropped=tested.flow.n_dropped,
        flow=tested.flow,
        recalibration=fitted,
        warnings=tested.warnings + ([] if fitted.helped else [Notice(code="did_not_help", detail=detail)]),
    )
    return Model(
        summary=summary,
        outcome=model.outcome if model.outcome.follow_up else tested.outcome,
        design=_in_new_population(model.design, tested.measured),
        centre=centre.tolist(),
        mean_offset=mean_offset(model.design.offset_of(tested.values), tested.weights),
        estimates=estimates.tolist(),
        recalibrated_by=(intercept + slope * model.recalibrated_by[0], slope * model.recalibrated_by[1]),
    )


def _fit(model_id: str, tested: Tested, update: RecalibrationOptions, threshold: float, work: Work) -> Recalibration:
    """The new intercept and slope of the model's log-odds, and whether they do better in 10-fold cross-validation."""
    resampler = recalibration_resampler(tested, update.method, work)
    beta = resampler.full.estimate.beta
    slope = float(beta[1] / tested.logits.std()) if len(beta) > 1 else 1.0
    if slope <= 0:
        detail = f"In this dataset higher risks go with fewer events (slope {slope:.2f}). Check its coding, or retrain."
        raise Unusable("reversed_slope", detail)
    held_out, folds = resampler.k_fold(10, None, update.seed)
    before = ValidationSample(y=tested.y, weights=tested.weights, logits=tested.logits).metrics(threshold)
    k_fold = KFoldLogits(held_out.logits, folds)
    after = ValidationSample(y=tested.y, weights=tested.weights, k_fold=k_fold).metrics(threshold)
    is_of_few = resampler.n_patients < SMALLEST_GROUP  # The model outlives the dataset, and is read without an audit.
    return Recalibration(
        of=model_id,
        method=update.method,
        patient_id=tested.options.patient_id,
        data=tested.options.changed(extrapolate=True, as_is=True),
        intercept=float(resampler.logits.mean() - slope * tested.logits.mean()),
        slope=slope,
        before={name: None if is_of_few else finite(before[name]) for name in COMPARED},
        after={name: None if is_of_few else finite(after[name]) for name in COMPARED},
        helped=after["log_loss"] < before["log_loss"],
    )


def _in_new_population(design: Design, measured: Floats) -> Design:
    """Drift is now measured from the new population. The ranges stay those in which the slopes were learned."""
    inputs = [
        _redistributed(own, values[~np.isnan(values)]) for own, values in zip(design.inputs, measured, strict=True)
    ]
    return design.changed(inputs=inputs)


def _redistributed(variable: Input, values: Floats) -> Input:
    if isinstance(variable, Categorical):
        counts = np.bincount(values.astype(np.intp), minlength=len(variable.levels)).astype(float)
        # Which levels are rare is a fact about the rows that they came from.
        return variable.changed(**level_distribution(variable.levels, counts) | {"rare": variable.rare})
    if variable.date or not len(values):
        return variable.changed(cuts=[], shares=[])
    return variable.changed(**number_distribution(values, variable.binary))


def recalibration_resampler(tested: Tested, method: Refit, work: Work) -> Resampler:
    """The outcome on the model's log-odds, as an offset or as the one predictor."""
    logits, ones = tested.logits, np.ones(len(tested.y))
    if np.abs(logits).max() > LARGEST_LOGIT:
        detail = (
            f"Row {tested.rows[np.abs(logits).argmax()] + 1} has log-odds beyond ±{LARGEST_LOGIT}. Check its units."
        )
        raise Unusable("extreme_risk", detail)
    if method == "intercept":
        return Resampler(
            Sample(x=ones[:, None], y=tested.y, offset=logits, weights=tested.weights, patients=tested.patients),
            Procedure(),
            work,
        )
    if logits.std() < 1e-9:
        raise Unusable("constant_risk", 'The model gives every row the same risk. Use `method: "intercept"`.')
    x = np.array([ones, (logits - logits.mean()) / logits.std()]).T
    return Resampler(Sample(x=x, y=tested.y, weights=tested.weights, patients=tested.patients), Procedure(), work)
