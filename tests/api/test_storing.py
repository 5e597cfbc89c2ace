"""Versions, listing and deleting."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness.data import PATIENT, THERAPY, as_csv, clinic, unique


def served(service, name):
    return service.post("/predict", model=name, patients=[PATIENT])["model"]


def test_a_new_version_is_served_only_once_made_live(service):
    name = unique("versions")
    assert [service.train(THERAPY, "RES", name=name)["live"] for _ in range(2)] == [True, False]
    assert served(service, name) == f"{name}@1"

    service.call("PUT", f"/models/{name}/live", json={"version": 2})

    assert served(service, name) == f"{name}@2"
    service.call("PUT", f"/models/{name}/live", 404, json={"version": 3})


@pytest.mark.parametrize(("change", "named"), [({"event": 0}, "event"), ({"units": {"GLU": "mmol/L"}}, "unit of GLU")])
def test_a_change_of_meaning_must_be_confirmed(service, change, named):
    name = service.train(THERAPY, "RES")["name"]
    service.train(THERAPY, "RES", name=name, **change)

    assert named in service.call("PUT", f"/models/{name}/live", 409, json={"version": 2})["detail"]
    assert service.call("PUT", f"/models/{name}/live", json={"version": 2, "confirm": True})["live"]


def test_the_live_version_goes_last_and_no_number_returns(service):
    name = service.train(THERAPY, "RES")["name"]
    evaluation = service.post("/evaluate", model=service.train(THERAPY, "RES", name=name)["id"])
    assert served(service, name) == f"{name}@1"

    assert service.delete(f"/models/{name}", 409)["code"] == "version_is_live"
    service.delete(f"/models/{name}@2")
    service.delete(f"/models/{name}@1")

    service.post("/predict", 404, model=name, patients=[PATIENT])
    service.get(f"/evaluations/{evaluation['id']}", 404)
    assert service.train(THERAPY, "RES", name=name)["id"] == served(service, name) == f"{name}@3"


def test_parallel_training_numbers_each_version_once(service, therapy):
    body = {"dataset": therapy["dataset"], "outcome": "RES", "name": unique("race")}

    with ThreadPoolExecutor(8) as threads:
        models = list(threads.map(lambda _: service.post("/models", 201, **body), range(16)))

    assert sorted((model["version"], model["live"]) for model in models) == [(n, n == 1) for n in range(1, 17)]


def test_a_model_outlives_its_dataset_but_per_row_results_do_not(service):
    model = service.train(THERAPY, "RES")
    evaluation = service.post("/evaluate", model=model["id"], rows=True)

    service.delete(f"/datasets/{model['dataset']}")

    assert served(service, model["id"]) == model["id"]
    assert service.get(f"/evaluations/{evaluation['id']}") == {k: v for k, v in evaluation.items() if k != "rows"}
    assert service.post("/evaluate", 409, model=model["id"])["code"] == "dataset_deleted"


def test_lists_come_in_pages_with_the_newest_first(service):
    name = unique("paged")
    ids = [service.train(THERAPY, "RES", name=name)["id"] for _ in range(3)]
    evaluation = service.post("/evaluate", model=name)["id"]

    pages = [service.get("/models", name=name, limit=2, offset=offset) for offset in (0, 2)]

    assert [item["id"] for page in pages for item in page["items"]] == ids[::-1]
    assert [page["total"] for page in pages] == [3, 3]
    assert service.get("/datasets", limit=1)["items"][0]["id"] == pages[0]["items"][0]["dataset"]
    assert [item["id"] for item in service.get("/evaluations", model=name)["items"]] == [evaluation]
    service.delete(f"/evaluations/{evaluation}")
    assert service.get("/evaluations", model=name)["total"] == 0


def test_a_datasets_name_stands_for_it_while_that_is_unambiguous(service):
    name = unique("study")
    ids = [service.upload(THERAPY, name=name) for _ in range(2)]
    assert service.get(f"/datasets/{name}")["id"] == ids[1]
    assert ids[0] in service.delete(f"/datasets/{name}", 409)["detail"]

    service.upload(as_csv(clinic()), name=name)

    assert service.post("/models", 409, dataset=name, outcome="y")["code"] == "ambiguous_dataset"


@pytest.mark.parametrize("reference", ["nothing", "a@0", "a@99999999999999999999", "a\0b", "'; --", ""])
def test_an_unknown_reference_is_not_found(service, reference):
    assert service.post("/evaluate", 404, model=reference)["code"] == "model_not_found"
    assert service.post("/models", 404, dataset=reference, outcome="y")["code"] == "dataset_not_found"


def test_patients_values_reach_no_log_and_do_not_outlast_deletion(start_service):
    service = start_service()
    columns = clinic() | {"surname": [f"Zzyzx{row}" for row in range(300)]}
    columns["ldl"][5] = 3.0987654321
    model = service.train(as_csv(columns))
    service.post("/predict", 422, model=model["id"], patients=[{"ward": "Zzyzx"}])

    def traces():
        content = b"".join(path.read_bytes() for path in service.folder.iterdir() if path.is_file())
        return [secret in content for secret in (b"Zzyzx", np.float64(3.0987654321).tobytes(), service.key.encode())]

    assert traces() == [True, True, False]
    service.delete(f"/datasets/{model['dataset']}")
    assert traces() == [False, False, False]
