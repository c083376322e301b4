"""A sliding window as offsets into a padded, channels-last copy of the image."""

import math

import numpy as np

from workloads.ops.window import DataLayout, Window
from workloads.reference.lanes import LANES
from workloads.reference.sums import offsets
from workloads.tensor import Array, Shape

#: Pixels that are a multiple of so many values apart push each other out of a processor's cache.
_CLASHING_PITCH = 256


class Sweep:
    """Where each window starts (`rows`) and where its elements lie from there (`taps`)."""

    def __init__(self, window: Window, kernel: Shape, input: Shape, output: Shape, repeat: int = 1):
        """With `repeat`, each channel stands that many times in the copy."""
        self._layout, self._repeat = window.layout, repeat
        batch, space, channels = window.layout.dimensions(input)
        _, positions, _ = window.layout.dimensions(output)
        self._positions = (batch, *positions)
        sizes, inside = [], [slice(None)]
        for size, count, step, span, (before, _) in zip(
            space, positions, window.stride, window.spans(kernel), window.padding, strict=True
        ):
            sizes.append(max(before + size, (count - 1) * step + span))
            inside.append(slice(before, before + size))
        self.pads, pitch = tuple(sizes) != space, channels * repeat
        self._inside = (*inside, slice(pitch))
        if self.pads and pitch % _CLASHING_PITCH == 0:
            pitch += LANES
        self._shape = (batch, *sizes, pitch)
        image, *steps = (math.prod(self._shape[axis + 1 :]) for axis in range(len(space) + 1))
        moves = np.multiply(steps, window.stride)
        self.rows = offsets((batch, image), *zip(positions, moves, strict=True))
        self.taps = offsets(*zip(kernel, np.multiply(steps, window.dilation), strict=True))

    def padded(self, x: Array, fill: float = 0) -> Array:
        """The flat copy, with `LANES` spare elements at the end."""
        flat = np.empty(math.prod(self._shape) + LANES, x.dtype)
        flat[-LANES:] = fill
        image = flat[:-LANES].reshape(self._shape)
        for axis, inside in enumerate(self._inside[1:-1], 1):
            edges = image.swapaxes(0, axis)
            edges[: inside.start] = edges[inside.stop :] = fill
        x = self._layout.channels_last(x)
        image[self._inside] = x if self._repeat == 1 else x.repeat(self._repeat, axis=-1)
        return flat

    def arranged(self, results: Array) -> Array:
        """The output tensor, from a row of channels for each window."""
        image = results.reshape(*self._positions, results.shape[-1])
        if self._layout is DataLayout.NHWC:
            return image
        return image.transpose(0, -1, *range(1, image.ndim - 1))
