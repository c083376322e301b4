"""Writing a record as Arm NN's line of text."""

import json
import math
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from operator import mul

import numpy as np
import numpy.typing as npt

from armdebug.dumps import printer
from workloads.errors import require
from workloads.parallel import spread
from workloads.reference.coding import readonly
from workloads.tensor import MAX_RANK, Array

_BATCH = 1 << 21  # values printed at a time, which bounds the memory for a tensor of any size
_spellings = cache(printer.byte_spellings)


def format_record(values: npt.ArrayLike, guid: int = 0, name: str = "", slot: int = 0) -> bytes:
    """The line that Arm NN's Debug layer prints for a tensor, with its newline."""
    return b"".join(record_pieces(np.asarray(values), guid, name, slot))


def record_pieces(values: Array, guid: int, name: str, slot: int) -> Iterator[bytes | memoryview]:
    """The same line, a piece at a time."""
    require(np.can_cast(values.dtype, np.float32, "same_kind"), f"cannot dump {values.dtype}")
    require(values.ndim <= MAX_RANK, f"cannot dump {values.ndim} axes: the limit is {MAX_RANK}")
    shape, flat = values.shape or (1,), values.ravel()
    if flat.dtype.itemsize > 1:
        with np.errstate(over="ignore", invalid="ignore"):
            flat = flat.astype(np.float32, copy=False)
    low, high = _extremes(flat)
    yield (
        f'{{ "layerGuid": {guid:d}, "layerName": {json.dumps(name, ensure_ascii=False)}, '
        f'"outputSlot": {slot:d}, "shape": {list(shape)}, "min": {low}, "max": {high}, '
        f'"data": {"[" * len(shape) if flat.size else "[]"}'
    ).encode(errors="backslashreplace")
    spans = np.array(list(accumulate(reversed(shape), mul)))
    cost = 4 if flat.dtype.itemsize == 1 else 16
    for first in range(0, flat.size, _BATCH):
        pieces: dict[int, memoryview] = {}
        spread(_print, min(_BATCH, flat.size - first), flat, first, spans, pieces, cost=cost)
        yield from (pieces[start] for start in sorted(pieces))
    yield b" }\n"


def _print(
    start: int, stop: int, flat: Array, first: int, spans: Array, pieces: dict[int, memoryview]
) -> None:
    start, stop = first + start, first + stop
    part = readonly(flat[start:stop])
    brackets = sum(2 * (len(part) // span + 1) for span in spans.tolist()) + printer.SLACK
    if part.dtype.itemsize == 1:
        text = np.empty(len(part) * printer.BYTE_WIDTH + brackets, np.uint8)
        spellings = _spellings(part.dtype)
        length = printer.print_bytes(part.view(np.uint8), start, spans, text, spellings)
    else:
        text = np.empty(len(part) * printer.FLOAT_WIDTH + brackets, np.uint8)
        length = printer.print_floats(part, start, spans, text)
    if stop == flat.size:
        length -= len(", ") + len(spans)  # no row follows the last
    pieces[start] = text.data[:length]


def _extremes(flat: Array) -> tuple[str, str]:
    """The first smallest and first largest element under `<`, which passes over later NaNs."""
    if flat.size == 0:
        return "0", "0"
    if math.isnan(flat[0]):
        return ("-nan", "-nan") if np.signbit(flat[0]) else ("nan", "nan")
    low, high = float(flat.min()), float(flat.max())
    if math.isnan(low):
        numbers = flat[~np.isnan(flat)]
        low, high = float(numbers.min()), float(numbers.max())
    if flat.dtype.kind == "f" and 0 in (low, high):
        zero = float(flat[np.argmax(flat == 0)])  # 0 or -0, whichever comes first
        low, high = low or zero, high or zero
    return f"{low:g}", f"{high:g}"
