"""One patient's risk, from their record by way of the one prediction path."""

from dataclasses import dataclass

from service.errors import Unusable, shown
from service.fhir.binding import AgeSource, BoundModel, DateSource, GenderSource, InputSource, PresenceSource, unit_of
from service.fhir.bundles import Entry
from service.fhir.demographics import find_age, find_date, find_gender
from service.fhir.findings import Finding
from service.fhir.gaps import INCOMPLETE_BUNDLE
from service.fhir.latest import find_latest
from service.fhir.moments import Moment
from service.fhir.presence import find_presence
from service.fhir.record import PatientRecord
from service.modeling.design.inputs import Input
from service.modeling.predict.faults import fault
from service.modeling.predict.patients import from_cells
from service.modeling.predict.prediction import Prediction, predictions
from service.modeling.predict.scoring import score
from service.modeling.spec.model import Model
from service.stats.arrays import Floats


@dataclass(frozen=True, eq=False)
class Assessment:
    """`values` are the coded inputs, (inputs, 1), and `logit` the log-odds, (1,): what monitoring keeps."""

    bound: BoundModel
    patient: Entry
    as_of: Moment
    findings: dict[str, Finding]
    prediction: Prediction
    values: Floats
    logit: Floats

    @property
    def probability(self) -> float:
        return self.prediction["probability"] or 0.0

    @property
    def in_words(self) -> str:
        lower, upper = self.prediction["lower"], self.prediction["upper"]
        has_interval = lower is not None and upper is not None and lower <= upper
        interval = f" (95% interval {_percent(lower or 0)} to {_percent(upper or 0)})" if has_interval else ""
        return _percent(self.probability) + interval

    @property
    def cautions(self) -> list[str]:
        found, label = [], self.bound.model.label
        if names := self.prediction.get("extrapolated"):
            found.append(f"Extrapolated beyond the values that the model has seen: {', '.join(map(label, names))}.")
        if names := self.prediction.get("imputed"):
            found.append(f"Not on record, and imputed from the other values: {', '.join(map(label, names))}.")
        death = Moment.of(self.patient.resource, ["deceasedDateTime"])
        if self.patient.resource.get("deceasedBoolean") is True or (death and not death.may_follow(self.as_of)):
            found.append("The record says that the patient has died.")
        remarks = [f"{label(name)}: {' '.join(own.remarks)}" for name, own in self.findings.items() if own.remarks]
        return found + remarks


def assess(bound: BoundModel, record: PatientRecord, as_of: Moment, extrapolate: bool) -> Assessment:
    """A refusal names every input that is missing or unusable."""
    model, design = bound.model, bound.model.design
    findings = {own.name: _find(record, own, bound.binding.predictors[own.name], as_of) for own in design.inputs}
    patients = from_cells(design, [[own.value.cell if own.value else None] for own in findings.values()], 1)
    scores = score(model, patients, extrapolate)
    can_impute = any(own.value for own in findings.values())
    faults = []
    for j, (name, own) in enumerate(findings.items()):
        is_at_fault = scores.faults is not None and scores.faults[j, 0]
        # An expression such as `missing(x) or x < 5` can do without an input that has no terms of its own.
        can_do_without = can_impute if design.imputer else name not in design.used and not is_at_fault
        if own.value is None and not (own.absent and can_do_without):
            faults.append(_fault(model, name, "required" if own.absent else "value", " ".join(own.remarks)))
        elif is_at_fault:
            reason = fault(design, patients, j, 0).removeprefix(f"{shown(name)}: ")
            faults.append(_fault(model, name, "value", reason))
    if faults:
        raise Unusable("predictors_unusable", " ".join(entry["detail"] for entry in faults), {"errors": faults})
    (prediction,) = predictions(model, patients, scores, model.summary.threshold, explain=False)
    return Assessment(bound, record.patient, as_of, findings, prediction, patients.values, scores.logit)


def _fault(model: Model, name: str, issue_type: str, reason: str) -> dict[str, str]:
    label = "" if model.label(name) == name else f" ({model.label(name)})"
    return {"column": name, "code": issue_type, "detail": f"{shown(name)}{label}: {reason}"}


def _find(record: PatientRecord, model_input: Input, source: InputSource, as_of: Moment) -> Finding:
    try:
        match source:
            case AgeSource():
                return find_age(record.patient, as_of)
            case DateSource():
                return find_date(record.patient, source, as_of)
            case GenderSource():
                return find_gender(record.patient, source)
            case PresenceSource():
                return find_presence(record, source, as_of)
            case _:
                return find_latest(record, source, unit_of(model_input, source), as_of)
    except Unusable as error:
        if error.code == INCOMPLETE_BUNDLE:
            raise
        return Finding(None, remarks=[error.detail])


def _percent(probability: float) -> str:
    """Never 0% or 100%, which would claim certainty."""
    return "<0.1%" if probability < 0.001 else ">99.9%" if probability > 0.999 else f"{probability:.1%}"
