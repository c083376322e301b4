"""NumPy's format, for every dtype and from files that may be damaged."""

import io
import math
import warnings
from collections.abc import Iterator
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from armdebug.dumps.problems import DamageError
from armdebug.dumps.record import raw_bytes
from workloads.tensor import MAX_ELEMENTS, MAX_RANK, Array, DataType, Shape

MAGIC = b"\x93NUMPY"


def npy_pieces(values: Array) -> Iterator[bytes | memoryview]:
    """A `.npy` file. As with `numpy.save`, bfloat16 goes as two raw bytes."""
    header = io.BytesIO()
    npy.write_array_header_1_0(
        header, {"descr": values.dtype.str, "fortran_order": False, "shape": values.shape}
    )
    yield header.getvalue()
    yield raw_bytes(values)


def read_header(file: IO[bytes], size: int) -> tuple[Shape, np.dtype[Any]]:
    """The shape and dtype of a file of `size` bytes, if it is whole and holds numbers."""
    try:
        shape, _, dtype = _header(file)
    except (ValueError, TypeError, SyntaxError, TokenError, RecursionError):
        raise DamageError("it is cut off, or not in NumPy's format") from None
    if dtype == np.dtype("V2"):
        dtype = DataType.BFLOAT16.numpy
    elif dtype.kind not in "biuf":
        raise DamageError(f"it holds {dtype}, not real numbers")
    check_shape(shape)
    if math.prod(shape) * dtype.itemsize > size - file.tell():
        raise DamageError(f"it is cut off before the end of its shape {list(shape)}")
    return shape, dtype.newbyteorder("=") if not dtype.isnative else dtype


def is_plain(file: IO[bytes]) -> bool:
    """Whether a file with a sound header holds its values in C order and native byte order."""
    _, is_fortran, dtype = _header(file)
    return not is_fortran and dtype.isnative


def _header(file: IO[bytes]) -> tuple[Shape, bool, np.dtype[Any]]:
    major, _ = npy.read_magic(file)
    with warnings.catch_warnings(action="ignore"):  # NumPy has Python parse it, damaged or not
        return npy.read_array_header_1_0(file) if major == 1 else npy.read_array_header_2_0(file)


def read_array(file: IO[bytes], size: int) -> Array:
    _, dtype = read_header(file, size)
    file.seek(0)
    try:
        values = npy.read_array(file)
    except ValueError:
        raise DamageError("it is cut off, or not in NumPy's format") from None
    return values.view(dtype) if values.dtype.kind == "V" else np.asarray(values, dtype, order="C")


def check_shape(shape: Shape) -> None:
    if len(shape) > MAX_RANK:
        raise DamageError(f"its shape is over the limit of {MAX_RANK} axes")
    if min(shape, default=0) < 0 or math.prod(filter(None, shape)) > MAX_ELEMENTS:
        raise DamageError(f"its shape {list(shape)} is outside 0 to {MAX_ELEMENTS:,} elements")
