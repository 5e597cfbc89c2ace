from datetime import date

import numpy as np
import pytest
import statsmodels.api as sm
from harness.data import PATIENT, THERAPY, as_csv, clinic, estimates, unique
from sklearn.metrics import brier_score_loss, roc_auc_score

from service.modeling.fit.importing import Equation, import_equation
from service.modeling.validate.history import History
from service.modeling.validate.monitoring import monitor
from service.settings import Limits

PREDICTORS = ["age", "ldl", "smoker", "ward"]
N_KNOWN = 100


def predict_for(service, model, columns, subjects=None):
    rows = zip(*(np.asarray(columns[name]).tolist() for name in PREDICTORS), strict=True)
    patients = [dict(zip(PREDICTORS, row, strict=True)) for row in rows]
    return service.predict(model, patients, subjects=subjects or [f"s{n}" for n in range(len(patients))])


@pytest.fixture(scope="module")
def followed(service):
    """A model, and the risks and outcomes of later patients, who are older."""
    model, later = service.train(as_csv(clinic(600)), predictors=PREDICTORS), clinic(300, seed=1)
    found = predict_for(service, model["id"], later | {"age": later["age"] + 15})
    for prediction, value in zip(found, later["y"][:N_KNOWN].tolist(), strict=False):
        service.call("PUT", f"/predictions/{prediction['id']}/outcome", json={"value": value})
    return model, np.array([p["probability"] for p in found[:N_KNOWN]]), later["y"][:N_KNOWN]


def test_metrics_are_those_of_the_predictions_with_outcomes(service, followed):
    model, risk, y = followed
    found = service.get(f"/models/{model['name']}/monitoring", period="year")

    slope = sm.Logit(y, sm.add_constant(np.log(risk / (1 - risk)))).fit(disp=0).params[1]
    assert (found["n_predictions"], found["n_outcomes"], found["n_events"]) == (300, N_KNOWN, y.sum())
    assert found["metrics"]["auc"] == pytest.approx(roc_auc_score(y, risk))
    assert found["metrics"]["brier"] == pytest.approx(brier_score_loss(y, risk))
    assert found["metrics"]["calibration_slope"] == pytest.approx(slope, rel=1e-6)
    assert found["periods"][0]["metrics"] == found["metrics"]
    assert {"outcomes_missing", "small_sample", "miscalibrated"} <= {notice["code"] for notice in found["warnings"]}


def test_only_the_shifted_predictor_has_drifted(service, followed):
    drift = {entry["column"]: entry for entry in service.get(f"/models/{followed[0]['id']}/monitoring")["drift"]}

    before, now = clinic(600)["smoker"].mean(), clinic(300, seed=1)["smoker"].mean()
    assert [name for name in drift if drift[name]["drifted"]] == ["age"]
    assert drift["age"]["n_extrapolated"] == (clinic(300, seed=1)["age"] + 15 > 80).sum()
    assert drift["smoker"]["psi"] == pytest.approx((now - before) * np.log(now / before * (1 - before) / (1 - now)))


def test_one_subject_seen_often_is_no_drift(service, followed):
    model = service.post("/models", 201, dataset=followed[0]["dataset"], outcome="y", predictors=PREDICTORS)["id"]
    predict_for(
        service, model, {"age": [50] * 99, "ldl": [3] * 99, "smoker": [1] * 99, "ward": ["west"] * 99}, ["a"] * 99
    )
    assert not any(entry["drifted"] for entry in service.get(f"/models/{model}/monitoring")["drift"])


def test_days_without_predictions_give_an_empty_report(service, followed):
    found = service.get(f"/models/{followed[0]['id']}/monitoring", until="2001-01-01")
    assert (found["n_predictions"], found["periods"], found["metrics"]) == (0, [], None)
    service.refusal("/datasets/from-predictions", "no_predictions", model=followed[0]["id"], since="9999-12-31")


def test_a_single_outcome_leaves_the_auc_undefined(service):
    model = service.train(THERAPY, "RES")["id"]
    (own,) = service.predict(model, [PATIENT], subjects=["a"])
    service.call("PUT", f"/predictions/{own['id']}/outcome", json={"value": 1})
    metrics = service.get(f"/models/{model}/monitoring")["metrics"]
    assert (metrics["auc"], metrics["brier"]) == (None, pytest.approx((1 - own["probability"]) ** 2))


