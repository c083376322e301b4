"""Gathers and scatters."""

from typing import TypeVar

import numpy as np

from workloads.errors import InvalidArgumentError
from workloads.ops.generation import number
from workloads.ops.indexing import (
    OUT_OF_RANGE,
    GatherDescriptor,
    GatherElementsDescriptor,
    GatherNdDescriptor,
    Indexing,
    Lookup,
    OneHotDescriptor,
    ScatterElementsDescriptor,
    ScatterFunction,
    ScatterNdDescriptor,
)
from workloads.parallel import compiled
from workloads.reference.coding import readonly
from workloads.reference.functions import choose
from workloads.reference.sums import offsets
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array

_S = TypeVar("_S", bound=ScatterNdDescriptor | ScatterElementsDescriptor)

_G = TypeVar("_G", bound=Indexing)

_UPDATE, _ADD, _SUB, _MUL, _MAX, _MIN = range(len(ScatterFunction))


class RefGather(RefWorkload[_G]):
    def compute(self, x: Array, indices: Array) -> Array:
        shape = self.output_infos[0].shape
        if 0 in shape:
            return np.empty(shape, x.dtype)
        lookup = self.descriptor.lookup(x.shape, indices.shape)
        runs = _runs(lookup, indices)
        return x.reshape(-1, lookup.run).take(runs, axis=0).reshape(shape)


class RefScatter(RefWorkload[_S]):
    def compute(self, indices: Array, updates: Array, x: Array | None = None) -> Array:
        d, shape = self.descriptor, self.output_infos[0].shape
        result = np.zeros(shape, updates.dtype) if x is None else x.copy()
        if updates.size and result.size:
            lookup = d.lookup(shape, indices.shape)
            function = list(ScatterFunction).index(d.function)
            by_run = readonly(updates).reshape(-1, lookup.run), result.reshape(-1, lookup.run)
            _scatter(function, _runs(lookup, indices), *by_run)
        return result


class RefGatherWorkload(RefGather[GatherDescriptor], operator="Gather"): ...


class RefGatherNdWorkload(RefGather[GatherNdDescriptor], operator="GatherNd"): ...


class RefGatherElementsWorkload(RefGather[GatherElementsDescriptor], operator="GatherElements"): ...


class RefScatterNdWorkload(RefScatter[ScatterNdDescriptor], operator="ScatterNd"): ...


class RefScatterElementsWorkload(
    RefScatter[ScatterElementsDescriptor], operator="ScatterElements"
): ...


class RefOneHotWorkload(RefWorkload[OneHotDescriptor], operator="OneHot"):
    def compute(self, indices: Array) -> Array:
        d, info = self.descriptor, self.output_infos[0]
        chosen = np.expand_dims(indices, d.axis).astype(np.int64)
        if d.wrap:
            chosen = np.where(chosen < 0, chosen + d.depth, chosen)
        places = np.arange(d.depth).reshape(d.depth, *[1] * (indices.ndim - d.axis % info.rank))
        return choose(chosen == places, number(d.on, info), number(d.off, info))


def _runs(lookup: Lookup, indices: Array) -> Array:
    """The number of each run that is picked, in order."""
    led = np.empty(lookup.index_shape, np.intp)
    rows = readonly(indices.astype(np.int64, copy=False)).reshape(led.size, len(lookup.sizes))
    sizes, steps = np.array([lookup.sizes, lookup.steps], np.intp)
    if bad := _follow(rows, sizes, steps, led.ravel()):
        raise InvalidArgumentError(OUT_OF_RANGE.format(rows.flat[bad - 1]))
    runs: Array = offsets(*zip(lookup.grid, lookup.origins, strict=True)).reshape(lookup.grid)
    runs += led
    return runs.ravel()


@compiled
def _follow(rows: Array, sizes: Array, steps: Array, led: Array) -> int:
    """Store how far each row of indices leads. Returns the place of a bad one, counted from 1."""
    for row in range(len(rows)):
        total = 0
        for axis in range(len(sizes)):
            index, size = rows[row, axis], sizes[axis]
            if not -size <= index < size:
                return row * len(sizes) + axis + 1
            total += (index + size if index < 0 else index) * steps[axis]
        led[row] = total
    return 0


@compiled
def _scatter(function: int, runs: Array, updates: Array, result: Array) -> None:
    for source, run in enumerate(runs):
        for i in range(result.shape[1]):
            old, new = result[run, i], updates[source, i]
            if function == _ADD:
                result[run, i] = old + new
            elif function == _SUB:
                result[run, i] = old - new
            elif function == _MUL:
                result[run, i] = old * new
            elif function == _UPDATE or (new > old if function == _MAX else new < old):
                result[run, i] = new
