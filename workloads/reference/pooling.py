"""Pooling. An average adds along rows, then columns, and divides once."""

from functools import reduce
from typing import TypeVar

import numpy as np

from workloads.ops.pooling import Pooling2dDescriptor, Pooling3dDescriptor, PoolingAlgorithm
from workloads.reference.sums import channelwise, channelwise_maximum, pack
from workloads.reference.window import Sweep
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array

_D = TypeVar("_D", bound=Pooling2dDescriptor)


class RefPooling(RefWorkload[_D]):
    def configure(self) -> None:
        d, input = self.descriptor, self.input_info(0).shape
        self._sweep = Sweep(d, d.size, input, self.output_infos[0].shape)
        self._ones = pack(
            np.ones((1, d.layout.dimensions(input)[2], len(self._sweep.taps)), np.float32)
        )
        self._divisors = self._counts(with_padding=d.count_padding)
        self._only_padding = np.flatnonzero(self._counts(with_padding=False) == 0)

    def _counts(self, *, with_padding: bool) -> Array:
        """How many elements each window holds, as a column."""
        d = self.descriptor
        batch, space, _ = d.layout.dimensions(self.input_info(0).shape)
        _, positions, _ = d.layout.dimensions(self.output_infos[0].shape)
        counts = [np.ones(batch, np.float32)]
        for axis, (before, after) in enumerate(d.padding):
            starts = np.arange(positions[axis]) * d.stride[axis] - before
            taps = np.add.outer(starts, np.arange(d.size[axis]) * d.dilation[axis])
            low, high = (-before, space[axis] + after) if with_padding else (0, space[axis])
            counts.append(((taps >= low) & (taps < high)).sum(axis=1, dtype=np.float32))
        return reduce(np.multiply.outer, counts).reshape(-1, 1)

    def compute(self, x: Array) -> Array:
        sweep, algorithm = self._sweep, self.descriptor.algorithm
        if algorithm is PoolingAlgorithm.MAX:
            image = sweep.padded(x, fill=-np.inf)
            results = channelwise_maximum(image, sweep.rows, sweep.taps, self._ones.channels)
        elif algorithm is PoolingAlgorithm.AVERAGE:
            results = self._average(x)
        else:
            results = np.sqrt(self._average(x * x))
        results[self._only_padding] = 0
        return sweep.arranged(results)

    def _average(self, x: Array) -> Array:
        sweep = self._sweep
        sums = channelwise(sweep.padded(x), sweep.rows, sweep.taps, self._ones)
        sums /= self._divisors
        return sums


class RefPooling2dWorkload(RefPooling[Pooling2dDescriptor], operator="Pooling2d"): ...


class RefPooling3dWorkload(RefPooling[Pooling3dDescriptor], operator="Pooling3d"): ...
