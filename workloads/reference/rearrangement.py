"""Operators whose output is a view of their input."""

from typing import TypeVar

import numpy as np

from workloads.ops import rearrangement as ops
from workloads.reference.coding import filled
from workloads.reference.copying import contiguous, copy_into
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array

_D = TypeVar("_D", bound=ops.Rearrangement)


class RefRearrangement(RefWorkload[_D]):
    def compute(self, x: Array) -> Array:
        return contiguous(self.descriptor.view(x)).reshape(self.output_infos[0].shape)


class RefPermuteWorkload(RefRearrangement[ops.PermuteDescriptor], operator="Permute"): ...


class RefTransposeWorkload(RefRearrangement[ops.TransposeDescriptor], operator="Transpose"): ...


class RefSliceWorkload(RefRearrangement[ops.SliceDescriptor], operator="Slice"): ...


class RefStridedSliceWorkload(
    RefRearrangement[ops.StridedSliceDescriptor], operator="StridedSlice"
): ...


class RefReverseV2Workload(RefRearrangement[ops.ReverseV2Descriptor], operator="ReverseV2"): ...


class RefBroadcastToWorkload(
    RefRearrangement[ops.BroadcastToDescriptor], operator="BroadcastTo"
): ...


class RefTileWorkload(RefRearrangement[ops.TileDescriptor], operator="Tile"): ...


class RefChannelShuffleWorkload(
    RefRearrangement[ops.ChannelShuffleDescriptor], operator="ChannelShuffle"
): ...


class RefDepthToSpaceWorkload(
    RefRearrangement[ops.DepthToSpaceDescriptor], operator="DepthToSpace"
): ...


class RefSpaceToDepthWorkload(
    RefRearrangement[ops.SpaceToDepthDescriptor], operator="SpaceToDepth"
): ...


class RefSpaceToBatchNdWorkload(RefWorkload[ops.SpaceBatchDescriptor], operator="SpaceToBatchNd"):
    def compute(self, x: Array) -> Array:
        output = self.output_infos[0]
        shape, inside = self.descriptor.padded(x.shape)
        image = x
        if shape != x.shape:
            image = filled(output.with_shape(shape), 0, like=x)
            copy_into(image[inside], x)
        return contiguous(self.descriptor.view(image)).reshape(output.shape)


class RefBatchToSpaceNdWorkload(RefWorkload[ops.SpaceBatchDescriptor], operator="BatchToSpaceNd"):
    def compute(self, x: Array) -> Array:
        shape, inside = self.descriptor.padded(self.output_infos[0].shape)
        image = np.empty(shape, x.dtype)
        batch = self.descriptor.view(image)
        copy_into(batch, x.reshape(batch.shape))
        return contiguous(image[inside])
