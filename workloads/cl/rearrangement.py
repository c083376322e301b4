"""Operators whose output is a view of their input: each is one strided copy."""

from typing import TypeVar

from workloads.cl.formula import FormulaWorkload
from workloads.cl.view import View, merge_axes
from workloads.ops import rearrangement as ops
from workloads.tensor import MAX_RANK, Tensor
from workloads.workload import D

_D = TypeVar("_D", bound=ops.Rearrangement)


class _Rearranging(FormulaWorkload[D]):
    def copy_in_order(self, output: Tensor | View, input: Tensor | View) -> None:
        """Copy between a whole tensor and a view of the same size."""
        shape = (output if isinstance(output, View) else View.of(input)).shape
        views = [View.of(side).reshape(shape) for side in (output, input)]
        (target, source), (merged,) = merge_axes(views, range(len(shape)))
        if len(merged) <= MAX_RANK:
            self.copy(target, source)
        else:  # splitting axes has made more than the kernel takes
            for index in range(merged[0]):
                self.copy_in_order(target[index], source[index])


class Rearrange(_Rearranging[_D]):
    def plan(self) -> None:
        self.copy_in_order(self.outputs[0], View.of(self.input(0)).through(self.descriptor.view))


class ClPermuteWorkload(Rearrange[ops.PermuteDescriptor], operator="Permute"): ...


class ClTransposeWorkload(Rearrange[ops.TransposeDescriptor], operator="Transpose"): ...


class ClSliceWorkload(Rearrange[ops.SliceDescriptor], operator="Slice"): ...


class ClStridedSliceWorkload(Rearrange[ops.StridedSliceDescriptor], operator="StridedSlice"): ...


class ClReverseV2Workload(Rearrange[ops.ReverseV2Descriptor], operator="ReverseV2"): ...


class ClBroadcastToWorkload(Rearrange[ops.BroadcastToDescriptor], operator="BroadcastTo"): ...


class ClTileWorkload(Rearrange[ops.TileDescriptor], operator="Tile"): ...


class ClChannelShuffleWorkload(
    Rearrange[ops.ChannelShuffleDescriptor], operator="ChannelShuffle"
): ...


class ClDepthToSpaceWorkload(Rearrange[ops.DepthToSpaceDescriptor], operator="DepthToSpace"): ...


class ClSpaceToDepthWorkload(Rearrange[ops.SpaceToDepthDescriptor], operator="SpaceToDepth"): ...


class ClSpaceToBatchNdWorkload(_Rearranging[ops.SpaceBatchDescriptor], operator="SpaceToBatchNd"):
    def plan(self) -> None:
        image = input = self.input(0)
        shape, inside = self.descriptor.padded(input.info.shape)
        if shape != input.info.shape:
            image = Tensor(input.info.with_shape(shape))
            self.compute(image, "a", 0)
            self.copy(View.of(image)[inside], input)
        self.copy_in_order(self.outputs[0], View.of(image).through(self.descriptor.view))


class ClBatchToSpaceNdWorkload(_Rearranging[ops.SpaceBatchDescriptor], operator="BatchToSpaceNd"):
    def plan(self) -> None:
        output = self.outputs[0]
        shape, inside = self.descriptor.padded(output.info.shape)
        image = output if shape == output.info.shape else Tensor(output.info.with_shape(shape))
        self.copy_in_order(View.of(image).through(self.descriptor.view), self.input(0))
        if image is not output:
            self.copy(output, View.of(image)[inside])
