"""Resizing, which both backends do an axis at a time from the tables of taps made here."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np

from workloads.errors import require
from workloads.ops.operator import Descriptor, Kind, axis_of, operator, require_domain
from workloads.ops.traits import Trait
from workloads.ops.window import DataLayout
from workloads.tensor import Array, Domain, Shape, TensorInfo


class ResizeMethod(StrEnum):
    NEAREST = "NearestNeighbor"
    LINEAR = "Bilinear"
    CUBIC = "Cubic"


class Coordinates(StrEnum):
    """Where in the input each output lies. These are ONNX's modes."""

    ASYMMETRIC = "asymmetric"
    HALF_PIXEL = "half_pixel"
    ALIGN_CORNERS = "align_corners"
    HALF_PIXEL_SYMMETRIC = "half_pixel_symmetric"
    PYTORCH_HALF_PIXEL = "pytorch_half_pixel"
    HALF_PIXEL_FOR_NEAREST = "tf_half_pixel_for_nn"
    CROP = "tf_crop_and_resize"


class Rounding(StrEnum):
    """Which neighbour counts as the nearest."""

    FLOOR = "floor"
    CEIL = "ceil"
    PREFER_FLOOR = "round_prefer_floor"
    PREFER_CEIL = "round_prefer_ceil"


@dataclass(frozen=True)
class Taps:
    """Output `i` along `axis` is `sum(x[indices[i, t]] * weights[i, t] for t)`, if `inside[i]`."""

    axis: int
    indices: Array
    weights: Array
    inside: Array


@dataclass(frozen=True)
class ResizeDescriptor(Descriptor):
    #: The new size of each of `axes`.
    sizes: Shape = ()
    method: ResizeMethod = ResizeMethod.NEAREST
    coordinates: Coordinates = Coordinates.ASYMMETRIC
    rounding: Rounding = Rounding.FLOOR
    layout: DataLayout = DataLayout.NHWC
    #: `None` is the spatial axes of `layout`.
    axes: tuple[int, ...] | None = None
    #: Output over input for each axis. Without them, Arm NN's float32 ratio of the sizes is used.
    scales: tuple[float, ...] | None = None
    cubic_coefficient: float = -0.75
    #: Whether taps outside the input are dropped. Otherwise they repeat its edge.
    exclude_outside: bool = False
    #: Whether the filter widens when an axis shrinks.
    antialias: bool = False
    #: For cropping: the part of each axis, from 0 to 1, and the value for places outside it.
    region: tuple[tuple[float, float], ...] = ()
    extrapolation: float = 0.0

    @property
    def only_picks(self) -> bool:
        return self.method is ResizeMethod.NEAREST and self.coordinates is not Coordinates.CROP

    @property
    def traits(self) -> Trait:
        return Trait.PICKS if self.only_picks else Trait.INTERPOLATES

    def axes_of(self, info: TensorInfo) -> tuple[int, ...]:
        if self.axes is None:
            require(info.rank > 2, f"{info} has no spatial axes")
            return self.layout.dimensions(tuple(range(info.rank)))[1]
        return tuple(axis_of(info, axis) for axis in self.axes)

    def strides(self, info: TensorInfo) -> list[float]:
        """For each of `axes`, how far apart in the input two neighbouring outputs lie."""
        strides = []
        for axis, count in zip(self.axes_of(info), self.sizes, strict=True):
            if self.coordinates is Coordinates.ALIGN_CORNERS and count > 1:
                strides.append((info.shape[axis] - 1) / (count - 1))
            else:
                strides.append(info.shape[axis] / count)
        return strides

    def with_strides(self, strides: Iterable[float]) -> Self:
        """The descriptor of a kernel that takes these strides through the input."""
        coordinates = self.coordinates
        if coordinates is Coordinates.ALIGN_CORNERS:
            coordinates = Coordinates.ASYMMETRIC
        return replace(self, coordinates=coordinates, scales=tuple(1 / x for x in strides))

    def taps(self, info: TensorInfo) -> list[Taps]:
        """For each axis that changes, innermost first: the order of Arm NN's interpolation."""
        tables = []
        for entry, axis in enumerate(self.axes_of(info)):
            size, places = info.shape[axis], self._places(entry, info.shape[axis])
            if np.array_equal(places, np.arange(size)):
                continue
            scale = self.scales[entry] if self.scales else self.sizes[entry] / size
            indices, weights = self._filter(places, size, min(scale, 1) if self.antialias else 1)
            inside = (self.coordinates is not Coordinates.CROP) | (places >= 0) & (
                places <= size - 1
            )
            tables.append(Taps(axis, indices.clip(0, size - 1).astype(np.int32), weights, inside))
        return sorted(tables, key=lambda taps: -taps.axis)

    def _places(self, entry: int, size: int) -> Array:
        """The coordinate in the input of each output along one axis."""
        count, real = self.sizes[entry], np.float64 if self.scales else np.float32
        extent = size * self.scales[entry] if self.scales else count
        index: Array = np.arange(count).astype(real)
        step = real(size) / real(extent)
        corner_step = real(size - 1) / real(count - 1) if count > 1 else real(0)
        match self.coordinates:
            case Coordinates.ASYMMETRIC:
                places = index * step
            case Coordinates.ALIGN_CORNERS:
                places = index * corner_step
            case Coordinates.HALF_PIXEL_FOR_NEAREST:
                places = (index + 0.5) * step
            case Coordinates.PYTORCH_HALF_PIXEL if count == 1:
                places = index
            case Coordinates.HALF_PIXEL_SYMMETRIC:
                places = (index + 0.5) * step - 0.5 + size / 2 * (1 - count / extent)
            case Coordinates.CROP:
                start, end = self.region[entry]
                first = start if count > 1 else (start + end) / 2
                places = index * corner_step * (end - start) + first * (size - 1)
            case _:
                places = (index + 0.5) * step - 0.5
        return np.asarray(places, np.float32)

    def _filter(self, places: Array, size: int, squeeze: float) -> tuple[Array, Array]:
        if self.method is ResizeMethod.NEAREST:
            nearest = _NEAREST[self.rounding](places.astype(np.float64))[:, None]
            return nearest, np.ones(nearest.shape, np.float32)
        below = np.floor(places)[:, None]
        fraction = places[:, None] - below
        reach = math.ceil((2 if self.method is ResizeMethod.CUBIC else 1) / squeeze)
        offsets = np.arange(1 - reach, reach + 1)
        indices, distances = below + offsets, np.abs(offsets - fraction) * squeeze
        if self.method is ResizeMethod.CUBIC:
            weights = _cubic(distances, self.cubic_coefficient)
        else:
            weights = np.maximum(1 - distances, 0)
        if self.exclude_outside:
            weights *= (indices >= 0) & (indices < size)
        if self.exclude_outside or squeeze < 1:
            weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)
        return indices, weights.astype(np.float32)


