"""Photographs as inputs."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from armdebug.run.data.files import naming
from armdebug.run.data.sources import Source
from armdebug.run.data.values import Input, channel_axis
from workloads.errors import InvalidArgumentError
from workloads.tensor import Array, Shape

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


class Picture(Source):
    """It is turned upright, and stretched to the input's size with a bilinear filter."""

    def __init__(self, path: Path, target: Input):
        super().__init__(str(path), target, target.meaning(np.dtype(np.uint8), is_picture=True))
        self._path = path
        with _opened(path):
            self._height, self._width, self._channels = picture_size(target)

    def whole(self) -> Array:
        """The pixels at their own size, as [height, width, channels]."""
        with naming(self.label):
            return np.atleast_3d(np.asarray(self._upright()))

    def values(self, index: int) -> Array:
        resized = self._upright().resize((self._width, self._height), Image.Resampling.BILINEAR)
        return as_tensor(np.atleast_3d(np.asarray(resized)), self.target.info.shape)

    def _upright(self) -> Image.Image:
        with _opened(self._path) as opened:
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I"):  # 16 bits, which `convert` would clip
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            return image.convert(_MODES[self._channels])


def picture_size(target: Input) -> Shape:
    """The height, width and channels of the picture that an input takes."""
    shape = target.info.shape
    axis = channel_axis(shape)
    if axis is None:
        raise InvalidArgumentError(f"it is a picture, and {target}, has not the shape of one")
    return shape[-3:] if axis == len(shape) - 1 else (*shape[-2:], shape[axis])


def as_tensor(pixels: Array, shape: Shape) -> Array:
    """[height, width, channels] in an input's layout. Each place in a batch gets the same."""
    if channel_axis(shape) != len(shape) - 1:
        pixels = pixels.transpose(2, 0, 1)
    return np.ascontiguousarray(np.broadcast_to(pixels, shape))


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            yield image
    except UnidentifiedImageError:
        raise InvalidArgumentError("it is damaged, or no picture") from None
    except (Image.DecompressionBombError, SyntaxError) as error:
        raise InvalidArgumentError(str(error)) from None
