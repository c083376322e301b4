"""Reading a log: what Arm NN's `-p` printed, over any number of inferences."""

import math
from array import array
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from armdebug.dumps.dump import Dump, LazyRecords
from armdebug.dumps.problems import DumpError, Problem
from armdebug.dumps.read.collector import problem_of, record_of
from armdebug.dumps.read.header_table import HeaderTable
from armdebug.dumps.read.inferences import IsInput, split_inferences
from armdebug.dumps.read.source import Source
from armdebug.dumps.record import MAX_RECORDS, Record
from armdebug.dumps.text.headers import Header, find_headers
from armdebug.dumps.text.parsing import parse_values
from armdebug.dumps.text.rejoining import rejoined
from workloads.tensor import Array


def read_log(source: Source, path: Path, is_input: IsInput) -> Dump:
    table = HeaderTable(islice(find_headers(source.descriptor), MAX_RECORDS + 1))
    if len(table) > MAX_RECORDS:
        raise DumpError(f"{source.label}: over the limit of {MAX_RECORDS:,} records")
    table, joined = _rejoin(source, table) if table.damaged else (table, {})
    inferences = split_inferences(table, is_input)
    rows, numbers, problems = array("I"), array("I"), list(source.problems)
    for number, members in enumerate(inferences):
        for row in members:
            if header := table.damaged.get(row):
                where = f"{source.label}: line {header.line}"
                problems.append(problem_of(where, text_fields(header, number), header.damage))
            else:
                rows.append(row)
                numbers.append(number)

    def record(position: int) -> Record:
        header = table[rows[position]]
        read = partial(_read, joined.get(header.line, source), header)
        fields = text_fields(header, numbers[position])
        return record_of(f"{source.label}: line {header.line}", fields, read)

    problems += _short_inferences(source.label, inferences)
    return Dump(LazyRecords(len(rows), record), path, problems=problems)


def _rejoin(source: Source, table: HeaderTable) -> tuple[HeaderTable, dict[int, Source]]:
    """The headers with split records made whole, and by their lines the file that holds those."""
    spans: list[range] = []

    def records() -> Iterator[bytes]:
        lines = source.reader()
        for header in table.damaged.values():
            if not (spans and header.line in spans[-1]):
                lines.seek(header.offset)
                if found := rejoined(lines):
                    spans.append(range(header.line, header.line + found[1]))
                    yield found[0] + b"\n"

    side = Source(records(), source.label)
    found = ((spans[header.line - 1].start, header) for header in find_headers(side.descriptor))
    whole = {line: header._replace(line=line) for line, header in found}
    ends = {span.stop - 1 for span in spans}
    headers = (table[row] for row in range(len(table)))
    kept = (whole.get(header.line, header) for header in headers if header.line not in ends)
    return HeaderTable(kept), dict.fromkeys(whole, side)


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


def _short_inferences(label: str, inferences: list[range]) -> list[Problem]:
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
