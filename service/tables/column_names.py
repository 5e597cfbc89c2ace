"""What a column's name suggests that it holds."""

import re

_PERSON = "(patient|pat|pt|subject|subj|participant|person|case|record|study)"
# These match a name as `words_of` gives it.
PERSONAL_NAME = re.compile(
    rf"\b({_PERSON}?(id|uuid|guid|identifier)|mrn|ssn|nhs|usubjid|pid|eid|{_PERSON} ?(no|nr|num|number|code|name))\b"
    r"|^(first|last|full|family|given|sur|vor|nach)? ?name$|^(patient|subject|participant|person)$"
    r"|\b(initials|address|e ?mail|phone|telephone|notes?|comments?|remarks?|free ?text)\b"
)
CODE_NAME = re.compile(
    r"(code|number|nummer)\b|\b(no|nr|num|key|zip|plz|fips|icd|drg|dx|diag|diagnosis|procedure|type|group)\b"
    r"|\b(site|cent(re|er)|hospital|clinic|ward|unit|practice|region|state|county|district|country)\b"
)
MEASUREMENT_NAME = re.compile(
    r"\b(age|alter|weight|wt|height|ht|bmi|[sd]?bp|systolic|diastolic|hr|pulse|rate|glucose|chol|cholesterol|dose"
    r"|score|los|duration|hours|days|weeks|months|years|kg|cm|mg|mmhg)\b"
)


def words_of(name: str) -> str:
    """`PatientID`, `patient_id` and `patient.id2` all give `patient id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+", spaced)).casefold()
