"""Dates and times at the ends of the calendar, where a time zone can lead out of it."""

import uuid

import pytest
from harness.fhir import bound_heart, bundle, heart_record, observation, quantity

EXTREMES = {
    "date": ["0001-01-01", "9999-12-31"],
    "date-time": ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59.999999-12:00"],
}


@pytest.mark.parametrize(
    ("since", "finds"), [("9999-12-31T23:59:59-12:00", False), ("0001-01-01T00:00:00+14:00", True)]
)
def test_the_trail_is_filtered_by_any_moment_of_the_calendar(since, finds, service, therapy):
    assert bool(service.get("/audit", since=since)["total"]) == finds


def test_no_date_in_any_query_is_a_failure(service, therapy):
    tried = [
        (path.format(model=therapy["id"]), {parameter["name"]: value})
        for path, methods in service.get("/openapi.json")["paths"].items()
        for parameter in methods.get("get", {}).get("parameters", [])
        for form in parameter["schema"].get("anyOf", [parameter["schema"]])
        for value in EXTREMES.get(form.get("format"), [])
    ]
    assert len(tried) >= 6
    assert [call for call in tried if service.http.get(call[0], params=call[1]).is_server_error] == []


def test_no_date_from_a_record_system_is_a_failure(lite):
    model, moments = bound_heart(lite), [*EXTREMES["date"], *EXTREMES["date-time"]]
    for as_of in [*moments, "2026-06-01"]:
        for taken in moments:
            record = bundle(*heart_record(), observation("18262-6", taken, valueQuantity=quantity(2, "mmol/L")))
            query = {"model": model, "as_of": as_of}
            status = lite.http.post("/fhir/RiskAssessment/$predict", params=query, json=record).status_code
            assert status in (200, 422), (as_of, taken)
    for moment in EXTREMES["date-time"]:
        feedback = {"card": str(uuid.uuid4()), "outcome": "accepted", "outcomeTimestamp": moment}
        assert lite.http.post(f"/cds-services/{model}/feedback", json={"feedback": [feedback]}).is_client_error
