"""Normalizations, each with its terms in Arm NN's order."""

from typing import TypeVar

import numpy as np

from workloads.ops.movement import interior
from workloads.ops.normalization import (
    BatchNormalizationDescriptor,
    InstanceNormalizationDescriptor,
    L2NormalizationDescriptor,
    LayerNormalizationDescriptor,
    LogSoftmaxDescriptor,
    MeanStdDevNormalizationDescriptor,
    NormalizationDescriptor,
    SoftmaxDescriptor,
    Standardizing,
)
from workloads.reference.functions import libm
from workloads.reference.reduction import mean
from workloads.reference.sums import ordered_sum
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array

_D = TypeVar("_D", bound=Standardizing)


class RefSoftmaxWorkload(RefWorkload[SoftmaxDescriptor], operator="Softmax"):
    def compute(self, x: Array) -> Array:
        powers = libm("expf", _exponents(x, self.descriptor))
        powers /= ordered_sum(powers, (self.descriptor.axis % x.ndim,))
        return powers


class RefLogSoftmaxWorkload(RefWorkload[LogSoftmaxDescriptor], operator="LogSoftmax"):
    def compute(self, x: Array) -> Array:
        exponents = _exponents(x, self.descriptor)
        powers, axes = libm("expf", exponents), (self.descriptor.axis % x.ndim,)
        if self.descriptor.precise:
            ones = np.sum(exponents == 0, axes, np.float32, keepdims=True)
            exponents -= libm("log1pf", ordered_sum(powers - (exponents == 0), axes) + (ones - 1))
        else:
            exponents -= libm("logf", ordered_sum(powers, axes))
        return exponents


def _exponents(x: Array, d: SoftmaxDescriptor) -> Array:
    exponents: Array = x - np.fmax.reduce(x, d.axis, keepdims=True, initial=np.finfo(x.dtype).min)
    if d.beta != 1:
        exponents *= d.beta
    return exponents


class RefL2NormalizationWorkload(
    RefWorkload[L2NormalizationDescriptor], operator="L2Normalization"
):
    def compute(self, x: Array) -> Array:
        d = self.descriptor
        squares = ordered_sum(x * x, (d.axis_of(self.input_info(0)),))
        result: Array = x * (1 / np.sqrt(np.maximum(squares, d.epsilon)))
        return result


class RefNormalizationWorkload(RefWorkload[NormalizationDescriptor], operator="Normalization"):
    def compute(self, x: Array) -> Array:
        d, reach = self.descriptor, self.descriptor.reach(self.input_info(0))
        squares, total = np.pad(x * x, reach), np.zeros_like(x)
        for corner in np.ndindex(*(sum(sides) + 1 for sides in reach)):
            total += squares[interior(x.shape, tuple((start, 0) for start in corner))]
        base, beta = d.k + total * d.alpha, np.array(d.beta)
        return x / libm("powf", base, beta) if d.within_channel else x * libm("powf", base, -beta)


class RefBatchNormalizationWorkload(
    RefWorkload[BatchNormalizationDescriptor], operator="BatchNormalization"
):
    def compute(self, x: Array, mean: Array, variance: Array, beta: Array, gamma: Array) -> Array:
        shape = self.descriptor.channel_shape(self.input_info(0))
        factor = gamma / np.sqrt(variance + self.descriptor.epsilon)
        result: Array = x * factor.reshape(shape)
        result += (beta - factor * mean).reshape(shape)
        return result


class RefStandardization(RefWorkload[_D]):
    def compute(
        self, x: Array, gamma: Array | None = None, beta: Array | None = None
    ) -> list[Array]:
        form = self.descriptor.standardization(self.input_info(0))
        values = x.reshape(form.shape)
        centre = mean(values, form.axes) if form.centered else np.zeros((), np.float32)
        result = values - centre
        deviation = np.sqrt(mean(result * result, form.axes) + self.descriptor.epsilon)
        if gamma is not None:
            result *= gamma.reshape(form.parameters or gamma.shape)
        result /= deviation
        if beta is not None:
            result += beta.reshape(form.parameters or beta.shape)
        statistics = np.broadcast_to(centre, deviation.shape), 1 / deviation
        return [result.reshape(x.shape), *statistics][: len(self.outputs)]


class RefInstanceNormalizationWorkload(
    RefStandardization[InstanceNormalizationDescriptor], operator="InstanceNormalization"
): ...


class RefLayerNormalizationWorkload(
    RefStandardization[LayerNormalizationDescriptor], operator="LayerNormalization"
): ...


class RefMeanStdDevNormalizationWorkload(
    RefStandardization[MeanStdDevNormalizationDescriptor], operator="MeanStdDevNormalization"
): ...
