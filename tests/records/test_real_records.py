"""A small record of our own making for each shape that record systems really send."""

from functools import cache

import orjson
import pytest
from harness.data import logistic, unique
from harness.fhir import LOINC, SNOMED, about_patient, bundle, concept, observation, quantity, valid

ICD, RXNORM = "http://hl7.org/fhir/sid/icd-10-cm", "http://www.nlm.nih.gov/research/umls/rxnorm"
PATIENT = {"resourceType": "Patient", "id": "example-2"}
YES_OR_NO = {"present": 1, "absent": 0}
DIABETES = {"source": "condition", "codes": [f"{SNOMED}|44054006"], **YES_OR_NO}
METFORMIN = {"source": "medication", "codes": [f"{RXNORM}|860975"], **YES_OR_NO}
BYPASS = {"source": "procedure", "codes": [f"{SNOMED}|232717009"], **YES_OR_NO}
SMOKES, QUIT = "449868002", "8517006"
SMOKING = {
    "source": "observation",
    "codes": [f"{LOINC}|72166-2"],
    "values": {f"{SNOMED}|{SMOKES}": 1, f"{SNOMED}|{QUIT}": 0},
}
DIMER = {"source": "observation", "codes": [f"{LOINC}|48065-7"], "unit": "mg{FEU}/L"}
WITHHELD = {"resourceType": "OperationOutcome", "issue": [{"severity": "warning", "code": "suppressed"}]}
REDACTED, SUBSETTED = {"security": [{"code": "REDACTED"}]}, {"tag": [{"code": "SUBSETTED"}]}
MASKED = {"extension": [{"url": "http://hl7.org/fhir/StructureDefinition/data-absent-reason", "valueCode": "masked"}]}
MODIFIER = [{"url": "https://clinic.example/goal", "valueBoolean": True}]


@cache
def bound(service, binding):
    """A model whose log-odds are its one input."""
    name = unique("one")
    service.post("/models/import", 201, name=name, outcome="y", coefficients={"(Intercept)": 0, "x": 1})
    service.call("PUT", f"/models/{name}/fhir", content=binding)
    return name


def ask(service, source, body, as_of="2026-06-01", **binding):
    model = bound(service, orjson.dumps({"outcome_text": "Event", "predictors": {"x": source}} | binding))
    query = {"model": model} | ({"as_of": as_of} if as_of else {})
    return valid(service.http.post("/fhir/RiskAssessment/$predict", params=query, json=body).json())


def gives(service, source, resources, expected, **elements):
    """Whether the record gives the input this value, or for a text, no risk for that reason."""
    answer = ask(service, source, bundle(PATIENT, *resources, type="collection", **elements))
    if isinstance(expected, str):
        return "issue" in answer and expected in answer["issue"][0]["diagnostics"]
    return "prediction" in answer and answer["prediction"][0]["probabilityDecimal"] == pytest.approx(
        100 * logistic(expected)
    )


def condition(code="44054006", system=SNOMED, status="active", **elements):
    usual = {"code": concept(system, code) if isinstance(code, str) else code, "onsetDateTime": "2012-02-03"}
    return about_patient("Condition", clinicalStatus=status and concept("clinical", status), **usual | elements)


def drug(status="active", kind="MedicationRequest", **elements):
    usual = {"medicationCodeableConcept": concept(RXNORM, "860975"), "authoredOn": "2026-01-05"}
    return about_patient(kind, status=status, **usual | elements)


def referring(reference, **elements):
    return drug(medicationCodeableConcept=None, medicationReference={"reference": reference}, **elements)


def surgery(day="2020-01-05", status="completed", **elements):
    return about_patient(
        "Procedure", status=status, code=concept(SNOMED, "232717009"), performedDateTime=day, **elements
    )


def smoking(code, start, end=None, **elements):
    period = {"start": start} | ({"end": end} if end else {})
    return observation("72166-2", None, valueCodeableConcept=concept(SNOMED, code), effectivePeriod=period, **elements)


def dimer(value, when="2026-05-01", **elements):
    return observation("48065-7", when, **{"valueQuantity": quantity(value, "mg{FEU}/L")} | elements)


def without_code(element):
    return condition() | {"code": element}


HYPERTENSION = condition("38341003")


