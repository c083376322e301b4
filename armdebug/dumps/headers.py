"""Finding the records in a file of text, among whatever else it holds. No data is parsed."""

import json
import math
import mmap
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from armdebug.dumps.npy import check_shape
from armdebug.dumps.problems import DamageError
from workloads.tensor import Array, Shape

MAX_NAME_BYTES = 1 << 16

_WINDOW = 1 << 22  # bytes searched at a time; the pages behind are given back
_START = re.compile(rb'\{ ?"layer')
_HEADER = re.compile(
    rb"""\{\ ?"layerGuid":\ ?(?P<guid>\d{1,20}),
    \ ?"layerName":\ ?"(?P<name>(?:(?!\{\ ?"layerGuid").)*?)
    (?:",\ ?"outputSlot":\ ?(?P<slot>\d{1,9}),|$|(?=\{\ ?"layerGuid"))
    (?:\ ?"shape":\ ?\[(?P<shape>(?:\d{1,20}(?:,\ ?)?+){0,64}+)\],
       (?:\ ?"min":[^,{]*+,\ ?"max":[^,{]*+,\ ?"data":\ ?(?P<data>\[))?)?""",
    re.VERBOSE,
)
_END = re.compile(rb"\] ?\}")
_LOST_END = re.compile(rb"[0-9nf]\]+ \}\s*$")


@dataclass(frozen=True)
class Header:
    """What a line says of its record, and where in the file the data lies."""

    line: int
    #: None where the record was cut before its name.
    name: str | None = None
    slot: int = 0
    guid: int = 0
    shape: Shape = ()
    data: range = range(0)
    #: Why it cannot be read, where that shows without parsing.
    damage: str | None = None

    def read(self, descriptor: int) -> Array:
        from armdebug.dumps.parsing import parse_values  # Numba: opening need not wait for it

        return parse_values(descriptor, self.data, math.prod(self.shape))


def find_headers(descriptor: int) -> Iterator[Header]:
    if os.fstat(descriptor).st_size == 0:
        return
    with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as text:
        start, line = 0, 1
        while start < len(text):
            stop = _find(text, b"\n", start, len(text))
            yield from _headers_in(text, start, stop, line)
            start, line = stop + 1, line + 1


def _find(text: mmap.mmap, character: bytes, start: int, stop: int) -> int:
    """The first place of `character`, or `stop`. Little of the file stays in memory."""
    while start < stop:
        end = (start // _WINDOW + 1) * _WINDOW
        found = text.find(character, start, min(end, stop))
        if found < 0 and end > stop:
            break
        if found < 0 or found == end - 1:
            text.madvise(mmap.MADV_DONTNEED)
        if found >= 0:
            return found
        start = end
    return stop


def _headers_in(text: mmap.mmap, start: int, stop: int, line: int) -> Iterator[Header]:
    """The records of one line. There are several where a cut one lost its newline."""
    brace = _find(text, b"{", start, stop)
    if brace == stop and _LOST_END.search(text, max(start, stop - 32), stop):
        yield Header(line, damage="the start of a record is missing")
    while brace < stop:
        match = _HEADER.match(text, brace, min(stop, brace + MAX_NAME_BYTES + 1024))
        following = _find(text, b"{", match.end() if match else brace + 1, stop)
        if match:
            yield _header(text, match, following, line)
        elif _START.match(text, brace, stop) and not _is_other_json(text, brace):
            yield Header(line, damage="a record is cut off before its name")
        brace = following


def _is_other_json(text: mmap.mmap, brace: int) -> bool:
    """Whether a key that begins with "layer" goes on as no record's does."""
    key = text[brace : brace + 16].partition(b'"')[2].splitlines()[0]
    return not (b'layerGuid"'.startswith(key) or key.startswith(b'layerGuid"'))


def _header(text: mmap.mmap, match: re.Match[bytes], stop: int, line: int) -> Header:
    name, slot, guid = _name(match["name"]), int(match["slot"] or 0), int(match["guid"])
    shape = tuple(map(int, (match["shape"] or b"").replace(b",", b" ").split()))
    try:
        if match["slot"] is None:
            name = name.partition('", "')[0][:200]
        check_shape(shape)
        return Header(line, name, slot, guid, shape, _data(text, match, stop, shape))
    except DamageError as damage:
        return Header(line, name, slot, guid, shape, damage=str(damage))


def _data(text: mmap.mmap, match: re.Match[bytes], stop: int, shape: Shape) -> range:
    start = match.start("data")
    end = _find(text, b"}", start, stop) if match["data"] else stop
    if end == stop or not _END.search(text, end - 2, end + 1):
        raise DamageError("the record is cut off")
    if 2 * math.prod(shape) > end - start:
        raise DamageError(f"its data does not fill its shape {list(shape)}")
    return range(start, end)


def _name(raw: bytes) -> str:
    """We escape names and Arm NN does not: undo only what we, or JSON, would have done."""
    text = raw.decode(errors="surrogateescape")
    if "\\" in text:
        with suppress(ValueError):
            name: str = json.loads(f'"{text}"')
            if "\\u" in text or json.dumps(name, ensure_ascii=False) == f'"{text}"':
                return name
    return text