_NEAREST = {
    Rounding.FLOOR: lambda x: np.floor(x),
    Rounding.CEIL: lambda x: np.ceil(x),
    Rounding.PREFER_FLOOR: lambda x: np.ceil(x - 0.5),
    Rounding.PREFER_CEIL: lambda x: np.floor(x + 0.5),
}


def _cubic(x: Array, a: float) -> Array:
    """Keys' kernel."""
    near, far = ((a + 2) * x - (a + 3)) * x * x + 1, ((x - 5) * x + 8) * x * a - 4 * a
    return np.where(x <= 1, near, np.where(x < 2, far, 0))


@operator(
    "Resize", descriptor=ResizeDescriptor, takes=Domain.ANY, kind=Kind.SUM, traits=Trait.STAGED
)
def resize(d: ResizeDescriptor, input: TensorInfo) -> TensorInfo:
    """Plain integers and booleans take only the nearest neighbour."""
    axes = d.axes_of(input)
    require(
        len(set(axes)) == len(axes) == len(d.sizes) == len(d.scales or axes),
        f"axes {list(axes)} must be distinct, and have a size and a scale each",
    )
    require(all(0 < scale < math.inf for scale in d.scales or ()), "scales must be positive")
    require(
        d.coordinates is not Coordinates.CROP or np.shape(d.region) == (len(axes), 2),
        "cropping needs a start and an end for each axis",
    )
    require(np.all(np.abs(d.region) < 1e6), f"the region {d.region} is far outside the input")
    if not d.only_picks:
        require_domain("input", input, Domain.REAL)
    sizes = dict(enumerate(input.shape)) | dict(zip(axes, d.sizes, strict=True))
    output = input.with_shape(list(sizes.values()))
    require(input.size or not output.size, "the input is empty")
    return output
