"""Finding the pattern in the wrong elements of a tensor."""

import math
from collections.abc import Iterator

import numpy as np

from armdebug.compare.explain.where import (
    Axis,
    Band,
    Border,
    InputRange,
    NonFinite,
    Number,
    Pattern,
    Role,
    WrongValues,
    number,
)
from armdebug.compare.metrics import index_of
from armdebug.compare.replay.precision import piecewise
from workloads.ops.window import DataLayout
from workloads.tensor import Array, Shape, TensorInfo

#: A pattern is named only if scattered errors would fall into one like it less often than this.
CHANCE = 1e-3
#: A reader takes in this many separate positions at a glance.
MOST_LISTED = 4
#: How many values a kernel takes at once: from a GPU's four floats to two registers of bytes.
VECTOR_WIDTHS = (4, 8, 16, 32)
#: A band is filled if this share of it is wrong. The rest can be right by accident, as where a
#: ReLU gives 0 either way.
FILLED = 3 / 4


def locate(
    wrong: Array, expected: Array, actual: Array, info: TensorInfo | None, layout: DataLayout
) -> WrongValues:
    """How many elements are marked `wrong`, in what pattern, and which is the worst."""
    index = index_of(piecewise(_errors, wrong, expected, actual).argmax(), wrong.shape)
    return WrongValues(
        count=int(np.count_nonzero(wrong)),
        size=wrong.size,
        index=index,
        actual=as_dumped(actual, index, info),
        expected=as_dumped(expected, index, info),
        pattern=next(patterns(wrong, layout), ()),
        is_uniform=bool(actual.min() == actual.max()),
    )


def locate_non_finite(
    values: Array, inference: int, layout: DataLayout = DataLayout.NHWC
) -> NonFinite:
    bad = ~np.isfinite(values)
    index, count = index_of(bad.argmax(), bad.shape), int(np.count_nonzero(bad))
    pattern = next(patterns(bad, layout), ())
    return NonFinite(count, bad.size, index, number(values[index]), inference, pattern)


def patterns(wrong: Array, layout: DataLayout) -> Iterator[Pattern]:
    """The patterns that hold every wrong element and are no accident, the best first."""
    count = int(np.count_nonzero(wrong))
    if count in (0, wrong.size):
        return
    axes = axes_of(wrong.shape, layout)
    parts: list[Band | Border] = []
    for axis in axes:
        if band := _band(_hit(wrong, axis), axis, count):
            parts.append(band)
    is_sided = any(isinstance(x, Band) and x.axis.role in (Role.ROW, Role.COLUMN) for x in parts)
    if wrong.ndim == 4 and not is_sided and (border := _border(wrong, axes, count)):
        parts.append(border)
    found: list[Pattern] = [tuple(parts)] if parts else []
    if wrong.ndim > 1 and (run := _band(wrong.ravel(), Axis(Role.ELEMENT, wrong.size), count)):
        # Axes are easier to picture than places in memory, so they go first if they fit as well.
        is_filled = parts and count >= FILLED * np.count_nonzero(mask(found[0], wrong.shape))
        found.insert(1 if is_filled or run.period else 0, (run,))
    yield from found


def bounding_box(wrong: Array, layout: DataLayout) -> Pattern:
    """The least block that holds every wrong element, whether that is an accident or not."""
    bands = []
    for axis in axes_of(wrong.shape, layout):
        hit = np.flatnonzero(_hit(wrong, axis))
        if len(hit) and hit[-1] - hit[0] + 1 < axis.size:
            bands.append(Band(axis, range(int(hit[0]), int(hit[-1]) + 1)))
    return tuple(bands)


def axes_of(shape: Shape, layout: DataLayout) -> list[Axis]:
    roles = [Role.UNKNOWN] * (len(shape) - 1) + [Role.CHANNEL]
    if len(shape) == 2:
        roles = [Role.ROW, Role.CHANNEL]
    elif len(shape) == 4 and layout is DataLayout.NHWC:
        roles = [Role.BATCH_ITEM, Role.ROW, Role.COLUMN, Role.CHANNEL]
    elif len(shape) == 4:
        roles = [Role.BATCH_ITEM, Role.CHANNEL, Role.ROW, Role.COLUMN]
    return [Axis(roles[index], size, index) for index, size in enumerate(shape)]


def mask(pattern: Pattern, shape: Shape) -> Array:
    """Which elements of a tensor of this shape lie in the pattern."""
    inside = np.ones(shape, bool)
    for part in pattern:
        if isinstance(part, Border):
            rows, columns = (_along(_depths(x), x, shape) for x in (part.rows, part.columns))
            inside &= np.minimum(rows, columns) < part.width
        else:
            inside &= _along(_marked(part), part.axis, shape)
    return inside


