"""Tensors of the Open Inference Protocol, as JSON or in its binary extension."""

import struct
from contextlib import suppress
from itertools import chain
from math import prod
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, SkipValidation, StrictInt

from service.errors import Unusable, shown
from service.modeling.predict.patients import plain_numbers
from service.schema import Schema

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64", "BYTES"
]
LENGTH = struct.Struct("<I")
DATATYPES: dict[str, Datatype] = {"b": "BOOL", "i": "INT64", "f": "FP64", "O": "BYTES"}


class Tensor(Schema):
    name: str
    shape: list[Annotated[StrictInt, Field(ge=0)]] = Field(max_length=2)
    datatype: Datatype
    parameters: dict[str, Any] | None = None
    data: Annotated[list[Any] | None, SkipValidation] = None
    """Row by row, flat or nested."""


def read_tensors(tensors: list[Tensor], binary: memoryview) -> list[NDArray[Any]]:
    """Each one flat: numbers as float64, and anything else as objects. `binary` is what follows the JSON."""
    arrays = []
    for tensor in tensors:
        size = (tensor.parameters or {}).get("binary_data_size")
        if size is None:
            arrays.append(_from_json(tensor))
        elif type(size) is int and 0 <= size <= len(binary) and tensor.data is None:
            arrays.append(_from_bytes(tensor, binary[:size]))
            binary = binary[size:]
        else:
            raise _bad(tensor, "has a `binary_data_size` that the body does not hold, or `data` as well")
        if len(arrays[-1]) != prod(tensor.shape):
            raise _bad(tensor, f"does not hold the {prod(tensor.shape)} values of its shape")
    if len(binary):
        raise Unusable("bad_tensor", f"The body ends in {len(binary)} bytes that belong to no input.")
    return arrays


def write_tensor(name: str, values: NDArray[Any], as_binary: bool) -> tuple[dict[str, Any], bytes]:
    tensor = {"name": name, "datatype": DATATYPES[values.dtype.kind], "shape": values.shape}
    if not as_binary:
        return tensor | {"data": values}, b""
    if values.dtype == object:
        content = b"".join(LENGTH.pack(len(encoded)) + encoded for encoded in map(str.encode, values.tolist()))
    else:
        content = values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
    return tensor | {"parameters": {"binary_data_size": len(content)}}, content


def _from_json(tensor: Tensor) -> NDArray[Any]:
    cells = tensor.data
    if type(cells) is not list:
        raise _bad(tensor, "needs a list as its `data`")
    if cells and type(cells[0]) is list:
        if {list} != set(map(type, cells)) or {prod(tensor.shape[1:])} != set(map(len, cells)):
            raise _bad(tensor, "has rows that do not fit its shape")
        cells = list(chain.from_iterable(cells))
    numbers = plain_numbers(cells)
    return np.fromiter(cells, object, len(cells)) if numbers is None else numbers


def _from_bytes(tensor: Tensor, content: memoryview) -> NDArray[Any]:
    if tensor.datatype == "BYTES":
        return np.array(_texts(tensor, content), object)
    kind = np.dtype(tensor.datatype.lower().replace("fp", "float")).newbyteorder("<")
    if len(content) % kind.itemsize:
        raise _bad(tensor, "ends within a value")
    values = np.frombuffer(content, kind)
    return values.astype(object if tensor.datatype == "BOOL" else float, copy=False)


def _texts(tensor: Tensor, content: memoryview) -> list[str]:
    texts, end, n_texts = list[str](), 0, prod(tensor.shape)
    with suppress(struct.error, UnicodeDecodeError):
        for _ in range(n_texts):
            start = end + LENGTH.size
            end = start + LENGTH.unpack_from(content, end)[0]
            texts.append(str(content[start:end], "utf-8"))
        if end == len(content):
            return texts
    raise _bad(tensor, f"is not {n_texts} texts in UTF-8, each after its length in 4 bytes")


def _bad(tensor: Tensor, fault: str) -> Unusable:
    return Unusable("bad_tensor", f"The input {shown(tensor.name)} {fault}.")
