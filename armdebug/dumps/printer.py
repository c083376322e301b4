"""Compiled loops that print values as C's `%g` does, with the brackets of their shape.

They write whole words and then step on by the length that counts, so that no branch depends on
the digits. Each value is followed by a comma and a space.
"""

import numpy as np

from armdebug.dumps.words import leading_zeros, store, word
from workloads.parallel import compiled
from workloads.tensor import Array

#: Room for the longest value, and for the words that are written past the last one.
FLOAT_WIDTH, BYTE_WIDTH, SLACK = len("-1.23457e-38, "), len("-128, "), 32

_COMMA, _OPEN, _CLOSE = word(", "), word("[" * 8), word("]" * 8)
_MINUS, _NAN, _INF = word("-"), word("nan, "), word("inf, ")
_ZEROS, _ZERO_POINT = word("000000"), word("0.000000")
_THREE_DIGITS = (np.arange(1000)[:, None] // [100, 10, 1] % 10) @ [1, 1 << 8, 1 << 16]

# The tables below have a row for each decimal exponent of a float32.
_LOWEST = -45
_EXPONENTS = np.arange(_LOWEST, 39)
_IS_FIXED = (_EXPONENTS >= -4) & (_EXPONENTS < 6)
_IS_FRACTION = _IS_FIXED & (_EXPONENTS < 0)
#: From here up, rounding to six digits gives the next exponent.
_ROUNDS_UP = np.array([float(f"9.999995e{exponent}") for exponent in _EXPONENTS])
_SCALES = np.array([float(f"1e{abs(5 - exponent)}") for exponent in _EXPONENTS])
#: The length of the "0.00" before the digits, and the count of digits before the point.
_LEADS = np.where(_IS_FRACTION, 1 - _EXPONENTS, 0)
_WHOLES = np.where(_IS_FRACTION, 6, np.where(_IS_FIXED, _EXPONENTS + 1, 1))
_DECIMALS, _POINTS = -1 << 8 * _WHOLES, ord(".") << 8 * _WHOLES
_SUFFIXES = np.where(_IS_FIXED, _COMMA, [word(f"e{exponent:+03}, ") for exponent in _EXPONENTS])
_SUFFIX_LENGTHS = np.where(_IS_FIXED, len(", "), len("e+38, "))
#: A column for each count of digits that is left once the trailing zeros are dropped.
_COUNTS = np.arange(8)
_LENGTHS = np.where(
    _IS_FRACTION[:, None],
    _LEADS[:, None] + _COUNTS,
    np.where(_WHOLES[:, None] < _COUNTS, _COUNTS + 1, _WHOLES[:, None]),
)


def byte_spellings(dtype: np.dtype[np.generic]) -> Array:
    """For each bit pattern of a one-byte type: a word of its text, with the length on top."""
    texts = [f"{value:d}, " for value in np.arange(256, dtype=np.uint8).view(dtype).tolist()]
    return np.array([word(text) | len(text) << 56 for text in texts])


@compiled
def print_bytes(codes: Array, first: int, spans: Array, text: Array, spellings: Array) -> int:
    """Print one-byte values, the elements from `first` on of a tensor, and return the length.

    `spans` holds the count of elements in each level of brackets, from the innermost.
    """
    at, start, stop = 0, 0, spans[0] - first % spans[0]
    while start < len(codes):
        for index in range(start, min(stop, len(codes))):
            spelling = spellings[codes[np.uint64(index)]]
            store(text, at, spelling)
            at += spelling >> 56
        if stop <= len(codes):
            at = _end_row(text, at, first + stop, spans)
        start, stop = stop, stop + spans[0]
    return at


@compiled
def print_floats(values: Array, first: int, spans: Array, text: Array) -> int:
    """As `print_bytes`, for float32."""
    at, start, stop = 0, 0, spans[0] - first % spans[0]
    while start < len(values):
        for index in range(start, min(stop, len(values))):
            value = np.float32(values[np.uint64(index)])
            store(text, at, _MINUS)
            at += int(value.view(np.int32) < 0)
            if not np.isfinite(value):
                store(text, at, _NAN if np.isnan(value) else _INF)
                at += len("nan, ")
                continue
            digits, row = _round(np.float64(abs(value)))
            length = _LENGTHS[row, np.uint64((71 - leading_zeros(digits)) >> 3)]
            digits |= _ZEROS
            decimals = digits & _DECIMALS[row]
            store(text, at, _ZERO_POINT)
            store(text, at + _LEADS[row], digits - decimals | _POINTS[row] | decimals << 8)
            store(text, at + length, _SUFFIXES[row])
            at += length + _SUFFIX_LENGTHS[row]
        if stop <= len(values):
            at = _end_row(text, at, first + stop, spans)
        start, stop = stop, stop + spans[0]
    return at


@compiled
def _round(magnitude: np.float64) -> tuple[int, np.uint64]:
    """Six significant digits, one in each byte of a word, and the row of their exponent.

    Doubles are precise enough: wherever a float32 can be a tie, the scaling is exact.
    """
    binary = (np.float64(magnitude).view(np.int64) >> 52) - 1023
    exponent = (binary * 78913 >> 18) * (binary > -1023)  # times log10(2), or 0 for zero
    exponent += magnitude >= _ROUNDS_UP[np.uint64(exponent - _LOWEST)]
    row = np.uint64(exponent - _LOWEST)
    scaled = magnitude * _SCALES[row] if exponent <= 5 else magnitude / _SCALES[row]
    # Adding 2**52 rounds to even, and leaves the integer in the low bits.
    number = np.uint32(np.float64(scaled + 2.0**52).view(np.int64))
    high = number // np.uint32(1000)
    low = number - high * np.uint32(1000)
    return _THREE_DIGITS[high] | _THREE_DIGITS[low] << 24, row


@compiled
def _end_row(text: Array, at: int, count: int, spans: Array) -> int:
    """Put brackets around the last comma: a pair for each level that `count` elements fill."""
    depth = 1
    while depth < len(spans) and np.uint64(count) % np.uint64(spans[depth]) == 0:
        depth += 1
    store(text, at - 2, _CLOSE)
    store(text, at - 2 + depth, _COMMA)
    store(text, at + depth, _OPEN)
    return at + 2 * depth
