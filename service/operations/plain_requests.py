"""Parse a `/predict` body of many patients straight into the model's cells.

Making a dictionary for each patient, and then looking up each of its fields, is half of such a call's time. A decoder
that knows the model's inputs does neither. It takes only the plain case: any other body, and so every fault, is left to
the general parser.
"""

import re
from itertools import chain
from types import GenericAlias
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import msgspec
from msgspec.structs import asdict, astuple

from service.modeling.design.design import Design
from service.modeling.predict.patients import FlatRecords, takes_numbers
from service.operations.predicting import PredictRequest
from service.schema import parse_json, validated
from service.store.models import REFERENCE, Version

MODEL = re.compile(rf'"model"\s*:\s*"({REFERENCE.pattern})"'.encode())
Measurement = float | str | bool | None
Level = str | bool | Annotated[int, msgspec.Meta(ge=-(2**53), le=2**53)] | None
OPTIONS = [(name, msgspec.Raw, None) for name in PredictRequest.model_fields if name != "patients"]

_decoders: WeakKeyDictionary[Version, msgspec.json.Decoder[Any]] = WeakKeyDictionary()


def likely_model(body: bytes) -> str | None:
    """Only a guess, since a patient may have a field of that name too."""
    return found[1].decode() if (found := MODEL.search(body)) else None


def parse_plain(body: bytes, version: Version) -> PredictRequest | None:
    """The request, if each patient has a number, a level or null for each of this version's inputs."""
    try:
        if version not in _decoders:
            _decoders[version] = _decoder(version.model.design)
        fields = asdict(_decoders[version].decode(body))
    except (ValueError, RecursionError):
        return None
    patients = fields.pop("patients")
    records = FlatRecords(list(chain.from_iterable(map(astuple, patients))), len(patients))
    options = {name: parse_json(bytes(raw)) for name, raw in fields.items() if raw is not None}
    return validated(PredictRequest, options | {"patients": records})


def _decoder(design: Design) -> msgspec.json.Decoder[Any]:
    """Raises ValueError for an input whose name JSON would have to escape."""
    inputs = {f"input{j}": own for j, own in enumerate(design.inputs)}
    cells: list[Any] = [(field, Measurement if takes_numbers(own) else Level) for field, own in inputs.items()]
    patient = msgspec.defstruct("Patient", cells, rename={field: own.name for field, own in inputs.items()}, gc=False)
    fields: list[Any] = [("patients", GenericAlias(list, patient)), *OPTIONS]
    return msgspec.json.Decoder(msgspec.defstruct("Request", fields, forbid_unknown_fields=True))
