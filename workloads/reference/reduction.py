"""Reductions. Floats are added in the order in which they are stored."""

import math
from abc import abstractmethod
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
from workloads.parallel import compiled, spread
from workloads.reference.coding import readonly
from workloads.reference.functions import libm
from workloads.reference.sums import ordered_sum
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array

Axes = tuple[int, ...]

_FEW = 64  # up to this k, inserting into a sorted list beats sorting


class RefReduce(RefWorkload[ReduceDescriptor]):
    @abstractmethod
    def reduce(self, x: Array, axes: Axes) -> Array: ...

    def compute(self, x: Array) -> Array:
        axes = self.descriptor.axes_of(self.input_info(0))
        return np.reshape(self.reduce(x, axes), self.output_infos[0].shape)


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


class RefMeanWorkload(RefReduce, operator="Mean"):
    reduce = staticmethod(mean)


class RefReduceSumWorkload(RefReduce, operator="ReduceSum"):
    reduce = staticmethod(_sum)


class RefReduceL1Workload(RefReduce, operator="ReduceL1"):
    def reduce(self, x: Array, axes: Axes) -> Array:
        return _sum(np.abs(x), axes)


class RefReduceSumSquareWorkload(RefReduce, operator="ReduceSumSquare"):
    def reduce(self, x: Array, axes: Axes) -> Array:
        return _sum(x * x, axes)


class RefReduceL2Workload(RefReduce, operator="ReduceL2"):
    def reduce(self, x: Array, axes: Axes) -> Array:
        return np.asarray(np.sqrt(_sum(x * x, axes)))


class RefReduceLogSumWorkload(RefReduce, operator="ReduceLogSum"):
    def reduce(self, x: Array, axes: Axes) -> Array:
        return libm("logf", _sum(x, axes))


class RefReduceLogSumExpWorkload(RefReduce, operator="ReduceLogSumExp"):
    def reduce(self, x: Array, axes: Axes) -> Array:
        shift = np.nan_to_num(_maximum(x, axes), posinf=0, neginf=0)
        return np.asarray(libm("logf", _sum(libm("expf", x - shift), axes)) + shift)


class RefReduceProdWorkload(RefReduce, operator="ReduceProd"):
    def reduce(self, x: Array, axes: Axes) -> Array:
        return np.asarray(x.prod(axes, x.dtype))


class RefReduceExtremum(RefWorkload[ReduceExtremumDescriptor]):
    reduce: Callable[[Array, Axes], Array]

    def compute(self, x: Array) -> Array:
        axes = self.descriptor.axes_of(self.input_info(0))
        result = self.reduce(x, axes)
        if self.descriptor.propagate_nan and x.dtype.kind == "f":
            result = np.where(np.isnan(x).any(axes, keepdims=True), np.nan, result)
        return np.reshape(result, self.output_infos[0].shape)


class RefReduceMaxWorkload(RefReduceExtremum, operator="ReduceMax"):
    reduce = staticmethod(_maximum)


class RefReduceMinWorkload(RefReduceExtremum, operator="ReduceMin"):
    reduce = staticmethod(_minimum)


class RefArgMinMaxWorkload(RefWorkload[ArgMinMaxDescriptor], operator="ArgMinMax"):
    def compute(self, x: Array) -> Array:
        d = self.descriptor
        keys = _blocks(_ascending(np.flip(x, d.axis) if d.last else x, d.function), d.axis)
        places = np.zeros((len(keys), keys.shape[2]), np.int32)
        spread(_first_smallest, len(keys), keys, places, cost=math.prod(keys.shape[1:]))
        return (keys.shape[1] - 1 - places if d.last else places).reshape(
            self.output_infos[0].shape
        )


class RefTopKWorkload(RefWorkload[TopKDescriptor], operator="TopK"):
    def compute(self, x: Array) -> list[Array]:
        d = self.descriptor
        keys = np.moveaxis(_ascending(x, d.function), d.axis, -1)
        if 0 < d.k <= _FEW:
            lines = _blocks(keys, -1)
            places = np.empty((*keys.shape[:-1], d.k), np.intp)
            spread(_smallest, len(lines), lines, places.reshape(-1, d.k), cost=keys.shape[-1])
        else:
            places = np.argsort(keys, stable=True)[..., : d.k]
        places = np.moveaxis(places, -1, d.axis)
        return [np.take_along_axis(x, places, d.axis), places]


class RefCumSumWorkload(RefWorkload[CumSumDescriptor], operator="CumSum"):
    def compute(self, x: Array) -> Array:
        d, terms = self.descriptor, _blocks(x, self.descriptor.axis)
        sums = np.empty_like(terms)
        cost = math.prod(terms.shape[1:])
        spread(_accumulate, len(terms), terms, sums, d.exclusive, d.reverse, cost=cost)
        return sums.reshape(x.shape)


def _ascending(x: Array, function: Extreme) -> Array:
    """Keys that put the most extreme value first."""
    if function is Extreme.MIN:
        return x
    return -x if x.dtype.kind == "f" else ~x


def _blocks(x: Array, axis: int) -> Array:
    """`x` as [outer, axis, inner], in one of the two types that the loops are compiled for."""
    axis %= x.ndim
    shape = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
    return readonly(x if x.dtype.kind == "f" else x.astype(np.int64, copy=False)).reshape(shape)


@compiled
def _first_smallest(start: int, stop: int, keys: Array, places: Array) -> None:
    _, count, inner = keys.shape
    best = np.empty(inner, keys.dtype)
    for outer in range(start, stop):
        for k in range(count):
            for i in range(inner):
                key, wins = keys[outer, k, i], k == 0 or keys[outer, k, i] < best[i]
                best[i] = key if wins else best[i]
                places[outer, i] = k if wins else places[outer, i]


@compiled
def _smallest(start: int, stop: int, lines: Array, places: Array) -> None:
    """Insert each key among those kept so far, behind its equals. NaN goes behind all."""
    most = places.shape[1]
    kept = np.empty(most, lines.dtype)
    for line in range(start, stop):
        for place in range(lines.shape[1]):
            key, rank = lines[line, place, 0], min(place, most)
            while rank and key == key and not kept[rank - 1] <= key:
                if rank < most:
                    kept[rank], places[line, rank] = kept[rank - 1], places[line, rank - 1]
                rank -= 1
            if rank < most:
                kept[rank], places[line, rank] = key, place


@compiled
def _accumulate(
    start: int, stop: int, terms: Array, sums: Array, exclusive: bool, reverse: bool
) -> None:
    _, count, inner = terms.shape
    totals = np.empty(inner, terms.dtype)
    for outer in range(start, stop):
        totals[:] = 0
        for turn in range(count):
            k = count - 1 - turn if reverse else turn
            for i in range(inner):
                before = totals[i]
                totals[i] += terms[outer, k, i]
                sums[outer, k, i] = before if exclusive else totals[i]
