"""Compiled loops that read the numbers of a record's data. The bytes are untrusted.

Numbers are read a batch at a time, by the fastest of three ways that suits them. Bit masks of the
separators give the place of each, and vector arithmetic converts either small integers, as
quantized tensors hold, or what `%g` writes with no exponent. All else is read byte by byte.
"""

import numpy as np
from numpy import float32, int32, uint8, uint32, uint64

from armdebug.dumps.text.words import between, load, trailing_zeros, word
from workloads.parallel import compiled, compiled_helper
from workloads.tensor import Array

_STRIDE = 52  # of a block's 64 bytes, so that a usual number ends in the block where it starts
_BATCH = 64 * _STRIDE
_LONGEST = 128
_TAB, _SPACE, _COMMA, _OPEN, _CLOSE, _POINT, _MINUS, _PLUS, _ZERO, _NINE, _E = b"\t ,[].-+09e"
_ONES, _ZEROS = 0x01010101, word("0000")
_ZERO_POINT, _MINUS_ZERO_POINT = word("0.00"), word("-0.0")
_NAN, _INF, _INFINITY, _LOWER_CASE = word("nan"), word("inf"), word("infinity"), word(" " * 8)
_POWERS = np.array([float(f"1e{exponent}") for exponent in range(100)])
_IS_DIGIT = np.isin(range(256), range(_ZERO, _NINE + 1))
_IS_GAP = np.isin(range(256), [*range(_TAB, _SPACE + 1), _COMMA, _OPEN, _CLOSE])


