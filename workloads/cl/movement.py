"""Operators that move values: each is a few copies between views."""

from itertools import accumulate, pairwise

from workloads.cl.formula import FormulaWorkload
from workloads.cl.view import View
from workloads.ops.movement import (
    ConcatDescriptor,
    PadDescriptor,
    ReshapeDescriptor,
    SplitterDescriptor,
)
from workloads.tensor import Domain, Tensor


class ClReshapeWorkload(FormulaWorkload[ReshapeDescriptor]):
    def plan(self) -> None:
        output = self.outputs[0]
        self.copy(output, View.of(self.input(0)).reshape(output.info.shape))


class ClPadWorkload(FormulaWorkload[PadDescriptor]):
    def plan(self) -> None:
        input, output, d = self.input(0), self.outputs[0], self.descriptor
        if output.info.size > input.info.size:
            value = float(d.value) if output.info.domain in Domain.REAL else int(d.value)
            self.compute(output, "a", value)
        inside = zip(d.padding, input.info.shape, strict=True)
        slices = tuple(slice(before, before + size) for (before, _), size in inside)
        self.copy(View.of(output)[slices], input)


class ClConcatWorkload(FormulaWorkload[ConcatDescriptor]):
    def plan(self) -> None:
        inputs = list(filter(None, self.inputs))
        for input, part in _parts(self.outputs[0], inputs, self.descriptor.axis):
            self.copy(part, input)


class ClSplitterWorkload(FormulaWorkload[SplitterDescriptor]):
    def plan(self) -> None:
        for output, part in _parts(self.input(0), list(self.outputs), self.descriptor.axis):
            self.copy(output, part)


def _parts(whole: Tensor, pieces: list[Tensor], axis: int) -> list[tuple[Tensor, View]]:
    """Each piece with its part of `whole`, where they lie side by side along `axis`."""
    before = (slice(None),) * (axis % whole.info.rank)
    bounds = pairwise(accumulate((piece.info.shape[axis] for piece in pieces), initial=0))
    parts = [View.of(whole)[(*before, slice(*bound))] for bound in bounds]
    return list(zip(pieces, parts, strict=True))
