"""Operators whose output depends on no input's values."""

import numpy as np

from workloads.ops import Descriptor
from workloads.ops.generation import FillDescriptor, RangeDescriptor, number
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array


class RefFillWorkload(RefWorkload[FillDescriptor], operator="Fill"):
    def compute(self) -> Array:
        info = self.output_infos[0]
        return np.full(info.shape, number(self.descriptor.value, info))


class RefRangeWorkload(RefWorkload[RangeDescriptor], operator="Range"):
    def compute(self) -> Array:
        d, info = self.descriptor, self.output_infos[0]
        start, step = number(d.start, info), number(d.step, info)
        values: Array = start + np.arange(info.size).astype(step.dtype) * step
        return values


class RefShapeWorkload(RefWorkload[Descriptor], operator="Shape"):
    def compute(self, x: Array) -> Array:
        return np.array(x.shape, np.int64)


class RefRankWorkload(RefWorkload[Descriptor], operator="Rank"):
    def compute(self, x: Array) -> Array:
        return np.array(x.ndim)
