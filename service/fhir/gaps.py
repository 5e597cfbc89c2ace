"""The signs by which a record system says that it sent only part of a record."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import get_args

from service.errors import ServiceError, Unusable
from service.fhir.binding import MedicationKind
from service.fhir.bundles import link
from service.fhir.elements import Element, at, children, text

INCOMPLETE_BUNDLE = "incomplete_bundle"
# Issue types of an OperationOutcome. Some servers cut a search short, or hold entries back, with only a warning.
CUT_SHORT = ("incomplete", "too-costly", "timeout", "transient", "throttled", "exception")
WITHHELD = ("suppressed", "forbidden", "security", "login", "expired", "unknown")
PARTIAL_LABELS = ("REDACTED", "SUBSETTED", "MASKED", "ABSTRED")
BESIDE_MATCHES = {"OperationOutcome", "Medication"}
CLINICAL = {"Observation", "QuestionnaireResponse", "Condition", "Procedure", *get_args(MedicationKind)}
"""The types from which sources take their values."""


@dataclass(frozen=True)
class Gap:
    """Resources of the type `kind`, or with None of any type, may be missing.

    Where a search was cut short, `refusal` is the answer to give if a value depends on the rest. Without one, the
    server withheld the resources, and asking again would not help.
    """

    kind: str | None
    reason: str
    refusal: ServiceError | None = None

    @property
    def is_cut_short(self) -> bool:
        return self.refusal is not None


def gaps_in_bundle(bundle: Element) -> list[Gap]:
    return gaps_in_pages([bundle], _searched_kind(bundle))


def gaps_in_pages(pages: list[Element], kind: str | None) -> list[Gap]:
    """Of the successive pages of one search, for resources of the type `kind`."""
    entries = [entry for page in pages for entry in children(page, "entry")]
    gaps = [gap for page in pages for gap in gaps_in_labels(page, kind)]
    for entry in entries:
        if isinstance(resource := entry.get("resource"), dict) and "issue" in resource:
            gaps += gaps_in_outcome(resource, kind)
        if "response" in entry:
            gaps += gaps_in_outcome(at(entry, "response", "outcome"), kind)
            if text(entry, "response", "status").startswith(("4", "5")):
                gaps.append(_cut_short(kind, "A search failed"))
    total = pages[0].get("total")
    has_more = isinstance(total, int) and total > sum(map(_may_be_match, entries))
    if has_more or link(pages[-1], "next") or link(pages[0], "previous", "prev"):
        gaps.append(_cut_short(kind, "A search has more pages"))
    return gaps


def gaps_in_outcome(outcome: object, kind: str | None) -> list[Gap]:
    gaps = []
    for issue in children(outcome, "issue"):
        code = issue.get("code")
        if issue.get("severity") in ("error", "fatal") or code in CUT_SHORT:
            gaps.append(_cut_short(kind, "A search failed"))
        elif code in WITHHELD:
            gaps.append(Gap(kind, f"The record system withheld some entries (`{code}`)"))
    return gaps


def gaps_in_labels(resource: Element, kind: str | None, partial: Collection[str] = PARTIAL_LABELS) -> list[Gap]:
    """By the security labels and tags in a resource's `meta`."""
    meta = resource.get("meta")
    labels = [text(label, "code") for label in (*children(meta, "security"), *children(meta, "tag"))]
    return [Gap(kind, f"The record is marked as {label}") for label in labels if label in partial]


def _cut_short(kind: str | None, reason: str) -> Gap:
    detail = f"{reason}, and the rest may change the risk. Send all that it finds in one Bundle."
    return Gap(kind, reason, Unusable(INCOMPLETE_BUNDLE, detail))


def _may_be_match(entry: Element) -> bool:
    """Whether the entry may count towards its Bundle's `total`."""
    return "search" not in entry or text(entry, "search", "mode") not in ("include", "outcome")


def _searched_kind(bundle: Element) -> str | None:
    """The one type of resource that a Bundle is a search for, by its entries and its `self` link, or None."""
    if bundle.get("type") != "searchset":
        return None
    entries = children(bundle, "entry")
    kinds = {text(entry, "resource", "resourceType") for entry in filter(_may_be_match, entries)} - BESIDE_MATCHES
    for resource in (entry.get("resource") for entry in entries):
        kinds |= CLINICAL.intersection(
            text(own, "resourceType") for own in (resource, *children(resource, "contained"))
        )
    if own_url := link(bundle, "self"):
        kinds.add(own_url.partition("?")[0].removesuffix("/_search").rstrip("/").rpartition("/")[2])
    kind = kinds.pop() if len(kinds) == 1 else ""
    return kind if kind.isalpha() and kind[0].isupper() and kind not in ("Patient", "Bundle") else None
