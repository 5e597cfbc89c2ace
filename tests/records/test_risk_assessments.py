import copy

import pytest
from harness.data import as_csv, clinic, logistic, unique
from harness.fhir import (
    LOINC,
    SNOMED,
    about_patient,
    bound_heart,
    bundle,
    concept,
    example,
    heart_percent,
    heart_record,
    observation,
    quantity,
    valid,
)
from hypothesis import given, settings
from hypothesis import strategies as st

PATH = "/fhir/RiskAssessment/$predict"
PATIENT = heart_record()[0]
FORM = "https://clinic.example/Questionnaire/intake"


def assess(service, model, body, status=200, **query):
    response = service.http.post(PATH, json=body, params={"model": model, "as_of": "2026-06-01"} | query)
    assert (response.status_code, response.headers["content-type"]) == (status, "application/fhir+json"), response.text
    return valid(response.json())


def percent(service, model, *resources, **query):
    return assess(service, model, bundle(*resources), **query)["prediction"][0]["probabilityDecimal"]


def faults(service, model, *resources, **query):
    return [issue["diagnostics"] for issue in assess(service, model, bundle(*resources), 422, **query)["issue"]]


def ldl(value=2.0, when="2026-04-01", **elements):
    return observation("18262-6", when, **{"valueQuantity": quantity(value, "mmol/L")} | elements)


def diabetes(**elements):
    return about_patient("Condition", code=concept(SNOMED, "44054006"), **elements)


def active_diabetes(**elements):
    return diabetes(clinicalStatus=status("active"), **elements)


def status(*codes):
    return concept("http://terminology.hl7.org/CodeSystem/condition-clinical", *codes)


def outcome(severity, code):
    return {"resourceType": "OperationOutcome", "issue": [{"severity": severity, "code": code}]}


def parameters_of(*resources):
    return {"resourceType": "Parameters", "parameter": [{"name": "bundle", "resource": own} for own in resources]}


def test_the_example_gives_its_risk_with_its_basis(lite, heart):
    found = assess(lite, heart, example("heart_bundle"))

    (prediction,) = found["prediction"]
    assert prediction["probabilityDecimal"] == pytest.approx(heart_percent())
    assert prediction["rationale"] == f"Coronary heart disease within 10 years: {heart_percent():.1f}%."
    assert prediction["whenPeriod"] == {"start": "2026-06-01", "end": "2036-05-31"}
    assert found["subject"] == {"reference": "Patient/example-2"}
    assert f"{heart}@1" in found["method"]["text"]
    used = {"reference": "Observation/ldl", "display": "ldl: 4.0083 mmol/L (recorded as 155 mg/dL), 2026-02-24"}
    assert used in found["basis"]


def test_parameters_carry_the_same_inputs(lite, heart):
    parameters = [
        {"name": "model", "valueString": heart},
        {"name": "as_of", "valueDate": "2026-07-19"},
        {"name": "subject", "valueReference": {"reference": "Patient/example-2"}},
        {"name": "bundle", "resource": bundle(bundle(*heart_record()), PATIENT | {"id": "other"})},
    ]
    found = lite.post(PATH, resourceType="Parameters", parameter=parameters)
    assert found["prediction"][0]["probabilityDecimal"] == pytest.approx(heart_percent(age=62))


@pytest.mark.parametrize(
    "newer",
    [
        ldl(status="amended"),
        ldl(when="2026-06-01T23:30:00-08:00"),
        ldl(when="2026-04"),
        ldl(when=None, issued="2026-04-01T00:00:00.0Z"),
        ldl(when=None, effectiveInstant="2026-04-01T08:00:00Z"),
        ldl(when=None, effectivePeriod={"start": "2026-01-01", "end": "2026-04-01"}),
        ldl(when=None, effectiveTiming={"event": ["2026-04-01", "2026-01-01"]}),
        ldl(code=concept(LOINC, "local", "22748-8")),
        ldl(subject={"reference": "Patient/example-2/_history/3"}),
        ldl(valueQuantity=quantity(2000, "umol/L") | {"unit": "g"}),
        ldl(valueQuantity=quantity(0.7734, "g/L")),
        ldl(valueQuantity={"value": 2, "unit": "mmol/L"}),
    ],
)
def test_the_latest_value_is_used_in_any_order(lite, heart, newer):
    for resources in ([*heart_record(), newer], [newer, *heart_record()]):
        assert percent(lite, heart, *resources) == pytest.approx(heart_percent(ldl=2))


