"""Leaving out each centre, against training on the other centres and testing on that one."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from harness.data import as_csv, clinic, logistic

from service.stats.metrics.pooling import pool

N = 600
CLINIC = clinic(N) | {"site": np.arange(N) % 3}
CLINIC["age"] += 8 * CLINIC["site"]
RNG = np.random.default_rng(1)
EXTRAS = {
    "gappy": np.where(RNG.random(N) < 0.2, np.nan, CLINIC["ldl"] + 0.3 * CLINIC["site"]).round(2),
    "time": (RNG.exponential(6 + 3 * CLINIC["site"])).round(2),
    "w": RNG.lognormal(0.3 * CLINIC["site"], 0.4).round(2),
}


def by_site(service, model, **plan):
    return service.post("/evaluate", model=model["id"], method="centres", centre="site", **plan)


def codes(result):
    return {warning["code"] for warning in result["warnings"]}


@pytest.fixture(scope="module")
def dataset(lite):
    return lite.upload(as_csv(CLINIC | EXTRAS))


@pytest.mark.parametrize(
    "recipe",
    [
        {"splines": {"age": 4}, "select": "backward"},
        {"missing": "impute", "predictors": ["age", "gappy", "ward"]},
        {"estimator": "lasso", "penalty": 8},
        {"estimator": "ridge", "penalty": 30, "weights": "w"},
        {"follow_up": {"time": "time", "horizon": 5}},
        {"derive": {"log_age": "log(age)"}, "splines": {"log_age": 3}, "predictors": ["log_age"], "offset": "noise"},
    ],
    ids=lambda recipe: next(iter(recipe)),
)
def test_each_centre_is_new_data_to_a_model_of_the_others(lite, dataset, recipe):
    recipe = {"dataset": dataset, "outcome": "y", "predictors": ["age", "ldl", "ward", "noise"]} | recipe

    centre = by_site(lite, lite.post("/models", 201, **recipe))["centres"][2]

    others = lite.post("/models", 201, where="site != 2", **recipe)
    expected = lite.post("/evaluate", model=others["id"], dataset=dataset, where="site == 2")
    assert (centre["centre"], centre["n_rows"]) == ("2", expected["n_rows"])
    if "follow_up" in recipe:  # New data also count the risks of the patients who were lost.
        assert centre["metrics"].pop("observed_expected") == pytest.approx(
            expected["metrics"].pop("observed_expected"), rel=0.05
        )
    assert centre["metrics"] == pytest.approx(expected["metrics"], abs=1e-4)
    assert centre["intervals"]["auc"] == pytest.approx(expected["intervals"]["auc"], abs=1e-4)


def test_the_centres_are_pooled_and_one_with_a_single_outcome_is_only_listed(lite):
    site = np.where((CLINIC["y"] == 0) & (np.arange(N) < 40), "quiet", np.array(list("abcde"))[np.arange(N) % 5])
    model = lite.train(as_csv(CLINIC | {"site": site}), predictors=["age", "ldl"])

    result = lite.post("/evaluate", model=model["id"], centre="site")

    *usable, quiet = result["centres"]
    low, high = np.log([centre["intervals"]["observed_expected"] for centre in usable]).T
    pooled = pool((low + high) / 2, ((high - low) / (2 * 1.959964)) ** 2)
    assert (quiet["centre"], quiet["pooled"], quiet["metrics"]["auc"]) == ("quiet", [], None)
    assert result["metrics"]["observed_expected"] == pytest.approx(np.exp(pooled.estimate))
    assert result["prediction_intervals"]["observed_expected"] == pytest.approx(np.exp(pooled.prediction_interval))
    assert (result["auc_method"], "centres_not_pooled" in codes(result)) == ("random_effects", True)


def test_as_a_predictor_the_centre_gets_the_mean_effect_of_the_others(lite, dataset):
    model = lite.post("/models", 201, dataset=dataset, outcome="y", predictors=["age", "site"], categorical=["site"])

    result = by_site(lite, model, rows=True)

    others = pd.DataFrame(CLINIC).query("site != 0")
    fit = smf.logit("y ~ age + C(site)", others).fit(disp=0)
    logit = fit.predict(others.assign(age=CLINIC["age"][0]), which="linear").mean()
    assert result["rows"][0]["probability"] == pytest.approx(logistic(logit), abs=1e-6)
    assert (result["folds"]["unseen_level"], "centre_is_predictor" in codes(result)) == (3, True)


@pytest.mark.parametrize(
    "recipe",
    [
        {"missing": "impute"},
        {"missing": "multiple", "imputations": 2},
        {"missing": "impute", "estimator": "ridge", "select": "backward"},
    ],
    ids=str,
)
def test_what_only_one_centre_has_does_not_stop_the_evaluation(lite, recipe):
    there, rows = CLINIC["site"] == 1, np.arange(N)
    local = {
        "ward": np.where(there & (rows < 90), "east", CLINIC["ward"]),
        "smoker": there * CLINIC["smoker"],
        "ldl": np.where(there, CLINIC["ldl"], np.nan),
        "noise": CLINIC["noise"] + 50 * there,
    }
    model = lite.train(as_csv(CLINIC | local), exclude=["site"], as_is=True, **recipe)

    result = by_site(lite, model)

    assert [len(centre["pooled"]) for centre in result["centres"]] == [4, 4, 4]


def test_a_patient_seen_in_two_centres_does_not_vouch_for_themselves(lite):
    columns = CLINIC | {"person": np.minimum(np.arange(N), np.where(np.arange(N) < 60, np.arange(N) // 3 * 3, N))}
    model = lite.train(as_csv(columns), predictors=["age", "ldl"], patient_id="person")

    rows = by_site(lite, model, rows=True)["rows"]

    data = pd.DataFrame(columns)
    fit = smf.logit("y ~ age + ldl", data[60:].query("site != 0")).fit(disp=0)
    assert rows[0]["probability"] == pytest.approx(fit.predict(data[:1])[0], abs=1e-6)


def test_a_small_centre_is_not_shown_and_one_centre_is_refused(lite):
    site = np.where(np.arange(N) < 4, "Tiny Clinic", CLINIC["site"].astype(str))
    model = lite.train(as_csv(CLINIC | {"site": site, "country": ["here"] * N}), predictors=["age"])

    result = by_site(lite, model)

    assert "Tiny" not in str(result)
    assert result["n_rows"] == sum(centre["n_rows"] for centre in result["centres"]) == N - 4
    for column in ("country", "y"):
        lite.refusal("/evaluate", "unusable_centre", model=model["id"], centre=column)
