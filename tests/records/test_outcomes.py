from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.data import PATIENT, THERAPY, as_csv, clinic, unique


def keep(service, model, subjects, key=None, patient=PATIENT):
    body = {"model": model, "patients": [patient] * len(subjects), "subjects": subjects}
    return service.http.post("/predict", json=body, headers={"Idempotency-Key": key} if key else {})


def keep_one(service, model, subject="a", **options):
    return keep(service, model, [subject], **options).json()["predictions"][0]


def test_nothing_is_stored_without_subjects(service):
    model = service.train(THERAPY, "RES")["id"]
    assert "id" not in service.predict(model, [PATIENT])[0]
    assert service.get("/predictions", model=model)["total"] == 0


def test_a_stored_prediction_gives_back_the_answer_and_its_inputs(service):
    model = service.train(as_csv(clinic()), predictors=["age", "ldl", "ward"], missing="impute", units={"age": "a"})
    patient = {"age": {"value": 720, "unit": "mo"}, "ldl": None, "ward": "South", "name": "not a predictor"}
    answered = keep_one(service, model["name"], "mrn/7", patient=patient)

    stored = service.get(f"/predictions/{answered['id']}")

    assert stored.items() >= answered.items()
    assert stored["inputs"] == {"age": 60, "ldl": None, "ward": "south"}
    assert (stored["model"], stored["subject"], stored["observed"]) == (model["id"], "mrn/7", None)
    assert service.get("/predictions", model=model["name"], subject="mrn/7")["items"] == [stored]


@pytest.mark.parametrize("subjects", [[], ["a", "b"], [""], ["a\0"], [7], ["x" * 201]])
def test_unusable_subjects_are_refused(lite, heart, subjects):
    detail = lite.refusal("/predict", "invalid_request", model=heart, patients=[PATIENT], subjects=subjects)
    assert "subjects" in detail


def test_one_bad_patient_stores_none(service, therapy):
    subject = unique("s")
    service.refusal("/predict", "bad_patients", model=therapy["id"], patients=[PATIENT, {}], subjects=[subject] * 2)
    assert service.get("/predictions", subject=subject)["total"] == 0


def test_concurrent_retries_store_once_and_all_get_the_first_answer(service, therapy):
    subject, key = unique("s"), unique("key")
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda _: keep(service, therapy["id"], [subject] * 3, key).json(), range(16)))

    assert all(answer == answers[0] for answer in answers)
    assert len({prediction["id"] for prediction in answers[0]["predictions"]}) == 3
    assert service.get("/predictions", subject=subject)["total"] == 3
    assert keep(service, therapy["id"], ["another"], key).json()["code"] == "idempotency_key_reused"


@pytest.mark.parametrize("predictors", [["BDI"], ["BDI", "new"]])
def test_a_retry_gets_the_first_answer_after_another_version_went_live(service, predictors):
    name, key = service.train(THERAPY, "RES")["name"], unique("key")
    first = keep(service, name, ["a"], key).json()
    weights = dict.fromkeys(["(Intercept)", *predictors], 1)
    service.post("/models/import", 201, name=name, outcome="RES", coefficients=weights)
    service.call("PUT", f"/models/{name}/live", json={"version": 2})
    assert keep(service, name, ["a"], key).json() == first


def test_calls_that_share_a_commit_each_get_their_own_rows_and_audit_entry(service):
    model = service.train(THERAPY, "RES")["id"]
    with ThreadPoolExecutor(8) as threads:
        ids = list(threads.map(lambda n: keep_one(service, model, f"s{n}")["id"], range(40)))

    stored = {item["id"]: item["subject"] for item in service.get("/predictions", model=model)["items"]}
    assert stored == {own: f"s{n}" for n, own in enumerate(ids)}
    assert service.get("/audit", resource=model, action="predict")["total"] == 40


def test_an_outcome_can_be_posted_corrected_and_withdrawn(service, therapy):
    own = keep_one(service, therapy["id"])["id"]
    for body, observed in [({"value": "yes"}, 1), ({"had_event": False}, 0), ({"value": None}, None)]:
        assert service.call("PUT", f"/predictions/{own}/outcome", json=body)["observed"] == observed
        assert service.get(f"/predictions/{own}")["observed"] == observed

    for body in [{"value": 2}, {}, {"value": 1, "had_event": True}]:
        service.call("PUT", f"/predictions/{own}/outcome", 422, json=body)
    service.call("PUT", "/predictions/unknown/outcome", 404, json={"value": 1})
    trail = [(entry["action"], entry["kind"]) for entry in service.get("/audit", resource=own)["items"]]
    assert trail == [("read_prediction", "read"), ("record_outcome", "write")] * 3


def test_erasing_a_subject_leaves_the_others(service, therapy):
    subject, other, key = f"Patient/{unique('s')}", unique("s"), unique("key")
    keep(service, therapy["id"], [subject, other], key)
    keep(service, service.train(THERAPY, "RES")["id"], [subject])

    assert service.delete(f"/subjects/{subject}", 200) == {"n_predictions": 2}

    assert [service.get("/predictions", subject=name)["total"] for name in (subject, other)] == [0, 1]
    assert keep(service, therapy["id"], [subject, other], key).status_code == 409
    assert keep(service, therapy["id"], ["a wrong guess", other], key).status_code == 409
    trail = service.get("/audit", action="erase_subject")
    assert trail["total"]
    assert subject not in str(trail)


def test_a_prediction_survives_a_kill_and_an_erased_subject_is_in_no_file(start_service):
    service = start_service()
    own = keep_one(service, service.train(THERAPY, "RES")["id"], "mrn-58213")
    service.kill()
    assert service.start().get(f"/predictions/{own['id']}")["probability"] == own["probability"]

    service.delete("/subjects/mrn-58213", 200)

    assert not [path for path in service.folder.rglob("*") if path.is_file() and b"mrn-58213" in path.read_bytes()]
