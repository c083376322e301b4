"""Operators that prepare a layer's weights."""

import numpy as np

from workloads.ops.weights import (
    ConvertFullyConnectedWeightsDescriptor,
    FuseBatchNormalizationDescriptor,
)
from workloads.reference.rearrangement import RefRearrangement
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array


class RefFuseBatchNormalizationWorkload(
    RefWorkload[FuseBatchNormalizationDescriptor], operator="FuseBatchNormalization"
):
    def compute(
        self,
        weights: Array,
        mean: Array,
        variance: Array,
        bias: Array | None = None,
        beta: Array | None = None,
        gamma: Array | None = None,
    ) -> list[Array]:
        d = self.descriptor
        gain = (1 if gamma is None else gamma) / np.sqrt(variance + d.epsilon)
        fused_bias = ((0 if bias is None else bias) - mean) * gain + (0 if beta is None else beta)
        return [(weights.swapaxes(d.axis, -1) * gain).swapaxes(d.axis, -1), fused_bias]


class RefConvertFullyConnectedWeightsWorkload(
    RefRearrangement[ConvertFullyConnectedWeightsDescriptor],
    operator="ConvertFullyConnectedWeights",
): ...
