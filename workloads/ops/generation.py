"""Operators whose output depends on no input's values. The output's info gives the type."""

import math
from dataclasses import dataclass

import numpy as np

from workloads.errors import require
from workloads.ops.operator import Descriptor, operator
from workloads.tensor import MAX_ELEMENTS, Array, DataType, Domain, Shape, TensorInfo


@dataclass(frozen=True)
class FillDescriptor(Descriptor):
    shape: Shape = ()
    #: A real value, also for quantized tensors.
    value: float = 0


@operator("Fill", descriptor=FillDescriptor, takes=Domain.ANY, gives=Domain.ANY)
def fill(d: FillDescriptor) -> TensorInfo:
    return TensorInfo(d.shape)


@dataclass(frozen=True)
class RangeDescriptor(Descriptor):
    start: float = 0
    stop: float = 0
    step: float = 1


@operator("Range", descriptor=RangeDescriptor, takes=Domain.NUMBER, gives=Domain.NUMBER)
def range_(d: RangeDescriptor) -> TensorInfo:
    """`start + index * step`, up to but not including `stop`."""
    count = (d.stop - d.start) / d.step if d.step else math.inf
    require(abs(count) <= MAX_ELEMENTS, f"steps of {d.step} from {d.start} never reach {d.stop}")
    return TensorInfo((max(math.ceil(count), 0),))


@operator("Shape", takes=Domain.ANY, gives=Domain.INTEGER, per_axis=("input",))
def shape(_: Descriptor, input: TensorInfo) -> TensorInfo:
    return TensorInfo((input.rank,), DataType.INT32)


@operator("Rank", takes=Domain.ANY, gives=Domain.INTEGER, per_axis=("input",))
def rank(_: Descriptor, input: TensorInfo) -> TensorInfo:
    return TensorInfo((), DataType.INT32)


def number(value: float, info: TensorInfo) -> Array:
    """One value, in the type that decoding gives for `info`."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array(value).astype(
            np.float32 if info.domain in Domain.REAL else info.dtype.numpy
        )
