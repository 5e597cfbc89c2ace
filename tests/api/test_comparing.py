"""The comparators, against textbook formulas refitted without each patient."""

import numpy as np
import pytest
import statsmodels.api as sm
from harness.data import as_csv, clinic, estimates, logistic

CLINIC = clinic(90, seed=3)
PREDICTORS = ["age", "ldl", "smoker"]
X, Y = np.column_stack([np.ones(90), *(CLINIC[name] for name in PREDICTORS)]), CLINIC["y"]


def discriminant(x, y):
    means = np.array([x[y == label, 1:].mean(axis=0) for label in (0, 1)])
    within = x[:, 1:] - means[y]
    slopes = np.linalg.solve(within.T @ within / (len(y) - 2), means[1] - means[0])
    return np.r_[np.log(y.mean() / (1 - y.mean())) - slopes @ means.mean(axis=0), slopes]


FITS = {
    "logistic": (lambda x, y: sm.Logit(y, x).fit(disp=0).params, logistic),
    "lda": (discriminant, logistic),
    "linear": (lambda x, y: sm.OLS(y, x).fit().params, lambda eta: eta),
}


@pytest.mark.parametrize("rows_each", [1, 3])
def test_each_method_equals_its_refits(lite, rows_each):
    patients = np.arange(90) // rows_each
    model = lite.train(as_csv(CLINIC | {"patient": patients}), predictors=PREDICTORS, patient_id="patient")
    methods = lite.post("/compare", model=model["id"], threshold=0.4)["methods"]

    for name, (fit, mean) in FITS.items():
        held_out = [X[patients == one] @ fit(X[patients != one], Y[patients != one]) for one in np.unique(patients)]
        risk, found = mean(np.concatenate(held_out)), methods[name]
        tn, fp, fn, tp = np.bincount(2 * Y + (risk > 0.4))
        assert list(estimates(found).values()) == pytest.approx(fit(X, Y), rel=1e-6)
        assert found["confusion"] == {"tp": tp, "fp": fp, "tn": tn, "fn": fn}
        assert found["metrics"]["brier"] == pytest.approx(np.mean((risk - Y) ** 2), abs=1e-6)
        assert found["metrics"]["auc_pooled"] == pytest.approx(np.mean(np.c_[risk[Y == 1]] > risk[Y == 0]))
        assert (X @ list(found["boundary"].values()) > 0).tolist() == (mean(X @ fit(X, Y)) > 0.4).tolist()
    assert methods["linear"]["sigma_squared"] == pytest.approx(sm.OLS(Y, X).fit().scale)
    assert methods["linear"]["metrics"]["log_loss"] is None


@pytest.mark.parametrize(
    "recipe", [{}, {"select": "backward"}, {"estimator": "firth"}, {"estimator": "lasso", "penalty": 4}], ids=str
)
def test_the_logistic_model_is_judged_as_in_evaluation(lite, recipe):
    model = lite.train(as_csv(CLINIC), **recipe)
    methods = lite.post("/compare", model=model["id"])["methods"]

    assert methods["logistic"]["metrics"] == pytest.approx(lite.post("/evaluate", model=model["id"])["metrics"])
    assert list(estimates(methods["lda"])) == list(estimates(model))


def test_under_weights_the_linear_model_is_weighted_least_squares(lite):
    weights = np.random.default_rng(0).uniform(0.5, 3, 90).round(2)
    model = lite.train(as_csv(CLINIC | {"w": weights}), predictors=PREDICTORS, weights="w")

    linear = lite.post("/compare", model=model["id"])["methods"]["linear"]

    held_out = [X[i] @ sm.WLS(Y, X, weights * (np.arange(90) != i)).fit().params for i in range(90)]
    assert list(estimates(linear).values()) == pytest.approx(sm.WLS(Y, X, weights).fit().params)
    assert linear["metrics"]["brier"] == pytest.approx(np.average((held_out - Y) ** 2, weights=weights))


@pytest.mark.parametrize("recipe", [{"offset": "noise"}, {"missing": "multiple"}], ids=str)
def test_what_the_linear_methods_cannot_do_is_named(lite, recipe):
    gappy = CLINIC | {"ldl": np.where(np.arange(90) % 9, CLINIC["ldl"], np.nan)}
    model = lite.train(as_csv(gappy), predictors=PREDICTORS, **recipe)

    detail = lite.post("/compare", 422, model=model["id"])["detail"]

    assert (next(iter(recipe)) in detail, "discriminant" in detail) == (True, True)


def test_a_level_seen_once_does_not_stop_the_comparison(lite):
    model = lite.train(as_csv(CLINIC | {"ward": ["east", *CLINIC["ward"][1:]]}))

    for method in lite.post("/compare", model=model["id"])["methods"].values():
        assert sum(method["confusion"].values()) == 90
        assert 0.1 < method["metrics"]["brier"] < 0.3


def test_a_copy_of_the_outcome_has_no_discriminant(lite):
    model = lite.train(as_csv({"copy": Y, "y": Y}), predictors=["copy"])

    lite.refusal("/compare", "perfect_fit", model=model["id"])