@pytest.mark.parametrize(("source", "match"), [(DIABETES, condition()), (METFORMIN, drug()), (BYPASS, surgery())])
@pytest.mark.parametrize(
    ("resources", "elements", "reason"),
    [
        ([WITHHELD], {}, "withheld"),
        ([bundle(WITHHELD)], {}, "withheld"),
        ([], {"meta": REDACTED}, "REDACTED"),
        ([], {"meta": SUBSETTED}, "SUBSETTED"),
        ([], {"link": [{"relation": "previous", "url": "page1"}]}, "more pages"),
        ([], {"link": [{"relation": "next", "url": "page2"}]}, "more pages"),
    ],
)
def test_a_partial_record_shows_no_absence_but_a_match_counts(lite, source, match, resources, elements, reason):
    assert gives(lite, source, [], 0)
    assert gives(lite, source, resources, reason, **elements)
    assert gives(lite, source, [*resources, match], 1, **elements)


def test_what_one_search_withholds_says_nothing_of_another(lite):
    no_results = bundle(WITHHELD, link=[{"relation": "self", "url": "https://ehr.example/r4/Observation?patient=1"}])
    assert gives(lite, DIABETES, [bundle(dimer(1), WITHHELD), no_results, bundle(HYPERTENSION)], 0)
    assert gives(lite, DIABETES, [bundle(dimer(1)), bundle(HYPERTENSION, WITHHELD)], "withheld")


def test_withheld_observations_are_a_note_but_a_later_page_is_no_record(lite):
    assert "withheld" in ask(lite, DIMER, bundle(PATIENT, dimer(1), WITHHELD))["note"][0]["text"]
    assert gives(lite, DIMER, [dimer(1)], "more pages", link=[{"relation": "previous", "url": "page1"}])


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ([HYPERTENSION, without_code(MASKED)], "withheld"),
        (
            [HYPERTENSION, without_code(concept("http://terminology.hl7.org/CodeSystem/v3-NullFlavor", "MSK"))],
            "withheld",
        ),
        ([HYPERTENSION, without_code({"coding": [{"system": SNOMED, "_code": MASKED}]})], "withheld"),
        ([HYPERTENSION | {"meta": REDACTED}], "withheld"),
        ([without_code({"text": "Diabetes"})], "has no code"),
        ([condition("7", "https://clinic.example/local")], "has no code"),
        ([HYPERTENSION, without_code({"text": "Knee pain"})], 0),
        ([condition("E11.9", ICD)], "icd-10-cm"),
        ([HYPERTENSION, condition("E11.9", "urn:oid:2.16.840.1.113883.6.90")], "icd-10-cm"),
        ([HYPERTENSION, condition("J18.9", ICD, "resolved")], 0),
        ([condition("E11.9", ICD, subject={"reference": "Patient/other"})], 0),
        ([without_code({"coding": [*concept(ICD, "I10")["coding"], *HYPERTENSION["code"]["coding"]]})], 0),
        ([condition(system="urn:oid:2.16.840.1.113883.6.96"), without_code(MASKED)], 1),
    ],
)
def test_absence_needs_conditions_that_the_binding_can_read(lite, resources, expected):
    assert gives(lite, DIABETES, resources, expected)


def test_a_redacted_patient_has_a_partial_record(lite):
    assert "REDACTED" in ask(lite, DIABETES, bundle(PATIENT | {"meta": REDACTED}))["issue"][0]["diagnostics"]


@pytest.mark.parametrize(
    ("options", "entry", "expected"),
    [
        ({}, condition(status=None), "from 2012-02-03 and not said to be current"),
        ({}, condition(status=None, onsetDateTime=None), "undated"),
        ({}, condition(status=None, onsetDateTime="2026-06-01"), 1),
        ({"ever": True}, condition(status=None), 1),
        ({"max_age_days": 30}, condition(status=None), 0),
        ({"max_age_days": 30}, condition(status=None, onsetDateTime="2026-05-02"), 1),
        ({"max_age_days": 30}, condition(status=None, onsetDateTime="2026-05-01"), 0),
        ({"max_age_days": 30}, condition(status=None, onsetDateTime="2026-05"), "dated only '2026-05'"),
        ({"max_age_days": 30}, condition(status=None, recordedDate="2026-05-20"), "newly recorded"),
        ({"max_age_days": 30}, condition(status="resolved", onsetDateTime=None), "undated"),
        ({"max_age_days": 30}, condition(status="resolved", abatementDateTime="2026-05-20"), 1),
        ({"max_age_days": 30}, condition(), 1),
        ({"max_age_days": 30, "recent_onset": True}, condition(), 0),
        ({"max_age_days": 30, "recent_onset": True}, condition(onsetDateTime="2026-05-20"), 1),
    ],
)
def test_an_old_visit_is_not_a_current_illness(lite, options, entry, expected):
    assert gives(lite, DIABETES | options, [entry], expected)


