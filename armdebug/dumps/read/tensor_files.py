"""A file of one tensor that no Debug layer wrote: `.npy`, text, `-w`'s form, or raw bytes."""

import codecs
import os
import re
from contextlib import suppress
from typing import IO, Any

import numpy as np

from armdebug.dumps import npy
from armdebug.dumps.problems import DamageError
from armdebug.dumps.text.numbers import Numbers
from armdebug.dumps.text.parsing import parse_values
from workloads.tensor import Array, DataType, Shape, TensorInfo

Fields = dict[str, Any]

_TYPES = {dtype.armnn_name: dtype for dtype in DataType} | {
    "QSymmS8": DataType.INT8,
    "QSymmS16": DataType.INT16,
}
_LABEL = re.compile(rb"(?:\xef\xbb\xbf)?\s*+([^\n]*?), (%s) :" % "|".join(_TYPES).encode())
_HEAD = 1 << 16
#: What `%f` prints, as ExecuteNetwork's `-w` does with a delegate.
_SIX_DECIMALS = re.compile(rb"(?:\s*+-?(?:\d++\.\d{6}(?!\d)|nan|inf))++\s*")
_OF_A_NUMBER = b"+-.0123456789Eaefin"


def array_fields(shape: Shape, dtype: np.dtype[Any]) -> Fields:
    """The fields of a `Record` that an array describes."""
    info = TensorInfo(shape, dtype) if dtype.name in list(DataType) else None
    return {"slot": 0, "inference": 0, "guid": 0, "shape": shape, "info": info}


def raw_fields(size: int) -> Fields:
    npy.check_shape((size,))
    return array_fields((size,), np.dtype(np.uint8)) | {"is_raw": True}


def read_raw(file: IO[bytes]) -> Array:
    return np.frombuffer(file.read(), np.uint8)


def has_label(descriptor: int) -> bool:
    return _label(descriptor) is not None


def holds_numbers(descriptor: int) -> bool:
    """Whether it begins as `numpy.savetxt` writes. So may a log: look for records first."""
    head = os.pread(descriptor, _HEAD, 0)
    try:
        return _numbers(head if len(head) < _HEAD else head.rstrip(_OF_A_NUMBER)).size > 0
    except DamageError:
        return False


def read_text(descriptor: int) -> tuple[Array, Fields]:
    """Only parsing tells how many values there are. `-w`'s label also gives a name and a type."""
    size = os.fstat(descriptor).st_size
    place = {"slot": 0, "inference": 0, "guid": 0}
    if not (label := _label(descriptor)):
        values = _bare_values(descriptor, size)
        head = os.pread(descriptor, _HEAD, 0)
        if size > _HEAD:
            head = head.rstrip(_OF_A_NUMBER)
        slack = 5e-7 if _SIX_DECIMALS.fullmatch(head) else 0.0
        return values, place | {"shape": values.shape, "exact": False, "slack": slack}
    values = parse_values(descriptor, range(label.end(), size))
    dtype = _TYPES[label[2].decode()]
    exact = dtype.numpy.itemsize <= 2 or (not dtype.is_float and bool(np.all(abs(values) < 1e6)))
    name, info = label[1].decode(errors="surrogateescape"), TensorInfo(values.shape, dtype)
    return values, place | {"name": name, "shape": values.shape, "info": info, "exact": exact}


def _label(descriptor: int) -> re.Match[bytes] | None:
    head = os.pread(descriptor, _HEAD, 0)
    match = _LABEL.match(head)
    return None if head.startswith(npy.MAGIC) or not match or b"{" in match[1] else match


def _numbers(content: bytes) -> Array:
    try:
        return Numbers(content.decode("utf-8-sig")).read(DataType.FLOAT32)
    except UnicodeDecodeError:
        raise DamageError("it is not UTF-8 text") from None


def _bare_values(descriptor: int, size: int) -> Array:
    """Most have no title and a record's separators, which suits the far quicker parser."""
    start = len(codecs.BOM_UTF8) if os.pread(descriptor, 3, 0) == codecs.BOM_UTF8 else 0
    with suppress(DamageError):
        return parse_values(descriptor, range(start, size))
    return _numbers(os.pread(descriptor, size, 0))
