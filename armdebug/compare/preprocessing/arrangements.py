"""The ways in which a picture's values can end up in other places."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from armdebug.compare.preprocessing.changes import (
    Change,
    Cropped,
    Letterboxed,
    Mistake,
    Rotated,
    RowStride,
)
from armdebug.compare.preprocessing.images import WHOLE, Box, resized
from workloads.tensor import Array

_TURNS: dict[tuple[Change, ...], Callable[[Array], Array]] = {
    (): lambda x: x,
    (Mistake.MIRRORED,): np.fliplr,
    (Mistake.FLIPPED,): np.flipud,
    (Rotated(90),): lambda x: np.rot90(x, -1),
    (Rotated(180),): lambda x: np.rot90(x, 2),
    (Rotated(270),): np.rot90,
    (Mistake.TRANSPOSED,): lambda x: x.swapaxes(0, 1),
    (Rotated(90), Mistake.FLIPPED): lambda x: np.flipud(np.rot90(x, -1)),
}
#: A crop that cuts less than this share off each side may be how a filter places its pixels.
_LEAST_CUT = 0.03
#: Crops are sought in a picture of so many pixels a side, and compared in so many cells.
_THUMBNAIL, _CELLS = 48, 12


@dataclass(frozen=True)
class Arrangement:
    """Two pictures that should match place by place, if these changes happened."""

    changes: tuple[Change, ...]
    expected: Array
    #: NaN where the dump's input tells nothing.
    actual: Array
    #: Whether one was resized, so that they cannot match exactly.
    is_resized: bool = False


def in_memory(expected: Array, actual: Array, is_planar: bool) -> Iterator[Arrangement]:
    """The values as they are, and as if they had been laid out in another way."""
    height, width, channels = actual.shape
    yield Arrangement((), expected, actual)
    if channels > 1 and is_planar:
        pixels = np.moveaxis(actual, 2, 0).reshape(actual.shape)
        yield Arrangement((Mistake.INTERLEAVED,), expected, pixels)
    elif channels > 1:
        planes = actual.reshape(channels, height, width)
        yield Arrangement((Mistake.PLANAR,), expected, np.moveaxis(planes, 0, 2))
    if channels == 3 and not is_planar:
        pixels = _rows(actual.ravel(), height * width, 3, 4).reshape(actual.shape)
        yield Arrangement((Mistake.ALPHA_CHANNEL,), expected, pixels)
    if min(height, width) >= 4:
        yield from _strides(expected, actual, is_planar)


def _rows(values: Array, count: int, length: int, stride: int) -> Array:
    """Rows that start `stride` apart, with NaN past the end of the values."""
    places = np.arange(count)[:, None] * stride + np.arange(length)
    return np.where(places < len(values), values[places.clip(max=len(values) - 1)], np.nan)


def _strides(expected: Array, actual: Array, is_planar: bool) -> Iterator[Arrangement]:
    """A padded buffer that was read as a tight one, and a tight one read with another stride.

    A picture that was sheared and then split into planes is sheared in each of them alike.
    """
    height, row = len(actual), actual[0].size
    if stride := _best_stride(expected.reshape(height, row), actual.ravel()):
        rows = _rows(actual.ravel(), height, row, stride)
        rows[:, stride:] = np.nan
        yield Arrangement(
            (_stride(row, stride, actual, is_planar),), expected, rows.reshape(actual.shape)
        )
    if stride := _best_stride(actual.reshape(height, row), expected.ravel()):
        rows = _rows(expected.ravel(), height, row, stride).reshape(actual.shape)
        known = np.where(np.isnan(rows), np.nan, actual)
        yield Arrangement((_stride(stride, row, actual, is_planar),), np.nan_to_num(rows), known)


def _stride(assumed: int, true: int, image: Array, is_planar: bool) -> RowStride:
    values = image.shape[2] if is_planar else 1
    return RowStride(assumed // values, true // values)


def _best_stride(rows: Array, values: Array) -> int | None:
    """The stride at which `values` are most like the rows, unless that is their length."""
    height, length = rows.shape
    rng, strides = np.random.default_rng(0), np.arange(length // 2, 2 * length + 1)
    ys, xs = rng.integers(0, max(height // 2, 2), 300), rng.integers(0, length // 2, 300)
    found = np.nan_to_num(values[(strides[:, None] * ys + xs).clip(max=len(values) - 1)])
    best = int(strides[_likeness(found, np.nan_to_num(rows[ys, xs])).argmax()])
    return None if best == length else best


def _likeness(rows: Array, wanted: Array) -> Array:
    """Each row's correlation with `wanted`."""
    rows, wanted = rows - rows.mean(-1, keepdims=True), wanted - wanted.mean()
    sizes = np.linalg.norm(rows, axis=-1) * np.linalg.norm(wanted)
    return np.asarray(np.nan_to_num((rows * wanted).sum(-1) / sizes))


