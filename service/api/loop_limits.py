"""How much work a call may do on the event loop. What is more goes to a process for large bodies."""

from service.modeling.predict.deadline import Deadline
from service.store.models import Version

MOST_BYTES = 2**18
"""Parsing this much JSON takes a millisecond or a few, whatever it holds."""
PAUSE_SECONDS = 0.002
MOST_PATIENTS = 2000
MOST_STORED_PATIENTS = 200
MOST_TERMS = 50_000
"""Of all the patients together."""
FEW_PATIENTS = 8
READING_SECONDS = 0.003
READING_SECONDS_FOR_FEW = 0.025
"""Enough to meet a dozen new units, so that a call from the bedside never waits for a process to start."""


def fits(n_patients: int, version: Version, stored: bool = False) -> bool:
    """Whether scoring so many patients takes a millisecond or two at most."""
    most = MOST_STORED_PATIENTS if stored else MOST_PATIENTS
    return n_patients <= most and n_patients * version.model.design.width <= MOST_TERMS


def deadline(n_patients: int) -> Deadline:
    return Deadline(READING_SECONDS_FOR_FEW if n_patients <= FEW_PATIENTS else READING_SECONDS)
