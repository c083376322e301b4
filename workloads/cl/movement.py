"""Operators that move values: each is a few copies between views."""

import numpy as np

from workloads.cl.formula import FormulaWorkload
from workloads.cl.indexing import IndexingWorkload
from workloads.cl.view import View
from workloads.ops import Descriptor
from workloads.ops.generation import number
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
from workloads.tensor import Tensor
from workloads.workload import D


class Copy(FormulaWorkload[D]):
    def plan(self) -> None:
        output = self.outputs[0]
        self.copy(output, View.of(self.input(0)).reshape(output.info.shape))


class ClCopyWorkload(Copy[Descriptor], operator="Copy"): ...


class ClReshapeWorkload(Copy[ReshapeDescriptor], operator="Reshape"): ...


class ClPadWorkload(IndexingWorkload[PadDescriptor], operator="Pad"):
    def plan(self) -> None:
        input, output, d = self.input(0), self.outputs[0], self.descriptor
        if d.mode is not PaddingMode.CONSTANT:
            tables = {
                axis: d.mode.extend(np.arange(size), (pair,))
                for axis, (size, pair) in enumerate(zip(input.info.shape, d.padding, strict=True))
                if any(pair)
            }
            self.pick(output, input, dict(reversed(tables.items())))
            return
        value, rest = number(d.value, output.info).item(), View.of(output)
        for axis, inside in enumerate(interior(input.info.shape, d.padding)):
            before = (slice(None),) * axis
            self.compute(rest[(*before, slice(inside.start))], "a", value)
            self.compute(rest[(*before, slice(inside.stop, None))], "a", value)
            rest = rest[(*before, inside)]
        self.copy(rest, input)


class ClStackWorkload(FormulaWorkload[StackDescriptor], operator="Stack"):
    def plan(self) -> None:
        layers = View.of(self.outputs[0]).move_axis(self.descriptor.axis, 0)
        for index in range(len(self.inputs)):
            self.copy(layers[index], self.input(index))


class ClConcatWorkload(FormulaWorkload[ConcatDescriptor], operator="Concat"):
    def plan(self) -> None:
        inputs = list(filter(None, self.inputs))
        for input, part in _parts(self.outputs[0], inputs, self.descriptor.axis):
            self.copy(part, input)


class ClSplitterWorkload(FormulaWorkload[SplitterDescriptor], operator="Splitter"):
    def plan(self) -> None:
        for output, part in _parts(self.input(0), list(self.outputs), self.descriptor.axis):
            self.copy(output, part)


def _parts(whole: Tensor, pieces: list[Tensor], axis: int) -> list[tuple[Tensor, View]]:
    """Each piece with its part of `whole`, where they lie side by side along `axis`."""
    places = side_by_side((piece.info.shape[axis] for piece in pieces), axis, whole.info.rank)
    return [(piece, View.of(whole)[place]) for piece, place in zip(pieces, places, strict=True)]
