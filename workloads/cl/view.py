"""Strided views of tensors. NumPy works out the strides, on an array that is never touched."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workloads.tensor import Array, DataType, Shape, Tensor, TensorInfo

_INTEGER_OF_SIZE = {1: DataType.UINT8, 2: DataType.INT16, 4: DataType.INT32, 8: DataType.INT64}


@dataclass(frozen=True)
class View:
    """Some of a tensor's elements, in some order. Strides and `start` count elements."""

    tensor: Tensor
    #: How the elements are read and written, if not as the tensor's own info says.
    info: TensorInfo
    shape: Shape
    strides: Shape
    start: int = 0

    @classmethod
    def of(cls, tensor: Tensor | View) -> View:
        if isinstance(tensor, View):
            return tensor
        info = tensor.info
        return cls(tensor, info, info.shape, np.empty(info.shape, np.uint8).strides)

    def through(self, function: Callable[[Array], Array]) -> View:
        """What `function` makes of this view. It must return a NumPy view, never a copy."""
        room = np.empty(self.info.size, np.uint8)
        array = function(np.ndarray(self.shape, np.uint8, room, self.start, self.strides))
        if not array.size:
            return replace(self, shape=array.shape, strides=(0,) * array.ndim, start=0)
        assert np.may_share_memory(array, room), "not a view"
        start = array.ctypes.data - room.ctypes.data
        return replace(self, shape=array.shape, strides=array.strides, start=start)

    def __getitem__(self, index: Any) -> View:
        entries = index if isinstance(index, tuple) else (index,)
        # With an ellipsis, NumPy gives a view even of a single element.
        return self.through(lambda array: array[entries if ... in entries else (*entries, ...)])

    def reshape(self, shape: Sequence[int]) -> View:
        return self.through(lambda array: array.reshape(shape))

    def transpose(self, axes: Sequence[int]) -> View:
        return self.through(lambda array: array.transpose(axes))

    def move_axis(self, source: int, destination: int) -> View:
        return self.through(lambda array: np.moveaxis(array, source, destination))

    def broadcast_to(self, shape: Shape) -> View:
        assert np.broadcast_shapes(self.shape, shape) == shape, (self.shape, shape)
        steps = [
            0 if size == 1 else step for size, step in zip(self.shape, self.strides, strict=True)
        ]
        return replace(self, shape=shape, strides=(0,) * (len(shape) - len(steps)) + tuple(steps))

    def is_aligned(self, run: int) -> bool:
        """Whether the innermost axis is made of whole runs that each can be moved as a vector."""
        sizes = (self.start, *self.strides[:-1], *self.shape[-1:])
        return self.strides[-1:] == (1,) and not any(size % run for size in sizes)

    @property
    def axes_by_stride(self) -> list[int]:
        """The axes from the outermost in memory to the innermost."""
        return sorted(range(len(self.shape)), key=lambda axis: -abs(self.strides[axis]))

    @property
    def innermost_axis(self) -> int | None:
        return next((axis for axis in self.axes_by_stride[::-1] if self.shape[axis] > 1), None)

    @property
    def is_whole(self) -> bool:
        """Whether it has each element of its tensor once, along axes that all go forwards."""
        (merged,), _ = merge_axes([self], self.axes_by_stride)
        return merged.strides in ((), (1,)) and math.prod(self.shape) == self.tensor.info.size

    def laid_out_like(self, other: View | None) -> View:
        """A whole view whose axes lie in memory as those of `other` do, or else in order."""
        order = other.axes_by_stride if other else range(len(self.shape))
        dense = np.empty([self.shape[axis] for axis in order], np.uint8)
        return replace(self, strides=dense.transpose(np.argsort(order)).strides, start=0)

    def stored(self) -> View:
        """The stored numbers, with no quantization."""
        return replace(self, info=TensorInfo(self.info.shape, self.info.dtype))

    def bits(self) -> View:
        """Each element's bits, as a plain integer."""
        dtype = _INTEGER_OF_SIZE[self.info.dtype.numpy.itemsize]
        return replace(self, info=TensorInfo(self.info.shape, dtype))


class Relocation:
    """Moves each element of a tensor from its place in `whole` to the same place in `home`."""

    def __init__(self, whole: View, home: View):
        (self._whole, self._home), _ = merge_axes([whole, home], whole.axes_by_stride)

    def of(self, view: View) -> View | None:
        """The view of `home`'s tensor with the elements of `view`, if strides can describe it."""
        if min(view.strides, default=0) < 0:
            return None
        first = self._place(view.start)
        steps = [
            self._place(0 if n == 1 else s) for n, s in zip(view.shape, view.strides, strict=True)
        ]
        last = first + sum(step * (size - 1) for step, size in zip(steps, view.shape, strict=True))
        if any(last >= self._whole.shape):  # some axis of the view runs on into another of ours
            return None
        start, *strides = (int(place @ self._home.strides) for place in (first, *steps))
        start += self._home.start
        return replace(self._home, shape=view.shape, strides=tuple(strides), start=start)

    def keeping_type(self, view: View) -> View | None:
        """The same, but read and written as `view` is."""
        if view.info.quantization and view.info.quantization.axis is not None:
            return None
        moved = self.of(view)
        return moved and replace(moved, info=view.info.with_shape(moved.info.shape))

    def _place(self, index: int) -> Array:
        return np.array(np.unravel_index(index, self._whole.shape), np.int64)


def merge_axes(views: Sequence[View], *groups: Sequence[int]) -> tuple[list[View], list[Shape]]:
    """Views of one shape, with their axes put in the order of `groups` and as few as can be.

    Axes merge only within a group. Also returns the sizes that are left of each group.
    """
    shapes: list[Shape] = []
    strides: list[list[int]] = []
    for group in groups:
        sizes: list[int] = []
        for axis in group:
            size, steps = views[0].shape[axis], [view.strides[axis] for view in views]
            if size == 1:
                continue
            if sizes and strides[-1] == [step * size for step in steps]:
                size *= sizes.pop()
                strides.pop()
            sizes.append(size)
            strides.append(steps)
        shapes.append(tuple(sizes))
    merged = [
        replace(view, shape=sum(shapes, ()), strides=tuple(steps[n] for steps in strides))
        for n, view in enumerate(views)
    ]
    return merged, shapes
