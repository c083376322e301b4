"""Gathers and scatters, and the picking along axes that padding and resizing share."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from workloads.cl.formula import FormulaWorkload
from workloads.cl.view import View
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
from workloads.ops.movement import resized
from workloads.tensor import Array, DataType, Domain, Shape, Tensor
from workloads.workload import D

_S = TypeVar("_S", bound=ScatterNdDescriptor | ScatterElementsDescriptor)

_G = TypeVar("_G", bound=Indexing)

_CPU_PATCH = 4096  # elements for a work-item


class IndexingWorkload(FormulaWorkload[D]):
    def launch_patches(
        self, kernel: str, size: tuple[int, int, int], *, all_rows: bool = False, **values: Any
    ) -> None:
        """Launch a kernel that takes `Patches` of `size`: matrices, rows and columns."""
        matrices, rows, columns = size
        elements = _CPU_PATCH if self.device.is_cpu else 1
        width = min(columns, elements)
        height = rows if all_rows else elements // width
        items = matrices * -(-rows // height) * -(-columns // width)
        patches = {"size": (rows, columns), "patch": (height, width)}
        self.launch(kernel, items, work=math.prod(size), patches=patches, **values)

    def look_up(
        self,
        lookup: Lookup,
        indexed: Tensor,
        runs: Tensor,
        indices: Tensor,
        function: ScatterFunction | None = None,
    ) -> None:
        """Gather `runs` from `indexed`, or with a `function` scatter them into it."""
        grid, origins = lookup.grid, tuple(origin * lookup.run for origin in lookup.origins)
        views = [
            replace(View.of(indexed), shape=grid, strides=origins),
            _starts(runs, grid, lookup.run),
            _starts(indices, lookup.index_shape, len(lookup.sizes)).broadcast_to(grid),
        ]
        # Only along one axis can two updates hit the same element. One work-item takes all of it.
        rows = origins.index(0) if function else len(grid) - 1
        views = [_rows_last(view, rows) for view in views]
        axes = [(n, step * lookup.run) for n, step in zip(lookup.sizes, lookup.steps, strict=True)]
        self.launch_patches(
            "indexing.scatter" if function else "indexing.gather",
            (math.prod(views[0].shape[:-1]), grid[rows], lookup.run),
            all_rows=bool(function),
            indexed=views[0],
            runs=views[1],
            indices={
                "indices": views[2],
                "count": len(axes),
                "axes": self.table(axes, DataType.INT32),
                "guard": None if _known_good(indices, lookup) else self.guard(OUT_OF_RANGE),
            },
            matrices=(*views[0].shape[:-1], 1),
            **({"function": list(ScatterFunction).index(function)} if function else {}),
        )

    def pick(self, output: Tensor, input: Tensor, tables: Mapping[int, Array]) -> None:
        """Take the indices in each table along its axis, one axis after the other."""
        if not tables:
            self.copy(output, input)
        for turn, (axis, indices) in enumerate(tables.items(), 1):
            info = input.info.with_shape(resized(input.info, axis, len(indices)))
            target = output if turn == len(tables) else Tensor(info)
            lookup = GatherDescriptor(axis).lookup(input.info.shape, indices.shape)
            self.look_up(lookup, input, target, self.table(indices, DataType.INT32))
            input = target


def _known_good(indices: Tensor, lookup: Lookup) -> bool:
    """Whether the indices are constant and in range, so that no execution need wait to check."""
    if not indices.constant or not indices.info.size:
        return False
    values, sizes = indices.data.reshape(-1, len(lookup.sizes)), np.array(lookup.sizes)
    return bool(((-sizes <= values) & (values < sizes)).all())


def _starts(tensor: Tensor, shape: Shape, length: int) -> View:
    """The first element of each run of `length`, where `tensor` is `shape` runs in order."""
    strides = (math.prod(shape[axis + 1 :]) * length for axis in range(len(shape)))
    return replace(View.of(tensor), shape=shape, strides=tuple(strides))


def _rows_last(view: View, rows: int) -> View:
    """Not `View.move_axis`: an empty tensor has no room for NumPy to lay these strides over."""
    shape, strides = ((*n[:rows], *n[rows + 1 :], n[rows]) for n in (view.shape, view.strides))
    return replace(view, shape=shape, strides=strides)


class Gather(IndexingWorkload[_G]):
    def plan(self) -> None:
        input, indices = self.input(0), self.input(1)
        lookup = self.descriptor.lookup(input.info.shape, indices.info.shape)
        self.look_up(lookup, input, self.outputs[0], indices)


class Scatter(IndexingWorkload[_S]):
    def plan(self) -> None:
        indices, updates, input = self.input(0), self.input(1), (*self.inputs, None)[2]
        d, output = self.descriptor, self.outputs[0]
        info = output.info
        rounds = info.domain in Domain.REAL and info.dtype is not DataType.FLOAT32
        joins = d.function is not ScatterFunction.UPDATE
        totals = self.scratch(info.shape) if rounds and joins else output
        if input:
            self.copy(totals, input)
        else:
            self.compute(totals, "a", 0)
        if updates.info.size:
            lookup = d.lookup(info.shape, indices.info.shape)
            self.look_up(lookup, totals, updates, indices, d.function)
        if totals is not output:
            self.copy(output, totals)


class ClGatherWorkload(Gather[GatherDescriptor], operator="Gather"):
    def plan(self) -> None:
        """One constant index picks a slice, and a copy of that can be fused."""
        input, indices, output = self.input(0), self.input(1), self.outputs[0]
        lookup = self.descriptor.lookup(input.info.shape, indices.info.shape)
        if indices.info.size == 1 and _known_good(indices, lookup):
            part = View.of(input).move_axis(self.descriptor.axis, 0)[indices.data.item()]
            self.copy(View.of(output).reshape(part.shape), part)
        else:
            super().plan()


class ClGatherNdWorkload(Gather[GatherNdDescriptor], operator="GatherNd"): ...


class ClGatherElementsWorkload(Gather[GatherElementsDescriptor], operator="GatherElements"): ...


class ClScatterNdWorkload(Scatter[ScatterNdDescriptor], operator="ScatterNd"): ...


class ClScatterElementsWorkload(Scatter[ScatterElementsDescriptor], operator="ScatterElements"): ...


class ClOneHotWorkload(FormulaWorkload[OneHotDescriptor], operator="OneHot"):
    def plan(self) -> None:
        d, output = self.descriptor, self.outputs[0]
        indices = View.of(self.input(0))[..., None].through(lambda x: np.moveaxis(x, -1, d.axis))
        inner = output.info.rank - 1 - d.axis % output.info.rank
        places = self.table(np.arange(d.depth).reshape(-1, *[1] * inner), DataType.INT32)
        on, off = (number(value, output.info).item() for value in (d.on, d.off))
        formula = "a == b || a + c == b ? d : e"
        self.compute(output, formula, indices, places, d.depth if d.wrap else 0, on, off)
