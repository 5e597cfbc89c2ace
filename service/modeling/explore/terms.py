"""Which variable should go: a test of each predictor as a whole."""

from typing import Literal

import numpy as np
from typing_extensions import TypedDict

from service.errors import Unusable
from service.modeling.fit.inference import chi2_p_value
from service.modeling.fit.training import explaining_failure, fitted_cohort
from service.modeling.spec.model import Model
from service.modeling.work import Work
from service.stats.cost import development_seconds
from service.stats.fit.estimators import estimate
from service.stats.fit.procedure import Procedure
from service.stats.fit.selection import drop_tests
from service.tables.table import Table


class TermTest(TypedDict):
    """A predictor leaves with its interactions. `aic` is the model's without it, for a likelihood-ratio test."""

    predictor: str
    df: int
    chi2: float
    p_value: float | None
    aic: float | None


class TermTests(TypedDict):
    test: Literal["likelihood_ratio", "penalised_likelihood_ratio", "robust_wald"]
    terms: list[TermTest]


def term_tests(model: Model, table: Table, work: Work) -> TermTests:
    cohort, summary = fitted_cohort(model, table), model.summary
    if summary.estimator == "ridge":
        raise Unusable("no_tests", 'Ridge has no p-values. Train with `estimator: "auto"` to test the predictors.')
    blocks, firth = model.design.blocks, summary.estimator == "firth"
    groups = {
        name: np.concatenate([other.columns for other in blocks.values() if block.predictors <= other.predictors])
        for name, block in blocks.items()
    }
    seconds = development_seconds(Procedure(), len(cohort.y), cohort.design.width, firth)
    work.reserve(seconds * len(groups) / (1 if firth else 4), "Read the coefficients' own tests instead.")
    with explaining_failure(cohort, "without one of the predictors"):
        found = estimate(cohort.sample, "firth" if firth else "ml")
        statistics = drop_tests(cohort.sample, found, list(groups.values())).tolist()
    aic = summary.fit.aic if summary.fit and not firth and cohort.patients is None else None
    terms: list[TermTest] = [
        {
            "predictor": name,
            "df": len(group),
            "chi2": chi2,
            "p_value": chi2_p_value(chi2, len(group)),
            "aic": None if aic is None else aic + chi2 - 2 * len(group),
        }
        for (name, group), chi2 in zip(groups.items(), statistics, strict=True)
    ]
    if cohort.patients is not None:
        return {"test": "robust_wald", "terms": terms}
    return {"test": "penalised_likelihood_ratio" if firth else "likelihood_ratio", "terms": terms}
