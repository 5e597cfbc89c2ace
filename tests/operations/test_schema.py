"""Schemathesis over the whole OpenAPI document. CLINLOGIT_TEST_EXAMPLES asks for a longer search."""

import os

import pytest
import requests
import schemathesis
from harness.data import as_csv, clinic
from harness.postgres import programs
from harness.service import Service
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

EXAMPLES = int(os.environ.get("CLINLOGIT_TEST_EXAMPLES", 6))
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


@pytest.fixture(scope="module")
def target(request, tmp_path_factory):
    """A service, and what it holds by the name of the field that would refer to it."""
    url = programs() and request.getfixturevalue("postgres").new_database()  # It refuses more values than SQLite.
    service = Service(tmp_path_factory.mktemp("fuzzed"), database_url=url, max_work_seconds=1, max_rows=5000).start()
    try:
        model = service.train(as_csv(clinic(120)))
        patient = {"age": 50, "ldl": 3, "smoker": 0, "ward": "west", "noise": 0}
        job = service.ended(service.submit("/evaluate", model=model["id"], rows=True))
        known = {"model": model["id"], "name": model["name"], "dataset": model["dataset"], "outcome": "y"}
        known |= {"version": 1, "x": "age", "y": "ldl", "job": job["id"], "evaluation": job["result"]["id"]}
        yield service, known | {"prediction": service.predict(model["id"], [patient], subjects=["s"])[0]["id"]}
    finally:
        service.kill()


def test_no_call_fails_or_answers_outside_its_schema(target, subtests):
    service, known = target
    document = service.get("/openapi.json")
    for methods in document["paths"].values():
        for described in methods.values():
            described.pop("security", None)  # Else a third of the calls would try only the key.
    schema = schemathesis.openapi.from_dict(document)
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 40
    with requests.Session() as session:
        session.trust_env = False
        for operation in operations:
            with subtests.test(operation.label):
                _try(operation, service, session, {} if operation.method.upper() == "DELETE" else known)


def _try(operation, service, session, known):
    cases = operation.as_strategy() | operation.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE)
    options = {"base_url": service.url, "session": session, "headers": {"Authorization": f"Bearer {service.key}"}}

    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(cases)
    def attempt(case):
        case.call_and_validate(checks=CHECKS, **options)
        # Invented names end at a 404, so the call is also made about what exists.
        parts = [part for part in (case.path_parameters, case.query, case.body) if isinstance(part, dict)]
        if referring := [(part, name) for part in parts for name in part.keys() & known.keys()]:
            for part, name in referring:
                part[name] = known[name]
            case.call_and_validate(checks=CHECKS, **options)

    attempt()