@pytest.mark.parametrize(
    "newer",
    [
        *(ldl(status=own) for own in ("entered-in-error", "cancelled", "registered", "preliminary", "unknown", None)),
        ldl(valueQuantity=quantity(None, "mmol/L")),
        ldl(valueQuantity=None, dataAbsentReason=concept("absent", "error")),
        ldl(subject={"reference": "Patient/example-22"}),
        ldl(subject={"reference": "https://elsewhere.example/Patient/example-2"}),
        ldl(subject=None),
        ldl(focus=[{"reference": "Patient/fetus"}]),
        ldl(modifierExtension=[{"url": "https://clinic.example/goal", "valueBoolean": True}]),
        ldl(when="2026-06-02"),
        ldl(when="2026-06"),
        ldl(when=None),
    ],
)
def test_an_unfit_value_is_passed_over(lite, heart, newer):
    found = assess(lite, heart, bundle(*heart_record(), newer))
    assert found["prediction"][0]["probabilityDecimal"] == pytest.approx(heart_percent())
    assert "passed over" in found["note"][0]["text"]


def test_an_old_value_released_late_and_another_systems_code_are_ignored(lite, heart):
    others = ldl(when="2025-01-01", issued="2026-04-01T00:00:00Z"), ldl(code=concept(SNOMED, "18262-6"))
    assert assess(lite, heart, bundle(*heart_record(), *others)) == assess(lite, heart, example("heart_bundle"))


@pytest.mark.parametrize(
    ("newer", "cause"),
    [
        ([ldl(valueQuantity=quantity(2, "kg"))], "cannot be converted"),
        ([ldl(valueQuantity={"value": 77, "unit": "mg/dL"})], "only the label 'mg/dL'"),
        ([ldl(valueQuantity=None, valueInteger=2)], "no unit"),
        ([ldl(valueQuantity=None, valueString="high")], "not a number"),
        ([ldl(True)], "not a number"),
        ([ldl(valueQuantity=quantity(10, "mmol/L", comparator=">"))], "only a bound, '>10'"),
        ([ldl(valueQuantity=None, dataAbsentReason=concept("absent", "masked"))], "withheld"),
        ([ldl(155)], "155 is outside 0.5 to 15"),
        ([ldl(2), ldl(3)], "disagree"),
        ([ldl(valueQuantity=quantity(2 / n, f"{n}.mmol/L")) for n in range(2, 13)], "more than 10 units"),
        (
            [ldl(2, meta={"lastUpdated": "2026-05-01T00:00:00Z"}), ldl(3, meta={"lastUpdated": "2026-05-02"})],
            "disagree",
        ),
        ([ldl(2), ldl(3, "2026-04-01T08:00:00Z")], "disagree"),
        ([ldl(2, "2026-04"), ldl(3, "2026-04-15")], "disagree"),
        ([observation("72166-2", valueCodeableConcept=concept(SNOMED, "1"))], "no meaning"),
        ([observation("72166-2", valueCodeableConcept=concept(SNOMED, "8517006", "77176002"))], "several meanings"),
    ],
)
def test_an_unreadable_value_is_not_replaced_by_an_older_one(lite, heart, newer, cause):
    (fault,) = faults(lite, heart, *heart_record(), *newer)
    assert cause in fault


def test_times_are_compared_across_zones(lite, heart):
    values = ldl(2, "2026-04-01T12:00:00+05:00"), ldl(3, "2026-04-01T08:00:00Z"), ldl(5, "2026-04-01T05:00:00-05:00")
    found = percent(lite, heart, *heart_record(), *values, as_of="2026-04-01T10:00:00+01:00")
    assert found == pytest.approx(heart_percent(ldl=3))
    evening_before = ldl(3, "2026-03-31T20:00:00-08:00", valueQuantity=quantity(3, "kg"))
    assert percent(lite, heart, *heart_record(), ldl(2), evening_before) == pytest.approx(heart_percent(ldl=2))


