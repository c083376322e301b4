"""What six printed digits and float16 do to a value, and how to tell that they did."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from armdebug.dumps.record import Record
from workloads.reference.coding import decode
from workloads.tensor import Array, DataType, TensorInfo

#: The most that six significant digits lose, as a share of the value: 5e-6 of a value that starts
#: with 1.00000, and a rounding to float32 on the way in and on the way out.
PRINTED = 5.2e-6
#: The most that one rounding loses, as a share of the value.
UNIT = {DataType.FLOAT32: 2.0**-24, DataType.FLOAT16: 2.0**-11, DataType.BFLOAT16: 2.0**-8}
#: The most that one rounding loses of a value near 0. Some devices flush float32's denormals.
LEAST = {DataType.FLOAT32: 2.0**-126, DataType.FLOAT16: 2.0**-24, DataType.BFLOAT16: 2.0**-126}
FLOAT16_MAX = float(np.finfo(np.float16).max)
#: How many values are looked at one by one, then together, and then at a time.
_GLANCE, _SAMPLE, _PIECE = 13, 256, 1 << 16


def print_error(printed: Array) -> Array:
    """Half a unit of the sixth digit, and what the way through float32 may have added."""
    size = np.abs(printed.astype(np.float32, copy=False))
    with np.errstate(all="ignore"):
        error = 10 ** (np.floor(np.log10(size * np.float32(1 + 2**-20))) - 5) / 2 + size * 2**-23
    return np.where(np.isfinite(size), error, np.float32(0))


def prints_as(exact: Array, printed: Array) -> bool:
    """Whether `printed` can be the text of `exact`."""
    return _everywhere(is_text_of, exact, printed)


def is_text_of(exact: Array, printed: Array) -> Array:
    near = np.abs(np.subtract(exact, printed, dtype=np.float64)) <= print_error(printed)
    return np.asarray(near | alike(exact, printed))


def piecewise(function: Callable[..., Array], *arrays: Array) -> Array:
    """An elementwise function of arrays of one shape, whose temporaries stay small."""
    pieces = _pieces(function, arrays)
    first = next(pieces)
    result = np.empty(arrays[0].size, first.dtype)
    start = 0
    for piece in chain([first], pieces):
        result[start : start + piece.size] = piece
        start += piece.size
    return result.reshape(arrays[0].shape)


def _everywhere(test: Callable[..., Array], *arrays: Array) -> bool:
    return all(piece.all() for piece in _pieces(test, arrays))


def _pieces(function: Callable[..., Array], arrays: Sequence[Array]) -> Iterator[Array]:
    """The first piece is short, as most tests that fail do so at once."""
    flat = [array.reshape(-1) for array in arrays]
    for start, stop in pairwise([0, *range(_SAMPLE, flat[0].size, _PIECE), flat[0].size]):
        with np.errstate(all="ignore"):
            piece = function(*(array[start:stop] for array in flat))
        yield piece


def alike(a: Array, b: Array) -> Array:
    """Where two arrays are equal, or both NaN."""
    return np.asarray((a == b) | ((a != a) & (b != b)))


def to_float16(values: Array) -> Array:
    """The nearest float16 values, as float32."""
    with np.errstate(over="ignore"):
        return values.astype(np.float16).astype(np.float32)


def fits_float16(values: Array) -> bool:
    """Whether these are float16 values, or their text."""
    for value in values.flat[:: values.size // _GLANCE + 1].tolist():  # most fail here, and soon
        units = math.frexp(value)[0] / UNIT[DataType.FLOAT16]
        if math.isfinite(units) and abs(units - round(units)) > abs(units) * 2 * PRINTED:
            return False
    return _everywhere(lambda part: is_text_of(to_float16(part), part), values)


def signs_of_float16(values: Array, last_bits: int = 3) -> int:
    """How many of these float16 values use its last bits, or 0 if under half do.

    Round numbers such as 0.5 fit float16 whatever made them, and leave those bits clear.
    """
    with np.errstate(all="ignore"):
        halves = np.unique(values.flat[:: max(values.size // _SAMPLE, 1) | 1].astype(np.float16))
        fractions = halves[np.isfinite(halves) & (halves != np.rint(halves))]
    count = int(np.count_nonzero(fractions.view(np.uint16) % 2**last_bits))
    return count if 2 * count >= fractions.size else 0


def is_whole(values: Array) -> bool:
    return values.dtype.kind != "f" or _everywhere(lambda part: np.rint(part) == part, values)


def is_finite(values: Array) -> bool:
    return values.dtype.kind != "f" or bool(np.isfinite(values).all())


def peak(values: Array) -> float:
    """The largest finite magnitude."""
    largest = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    return largest if math.isfinite(largest) else peak(values[np.isfinite(values)])


def is_printed(record: Record, info: TensorInfo | None) -> bool:
    """Whether the record's six digits may have lost something of a tensor of this type."""
    return not record.exact and (info is None or info.dtype.numpy.itemsize > 2)


def read_stored(record: Record) -> Array:
    """The record's values, with the narrow float types widened for NumPy's sake."""
    values = record.read()
    is_narrow = values.itemsize == 2 and values.dtype.kind in "fV"
    return values.astype(np.float32) if is_narrow else values


def real(stored: Array, info: TensorInfo | None) -> Array:
    """What stored values stand for. Text gives them as floats, whatever their type."""
    if info is None:
        return stored
    if info.quantization or info.dtype.is_float:
        return decode(stored, info)
    with np.errstate(invalid="ignore"):
        typed = stored.astype(info.dtype.numpy, copy=False)
    return typed if typed is stored or np.array_equal(typed, stored) else stored


def step_of(info: TensorInfo | None) -> Array | None:
    """The size of a quantization step, shaped to broadcast over the tensor."""
    return info.quantization.arrays(info.rank)[0] if info and info.quantization else None


def stored_zero(info: TensorInfo) -> Array:
    """The real value of a stored 0."""
    assert info.quantization
    scale, offset = info.quantization.arrays(info.rank)
    return np.asarray(-offset * scale, np.float32)