@pytest.mark.parametrize(("code", "expected"), [("E11", 1), ("E11.65", 1), ("E1165", 1), ("E10.9", 0), ("E1", 0)])
def test_a_code_may_be_a_prefix(lite, code, expected):
    assert gives(lite, DIABETES | {"codes": [f"{ICD}|E11*"]}, [condition(code, ICD)], expected)


def test_a_source_takes_an_expanded_value_set_of_20000_codes(lite):
    members = [{"system": SNOMED, "code": str(code)} for code in range(1, 20_000)]
    nested = {"display": "A heading", "contains": [{"system": SNOMED, "code": "44054006"}]}
    value_set = {"resourceType": "ValueSet", "expansion": {"total": 20_000, "contains": [*members, nested]}}
    assert gives(lite, DIABETES | {"codes": value_set}, [condition()], 1)
    assert gives(lite, DIABETES | {"codes": value_set}, [HYPERTENSION], 0)


PRODUCT = {"resourceType": "Medication", "id": "m", "code": concept(RXNORM, "860975")}
MIXTURE = PRODUCT | {"code": {"text": "A mixture"}, "ingredient": [{"itemCodeableConcept": PRODUCT["code"]}]}


@pytest.mark.parametrize(
    ("options", "resources", "expected"),
    [
        *(({}, [drug(status)], 0) for status in ("stopped", "completed", "draft", "cancelled", "entered-in-error")),
        ({}, [drug(doNotPerform=True)], 0),
        ({}, [drug(intent="proposal")], 0),
        ({}, [drug(authoredOn="2026-06-02")], 0),
        ({}, [drug("on-hold")], "not said to be current"),
        ({}, [drug("unknown")], "does not say"),
        ({}, [drug(dispenseRequest={"validityPeriod": {"end": "2026-02-01"}})], "was to end on 2026-02-01"),
        ({}, [drug(kind="MedicationStatement")], 1),
        ({}, [drug("not-taken", "MedicationStatement")], 0),
        ({}, [drug("completed", "MedicationStatement", effectivePeriod={"end": "2026-07-01"})], 1),
        ({}, [referring("Medication/m"), PRODUCT], 1),
        ({}, [referring("#m", contained=[MIXTURE])], 1),
        ({}, [referring("Medication/m"), referring("#m", status="stopped", contained=[PRODUCT])], "was not sent"),
        ({"ever": True}, [drug("stopped")], 1),
        ({"max_age_days": 30}, [drug("stopped")], 0),
        ({"max_age_days": 30}, [drug("completed", "MedicationAdministration", effectiveDateTime="2026-05-30")], 1),
        ({"max_age_days": 30}, [drug("completed", "MedicationDispense", whenHandedOver="2026-05-30")], 1),
    ],
)
def test_a_medication_counts_while_it_is_taken(lite, options, resources, expected):
    assert gives(lite, METFORMIN | options, resources, expected)


PLANNED = {"start": "2026-01-05", "end": "2999-01-05"}
DOSED = {"dosageInstruction": [{"timing": {"repeat": {"boundsPeriod": PLANNED}}}]}
VALID = {"dispenseRequest": {"validityPeriod": PLANNED}}


@pytest.mark.parametrize(
    ("options", "order", "expected"),
    [
        ({}, drug(**VALID), 1),
        ({}, drug("completed", **DOSED), 1),
        ({}, drug("stopped", **DOSED), "was to run until"),
        ({}, drug("stopped", "MedicationStatement", effectivePeriod=PLANNED), "was to run until"),
        ({}, drug("on-hold", **VALID), "was to run until"),
        ({}, drug("completed", **VALID), "was to run until"),
        ({"max_age_days": 30}, drug("stopped", **VALID), "since when"),
        ({"max_age_days": 365}, drug("stopped", **VALID), 1),
    ],
)
def test_the_planned_end_of_a_halted_order_does_not_make_it_current(lite, options, order, expected):
    assert gives(lite, METFORMIN | options, [order], expected)


def test_an_order_that_has_been_stopped_is_not_taken_now(lite):
    record = bundle(PATIENT, drug("stopped", **VALID), type="collection")

    assert ask(lite, METFORMIN, record, as_of=None)["prediction"][0]["probabilityDecimal"] == pytest.approx(50)