def test_a_later_version_corrects_or_retracts_an_earlier_one(lite, heart):
    first, retracted = ldl(3, id="same", issued="2026-04-01T10:00:00Z"), ldl(3, id="same", status="entered-in-error")
    corrected = ldl(2, id="same", issued="2026-04-02T10:00:00Z", status="corrected")
    assert percent(lite, heart, *heart_record(), corrected, first) == pytest.approx(heart_percent(ldl=2))
    assert percent(lite, heart, *heart_record(), first, retracted) == pytest.approx(heart_percent())


@pytest.mark.parametrize(
    ("first", "second"),
    [({"versionId": "9"}, {"versionId": "10"}), ({"lastUpdated": "2026-05-01"}, {"lastUpdated": "2026-05-02"})],
)
def test_only_the_current_version_of_a_resource_counts(lite, heart, first, second):
    histories = [
        (ldl(3, id="redated"), ldl(3, "2020-01-01", id="redated")),
        (ldl(4, id="moved"), ldl(4, id="moved", subject={"reference": "Patient/other"})),
        (diabetes(id="ended"), diabetes(id="ended", clinicalStatus=status("resolved"))),
        (PATIENT | {"gender": "female"}, PATIENT),
    ]
    versions = [own for old, new in histories for own in (old | {"meta": first}, new | {"meta": second})]
    history = bundle(*versions, ldl(5, id="deleted"), *heart_record("diabetes", "example-2"))
    history["entry"].append({"request": {"method": "DELETE", "url": "Observation/deleted/_history/2"}})
    found = assess(lite, heart, history)
    assert found["prediction"][0]["probabilityDecimal"] == pytest.approx(heart_percent(diabetes=0))


def test_the_window_includes_its_last_day(lite, heart):
    assert percent(lite, heart, *heart_record(), as_of="2036-02-24") == pytest.approx(heart_percent(age=71))
    (fault,) = faults(lite, heart, *heart_record(), as_of="2036-02-25")
    assert "older than 3652 days" in fault


def test_everything_missing_is_named(lite, heart):
    found = faults(lite, heart, {"resourceType": "Patient", "id": "example-2"}, ldl(155))
    assert [fault.split("'")[1] for fault in found] == ["age", "sex", "sbp", "ldl", "smoker"]


@pytest.mark.parametrize(("born", "age"), [("1964-06-01", 62), ("1964-06-02", 61), ("1964-05", 62), ("1964", None)])
def test_age_is_in_completed_years_and_never_guessed(lite, heart, born, age):
    resources = PATIENT | {"birthDate": born}, *heart_record("example-2")
    if age:
        assert percent(lite, heart, *resources) == pytest.approx(heart_percent(age=age))
    else:
        assert "leaves the age open" in faults(lite, heart, *resources)[0]


@pytest.mark.parametrize(
    ("condition", "counts"),
    [
        (active_diabetes(), 1),
        (diabetes(clinicalStatus=status("relapse"), verificationStatus=status("confirmed")), 1),
        (diabetes(clinicalStatus=status("resolved"), abatementDateTime="2026-08-01"), 1),
        (diabetes(clinicalStatus={"text": "Active"}, verificationStatus=status("410605003", "confirmed")), 1),
        (active_diabetes(onsetDateTime="2026", focus=[], abatementBoolean=False), 1),
        (diabetes(clinicalStatus={"text": "Resolved"}), 0),
        (diabetes(verificationStatus={"text": "Refuted"}), 0),
        (diabetes(clinicalStatus=status("resolved")), 0),
        (diabetes(abatementDateTime="2020-01-01"), 0),
        (diabetes(onsetDateTime="2026-06-02"), 0),
        (diabetes(subject={"reference": "Patient/other"}), 0),
        *((diabetes(verificationStatus=status(own)), 0) for own in ("refuted", "entered-in-error", "provisional")),
    ],
)
def test_a_condition_counts_while_it_is_confirmed_and_current(lite, heart, condition, counts):
    assert percent(lite, heart, *heart_record("diabetes"), condition) == pytest.approx(heart_percent(diabetes=counts))


