"""Compiled loops that print values as C's `%g` does, with the brackets of their shape.

They write whole words and then step on by the length that counts, so that no branch depends on
the digits. Each value is followed by a comma and a space.
"""

import numpy as np
from numpy import float32, float64, int32, uint32, uint64

from armdebug.dumps.text.words import leading_zeros, store, word
from workloads.parallel import compiled
from workloads.tensor import Array

#: Room for the brackets of a row that began earlier, and for the words written past the end.
SLACK = 64

_BATCH = 512
_COMMA, _OPEN, _CLOSE, _ZEROS = word(", "), word("[" * 8), word("]" * 8), word("000000")
_THREE_DIGITS = (np.arange(1000)[:, None] // [100, 10, 1] % 10) @ [1, 1 << 8, 1 << 16]

# A value's form is the place of its decimal exponent in this range, or one of the three after it.
_EXPONENTS = range(-45, 40)
_NAN, _INF, _UNSETTLED = range(len(_EXPONENTS), len(_EXPONENTS) + 3)
_UNITS, _FIRST_FIXED, _LAST_FIXED = map(_EXPONENTS.index, (0, -4, 5))  # these print no exponent
_SCALES = np.array([float(f"1e{abs(5 - exponent)}") for exponent in _EXPONENTS])
#: The least float32 that has each exponent once it is rounded to six digits.
_BOUNDS = np.array([float(f"9.999995e{exponent - 1}") for exponent in _EXPONENTS[:-1]])
_STARTS = np.append(
    np.where(float32(_BOUNDS) < _BOUNDS, np.nextafter(float32(_BOUNDS), np.inf), float32(_BOUNDS)),
    float32(np.inf),
)

# A layout's first nine columns give the length before the suffix, by the digits' unused bytes.
_PREFIX, _LEAD, _DECIMALS, _POINT, _SUFFIX, _SUFFIX_LENGTH, _COLUMNS = range(9, 16)


def _layout(form: int, sign: str) -> list[int]:
    """Where the sign, the zeros, the six digits, the point and the exponent go."""
    exponent, lead, whole, suffix = form - _UNITS, len(sign), 1, ", "
    if form >= _NAN:
        return [lead] * 9 + [word(sign), lead, 0, 0, word("nan, " if form == _NAN else "inf, "), 5]
    if _FIRST_FIXED <= form < _UNITS:
        lead, whole = lead + 1 - exponent, 0
    elif _UNITS <= form <= _LAST_FIXED:
        whole = exponent + 1
    else:
        suffix = f"e{exponent:+03}, "
    lengths = [lead + max(count + (0 < whole < count), whole) for count in range(8, -1, -1)]
    decimals, point = (-1 << 8 * whole, ord(".") << 8 * whole) if whole else (0, 0)
    return [*lengths, word(f"{sign}0.000"), lead, decimals, point, word(suffix), len(suffix)]


#: A row for each form and sign. As an argument, it is cheaper to index than as a constant.
LAYOUTS = np.ravel([_layout(form, sign) for form in range(_UNSETTLED) for sign in ("", "-")])


def byte_spellings(dtype: np.dtype[np.generic]) -> Array:
    """For each bit pattern of a one-byte type: a word of its text, with the length on top."""
    texts = [f"{value:d}, " for value in np.arange(256, dtype=np.uint8).view(dtype).tolist()]
    return np.array([word(text) | len(text) << 56 for text in texts])


@compiled
def print_bytes(codes: Array, first: int, spans: Array, text: Array, spellings: Array) -> int:
    """Print one-byte values, the elements from `first` on of a tensor, and return the length.

    `spans` holds the count of elements in each level of brackets, from the innermost.
    """
    at, start, row_end = 0, 0, spans[0] - first % spans[0]
    while start < len(codes):
        stop = min(row_end, len(codes))
        for index in range(start, stop):
            spelling = spellings[codes[uint64(index)]]
            store(text, at, spelling)
            at += spelling >> 56
        if stop == row_end:
            at, row_end = _end_row(text, at, first + stop, spans), row_end + spans[0]
        start = stop
    return at


@compiled
def print_floats(values: Array, first: int, spans: Array, text: Array, layouts: Array) -> int:
    """As `print_bytes`, for float32. A batch of values is rounded, and then spelled."""
    notes = np.empty((3, _BATCH), uint32)
    forms, highs, lows = notes[0], notes[1], notes[2]
    at, start, row_end = 0, 0, spans[0] - first % spans[0]
    while start < len(values):
        base = start - start % _BATCH
        if start == base and _round_fixed(values[base : base + _BATCH], forms, highs, lows):
            _round_others(values[base : base + _BATCH], forms, highs, lows)
        stop = min(row_end, base + _BATCH, len(values))
        for position in range(start - base, stop - base):
            index = uint64(position)
            sign = float32(values[uint64(base + position)]).view(uint32) >> 31
            row = uint32(2 * forms[index] + sign) * _COLUMNS
            digits = _THREE_DIGITS[highs[index]] | _THREE_DIGITS[lows[index]] << 24
            length = layouts[uint64(row + (leading_zeros(digits) >> 3))]
            digits |= _ZEROS
            # The decimals move up a byte, to make way for the point.
            digits += (digits & layouts[row + _DECIMALS]) * 0xFF + layouts[row + _POINT]
            store(text, at, layouts[row + _PREFIX])
            store(text, at + layouts[row + _LEAD], digits)
            store(text, at + length, layouts[row + _SUFFIX])
            at += length + layouts[row + _SUFFIX_LENGTH]
        if stop == row_end:
            at, row_end = _end_row(text, at, first + stop, spans), row_end + spans[0]
        start = stop
    return at


@compiled
def _round_fixed(values: Array, forms: Array, highs: Array, lows: Array) -> bool:
    """Round what prints with no exponent, in vectors. Returns whether there are other values."""
    any_other = False
    for index in range(len(values)):
        magnitude, form, scale = abs(values[index]), int32(_LAST_FIXED), float32(1)
        for fixed in range(_FIRST_FIXED + 1, _LAST_FIXED + 1):
            form = int32(form - (magnitude < _STARTS[fixed]))
            scale *= float32(10) if magnitude < _STARTS[fixed] else float32(1)
        is_fixed = (magnitude >= _STARTS[_FIRST_FIXED]) & (magnitude < _STARTS[_LAST_FIXED + 1])
        forms[index] = form if is_fixed else int32(_UNITS if magnitude == 0 else _UNSETTLED)
        any_other |= forms[index] == _UNSETTLED
        highs[index], lows[index] = _halves(float64(magnitude) * float64(scale))  # an exact product
    return any_other


@compiled
def _round_others(values: Array, forms: Array, highs: Array, lows: Array) -> None:
    """Doubles are precise enough: wherever a float32 can be a tie, the scaling is exact."""
    for index in range(len(values)):
        if forms[index] != _UNSETTLED:
            continue
        magnitude = float64(abs(values[index]))
        if np.isfinite(magnitude):
            binary = int(float64(magnitude).view(np.int64) >> 52) - 1023
            form = _UNITS + (binary * 78913 >> 18)  # times log10(2): right, or one too low
            form += magnitude >= _STARTS[form + 1]
            scaled = magnitude * _SCALES[form] if magnitude < 1 else magnitude / _SCALES[form]
        else:
            form, scaled = _NAN if np.isnan(magnitude) else _INF, float64(0)
        forms[index] = form
        highs[index], lows[index] = _halves(scaled)


@compiled
def _halves(scaled: float64) -> tuple[uint32, uint32]:
    """The first and the last three digits of a number rounded half to even."""
    number = uint32(float64(scaled + 2.0**52).view(np.int64))  # the sum leaves it in the low bits
    high = uint32(number // uint32(1000))
    return high, uint32(number - high * uint32(1000))


@compiled
def _end_row(text: Array, at: int, count: int, spans: Array) -> int:
    """Put brackets around the last comma: a pair for each level that `count` elements fill."""
    depth = 1
    while depth < len(spans) and uint64(count) % uint64(spans[depth]) == 0:
        depth += 1
    store(text, at - 2, _CLOSE)
    store(text, at - 2 + depth, _COMMA)
    store(text, at + depth, _OPEN)
    return at + 2 * depth
