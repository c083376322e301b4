"""Reductions. Floats are added in the order in which they are stored."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from workloads.ops.reduction import (
    ArgMinMaxDescriptor,
    CumSumDescriptor,
    Extreme,
    ReduceDescriptor,
    ReduceExtremumDescriptor,
    TopKDescriptor,
)
from workloads.reference.functions import libm
from workloads.reference.sums import ordered_sum
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array

Axes = tuple[int, ...]


class RefReduce(RefWorkload[ReduceDescriptor]):
    function: Callable[..., Array]

    def compute(self, x: Array) -> Array:
        axes = self.descriptor.axes_of(self.input_info(0))
        return np.reshape(self.function(x, axes), self.output_infos[0].shape)


def _sum(x: Array, axes: Axes) -> Array:
    return ordered_sum(x, axes) if x.dtype.kind == "f" else np.asarray(x.sum(axes, np.int64))


def mean(x: Array, axes: Axes) -> Array:
    total, count = _sum(x, axes), math.prod(x.shape[axis] for axis in axes)
    quotient: Array = (
        total / count if x.dtype.kind == "f" else np.sign(total) * (abs(total) // count)
    )
    return quotient


def _limits(x: Array) -> tuple[Any, Any]:
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    return (False, True) if x.dtype.kind == "b" else (-np.inf, np.inf)


def _maximum(x: Array, axes: Axes) -> Array:
    return np.asarray(np.fmax.reduce(x, axes, keepdims=True, initial=_limits(x)[0]))


def _minimum(x: Array, axes: Axes) -> Array:
    return np.asarray(np.fmin.reduce(x, axes, keepdims=True, initial=_limits(x)[1]))


def _log_sum_exp(x: Array, axes: Axes) -> Array:
    shift = np.nan_to_num(_maximum(x, axes), posinf=0, neginf=0)
    result: Array = libm("logf", _sum(libm("expf", x - shift), axes)) + shift
    return result


RefReduce.define(
    "function",
    Mean=mean,
    ReduceSum=_sum,
    ReduceL1=lambda x, axes: _sum(np.abs(x), axes),
    ReduceSumSquare=lambda x, axes: _sum(x * x, axes),
    ReduceL2=lambda x, axes: np.sqrt(_sum(x * x, axes)),
    ReduceLogSum=lambda x, axes: libm("logf", _sum(x, axes)),
    ReduceLogSumExp=_log_sum_exp,
    ReduceProd=lambda x, axes: x.prod(axes, x.dtype),
)


class RefReduceExtremum(RefWorkload[ReduceExtremumDescriptor]):
    function: Callable[..., Array]

    def compute(self, x: Array) -> Array:
        axes = self.descriptor.axes_of(self.input_info(0))
        result = self.function(x, axes)
        if self.descriptor.propagate_nan and x.dtype.kind == "f":
            result = np.where(np.isnan(x).any(axes, keepdims=True), np.nan, result)
        return np.reshape(result, self.output_infos[0].shape)


RefReduceExtremum.define("function", ReduceMax=_maximum, ReduceMin=_minimum)


class RefArgMinMaxWorkload(RefWorkload[ArgMinMaxDescriptor]):
    def compute(self, x: Array) -> Array:
        d = self.descriptor
        keys = np.moveaxis(_ascending(x, d.function), d.axis, -1)[..., :: -1 if d.last else 1]
        if x.dtype.kind == "f" and np.isnan(keys).any():
            keys = np.where(np.isnan(keys[..., :1]), 0, np.fmin(keys, np.inf))
        places = keys.argmin(-1).reshape(self.output_infos[0].shape)
        return np.asarray(keys.shape[-1] - 1 - places if d.last else places)


class RefTopKWorkload(RefWorkload[TopKDescriptor]):
    def compute(self, x: Array) -> list[Array]:
        d = self.descriptor
        places = np.argsort(_ascending(x, d.function), d.axis, stable=True).take(range(d.k), d.axis)
        return [np.take_along_axis(x, places, d.axis), places]


def _ascending(x: Array, function: Extreme) -> Array:
    """Keys that put the most extreme value first."""
    if function is Extreme.MIN:
        return x
    return -x if x.dtype.kind == "f" else ~x


class RefCumSumWorkload(RefWorkload[CumSumDescriptor]):
    def compute(self, x: Array) -> Array:
        d, result = self.descriptor, np.zeros_like(x)
        terms, sums = (np.moveaxis(a, d.axis, 0)[:: -1 if d.reverse else 1] for a in (x, result))
        if d.exclusive:
            terms, sums = terms[:-1], sums[1:]
        np.cumsum(terms, 0, x.dtype, sums)
        return result
