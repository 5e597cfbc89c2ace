"""Codes, written `system|code`: their one spelling, lists of them with prefixes, and value sets."""

import re
from collections.abc import Iterable
from functools import lru_cache

from service.fhir.elements import Element, at, children, text

LOINC, UCUM = "http://loinc.org", "http://unitsofmeasure.org"
ICD = "http://hl7.org/fhir/sid/icd-"
OIDS = {
    "2.16.840.1.113883.6.1": LOINC,
    "2.16.840.1.113883.6.2": f"{ICD}9-cm",
    "2.16.840.1.113883.6.3": f"{ICD}10",
    "2.16.840.1.113883.6.4": "http://www.cms.gov/Medicare/Coding/ICD10",
    "2.16.840.1.113883.6.8": UCUM,
    "2.16.840.1.113883.6.12": "http://www.ama-assn.org/go/cpt",
    "2.16.840.1.113883.6.69": "http://hl7.org/fhir/sid/ndc",
    "2.16.840.1.113883.6.73": "http://www.whocc.no/atc",
    "2.16.840.1.113883.6.88": "http://www.nlm.nih.gov/research/umls/rxnorm",
    "2.16.840.1.113883.6.90": f"{ICD}10-cm",
    "2.16.840.1.113883.6.96": "http://snomed.info/sct",
    "2.16.840.1.113883.6.103": f"{ICD}9-cm",
    "2.16.840.1.113883.6.104": f"{ICD}9-cm",
    "2.16.840.1.113883.6.139": "http://hl7.org/fhir/sid/icpc-2",
    "2.16.840.1.113883.6.285": "http://www.cms.gov/Medicare/Coding/HCPCSReleaseCodeSets",
}
STANDARD_SYSTEMS = frozenset(OIDS.values())
SPELLINGS = {f"urn:oid:{oid}": url for oid, url in OIDS.items()} | OIDS
SPELLINGS |= {url.replace("http:", "https:"): url for url in STANDARD_SYSTEMS}
# National editions, such as ICD-10-GM, other classifications, and whatever else HL7 has given a URL or an OID.
PUBLISHED_SYSTEM = re.compile(
    r"icd|icpc|snomed|ctv3|readv2|dmd\.nhs|hl7\.org/fhir/sid/|2\.16\.840\.1\.113883\.6\.", re.IGNORECASE
)
# With these a terminology server says that an expansion is not the whole value set.
UNFINISHED = ("/valueset-toocostly", "/valueset-unclosed")


def system_url(system: str) -> str:
    """The URL of a code system that may be named by its OID."""
    return SPELLINGS.get(system, system)


def spelling(system: str, code: str) -> str:
    """The one form in which codes are compared. ICD's are written both with and without their dot."""
    url = system_url(system)
    return f"{url}|{code.replace('.', '').upper() if url.startswith(ICD) else code}"


@lru_cache(maxsize=4096)
def respelled(written: str) -> str:
    system, _, code = written.partition("|")
    return spelling(system, code)


def codes_of(concept: object) -> list[str]:
    """A CodeableConcept's codes. A coding that lacks its code is left out."""
    codes = []
    for coding in children(concept, "coding"):  # Not through `text`: a large Bundle has 100,000 codings.
        system, code = coding.get("system"), coding.get("code")
        if code and isinstance(code, str):
            codes.append(spelling(system if isinstance(system, str) else "", code))
    return codes


def system_of(code: str) -> str:
    return code.partition("|")[0]


def is_standard(system: str) -> bool:
    """Whether it is a published code system, and not one hospital's own."""
    return system in STANDARD_SYSTEMS or PUBLISHED_SYSTEM.search(system) is not None


class CodeList:
    """A binding's codes. One that ends in `*` stands for all that start so."""

    def __init__(self, written: Iterable[str]) -> None:
        self._positions: dict[str, int] = {}
        for position, code in enumerate(written):
            self._positions.setdefault(respelled(code), position)
        self._prefix_lengths = {len(code) - 1 for code in self._positions if code.endswith("*")}
        self.systems = {system_of(code) for code in self._positions}

    def position(self, code: str) -> int | None:
        """Where the code is in the list, or else its longest prefix. None if it is not listed."""
        if code in self._positions or not self._prefix_lengths:
            return self._positions.get(code)
        prefixes = (f"{code[:length]}*" for length in sorted(self._prefix_lengths, reverse=True))
        return next((self._positions[prefix] for prefix in prefixes if prefix in self._positions), None)

    def holds_any(self, codes: Iterable[str]) -> bool:
        return any(self.position(code) is not None for code in codes)


def expanded_codes(value_set: Element) -> list[str]:
    """The codes of a ValueSet's expansion. Raises `ValueError` unless that is there, and whole."""
    expansion = value_set.get("expansion")
    members = children(expansion, "contains")
    if value_set.get("resourceType") != "ValueSet" or not members:
        raise ValueError("give a list of `system|code`, or a ValueSet with its `expansion`, as $expand returns it")
    for member in members:  # The list grows as nested members are met.
        members += children(member, "contains")
    coded = [member for member in members if text(member, "code")]
    total = at(expansion, "total")
    is_marked = any(
        text(extension, "url").endswith(UNFINISHED) and extension.get("valueBoolean") is not False
        for extension in children(expansion, "extension")
    )
    if is_marked or at(expansion, "offset") or (isinstance(total, int) and total > len(coded)):
        raise ValueError("the ValueSet's expansion is only a part of it, so a patient's code could be missed")
    return list(dict.fromkeys(f"{text(member, 'system')}|{member['code']}" for member in coded))
