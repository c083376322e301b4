"""Finding the records in a file of text, among whatever else it holds. No data is parsed."""

import json
import math
import mmap
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from armdebug.dumps.npy import check_shape
from armdebug.dumps.problems import DamageError
from armdebug.dumps.text.copies import copied_slot
from workloads.tensor import Shape

MAX_NAME_BYTES = 1 << 20

_WINDOW = 1 << 24  # the pages of the file are given back each time that this many bytes have passed
_HEADER = re.compile(
    rb"""\{\ ?"layerGuid":\ ?(?P<guid>\d{1,20}),
    \ ?"layerName":\ ?"(?P<name>[^"{]*+(?:["{][^"{]*+)*?)
    (?:",\ ?"outputSlot":\ ?(?P<slot>\d{1,9}),|$|(?=\{\ ?"layerGuid"))
    (?:\ ?"shape":\ ?\[(?P<shape>[\d,\ ]{0,1000}+)\],
       (?:\ ?"min":[^,{]*+,\ ?"max":[^,{]*+,\ ?"data":\ ?(?P<data>\[|\ ?(?=\})))?)?""",
    re.VERBOSE,
)
_BAD_START = re.compile(rb'\{\W{0,8}layerGuid|\{ ?"l?a?y?e?r?G?u?i?d?\s*$')
_CUT, _NO_START = "the record is cut off", "the start of a record is missing"
_END = re.compile(rb"\] ?\}")
_LOST_END = re.compile(rb"[0-9nf]\]+ \}\s*$")


class Header(NamedTuple):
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
    #: Whether the record had the name of a copy from an accelerator, in place of `name`.
    accelerated: bool = False
    #: Where its line starts in the file.
    offset: int = 0


def find_headers(descriptor: int) -> Iterator[Header]:
    if os.fstat(descriptor).st_size == 0:
        return
    with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as text:
        if all(_find(text, brace, 0, len(text)) == len(text) for brace in (b"{", b"}")):
            return  # as for an output file, whose millions of lines would be slow to walk
        start, line, was_cut = 0, 1, False
        while start < len(text):
            stop = _find(text, b"\n", start, len(text))
            for header in _headers_in(text, start, stop, line):
                if not (was_cut and header.damage == _NO_START):  # the rest of the cut record
                    yield header._replace(offset=start) if header.damage else header
                was_cut = header.damage == _CUT
            start, line = stop + 1, line + 1


def _find(text: mmap.mmap, character: bytes, start: int, stop: int) -> int:
    """The first place of `character`, or `stop`. Little of the file stays in memory."""
    while (end := (start // _WINDOW + 1) * _WINDOW) < stop:
        found = text.find(character, start, end)
        if 0 <= found < end - 1:
            return found
        text.madvise(mmap.MADV_DONTNEED)
        if found >= 0:
            return found
        start = end
    found = text.find(character, start, stop)
    return stop if found < 0 else found


def _headers_in(text: mmap.mmap, start: int, stop: int, line: int) -> Iterator[Header]:
    """The records of one line. There are several where a cut one lost its newline."""
    brace = _find(text, b"{", start, stop)
    if brace == stop and _LOST_END.search(text, max(start, stop - 32), stop):
        yield Header(line, damage=_NO_START)
    while brace < stop:
        match = _HEADER.match(text, brace, min(stop, brace + MAX_NAME_BYTES + 1024))
        following = _find(text, b"{", match.end() if match else brace + 1, stop)
        if match:
            yield _header(text, match, following, line)
        elif _BAD_START.match(text, brace, following) or text[brace : brace + 3] in (b"{", b"{ "):
            yield Header(line, damage="a record is cut off or altered before its name")
        brace = following


def _header(text: mmap.mmap, match: re.Match[bytes], stop: int, line: int) -> Header:
    name, slot, guid = _name(match["name"]), int(match["slot"] or 0), int(match["guid"])
    shape = tuple(map(int, (match["shape"] or b"").replace(b",", b" ").split()))
    is_cut = match["slot"] is None
    if is_cut:
        name = name.partition('"')[0][:200]
    copied = copied_slot(name, is_cut)
    name, slot = copied or (name, slot)
    header = Header(line, name, slot, guid, shape, accelerated=bool(copied))
    try:
        if is_cut and len(match["name"]) > MAX_NAME_BYTES:
            raise DamageError(f"its name is over the limit of {MAX_NAME_BYTES:,} bytes")
        check_shape(shape)
        return header._replace(data=_data(text, match, stop, shape))
    except DamageError as damage:
        return header._replace(damage=str(damage))


def _data(text: mmap.mmap, match: re.Match[bytes], stop: int, shape: Shape) -> range:
    start = match.start("data")
    if match["data"] and match["data"] != b"[" and 0 in shape:
        return range(start, start)  # Arm NN prints no brackets for an empty tensor
    end = _find(text, b"}", start, stop) if match["data"] == b"[" else stop
    if end == stop or not _END.search(text, end - 2, end + 1):
        raise DamageError(_CUT)
    if 2 * math.prod(shape) > end - start:
        raise DamageError(
            f"its data does not fill its shape {list(shape)}: it holds only the first values"
        )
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
