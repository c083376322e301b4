"""Operators that move values."""

import numpy as np

from workloads.ops.movement import (
    ConcatDescriptor,
    PadDescriptor,
    ReshapeDescriptor,
    SplitterDescriptor,
)
from workloads.reference.coding import encode_scalar
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array


class RefReshapeWorkload(RefWorkload[ReshapeDescriptor]):
    def compute(self, x: Array) -> Array:
        return x.reshape(self.output_infos[0].shape)


class RefPadWorkload(RefWorkload[PadDescriptor]):
    def compute(self, x: Array) -> Array:
        info, d = self.output_infos[0], self.descriptor
        stored = x.dtype == info.dtype.numpy
        result = np.full(info.shape, encode_scalar(d.value, info) if stored else d.value, x.dtype)
        inside = zip(d.padding, x.shape, strict=True)
        result[tuple(slice(before, before + size) for (before, _), size in inside)] = x
        return result


class RefConcatWorkload(RefWorkload[ConcatDescriptor]):
    def compute(self, *inputs: Array) -> Array:
        return np.concatenate(inputs, self.descriptor.axis)


class RefSplitterWorkload(RefWorkload[SplitterDescriptor]):
    def compute(self, x: Array) -> list[Array]:
        return np.split(x, np.cumsum(self.descriptor.sizes[:-1], dtype=int), self.descriptor.axis)
