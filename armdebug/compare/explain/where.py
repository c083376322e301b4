"""Saying in words which elements of a tensor are wrong."""

import math

import numpy as np

from armdebug.compare.metrics import index_of
from armdebug.compare.replay.precision import piecewise, step_of
from workloads.ops.window import DataLayout
from workloads.tensor import Array, Shape, TensorInfo

_NAMES = {
    DataLayout.NHWC: ("batch item", "row", "column", "channel"),
    DataLayout.NCHW: ("batch item", "channel", "row", "column"),
}
#: A pattern is named only if scattered errors would fall so less often than this.
_CHANCE = 1e-3
_MOST_LISTED = 4


def locate(
    wrong: Array,
    expected: Array,
    actual: Array,
    info: TensorInfo | None,
    layout: DataLayout,
    word: str = "wrong",
) -> tuple[str, Shape]:
    """A sentence on the elements marked `wrong`, and the index of the worst."""
    index = index_of(piecewise(_errors, wrong, expected, actual).argmax(), wrong.shape)
    worst = f"{list(index)} is {_shown(actual, index, info)}, not {_shown(expected, index, info)}"
    count = int(np.count_nonzero(wrong))
    if count == 1:
        return f"One element of {wrong.size:,} is {word}: {worst}.", index
    share = "All" if count == wrong.size else f"{count:,} of"
    pattern = _pattern(wrong, count, layout) if count < wrong.size else ""
    if actual.min() == actual.max():
        pattern = f": the whole tensor is {_shown(actual, index, info)}"
    return f"{share} {wrong.size:,} elements are {word}{pattern}. At worst, {worst}.", index


def locate_non_finite(values: Array, inference: int) -> tuple[str, Shape]:
    bad = ~np.isfinite(values)
    index, count = index_of(bad.argmax(), bad.shape), int(np.count_nonzero(bad))
    first = f"The first {spelled(values[index])} is at {list(index)}, in inference {inference}"
    return f"{first}; {count:,} of {bad.size:,} elements are not finite.", index


def spelled(value: float) -> str:
    if math.isfinite(value):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.6g}"
    return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"


def _errors(wrong: Array, expected: Array, actual: Array) -> Array:
    errors = np.nan_to_num(np.abs(np.subtract(actual, expected, dtype=float)), nan=np.inf)
    return np.where(wrong, errors, -1).astype(np.float32)


def _shown(values: Array, index: Shape, info: TensorInfo | None) -> str:
    """The number as the dump has it."""
    step = step_of(info)
    if info is None or info.quantization is None or step is None:
        return (
            spelled(float(values[index])) if values.dtype.kind == "f" else str(int(values[index]))
        )
    scale, offset = (
        np.broadcast_to(x, info.shape)[index] for x in info.quantization.arrays(info.rank)
    )
    return spelled(round(float(values[index] / (scale or 1) + offset), 2))


def _pattern(wrong: Array, count: int, layout: DataLayout) -> str:
    names = _NAMES[layout] if wrong.ndim == 4 else ("row", "channel") if wrong.ndim == 2 else ()
    places = []
    for axis, size in enumerate(wrong.shape):
        hit = np.flatnonzero(
            wrong.any(tuple(other for other in range(wrong.ndim) if other != axis))
        )
        name = names[axis] if names else "channel" if axis == wrong.ndim - 1 else ""
        if _is_telling(len(hit) / size, count, size) and (place := _place(hit, size, name, axis)):
            places.append(place)
    if wrong.ndim == 4 and (border := _border(wrong, count, layout)):
        is_sided = any("row" in place or "column" in place for place in places)
        places += [] if is_sided else [border]
    return f", all in {' and '.join(places)}" if places else ", scattered"


def _is_telling(share: float, count: int, choices: int) -> bool:
    return share < 1 and count * math.log(share) + math.log(choices) < math.log(_CHANCE)


def _place(hit: Array, size: int, name: str, axis: int) -> str | None:
    noun, suffix = name or "position", "" if name else f" of axis {axis}"
    first, last, is_run = hit[0], hit[-1], hit[-1] - hit[0] + 1 == len(hit)
    if len(hit) == 1:
        return f"{noun} {first}{suffix}" + f" (the last {noun})" * bool(last == size - 1)
    if is_run and (first == 0 or last == size - 1):
        side = "first" if first == 0 else "last"
        return f"the {side} {len(hit)} {noun}s{suffix} ({first} to {last})"
    if is_run:
        return f"{noun}s {first} to {last}{suffix}"
    if len(hit) <= _MOST_LISTED:
        edge = " (the border)" * (name in ("row", "column") and list(hit) == [0, size - 1])
        return f"{noun}s {', '.join(map(str, hit))}{suffix}{edge}"
    gaps = np.diff(hit)
    is_regular = (gaps == gaps[0]).all()
    return f"one {noun} in {gaps[0]}{suffix}, from {first}" if is_regular else None


def _border(wrong: Array, count: int, layout: DataLayout) -> str | None:
    image = layout.channels_last(wrong).any(axis=(0, 3))
    rows, columns = (np.minimum(np.arange(n), np.arange(n)[::-1]) for n in image.shape)
    depths = np.minimum.outer(rows, columns)
    width = int(depths[image].max()) + 1
    share = float((depths < width).mean())
    is_border = 4 * width <= max(min(image.shape), 4) and _is_telling(share, count, width)
    return f"the border, {width} wide" if is_border else None
