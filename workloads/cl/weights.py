"""Operators that prepare a layer's weights."""

from workloads.cl.formula import FormulaWorkload
from workloads.cl.rearrangement import Rearrange
from workloads.cl.view import View
from workloads.ops.weights import (
    ConvertFullyConnectedWeightsDescriptor,
    FuseBatchNormalizationDescriptor,
)


class ClFuseBatchNormalizationWorkload(
    FormulaWorkload[FuseBatchNormalizationDescriptor], operator="FuseBatchNormalization"
):
    def plan(self) -> None:
        d, mean, variance = self.descriptor, self.input(1), self.input(2)
        bias, beta, gamma = (*self.inputs[3:], None, None, None)[:3]
        gain = self.scratch(mean.info.shape)
        self.compute(gain, "a / sqrt(b + c)", gamma or 1.0, variance, float(d.epsilon))
        fused, weights = (
            View.of(t).move_axis(d.axis, -1) for t in (self.outputs[0], self.input(0))
        )
        self.compute(fused, "a * b", weights, gain)
        self.compute(self.outputs[1], "(a - b) * c + d", bias or 0.0, mean, gain, beta or 0.0)


class ClConvertFullyConnectedWeightsWorkload(
    Rearrange[ConvertFullyConnectedWeightsDescriptor], operator="ConvertFullyConnectedWeights"
): ...