@pytest.mark.parametrize(
    ("options", "status", "elements", "expected"),
    [
        ({}, "active", {"onsetString": "childhood"}, 1),
        ({}, None, {"onsetString": "childhood"}, "not said to be current"),
        ({"max_age_days": 30}, "resolved", {"abatementAge": quantity(12, "a")}, "an age or a text"),
        ({"max_age_days": 30}, "resolved", {"onsetString": "spring", "abatementDateTime": "2026-05-20"}, 1),
        ({"max_age_days": 30, "recent_onset": True}, "active", {"onsetAge": quantity(12, "a")}, "an age or a text"),
        ({"max_age_days": 30, "recent_onset": True}, "active", {"onsetPeriod": {"end": "2012"}}, 0),
    ],
)
def test_an_old_illness_is_not_dated_by_the_day_on_which_it_was_written_down(lite, options, status, elements, expected):
    entry = condition(status=status, onsetDateTime=None, recordedDate="2026-06-01", **elements)

    assert gives(lite, DIABETES | options, [entry], expected)


@pytest.mark.parametrize(
    "elements",
    [
        {"interpretation": [concept("interpretation", ">")]},
        {"valueQuantity": None, "dataAbsentReason": concept("absent", "positive-infinity")},
        {"valueQuantity": quantity(2, "mg{FEU}/L", comparator=">"), "dataAbsentReason": concept("absent", "unknown")},
    ],
)
def test_a_value_off_the_scale_is_a_bound_however_that_is_said(lite, elements):
    assert gives(lite, DIMER, [dimer(0.3, "2026-01-01"), dimer(2, **elements)], "only a bound")


@pytest.mark.parametrize(
    "system",
    [
        "http://fhir.de/CodeSystem/bfarm/icd-10-gm",
        "http://id.who.int/icd/release/11/mms",
        "http://snomed.info/sct/731000124108",
        "urn:oid:2.16.840.1.113883.6.42",
    ],
)
def test_a_diagnosis_in_any_published_system_may_be_the_one_that_is_sought(lite, system):
    assert gives(lite, DIABETES, [HYPERTENSION, condition("E11.9", system)], "is coded only in")


def test_a_batch_may_say_in_a_response_that_it_withheld_entries(lite):
    batch = bundle(PATIENT, bundle(HYPERTENSION), type="batch-response")
    batch["entry"][1]["response"] = {"status": "200 OK", "outcome": WITHHELD}

    assert "withheld" in ask(lite, DIABETES, batch)["issue"][0]["diagnostics"]


@pytest.mark.parametrize(
    ("days", "entry", "expected"),
    [
        (None, surgery(None), 1),
        (None, surgery(status="not-done"), 0),
        (None, surgery("2026-06-02"), 0),
        (None, surgery(status="stopped"), "does not say"),
        (365, surgery(), 0),
        (365, surgery(None, performedPeriod={"start": "2025-05-30", "end": "2025-06-01"}), 1),
        (365, surgery(None, performedString="as a child"), "undated"),
    ],
)
def test_a_procedure_counts_once_it_is_done(lite, days, entry, expected):
    assert gives(lite, BYPASS | {"max_age_days": days}, [entry], expected)


@pytest.mark.parametrize(
    ("days", "resources", "expected"),
    [
        (None, [smoking(QUIT, "2010-01-01", "2021-05-03"), smoking(SMOKES, "2021-05-02")], 1),
        (None, [smoking(QUIT, "2015-01-01", "2021-05-03"), smoking(SMOKES, "2010-01-01", "2026-09-01")], 1),
        (None, [smoking(QUIT, "2009-01-01", "2026-06-01"), smoking(SMOKES, "2021-05-02", "2026-06-01")], 1),
        (None, [smoking(SMOKES, "2010-01-01", "2021-05-03"), smoking(QUIT, "2026-07-01")], 1),
        (None, [smoking(QUIT, "2009", "2026-06-01"), smoking(SMOKES, "x") | {"effectiveDateTime": "2025-01-01"}], 1),
        (365, [smoking(SMOKES, "2009-03-01", "2026-06-01")], "older than 365"),
        (365, [smoking(SMOKES, "2009-03-01", "2026-05-01", issued="2009-03-01T10:00:00Z")], "older than 365"),
        (365, [smoking(SMOKES, "2009-03-01", "2026-06-01", issued="2026-03-01T10:00:00Z")], 1),
    ],
)
def test_a_period_that_holds_wins_and_is_as_fresh_as_its_record(lite, days, resources, expected):
    for ordered in (resources, resources[::-1]):
        assert gives(lite, SMOKING | {"max_age_days": days}, ordered, expected)


