"""Operators that move values."""

from collections.abc import Sequence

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
    side_by_side,
)
from workloads.reference.coding import filled
from workloads.reference.copying import contiguous, copy_into
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array, Shape


class RefReshapeWorkload(RefWorkload[ReshapeDescriptor], operator="Reshape"):
    def compute(self, x: Array) -> Array:
        return x.reshape(self.output_infos[0].shape)


class RefCopyWorkload(RefWorkload[Descriptor], operator="Copy"):
    def compute(self, x: Array) -> Array:
        return x  # arrays are never written to, so sharing one is as good as a copy


class RefPadWorkload(RefWorkload[PadDescriptor], operator="Pad"):
    def compute(self, x: Array) -> Array:
        info, d = self.output_infos[0], self.descriptor
        if d.mode is not PaddingMode.CONSTANT and x.size and x.ndim:
            return d.mode.extend(x, d.padding)
        result = filled(info, d.value, like=x)
        result[interior(x.shape, d.padding)] = x
        return result


class RefConcatWorkload(RefWorkload[ConcatDescriptor], operator="Concat"):
    def compute(self, *inputs: Array) -> Array:
        return _joined(inputs, self.descriptor.axis, self.output_infos[0].shape)


class RefStackWorkload(RefWorkload[StackDescriptor], operator="Stack"):
    def compute(self, *inputs: Array) -> Array:
        axis = self.descriptor.axis
        return _joined([np.expand_dims(x, axis) for x in inputs], axis, self.output_infos[0].shape)


class RefSplitterWorkload(RefWorkload[SplitterDescriptor], operator="Splitter"):
    def compute(self, x: Array) -> list[Array]:
        places = side_by_side(self.descriptor.sizes, self.descriptor.axis, x.ndim)
        return [contiguous(x[place]) for place in places]


def _joined(inputs: Sequence[Array], axis: int, shape: Shape) -> Array:
    """The dtypes may differ: a replay gives bounds on integers as floats."""
    result = np.empty(shape, np.result_type(*{x.dtype for x in inputs}))
    places = side_by_side((x.shape[axis] for x in inputs), axis, result.ndim)
    for place, x in zip(places, inputs, strict=True):
        copy_into(result[place], x.astype(result.dtype, copy=False))
    return result
