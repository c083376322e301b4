"""Functions that cut, spread out or rescale an image."""

from typing import TypeVar

from workloads.cl.formula import FormulaWorkload
from workloads.cl.indexing import IndexingWorkload
from workloads.cl.movement import ClPadWorkload
from workloads.cl.rearrangement import Rearrange
from workloads.cl.view import View
from workloads.ops.generation import number
from workloads.ops.image import (
    CropDescriptor,
    DeconvolutionUpsampleDescriptor,
    MaxUnpoolingDescriptor,
    PlacingDescriptor,
)
from workloads.ops.indexing import ScatterElementsDescriptor, ScatterFunction
from workloads.ops.rearrangement import SpaceToDepthDescriptor
from workloads.ops.sampling import ImageDescriptor

_D = TypeVar("_D", bound=PlacingDescriptor)


class Placing(FormulaWorkload[_D]):
    def plan(self) -> None:
        d, tensors = self.descriptor, (self.input(0), self.outputs[0])
        input, output = (View.of(tensor).through(d.layout.channels_last) for tensor in tensors)
        target, source = d.parts(input.shape[1:3])
        self.compute(output, "a", number(d.value, output.info).item())
        self.copy(output[target], input[source])


class ClCropWorkload(Placing[CropDescriptor], operator="Crop"): ...


class ClDeconvolutionUpsampleWorkload(
    Placing[DeconvolutionUpsampleDescriptor], operator="DeconvolutionUpsample"
): ...


class ClReorgWorkload(Rearrange[SpaceToDepthDescriptor], operator="Reorg"): ...


class ClFillBorderWorkload(ClPadWorkload, operator="FillBorder"): ...


class ClMaxUnpoolingWorkload(IndexingWorkload[MaxUnpoolingDescriptor], operator="MaxUnpooling"):
    def plan(self) -> None:
        input, output = self.input(0), self.outputs[0]
        images = 1 if self.descriptor.across_batch else input.info.shape[0]
        self.compute(output, "a", 0)
        if input.info.size:
            rows = ((images, tensor.info.size // images) for tensor in (output, input))
            lookup = ScatterElementsDescriptor(axis=1).lookup(*rows)
            self.look_up(lookup, output, input, self.input(1), ScatterFunction.UPDATE)


class ClNormalizePlanarYUVWorkload(FormulaWorkload[ImageDescriptor], operator="NormalizePlanarYUV"):
    def plan(self) -> None:
        shape = self.descriptor.layout.shape(1, (1, 1), self.input_info(1).size)
        mean, deviation = (View.of(self.input(index)).reshape(shape) for index in (1, 2))
        self.compute(self.outputs[0], "(a - b) / c", self.input(0), mean, deviation)
