"""Read elements of resources that nobody has validated. One of the wrong type counts as absent."""

from typing import Any

Element = dict[str, Any]
"""A resource, or a part of one, as parsed JSON."""

# The code `masked` of the data-absent-reason extension and code system, and its equal among HL7's null flavours.
MASKED = ("masked", "MSK")


def at(node: object, *path: str) -> object:
    """The element at a path of names, or None."""
    for name in path:
        node = node.get(name) if isinstance(node, dict) else None
    return node


def text(node: object, *path: str) -> str:
    """The string at a path of names, or an empty one."""
    for name in path:  # Not through `at`: a large Bundle takes this path 100,000 times.
        node = node.get(name) if isinstance(node, dict) else None
    return node if isinstance(node, str) else ""


def children(node: object, name: str) -> list[Element]:
    """The objects in a repeating element."""
    found = node.get(name) if isinstance(node, dict) else None
    return [child for child in found if isinstance(child, dict)] if isinstance(found, list) else []


def statuses(concept: object) -> set[str]:
    """Every spelling of a status or a flag, in lower case. Older systems send a plain code, and some only its text."""
    codes = [text(coding, "code") for coding in children(concept, "coding")]
    return {own.lower() for own in (*codes, text(concept), text(concept, "text"))}


def is_masked(concept: object) -> bool:
    """Whether a CodeableConcept or a Quantity says that it was withheld, by a code or by an extension at any level."""
    codings = children(concept, "coding")
    parts = [concept, at(concept, "_value"), *codings, *(coding.get("_code") for coding in codings)]
    reasons = [text(extension, "valueCode") for part in parts for extension in children(part, "extension")]
    return any(reason in MASKED for reason in (*reasons, *(text(coding, "code") for coding in codings)))