@compiled
def scan(text: Array, start: int, stop: int, values: Array) -> tuple[int, int]:
    """Read the numbers that begin in `text[start:stop]`, under 16 MiB, into `values`.

    Returns their count and -1, or stops with the position of one that is no number or has no room.
    It may look at 160 bytes on either side.
    """
    notes = np.empty((4, _BATCH // 2), uint32)
    places, heads, lefts, rights = notes[0], notes[1], notes[2], notes[3]
    count = 0
    for first in range(start, stop, _BATCH):
        last = min(first + _BATCH, stop)
        found = _locate_small(text, first, last, heads)
        is_small = found >= 0
        if not is_small:
            found = _locate(text, first, last, places, heads, lefts, rights)
        if count + found > len(values):
            return len(values), first
        batch = values[count : count + found]
        if is_small:
            _convert_small(heads, batch)
        elif _convert(places, heads, lefts, rights, batch):
            for index in range(found):
                if np.isnan(batch[index]):
                    at = int(np.int64(places[index]) >> 8)
                    batch[index], is_number = _any_number(text, at)
                    if not is_number:
                        return count + index, at
        count += found
    return count, -1


@compiled
def scan_plainly(text: Array, start: int, stop: int, values: Array) -> tuple[int, int]:
    """As `scan`, but all byte by byte. It is slower, and takes a quarter of the time to compile."""
    count = 0
    for at in range(start, stop):
        if _IS_GAP[text[at - 1]] and not _IS_GAP[text[at]]:
            if count == len(values):
                return count, at
            values[count], is_number = _any_number(text, at)
            if not is_number:
                return count, at
            count += 1
    return count, -1


@compiled_helper
def _gaps_and_starts(text: Array, block: int, stop: int) -> tuple[int, int]:
    """Masks of a block's separators, and of the numbers that start in its stride, after byte 0."""
    gaps = between(text, block, _TAB, _SPACE) | between(text, block, _COMMA, _COMMA)
    gaps |= between(text, block, _OPEN, _OPEN) | between(text, block, _CLOSE, _CLOSE)
    return gaps, ~gaps & gaps << 1 & (2 << min(_STRIDE, stop - 1 - block)) - 1


@compiled_helper
def _locate_small(text: Array, start: int, stop: int, heads: Array) -> int:
    """Note the first four bytes of each number. Gives -1 unless all are from -999 to 999."""
    count = 0
    for block in range(start - 1, stop - 1, _STRIDE):
        gaps, starts = _gaps_and_starts(text, block, stop)
        digits = between(text, block, _ZERO, _NINE)
        signs = between(text, block, _MINUS, _MINUS) & gaps << 1 & digits >> 1
        too_long = digits & digits << 1 & digits << 2 & digits << 3
        if (~(gaps | digits | signs) | too_long) & (1 << _STRIDE + 5) - 2:
            return -1
        while starts:
            heads[uint64(count)] = load(text, block + trailing_zeros(starts))
            starts &= starts - 1
            count += 1
    return count


@compiled_helper
def _convert_small(heads: Array, values: Array) -> None:
    for index in range(len(values)):
        negative = uint8(heads[index]) == _MINUS
        digits = uint32((heads[index] >> 8 if negative else heads[index]) ^ _ZEROS)
        first, second, third = int32(digits & 15), int32(digits >> 8 & 15), int32(digits >> 16 & 15)
        has_two, has_three = not uint32(digits & 0xF000), not uint32(digits & 0xF0F000)
        number = int32(first * 10 + second) if has_two else first
        value = float32(int32(number * 10 + third) if has_three else number)
        values[index] = -value if negative else value


@compiled_helper
def _locate(
    text: Array, start: int, stop: int, places: Array, heads: Array, lefts: Array, rights: Array
) -> int:
    """Note each number's position and length, its first four bytes, and its last eight."""
    count = 0
    for block in range(start - 1, stop - 1, _STRIDE):
        gaps, starts = _gaps_and_starts(text, block, stop)
        while starts:
            offset = trailing_zeros(starts)
            at, length, index = block + offset, trailing_zeros(gaps >> offset), uint64(count)
            places[index], heads[index] = at << 8 | length, load(text, at)
            lefts[index], rights[index] = load(text, at + length - 8), load(text, at + length - 4)
            starts &= starts - 1
            count += 1
    return count


@compiled_helper
def _convert(places: Array, heads: Array, lefts: Array, rights: Array, values: Array) -> bool:
    """Convert decimals of up to seven digits. The rest become NaN; returns whether any did."""
    any_left = False
    for index in range(len(values)):
        length, negative = int32(places[index] & 0xFF), uint8(heads[index]) == _MINUS
        size = int32(length - negative)
        # Before the last eight bytes there may be only a sign and the "0.0" of a small fraction.
        head = uint32(heads[index] ^ (_MINUS_ZERO_POINT if negative else _ZERO_POINT))
        wrong = uint32(head & ~_last_bytes(int32(12 - length)))
        left, left_point, left_wrong = _four_digits(lefts[index], int32(size - 4))
        right, right_point, right_wrong = _four_digits(rights[index], size)
        number = int32(left * (1000 if right_point else 10000) + right)
        point = uint32(left_point | right_point)
        divisor = float32(1e4) if left_point else float32(1)
        divisor *= float32(100) if uint32(point & 0x0000FFFF) else float32(1)
        divisor *= float32(10) if uint32(point & 0x00FF00FF) else float32(1)
        divisor = float32(1e9) if size > 10 else float32(1e8) if size > 9 else divisor
        value = float32(number) / divisor  # both are exact, so this rounds correctly
        # A point may not come last, nor twice.
        wrong = uint32(wrong | left_wrong | right_wrong | right_point >> 24 | uint32(number) >> 24)
        is_left = (wrong != 0) | (size < 1) | (size > 11) | (point != 0) & (size > 9)
        is_left |= (left_point != 0) & (right_point != 0)
        values[index] = float32(np.nan) if is_left else -value if negative else value
        any_left |= is_left
    return any_left


@compiled_helper
def _last_bytes(count: int32) -> uint32:
    """A mask of that many of the last of four bytes."""
    half = uint32(4 * min(max(int32(4 - count), int32(0)), int32(4)))  # a shift of 32 is undefined
    return uint32(uint32(0xFFFFFFFF << half) << half)


@compiled_helper
def _four_digits(characters: uint32, count: int32) -> tuple[uint32, uint32, uint32]:
    """Read the last `count` of four characters: digits, and at most one point.

    Gives their number, a 1 in the byte of the point, and a word that is 0 if all was well.
    """
    digits = uint32((characters ^ _ZEROS) & _last_bytes(count))
    point = uint32(digits >> 4 & _ONES)  # of digits and the point, only the point has this bit
    digits = uint32(digits ^ point * (_POINT ^ _ZERO))
    before = uint32(point - (point != 0))
    not_digits = (digits + 0x76 * _ONES | digits) & 0x80 * _ONES
    wrong = uint32(digits & point * 0xFF | point & before | not_digits)
    digits = uint32(digits + (digits & before) * 0xFF)  # the whole part moves over the point
    pairs = uint32(digits * (10 << 8 | 1)) >> 8 & 0x00FF00FF
    return uint32(uint32(pairs * (100 << 16 | 1)) >> 16), point, wrong


@compiled_helper
def _any_number(text: Array, start: int) -> tuple[float, bool]:
    """A number in any form that C or JSON writers use, and whether it is one."""
    sign = -1.0 if text[start] == _MINUS else 1.0
    start += text[start] == _MINUS or text[start] == _PLUS
    letters = load(text, start) | _LOWER_CASE
    if letters == _INFINITY:
        return np.copysign(np.inf, sign), _IS_GAP[text[start + 8]]
    if letters & 0xFFFFFF in (_NAN, _INF):
        special = np.nan if letters & 0xFFFFFF == _NAN else np.inf
        return np.copysign(special, sign), _IS_GAP[text[start + 3]]
    at, mantissa, decimals = start, 0.0, 0
    has_point = False
    while at < start + _LONGEST:
        if _IS_DIGIT[text[at]]:
            mantissa = mantissa * 10 + (text[at] - _ZERO)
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
        while _IS_DIGIT[text[at]] and at < start + 3:
            exponent = exponent * 10 + direction * (text[at] - _ZERO)
            at += 1
        has_digits &= at > start
    exponent -= decimals
    power = _POWERS[min(abs(exponent), len(_POWERS) - 1)]
    value = mantissa / power if exponent < 0 else mantissa * power
    return sign * value, has_digits and _IS_GAP[text[at]]
