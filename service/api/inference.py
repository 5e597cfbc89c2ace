"""An inference request of the Open Inference Protocol, answered by way of the one prediction path."""

import re
import struct
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, StrictBool, model_validator

from service.api.tensors import DATATYPES, Tensor, read_tensors, write_tensor
from service.errors import Unusable, listed, nearest, shown
from service.modeling.design.design import Design
from service.modeling.design.inputs import Input, Numeric
from service.modeling.predict.deadline import NO_DEADLINE, Deadline
from service.modeling.predict.patients import Patients, from_arrays
from service.modeling.predict.scoring import Scores, score_all
from service.modeling.spec.model import Model
from service.modeling.spec.recipe import Threshold
from service.operations.context import Context
from service.operations.predicting import check_batch, horizon_of
from service.schema import Schema, parse_json, to_json, validated
from service.settings import Limits
from service.stats.metrics.measures import above
from service.store.models import Version

MOST_TENSORS = 2000
JSON_LENGTH = "Inference-Header-Content-Length"
JSON_TEXT = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)')
ANSWER_PREFIX = struct.Struct("<Q?")
"""Comes before the answer of `infer_large_body`: the length of its JSON, and whether binary outputs follow."""


class InferenceOptions(BaseModel, extra="allow"):
    """Clients add parameters of their own, so only what looks like a misspelling of these is refused."""

    threshold: Threshold | None = None
    extrapolate: StrictBool = False
    binary_data_output: StrictBool = False

    @model_validator(mode="after")
    def _no_typo(self) -> "InferenceOptions":
        for name in list(self.model_extra or ())[:20]:
            if meant := nearest(name, ("threshold", "extrapolate")):
                raise ValueError(f"there is no parameter {shown(name)}, but there is {shown(meant)}")
        return self


class RequestedOutput(Schema):
    name: str
    parameters: dict[str, Any] | None = None


class InferenceRequest(Schema):
    inputs: list[Tensor] = Field(max_length=MOST_TENSORS)
    """One for each of the model's inputs, by name. If all are numbers, one of the shape [patients, inputs] will do."""
    outputs: list[RequestedOutput] | None = Field(None, max_length=10)
    id: str | None = None
    parameters: InferenceOptions | None = None
    model_name: str | None = None
    """Some clients repeat it. The path decides."""
    model_version: str | None = None

    @property
    def n_patients(self) -> int:
        return max((tensor.shape[0] for tensor in self.inputs if tensor.shape), default=1)


DEFAULT_OPTIONS = InferenceOptions()


def metadata(version: Version) -> dict[str, Any]:
    model = version.model
    datatypes = {"probability": "FP64", "label": DATATYPES[_labels(model).dtype.kind]}
    return {
        "name": version.name,
        "versions": [str(version.version)],
        "platform": "clinlogit",
        "inputs": [{"name": own.name, "datatype": _datatype(own), "shape": [-1]} for own in model.design.inputs],
        "outputs": [
            {"name": own, "datatype": datatypes.get(own, "BOOL"), "shape": [-1]} for own in _output_names(model)
        ],
    }


def read_inference(body: bytes, json_length: str) -> tuple[InferenceRequest, memoryview]:
    """The request, and the binary inputs that follow it. `json_length` is the header's value, or empty."""
    length = json_length or str(len(body))
    if not (length.isascii() and length.isdigit() and len(length) < 16 and int(length) <= len(body)):
        raise Unusable("bad_tensor", f"{JSON_LENGTH} must be the length of the JSON at the start of the body.")
    return validated(InferenceRequest, _parse_with_nan(body[: int(length)])), memoryview(body)[int(length) :]


def _parse_with_nan(text: bytes) -> Any:
    """Triton's client writes a missing number as `NaN`, which is not JSON. Outside texts it is read as null."""
    try:
        return parse_json(text)
    except Unusable:
        pieces = JSON_TEXT.split(text)
        pieces[::2] = (piece.replace(b"NaN", b"null") for piece in pieces[::2])
        return parse_json(b"".join(pieces))


