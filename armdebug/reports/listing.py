"""`ls`: a row for each tensor of a dump."""

import logging
import math
from collections.abc import Iterable
from itertools import groupby, islice, takewhile

from armdebug.dumps.dump import Dump
from armdebug.dumps.problems import Problem
from armdebug.dumps.record import Record
from armdebug.dumps.summary import Summary, summarize_record
from armdebug.reports.terminal import fit, progress, reader_may_leave, style, table, wrap
from armdebug.reports.words import acceleration, counted, placed
from armdebug.runtimes.armnn.order import is_input
from workloads.errors import require

_log = logging.getLogger(__name__)
_LONGEST_CONSTANT = 30
#: A longer inference is listed in several tables, so that its text need not be held whole.
_ROWS_A_TABLE = 20_000
Summaries = list[Summary | Problem]


def print_listing(dump: Dump) -> list[Problem]:
    """Print the table, and return all that the dump has lost."""
    summaries: Summaries = []
    size, has_slots = 0, False
    for record in with_progress(dump, "reading"):
        summaries.append(summarize_record(record))
        size += math.prod(record.shape)
        has_slots |= record.slot > 0
    problems = dump.problems + [found for found in summaries if isinstance(found, Problem)]
    with reader_may_leave():
        print(wrap(_headline(dump, size, summaries, problems)))
        _print_tables(dump, summaries, has_slots)
    return problems


def _print_tables(dump: Dump, summaries: Summaries, has_slots: bool) -> None:
    header = ["layer", "slot", "shape", "dtype", "min", "max", "NaN", "Inf"]
    if not has_slots:
        header.remove("slot")
    if dump.is_accelerated:
        header.append("ran on")
    inputs = _leading_inputs(dump) if dump.is_accelerated else set()

    def cells_of(record: Record, summary: Summary | Problem) -> list[str]:
        return [*_cells(record, summary, has_slots), _backend(record, inputs)][: len(header)]

    rows = zip(dump, summaries, strict=True)
    for inference, members in groupby(rows, key=lambda row: row[0].inference):
        print(style(f"\ninference {inference}", "bold") if dump.inferences > 1 else "")
        while cells := [cells_of(*row) for row in islice(members, _ROWS_A_TABLE)]:
            print("\n".join(table(header, cells, "<".ljust(len(header), ">"), keep_names=True)))


def with_progress(dump: Dump, label: str) -> Iterable[Record]:
    return progress(dump.records, label, lambda record: math.prod(record.shape))


def warn_of(problems: Iterable[Problem]) -> None:
    for problem in problems:
        _log.error("%s", problem)


def number(value: float | None) -> str:
    if value is None:
        return "-"
    if math.isnan(value) and math.copysign(1, value) < 0:
        return "-nan"
    return str(value) if isinstance(value, int) else f"{value:g}"


def _headline(dump: Dump, size: int, summaries: Summaries, problems: list[Problem]) -> str:
    inferences = f" in {dump.inferences:,} inferences" if dump.inferences > 1 else ""
    sentences = [f"{counted(len(dump), 'tensor')}{inferences}, {counted(size, 'value')}."]
    if problems:
        sentences.append(f"The dump is incomplete: {counted(len(problems), 'problem')}.")
    flagged = [
        position
        for position, found in enumerate(summaries)
        if isinstance(found, Summary) and (found.nans or found.infinities)
    ]
    if flagged:
        record = dump[flagged[0]]
        first = placed(record.name, record.slot, record.inference)
        sentences.append(f"NaN or Inf in {len(flagged):,} of them; the first: {first}.")
    elif not problems:
        sentences.append("All are finite.")
    if dump.is_accelerated:
        inputs = _leading_inputs(dump)
        ran = (r for r in dump if _backend(r, inputs) and not _is_constant(r))
        layers = {record.name: record.accelerated for record in ran}
        fell_back = [name for name, is_accelerated in layers.items() if not is_accelerated]
        sentences.append(acceleration(len(layers) - len(fell_back), fell_back))
    return " ".join(sentences)


def _leading_inputs(dump: Dump) -> set[tuple[str, int]]:
    leading = takewhile(lambda record: is_input(record.name) and not record.accelerated, dump)
    return {(record.name, record.slot) for record in leading}


def _backend(record: Record, inputs: set[tuple[str, int]]) -> str:
    """Where a layer ran, for a dump of Arm NN's that shows an accelerator. Inputs do not run."""
    if record.accelerated:
        return "accelerator"
    return "" if (record.name, record.slot) in inputs else "CpuRef"


def _is_constant(record: Record) -> bool:
    if record.origin:
        return record.origin.operator == "Constant"
    return record.name.startswith("Constant")


def listed_name(record: Record) -> str:
    """A constant's name is often those of many tensors joined. `show` takes the short form too."""
    if _is_constant(record):
        return fit(record.name, _LONGEST_CONSTANT)
    return record.name or "(unnamed)"


def full_name(dump: Dump, typed: str) -> str:
    """The name that `typed` is short for in a listing, or else `typed` itself."""
    if typed in dump:
        return typed
    names = list(dict.fromkeys(record.name for record in dump if listed_name(record) == typed))
    require(len(names) < 2, f"{dump.path}: {typed!r} is short for each of {names}")
    return names[0] if names else typed


def _cells(record: Record, summary: Summary | Problem, has_slots: bool) -> list[str]:
    shape = "x".join(map(str, record.shape)) or "scalar"
    dtype = record.info.dtype if record.info else "?"
    cells = [listed_name(record), shape, dtype]
    if has_slots:
        cells.insert(1, str(record.slot))
    if isinstance(summary, Problem):
        return [*cells, "damaged", "", "", ""]
    return [*cells, *map(number, (summary.low, summary.high, summary.nans, summary.infinities))]
