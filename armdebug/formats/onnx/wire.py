"""Parsing a model while its weights stay in the file, which protobuf's parser would copy."""

from collections.abc import Iterator

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message

from armdebug.formats.storage import Content
from workloads.tensor import Array

#: The bytes that a value takes, for each of protobuf's wire types of a fixed size.
_FIXED_SIZES = {1: 8, 5: 4}
_VARINT, _SIZED = 0, 2


def parse_in_place(content: Content) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """The model without its initializers' `raw_data`, and for each of them a view of that."""
    model, stored = onnx.ModelProto(), {}
    for graph in _merge_but(model, memoryview(content), model.GRAPH_FIELD_NUMBER):
        for part in _merge_but(model.graph, graph, model.graph.INITIALIZER_FIELD_NUMBER):
            tensor = model.graph.initializer.add()
            for data in _merge_but(tensor, part, tensor.RAW_DATA_FIELD_NUMBER):
                stored[tensor.name] = np.frombuffer(data, np.uint8)
    return model, stored


def _merge_but(message: Message, encoded: memoryview, number: int) -> list[memoryview]:
    """Fill `message` with all but the field of this number, and give that field's values."""
    values, others, rest = [], [], 0
    for found, start, value, end in _sized_fields(encoded):
        if found == number:
            others.append(encoded[rest:start])
            values.append(encoded[value:end])
            rest = end
    message.MergeFromString(b"".join([*others, encoded[rest:]]))
    return values


def _sized_fields(encoded: memoryview) -> Iterator[tuple[int, int, int, int]]:
    """For each string or message: its number, where it starts, where its value does, its end."""
    end = 0
    while end < len(encoded):
        start = end
        tag, value = _varint(encoded, start)
        number, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            _, end = _varint(encoded, value)
        elif wire_type == _SIZED:
            size, value = _varint(encoded, value)
            end = value + size
            yield number, start, value, end
        elif wire_type in _FIXED_SIZES:
            end = value + _FIXED_SIZES[wire_type]
        else:
            raise DecodeError
    if end > len(encoded):
        raise DecodeError


def _varint(encoded: memoryview, start: int) -> tuple[int, int]:
    """A number of up to ten bytes, and where it ends. Each byte's top bit says that more follow."""
    number = 0
    for count, byte in enumerate(encoded[start : start + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, start + count + 1
    raise DecodeError
