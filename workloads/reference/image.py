"""Functions that cut, spread out or rescale an image."""

from typing import TypeVar

import numpy as np

from workloads.errors import require
from workloads.ops.image import (
    CropDescriptor,
    DeconvolutionUpsampleDescriptor,
    MaxUnpoolingDescriptor,
    PlacingDescriptor,
)
from workloads.ops.indexing import OUT_OF_RANGE
from workloads.ops.rearrangement import SpaceToDepthDescriptor
from workloads.ops.sampling import ImageDescriptor
from workloads.reference.coding import filled
from workloads.reference.movement import RefPadWorkload
from workloads.reference.rearrangement import RefRearrangement
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array

_D = TypeVar("_D", bound=PlacingDescriptor)


class RefPlacing(RefWorkload[_D]):
    def compute(self, x: Array) -> Array:
        d, output = self.descriptor, self.output_infos[0]
        target, source = d.parts(d.layout.dimensions(x.shape)[1])
        x = x.astype(np.float32, copy=False) if x.dtype != output.dtype.numpy else x
        result = filled(output, d.value, like=x)
        d.layout.channels_last(result)[target] = d.layout.channels_last(x)[source]
        return result


class RefCropWorkload(RefPlacing[CropDescriptor], operator="Crop"): ...


class RefDeconvolutionUpsampleWorkload(
    RefPlacing[DeconvolutionUpsampleDescriptor], operator="DeconvolutionUpsample"
): ...


class RefReorgWorkload(RefRearrangement[SpaceToDepthDescriptor], operator="Reorg"): ...


class RefFillBorderWorkload(RefPadWorkload, operator="FillBorder"): ...


class RefMaxUnpoolingWorkload(RefWorkload[MaxUnpoolingDescriptor], operator="MaxUnpooling"):
    def compute(self, x: Array, indices: Array) -> Array:
        result = filled(self.output_infos[0], 0, like=x)
        if x.size:
            rows = result.reshape(1 if self.descriptor.across_batch else len(x), -1)
            outside = indices[(indices < -rows.shape[1]) | (indices >= rows.shape[1])]
            require(not outside.size, OUT_OF_RANGE.format(max(outside, default=0)))
            np.put_along_axis(
                rows, indices.reshape(len(rows), -1), x.reshape(len(rows), -1), axis=1
            )
        return result


class RefNormalizePlanarYUVWorkload(RefWorkload[ImageDescriptor], operator="NormalizePlanarYUV"):
    def compute(self, x: Array, mean: Array, deviation: Array) -> Array:
        shape = self.descriptor.layout.shape(1, (1, 1), len(mean))
        normalized: Array = (x - mean.reshape(shape)) / deviation.reshape(shape)
        return normalized
