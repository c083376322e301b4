"""Compiled loops that read the numbers of a record's data. The bytes are untrusted.

A mask of the separators in a block gives the start and length of every number in it. The usual
forms are then converted a word at a time, with no branch that depends on the digits.
"""

import numpy as np

from armdebug.dumps.words import load, matches, trailing_zeros, word
from workloads.parallel import compiled
from workloads.tensor import Array

#: How many bytes the loops may read before and after the range that they are given.
MARGIN = 256

_STRIDE = 48  # of a block's 64 bytes, so that a usual number ends in the block where it starts
_LONGEST = 128
_SPACE, _COMMA, _OPEN, _CLOSE, _POINT, _MINUS, _PLUS, _ZERO, _E = np.frombuffer(b" ,[].-+0e", "u1")
_ZEROS, _ZERO_POINT = word("00000000"), word("0.000000")
_NAN, _INF, _INFINITY, _LOWER_CASE = word("nan"), word("inf"), word("infinity"), word(" " * 8)

# By a number's length: the bytes of its last word that are part of it, and those before that word.
_LENGTHS = np.arange(65)
_TAILS = -1 << 8 * np.clip(8 - _LENGTHS, 0, 8)
_HEADS = ~(-1 << 8 * np.clip(_LENGTHS - 8, 0, 8))
# By its count of decimals: the point in that last word, the bytes before it, and the scale.
_HAS_POINT = (_LENGTHS > 0) & (_LENGTHS < 8)
_POINTS = np.where(_HAS_POINT, int(_POINT ^ _ZERO) << 8 * np.clip(7 - _LENGTHS, 0, 7), 0)
_WHOLES = np.where(_HAS_POINT, ~(-1 << 8 * np.clip(7 - _LENGTHS, 0, 7)), 0)
_SCALES = np.array([[float(f"{sign}1e-{count}") for sign in "+-"] for count in _LENGTHS])
_POWERS = np.array([float(f"1e{exponent}") for exponent in range(100)])


@compiled
def scan(text: Array, start: int, stop: int, values: Array) -> tuple[int, int]:
    """Read the numbers that begin in `text[start:stop]` into `values`.

    Returns their count, and the position of the first that is no number or finds no room, or -1.
    """
    count = 0
    for block in range(start - 1, stop - 1, _STRIDE):
        gaps = matches(text, block, _SPACE) | matches(text, block, _COMMA)
        gaps |= matches(text, block, _OPEN) | matches(text, block, _CLOSE)
        points = matches(text, block, _POINT)
        starts = ~gaps & gaps << 1 & (2 << min(_STRIDE, stop - 1 - block)) - 1
        while starts:
            offset = trailing_zeros(starts)
            starts &= starts - 1
            if count == len(values):
                return count, block + offset
            negative = int(text[np.uint64(block + offset)] == _MINUS)
            first = offset + negative
            length = trailing_zeros(gaps >> first)
            decimals = max(length - 1 - trailing_zeros(points >> first), 0)
            size, places = np.uint64(length), np.uint64(decimals)
            # Only the "0.00" of a small fraction may lie before the last eight bytes.
            head = (load(text, block + first) ^ _ZERO_POINT) & _HEADS[size]
            digits = (load(text, block + first + length - 8) ^ _ZEROS) & _TAILS[size]
            digits ^= _POINTS[places]
            digits += (digits & _WHOLES[places]) * 255  # moves them up, over the point
            if head | _not_digits(digits) == 0 and 0 < length <= 16:
                value = _number(digits) * _SCALES[places, np.uint64(negative)]
            else:
                value, is_number = _any_number(text, block + offset)
                if not is_number:
                    return count, block + offset
            values[np.uint64(count)] = value
            count += 1
    return count, -1


@compiled
def _not_digits(digits: int) -> int:
    """Zero if every byte is from 0 to 9."""
    return (digits + 0x7676767676767676 | digits) & ~0x7F7F7F7F7F7F7F7F


@compiled
def _number(digits: int) -> int:
    """The number that eight digits spell: joined in twos, then fours, then all."""
    digits = digits * (10 << 8 | 1) >> 8 & 0x00FF00FF00FF00FF
    digits = digits * (100 << 16 | 1) >> 16 & 0x0000FFFF0000FFFF
    return digits * (10000 << 32 | 1) >> 32


@compiled
def _any_number(text: Array, start: int) -> tuple[float, bool]:
    """A number in any form that C or JSON writers use, and whether it is one."""
    sign = -1.0 if text[start] == _MINUS else 1.0
    start += text[start] == _MINUS or text[start] == _PLUS
    letters = load(text, start) | _LOWER_CASE
    if letters == _INFINITY:
        return np.copysign(np.inf, sign), _is_gap(text[start + 8])
    if letters & 0xFFFFFF in (_NAN, _INF):
        special = np.nan if letters & 0xFFFFFF == _NAN else np.inf
        return np.copysign(special, sign), _is_gap(text[start + 3])
    at, mantissa, decimals = start, 0.0, 0
    has_point = False
    while at < start + _LONGEST:
        if _is_digit(text[at]):
            mantissa = mantissa * 10 + (np.int64(text[at]) - ord("0"))
            decimals += has_point
        elif text[at] == _POINT and not has_point:
            has_point = True
        else:
            break
        at += 1
    has_digits, exponent = at - start > has_point, 0
    if text[at] | _SPACE == _E:
        direction = -1 if text[at + 1] == _MINUS else 1
        at = start = at + 1 + (text[at + 1] == _MINUS or text[at + 1] == _PLUS)
        while _is_digit(text[at]) and at < start + 3:
            exponent = exponent * 10 + direction * (int(text[at]) - ord("0"))
            at += 1
        has_digits &= at > start
    exponent -= decimals
    power = _POWERS[min(abs(exponent), len(_POWERS) - 1)]
    value = mantissa / power if exponent < 0 else mantissa * power
    return sign * value, has_digits and _is_gap(text[at])


@compiled
def _is_digit(character: np.uint8) -> bool:
    return ord("0") <= int(character) <= ord("9")


@compiled
def _is_gap(character: np.uint8) -> bool:
    return character in (_SPACE, _COMMA, _OPEN, _CLOSE)