def test_one_subject_with_both_outcomes_is_monitored_and_the_read_is_audited(service):
    model = service.train(THERAPY, "RES")["id"]
    found = service.predict(model, [PATIENT | {"BDI": n / 4} for n in range(6)], subjects=["a"] * 6)
    for n, own in enumerate(found):
        service.call("PUT", f"/predictions/{own['id']}/outcome", json={"value": n % 2})

    result = service.get(f"/models/{model}/monitoring")

    assert (result["n_subjects"], result["intervals"]["calibration_slope"]) == (1, None)
    assert [entry["action"] for entry in service.get("/audit", resource=model, kind="read")["items"]] == [
        "monitor_model"
    ]


def test_the_dataset_of_a_model_with_dates_and_a_horizon_gives_the_same_risks_again(lite):
    columns = clinic(200)
    born = (np.datetime64("2020-01-01") - (365 * columns["age"]).astype("m8[D]")).astype(str)
    content = as_csv(
        {"born": born, "seen": ["2020-01-01", "2020-06-01"] * 100, "days": 100 * columns["ldl"], "y": columns["y"]}
    )
    recipe = {"derive": {"age": "days(born, seen) / 365"}, "follow_up": {"time": "days", "horizon": 300}}
    model = lite.train(content, predictors=["age"], **recipe)["id"]
    patients = [{"born": day, "seen": "2020-03-01"} for day in born[:12].tolist()]
    found = lite.predict(model, patients, subjects=[unique("s") for _ in patients])
    for n, prediction in enumerate(found):
        lite.call("PUT", f"/predictions/{prediction['id']}/outcome", json={"had_event": n % 2 == 1})

    dataset = lite.post("/datasets/from-predictions", 201, model=model)

    result = lite.post("/evaluate", model=model, dataset=dataset["id"], rows=True)
    assert [row["probability"] for row in result["rows"]] == pytest.approx([p["probability"] for p in found])
    assert (result["n_events"], result["horizon"]) == (6, 300)
    assert lite.get(f"/models/{model}/monitoring")["drift"][0]["drifted"] is None


def test_outcomes_become_a_dataset_that_recalibrates_the_model(service, followed):
    model, risk, y = followed
    dataset = service.post("/datasets/from-predictions", 201, model=model["id"])

    updated = service.post(f"/models/{model['id']}/recalibrate", 201, dataset=dataset["id"])

    shift = sm.GLM(y, np.ones(N_KNOWN), sm.families.Binomial(), offset=np.log(risk / (1 - risk))).fit().params[0]
    assert [column["name"] for column in dataset["columns"]] == [*PREDICTORS, "y"]
    assert estimates(updated)["(Intercept)"] == pytest.approx(estimates(model)["(Intercept)"] + shift, abs=1e-6)


def test_the_dataset_of_a_recoding_model_gives_the_same_risks_again(service):
    recode = {"ward": {"north": "south", "south": "north"}, "smoker": {"0": 1, "1": 0}, "y": {"0": "ill", "1": "well"}}
    model = service.train(as_csv(clinic()), predictors=PREDICTORS, recode=recode, event="ill")["id"]
    found = predict_for(service, model, clinic(8, seed=2), list("aabbccdd"))
    for n, prediction in enumerate(found):
        service.call("PUT", f"/predictions/{prediction['id']}/outcome", json={"value": n % 2})

    dataset = service.post("/datasets/from-predictions", 201, model=model)

    rows = service.post("/evaluate", model=model, method="external", dataset=dataset["id"], rows=True)["rows"]
    assert [row["probability"] for row in rows] == pytest.approx([p["probability"] for p in found])
    assert [row["observed"] for row in rows] == ["ill", "well"] * 4
    assert dataset["columns"][-1]["name"] == "patient_id"


@pytest.mark.parametrize(
    ("period", "counts"),
    [
        ("week", {"2023-12-25": 1, "2024-01-01": 2, "2024-04-01": 1}),
        ("month", {"2023-12-01": 1, "2024-01-01": 2, "2024-04-01": 1}),
        ("quarter", {"2023-10-01": 1, "2024-01-01": 2, "2024-04-01": 1}),
        ("year", {"2023-01-01": 1, "2024-01-01": 3}),
    ],
)
def test_periods_follow_the_calendar(period, counts):
    model = import_equation(Equation(outcome="y", coefficients={"(Intercept)": 0, "x": 1}), Limits())
    days = np.array(["2023-12-31", "2024-01-01", "2024-01-07", "2024-04-02"], "M8[D]")
    periods = monitor(model, History(np.arange(4), days, np.zeros((1, 4)), np.zeros(4), np.ones(4)), period)["periods"]
    assert {p["start"]: p["n_predictions"] for p in periods} == {date.fromisoformat(d): n for d, n in counts.items()}