@pytest.mark.parametrize(
    "elements",
    [
        {"subject": None},
        {"subject": {"identifier": {"value": "7"}}},
        {"subject": {"reference": "urn:uuid:1"}},
        {"subject": {"reference": "https://ehr.example/Patient/example-2"}},
        {"subject": {"reference": "Patient/merged"}},
        {"clinicalStatus": concept(SNOMED, "55561003")},
        {"verificationStatus": {"text": "Ruled out"}},
        {"modifierExtension": [{"url": "https://clinic.example/negated"}]},
    ],
)
def test_a_doubtful_condition_is_not_read_as_absent(lite, heart, elements):
    patient = PATIENT | {"link": [{"type": "replaces", "other": {"reference": "Patient/merged"}}]}
    resources = patient, diabetes(**elements), *heart_record("diabetes", "example-2")
    assert "neither counted nor left out" in faults(lite, heart, *resources)[0]
    assert percent(lite, heart, *resources, active_diabetes()) == pytest.approx(heart_percent())


def test_a_binding_can_count_past_conditions_and_distrust_silence(lite):
    predictors = example("heart_binding")["predictors"]
    predictors["diabetes"] |= {"ever": True, "absent": None}
    name, over = bound_heart(lite, predictors=predictors), diabetes(clinicalStatus=status("resolved"))
    assert percent(lite, name, *heart_record("diabetes"), over) == pytest.approx(heart_percent())
    assert "no Condition" in faults(lite, name, *heart_record("diabetes"))[0]


def test_references_follow_full_urls(lite, heart):
    entries = [{"resource": own | {"subject": {"reference": "urn:uuid:1"}}} for own in heart_record("example-2")]
    patient = {"fullUrl": "urn:uuid:1", "resource": {name: own for name, own in PATIENT.items() if name != "id"}}
    assert assess(lite, heart, bundle(entry=[patient, *entries]))["subject"] == {"reference": "urn:uuid:1"}

    entries = [
        {"fullUrl": f"https://a.example/{own['resourceType']}/{own['id']}", "resource": own} for own in heart_record()
    ]
    entries.append(
        {"fullUrl": "https://a.example/Observation/1", "resource": ldl(2, subject={"reference": entries[0]["fullUrl"]})}
    )
    entries.append({"fullUrl": "https://b.example/Observation/1", "resource": ldl(3, "2026-05-01")})
    found = assess(lite, heart, bundle(entry=entries))
    assert found["prediction"][0]["probabilityDecimal"] == pytest.approx(heart_percent(ldl=2))


def test_answers_are_found_in_nested_items_of_the_right_questionnaire(lite):
    name, weights = unique("form"), {"(Intercept)": -1, "drinks": 0.1, "falls[yes]": 0.7}
    lite.post("/models/import", 201, name=name, outcome="y", coefficients=weights, levels={"falls": ["no", "yes"]})
    item = {"source": "questionnaire", "questionnaire": FORM}
    sources = {
        "drinks": item | {"link_id": "2"},
        "falls": item | {"link_id": "1", "values": {"true": "yes", "false": "no"}},
    }
    lite.call("PUT", f"/models/{name}/fhir", json={"outcome_text": "A fall", "predictors": sources})

    def response(drinks, authored, status="completed", form=f"{FORM}|2.0"):
        answer = {"valueBoolean": True, "item": [{"linkId": "2", "answer": [{"valueInteger": drinks}]}]}
        items = [{"linkId": "group", "item": [{"linkId": "1", "answer": [answer]}]}]
        return about_patient("QuestionnaireResponse", questionnaire=form, status=status, authored=authored, item=items)

    others = response(9, "2026-01-01"), response(8, "2026-05-01", "in-progress"), response(7, "2026-05-01", form="x")
    assert percent(lite, name, PATIENT, response(0, "2026-02-01"), *others) == pytest.approx(100 * logistic(-0.3))
    skipped = assess(lite, name, bundle(PATIENT, response(0, "2026-02-01") | {"item": []}, *others))
    assert "without a value" in skipped["note"][0]["text"]


