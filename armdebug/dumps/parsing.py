"""Reading a record's numbers from its place in a file, on every core, in bounded memory."""

import os
import re

import numpy as np

from armdebug.dumps.problems import DamageError
from armdebug.dumps.scanner import MARGIN, scan
from workloads.parallel import spread
from workloads.tensor import Array

_PIECE = 1 << 18  # bytes read at a time: they are still in the cache when they are parsed
_TOKEN = re.compile(rb"[^ ,\[\]]{1,24}")


def parse_values(descriptor: int, data: range, count: int | None = None) -> Array:
    """The numbers at these offsets of a file, as float32. There must be `count`, if given."""
    room = (len(data) + 1) // 2  # the most that the bytes can spell
    values = np.empty(room if count is None else min(count, room), np.float32)
    shares: dict[int, Array | DamageError] = {}
    spread(_parse_share, len(data), descriptor, data, values, shares, cost=2)
    found = 0
    for start, share in sorted(shares.items()):
        if isinstance(share, DamageError):
            raise share
        if start and found + len(share) <= len(values):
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
    values: Array,
    shares: dict[int, Array | DamageError],
) -> None:
    """Parse `data[start:stop]`. Only the first share knows where in `values` it belongs."""
    if start:
        values = np.empty(min(len(values), (stop - start + 1) // 2), np.float32)
    text = np.empty(min(_PIECE, stop - start) + 2 * MARGIN, np.uint8)
    count = 0
    for first in data[start:stop:_PIECE]:
        length = min(_PIECE, data.start + stop - first)
        _read(descriptor, data, first - MARGIN, text[: length + 2 * MARGIN])
        found, bad = scan(text, MARGIN, MARGIN + length, values[count:])
        count += found
        if bad >= 0:
            shares[start] = _explain(text[bad : bad + MARGIN].tobytes(), count == len(values))
            return
    shares[start] = values[:count]


def _read(descriptor: int, data: range, offset: int, text: Array) -> None:
    """Fill `text` from `offset` on, with spaces for all that is outside `data`."""
    before = max(data.start - offset, 0)
    got = os.preadv(descriptor, [text[before : data.stop - offset].data], offset + before)
    text[:before] = text[before + got :] = ord(" ")


def _explain(text: bytes, is_full: bool) -> DamageError:
    if is_full:
        return DamageError("its data has more values than its shape")
    token = _TOKEN.findall(text)[0].decode(errors="replace")
    return DamageError(f"its data holds {token!r}, which is not a number")
