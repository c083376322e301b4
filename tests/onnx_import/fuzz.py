"""Seeded damage to ONNX's node cases: to their bytes, or to one of their fields."""

from contextlib import suppress

import numpy as np
import onnx
from google.protobuf.message import Message
from onnx import numpy_helper

_INTEGERS = (0, 1, 2, 3, 7, -1, -2, -9, 2**31, 2**63 - 1, -(2**63))
_FLOATS = (0.0, -1.0, 1e30, 1e-30, float("nan"), float("inf"))


def mutated(case, rng):
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    for value, given in list(zip(model.graph.input, case.data_sets[0][0], strict=False))[1:]:
        if isinstance(given, np.ndarray | np.generic):  # so that axes and shapes are known
            model.graph.initializer.append(numpy_helper.from_array(_odd(given, rng), value.name))
    if rng.random() < 0.3:
        content = bytearray(model.SerializeToString())
        content[rng.randrange(len(content))] = rng.randrange(256)
        return bytes(content)
    message, field = rng.choice(list(_fields(model.graph)))
    with suppress(ValueError):  # a number that the field cannot hold
        _damage(message, field, rng)
    return model.SerializeToString()


def _odd(given, rng):
    values = np.array(given)
    if values.size and values.dtype.kind in "if" and rng.random() < 0.2:
        odd = rng.choice(_INTEGERS if values.dtype.kind == "i" else _FLOATS)
        with np.errstate(all="ignore"):
            values.flat[rng.randrange(values.size)] = np.array(odd).astype(values.dtype)
    return values


def _fields(message):
    for field, value in message.ListFields():
        yield message, field
        if field.type == field.TYPE_MESSAGE:
            for item in [value] if isinstance(value, Message) else value:
                yield from _fields(item)


def _damage(message, field, rng):
    value = getattr(message, field.name)
    choices = {int: _INTEGERS, float: _FLOATS, str: ("", "x", "Conv"), bytes: (b"", b"\xff")}
    if type(value) in choices:
        setattr(message, field.name, rng.choice(choices[type(value)]))
    elif isinstance(value, Message):
        message.ClearField(field.name)
    elif type(value[0]) in choices and rng.random() < 0.5:
        value[rng.randrange(len(value))] = rng.choice(choices[type(value[0])])
    elif rng.random() < 0.5:
        value.append(value[0])
    else:
        del value[rng.randrange(len(value))]