def test_a_trained_model_says_its_interval_and_what_it_imputed_or_extrapolated(lite):
    model = lite.train(as_csv(clinic()), predictors=["age", "ldl"], missing="impute")["id"]
    sources = {
        "age": {"source": "age"},
        "ldl": {"source": "observation", "codes": [f"{LOINC}|18262-6"], "unit": "mmol/L"},
    }
    lite.call("PUT", f"/models/{model}/fhir", json={"outcome_text": "Relapse", "predictors": sources})
    (plain,) = lite.predict(model, [{"age": 85, "ldl": None}])

    found = assess(lite, model, bundle(PATIENT | {"birthDate": "1941-01-01"}))

    words = "Relapse: {probability:.1%} (95% interval {lower:.1%} to {upper:.1%}).".format(**plain)
    assert found["prediction"][0]["rationale"] == words
    assert [note["text"].rpartition(": ")[2] for note in found["note"][:2]] == ["age.", "ldl."]
    assert "a bound" in faults(lite, model, PATIENT, ldl(valueQuantity=quantity(9, "mmol/L", comparator=">")))[0]
    for on_record in (ldl(subject=None), ldl(when=None)):
        assert "passed over" in faults(lite, model, PATIENT, on_record)[0]
    assert len(faults(lite, model, {"resourceType": "Patient", "id": "blank"})) == 2


def test_a_value_past_the_fences_needs_extrapolate(lite, heart):
    assert percent(lite, heart, *heart_record(), ldl(16), extrapolate="true") == pytest.approx(heart_percent(ldl=16))


@pytest.mark.parametrize(
    ("body", "query", "code"),
    [
        ([], {}, "not_a_bundle"),
        (bundle(ldl()), {}, "no_patient"),
        (bundle(*heart_record(), PATIENT | {"id": "other"}), {}, "several_patients"),
        (bundle(*heart_record(), link=[{"relation": "next", "url": "page2"}]), {}, "incomplete_bundle"),
        (bundle(entry=[{"resource": PATIENT}, {"response": {"status": "403"}}]), {}, "incomplete_bundle"),
        (bundle(*heart_record(), total=6), {}, "incomplete_bundle"),
        (bundle(*heart_record(), outcome("warning", "too-costly")), {}, "incomplete_bundle"),
        (parameters_of(bundle(*heart_record()), outcome("error", "forbidden")), {}, "incomplete_bundle"),
        (bundle(PATIENT | {"link": [{"type": "replaced-by"}]}), {}, "patient_replaced"),
        (bundle(*heart_record()), {"asof": "2020-01-01"}, "invalid_request"),
        *((bundle(*heart_record()), {"as_of": own}, "invalid_as_of") for own in ("", "2026", "2026-06-01T10:00:00")),
    ],
)
def test_an_unusable_call_gets_an_operation_outcome(lite, heart, body, query, code):
    assert assess(lite, heart, body, 422, **query)["issue"][0]["details"]["text"] == code


def test_every_refusal_under_fhir_is_an_operation_outcome(lite):
    with lite.client() as stranger:
        responses = stranger.get("/fhir/metadata"), lite.http.get("/fhir/Patient"), lite.http.get(PATH)
    assert [valid(own.json())["issue"][0]["code"] for own in responses] == ["login", "not-found", "not-supported"]
    assess(lite, "unknown\0", example("heart_bundle"), 404)


def test_the_capability_statement_leads_to_the_operation(lite):
    (operation,) = valid(lite.get("/fhir/metadata"))["rest"][0]["resource"][0]["operation"]
    assert valid(lite.get(operation["definition"]))["code"] == operation["name"] == "predict"


def test_a_large_bundle_gets_the_same_answers(lite, heart):
    history = [ldl(3, "2020-01-01") for _ in range(2500)]
    assert assess(lite, heart, bundle(*history, *heart_record())) == assess(lite, heart, example("heart_bundle"))
    assert len(faults(lite, heart, *history, PATIENT)) == 2


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


ODD = [None, True, 0, -1e308, "", "\0", "9999-12-31T23:59:59-14:00", "0001-01-01T00:00:00+14:00", [], [[]], {}, [{}]]


@settings(max_examples=150)
@given(st.data())
def test_a_malformed_bundle_gets_a_valid_resource(lite, heart, data):
    body = example("heart_bundle")
    for _ in range(data.draw(st.integers(1, 3))):
        spots = list(places(body))
        node, key = spots[data.draw(st.integers(0, len(spots) - 1))]
        node[key] = copy.deepcopy(data.draw(st.sampled_from(ODD)))
    response = lite.http.post(PATH, json=body, params={"model": heart})
    assert response.status_code in (200, 422)
    valid(response.json())
