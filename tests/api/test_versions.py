"""What a version may say about its patients, what it accepts, and when another may take its place."""

import numpy as np
import pytest
from harness.data import as_csv, clinic, estimates, unique

PATIENT = {"age": 60, "ldl": 3.5, "smoker": 1, "ward": "south", "noise": 0}
FOLLOW_UP = {"time": "age", "horizon": 60}


@pytest.mark.parametrize(
    ("values", "fences"),
    [
        (np.arange(15, 65), [225 / 64, 113]),
        (np.linspace(0, 147, 50), [0, 294]),
        (np.linspace(1, 15.5, 50), [0, 30]),
        (np.linspace(-2.5, 1, 50), [-6, 4.5]),
        (np.resize([2, 3], 50), [1, 4]),
        (np.resize([0, 1], 50), [0, 1]),
    ],
)
def test_fences_admit_what_is_possible_and_no_more(lite, values, fences):
    model = lite.train(as_csv({"x": values, "y": np.resize([0, 1, 1], 50)}), as_is=True)

    assert model["inputs"][0]["fences"] == pytest.approx(fences)


def test_a_model_describes_no_group_of_under_ten(lite):
    columns = clinic(35) | {"ward": ["north"] * 20 + ["south"] * 14 + ["leprosy"]}

    model = lite.train(as_csv(columns), predictors=["ldl", "ward"])

    ldl, ward = model["inputs"]
    assert len(ldl["shares"]) > 1
    assert min(ldl["shares"]) * 35 >= 10 - 1e-9
    assert (ward["rare"], ward["shares"]) == (["leprosy"], pytest.approx([5 / 35, 16 / 35, 14 / 35]))
    detail = lite.refusal("/predict", "bad_patients", model=model["id"], patients=[{"ldl": 3, "ward": "east"}])
    assert "north" in detail
    assert "leprosy" not in detail


@pytest.mark.parametrize(
    ("first", "second", "changed"),
    [
        ({}, {"recode": {"y": {"0": 1, "1": 0}}}, "event"),
        ({}, {"event": 0}, "event"),
        ({"follow_up": FOLLOW_UP}, {"follow_up": FOLLOW_UP | {"horizon": 50}}, "horizon"),
        ({}, {"follow_up": FOLLOW_UP}, "horizon"),
        ({"outcome": "z", "derive": {"z": "ldl > 3"}}, {"outcome": "z", "derive": {"z": "ldl < 3"}}, "outcome"),
    ],
)
def test_a_version_that_predicts_something_else_needs_confirming(lite, first, second, changed):
    name = unique("meaning")
    lite.train(as_csv(clinic()), name=name, **first)

    newer = lite.train(as_csv(clinic()), name=name, **second)

    assert "not_live" in [warning["code"] for warning in newer["warnings"]]
    assert changed in lite.call("PUT", f"/models/{name}/live", 409, json={"version": 2})["detail"]
    live = lite.call("PUT", f"/models/{name}/live", json={"version": 2, "confirm": True})
    assert "not_live" not in [warning["code"] for warning in live["warnings"]]


def test_a_revision_keeps_the_fit_and_can_be_evaluated(service):
    model = service.train(as_csv(clinic()), name=unique("revised"), select="backward", labels={"age": "Age"})

    revised = service.post(
        f"/models/{model['id']}/revise", 201, threshold=0.2, ranges={"age": [18, 70]}, labels={"y": "Relapse"}
    )

    assert (estimates(revised), revised["revision_of"]) == (estimates(model), model["id"])
    assert revised["labels"] == {"age": "Age", "y": "Relapse"}
    service.refusal("/predict", "bad_patients", model=revised["id"], patients=[PATIENT | {"age": 75}])
    before = service.post("/evaluate", model=model["id"], threshold=0.2)
    assert service.post("/evaluate", model=revised["id"])["metrics"] == before["metrics"]
    service.refusal(f"/models/{model['id']}/revise", "unknown_column", ranges={"ward": [0, 1]})
    service.refusal(f"/models/{model['id']}/revise", "nothing_to_revise")


def test_a_recalibrated_model_measures_drift_from_its_new_population(lite):
    model, columns = lite.train(as_csv(clinic()), name=unique("moved"), predictors=["age"]), clinic(1000, seed=1)
    older = columns["age"] + 15
    moved = lite.post(f"/models/{model['id']}/recalibrate", 201, dataset=lite.upload(as_csv(columns | {"age": older})))

    for version in (model, moved):
        lite.predict(version["id"], [{"age": age} for age in older[:300]], subjects=[unique("s") for _ in range(300)])

    drifted = [lite.get(f"/models/{own['id']}/monitoring")["drift"][0]["drifted"] for own in (model, moved)]
    assert drifted == [True, False]
