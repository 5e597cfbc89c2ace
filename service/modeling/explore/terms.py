"""Which variable should go: a test of each predictor as a whole, and of each spline against a straight line."""

from typing import Literal

import numpy as np
import scipy
from typing_extensions import TypedDict

from service.errors import Unusable
from service.modeling.design.design import Design
from service.modeling.fit.developing import Developer, PooledModel
from service.modeling.fit.inference import chi2_p_value
from service.modeling.fit.training import candidate_cohort, explaining_failure, fitted_cohort, procedure_of, recipe_of
from service.modeling.spec.model import Model, finite
from service.modeling.work import Work
from service.stats.arrays import Ints
from service.stats.cost import development_seconds
from service.stats.fit.estimators import ESTIMATORS, drop_tests, estimate, wald_chi2
from service.stats.fit.procedure import Procedure
from service.tables.table import Table

TestName = Literal["likelihood_ratio", "penalised_likelihood_ratio", "robust_wald", "pooled_wald"]


class GroupTest(TypedDict):
    """That several coefficients are all zero."""

    df: int
    chi2: float
    p_value: float | None


class TermTest(GroupTest):
    """A predictor leaves with its interactions."""

    predictor: str
    aic: float | None
    """The model's without it, for a likelihood-ratio test."""
    nonlinear: GroupTest | None
    """For a spline, the test against a straight line."""


class TermTests(TypedDict):
    test: TestName
    terms: list[TermTest]


def term_tests(model: Model, table: Table, work: Work) -> TermTests:
    """By refitting, on the rows that the model was trained on."""
    summary = model.summary
    choice = summary.estimator or "ml"
    estimator = ESTIMATORS[choice]
    if not estimator.has_tests:
        detail = f'{estimator.title} has no p-values. Train with `estimator: "auto"` to test the predictors.'
        raise Unusable("no_tests", detail)
    if summary.imputations:
        return {"test": "pooled_wald", "terms": _by_predictor(model.design, _pooled_tests(model, table, work))}
    cohort, groups = fitted_cohort(model, table), _groups(model.design)
    is_penalised = not estimator.is_maximum_likelihood
    seconds = development_seconds(Procedure(), len(cohort.y), cohort.design.width, is_penalised)
    work.reserve(seconds * len(groups) / (1 if is_penalised else 4), "Read the coefficients' own tests instead.")
    with explaining_failure(cohort, "without one of the predictors"):
        statistics = drop_tests(cohort.sample, estimate(cohort.sample, choice), groups).tolist()
    tests = [_chi2_test(chi2, group) for chi2, group in zip(statistics, groups, strict=True)]
    if cohort.sample.needs_sandwich:
        return {"test": "robust_wald", "terms": _by_predictor(model.design, tests)}
    if is_penalised:
        return {"test": "penalised_likelihood_ratio", "terms": _by_predictor(model.design, tests)}
    aic = summary.fit.aic if summary.fit else None
    return {"test": "likelihood_ratio", "terms": _by_predictor(model.design, tests, aic)}


def overall_tests(model: Model) -> list[TermTest]:
    """Wald tests from the stored covariance, which need no data. Empty for a model without p-values.

    A single term gets the p-value of the coefficient table, so that the two never disagree.
    """
    summary, spread = model.summary, model.spread
    if spread is None or summary.origin != "trained" or not ESTIMATORS[summary.estimator or "ml"].has_tests:
        return []
    errors = np.sqrt(spread.diagonal())  # In the user's units, the terms' scales can be too far apart to invert.
    correlation = spread / np.outer(errors, errors)
    tests = []
    for group in _groups(model.design):
        test = _chi2_test(wald_chi2(model.beta / errors, correlation, group), group)
        own = summary.coefficients[group[0]]
        if len(group) == 1 and own.p_value:
            test |= {"chi2": float(scipy.special.chdtri(1, own.p_value)), "p_value": own.p_value}
        tests.append(test)
    return _by_predictor(model.design, tests)


def _pooled_tests(model: Model, table: Table, work: Work) -> list[GroupTest]:
    """On the same draws as in training. Each p-value is from F, which allows for the few imputations."""
    candidates, recipe = candidate_cohort(model, table), recipe_of(model)
    developer = Developer(candidates, procedure_of(recipe, candidates), recipe.imputations, work.limits)
    work.reserve(developer.seconds, "Read the coefficients' own tests instead.")
    with explaining_failure(candidates, "in these rows"):
        developed = developer.develop()
    assert isinstance(developed, PooledModel)
    pooled = developed.pooled()
    return [
        {"df": len(group), "chi2": pooled.chi2(group), "p_value": finite(pooled.p_value(group))}
        for group in _groups(model.design)
    ]


def _groups(design: Design) -> list[Ints]:
    """The columns of each block with those of its interactions, then the nonlinear columns of each spline."""
    blocks = design.blocks.values()
    whole = [
        np.concatenate([other.columns for other in blocks if own.predictors <= other.predictors]) for own in blocks
    ]
    return [*whole, *(_nonlinear_columns(design, name) for name in design.knots)]


def _nonlinear_columns(design: Design, name: str) -> Ints:
    """All of a spline's terms but the first, and their products with other predictors."""
    parts = [design.blocks[name].columns[1:]]
    for first, second in design.interactions:
        products = design.blocks[f"{first}:{second}"].columns.reshape(-1, len(design.blocks[first].columns))
        if name in (first, second):
            parts.append((products[:, 1:] if name == first else products[1:]).ravel())
    return np.concatenate(parts)


def _chi2_test(chi2: float, group: Ints) -> GroupTest:
    return {"df": len(group), "chi2": chi2, "p_value": chi2_p_value(chi2, len(group))}


def _by_predictor(design: Design, tests: list[GroupTest], aic: float | None = None) -> list[TermTest]:
    """From the tests of `_groups`, in its order."""
    nonlinear = dict(zip(design.knots, tests[len(design.blocks) :], strict=True))
    return [
        {
            "predictor": name,
            **test,
            "aic": None if aic is None else aic + test["chi2"] - 2 * test["df"],
            "nonlinear": nonlinear.get(name),
        }
        for name, test in zip(design.blocks, tests, strict=False)
    ]
