"""Convolutions. Each sum runs in Arm NN's order, and the bias comes last."""

import math
from typing import TypeVar

import numpy as np

from workloads.ops.convolution import (
    Convolution2dDescriptor,
    Convolution3dDescriptor,
    DepthwiseConvolution2dDescriptor,
    Phase,
    TransposeConvolution2dDescriptor,
)
from workloads.ops.window import DataLayout, Window3d
from workloads.reference.matrix import integer_products
from workloads.reference.sums import Panels, channelwise, offsets, pack, products
from workloads.reference.window import Sweep
from workloads.reference.workload import RefWorkload, remembered
from workloads.tensor import Array, Domain, Shape

_D = TypeVar("_D", bound=Convolution2dDescriptor)
_PLANAR_FROM = 128  # pixels: fewer would leave too many lanes idle


class RefConvolution(RefWorkload[_D]):
    """In two dimensions the input channel is the outermost of a sum, and in three the innermost."""

    def configure(self) -> None:
        d = self.descriptor
        _, kernel, depth = d.layout.dimensions(self.input_info(1).shape)
        #: ONNX has no operator of its own for these, and they have a faster loop.
        self._is_depthwise = (
            1 < d.groups == self.input_info(1).shape[0]
            and depth == 1
            and self.input_info(0).domain in Domain.REAL
        )
        self._sweep = Sweep(d, kernel, self.input_info(0).shape, self.output_infos[0].shape)
        self._rows = np.add.outer(np.arange(d.groups) * depth, self._sweep.rows)
        self._terms = self._in_order(np.add.outer(self._sweep.taps, np.arange(depth))[None]).ravel()
        input = self.input_info(0)
        self._is_planar_product = (
            d.layout is DataLayout.NCHW
            and max(*kernel, *d.stride, d.groups) == 1
            and not self._sweep.pads
            and input.domain in Domain.REAL
            and input.size > 0
            and math.prod(input.shape[2:]) >= _PLANAR_FROM
        )

    @remembered
    def _packed(self, weights: Array, bias: Array | None) -> Panels:
        filters = self._filters(weights)
        return pack(filters.swapaxes(0, 1) if self._is_depthwise else filters, bias)

    def _planar_product(self, x: Array, weights: Array, bias: Array | None) -> Array:
        """The pixels go side by side instead of the filters, so that NCHW needs no transposing."""
        (batch, depth, *_), filters = x.shape, len(weights)
        rows = offsets((batch, 0), (filters, depth)).reshape(batch, filters)
        sums = products(weights, rows, offsets((depth, 1)), pack(x.reshape(batch, depth, -1).mT))
        if bias is not None:
            sums += bias[:, None]
        return sums.reshape(self.output_infos[0].shape)

    def _in_order(self, terms: Array) -> Array:
        """[filter, tap..., channel] in the order of summation."""
        return terms if isinstance(self.descriptor, Window3d) else np.moveaxis(terms, -1, 1)

    def _filters(self, weights: Array) -> Array:
        d = self.descriptor
        ordered = self._in_order(d.layout.channels_last(weights))
        return ordered.reshape(d.groups, len(weights) // d.groups, len(self._terms))

    def compute(self, x: Array, weights: Array, bias: Array | None = None) -> Array:
        sweep = self._sweep
        if self._is_planar_product:
            return self._planar_product(x, weights, bias)
        if self._is_depthwise:
            panels = self._packed(weights, bias)
            return sweep.arranged(channelwise(sweep.padded(x), sweep.rows, sweep.taps, panels))
        image = sweep.padded(x) if sweep.pads else self.descriptor.layout.channels_last(x)
        if x.dtype.kind == "f":
            by_group = products(image, self._rows, self._terms, self._packed(weights, bias))
        else:
            windows = image.ravel()[np.add.outer(self._rows, self._terms)]
            by_group = integer_products(windows, self._filters(weights).mT)
        return sweep.arranged(by_group.swapaxes(0, 1).reshape(len(sweep.rows), len(weights)))


class RefConvolution2dWorkload(
    RefConvolution[Convolution2dDescriptor], operator="Convolution2d"
): ...


class RefConvolution3dWorkload(
    RefConvolution[Convolution3dDescriptor], operator="Convolution3d"
): ...


class RefTransposeConvolution2dWorkload(
    RefWorkload[TransposeConvolution2dDescriptor], operator="TransposeConvolution2d"
):
    """A sum runs over the input's rows, then its columns, then its channels."""

    def configure(self) -> None:
        d = self.descriptor
        _, kernel, _ = d.layout.dimensions(self.input_info(1).shape)
        _, sizes, _ = d.layout.dimensions(self.output_infos[0].shape)
        self._phases = list(d.phases(kernel, sizes))
        self._phase_counts = tuple(map(min, sizes, d.stride))
        reach = zip(d.spans(kernel), d.output_padding, d.stride, strict=True)
        self._margins = [(span + extra) // stride + 1 for span, extra, stride in reach]

    @remembered
    def _packed(self, weights: Array, bias: Array | None, _: Shape) -> list[Panels]:
        """The last argument tells the phases: an output narrower than the stride has fewer."""
        groups, weights = self.descriptor.groups, self.descriptor.layout.channels_last(weights)
        parts = (weights[:, down.taps, across.taps] for down, across in self._phases)
        filters = len(weights) // groups
        return [pack(p.reshape(groups, filters, np.prod(p.shape[1:])), bias) for p in parts]

    def compute(self, x: Array, weights: Array, bias: Array | None = None) -> Array:
        layout, result = self.descriptor.layout, np.empty(self.output_infos[0].shape, np.float32)
        margins = [(margin, margin) for margin in (0, *self._margins, 0)]
        image = np.ascontiguousarray(np.pad(layout.channels_last(x), margins))
        packed = self._packed(weights, bias, self._phase_counts)
        for (down, across), panels in zip(self._phases, packed, strict=True):
            part = layout.channels_last(result)[:, down.outputs, across.outputs]
            rows, terms = self._offsets(image, part, down, across)
            by_group = products(image, rows, terms, panels)
            part[...] = by_group.swapaxes(0, 1).reshape(part.shape)
        return result

    def _offsets(
        self, image: Array, part: Array, down: Phase, across: Phase
    ) -> tuple[Array, Array]:
        _, height, width, pixel = image.shape
        row, groups = width * pixel, self.descriptor.groups
        depth = pixel // groups
        start = (down.start + self._margins[0]) * row + (across.start + self._margins[1]) * pixel
        rows = offsets((groups, depth), *zip(part.shape, (height * row, row, pixel), strict=False))
        taps = (down.count, down.step * row), (across.count, across.step * pixel)
        return start + rows.reshape(groups, -1), offsets(*taps, (depth, 1))


class RefDepthwiseConvolution2dWorkload(
    RefWorkload[DepthwiseConvolution2dDescriptor], operator="DepthwiseConvolution2d"
):
    def configure(self) -> None:
        d, input, output = self.descriptor, self.input_info(0).shape, self.output_infos[0].shape
        _, height, width, filters = self.input_info(1).shape
        self._sweep = Sweep(
            d, (height, width), input, output, filters // d.layout.dimensions(input)[2]
        )

    @remembered
    def _packed(self, weights: Array, bias: Array | None) -> Panels:
        return pack(weights.reshape(1, len(self._sweep.taps), weights.shape[-1]).mT, bias)

    def compute(self, x: Array, weights: Array, bias: Array | None = None) -> Array:
        sweep, panels = self._sweep, self._packed(weights, bias)
        return sweep.arranged(channelwise(sweep.padded(x), sweep.rows, sweep.taps, panels))
