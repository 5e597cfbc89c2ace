"""A study's data: derived columns, the cohort, counts, weights, an offset and censoring."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness.data import as_csv, clinic, estimates, logistic, unique
from statsmodels.duration.survfunc import CumIncidenceRight, SurvfuncRight

PATIENT = {"age": 75, "ldl": 3.5, "smoker": 1, "ward": "south", "noise": 0}
HORIZON = {"time": "days", "horizon": 365}


def glm(formula, columns, **options):
    return smf.glm(formula, pd.DataFrame(columns), family=sm.families.Binomial(), **options)


def risk(service, model, patient):
    return service.predict(model["id"], [patient])[0]["probability"]


def refusal(service, columns, code, **recipe):
    return service.refusal("/models", code, dataset=service.upload(as_csv(columns)), **{"outcome": "y", **recipe})


def followed(n=600, seed=0):
    """Status 1 is the event, 2 a competing one, and 0 censored. Times are rounded, so that many are tied."""
    rng = np.random.default_rng(seed)
    age = rng.normal(60, 10, n).round()
    times = np.array(
        [rng.exponential(900, n), rng.exponential(700 / np.exp(0.04 * (age - 60))), rng.exponential(2000, n)]
    )
    return {"age": age, "days": times.min(axis=0).round(2), "y": times.argmin(axis=0)}


def test_derived_columns_and_a_cohort_equal_statsmodels(service):
    columns = clinic(600)
    derive = {"capped": "min(age, 60)", "log_ldl": "log(ldl)", "band": "'high' if log_ldl > 1.1 else 'low'"}
    rows = pd.DataFrame(columns).query("ward != 'west'")
    fit = glm("y ~ np.minimum(age, 60) + I(np.log(ldl) <= 1.1)", rows).fit()

    model = service.train(as_csv(columns), derive=derive, predictors=["capped", "band"], where="ward != 'WEST'")

    intercept, low, capped = fit.params
    assert estimates(model) == pytest.approx({"(Intercept)": intercept, "capped": capped, "band[low]": low})
    assert model["flow"] == {"n_file": 600, "left_out": {"where": 600 - len(rows)}}
    assert [own["name"] for own in model["inputs"]] == ["age", "ldl"]
    assert risk(service, model, PATIENT) == pytest.approx(logistic(intercept + 60 * capped))
    assert "'age'" in service.refusal("/predict", "bad_patients", model=model["id"], patients=[PATIENT | {"age": 750}])


def test_a_derived_column_stands_in_place_of_its_sources(lite):
    derive = {"ratio": "ldl / age", "risky": "1 if y == 1 else 0", "older": "age >= 40"}

    model = lite.train(as_csv(clinic()), "risky", derive=derive, where="older", exclude=["noise"])

    assert model["predictors"] == ["smoker", "ward", "ratio"]
    (prediction,) = lite.predict(model["id"], [PATIENT], explain=True)
    explanation = prediction["explanation"]
    assert list(explanation["contributions"]) == ["smoker", "ward", "ldl:age"]
    assert explanation["baseline"] + sum(explanation["contributions"].values()) == pytest.approx(
        explanation["log_odds"]
    )


def test_a_patient_whose_column_cannot_be_derived_gets_no_risk(lite):
    model = lite.train(as_csv(clinic()), derive={"log_ldl": "log(ldl)"}, predictors=["log_ldl"])

    for value in (0, None):
        patients = [PATIENT, {"ldl": value}]
        detail = lite.refusal("/predict", "bad_patients", model=model["id"], patients=patients, extrapolate=True)
        assert detail.startswith("Patient 2, 'ldl'")


def test_an_expression_may_deal_with_a_gap(lite):
    columns = clinic()
    columns["ldl"][::3] = np.nan
    derive = {"unmeasured": "missing(ldl)", "measured": "0 if missing(ldl) else ldl"}

    model = lite.train(as_csv(columns), derive=derive, predictors=list(derive))

    assert model["n_rows"] == 300
    assert risk(lite, model, {"ldl": None}) == pytest.approx(columns["y"][::3].mean())
    refusal(lite, columns, "conflicting_options", derive=derive, missing="impute")


def test_days_between_dates_are_fenced_and_no_date_is_kept(lite):
    columns, seen = clinic(), np.datetime64("2020-01-15") + np.arange(300)
    born = pd.Series(seen - (365 * columns["age"]).astype(int)).dt.strftime("%d.%m.%Y")
    content = as_csv({"born": born, "seen": seen.astype(str), "y": columns["y"]})

    model = lite.train(content, derive={"age": "days(born, seen) / 365"})

    assert estimates(model) == pytest.approx(estimates(lite.train(as_csv(columns), predictors=["age"])))
    assert [(own["range"], own["cuts"]) for own in model["inputs"]] == [(None, [])] * 2
    assert 0 < risk(lite, model, {"born": "1970-05-01", "seen": "2031-01-01"}) < 1
    for swapped in ({"born": "2031-01-01", "seen": "1970-05-01"}, {"born": "01/05/1970", "seen": "2031-01-01"}):
        lite.refusal("/predict", "bad_patients", model=model["id"], patients=[swapped])


@pytest.mark.parametrize(
    ("recipe", "code", "named"),
    [
        ({"derive": {"made": "log(smoker)"}}, "not_finite", "'made'"),
        ({"derive": {"made": "age +"}}, "bad_expression", "'made'"),
        ({"derive": {"made": "later", "later": "age"}}, "unknown_column", "'made'"),
        ({"derive": {"age": "age / 10"}}, "column_exists", "'age'"),
        ({"derive": {"made": "y + noise"}, "predictors": ["made"]}, "bad_predictors", "outcome"),
        ({"derive": {"made": "age / 10"}, "units": {"made": "a"}}, "derived_column", "`units`"),
        ({"where": "age"}, "bad_expression", "test"),
        ({"where": "age > 200"}, "no_rows", "`where`"),
        ({"counts": "ldl"}, "bad_counts", "whole"),
        ({"derive": {"n": "1e9 + age"}, "counts": "n"}, "too_many_rows", "`counts`"),
        ({"weights": "noise"}, "bad_weights", "'noise'"),
        ({"weights": "ward"}, "not_numeric", "'ward'"),
        ({"weights": "age", "offset": "age"}, "invalid_request", "'age'"),
        ({"offset": "ward"}, "bad_offset", "'ward'"),
        ({"keep": ["age"]}, "invalid_request", "`keep`"),
        ({"follow_up": {"time": "age", "horizon": 100}}, "horizon_not_reached", "100"),
        ({"follow_up": {"time": "noise", "horizon": 1}}, "negative_time", "'noise'"),
    ],
)
def test_a_bad_study_option_is_named(lite, recipe, code, named):
    assert named in refusal(lite, clinic(), code, **recipe)


def test_counts_give_what_the_expanded_file_gives(lite):
    short = pd.DataFrame(clinic(400)).groupby(["smoker", "ward", "y"]).size().rename("n").reset_index()
    short.loc[0, "n"] = 0
    long = short.loc[short.index.repeat(short["n"])].drop(columns="n")
    recipe = {"where": "ward != 'west'", "estimator": "firth"}

    counted, expanded = lite.train(as_csv(short), counts="n", **recipe), lite.train(as_csv(long), **recipe)

    for part in ("n_rows", "n_events", "flow", "inputs", "fit", "sample_size"):
        assert counted[part] == expanded[part], part
    assert (
        lite.post("/evaluate", model=counted["id"])["metrics"]
        == lite.post("/evaluate", model=expanded["id"])["metrics"]
    )


def test_weights_and_an_offset_equal_statsmodels(lite):
    columns = clinic() | {"w": np.resize([0, 1, 2.5, 7], 300)}
    rows = pd.DataFrame(columns).query("w > 0")
    fit = glm("y ~ ldl", rows, var_weights=rows["w"], offset=0.05 * rows["age"]).fit(cov_type="HC0")

    model = lite.train(as_csv(columns), predictors=["ldl"], weights="w", derive={"prior": "0.05 * age"}, offset="prior")

    assert list(estimates(model).values()) == pytest.approx(list(fit.params))
    assert list(estimates(model, "std_error").values()) == pytest.approx(list(fit.bse * np.sqrt(225 / 224)))
    assert model["flow"]["left_out"] == {"zero_weight": 75}
    expected = logistic(fit.params @ [1, 3.5] + 0.05 * 75)
    assert risk(lite, model, PATIENT) == pytest.approx(expected)
    curve = lite.get(f"/models/{model['id']}/surface", x="ldl", x_min=3.5, x_max=4, at="age=75")
    assert curve["probability"][0] == pytest.approx(expected)
    moved = lite.post(f"/models/{model['id']}/recalibrate", 201, dataset=model["dataset"])
    assert risk(lite, moved, PATIENT) == pytest.approx(expected)


def test_the_risk_by_a_horizon_is_kaplan_meiers_even_with_ties(lite):
    columns = followed()
    columns |= {"days": np.ceil(columns["days"] / 73) * 73, "y": (columns["y"] > 0).astype(int)}
    curve = SurvfuncRight(columns["days"], columns["y"])

    model = lite.train(as_csv(columns), follow_up=HORIZON, predictors=[])

    assert risk(lite, model, {}) == pytest.approx(1 - curve.surv_prob[curve.surv_times <= 365][-1])
    assert model["flow"]["left_out"] == {"censored": int(((columns["days"] < 365) & (columns["y"] == 0)).sum())}


def test_a_competing_event_is_no_censoring_and_new_data_have_their_own_weights(service):
    def incidence(columns):
        curves = CumIncidenceRight(columns["days"], columns["y"])
        return curves.cinc[0][curves.times <= 365][-1]

    first, second = followed(), followed(seed=1)
    model = service.train(as_csv(first), follow_up=HORIZON, predictors=[])
    renamed = service.upload(as_csv({"years": second["days"] / 365, "status": second["y"]}))
    new_data = {"dataset": renamed, "derive": {"days": "years * 365", "y": "status"}}

    tested = service.post("/evaluate", model=model["id"], method="external", **new_data)
    moved = service.post(f"/models/{model['id']}/recalibrate", 201, **new_data)

    assert (model["horizon"], risk(service, model, {})) == (365, pytest.approx(incidence(first)))
    assert tested["metrics"]["observed_expected"] == pytest.approx(incidence(second) / incidence(first))
    assert risk(service, moved, {}) == pytest.approx(incidence(second))
    assert service.post("/evaluate", model=moved["id"])["n_rows"] == tested["n_rows"]


def test_new_data_can_replace_a_column_and_choose_rows(lite):
    model, columns = lite.train(as_csv(clinic()), derive={"log_ldl": "log(ldl)"}), clinic(seed=1)
    older = {name: values[columns["age"] > 40] for name, values in columns.items()}
    request = {"model": model["id"], "method": "external"}

    harmonised = lite.post(
        "/evaluate",
        **request,
        dataset=lite.upload(as_csv(columns | {"ldl": columns["ldl"] * 38.67})),
        derive={"ldl": "ldl / 38.67"},
        where="age > 40 and ldl < 10",
    )

    clean = lite.post("/evaluate", **request, dataset=lite.upload(as_csv(older)))
    assert harmonised["metrics"] == pytest.approx(clean["metrics"])


def test_an_equation_with_derived_columns_is_imported_as_printed(lite):
    equation = {
        "outcome": "died",
        "coefficients": {"(Intercept)": -3, "log_score": 0.9, "severe": 0.5, "stay": 0.1},
        "derive": {"log_score": "log(score + 1)", "severe": "stage in ['III', 'IV']", "stay": "days(came, left)"},
        "levels": {"stage": ["I", "II", "III", "IV"]},
    }
    patient = {"score": 50, "stage": "iv", "came": "2024-02-27", "left": "2024-03-01"}

    model = lite.post("/models/import", 201, name=unique("score"), **equation)

    assert risk(lite, model, patient) == pytest.approx(logistic(-3 + 0.9 * np.log(51) + 0.5 + 0.3))
    lite.refusal("/predict", "bad_patients", model=model["id"], patients=[patient | {"stage": "4"}])
    lite.refusal("/models/import", "bad_expression", name=unique("score"), **equation | {"levels": {}})


def test_the_lasso_drops_inputs_unless_they_are_kept(lite):
    recipe = {"estimator": "lasso", "penalty": 25, "derive": {"twice": "2 * noise"}}

    plain, kept = (lite.train(as_csv(clinic()), **recipe, **more) for more in ({}, {"keep": ["twice"]}))

    assert "noise" not in [own["name"] for own in plain["inputs"]]
    assert "noise" in [own["name"] for own in kept["inputs"]]