def test_a_sample_whose_period_was_left_open_yields_to_a_newer_one(lite):
    old = dimer(1, None, effectivePeriod={"start": "2015-01-01"})
    assert gives(lite, DIMER, [old, dimer(2, None, effectivePeriod={"start": "2026-05-01", "end": "2026-05-02"})], 2)


@pytest.mark.parametrize(
    ("measured", "expected"),
    [
        (quantity(600, "ng{FEU}/mL"), 0.6),
        (quantity(600, "ng{FEU}/mL", system="urn:oid:2.16.840.1.113883.6.8"), 0.6),
        (quantity(600, "ng{DDU}/mL"), "annotations differ"),
        (quantity(600, "ng/mL"), "annotations differ"),
        ({"value": 600, "unit": "ng/ml FEU"}, 0.6),
        (quantity(600, "ngFEU"), 0.6),
        (quantity(1, "mg{FEU}/L") | {"unit": "ng/ml FEU"}, 1),
        ({"value": 600, "unit": "ng/ml"}, "only the label"),
        (quantity(5, "mg{FEU}/L", comparator=">"), "only a bound"),
        (MASKED, "withheld"),
    ],
)
def test_the_newest_value_is_read_in_its_unit_or_not_at_all(lite, measured, expected):
    source = DIMER | {"unit_aliases": {"ng/ml FEU": "ng{FEU}/mL", "ngFEU": "ng{FEU}/mL"}}
    assert gives(lite, source, [dimer(0.2, "2026-01-01"), dimer(0, valueQuantity=measured)], expected)


@pytest.mark.parametrize("elements", [{"meta": REDACTED}, {"_valueString": MASKED}])
def test_an_older_value_does_not_stand_in_for_one_that_was_taken_out(lite, elements):
    assert gives(lite, DIMER, [dimer(0.2, "2026-01-01"), dimer(0, valueQuantity=None, **elements)], "withheld")


def test_an_older_bound_is_no_obstacle(lite):
    assert gives(
        lite, DIMER, [dimer(0, "2026-01-01", valueQuantity=quantity(5, "mg{FEU}/L", comparator=">")), dimer(1)], 1
    )


def test_a_modified_component_is_not_read(lite):
    part = {"code": concept(LOINC, "48065-7"), "valueQuantity": quantity(1, "mg{FEU}/L")}
    assert gives(lite, DIMER, [observation("panel", component=[part])], 1)
    assert gives(lite, DIMER, [observation("panel", component=[part | {"modifierExtension": MODIFIER}])], "extension")


def test_contained_resources_are_read_with_their_container(lite):
    def report(value, day, **elements):
        return about_patient("DiagnosticReport", contained=[dimer(value, day, id="1")], **elements)

    older, newer = report(1, "2026-01-01"), report(2, "2026-05-01")
    assert gives(lite, DIMER, [newer, older], 2)
    assert gives(lite, DIMER, [newer | {"status": "entered-in-error"}, older], 1)
    assert ask(lite, DIMER, bundle(PATIENT, newer))["basis"][0]["reference"] == f"DiagnosticReport/{newer['id']}"
    assert gives(lite, DIABETES, [about_patient("Encounter", contained=[condition()])], 1)
    assert gives(lite, DIABETES, [about_patient("Encounter", contained=[condition(subject=None)])], "not known to be")


def test_a_binding_can_store_its_predictions_for_monitoring(service):
    plain, stored = (ask(service, DIABETES, bundle(PATIENT, condition()), store=store) for store in (False, True))

    assert "identifier" not in plain
    kept = service.get(f"/predictions/{stored['identifier'][0]['value']}")
    assert (kept["subject"], kept["inputs"], kept["probability"]) == ("example-2", {"x": 1}, pytest.approx(logistic(1)))
    assert service.get(f"/models/{kept['model']}/monitoring")["n_predictions"] == 1
    nameless = bundle(entry=[{"fullUrl": "urn:uuid:1", "resource": {"resourceType": "Patient"}}])
    assert "needs an `id`" in ask(service, DIABETES, nameless, store=True)["issue"][0]["diagnostics"]
