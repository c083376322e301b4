"""Resizing. Interpolation goes along each row first, then between the rows, as Arm NN's does."""

import math
from functools import cached_property

import numpy as np

from workloads.ops.resize import ResizeDescriptor, Taps
from workloads.parallel import compiled, spread
from workloads.reference.coding import readonly
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array


class RefResizeWorkload(RefWorkload[ResizeDescriptor], operator="Resize"):
    @cached_property
    def _taps(self) -> list[Taps]:
        return self.descriptor.taps(self.input_info(0))

    def compute(self, x: Array) -> Array:
        if not self.output_infos[0].size:
            return np.empty(self.output_infos[0].shape, x.dtype)
        for taps in self._taps:
            x = (
                x.take(taps.indices[:, 0], taps.axis)
                if self.only_moves
                else self._filtered(x, taps)
            )
        return x

    def _filtered(self, x: Array, taps: Taps) -> Array:
        outer, inner, count = x.shape[: taps.axis], x.shape[taps.axis + 1 :], len(taps.indices)
        source = readonly(x).reshape(math.prod(outer), -1, math.prod(inner))
        result = np.empty((len(source), count, source.shape[2]), np.float32)
        cost = source.shape[2] * taps.indices.shape[1]
        spread(_filter, len(source) * count, source, taps.indices, taps.weights, result, cost=cost)
        result[:, ~taps.inside] = self.descriptor.extrapolation
        return result.reshape(*outer, count, *inner)


@compiled
def _filter(start: int, stop: int, x: Array, indices: Array, weights: Array, out: Array) -> None:
    _, count, inner = out.shape
    outer, place = divmod(start, count)
    for _ in range(start, stop):
        index, weight = indices[place, 0], weights[place, 0]
        for i in range(inner):
            out[outer, place, i] = x[outer, index, i] * weight
        for tap in range(1, indices.shape[1]):
            index, weight = indices[place, tap], weights[place, tap]
            for i in range(inner):
                out[outer, place, i] += x[outer, index, i] * weight
        outer, place = (outer + 1, 0) if place + 1 == count else (outer, place + 1)