def input_range(wrong: Array, x: Array, operand: str, chance: float) -> InputRange | None:
    """The range of an input `x` in which every element is wrong, if none outside it is.

    Wrong elements that are picked at random must fill such a range less often than `chance`.
    """
    if wrong.all() or not wrong.any():
        return None
    for is_size, values in ((False, x), (True, np.abs(x))):
        inside, outside = values[wrong], values[~wrong]
        low, high = inside.min(), inside.max()
        below, above = outside < low, outside > high
        if (below | above).all():
            count, others = len(np.unique(inside)), len(np.unique(outside))
            ways = log_choices(count + others, count)
            ranges = others if below.any() and above.any() else 2
            if count > 1 and math.log(ranges) - ways < math.log(chance):
                ends = float(low) if below.any() else None, float(high) if above.any() else None
                return InputRange(operand, *ends, is_size)
    return None


def log_choices(total: int, count: int) -> float:
    """The natural logarithm of the number of ways to choose `count` things of `total`."""
    return math.lgamma(total + 1) - math.lgamma(count + 1) - math.lgamma(total - count + 1)


def _errors(wrong: Array, expected: Array, actual: Array) -> Array:
    errors = np.nan_to_num(np.abs(np.subtract(actual, expected, dtype=float)), nan=np.inf)
    return np.where(wrong, errors, -1).astype(np.float32)


def as_dumped(values: Array, index: Shape, info: TensorInfo | None) -> Number:
    """One of these real values, as the dump would print it."""
    if info is None or info.quantization is None:
        return number(values[index]) if values.dtype.kind == "f" else int(values[index])
    scale, offset = (
        np.broadcast_to(x, info.shape)[index] for x in info.quantization.arrays(info.rank)
    )
    return number(round(float(values[index] / (scale or 1) + offset), 2) + 0.0)  # never -0


def _hit(wrong: Array, axis: Axis) -> Array:
    """Which positions along the axis hold a wrong element."""
    return np.asarray(wrong.any(tuple(set(range(wrong.ndim)) - {axis.index})))


def _band(is_hit: Array, axis: Axis, count: int) -> Band | None:
    """The narrowest band that holds every position that is hit, and is no accident."""
    hit = np.flatnonzero(is_hit)
    best, least = None, axis.size
    for band, width, choices in _bands(hit, axis):
        # Where few of its positions are hit, the elements of one position may share one accident.
        tries = count if len(hit) >= FILLED * width else len(hit)
        is_telling = tries * math.log(width / axis.size) + math.log(choices) < math.log(CHANCE)
        if is_telling and width < least:
            best, least = band, width
    return best


def _bands(hit: Array, axis: Axis) -> Iterator[tuple[Band, int, int]]:
    """Each way to describe the positions: a band, its width, and how many bands are like it."""
    run = range(int(hit[0]), int(hit[-1]) + 1)
    yield Band(axis, run), len(run), axis.size
    if len(hit) <= MOST_LISTED and axis.role is not Role.ELEMENT:
        yield Band(axis, tuple(hit.tolist())), len(hit), math.comb(axis.size, len(hit))
    elif len(hit) > MOST_LISTED:
        stride = int(np.gcd.reduce(np.diff(hit)))
        periods = sorted({2, 3, stride, *VECTOR_WIDTHS})
        for period in periods:
            if 1 < period <= axis.size // 2:
                lanes = np.flatnonzero(np.bincount(hit % period))
                if len(lanes) > MOST_LISTED and lanes[-1] - lanes[0] >= len(lanes):
                    continue  # many lanes with gaps between them are no pattern to speak of
                width = int(((axis.size - 1 - lanes) // period + 1).sum())
                choices = math.comb(period, len(lanes)) * len(periods)
                yield Band(axis, tuple(lanes.tolist()), period), width, choices


def _border(wrong: Array, axes: list[Axis], count: int) -> Border | None:
    rows, columns = (axis for axis in axes if axis.role in (Role.ROW, Role.COLUMN))
    image = wrong.any(tuple({0, 1, 2, 3} - {rows.index, columns.index}))
    depths = np.minimum.outer(_depths(rows), _depths(columns))
    width = int(depths[image].max()) + 1
    share = float((depths < width).mean())
    is_narrow = width == 1 or 4 * width <= min(image.shape)  # it leaves half of each side
    is_telling = count * math.log(share) + math.log(width) < math.log(CHANCE)
    return Border(rows, columns, width) if is_narrow and is_telling else None


def _depths(axis: Axis) -> Array:
    """How far each position lies from the nearer end."""
    positions = np.arange(axis.size)
    return np.asarray(np.minimum(positions, positions[::-1]))


def _marked(band: Band) -> Array:
    marked = np.zeros(band.period or band.axis.size, bool)
    marked[list(band.positions)] = True
    return np.resize(marked, band.axis.size)


def _along(values: Array, axis: Axis, shape: Shape) -> Array:
    """A value for each position of the axis, shaped to broadcast over the tensor."""
    if axis.role is Role.ELEMENT:
        return values.reshape(shape)
    return values.reshape([-1 if index == axis.index else 1 for index in range(len(shape))])
