"""Train a model: prepare the cohort, select, estimate, and describe the result."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from service.errors import Unusable
from service.modeling.data.cohort import Cohort
from service.modeling.data.preparation import prepare, prepare_again
from service.modeling.fit.cautions import column_notices
from service.modeling.fit.developing import Developer, PooledModel
from service.modeling.fit.inference import single_inference
from service.modeling.fit.pooled_inference import pooled_inference
from service.modeling.fit.sample_size import sample_size, sample_size_notices
from service.modeling.fit.solving import check_start, solve, thinned
from service.modeling.spec.model import Exclusion, Model, SampleSize, SelectionStep, Summary
from service.modeling.spec.notices import Notice, dropped_notices
from service.modeling.spec.options import roles_of
from service.modeling.spec.recipe import Recipe
from service.modeling.validate.threshold_notice import threshold_notices
from service.modeling.work import Work
from service.stats.arrays import Floats
from service.stats.fit.estimators import Estimate, NotConverged
from service.stats.fit.procedure import Procedure
from service.stats.fit.separation import Separated
from service.stats.metrics.scored import ScoredRows
from service.tables.table import Table


def train(table: Table, recipe: Recipe, work: Work) -> Model:
    """Prepare the cohort, develop the model on it, and gather its coefficients, intervals and warnings."""
    prepared = prepare(table, recipe, work.limits)
    recipe, candidates = prepared.recipe, prepared.cohort
    check_start(recipe, candidates.design.terms)
    procedure = procedure_of(recipe.changed(estimator="ml") if recipe.chooses_solver else recipe, candidates)
    developer = Developer(candidates, procedure, recipe.imputations, work.limits)
    work.reserve(developer.seconds, "Use fewer predictors or `imputations`, no `select`, or a given `penalty`.")
    with explaining_failure(candidates, "in these rows"):
        developed = developer.develop()

    cohort, names, blocks = developed.cohort, list(candidates.design.blocks), procedure.blocks
    steps = [
        SelectionStep(removed=names[step.block], df=len(blocks[step.block].columns), chi2=step.chi2, aic=step.aic)
        for step in developed.path
    ]
    found, trace = solve(cohort, replace(developed.estimate, beta=developed.beta), recipe, work.limits)
    if isinstance(developed, PooledModel):
        inference = pooled_inference(developed)
    else:
        inference = single_inference(cohort, found, iterations=len(trace) - 1)
    size, n_dropped = sample_size(candidates, inference.observed_chi2), cohort.flow.n_dropped
    spread = inference.covariance
    summary = Summary(
        origin="trained",
        outcome=recipe.outcome,
        event=prepared.outcome.event,
        threshold=recipe.threshold,
        labels=_labels(candidates, recipe),
        predictors=cohort.design.names,
        coefficients=inference.coefficients,
        estimator=found.estimator,
        solver=recipe.solver,
        penalty=found.penalty or None,
        interval_method=inference.interval_method,
        imputations=developer.imputations.count if developer.imputations else None,
        excluded=[Exclusion(column=name, reason=reason) for name, reason in prepared.excluded.items()],
        n_rows=len(cohort.y),
        n_events=int(cohort.y.sum()),
        n_dropped=n_dropped,
        flow=cohort.flow,
        n_missing=prepared.gaps,
        fit=inference.fit,
        sample_size=size,
        selection=steps if recipe.select else None,
        recipe=recipe,
        warnings=[
            *_fit_notices(cohort, found, size, recipe),
            *dropped_notices(n_dropped, len(cohort.y)),
            *column_notices(prepared, recipe),
        ],
    )
    return Model(
        summary=summary,
        outcome=prepared.outcome,
        design=cohort.design,
        candidates=None if cohort is candidates else candidates.design,
        centre=cohort.centre.tolist(),
        mean_offset=mean_offset(cohort.sample.offset, cohort.weights),
        estimates=(found.beta / cohort.scale).tolist(),
        covariance=None if spread is None else (spread / np.outer(cohort.scale, cohort.scale)).tolist(),
        trace=thinned(trace),
    )


def procedure_of(recipe: Recipe, cohort: Cohort) -> Procedure:
    blocks = list(cohort.design.blocks.values())
    return Procedure(recipe.estimator, recipe.penalty, blocks, select=bool(recipe.select), keep=frozenset(recipe.keep))


def mean_offset(offset: Floats | None, weights: Floats | None) -> float:
    return 0.0 if offset is None else float(np.average(offset, weights=weights))


def recipe_of(model: Model) -> Recipe:
    """For what only a model trained here can do."""
    if model.summary.origin != "trained" or model.summary.recipe is None:
        detail = (
            f"This model was {model.summary.origin}, so it has no training rows to fit again. "
            'Test it on a dataset with `method: "external"` in /evaluate.'
        )
        raise Unusable("not_trained", detail)
    return model.summary.recipe


def candidate_cohort(model: Model, table: Table) -> Cohort:
    """The training rows again, with every predictor that selection saw."""
    return prepare_again(table, model.candidates or model.design, model.outcome, recipe_of(model))


def fitted_cohort(model: Model, table: Table) -> Cohort:
    """The training rows again, with the model's own predictors."""
    return candidate_cohort(model, table).keeping(model.design)


@contextmanager
def explaining_failure(cohort: Cohort, where: str) -> Iterator[None]:
    try:
        yield
    except Separated as separated:
        remedy = "Train with the default `estimator` and `solver`, which then use Firth's method, or leave those out."
        raise cohort.separation_error(separated.columns, where, remedy) from separated
    except (NotConverged, np.linalg.LinAlgError) as error:
        detail = f'The fit did not converge {where}. Look for extreme values, or use `estimator: "ridge"`.'
        raise Unusable("not_converged", detail) from error


def _fit_notices(cohort: Cohort, found: Estimate, size: SampleSize, recipe: Recipe) -> Iterator[Notice]:
    if found.separation is not None:
        detail = (
            "The predictors separate the outcome, so no maximum likelihood estimate exists and Firth's was taken. "
            'With `estimator: "ml"` the answer names the columns.'
        )
        yield Notice(code="separation", detail=detail)
    yield from sample_size_notices(size)
    if recipe.select:
        detail = "These p-values and intervals ignore the selection, so they look too good. Evaluation repeats it."
        yield Notice(code="after_selection", detail=detail)
    yield from threshold_notices(
        ScoredRows(cohort.sample.logits(found.beta), cohort.y, cohort.weights), recipe.threshold
    )


def _labels(cohort: Cohort, recipe: Recipe) -> dict[str, str]:
    """The recipe's, and else the file's own."""
    names = [*roles_of(recipe).values(), *cohort.design.input_names]
    return {name: label for name in names if (label := cohort.table.metadata(name).label)} | recipe.labels
