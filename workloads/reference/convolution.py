"""Convolutions. Each sum runs over input channels, then rows, then columns; the bias comes last."""

import numpy as np

from workloads.ops.convolution import Convolution2dDescriptor, DepthwiseConvolution2dDescriptor
from workloads.ops.window import DataLayout
from workloads.reference.sums import Panels, channelwise, pack, products
from workloads.reference.window import Sweep
from workloads.reference.workload import RefWorkload, Remembered
from workloads.tensor import Array


class RefConvolution2dWorkload(RefWorkload[Convolution2dDescriptor]):
    def configure(self) -> None:
        d = self.descriptor
        _, kernel, depth = d.layout.dimensions(self.input_info(1).shape)
        self._sweep = Sweep(d, kernel, self.input_info(0).shape, self.output_infos[0].shape)
        self._rows = np.add.outer(np.arange(d.groups) * depth, self._sweep.rows)
        self._terms = np.add.outer(np.arange(depth), self._sweep.taps).ravel()
        self._pack = Remembered(self._packed)

    def _packed(self, weights: Array, bias: Array | None) -> Panels:
        if self.descriptor.layout is DataLayout.NHWC:
            weights = np.moveaxis(weights, -1, 1)
        groups = self.descriptor.groups
        return pack(weights.reshape(groups, len(weights) // groups, len(self._terms)), bias)

    def compute(self, x: Array, weights: Array, bias: Array | None = None) -> Array:
        sweep = self._sweep
        image = sweep.padded(x) if sweep.pads else sweep.channels_last(x)
        by_group = products(image, self._rows, self._terms, self._pack(weights, bias))
        return sweep.arranged(by_group.swapaxes(0, 1).reshape(len(sweep.rows), len(weights)))


class RefDepthwiseConvolution2dWorkload(RefWorkload[DepthwiseConvolution2dDescriptor]):
    def configure(self) -> None:
        d, input, output = self.descriptor, self.input_info(0).shape, self.output_infos[0].shape
        _, height, width, filters = self.input_info(1).shape
        self._sweep = Sweep(
            d, (height, width), input, output, filters // d.layout.dimensions(input)[2]
        )
        self._pack = Remembered(
            lambda weights, bias: pack(weights.reshape(1, height * width, filters).mT, bias)
        )

    def compute(self, x: Array, weights: Array, bias: Array | None = None) -> Array:
        sweep, panels = self._sweep, self._pack(weights, bias)
        return sweep.arranged(channelwise(sweep.padded(x), sweep.rows, sweep.taps, panels))
