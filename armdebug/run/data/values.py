"""From the values that a file holds to those that a network's input takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from armdebug.graph.open_shapes import OpenShape
from armdebug.graph.ranges import real_range
from workloads.errors import InvalidArgumentError, require
from workloads.tensor import Array, Domain, Shape, TensorInfo

_CHANNELS = (3, 1, 4)  # colour, grey, and colour with alpha


@dataclass(frozen=True)
class Scaling:
    """`real = (value - mean) / std`, with one number for all channels or one for each."""

    mean: tuple[float, ...]
    std: tuple[float, ...]

    @classmethod
    def of(
        cls, mean: float | Sequence[float] | None, std: float | Sequence[float] | None
    ) -> "Scaling | None":
        if mean is None and std is None:
            return None
        means, stds = np.ravel(0 if mean is None else mean), np.ravel(1 if std is None else std)
        require(means.size and np.isfinite(means).all(), "--mean takes finite numbers")
        require(stds.size and np.all((stds > 0) & (stds < np.inf)), "--std takes positive numbers")
        return cls(tuple(means.tolist()), tuple(stds.tolist()))

    @property
    def is_for_unit_pixels(self) -> bool:
        """Whether the numbers are like torchvision's, which are for pixels of 0 to 1."""
        return max(self.std) < 1 and max(map(abs, self.mean)) <= 1

    def apply(self, values: Array, channel_axis: int | None) -> Array:
        if values.dtype == np.uint8 and self.is_for_unit_pixels:
            values = values / np.float32(255)
        shape = [-1 if axis == channel_axis else 1 for axis in range(values.ndim)]
        mean, std = (np.array(x, np.float32).reshape(shape) for x in (self.mean, self.std))
        return np.asarray((values.astype(np.float32) - mean) / std)


class Meaning(Enum):
    """What a file's values are to the input that takes them."""

    STORED = auto()  #: what the input holds
    REAL = auto()  #: real numbers, to be quantized if the input is
    SCALED = auto()  #: real numbers, once the mean and the standard deviation are applied
    CODED = auto()  #: the integers of the input's quantized counterpart
    PIXELS = auto()  #: bytes that span the range of an 8-bit input


@dataclass(frozen=True)
class Input:
    """One input of a network, and how data is brought to it."""

    name: str
    info: TensorInfo
    scaling: Scaling | None = None
    #: For a float input, the same input of a quantized model, whose integers data may hold.
    counterpart: TensorInfo | None = None
    #: The shapes that it may have, if the model leaves that open.
    open_shape: OpenShape | None = None
    #: Whether an array of several batches is cut into them, though its own shape would do.
    batches: bool = True

    def __post_init__(self) -> None:
        if self.scaling:
            axis = channel_axis(self.info.shape)
            channels = 1 if axis is None else self.info.shape[axis]
            counts = {len(self.scaling.mean), len(self.scaling.std)}
            require(
                counts <= {1, channels},
                f"--mean and --std take one number, or one for each channel of {self}",
            )

    def __str__(self) -> str:
        return f"input {self.name!r}, {self.info}"

    @property
    def integers(self) -> TensorInfo:
        """What the integers in a file are taken as."""
        return self.counterpart or self.info

    def meaning(self, dtype: np.dtype[Any], *, is_picture: bool = False) -> Meaning:
        """What values of this type are taken for. Where that would be a guess, it is refused."""
        is_real, is_float = self.info.domain in Domain.REAL, dtype.kind == "f"
        if is_real and self.scaling and (is_float or dtype == np.uint8):
            return Meaning.SCALED
        if is_picture:
            return Meaning.PIXELS if self.integers.dtype in ("uint8", "int8") else Meaning.REAL
        if dtype.name == self.info.dtype:
            return Meaning.STORED
        if dtype.name == self.integers.dtype:
            return Meaning.CODED
        if is_real and is_float:
            return Meaning.REAL
        if dtype.name in ("int32", "int64") and self.info.dtype.numpy.kind in "iu":
            return Meaning.STORED  # NumPy's default type; `convert` sees that each value fits
        hint = ": for pixels, give --mean and --std" if is_real and dtype == np.uint8 else ""
        raise InvalidArgumentError(
            f"input {self.name!r} must be {self.info.dtype}, got {dtype}{hint}"
        )

    def real(self, values: Array, meaning: Meaning) -> Array:
        """The real numbers that values stand for, if their meaning is `REAL` or `SCALED`."""
        if self.scaling and meaning is Meaning.SCALED:
            return self.scaling.apply(values, channel_axis(self.info.shape))
        return values

    def share_outside(self, real: Array) -> float:
        """How many of these real values lie beyond what the quantized input can hold."""
        low, high = real_range(self.info)
        return float(np.mean(~((real >= low) & (real <= high)))) if real.size else 0

    def convert(self, values: Array, meaning: Meaning) -> Array:
        """What the input holds for these values, which have its shape."""
        if meaning is Meaning.STORED:
            stored = values.astype(self.info.dtype.numpy, copy=False)
            fits = stored is values or np.array_equal(stored, values, equal_nan=True)
            require(fits, f"its values do not fit {self}")
            return stored
        from workloads.reference.coding import decode, encode  # they load Numba

        if meaning in (Meaning.REAL, Meaning.SCALED):
            return encode(self.real(values, meaning), self.info)
        if meaning is Meaning.PIXELS:
            lowest = self.integers.dtype.limits[0]
            values = (values.astype(np.int16) + lowest).astype(self.integers.dtype.numpy)
        if self.counterpart:
            return encode(decode(values, self.counterpart), self.info)
        return values


def channel_axis(shape: Shape) -> int | None:
    """Where a tensor of this shape would have a picture's channels, if it could hold one."""
    if len(shape) in (3, 4):
        for channels in _CHANNELS:
            for axis in (len(shape) - 1, len(shape) - 3):
                if shape[axis] == channels:
                    return axis
    return None
