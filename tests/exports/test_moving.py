"""A version exported as JSON is the same version on another installation, and nothing else gets in."""

import copy
import json
import sqlite3

import pytest
from harness.data import as_csv, clinic, unique
from harness.fhir import bound_heart, example, heart_percent
from harness.service import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

from service.operations.exporting import checksum_of

PATIENT = {"age": 61, "ldl": None, "smoker": 1, "ward": "south", "noise": 0}
RECIPE = {
    "derive": {"log_ldl": "log(ldl)"},
    "predictors": ["age", "log_ldl", "smoker", "ward"],
    "splines": {"age": 3},
    "interactions": [["age", "smoker"]],
    "missing": "impute",
    "units": {"ldl": "mmol/L"},
}


@pytest.fixture(scope="module")
def trained(lite):
    return lite.train(as_csv(clinic()), **RECIPE)


@pytest.fixture(scope="module")
def document(lite, trained):
    return lite.get(f"/models/{trained['id']}/export")


def resealed(document):
    return document | {"name": unique("moved"), "checksum": checksum_of(document)}


def changed(document, path, value):
    document = node = copy.deepcopy(document)
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    return document


def test_a_moved_version_is_described_and_predicts_alike(lite, service, trained, document):
    # As JavaScript would pass it on: whole numbers lose their point, and keys their order.
    passed_on = json.loads(json.dumps(document, sort_keys=True).replace(".0,", ","))
    moved = service.post("/models/import", 201, **passed_on)

    own = {"created_at", "dataset"}
    assert {key: moved[key] for key in moved.keys() - own} == {key: trained[key] for key in trained.keys() - own}
    assert service.predict(moved["id"], [PATIENT], explain=True) == lite.predict(trained["id"], [PATIENT], explain=True)
    assert service.get(f"/models/{moved['id']}/export") == document


def test_a_moved_version_has_no_dataset_but_can_be_tested_on_one(lite):
    document = lite.get(f"/models/{lite.train(as_csv(clinic()))['id']}/export")
    moved = lite.post("/models/import", 201, **document | {"name": unique("moved")})["id"]

    assert lite.post("/evaluate", 409, model=moved)["code"] == "dataset_elsewhere"
    assert lite.get(f"/models/{moved}/plots/likelihood.svg", 409)["code"] == "dataset_elsewhere"
    assert lite.http.get(f"/models/{moved}/report").status_code == 200
    dataset = lite.upload(as_csv(clinic(seed=1)))
    assert lite.post("/evaluate", model=moved, dataset=dataset)["metrics"]["auc"] > 0.6
    recalibrated = lite.post(f"/models/{moved}/recalibrate", 201, dataset=dataset)["id"]
    lite.post("/models/import", 201, **lite.get(f"/models/{recalibrated}/export"))


def test_the_binding_moves_with_its_version(lite):
    name = unique("moved")
    lite.post("/models/import", 201, **lite.get(f"/models/{bound_heart(lite)}/export") | {"name": name})

    query = {"model": name, "as_of": "2026-06-01"}
    found = lite.call("POST", "/fhir/RiskAssessment/$predict", json=example("heart_bundle"), params=query)
    assert found["prediction"][0]["probabilityDecimal"] == pytest.approx(heart_percent())
    assert name in [own["id"] for own in lite.get("/cds-services")["services"]]


def test_an_earlier_format_is_upgraded_and_a_newer_one_named(lite, document):
    released = sqlite3.connect(":memory:")
    released.executescript((ROOT / "tests" / "data" / "stored" / "database.sql").read_text())
    for (stored,) in released.execute("SELECT document FROM models"):
        earlier = {"format": 1, "model": json.loads(stored), "binding": None, "dataset_sha256": None}
        assert lite.post("/models/import", 201, **resealed(earlier))["predictors"]
    released.close()
    assert "newer version" in lite.refusal("/models/import", "newer_format", **document | {"format": 99, "more": 1})
    lite.refusal("/models/import", "inconsistent_model", **resealed(document | {"format": 1}))


def test_an_edit_fails_the_checksum(lite, document):
    for edited in (changed(document, ["model", "summary", "threshold"], 0.4), document | {"threshold": 0.4}):
        lite.refusal("/models/import", "bad_checksum", **edited)


@pytest.mark.parametrize(
    ("path", "value", "fault"),
    [
        (["estimates", 1], 5.0, "`estimates` differ"),
        (["estimates"], [0.0], "one for each term"),
        (["centre"], [0.0], "`centre`"),
        (["covariance", 1, 1], -1.0, "`covariance`"),
        (["covariance", 1, 2], 1e3, "`covariance`"),
        (["design", "names", 0], "weight", "not described"),
        (["design", "interactions"], [["age", "ldl"]], "two predictors"),
        (["design", "derived", 0, "expression"], "log(weight)", "`inputs`"),
        (["design", "derived", 0, "expression"], "__import__('os')", "no function"),
        (["design", "inputs", 0, "knots"], [50.0, 50.0, 60.0], "distinct knots"),
        (["design", "inputs", 0, "unit"], "years", "not a UCUM unit"),
        (["design", "imputer", "mean"], [0.0], "imputer"),
        (["design", "imputer", "quantiles"], {"ldl": [0.0]}, "`quantiles`"),
        (["summary", "threshold"], 2, "`threshold`"),
        (["summary", "recipe"], None, "training"),
        (["outcome", "event"], 0, "two outcomes"),
    ],
)
def test_an_inconsistent_model_is_refused_despite_its_checksum(lite, document, path, value, fault):
    body = resealed(changed(document, ["model", *path], value))
    assert fault in lite.post("/models/import", 422, **body)["detail"]
    lite.get(f"/models/{body['name']}", 404)


def test_a_binding_that_does_not_fit_stores_nothing(lite, document):
    body = resealed(document | {"binding": example("heart_binding")})
    lite.refusal("/models/import", "bad_binding", **body)
    lite.get(f"/models/{body['name']}", 404)


def paths_in(node):
    """Of a list, only the first and last entry."""
    keys = node if isinstance(node, dict) else {0, len(node) - 1} if isinstance(node, list) and node else ()
    for key in keys:
        yield [key]
        yield from ([key, *path] for path in paths_in(node[key]))


ODD = [None, True, 0, -1, 1e300, "", "age", [], [0], {}]


@settings(max_examples=60)
@given(st.data())
def test_any_damage_is_refused_or_harmless(lite, document, data):
    path = data.draw(st.sampled_from(list(paths_in(document["model"]))))
    body = resealed(changed(document, ["model", *path], data.draw(st.sampled_from(ODD))))
    response = lite.http.post("/models/import", json=body)
    assert response.status_code in (201, 422), response.text
    if response.is_success:
        predicted = lite.http.post("/predict", json={"model": body["name"], "patients": [PATIENT]})
        assert predicted.status_code in (200, 422)
        assert lite.http.get(f"/models/{body['name']}/export?format=sql").status_code == 200
