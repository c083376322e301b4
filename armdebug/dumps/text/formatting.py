"""Writing a record as Arm NN's line of text."""

import math
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import accumulate
from json.encoder import encode_basestring
from operator import mul

import numpy as np
import numpy.typing as npt

from armdebug.dumps.text import printer
from workloads.errors import InvalidArgumentError, require
from workloads.parallel import spread
from workloads.tensor import MAX_RANK, Array, Shape

_BATCH = 1 << 21  # values printed at a time, which bounds the memory for a tensor of any size
_PRINTABLE = set(map(np.dtype, ("float32", "uint8", "int8", "bool")))
# By the size of an element: the length of the longest, and the work of printing one.
_WIDTHS, _COSTS = {1: len("-128, "), 4: len("-1.23457e-38, ")}, {1: 1, 4: 5}
_spellings = cache(printer.byte_spellings)


def format_record(values: npt.ArrayLike, guid: int = 0, name: str = "", slot: int = 0) -> bytes:
    """The line that Arm NN's Debug layer prints for a tensor, with its newline."""
    return b"".join(record_pieces(np.asarray(values), guid, name, slot))


def record_pieces(values: Array, guid: int, name: str, slot: int) -> Iterator[bytes | memoryview]:
    """The same line, a piece at a time."""
    flat, shape = _printable(values), values.shape or (1,)
    low, high = _extremes(flat)
    yield (
        f'{{ "layerGuid": {guid:d}, "layerName": {encode_basestring(name)}, '
        f'"outputSlot": {slot:d}, "shape": {list(shape)}, "min": {low}, "max": {high}, '
        f'"data": {"[" * len(shape) if flat.size else "[]"}'
    ).encode(errors="backslashreplace")
    for first in range(0, flat.size, _BATCH):
        pieces: dict[int, memoryview] = {}
        count = min(_BATCH, flat.size - first)
        spread(_print, count, flat, first, shape, pieces, cost=_COSTS[flat.itemsize])
        for start in sorted(pieces):
            yield pieces[start]
    yield b" }\n"


def _printable(values: Array) -> Array:
    """The values in one read-only row, as bytes or else as float32, to which Arm NN casts all."""
    if values.ndim > MAX_RANK:
        raise InvalidArgumentError(f"cannot dump {values.ndim} axes: the limit is {MAX_RANK}")
    flat = values.ravel()
    if flat.dtype not in _PRINTABLE:
        require(np.can_cast(flat.dtype, np.float32, "same_kind"), f"cannot dump {flat.dtype.name}")
        with np.errstate(over="ignore", invalid="ignore"):
            flat = flat.astype(np.float32)
    flat.setflags(write=False)
    return flat


def _print(
    start: int, stop: int, flat: Array, first: int, shape: Shape, pieces: dict[int, memoryview]
) -> None:
    part, (spans, brackets) = flat[first + start : first + stop], _nesting(shape)
    text = np.empty(int(len(part) * (_WIDTHS[part.itemsize] + brackets)) + printer.SLACK, np.uint8)
    if part.itemsize == 1:
        spellings = _spellings(part.dtype)
        length = printer.print_bytes(part.view(np.uint8), first + start, spans, text, spellings)
    else:
        length = printer.print_floats(part, first + start, spans, text, printer.LAYOUTS)
    if first + stop == flat.size:
        length -= len(", ") + len(shape)  # no row follows the last
    pieces[start] = text.data[:length]


@lru_cache(1024)
def _nesting(shape: Shape) -> tuple[Array, float]:
    """The count of elements in each level of brackets, and the mean count of brackets for each."""
    spans = list(accumulate(reversed(shape), mul))
    return np.array(spans), sum(2 / span for span in spans)


def _extremes(flat: Array) -> tuple[str, str]:
    """The first smallest and first largest element under `<`, which passes over later NaNs."""
    if flat.size == 0:
        return "0", "0"
    low, high = float(np.minimum.reduce(flat)), float(np.maximum.reduce(flat))
    if math.isnan(low):
        if math.isnan(flat[0]):
            return ("-nan", "-nan") if np.signbit(flat[0]) else ("nan", "nan")
        return _extremes(flat[~np.isnan(flat)])
    if flat.itemsize > 1 and 0 in (low, high):
        zero = float(flat[(flat == 0).argmax()])  # 0 or -0, whichever comes first
        low, high = low or zero, high or zero
    return f"{low:g}", f"{high:g}"
