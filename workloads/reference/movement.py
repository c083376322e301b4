"""Operators that move values."""

import numpy as np

from workloads.ops import Descriptor
from workloads.ops.movement import (
    ConcatDescriptor,
    PadDescriptor,
    PaddingMode,
    ReshapeDescriptor,
    SplitterDescriptor,
    StackDescriptor,
    interior,
)
from workloads.reference.coding import filled
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array


class RefReshapeWorkload(RefWorkload[ReshapeDescriptor]):
    def compute(self, x: Array) -> Array:
        return x.reshape(self.output_infos[0].shape)


class RefCopyWorkload(RefWorkload[Descriptor]):
    def compute(self, x: Array) -> Array:
        return x  # arrays are never written to, so sharing one is as good as a copy


class RefPadWorkload(RefWorkload[PadDescriptor]):
    def compute(self, x: Array) -> Array:
        info, d = self.output_infos[0], self.descriptor
        if d.mode is not PaddingMode.CONSTANT and x.size and x.ndim:
            return d.mode.extend(x, d.padding)
        result = filled(info, d.value, like=x)
        result[interior(x.shape, d.padding)] = x
        return result


class RefConcatWorkload(RefWorkload[ConcatDescriptor]):
    def compute(self, *inputs: Array) -> Array:
        return np.concatenate(inputs, self.descriptor.axis)


class RefStackWorkload(RefWorkload[StackDescriptor]):
    def compute(self, *inputs: Array) -> Array:
        return np.stack(inputs, self.descriptor.axis)


class RefSplitterWorkload(RefWorkload[SplitterDescriptor]):
    def compute(self, x: Array) -> list[Array]:
        return np.split(x, np.cumsum(self.descriptor.sizes[:-1], dtype=int), self.descriptor.axis)