def turned(start: Arrangement) -> Iterator[Arrangement]:
    for changes, turn in _TURNS.items():
        expected = turn(start.expected)
        is_resized = expected.shape != start.actual.shape
        if is_resized and changes == (Mistake.TRANSPOSED,):  # its sizes were swapped too
            swapped = start.actual.reshape(expected.shape)
            yield Arrangement(start.changes + changes, expected, swapped)
        if is_resized:
            expected = resized(expected, *start.actual.shape[:2])
        yield Arrangement(start.changes + changes, expected, start.actual, is_resized)


def framed(start: Arrangement) -> Iterator[Arrangement]:
    """One picture with bars round it, or a part of the other."""
    for is_expected in (False, True):
        whole, other = (
            (start.actual, start.expected) if is_expected else (start.expected, start.actual)
        )
        if np.isnan(start.actual).any() and is_expected:
            continue
        changes: list[tuple[Change, Array, Array]] = []
        left, top, right, bottom = bars = _bars(other)
        if max(np.subtract(bars, _bars(whole))) > _LEAST_CUT * min(other.shape[:2]):
            inside = other[top : other.shape[0] - bottom, left : other.shape[1] - right]
            changes.append(
                (Letterboxed(bars, is_expected), resized(whole, *inside.shape[:2]), inside)
            )
        box = _best_box(whole, np.nan_to_num(other, nan=float(np.nanmean(other))))
        if max(1 - (box[2] - box[0]), 1 - (box[3] - box[1])) > 2 * _LEAST_CUT:
            changes.append(
                (
                    Cropped(box, is_expected),
                    resized(whole, other.shape[0], other.shape[1], box),
                    other,
                )
            )
        for change, made, kept in changes:
            expected, actual = (kept, made) if is_expected else (made, kept)
            found = (*start.changes, change)
            yield replace(start, changes=found, expected=expected, actual=actual, is_resized=True)


def _bars(image: Array) -> tuple[int, int, int, int]:
    """How many columns or rows of one colour lie at the left, top, right and bottom."""
    counts = []
    for view in (image.swapaxes(0, 1), image, image.swapaxes(0, 1)[::-1], image[::-1]):
        is_plain = ((view == view[0, 0]) | np.isnan(view)).all(axis=(1, 2))
        counts.append(min(int(is_plain.argmin()), len(view) * 3 // 4))
    left, top, right, bottom = counts
    has_inside = left + right < image.shape[1] - 4 and top + bottom < image.shape[0] - 4
    return (left, top, right, bottom) if has_inside else (0, 0, 0, 0)


def _best_box(whole: Array, part: Array) -> Box:
    """The best of the usual crops, and then each of its edges moved for as long as that helps."""
    grey = resized(whole.mean(2, keepdims=True), _THUMBNAIL, _THUMBNAIL)[..., 0]
    wanted = resized(part.mean(2, keepdims=True), _CELLS, _CELLS).ravel()

    def best(boxes: Array) -> Array:
        parts = _sampling(boxes[:, 1::2]) @ grey @ _sampling(boxes[:, ::2]).mT
        return np.asarray(boxes[_likeness(parts.reshape(len(boxes), -1), wanted).argmax()])

    box = best(_USUAL_BOXES)
    for step in (0.04, 0.04, 0.02, 0.02, 0.01, 0.01, 0.005, 0.0025):
        box = best((box + step * _MOVES).clip(0, 1))
    left, top, right, bottom = box.tolist()
    return (left, top, right, bottom) if min(right - left, bottom - top) > 0.2 else WHOLE


def _sampling(spans: Array) -> Array:
    """[span, cell, pixel]: the weights that shrink each span of a thumbnail to its cells."""
    spans, places = np.unique(spans, axis=0, return_inverse=True)
    widths = _THUMBNAIL * np.diff(spans) / _CELLS
    centres = _THUMBNAIL * spans[:, :1] + widths * (np.arange(_CELLS) + 0.5)
    distances = np.abs(np.arange(_THUMBNAIL) + 0.5 - centres[..., None])
    weights = (1 - distances / np.maximum(widths, 1)[..., None]).clip(0)
    return np.asarray(weights / weights.sum(-1, keepdims=True), np.float32)[places.ravel()]


def _usual_boxes() -> Array:
    """Those in the middle of any shape, and squares and strips anywhere along the edges."""
    sizes = np.linspace(0.4, 1, 9)
    shapes = [(w, h, 0.5, 0.5) for w, h in product(sizes, sizes)]
    for size, x, y in product(sizes[:-1], *[(0, 0.5, 1)] * 2):
        shapes += [(size, size, x, y), (size, 1, x, 0), (1, size, 0, y)]
    boxes = [(x * (1 - w), y * (1 - h), x * (1 - w) + w, y * (1 - h) + h) for w, h, x, y in shapes]
    return np.unique(boxes, axis=0)


_USUAL_BOXES = _usual_boxes()
_MOVES = np.array(list(product((0, -1, 1), repeat=4)))
