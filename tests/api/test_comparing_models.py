"""Two models on the same patients, against statsmodels, scikit-learn and their own evaluations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from harness.data import as_csv, clinic, unique
from scipy import stats
from sklearn.metrics import roc_auc_score

OWN, NEW = clinic(400), clinic(500, seed=1)
CURVES = ["roc", "calibration", "decision_curve"]


def train(service, dataset, predictors, **recipe):
    return service.post("/models", 201, dataset=dataset, outcome="y", predictors=predictors, **recipe)["id"]


@pytest.fixture(scope="module")
def dataset(lite):
    return lite.upload(as_csv(OWN | {"gappy": np.where(np.arange(400) % 10, OWN["ldl"], np.nan)}))


@pytest.fixture(scope="module")
def pair(lite, dataset):
    return [train(lite, dataset, ["age"]), train(lite, dataset, ["age", "ldl", "ward"])]


@pytest.fixture(scope="module")
def fits():
    return [smf.logit(formula, pd.DataFrame(OWN)).fit(disp=0) for formula in ("y ~ age", "y ~ age + ldl + ward")]


def test_on_new_data_the_differences_are_paired_on_the_rows_that_both_can_score(lite, pair, fits):
    new = pd.DataFrame(NEW).assign(ldl=np.where(np.arange(500) % 50, NEW["ldl"], np.nan))
    renamed = lite.upload(as_csv(dict(new.rename(columns={"age": "years"}))))

    result = lite.post(
        "/compare", models=pair, dataset=renamed, derive={"age": "years"}, where="smoker == 1", include=CURVES
    )

    kept = new.dropna().query("smoker == 1")
    first, second = (fit.predict(kept) for fit in fits)
    brier = stats.ttest_rel((second - kept.y) ** 2, (first - kept.y) ** 2)
    difference = result["difference"]
    assert (result["method"], result["n_rows"]) == ("external", len(kept))
    assert difference["auc"]["estimate"] == pytest.approx(roc_auc_score(kept.y, second) - roc_auc_score(kept.y, first))
    assert difference["brier"]["p_value"] == pytest.approx(2 * stats.norm.sf(abs(brier.statistic)), rel=1e-5)
    assert "rows_differ" in [warning["code"] for warning in result["warnings"]]
    assert all(model.keys() >= set(CURVES) for model in result["models"])


def test_on_their_own_rows_each_has_its_k_fold_and_nested_models_a_likelihood_ratio(lite, pair, fits):
    result = lite.post("/compare", models=pair[::-1])

    for compared in result["models"]:
        alone = lite.post("/evaluate", model=compared["model"], method="kfold")
        assert compared["metrics"] == pytest.approx(alone["metrics"])
    chi2 = 2 * (fits[1].llf - fits[0].llf)
    assert result["likelihood_ratio"] == pytest.approx({"chi2": chi2, "df": 3, "p_value": stats.chi2.sf(chi2, 3)})
    assert result["difference"]["auc"]["estimate"] < 0 < result["difference"]["log_loss"]["estimate"]


@pytest.mark.parametrize(
    ("predictors", "recipe", "df"),
    [
        (["age"], {"splines": {"age": 4}}, 2),
        (["ldl", "ward"], {}, None),
        (["age", "ldl"], {"estimator": "firth"}, None),
        (["age", "ldl"], {"select": "backward"}, None),
        (["age", "ldl"], {"derive": {"w": "1 + smoker"}, "weights": "w"}, None),
        (["age", "gappy"], {}, None),
    ],
)
def test_only_nested_maximum_likelihood_fits_to_the_same_rows_are_tested(lite, dataset, pair, predictors, recipe, df):
    result = lite.post("/compare", models=[pair[0], train(lite, dataset, predictors, **recipe)])

    assert result.get("likelihood_ratio", {}).get("df") == df
    assert result["n_rows"] == (360 if "gappy" in predictors else 400)


def test_a_model_does_not_differ_from_itself(lite, pair):
    for difference in lite.post("/compare", models=[pair[1]] * 2)["difference"].values():
        assert difference == {"estimate": 0, "lower": 0, "upper": 0, "p_value": 1}


def test_models_that_predict_different_things_are_refused(lite, dataset, pair):
    by_time = {"derive": {"time": "100 * ldl"}, "follow_up": {"time": "time", "horizon": 250}, "as_is": True}
    others = [
        train(lite, dataset, ["age"], event=0),
        train(lite, dataset, ["age"], recode={"y": {"0": 1, "1": 0}}),
        train(lite, dataset, ["age"], **by_time),
        lite.post("/models", 201, dataset=dataset, outcome="smoker", predictors=["age"])["id"],
    ]
    for other in others:
        assert other in lite.refusal("/compare", "different_outcomes", models=[pair[0], other])
    lite.refusal("/compare", "different_outcomes", models=[pair[0], others[0]], dataset=dataset)


def test_an_imported_equation_needs_a_dataset(lite, dataset, pair):
    coefficients = {"(Intercept)": -3, "age": 0.05}
    models = [
        lite.post("/models/import", 201, name=unique("old"), outcome="y", coefficients=coefficients)["id"],
        pair[1],
    ]

    lite.refusal("/compare", "dataset_needed", models=models)
    job = lite.ended(lite.submit("/compare", models=models, dataset=dataset))

    (warning,) = (warning for warning in job["result"]["warnings"] if warning["code"] == "not_external")
    assert pair[1] in warning["detail"]


@pytest.mark.parametrize("extra", [{"model": "a"}, {"where": "age > 50"}, {"models": ["a"]}, {"models": None}])
def test_options_that_do_not_go_together_are_refused(lite, pair, extra):
    lite.refusal("/compare", "invalid_request", **{"models": pair} | extra)
