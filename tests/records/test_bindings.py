import copy

import pytest
from harness.data import as_csv, clinic
from harness.fhir import bound_heart, example, heart_percent

from service.settings import Settings
from service.store.database import Database
from service.store.tables import bindings

BINDING = example("heart_binding")
LDL = {"source": "observation", "codes": ["http://loinc.org|18262-6"]}
DIABETES = BINDING["predictors"]["diabetes"]
FIRST_PAGE = {"total": 2, "contains": [{"system": "a", "code": "b"}]}


def refusal(service, model, predictors):
    return service.call("PUT", f"/models/{model}/fhir", 422, json=BINDING | {"predictors": predictors})["detail"]


@pytest.mark.parametrize(
    ("column", "source", "cause"),
    [
        ("lld", LDL, "Did you mean 'ldl'"),
        ("ldl", LDL | {"unit": "mg/dL"}, "'mmol/L'"),
        ("ldl", LDL | {"unit": "mol/L"}, "The model takes 'mmol/L'"),
        ("ldl", LDL | {"codes": ["18262-6"]}, "codes.0"),
        ("ldl", LDL | {"max_age": 3}, "no such field"),
        ("ldl", {"source": "age"}, "completed years"),
        ("smoker", LDL, "no unit"),
        ("smoker", LDL | {"unit": "mmHg"}, "not a UCUM unit"),
        ("smoker", LDL | {"values": {"a|b": "yes"}}, "not a number"),
        ("smoker", LDL | {"values": {"a|b": 2}}, "does not take the value '2'"),
        ("sex", LDL, "needs `values`"),
        ("sex", {"source": "gender", "values": {"male": "M"}}, "'M' is not one of the levels"),
        ("ldl", LDL | {"unit_aliases": {"mg %": "milligram"}}, "not a UCUM unit"),
        ("diabetes", DIABETES | {"recent_onset": True}, "needs `max_age_days`"),
        ("diabetes", DIABETES | {"codes": [f"a|{code}" for code in range(20_001)]}, "at most 20000"),
        ("diabetes", DIABETES | {"codes": {"resourceType": "ValueSet", "compose": {}}}, "with its `expansion`"),
        ("diabetes", DIABETES | {"codes": {"resourceType": "ValueSet", "expansion": FIRST_PAGE}}, "only a part"),
        ("diabetes", DIABETES | {"absent": 1}, "must differ"),
        ("diabetes", {name: value for name, value in DIABETES.items() if name != "absent"}, "absent"),
    ],
)
def test_a_binding_is_checked_against_the_model(lite, heart, column, source, cause):
    assert cause in refusal(lite, heart, BINDING["predictors"] | {column: source})


def test_every_predictor_needs_a_source(lite, heart):
    assert "'sex', 'sbp', 'ldl', 'smoker', 'diabetes'" in refusal(lite, heart, {"age": {"source": "age"}})


def test_a_binary_predictor_takes_no_fraction(lite):
    model = lite.train(as_csv(clinic()), predictors=["smoker"])["id"]
    assert "'0.5'" in refusal(lite, model, {"smoker": DIABETES | {"present": 0.5}})


def test_a_version_without_a_binding_cannot_replace_one_that_has_it(service):
    name = bound_heart(service)
    service.post("/models/import", 201, **example("heart_model") | {"name": name})
    promotion = {"version": 2, "confirm": True}
    assert service.call("PUT", f"/models/{name}/live", 409, json=promotion)["code"] == "binding_missing"

    saved = service.get(f"/models/{name}/fhir")
    assert saved.pop("model") == f"{name}@1"
    service.call("PUT", f"/models/{name}@2/fhir", json=saved)
    service.call("PUT", f"/models/{name}/live", json=promotion)

    (listed,) = [own for own in service.get("/cds-services")["services"] if own["id"] == name]
    assert f"{name}@2" in listed["description"]


def test_a_revised_version_takes_over_the_binding_if_it_still_fits(service):
    name = bound_heart(service, warn_above=0.3)
    service.refusal(f"/models/{name}/revise", "bad_binding", ranges={"diabetes": [0, 0.5]})

    revised = service.post(f"/models/{name}/revise", 201, threshold=0.2)["id"]

    assert service.get(f"/models/{revised}/fhir") == service.get(f"/models/{name}/fhir") | {"model": f"{name}@2"}
    service.call("PUT", f"/models/{name}/live", json={"version": 2})


def test_a_binding_that_the_first_release_stored_still_answers(service):
    name = bound_heart(service)
    released = copy.deepcopy(BINDING)
    measured = {"max_age_days": None, "unit": None, "molar_mass": None, "values": None, "panels": None}
    for own in released["predictors"].values():
        defaults = {"observation": measured | {"preliminary": False}, "condition": {"ever": False}}
        own |= defaults.get(own["source"], {}) | own
    database = Database(Settings(**service.settings))
    with database.bookkeeping() as connection:
        connection.execute(bindings.update().where(bindings.c.model == f"{name}@1"), {"document": released})
    database.engine.dispose()

    assert service.get(f"/models/{name}/fhir")["store"] is False
    query = {"model": name, "as_of": "2026-06-01"}
    found = service.call("POST", "/fhir/RiskAssessment/$predict", json=example("heart_bundle"), params=query)
    assert found["prediction"][0]["probabilityDecimal"] == pytest.approx(heart_percent())


def test_an_unbound_model_is_withdrawn(service):
    name = bound_heart(service)
    assert name in [own["id"] for own in service.get("/cds-services")["services"]]

    service.delete(f"/models/{name}/fhir")

    assert name not in [own["id"] for own in service.get("/cds-services")["services"]]
    assert service.get(f"/models/{name}/fhir", 404)["code"] == "binding_not_found"
    service.delete(f"/models/{name}/fhir", 404)
    assert service.get("/audit", resource=f"{name}@1")["items"][0]["action"] == "unbind_model"
