"""Matrix products. Each sum runs in ascending order; the bias comes last."""

import math

import numpy as np

from workloads.ops.matrix import BatchMatMulDescriptor, FullyConnectedDescriptor
from workloads.reference.sums import Panels, offsets, pack, products
from workloads.reference.workload import RefWorkload, remembered
from workloads.tensor import Array, Shape


class RefFullyConnectedWorkload(RefWorkload[FullyConnectedDescriptor], operator="FullyConnected"):
    def configure(self) -> None:
        count, depth = self.output_infos[0].shape[0], self.input_info(1).shape[1]
        self._rows, self._terms = offsets((count, depth))[None], offsets((depth, 1))

    @remembered
    def _packed(self, weights: Array, bias: Array | None) -> Panels:
        return pack(weights[None], bias)

    def compute(self, x: Array, weights: Array, bias: Array | None = None) -> Array:
        results: Array = products(x, self._rows, self._terms, self._packed(weights, bias))[0]
        return results


class RefBatchMatMulWorkload(RefWorkload[BatchMatMulDescriptor], operator="BatchMatMul"):
    @remembered
    def _packed(self, y: Array, batch: Shape | None) -> Panels:
        """One matrix serves the whole batch as it is. Several are broadcast to `batch` first."""
        y = y if self.descriptor.adjoint_y else y.mT
        if batch is not None:
            y = np.broadcast_to(y, batch + y.shape[-2:])
        return pack(y.reshape(math.prod(y.shape[:-2]), *y.shape[-2:]))

    def compute(self, x: Array, y: Array) -> Array:
        d, shape = self.descriptor, self.output_infos[0].shape
        x = x.mT if d.adjoint_x else x
        if x.dtype.kind != "f":
            return integer_products(x, y.mT if d.adjoint_y else y)
        if not math.prod(shape):
            return np.empty(shape, np.float32)
        batch = None if math.prod(y.shape[:-2]) == 1 else shape[:-2]
        panels, depth = self._packed(y, batch), x.shape[-1]
        starts = offsets((math.prod(x.shape[:-1]), depth)).reshape(x.shape[:-1])
        rows = np.broadcast_to(starts, shape[:-1]).flatten().reshape(len(panels.weights), -1)
        return products(x, rows, offsets((depth, 1)), panels).reshape(shape)


def integer_products(x: Array, y: Array) -> Array:
    """`x @ y` in int64. float64 is far faster, and exact in any order while the sums fit it."""
    largest = (max(int(a.max(initial=0)), -int(a.min(initial=0))) for a in (x, y))
    dtype = np.float64 if math.prod(largest) * x.shape[-1] < 2**53 else np.int64
    sums: Array = x.astype(dtype) @ y.astype(dtype)
    return sums.astype(np.int64)
