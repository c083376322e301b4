"""`show`: one tensor, or a part of it."""

from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np

from armdebug.dumps.dump import Dump
from armdebug.dumps.record import Record
from armdebug.dumps.selection import Selection, parse_index, take
from armdebug.dumps.summary import as_numbers, summarize
from armdebug.reports.listing import number
from armdebug.reports.terminal import WIDTH, style, table, wrap
from armdebug.reports.words import counted, placed
from workloads.tensor import Array

_BINS, _BAR = 10, 36
#: Lines of values for a whole tensor, and for a part that was asked for.
_GLIMPSE, _MOST_LINES = 12, 2000


def print_tensor(record: Record, index: str | None) -> None:
    selection = parse_index(index or "", record.shape)
    stored = as_numbers(take(record.read(), selection))
    real = _real(record, selection, stored)
    print(
        style(wrap(placed(record.name, record.slot, record.inference)), "bold"),
        *map(wrap, _facts(record)),
        sep="\n",
    )
    print(wrap(_counts(stored, selection, index)))
    if stored.size > 1 and (finite := _finite(stored)).size:
        rows = [_statistics("stored", finite)]
        rows += [] if real is None else [_statistics("real", real)]
        print("", *table(["", "min", "max", "mean", "std"], rows, "<>>>>"), sep="\n")
        print("", *_histogram(finite), sep="\n")
    if stored.size:
        limit = _GLIMPSE if index is None else _MOST_LINES
        print(style("\nvalues" if real is None else "\nvalues: stored (real)", "bold"))
        print(*_value_lines(stored, real, selection, limit), sep="\n")


def note_others(record: Record, dump: Dump) -> None:
    """Say so if the name did not settle which record was meant."""
    others = dump.named(record.name)
    choices = {
        "--slot": len({other.slot for other in others}),
        "--inference": len({other.inference for other in others}),
        "--repeat": len(dump.select(record.name, record.slot, record.inference)),
    }
    if options := " and ".join(option for option, count in choices.items() if count > 1):
        print(style(f"\n{len(others):,} tensors have this name: choose with {options}.", "dim"))


def _real(record: Record, selection: Selection, stored: Array) -> Array | None:
    if not record.info or not record.info.quantization:
        return None
    scales, offsets = (
        take(np.broadcast_to(array, record.shape), selection)
        for array in record.info.quantization.arrays(len(record.shape))
    )
    return np.asarray(np.subtract(stored, offsets, dtype=np.float32) * scales)


def _facts(record: Record) -> Iterator[str]:
    yield str(record.info or f"{list(record.shape)}; the dump does not give the dtype")
    if record.accelerated:
        yield "It ran on an accelerator."
    if origin := record.origin:
        inputs = [f"{name} (slot {slot})" if slot else name for name, slot in origin.inputs]
        made = f"{origin.operator} on {origin.backend}"
        yield f"{made}, from {', '.join(inputs)}" if inputs else made


def _counts(stored: Array, selection: Selection, index: str | None) -> str:
    parts = [counted(stored.size, "value") + (f" at [{index.strip('[]')}]" if index else "")]
    for name, found in ("NaN", np.isnan(stored)), ("Inf", np.isinf(stored)):
        count = np.count_nonzero(found)
        first = f" (the first at {_label(found.argmax(), selection)})" if count else ""
        parts.append(f"{count:,} {name}{first}")
    return ", ".join(parts)


def _finite(values: Array) -> Array:
    return np.asarray(values[np.isfinite(values)])


def _statistics(label: str, finite: Array) -> list[str]:
    summary = summarize(finite)
    mean, deviation = finite.mean(dtype=np.float64), finite.std(dtype=np.float64)
    return [label, *map(number, (summary.low, summary.high, mean, deviation))]


def _histogram(finite: Array) -> list[str]:
    """Bins of equal width, which for whole numbers hold equally many of them."""
    low, high = float(finite.min()), float(finite.max())
    if max(-low, high) < 2**24 and np.array_equal(finite, np.round(finite)):
        step = int(high - low) // _BINS + 1
        starts = range(int(low), int(high) + 1, step)
        edges = np.array([*starts, high + 1])
        ranges = [(start, min(start + step - 1, int(high))) for start in starts]
    else:
        edges = np.linspace(low, high, _BINS + 1 if low < high else 2)
        ranges = list(pairwise(edges.tolist()))
    counts = np.histogram(finite, edges)[0].tolist()
    rows = [
        [number(start), number(end), f"{count:,}", "#" * -(-_BAR * count // max(counts))]
        for (start, end), count in zip(ranges, counts, strict=True)
    ]
    return table(["from", "to", "count", ""], rows, ">>><")


def _value_lines(stored: Array, real: Array | None, selection: Selection, limit: int) -> list[str]:
    """Rows along the last axis that varies. Each line begins with the index of its first value."""
    at_most = min(stored.size, limit * WIDTH // 3)
    cells = list(map(number, stored.flat[:at_most].tolist()))
    if real is not None:
        cells = list(map("{} ({:g})".format, cells, real.flat[:at_most].tolist()))
    width, margin = max(map(len, cells)) + 2, len(str([max(r[0], r[-1]) for r in selection]))
    row = next((size for size in reversed(stored.shape) if size > 1), 1)
    room = max((WIDTH - margin) // width, 1)
    across = row if row <= room else 1 << room.bit_length() - 1  # a power of two
    spans = (
        (first + start, first + min(start + across, row))
        for first in range(0, stored.size, row)
        for start in range(0, row, across)
    )
    lines, shown = [], 0
    for start, shown in islice(spans, limit):
        values = "".join(cell.rjust(width) for cell in cells[start:shown])
        lines.append(style(_label(start, selection).ljust(margin), "dim") + values)
    if shown < stored.size:
        lines.append(f"... and {stored.size - shown:,} more: an INDEX picks a part")
    return lines


def _label(position: int | np.intp, selection: Selection) -> str:
    """The index, in the whole tensor, of the selected value at `position`."""
    offsets = np.unravel_index(position, [len(indices) for indices in selection])
    return str([indices[offset] for indices, offset in zip(selection, offsets, strict=True)])