def infer_large_body(context: Context, body: bytes, version: Version, json_length: str) -> Iterator[bytes]:
    """In a process for large bodies."""
    head, tensors = infer(version, *read_inference(body, json_length), context.settings)
    return iter([ANSWER_PREFIX.pack(len(head), bool(tensors)), head, *tensors])


def infer(
    version: Version, request: InferenceRequest, binary: memoryview, limits: Limits, deadline: Deadline = NO_DEADLINE
) -> tuple[bytes, list[bytes]]:
    """The answer's JSON, and the binary outputs that follow it."""
    model, options = version.model, request.parameters or DEFAULT_OPTIONS
    check_batch(request.n_patients, model.design.width, limits)
    patients = _patients(model.design, request, binary, deadline)
    scores, known = score_all(model, patients, options.extrapolate, intervals=False), _output_names(model)
    wanted = {output.name: output.parameters or {} for output in request.outputs or ()} or {name: {} for name in known}
    if unknown := wanted.keys() - known:
        raise Unusable("unknown_output", f"There is no output {listed(sorted(unknown))}, only {listed(known)}.")
    written = [
        write_tensor(
            name, _output(name, model, scores, options), own.get("binary_data", options.binary_data_output) is True
        )
        for name, own in wanted.items()
    ]
    head: dict[str, Any] = {
        "model_name": version.name,
        "model_version": str(version.version),
        "outputs": [own for own, _ in written],
    }
    if request.id is not None:
        head["id"] = request.id
    if model.outcome.follow_up:
        head["parameters"] = horizon_of(model.outcome)
    return to_json(head), [content for _, content in written if content]


def _datatype(variable: Input) -> str:
    return "FP64" if isinstance(variable, Numeric) and not variable.date else "BYTES"


def _output_names(model: Model) -> list[str]:
    return ["probability", "label", "extrapolated", *(["imputed"] if model.design.imputer else [])]


def _output(name: str, model: Model, scores: Scores, options: InferenceOptions) -> NDArray[Any]:
    if name == "probability":
        return scores.probability
    if name == "label":
        return _labels(model)[above(scores.probability, model.threshold(options.threshold)).astype(np.intp)]
    marks = scores.imputed if name == "imputed" else scores.extrapolated
    return np.zeros(len(scores.logit), bool) if marks is None else np.asarray(marks.any(axis=0))


def _labels(model: Model) -> NDArray[Any]:
    labels = np.array(model.outcome.labels)
    return labels if labels.dtype.kind in "bif" else np.array(list(map(str, model.outcome.labels)), object)


def _patients(design: Design, request: InferenceRequest, binary: memoryview, deadline: Deadline) -> Patients:
    names, inputs, n_patients = design.input_names, request.inputs, request.n_patients
    if len(inputs) == 1 and inputs[0].name not in names and inputs[0].shape[1:] == [len(names)]:
        if "BYTES" in map(_datatype, design.inputs):
            detail = f"The model has categories or dates, so send one input for each of {listed(names)}."
            raise Unusable("bad_tensor", detail)
        (cells,) = read_tensors(inputs, binary)
        return from_arrays(design, list(cells.reshape(n_patients, len(names)).T), n_patients, deadline)
    counts = Counter(tensor.name for tensor in inputs)
    if lacking := [name for name in names if counts[name] != 1]:
        single = f"Or, if all are numbers, send one input of the shape [patients, {len(names)}]."
        raise Unusable("missing_input", f"Send one input for each of {listed(lacking)}. {single}")
    for tensor in inputs:
        if (tensor.shape or [1]) not in ([n_patients], [n_patients, 1]):
            raise Unusable("bad_tensor", f"The input {shown(tensor.name)} must have the shape [{n_patients}].")
    arrays = dict(zip((tensor.name for tensor in inputs), read_tensors(inputs, binary), strict=True))
    return from_arrays(design, [arrays[name] for name in names], n_patients, deadline)
