"""Putting together a record that logcat or a console has split over several lines."""

import math
import re
from collections.abc import Iterator
from typing import IO

_START = b'{ "layerGuid"'
_DATA = re.compile(rb'"shape": ?\[([\d, ]*)\],.*?"data": ?\[', re.DOTALL)
#: A line of nothing but digits could be another program's, so a piece must hold more.
_PIECE = re.compile(rb"(?=.*[],[}])[-+.,0-9einfa\[\] }]*")
_LONGEST_HEAD = 1 << 14
_LONGEST_PREFIX = 200


def rejoined(lines: IO[bytes]) -> tuple[bytes, int] | None:
    """The record that starts in the next line, as one line, and how many lines it took.

    Each piece follows the same prefix as the first, but for its numbers, such as the time. Other
    lines may lie between them. None unless the pieces hold just the values that the shape needs.
    """
    prefix, start, head = next(lines, b"").rstrip(b"\r\n").partition(_START)
    if not start or len(prefix) > _LONGEST_PREFIX:
        return None
    pieces = _pieces(lines, prefix)
    head, count = start + head, 1
    while not (data := _DATA.search(head)):
        count, piece = next(pieces, (0, b""))
        if not count or len(head) > _LONGEST_HEAD:
            return None
        head += piece
    if not _PIECE.fullmatch(head, data.end() - 1):
        return None
    parts = [head]
    while not parts[-1].rstrip().endswith(b"}"):
        count, piece = next(pieces, (0, b""))
        if not count:
            return None
        if _PIECE.fullmatch(piece):
            parts.append(piece)
    record = b"".join(parts)
    size = math.prod(map(int, data[1].replace(b",", b" ").split()))
    return (record, count) if record.count(b",", data.end()) + 1 == size and count > 1 else None


def _pieces(lines: IO[bytes], prefix: bytes) -> Iterator[tuple[int, bytes]]:
    """What follows the prefix in each line up to the next record, with the count of lines."""
    words = re.split(rb" *\d+", prefix.removeprefix(b"\xef\xbb\xbf"))
    pattern = re.compile(rb" *\d+".join(map(re.escape, words)))
    for count, line in enumerate(lines, 2):
        if _START in line:
            return
        # A console that wraps a line does not repeat its prefix.
        start = match.end() if (match := pattern.match(line)) else 0
        if match or _PIECE.fullmatch(line.rstrip(b"\r\n")):
            yield count, line[start:].rstrip(b"\r\n")
