"""Training, against R's and statsmodels' answers, and the traps that it must refuse."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness.data import THERAPY, as_csv, clinic, estimates
from harness.service import ROOT

CASES = ROOT / "tests" / "data" / "cases"
# From R 4.2: glm(family = binomial), predict(se.fit = TRUE), and one refit without each row in `loo`.
R_FITS = json.loads((CASES.parent / "r_fits.json").read_text())


def reference(formula, columns, **options):
    return smf.logit(formula, pd.DataFrame(columns)).fit(disp=0, tol=1e-12, **options)


def refusal(service, columns, code, **recipe):
    return service.refusal("/models", code, dataset=service.upload(as_csv(columns)), **{"outcome": "y", **recipe})


def warned(model):
    return {(warning["code"], warning["column"]) for warning in model["warnings"]}


@pytest.mark.parametrize("name", R_FITS)
def test_fit_prediction_and_held_out_risks_equal_r(service, name):
    case = R_FITS[name]
    model = service.train(THERAPY if name == "bdi_glu" else (CASES / case["file"]).read_bytes(), **case["request"])

    assert list(estimates(model)) == list(case["coefficients"])
    for term, (estimate, error) in case["coefficients"].items():
        assert estimates(model)[term] == pytest.approx(estimate, abs=1e-6 * error)
        assert estimates(model, "std_error")[term] == pytest.approx(error, rel=1e-6)
    risks = [[p["probability"], p["lower"], p["upper"]] for p in service.predict(model["id"], case["patients"])]
    np.testing.assert_allclose(risks, case["predictions"], atol=1e-6)
    rows = service.post("/evaluate", model=model["id"], rows=True)["rows"]
    held_out = {str(row["row"]): row["probability"] for row in rows}
    assert {row: held_out[row] for row in case["loo"]} == pytest.approx(case["loo"], abs=1e-6)


def test_the_whole_table_equals_statsmodels_on_real_data(service):
    data = sm.datasets.anes96.load_pandas().data[["age", "educ", "TVnews", "selfLR", "vote"]]
    want = reference("vote ~ C(educ) + age + TVnews + selfLR", data)

    predictors = ["educ", "age", "TVnews", "selfLR"]
    model = service.train(as_csv(data), "vote", predictors=predictors, categorical=["educ"])

    lower, upper = np.exp(want.conf_int().to_numpy().T)
    columns = {"z": want.tvalues, "p_value": want.pvalues, "odds_ratio_lower": lower, "odds_ratio_upper": upper}
    for field, values in columns.items():
        assert list(estimates(model, field).values()) == pytest.approx(list(values), rel=1e-6)
    fit = {"aic": want.aic, "bic": want.bic, "chi2": want.llr, "chi2_p_value": want.llr_pvalue, "df_residual": 934}
    assert {name: model["fit"][name] for name in fit} == pytest.approx(fit, rel=1e-6)
    assert service.get(f"/models/{model['id']}") == model


def test_interactions_and_a_chosen_reference_equal_statsmodels(lite):
    want = reference("y ~ C(ward, Treatment('west')) * age", clinic())
    recipe = {"predictors": ["ward", "age"], "reference": {"ward": "West"}, "interactions": [["ward", "age"]]}

    found = estimates(lite.train(as_csv(clinic()), **recipe))

    assert list(found)[1:] == ["ward[north]", "ward[south]", "age", "ward[north]:age", "ward[south]:age"]
    assert list(found.values()) == pytest.approx(list(want.params), rel=1e-6)


def test_term_tests_drop_a_predictor_with_its_interactions(lite):
    model = lite.train(as_csv(clinic()), predictors=["ward", "age", "ldl"], interactions=[["ward", "age"]])
    full = reference("y ~ ward * age + ldl", clinic())
    without = {"ward": "age + ldl", "age": "ward + ldl", "ldl": "ward * age", "ward:age": "ward + age + ldl"}

    for test in lite.get(f"/models/{model['id']}/terms")["terms"]:
        reduced = reference(f"y ~ {without.pop(test['predictor'])}", clinic())
        want = (full.df_model - reduced.df_model, 2 * (full.llf - reduced.llf), reduced.aic)
        assert (test["df"], test["chi2"], test["aic"]) == pytest.approx(want, abs=1e-6)
    assert not without


def test_selection_keeps_the_parts_of_an_interaction(lite):
    rng = np.random.default_rng(1)
    a, b, c = rng.normal(size=(3, 400))
    columns = {"a": a, "b": b, "c": c, "y": (a * b + rng.logistic(size=400) > 0).astype(int)}

    model = lite.train(as_csv(columns), interactions=[["a", "b"], ["a", "c"]], select="backward")

    assert [step["removed"] for step in model["selection"]] == ["a:c", "c"]
    assert list(estimates(model).values()) == pytest.approx(list(reference("y ~ a * b", columns).params), rel=1e-6)


def test_selection_may_keep_nothing(lite):
    model = lite.train(as_csv({"x": [1, 2, 3, 4] * 10, "y": [0] * 28 + [1] * 12}), select="backward", missing="impute")

    assert model["predictors"] == []
    assert lite.predict(model["id"], [{}], explain=True)[0]["probability"] == pytest.approx(0.3)
    assert lite.post("/evaluate", model=model["id"])["metrics"]["auc"] <= 0.5


def test_repeated_patients_need_an_answer_and_get_robust_errors(lite):
    columns = clinic() | {"PatientID": np.arange(300) // 3}
    assert "PatientID" in refusal(lite, columns, "repeated_patients", predictors=["age"])

    model = lite.train(as_csv(columns), predictors=["age", "ldl"], patient_id="PatientID")
    clusters = {"groups": columns["PatientID"], "use_correction": False}
    want = reference("y ~ age + ldl", columns, cov_type="cluster", cov_kwds=clusters).bse * np.sqrt(100 / 99)
    assert list(estimates(model, "std_error").values()) == pytest.approx(list(want), rel=1e-6)
    excluded = lite.train(as_csv(columns), independent_rows=True)["excluded"]
    assert excluded == [{"column": "PatientID", "reason": "identifier"}]


@pytest.mark.parametrize(("values", "event"), [(["No", "YES"], "YES"), (["false", "true"], "true"), ([0, 1], 1)])
def test_the_event_is_plain_for_some_pairs(lite, values, event):
    model = lite.train(as_csv(clinic() | {"y": np.array(values)[clinic()["y"]]}))

    assert (model["event"], model["n_events"]) == (event, clinic()["y"].sum())


@pytest.mark.parametrize("values", [[1, 2], ["case", "control"], [-1, 1], ["yes", "maybe"]])
def test_any_other_pair_needs_the_event(lite, values):
    columns = clinic() | {"y": np.array(values)[clinic()["y"]]}

    assert "`event`" in refusal(lite, columns, "event_needed")
    assert lite.train(as_csv(columns), event=values[0])["n_events"] == 300 - clinic()["y"].sum()


def test_columns_that_cannot_be_predictors_are_listed_or_refused(lite):
    base, rows = clinic(), np.arange(300)
    unfit = {
        "record_id": (rows * 7 + 1000, "identifier"),
        "Row": (rows + 1, "identifier"),
        "admitted": (20240001 + 100 * (rows % 12 + 1) + rows % 28, "date"),
        "initials": ([f"P{row}" for row in rows], "identifier"),
        "seen": ([f"2024-01-{row % 28 + 1:02}" for row in rows], "date"),
        "note": ([f"seen by the nurse on day {row}" if row % 3 == 0 else "all is well" for row in rows], "free text"),
        "site": (["A"] * 300, "constant"),
        "months": (base["age"] * 12, "linear combination of earlier columns"),
    }
    columns = base | {name: values for name, (values, _) in unfit.items()}

    model = lite.train(as_csv(columns))

    assert {e["column"]: e["reason"] for e in model["excluded"]} == {name: why for name, (_, why) in unfit.items()}
    for name in unfit:
        assert name in refusal(lite, columns, "unusable_predictor", predictors=["age", name])


def test_text_with_few_rows_to_a_level_is_used_only_when_named(lite):
    content = as_csv(clinic() | {"surname": [f"Name{row % 75}" for row in range(300)]})

    unasked = lite.train(content)

    assert unasked["excluded"] == [{"column": "surname", "reason": "too many levels"}]
    assert "Name1" not in str(unasked)
    assert len(lite.train(content, predictors=["surname"], estimator="ridge", penalty=1)["coefficients"]) == 75


@pytest.mark.parametrize("name", ["case", "index", "visit_no", "lipid", "n"])
def test_a_measurement_with_a_suggestive_name_stays(lite, name):
    assert name in lite.train(as_csv(clinic() | {name: np.arange(300) % 4}))["predictors"]


def test_an_excluded_column_drops_no_rows(lite):
    months = np.where(np.arange(300) < 60, np.nan, clinic()["age"] * 12)

    assert lite.train(as_csv(clinic() | {"months": months}))["n_rows"] == 300


def test_traps_among_unnamed_predictors_are_named(lite):
    sparse, leak = np.where(np.arange(300) < 100, clinic(seed=1)["ldl"], np.nan), clinic()["y"] + clinic()["ldl"] / 10

    assert "troponin" in refusal(lite, clinic() | {"troponin": sparse}, "mostly_missing")
    assert "days" in refusal(lite, clinic() | {"days": leak}, "possible_leak")
    named = lite.train(as_csv(clinic() | {"troponin": sparse}), predictors=["troponin"], missing="drop")
    assert (named["n_rows"], named["n_dropped"], named["n_missing"]) == (100, 200, {"troponin": 200})


@pytest.mark.parametrize("name", ["patient_nbr", "Medical Record Number", "patient_uuid", "Patient ID No."])
def test_a_patient_id_is_known_by_its_usual_names(lite, name):
    assert name in refusal(lite, clinic() | {name: np.arange(300) // 3}, "repeated_patients")


def test_a_level_found_only_in_dropped_rows_is_no_term(lite):
    columns = clinic()
    columns["ward"][0], columns["ldl"][0] = "east", np.nan

    assert "ward[north]" not in estimates(lite.train(as_csv(columns)))


def test_recoding_serves_training_and_prediction(lite):
    columns = clinic()
    columns["ldl"][[4, 9]] = 1.5, np.nan
    typed = columns | {"ldl": [{4: "<2", 9: 999}.get(row, value) for row, value in enumerate(columns["ldl"])]}
    assert "row 5 has '<2'" in refusal(lite, typed, "not_a_number")

    model = lite.train(as_csv(typed), recode={"ldl": {"<2": 1.5, "999": None}, "ward": {"West": "north"}})

    columns["ward"][columns["ward"] == "west"] = "north"
    assert estimates(model) == pytest.approx(estimates(lite.train(as_csv(columns))))
    patient = {"age": 50, "smoker": 1, "noise": 0}
    raw, clean = lite.predict(
        model["id"], [patient | {"ldl": "<2", "ward": "west"}, patient | {"ldl": 1.5, "ward": "north"}]
    )
    assert raw == clean


def test_codes_with_leading_zeros_stay_categories_when_recoded(lite):
    sites = np.resize(["01", "02", "03"] * 3 + ["99"], 300)
    clean = lite.train(as_csv(clinic() | {"site": np.where(sites == "99", "", sites)}))
    dataset, recode = as_csv(clinic() | {"site": sites}), {"site": {"99": None}}

    plain, named = lite.train(dataset, recode=recode), lite.train(dataset, recode=recode, categorical=["site"])

    assert "site[02]" in estimates(clean)
    assert estimates(plain) == estimates(named) == estimates(clean)


def test_a_spline_makes_do_with_the_knots_that_ties_leave(lite):
    nodes = np.repeat(range(11), [120, 20, 15, 10, 9, 8, 6, 5, 3, 2, 2])

    model = lite.train(as_csv({"nodes": nodes, "y": clinic(200)["y"]}), splines={"nodes": 4})

    assert (model["inputs"][0]["knots"], ("fewer_knots", "nodes") in warned(model)) == ([0, 1, 7], True)


def test_what_only_the_user_can_judge_is_a_warning(lite):
    model = lite.train(as_csv(clinic()), threshold=0.99, recode={"ward": {"nort": "north"}}, where="ward != 'wets'")

    assert warned(model) == {
        ("small_sample", None),
        ("one_sided_threshold", None),
        ("unused_level", "ward"),
        ("unused_recode", "ward"),
    }
    assert warned(lite.train(as_csv(clinic(2000)))) == set()


def test_separation_takes_firth_unless_maximum_likelihood_is_demanded(lite):
    columns = clinic()
    columns["y"][columns["ward"] == "west"] = 0

    model = lite.train(as_csv(columns))

    assert (model["estimator"], model["interval_method"]) == ("firth", "profile")
    risks = [
        p["probability"] for p in lite.post("/predict", model=model["id"], dataset=model["dataset"])["predictions"]
    ]
    assert np.mean(risks) == pytest.approx(columns["y"].mean())
    for demand in ({"estimator": "ml"}, {"solver": "gradient"}):
        assert "separated by 'ward'." in refusal(lite, columns, "separation", **demand)


def test_ridge_fits_more_terms_than_rows_and_has_no_p_values(lite):
    rng = np.random.default_rng(2)
    columns = {f"g{j}": rng.normal(size=30) for j in range(50)} | {"y": np.arange(30) % 2}
    assert "ridge" in refusal(lite, columns, "too_few_rows")

    model = lite.train(as_csv(columns), estimator="ridge", penalty=5)

    x, beta = np.array(list(columns.values())[:-1]).T, np.array(list(estimates(model).values()))
    residual = columns["y"] - 1 / (1 + np.exp(-beta[0] - x @ beta[1:]))
    np.testing.assert_allclose(residual @ x, 5 * beta[1:] * x.var(axis=0), atol=1e-6)
    assert set(estimates(model, "p_value").values()) == {None}


def test_a_solver_follows_its_start_and_step(lite):
    recipe = {"solver": "gradient", "start": {"BDI": -1}, "step": 0.02}
    x = np.loadtxt(THERAPY.splitlines()[1:], delimiter=",")
    design, y, beta = np.c_[np.ones(60), x[:, :2]], x[:, 2], np.array([0, -1.0, 0])
    beta += 0.02 * (y - 1 / (1 + np.exp(-design @ beta))) @ design

    model = lite.train(THERAPY, "RES", **recipe)

    assert lite.get(f"/models/{model['id']}/trace")["log_likelihood"][1] == pytest.approx(
        sm.Logit(y, design).loglike(beta)
    )
    assert "step" in lite.refusal(
        "/models", "not_converged", dataset=model["dataset"], outcome="RES", **recipe | {"step": 5}
    )


@pytest.mark.parametrize(
    ("recipe", "code", "named"),
    [
        ({"predictor": ["age"]}, "invalid_request", "predictor"),
        ({"predictors": ["Age"]}, "unknown_column", "Did you mean 'age'"),
        ({"predictors": ["age", "y"]}, "bad_predictors", "outcome"),
        ({"outcome": "ward"}, "outcome_not_binary", "'south'"),
        ({"event": 2}, "unknown_event", "'0', '1'"),
        ({"reference": {"ward": "east"}}, "unknown_level", "east"),
        ({"splines": {"ward": 3}}, "not_numeric", "ward"),
        ({"splines": {"smoker": 3}}, "too_few_values", "smoker"),
        ({"splines": {"age": [3, 2, 1]}}, "invalid_request", "increasing"),
        ({"splines": {"age": [100, 200, 300]}}, "unusable_term", "age'"),
        ({"interactions": [["age", "age"]]}, "bad_interaction", "age"),
        ({"units": {"ldl": "mmoll"}}, "unknown_unit", "mmoll"),
        ({"penalty": 1}, "invalid_request", "ridge"),
        ({"start": {"Age": 1}}, "unknown_term", "Age"),
        ({"name": "import"}, "invalid_request", "import"),
    ],
)
def test_a_bad_recipe_names_its_fault(lite, recipe, code, named):
    assert named in refusal(lite, clinic(), code, **recipe)
