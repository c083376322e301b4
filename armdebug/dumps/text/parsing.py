"""Reading a record's numbers from its place in a file, on every core, in bounded memory."""

import os
import re
import threading
from functools import cache
from types import ModuleType

import numpy as np

from armdebug.dumps.problems import DamageError
from workloads.parallel import spread
from workloads.tensor import Array

_ROUND = 1 << 23  # bytes shared out at a time, which bounds the memory beyond the tensor
_PIECE = 1 << 17  # bytes read at a time: they are still in the cache when they are parsed
_MARGIN = 256  # more than the scanner reads on either side of a piece
_BLANK = b" " * _MARGIN
_TOO_MANY = "its data has more values than its shape"
_TOKEN = re.compile(rb"[^\t- ,\[\]]{1,24}")


class _Buffer(threading.local):
    """Each thread's own room for a piece. New memory would cost as much as parsing it."""

    def __init__(self) -> None:
        self.array = np.empty(_PIECE + 2 * _MARGIN, np.uint8)
        self.bytes = self.array.data

    def fill(self, descriptor: int, data: range, first: int, length: int) -> None:
        """Take in a piece and its margins, with spaces for what lies outside `data`."""
        offset = max(first - _MARGIN, data.start)
        start = offset - first + _MARGIN
        stop = min(length + 2 * _MARGIN, data.stop - first + _MARGIN)
        if os.preadv(descriptor, [self.bytes[start:stop]], offset) < stop - start:
            raise DamageError("the file shrank after it was opened")
        self.bytes[:start] = _BLANK[:start]
        self.bytes[stop : stop + _MARGIN] = _BLANK[: len(self.bytes) - stop]


_buffer = _Buffer()


#: A process reads its first bytes with the plain scanner, so a small dump never waits for the fast
#: one to be compiled. This many cost it about 20 ms more.
plain_bytes_left = 6 << 20


def _scan(text: Array, length: int, values: Array) -> tuple[int, int]:
    global plain_bytes_left
    plain_bytes_left -= length
    scan = _scanners().scan if plain_bytes_left < 0 else _scanners().scan_plainly
    result: tuple[int, int] = scan(text, _MARGIN, _MARGIN + length, values)
    return result


@cache
def _scanners() -> ModuleType:
    from armdebug.dumps.text import scanner  # Numba: opening a dump need not wait for it

    return scanner


def parse_values(descriptor: int, data: range, count: int | None = None) -> Array:
    """The numbers at these offsets of a file, as float32. There must be `count`, if given."""
    room = (len(data) + 1) // 2  # the most that the bytes can spell
    values = np.empty(room if count is None else min(count, room), np.float32)
    found = 0
    for first in data[::_ROUND]:
        shares: dict[int, Array | DamageError] = {}
        length = min(_ROUND, data.stop - first)
        spread(_parse_share, length, descriptor, data, first, values[found:], shares)
        for start in sorted(shares):
            share = shares[start]
            if isinstance(share, DamageError):
                raise share
            if found + len(share) > len(values):
                raise DamageError(_TOO_MANY)
            if start:
                values[found : found + len(share)] = share
            found += len(share)
    if count not in (None, found):
        raise DamageError(f"its data has {found:,} values, but its shape needs {count:,}")
    return values[:found]


def _parse_share(
    start: int,
    stop: int,
    descriptor: int,
    data: range,
    origin: int,
    values: Array,
    shares: dict[int, Array | DamageError],
) -> None:
    """Parse part of the round at `origin`. Only its first share knows its place in `values`."""
    if start:
        values = np.empty(min(len(values), (stop - start + 1) // 2), np.float32)
    count = 0
    for first in range(origin + start, origin + stop, _PIECE):
        length = min(_PIECE, origin + stop - first)
        _buffer.fill(descriptor, data, first, length)
        found, bad = _scan(_buffer.array, length, values[count:])
        count += found
        if bad >= 0:
            shares[start] = _explain(bytes(_buffer.bytes[bad:]), count == len(values))
            return
    shares[start] = values[:count]


def _explain(text: bytes, is_full: bool) -> DamageError:
    if is_full:
        return DamageError(_TOO_MANY)
    token = next(_TOKEN.finditer(text))[0].decode(errors="replace")
    return DamageError(f"its data holds {token!r}, which is not a number")
