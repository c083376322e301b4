"""Reading a log: what Arm NN's `-p` printed, over any number of inferences."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from armdebug.dumps.dump import Dump
from armdebug.dumps.problems import DumpError, Problem
from armdebug.dumps.read.collector import Collector
from armdebug.dumps.read.source import Source
from armdebug.dumps.record import MAX_RECORDS
from armdebug.dumps.text.headers import Header, find_headers
from armdebug.dumps.text.parsing import parse_values
from armdebug.dumps.text.rejoining import rejoined
from workloads.tensor import Array

#: Whether a layer of this name is an input, and so begins an inference.
IsInput = Callable[[str], bool]


def read_log(source: Source, path: Path, is_input: IsInput) -> Dump:
    headers = list(islice(find_headers(source.descriptor), MAX_RECORDS + 1))
    if len(headers) > MAX_RECORDS:
        raise DumpError(f"{source.label}: over the limit of {MAX_RECORDS:,} records")
    headers, joined = _rejoin(source, headers)
    found, inferences = Collector(), _split_inferences(headers, is_input)
    for inference, members in enumerate(inferences):
        for header in members:
            where, fields = f"{source.label}: line {header.line}", text_fields(header, inference)
            if header.damage:
                found.lose(where, fields, header.damage)
            else:
                found.add(where, fields, partial(_read, joined.get(header, source), header))
    problems = [*source.problems, *found.problems, *_short_inferences(source.label, inferences)]
    return Dump(found.records, path, problems=problems)


def _rejoin(source: Source, headers: list[Header]) -> tuple[list[Header], dict[Header, Source]]:
    """The headers with split records made whole, and the temporary file that holds each such."""
    spans: list[range] = []

    def records() -> Iterator[bytes]:
        lines = source.reader()
        for header in headers:
            if header.damage and not (spans and header.line in spans[-1]):
                lines.seek(header.offset)
                if found := rejoined(lines):
                    spans.append(range(header.line, header.line + found[1]))
                    yield found[0] + b"\n"

    if not any(header.damage for header in headers):
        return headers, {}
    side = Source(records(), source.label)
    whole = {
        spans[header.line - 1].start: header._replace(line=spans[header.line - 1].start)
        for header in find_headers(side.descriptor)
    }
    ends = {span.stop - 1 for span in spans}
    kept = [whole.get(header.line, header) for header in headers if header.line not in ends]
    return kept, dict.fromkeys(whole.values(), side)


def text_fields(header: Header, inference: int = 0) -> dict[str, Any]:
    """The fields of a `Record` that only its text describes."""
    return {
        "name": header.name,
        "slot": header.slot,
        "inference": inference,
        "guid": header.guid,
        "shape": header.shape,
        "exact": False,
        "accelerated": header.accelerated,
    }


def _read(source: Source, header: Header) -> Array:
    source.check_unchanged()
    return parse_values(source.descriptor, header.data, math.prod(header.shape))


def _key(header: Header) -> Hashable:
    return header.guid, header.name, header.slot


def _split_inferences(headers: list[Header], is_input: IsInput) -> list[list[Header]]:
    """Names repeat within an inference, but a guid and slot come again only in the next one."""
    has_guids = len({header.guid for header in headers if header.name is not None}) > 1
    inferences: list[list[Header]] = [[]]
    seen: set[Hashable] = set()
    for header in headers:
        key = _key(header)
        if key in seen and header.name is not None:
            inferences.append([])
            seen.clear()
        if has_guids or not seen:  # with no guids to go by, only the first record marks a start
            seen.add(key)
        inferences[-1].append(header)
    if has_guids and len(inferences) > 1:
        inferences = _regroup(inferences, is_input)
    return [part for members in inferences for part in _split_reloads(members)]


def _regroup(inferences: list[list[Header]], is_input: IsInput) -> list[list[Header]]:
    """An inference that lost its first records has taken those of the next: give them back.

    Otherwise its layers would be judged on another inference's input.
    """
    fullest = [header for header in max(inferences, key=len) if header.name is not None]
    is_shifted = len(inferences[-1]) < len(fullest)
    inputs = (place for place, header in enumerate(fullest) if is_input(header.name or ""))
    start = next(inputs, 0) if is_shifted else 0
    places = {_key(header): (i - start) % len(fullest) for i, header in enumerate(fullest)}
    regrouped: list[list[Header]] = [[]]
    last = -1
    for header in chain.from_iterable(inferences):
        if (place := places.get(_key(header))) is not None:
            if place <= last:
                regrouped.append([])
            last = place
        regrouped[-1].append(header)
    # Another count means that the layers keep no one order, which then tells nothing.
    return regrouped if len(regrouped) == len(inferences) else inferences


def _split_reloads(headers: list[Header]) -> list[list[Header]]:
    """A network that is loaded again has new guids, but repeats its layers from first to last."""
    keys = [(header.name, header.slot, header.shape) for header in headers]
    period = _period(keys)
    if len({name for name, _, _ in keys}) < 2 or len(keys) < 2 * period:
        return [headers]
    return [headers[start : start + period] for start in range(0, len(keys), period)]


def _period(keys: Sequence[Hashable]) -> int:
    """The shortest shift that maps a sequence onto itself, by Knuth, Morris and Pratt."""
    borders = [0] * (len(keys) + 1)
    for end in range(1, len(keys)):
        border = borders[end]
        while border and keys[end] != keys[border]:
            border = borders[border]
        borders[end + 1] = border + (keys[end] == keys[border])
    return len(keys) - borders[-1]


def _short_inferences(label: str, inferences: list[list[Header]]) -> list[Problem]:
    """A log that has lost whole lines shows it only beside a fuller inference."""
    usual = max(map(len, inferences))
    return [
        Problem(
            f"{label}: the log is incomplete: inference {number} has {held} of {usual} records",
            inference=number,
        )
        for number, held in enumerate(map(len, inferences))
        if held < usual
    ]
