"""One layer's two tensors, boiled down to heatmaps, charts and its worst elements."""

import math

import numpy as np

from armdebug.compare.explain.explanation import layout_near
from armdebug.compare.metrics import index_of
from armdebug.compare.replay.precision import alike, step_of
from armdebug.compare.report import LayerReport
from armdebug.reports.description import Description
from armdebug.reports.html.packing import number, pack_floats
from armdebug.reports.words import spelled
from workloads.ops.window import DataLayout
from workloads.tensor import Array, Shape

_LONGEST_SIDE, _MOST_BARS, _BINS_A_SIDE, _WORST = 224, 256, 20, 8
_LEAST = np.finfo(np.float32).smallest_subnormal


class Pictures:
    def __init__(self, row: LayerReport, report: Description):
        assert row.read_expected and row.read_actual
        self._info, shape = row.info, row.shape or (1,)
        self._is_scalar, self._tolerance = not row.shape, row.tolerance or 0.0
        steps = step_of(row.info)
        self._step = steps.item() if steps is not None and steps.size == 1 else None
        self._expected = row.read_expected().reshape(shape)
        self._actual = row.read_actual().reshape(shape)
        self.size = self._actual.size
        self._difference = _difference(self._expected, self._actual)
        #: NaN or Inf on one side is the largest error of all. On both, it is the least.
        self._errors = np.nan_to_num(
            np.abs(self._difference), copy=False, nan=np.inf, posinf=np.inf
        )
        self._errors[(self._errors == 0) & ~np.isfinite(self._actual)] = _LEAST
        layout = layout_near((row.layer,) if row.layer else (), report.network)
        is_image = len(shape) > 3 or (row.layer and hasattr(row.layer.descriptor, "layout"))
        self._channel_axis = 1 if is_image and layout is DataLayout.NCHW else len(shape) - 1

    def content(self, cells: int, planes: int) -> dict[str, object]:
        """With heatmaps of up to `planes` planes, each of about `cells` cells at most."""
        return {
            "planes": self._planes(cells, planes),
            "channels": self._channels(),
            "histogram": self._histogram(),
            "worst": self._worst(),
        }

    def _planes(self, cells: int, count: int) -> list[dict[str, object]]:
        """The planes with the largest errors. They span the last two long axes, channels aside."""
        shape = self._errors.shape
        long = [axis for axis, size in enumerate(shape) if size > 1]
        spatial = [axis for axis in long if axis != self._channel_axis]
        axes = (spatial if len(spatial) > 1 else long)[-2:]
        worst = self._errors.max(tuple(axes), keepdims=True)
        places = (
            _largest(worst, count) or _largest(self._liveliness(axes), 1) or [(0,) * len(shape)]
        )
        return [self._plane(place, axes, cells) for place in places]

    def _liveliness(self, axes: list[int]) -> Array:
        """Where nothing differs, show a plane that has something in it."""
        return np.asarray((self._actual != self._actual.flat[0]).sum(tuple(axes), keepdims=True))

    def _plane(self, place: Shape, axes: list[int], cells: int) -> dict[str, object]:
        """A cell that stands for a block of elements shows the worst of them, so none can hide."""
        index = tuple(slice(None) if axis in axes else at for axis, at in enumerate(place))
        errors = np.atleast_2d(self._errors[index])
        block = _block(errors.shape, cells)
        picked = _worst_of_blocks(errors, block)
        tensors = {"expected": self._expected, "actual": self._actual, "error": self._difference}
        return {
            "index": [None if isinstance(at, slice) else at for at in index][self._is_scalar :],
            "size": errors.shape,
            "block": block,
            **{name: pack_floats(np.atleast_2d(x[index])[picked]) for name, x in tensors.items()},
        }

    def _channels(self) -> dict[str, object]:
        others = tuple(axis for axis in range(self._errors.ndim) if axis != self._channel_axis)
        errors = self._errors.max(others)
        group = math.ceil(errors.size / _MOST_BARS)
        bars = np.maximum.reduceat(errors, np.arange(0, errors.size, group))
        # The tolerance is around the unrounded result, but these errors are in whole steps.
        step, tolerance = self._step, self._tolerance
        allowed = np.floor(tolerance / step + 0.5) * step if step else tolerance
        return {
            "allowed": number(allowed if math.isfinite(allowed) else 0),
            "axis": self._channel_axis,
            "count": errors.size,
            "group": group,
            "errors": pack_floats(np.where(bars == _LEAST, 0, bars)),
        }

    def _histogram(self) -> dict[str, object]:
        """Of the finite differences. The middle bin is centred on 0, and bins hold whole steps."""
        finite = self._difference[np.isfinite(self._difference)]
        width = float(np.abs(finite).max(initial=0)) / _BINS_A_SIDE or 1
        if self._step:
            width = math.ceil(width / self._step) * self._step
        bins = np.rint(finite / np.float64(width)).astype(np.intp) + _BINS_A_SIDE
        counts = np.bincount(bins, minlength=2 * _BINS_A_SIDE + 1)
        return {"width": number(width), "counts": counts.tolist(), "rest": self.size - finite.size}

    def _worst(self) -> list[list[str]]:
        return [
            [
                str(list(index[self._is_scalar :])),
                self._shown(self._expected, index),
                self._shown(self._actual, index),
                spelled(float(self._difference[index])),
            ]
            for index in _largest(self._errors, _WORST)
        ]

    def _shown(self, values: Array, index: Shape) -> str:
        """The real value, then the stored one if that is another."""
        value = values[index].item()
        if not isinstance(value, float):
            return str(int(value))
        if not (self._info and self._info.quantization and math.isfinite(value)):
            return str(values[index]) if math.isfinite(value) else spelled(value)
        arrays = self._info.quantization.arrays(values.ndim)
        scale, offset = (np.broadcast_to(array, values.shape)[index].item() for array in arrays)
        return f"{value:.5g} ({round(value / (scale or 1) + offset, 2):.10g})"


def _difference(expected: Array, actual: Array) -> Array:
    """Actual less expected. It is 0 where both hold the same NaN or Inf."""
    kind = np.result_type(expected, actual, np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        difference = np.subtract(actual, expected, dtype=kind)
        if expected.dtype.kind == actual.dtype.kind == "i":  # float64 cannot tell large ones apart
            difference = np.where(difference, difference, actual - expected)
    difference[alike(expected, actual)] = 0
    return np.asarray(difference)


def _largest(errors: Array, count: int) -> list[Shape]:
    """The indices of the largest errors that are not 0. Of equal ones, the first comes first."""
    left, indices = errors.copy(), list[Shape]()
    while len(indices) < count and left[index := index_of(left.argmax(), left.shape)]:
        indices.append(index)
        left[index] = 0
    return indices


def _block(shape: Shape, cells: int) -> Shape:
    """How many elements each cell has to stand for, down and across."""
    longest = min(max(math.isqrt(cells), cells // min(shape)), _LONGEST_SIDE)
    return tuple(math.ceil(size / longest) for size in shape)


def _worst_of_blocks(errors: Array, block: Shape) -> tuple[Array, Array]:
    """The row and the column of the largest error in each block."""
    (down, across), margins = (
        block,
        [(0, -n % by) for n, by in zip(errors.shape, block, strict=True)],
    )
    padded = np.pad(errors, margins, constant_values=-1)
    height, width = padded.shape[0] // down, padded.shape[1] // across
    blocks = padded.reshape(height, down, width, across).swapaxes(1, 2).reshape(height, width, -1)
    rows, columns = np.divmod(blocks.argmax(axis=2), across)
    return rows + np.arange(height)[:, None] * down, columns + np.arange(width) * across
