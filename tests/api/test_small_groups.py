"""No evaluation describes fewer than ten patients, unless reading it is audited and it goes with the dataset."""

import numpy as np
import pandas as pd
import pytest
from harness.data import as_csv, clinic

CURVES = ["roc", "calibration", "decision_curve"]


@pytest.fixture(scope="module")
def model(lite):
    diagnosis = ["flu"] * 150 + ["cold"] * 149 + ["Huntington"]
    return lite.train(as_csv(clinic() | {"diagnosis": diagnosis}), predictors=["age", "ldl", "ward"], missing="impute")


def test_a_group_of_one_is_merged_with_the_next_smallest(lite, model):
    result = lite.post("/evaluate", model=model["id"], subgroups=["diagnosis"])

    groups = {group["level"]: group["n_rows"] for group in result["subgroups"]["diagnosis"]}
    assert groups == {"flu": 150, "(small groups together)": 150}
    assert "Huntington" not in str(result)


def test_the_thresholds_of_all_curves_together_set_no_patient_apart(lite, model):
    result = lite.post("/evaluate", model=model["id"], method="kfold", rows=True, include=CURVES)

    risks = [row["probability"] for row in result["rows"]]
    cuts = {cut for part in ("roc", "thresholds", "decision_curve") for cut in result[part]["threshold"]}
    counts = np.histogram(risks, sorted(cuts | {*result["calibration"]["histogram"]["upper"]}))[0]
    assert counts[counts > 0].min() >= 10
    assert set(np.cumsum(result["calibration"]["bins"]["n"])) <= set(counts.cumsum())
    assert all(cut == round(cut, 5) for cut in cuts)


def test_new_data_are_described_by_outcome_without_their_small_cells(lite, model):
    new = pd.DataFrame(clinic(400, seed=2))
    new.loc[:59, "ldl"] = np.nan
    new.loc[new.query("ward == 'west' and y == 1").index[3:], "ward"] = "south"

    result = lite.post("/evaluate", model=model["id"], dataset=lite.upload(as_csv(dict(new))))

    _, ldl, ward = result["characteristics"]
    events = new.query("y == 1")
    assert ldl["events"]["quartiles"] == pytest.approx(events.ldl.quantile([0.25, 0.5, 0.75]).tolist())
    assert (ldl["all"]["n_missing"], ldl["events"]["n_missing"]) == (60, events.ldl.isna().sum())
    assert ward["all"]["counts"] == new.ward.value_counts()[ward["levels"]].tolist()
    assert ward["events"]["counts"] == [None, (events.ward == "south").sum(), None]
    assert [count is None for count in ward["others"]["counts"]] == [True, False, True]


def test_an_evaluation_of_a_few_patients_is_audited_and_goes_with_their_dataset(service, therapy):
    dataset = service.upload(as_csv({"BDI": [1, 2, 1.5, 0.5], "GLU": [1, 2, 0.7, 1.1], "RES": [1, 0, 0, 1]}))
    result = service.post("/evaluate", model=therapy["id"], dataset=dataset, include=CURVES, subgroups=["GLU"])

    assert service.get(f"/evaluations/{result['id']}") == result
    service.delete(f"/datasets/{dataset}")

    left = service.get(f"/evaluations/{result['id']}")
    assert service.get("/audit", resource=dataset, kind="read")["total"] == 2
    assert (set(left["metrics"].values()), left.keys() & {*CURVES, "subgroups", "characteristics"}) == ({None}, set())
    service.delete(f"/evaluations/{result['id']}")


def test_many_rows_are_stored_in_pieces_and_read_back_whole(service):
    n = 130_000
    model = service.train(as_csv({"x": np.arange(n) % 997, "y": np.arange(n) * 7 % 5 < 2}), as_is=True)

    answer = service.http.post(
        "/evaluate", json={"model": model["id"], "dataset": model["dataset"], "rows": True, "as_is": True}
    )

    result = answer.json()
    assert (len(answer.content) > 2**23, result["rows"][-1]["row"]) == (True, n)
    assert service.get(f"/evaluations/{result['id']}") == result
    service.delete(f"/datasets/{model['dataset']}")
