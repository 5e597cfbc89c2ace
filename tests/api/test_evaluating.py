"""Evaluation and recalibration, against scikit-learn, statsmodels and plain refits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness.data import THERAPY, as_csv, clinic, estimates, logistic, unique
from sklearn import metrics as sk
from statsmodels.stats.proportion import proportion_confint

from service.stats.splits import bootstrap_counts

EQUATION = {"(Intercept)": -9.0, "age": 0.1, "ldl": 1.6}


def published(service):
    return service.post("/models/import", 201, name=unique("published"), outcome="y", coefficients=EQUATION)


def published_logits(columns):
    return -9 + 0.1 * columns["age"] + 1.6 * columns["ldl"]


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


def test_leave_one_out_gives_the_published_figures(service, therapy):
    result = service.post("/evaluate", model=therapy["id"], rows=True)

    assert result["confusion"] == {"tp": 28, "fp": 11, "tn": 15, "fn": 6}
    assert result["intervals"]["sensitivity"] == pytest.approx(proportion_confint(28, 34, method="wilson"))
    y, risk = ([row[field] for row in result["rows"]] for field in ("observed", "probability"))
    want = {
        "brier": sk.brier_score_loss(y, risk),
        "log_loss": sk.log_loss(y, risk),
        "auc_pooled": sk.roc_auc_score(y, risk),
    }
    assert {name: result["metrics"][name] for name in want} == pytest.approx(want)
    assert service.get(f"/evaluations/{result['id']}") == result


def test_a_useless_predictor_has_an_auc_of_one_half_though_pooled_it_is_far_lower(lite):
    model = lite.train(as_csv({"flag": [0, 0, 1, 1] * 15, "y": [0, 1] * 30}))

    metrics = lite.post("/evaluate", model=model["id"], k=2)["metrics"]

    assert metrics["auc_pooled"] == 0
    assert 0.35 < metrics["auc"] <= 0.5


def test_a_patients_rows_are_left_out_together(lite):
    columns = clinic(90) | {"person": np.arange(90) // 3}
    model = lite.train(as_csv(columns), predictors=["age", "ldl"], patient_id="person")

    result = lite.post("/evaluate", model=model["id"], rows=True)

    data = pd.DataFrame(columns)
    fits = (smf.logit("y ~ age + ldl", data[data.person != person]).fit(disp=0) for person in range(30))
    want = np.concatenate([fit.predict(data[data.person == person]) for person, fit in enumerate(fits)])
    np.testing.assert_allclose([row["probability"] for row in result["rows"]], want, atol=1e-6)
    assert result["folds"]["n"] == 30


def test_a_level_seen_once_is_scored_as_the_mean_of_the_others(lite):
    columns = clinic(120)
    columns["ward"][7] = "east"
    model = lite.train(as_csv(columns), predictors=["age", "ward"])

    result = lite.post("/evaluate", model=model["id"], rows=True)

    rest = pd.DataFrame(columns).drop(7)
    logits = smf.logit("y ~ age + ward", rest).fit(disp=0).predict(rest.assign(age=columns["age"][7]), which="linear")
    assert result["rows"][7]["probability"] == pytest.approx(logistic(logits.mean()), abs=1e-6)
    assert result["folds"] == {"n": 120, "firth": 119, "unseen_level": 1}


def test_maximum_likelihood_refuses_a_separated_fold(lite):
    columns = clinic(120) | {"rare": (np.arange(120) < 3).astype(int)}
    columns["y"][:3] = 0, 0, 1
    model = lite.train(as_csv(columns), predictors=["age", "rare"], estimator="ml")

    assert "folds: the outcome is separated by 'rare'" in lite.refusal("/evaluate", "separation", model=model["id"])


def test_k_fold_is_seeded_and_capped_at_the_rarer_class(lite):
    model = lite.train(THERAPY, "RES")

    first, again, other = (lite.post("/evaluate", model=model["id"], method="kfold", seed=seed) for seed in (1, 1, 2))

    assert first["metrics"] == again["metrics"] != other["metrics"]
    assert lite.post("/evaluate", model=model["id"], method="kfold", k=100, repeats=2)["folds"]["n"] == 2 * 26


def test_the_bootstrap_removes_the_optimism_of_noise(lite):
    rng = np.random.default_rng(3)
    model = lite.train(as_csv({f"x{j}": rng.normal(size=400) for j in range(20)} | {"y": np.arange(400) % 2}))

    result = lite.post("/evaluate", model=model["id"], method="bootstrap")

    assert result["metrics"]["auc"] == pytest.approx(result["apparent"]["auc"] - result["optimism"]["auc"])
    assert result["metrics"]["auc"] < 0.56 < 0.6 < result["apparent"]["auc"]
    assert (result["confusion"], result["rows"]) == (None, None)


def test_the_optimism_is_that_of_refits_to_the_same_resamples(lite):
    columns = clinic(150)
    x, y = sm.add_constant(np.c_[columns["age"], columns["noise"]]), columns["y"]
    model = lite.train(as_csv(columns), predictors=["age", "noise"])

    result = lite.post("/evaluate", model=model["id"], method="bootstrap", replicates=20, seed=5)

    def measures(rows, beta):
        logits = x[rows] @ beta
        slope = sm.Logit(y[rows], sm.add_constant(logits)).fit(disp=0).params[1]
        return np.array([sk.roc_auc_score(y[rows], logits), sk.brier_score_loss(y[rows], logistic(logits)), slope])

    gaps, everybody = [], np.arange(150)
    for count in bootstrap_counts(1.0 * y, everybody, 20, np.random.default_rng(5)):
        drawn = everybody.repeat(count)
        beta = sm.Logit(y[drawn], x[drawn]).fit(disp=0).params
        gaps.append(measures(drawn, beta) - measures(everybody, beta))
    found = [result["optimism"][name] for name in ("auc", "brier", "calibration_slope")]
    assert found == pytest.approx(np.mean(gaps, axis=0), abs=1e-5)


def test_the_optimism_of_the_log_loss_is_akaikes(lite):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(24, 1000)).round(3)
    model = lite.train(as_csv({f"x{j}": x[j] for j in range(24)} | {"y": rng.logistic(size=1000) < 0.5 * x[0]}))

    result = lite.post("/evaluate", model=model["id"], method="bootstrap")

    assert result["optimism"]["log_loss"] == pytest.approx(-25 / 1000, rel=0.15)


def test_the_bootstrap_slope_of_tuned_ridge_is_near_that_on_fresh_patients_or_null(lite):
    rng = np.random.default_rng(0)

    def patients(n, signal):
        x = rng.normal(size=(10, n)).round(3)
        return as_csv({f"x{j}": x[j] for j in range(10)} | {"y": rng.logistic(size=n) < signal * x.sum(axis=0) - 1})

    def slope(model, **plan):
        return lite.post("/evaluate", model=model["id"], **plan)["metrics"]["calibration_slope"]

    fresh, bootstrap = lite.upload(patients(5000, 0.17)), {"method": "bootstrap", "replicates": 30}
    models = [lite.train(patients(400, 0.17), estimator="ridge") for _ in range(4)]
    errors = [slope(model, **bootstrap) - slope(model, dataset=fresh) for model in models]

    # The true slopes themselves range from 0.6 to over 2, and the typical error is 0.3: see benchmarks/ridge_slope.py.
    assert (np.median(np.abs(errors)) < 0.3, np.abs(errors).max() < 1.5) == (True, True)
    of_noise = [slope(lite.train(patients(400, 0), estimator="ridge"), **bootstrap) for _ in range(3)]
    assert None in of_noise
    assert all(0 < own < 2 for own in of_noise if own is not None)


def test_the_default_curve_and_slope_come_from_the_folds_behind_the_auc(lite):
    rng = np.random.default_rng(1)
    marker = rng.random(3000) < 0.3
    y = rng.random(3000) < 0.1 + 0.15 * marker
    model = lite.train(as_csv({"marker": 1 * marker, "y": y}))

    result, k_fold = (
        lite.post("/evaluate", model=model["id"], include=["roc", "calibration"], **plan)
        for plan in ({}, {"method": "kfold"})
    )

    area = np.trapezoid(result["roc"]["sensitivity"], result["roc"]["specificity"])
    assert (area, result["metrics"]["auc"]) == pytest.approx([sk.roc_auc_score(y, marker)] * 2, abs=0.01)
    assert result["metrics"]["calibration_slope"] == k_fold["metrics"]["calibration_slope"] == pytest.approx(1, abs=0.1)
    assert result["calibration"]["curve"] == k_fold["calibration"]["curve"]


def test_under_weights_the_metrics_and_subgroups_are_weighted(lite):
    columns = clinic(400)
    y, weights = columns["y"], np.random.default_rng(0).lognormal(0, 0.7, 400).round(2)
    model = lite.train(as_csv(columns | {"w": weights}), predictors=["age", "ldl"], weights="w")

    result = lite.post("/evaluate", model=model["id"], rows=True, subgroups=["ward"])

    risk, north = np.array([row["probability"] for row in result["rows"]]), columns["ward"] == "north"
    counts = sk.confusion_matrix(y, risk > 0.5, sample_weight=weights / weights.mean()).ravel()
    assert [result["confusion"][cell] for cell in ("tn", "fp", "fn", "tp")] == pytest.approx(counts)
    assert result["metrics"]["auc_pooled"] == pytest.approx(sk.roc_auc_score(y, risk, sample_weight=weights))
    assert result["n_effective"] == pytest.approx(weights.sum() ** 2 / (weights @ weights))
    brier = sk.brier_score_loss(y[north], risk[north], sample_weight=weights[north])
    assert result["subgroups"]["ward"][0]["metrics"]["brier"] == pytest.approx(brier)


def test_under_censoring_observed_is_kaplan_meier_and_expected_counts_everybody(lite):
    columns = clinic(500)
    time = np.random.default_rng(0).exponential(8, 500).round(2)
    dataset = lite.upload(as_csv(columns | {"time": time}))

    result = lite.post(
        "/evaluate", model=published(lite)["id"], dataset=dataset, follow_up={"time": "time", "horizon": 5}
    )

    curve = sm.SurvfuncRight(time, columns["y"])
    observed = 1 - curve.surv_prob[curve.surv_times <= 5][-1]
    expected = logistic(published_logits(columns)).mean()
    assert (result["event_rate"], result["metrics"]["observed_expected"]) == pytest.approx(
        (observed, observed / expected)
    )


def test_subgroups_follow_the_recipe_and_the_caller(lite):
    columns = clinic(480) | {"region": np.arange(480) % 16, "site": np.arange(480) // 40}
    columns["age"][:30] = 999
    recipe = {"categorical": ["region"], "recode": {"age": {"999": None}}, "derive": {"high": "ldl > 3"}}
    model = lite.train(as_csv(columns), predictors=["ldl", "region"], **recipe)

    plan = {"subgroups": ["region", "age", "site", "high"], "categorical": ["site"]}
    groups = lite.post("/evaluate", model=model["id"], **plan)["subgroups"]

    assert [len(own) for own in groups.values()] == [16, 5, 12, 2]
    assert (groups["age"][-1]["level"], groups["age"][-1]["n_rows"]) == (None, 30)


def test_an_evaluation_names_its_outcome_a_newer_version_and_the_dropped_rows(lite):
    name, columns = unique("twice"), clinic()
    columns["ldl"][:30] = np.nan
    for _ in range(2):
        lite.train(as_csv(columns), name=name)

    old, new = (lite.post("/evaluate", model=model) for model in (name, f"{name}@2"))

    assert (old["outcome"], old["event"], old["flow"]) == ("y", 1, {"n_file": 300, "left_out": {"missing": 30}})
    assert (old["newer_version"], new["newer_version"]) == (f"{name}@2", None)
    assert {"newer_version", "rows_dropped"} <= set(codes(old))


@pytest.mark.parametrize(("threshold", "metric"), [(0.82, "sensitivity"), (0.17, "specificity")])
def test_a_threshold_that_misses_most_of_one_outcome_gets_a_warning(lite, threshold, metric):
    model = lite.train(as_csv(clinic(600)), threshold=threshold)

    result, even = (lite.post("/evaluate", model=model["id"], threshold=cut) for cut in (None, 0.4))

    assert 0.1 < result["metrics"][metric] < 0.25
    assert ["one_sided_threshold" in codes(found) for found in (model, result, even)] == [True, True, False]


def test_external_validation_with_curves_and_subgroups(service):
    columns = clinic(500)
    y, logits = columns["y"], published_logits(columns).round(9)
    plan = {"include": ["roc", "calibration", "decision_curve"], "subgroups": ["ward", "age"], "method": "external"}
    dataset = service.upload(as_csv(columns | {"y": np.array(["no", "yes"])[y]}))

    result = service.post("/evaluate", model=published(service)["id"], dataset=dataset, **plan)

    slope = sm.Logit(y, sm.add_constant(logits)).fit(disp=0)
    assert result["metrics"]["calibration_slope"] == pytest.approx(slope.params[1])
    assert result["intervals"]["calibration_slope"] == pytest.approx(slope.conf_int()[1], rel=1e-6)
    called, curve = logistic(logits) > 0.2, result["decision_curve"]
    benefit = dict(zip(curve["threshold"], curve["net_benefit"], strict=True))
    assert benefit[0.2] == pytest.approx((called * (y - (1 - y) / 4)).mean())
    assert (len(result["roc"]["threshold"]) <= 200, sum(result["calibration"]["bins"]["n"])) == (True, 500)
    for group in result["subgroups"]["ward"]:
        rows = columns["ward"] == group["level"]
        want = (y[rows].sum(), sk.roc_auc_score(y[rows], logits[rows]))
        assert (group["n_events"], group["metrics"]["auc"]) == pytest.approx(want)
    assert [len(groups) for groups in result["subgroups"].values()] == [3, 4]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"ldl": clinic()["ldl"] * 38.67}, "past_fences"),
        ({"ward": ["east"] * 300}, "bad_rows"),
        ({"y": clinic()["y"] + 1}, "unknown_outcome"),
    ],
)
def test_external_data_that_do_not_suit_the_model_are_refused(lite, change, code):
    model, dataset = lite.train(as_csv(clinic())), lite.upload(as_csv(clinic() | change))

    assert next(iter(change)) in lite.refusal("/evaluate", code, model=model["id"], method="external", dataset=dataset)


def test_repeated_patients_in_external_data_are_asked_about_and_widen_the_intervals(lite):
    once = clinic(200)
    thrice = {name: values.repeat(3) for name, values in once.items()} | {"mrn": np.arange(600) // 3}
    request = {"model": published(lite)["id"], "method": "external"}
    dataset = lite.upload(as_csv(thrice | {"visit": np.arange(600) % 3}))

    lite.refusal("/evaluate", "repeated_patients", dataset=dataset, **request)
    result = lite.post("/evaluate", dataset=dataset, patient_id="mrn", **request)

    expected = lite.post("/evaluate", dataset=lite.upload(as_csv(once)), **request)["intervals"]
    assert (result["n_rows"], result["n_patients"]) == (600, 200)
    for name in ("auc", "observed_expected"):
        assert result["intervals"][name] == pytest.approx(expected[name], abs=1e-3)


def test_a_file_that_where_splits_is_new_data_unless_the_parts_overlap(lite):
    model = lite.train(as_csv(clinic(600)), predictors=["age", "ldl"], where="ward != 'west'")

    def warned(where):
        result = lite.post("/evaluate", model=model["id"], dataset=model["dataset"], where=where)
        assert (result["method"], result["flow"]["left_out"]) == ("external", {"where": 600 - result["n_rows"]})
        return "not_external" in codes(result)

    assert (warned("ward == 'west'"), warned("ward != 'north'")) == (False, True)


@pytest.mark.parametrize("method", ["intercept", "intercept_slope"])
def test_recalibration_equals_statsmodels_and_makes_a_version(service, method):
    columns, base = clinic(600), published(service)
    logits, ones = published_logits(columns), np.ones(600)
    free = {"exog": ones, "offset": logits} if method == "intercept" else {"exog": np.c_[ones, logits]}
    intercept, slope = [*sm.GLM(columns["y"], family=sm.families.Binomial(), **free).fit().params, 1][:2]

    model = service.post(
        f"/models/{base['id']}/recalibrate", 201, dataset=service.upload(as_csv(columns)), method=method
    )

    want = {"(Intercept)": intercept - 9 * slope, "age": 0.1 * slope, "ldl": 1.6 * slope}
    assert estimates(model) == pytest.approx(want, rel=1e-6)
    assert (model["version"], model["live"], model["recalibration"]["helped"]) == (2, False, True)
    (prediction,) = service.predict(model["id"], [{"age": 50, "ldl": 3}], explain=True)
    assert prediction["probability"] == pytest.approx(logistic(intercept + slope * 0.8), rel=1e-6)
    assert service.post("/evaluate", model=model["id"])["metrics"]["observed_expected"] == pytest.approx(1, abs=0.01)


def test_recalibrating_a_calibrated_model_does_not_help(lite):
    model = lite.train(as_csv(clinic()))

    again = lite.post(f"/models/{model['id']}/recalibrate", 201, dataset=model["dataset"], method="intercept_slope")

    assert not again["recalibration"]["helped"]


def test_past_the_limit_leave_one_out_names_k_fold_and_the_default_takes_it(lite):
    columns = clinic(100_000) | {"person": np.arange(100_000) // 2}
    model = lite.train(as_csv(columns), patient_id="person", estimator="firth")

    assert "kfold" in lite.refusal("/evaluate", "too_much_work", model=model["id"], method="loocv")
    result = lite.post("/evaluate", model=model["id"])
    assert (result["method"], result["folds"]) == ("kfold", {"n": 10, "firth": 10, "unseen_level": 0})


@pytest.mark.parametrize(
    "plan",
    [
        {"method": "external"},
        {"method": "centres"},
        {"where": "BDI > 1"},
        {"replicates": 50},
        {"method": "bootstrap", "include": ["roc"]},
    ],
)
def test_an_option_of_another_method_is_refused(service, therapy, plan):
    assert "method" in service.refusal("/evaluate", "invalid_request", model=therapy["id"], **plan)
