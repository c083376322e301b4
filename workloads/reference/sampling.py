"""Operators that read an image at places that come from data."""

from abc import abstractmethod
from functools import reduce
from typing import TypeVar

import numpy as np

from workloads.errors import require
from workloads.ops.sampling import (
    BAD_IMAGE,
    CropResizeDescriptor,
    ImageDescriptor,
    RemapDescriptor,
    ROIAlignDescriptor,
    ROIPoolingDescriptor,
)
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array

_D = TypeVar("_D", bound=ImageDescriptor)

#: The pixels that places along one axis are blended from: each one's index and weight.
_Taps = list[tuple[Array, Array]]


class RefRemapWorkload(RefWorkload[RemapDescriptor], operator="Remap"):
    def compute(self, input: Array, x: Array, y: Array) -> Array:
        d = self.descriptor
        images = _bordered(d.layout.channels_last(input), d.value)
        result = np.empty(self.output_infos[0].shape, np.float32)
        for image, target in zip(images, d.layout.channels_last(result), strict=True):
            target[...] = sum(_weighted(image, _taps(y, d.bilinear), _taps(x, d.bilinear)))
        return result


class RefRegions(RefWorkload[_D]):
    """A subclass's `region` makes one result, from one image with its channels last."""

    @abstractmethod
    def region(self, image: Array, corners: Array) -> Array:
        """`corners` is [first or last, axis], and the image has a border after each axis."""

    def compute(self, input: Array, regions: Array, indices: Array | None = None) -> Array:
        layout, value = self.descriptor.layout, getattr(self.descriptor, "value", 0)
        indices = regions[:, 0] if indices is None else indices
        outside = indices[~((indices >= 0) & (indices < len(input)))]
        require(not outside.size, BAD_IMAGE.format(f"{max(outside, default=0):.0f}"))
        images = _bordered(layout.channels_last(input), value)
        result = np.empty(self.output_infos[0].shape, np.float32)
        boxes = regions[:, -4:].astype(np.float32).reshape(-1, 2, 2)
        for target, index, corners in zip(
            layout.channels_last(result), indices, boxes, strict=True
        ):
            target[...] = self.region(images[int(index)], corners)
        return result


class RefCropResizeWorkload(RefRegions[CropResizeDescriptor], operator="CropResize"):
    def region(self, image: Array, corners: Array) -> Array:
        rows, columns = map(self._taps, corners.T, image.shape, self.descriptor.size)
        return reduce(np.add, _weighted(image, _down(rows), columns))

    def _taps(self, ends: Array, bordered: int, count: int) -> _Taps:
        first, last = np.floor(ends * (bordered - 2) + 0.5)
        length, step = abs(last - first) + 1, -1 if last < first else 1
        places = np.arange(count, dtype=np.float32) * (length / count)
        return [
            (np.where(index < length, first + step * index, -1), weight)
            for index, weight in _taps(places, self.descriptor.bilinear)
        ]


class RefROIAlignWorkload(RefRegions[ROIAlignDescriptor], operator="ROIAlign"):
    def region(self, image: Array, corners: Array) -> Array:
        d = self.descriptor
        ends = corners.T[::-1] * d.spatial_scale - 0.5 * d.half_pixel
        rows, columns = map(self._taps, ends, image.shape, d.size)
        parts = _weighted(image, _down(rows), columns)
        blended = reduce(np.maximum if d.maximum else np.add, parts)
        down, across = len(blended) // d.size[0], blended.shape[1] // d.size[1]
        bins = blended.reshape(d.size[0], down, d.size[1], across, image.shape[2])
        samples = [bins[:, y, :, x] for y, x in np.ndindex(down, across)] or [np.zeros(1)]
        return reduce(np.maximum, samples) if d.maximum else reduce(np.add, samples) / len(samples)

    def _taps(self, ends: Array, bordered: int, bins: int) -> _Taps:
        d, size, (first, last) = self.descriptor, bordered - 1, ends
        side = (last - first if d.half_pixel else np.fmax(last - first, 1)) / bins
        count = d.sampling_ratio or int(np.fmin(np.fmax(np.ceil(side), 0), 2 * size))
        within = (np.arange(count, dtype=np.float32) + 0.5) * side / count
        places = np.add.outer(first + np.arange(bins, dtype=np.float32) * side, within).ravel()
        # Within a pixel of the image, its edge is repeated. Further out, only the border counts.
        near = (places >= -1) & (places <= size)
        return _taps(np.where(near, places.clip(0, size - 1), size), bilinear=True)


class RefROIPoolingWorkload(RefRegions[ROIPoolingDescriptor], operator="ROIPooling"):
    def region(self, image: Array, corners: Array) -> Array:
        rows, columns = map(self._bins, corners.T[::-1], image.shape, self.descriptor.size)
        result = np.zeros((len(rows), len(columns), image.shape[2]), np.float32)
        for y, x in np.ndindex(result.shape[:2]):
            if (pixels := image[rows[y], columns[x]]).size:
                result[y, x] = np.fmax.reduce(pixels, (0, 1))
        return result

    def _bins(self, ends: Array, bordered: int, count: int) -> list[slice]:
        d = self.descriptor
        edges: Array = np.arange(count + 1, dtype=np.float32)
        first, last = _round(ends * d.spatial_scale)
        if d.inclusive:
            edges *= np.fmax(last - first + 1, 1) / count
        else:
            edges = edges / count * np.fmax(_round((ends[1] - ends[0]) * d.spatial_scale), 1)
        stops = np.ceil(edges[1:]) if d.inclusive else np.floor(edges[1:])
        bounds = np.fmin(np.fmax(first + np.array([np.floor(edges[:-1]), stops]), 0), bordered - 1)
        return list(map(slice, *bounds.astype(int)))


def _round(values: Array) -> Array:
    """Ties go away from zero."""
    rounded: Array = np.trunc(values + np.copysign(np.float64(0.5), values)).astype(np.float32)
    return rounded


def _bordered(images: Array, value: float) -> Array:
    """With a last row and column of `value`, which stand for all that lies outside."""
    padding = (0, 0), (0, 1), (0, 1), (0, 0)
    return np.pad(images.astype(np.float32, copy=False), padding, constant_values=value)


def _taps(places: Array, bilinear: bool) -> _Taps:
    whole = np.floor(places)
    fraction = np.nan_to_num(places - whole)
    return (
        [(whole, 1 - fraction), (whole + 1, fraction)]
        if bilinear
        else [(whole, np.ones_like(whole))]
    )


def _down(taps: _Taps) -> _Taps:
    return [(index[:, None], weight[:, None]) for index, weight in taps]


def _weighted(image: Array, rows: _Taps, columns: _Taps) -> list[Array]:
    """Each pixel that a blend takes from a bordered image, times its weight."""
    rows, columns = (
        [(np.where((index >= 0) & (index < size), index, -1).astype(int), w) for index, w in taps]
        for taps, size in zip((rows, columns), image.shape, strict=False)
    )
    return [(down * across)[..., None] * image[y, x] for y, down in rows for x, across in columns]
