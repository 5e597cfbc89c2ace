"""A patient's age, date of birth and gender."""

from datetime import date

from service.errors import Unusable, shown
from service.fhir.binding import DateSource, GenderSource
from service.fhir.bundles import Entry
from service.fhir.elements import text
from service.fhir.findings import Finding, InputValue
from service.fhir.moments import Moment


def find_age(patient: Entry, as_of: Moment) -> Finding:
    if (born := Moment.read(text(patient.resource, "birthDate"))) is None:
        return Finding(None, remarks=["The Patient has no `birthDate`."], absent=True)
    oldest, youngest = _years(born.first, as_of.last), _years(born.last, as_of.last)
    if oldest < 0:
        raise Unusable("bad_value", f"The Patient was born after {as_of.day}.")
    if oldest != youngest:
        raise Unusable("bad_value", f"The `birthDate` is only {shown(born.day)}, which leaves the age open.")
    return Finding(InputValue(oldest, f"{oldest} years"), patient)


def _years(born: date, day: date) -> int:
    return day.year - born.year - ((day.month, day.day) < (born.month, born.day))


def find_date(patient: Entry, source: DateSource, as_of: Moment) -> Finding:
    if source.of == "assessment":
        return Finding(InputValue(as_of.day, as_of.day))
    if (born := Moment.read(text(patient.resource, "birthDate"))) is None:
        return Finding(None, remarks=["The Patient has no `birthDate`."], absent=True)
    if born.first != born.last:
        raise Unusable("bad_value", f"The `birthDate` is only {shown(born.day)}, and the model takes the day.")
    return Finding(InputValue(born.day, born.day), patient)


def find_gender(patient: Entry, source: GenderSource) -> Finding:
    gender = text(patient.resource, "gender") or "unknown"
    meanings = {"unknown": None} | {str(name): value for name, value in source.values.items()}
    if gender not in meanings:
        raise Unusable("bad_value", f"The binding's `values` give no meaning to the gender {shown(gender)}.")
    if (meaning := meanings[gender]) is None:
        return Finding(None, remarks=[f"The Patient's `gender` is {gender}."], absent=True)
    return Finding(InputValue(meaning, gender), patient)
