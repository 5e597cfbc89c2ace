"""The FHIR resources that the service sends."""

import re
from datetime import date
from importlib.metadata import version

from service.errors import ServiceError
from service.fhir.assessment import Assessment
from service.fhir.bundles import Entry
from service.fhir.elements import Element
from service.fhir.findings import Finding
from service.settings import RecordSystems

MEDIA_TYPE = "application/fhir+json"
PREDICTION_IDS = "urn:clinlogit:prediction"
PUBLISHED = "2027-01-04"
CONTROL = re.compile(r"[\x00-\x1f]")
ISSUE_TYPES = {
    401: "login",
    403: "forbidden",
    404: "not-found",
    405: "not-supported",
    409: "conflict",
    412: "incomplete",
    413: "too-long",
    422: "invalid",
    503: "transient",
}


def risk_assessment(found: Assessment, settings: RecordSystems) -> Element:
    bound, as_of = found.bound, found.as_of
    prediction: Element = {
        "outcome": {"text": bound.outcome_text},
        "probabilityDecimal": found.probability * (100 if settings.fhir_probability == "percent" else 1),
        "rationale": f"{bound.outcome_text}: {found.in_words}.",
    }
    if bound.horizon_days is not None:
        end = date.fromordinal(min(as_of.last.toordinal() + bound.horizon_days, date.max.toordinal()))
        prediction["whenPeriod"] = {"start": as_of.day, "end": end.isoformat()}
    resource = {
        "resourceType": "RiskAssessment",
        "identifier": [{"system": PREDICTION_IDS, "value": found.prediction["id"]}] if "id" in found.prediction else [],
        "status": "final",
        "method": {"text": f"Logistic regression model {bound.id}"},
        "subject": _reference(found.patient),
        "occurrenceDateTime": as_of.instant.isoformat(timespec="seconds") if as_of.instant else as_of.day,
        "basis": [_basis(bound.model.label(name), own) for name, own in found.findings.items() if own.value],
        "prediction": [prediction],
        "note": [{"text": _string(caution)} for caution in found.cautions],
    }
    return {name: value for name, value in resource.items() if value}  # FHIR has no empty lists.


def operation_outcome(error: ServiceError) -> Element:
    """One issue for each fault that the error lists."""
    usual = ISSUE_TYPES.get(error.status, "exception")
    issues = [
        {
            "severity": "error",
            "code": fault.get("code", usual),
            "details": {"text": error.code},
            "diagnostics": _string(fault["detail"]),
        }
        for fault in [own for own in error.extra.get("errors", ()) if "column" in own] or [{"detail": error.detail}]
    ]
    return {"resourceType": "OperationOutcome", "issue": issues}


def capability_statement(base: str, settings: RecordSystems) -> Element:
    operation = {
        "name": "predict",
        "definition": f"{base}/OperationDefinition/predict",
        "documentation": f"probabilityDecimal is a {settings.fhir_probability.replace('percent', 'percentage')}.",
    }
    resources = [
        {"type": "RiskAssessment", "operation": [operation]},
        {"type": "OperationDefinition", "interaction": [{"code": "read"}]},
    ]
    return {
        "resourceType": "CapabilityStatement",
        "status": "active",
        "date": PUBLISHED,
        "kind": "instance",
        "software": {"name": "clinlogit", "version": version("clinlogit")},
        "implementation": {"description": "Clinical risk models", "url": base},
        "fhirVersion": "4.0.1",
        "format": ["json"],
        "rest": [{"mode": "server", "resource": resources}],
    }


def operation_definition(base: str) -> Element:
    parameters = [
        ("model", "in", 1, "1", "string", "name@version, or name for its live version."),
        ("bundle", "in", 1, "*", "Bundle", "The Patient and their record. A sole Bundle may be the body."),
        ("as_of", "in", 0, "1", "dateTime", "Later values are not used. By default now."),
        ("subject", "in", 0, "1", "string", "The Patient's id, where there are several."),
        ("extrapolate", "in", 0, "1", "boolean", "Accept values past the model's fences."),
        ("return", "out", 1, "1", "RiskAssessment", "The risk, and the values that it rests on."),
    ]
    fields = "name", "use", "min", "max", "type", "documentation"
    return {
        "resourceType": "OperationDefinition",
        "id": "predict",
        "url": f"{base}/OperationDefinition/predict",
        "name": "Predict",
        "status": "active",
        "kind": "operation",
        "affectsState": True,
        "code": "predict",
        "resource": ["RiskAssessment"],
        "system": False,
        "type": True,
        "instance": False,
        "parameter": [dict(zip(fields, parameter, strict=True)) for parameter in parameters],
    }


def _basis(label: str, finding: Finding) -> Element:
    assert finding.value
    display = f"{label}: {finding.value.words}" + (f", {finding.moment.day}" if finding.moment else "")
    return (_reference(finding.entry) if finding.entry else {}) | {"display": _string(display)}


def _reference(entry: Entry) -> Element:
    return {"reference": _string(entry.reference)} if entry.reference else {}


def _string(words: str) -> str:
    return CONTROL.sub("\ufffd", words)
