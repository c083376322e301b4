"""Tensors as pictures of [height, width, channels], and how alike two of them are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from armdebug.run.data.values import channel_axis
from workloads.tensor import Array

#: Left, top, right and bottom, as shares of the whole.
Box = tuple[float, float, float, float]
WHOLE = 0.0, 0.0, 1.0, 1.0
#: Blurring leaves one cell for so many pixels a side, and at most so many cells a side.
_CELL, _MOST_CELLS = 3, 24


def as_images(tensor: Array) -> Array:
    """[sample, height, width, channels]. A tensor of another shape is one grey picture."""
    axis = channel_axis(tensor.shape)
    if axis is None or (tensor.ndim == 3 and tensor.shape[0] == 1):
        return tensor.reshape(1, -1, tensor.shape[-1] if tensor.ndim else 1, 1)
    channels_last = np.moveaxis(tensor, axis, -1)
    return channels_last.reshape(-1, *channels_last.shape[-3:])


def resized(
    image: Array, height: int, width: int, box: Box = WHOLE, filter: int = Image.Resampling.BILINEAR
) -> Array:
    region = tuple(np.multiply(box, image.shape[1::-1] * 2).tolist())
    planes = (
        Image.fromarray(np.ascontiguousarray(x, np.float32)) for x in np.moveaxis(image, 2, 0)
    )
    return np.dstack(
        [np.asarray(plane.resize((width, height), filter, region)) for plane in planes]
    )


def blurred(image: Array) -> Array:
    """What is left of a picture whichever filter resized it."""
    height, width = (min(max(size // _CELL, 1), _MOST_CELLS) for size in image.shape[:2])
    return resized(image, height, width)


def is_smooth(image: Array) -> bool:
    """Whether it is like a photograph, and large enough for its blur to tell something."""
    if min(image.shape[:2]) < 5 * _CELL:
        return False
    steps = [np.square(np.diff(image, axis=axis)).mean() for axis in (0, 1)]
    return bool(max(steps) < image.var(axis=(0, 1)).mean())


def resampled_ways(photograph: Array, height: int, width: int) -> list[Array]:
    """A photograph at this size, as the usual libraries would make it."""
    ways = [resized(photograph, height, width, filter=filter) for filter in Image.Resampling]
    # OpenCV and TensorFlow do not smooth before they shrink, and place the pixels in three ways.
    for placing in range(3):
        places = [
            _places(*sizes)[placing]
            for sizes in zip(photograph.shape, (height, width), strict=False)
        ]
        ways.append(photograph[np.ix_(*(x.astype(int) for x in places))].astype(np.float32))
        image = photograph
        for axis, each in enumerate(places):
            before, after = (image.take(f(each).astype(int), axis) for f in (np.floor, np.ceil))
            weights = (each % 1).reshape([-1 if n == axis else 1 for n in range(3)])
            image = before * (1 - weights) + after * weights
        ways.append(image.astype(np.float32))
    return ways


def _places(old: int, new: int) -> list[Array]:
    """Where new pixels lie among the old: by their corners, their centres, or with ends aligned."""
    centres = ((np.arange(new) + 0.5) * old / new - 0.5).clip(0, old - 1)
    return [(np.arange(new) * old / new).clip(0, old - 1), centres, np.linspace(0, old - 1, new)]


@dataclass(frozen=True)
class Fit:
    """For each channel, the straight line that best makes `actual` of `expected`."""

    #: Both are [place, channel]. Places with no weight are passed over.
    expected: Array
    actual: Array
    weights: Array

    @classmethod
    def of(cls, expected: Array, actual: Array, usable: Array) -> "Fit":
        rows = (x.reshape(-1, x.shape[-1]).astype(np.float64) for x in (expected, actual, usable))
        return cls(*rows)

    def pooled(self) -> "Fit":
        """With one line for all channels."""
        return Fit(*(x.reshape(-1, 1) for x in (self.expected, self.actual, self.weights)))

    def mean(self, values: Array) -> Array:
        return np.asarray((values * self.weights).sum(0) / np.maximum(self.weights.sum(0), 1e-9))

    @cached_property
    def line(self) -> tuple[Array, Array]:
        """The gains and the offsets."""
        means = self.mean(self.expected), self.mean(self.actual)
        x, y = self.expected - means[0], self.actual - means[1]
        variances = self.mean(x * x)
        gains = np.where(variances > 0, self.mean(x * y) / variances, 1)
        return gains, means[1] - gains * means[0]

    @cached_property
    def fitted(self) -> Array:
        return np.asarray(self.expected * self.line[0] + self.line[1])

    @cached_property
    def residual(self) -> float:
        """The root of the mean square that the lines leave."""
        return self.distance(self.fitted, self.actual)

    @cached_property
    def unexplained(self) -> float:
        """The share of the variance that the lines leave: 0 for a match, and 1 for none."""
        spread = self.distance(self.actual, self.mean(self.actual))
        return (self.residual / spread) ** 2 if spread > 0 and self.weights.sum() > 5 else 1

    def distance(self, one: Array, other: Array) -> float:
        return float(np.sqrt(self.mean(np.square(one - other)).mean()))
