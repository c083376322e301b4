"""Reductions, and the operators that walk along one axis."""

import math
from dataclasses import replace
from typing import Any, ClassVar

from workloads.cl.formula import MAXIMUM, MEAN, SUM, Fold, FormulaWorkload
from workloads.cl.view import View
from workloads.ops.reduction import (
    ArgMinMaxDescriptor,
    CumSumDescriptor,
    Extreme,
    ReduceDescriptor,
    ReduceExtremumDescriptor,
    TopKDescriptor,
)
from workloads.tensor import DataType, Domain
from workloads.workload import D

LOG_SUM = Fold("0", "total + term", "log(total)")

#: For each extreme: where a search starts, and whether `term` beats `total`.
_SEARCHES = {Extreme.MAX: ("LOWEST", "total < term"), Extreme.MIN: ("HIGHEST", "term < total")}


class Reduce(FormulaWorkload[ReduceDescriptor]):
    """Folds `term`, a formula of each element `a`, along the descriptor's axes."""

    fold: ClassVar[Fold] = SUM
    term: ClassVar[str] = "a"

    def plan(self) -> None:
        input, fold = self.input(0), self.fold
        if not input.info.size and input.info.domain is Domain.INTEGER and fold is MEAN:
            fold = SUM  # dividing an integer by 0 would trap
        self.reduce(self.outputs[0], fold, self.descriptor.axes_of(input.info), self.term, input)


class ClReduceSumWorkload(Reduce, operator="ReduceSum"): ...


class ClMeanWorkload(Reduce, operator="Mean"):
    fold = MEAN


class ClReduceL1Workload(Reduce, operator="ReduceL1"):
    term = "a < 0 ? -a : a"


class ClReduceSumSquareWorkload(Reduce, operator="ReduceSumSquare"):
    term = "a * a"


class ClReduceL2Workload(Reduce, operator="ReduceL2"):
    fold, term = Fold("0", "total + term", "sqrt(total)"), "a * a"


class ClReduceLogSumWorkload(Reduce, operator="ReduceLogSum"):
    fold = LOG_SUM


class ClReduceProdWorkload(Reduce, operator="ReduceProd"):
    fold = Fold("1", "total * term")


class ClReduceLogSumExpWorkload(FormulaWorkload[ReduceDescriptor], operator="ReduceLogSumExp"):
    def plan(self) -> None:
        x, axes = self.input(0), self.descriptor.axes_of(self.input_info(0))
        shift = self.statistic(replace(MAXIMUM, result="isinf(total) ? 0 : total"), axes, "a", x)
        total = self.statistic(LOG_SUM, axes, "exp(a - b)", x, shift)
        self.compute(View.of(self.outputs[0]).reshape(total.info.shape), "a + b", total, shift)


class ReduceExtremum(FormulaWorkload[ReduceExtremumDescriptor]):
    extreme: ClassVar[Extreme]

    def plan(self) -> None:
        input, output, d = self.input(0), self.outputs[0], self.descriptor
        if not input.info.size and input.info.domain not in Domain.REAL:
            dtype = input.info.dtype
            low, high = (0, 1) if dtype is DataType.BOOLEAN else dtype.limits
            self.compute(output, "a", low if self.extreme is Extreme.MAX else high)
            return
        start, beats = _SEARCHES[self.extreme]
        if d.propagate_nan:
            beats += " || term != term"
        self.reduce(
            output, Fold(start, f"{beats} ? term : total"), d.axes_of(input.info), "a", input
        )


class ClReduceMaxWorkload(ReduceExtremum, operator="ReduceMax"):
    extreme = Extreme.MAX


class ClReduceMinWorkload(ReduceExtremum, operator="ReduceMin"):
    extreme = Extreme.MIN


class ClArgMinMaxWorkload(FormulaWorkload[ArgMinMaxDescriptor], operator="ArgMinMax"):
    def plan(self) -> None:
        d = self.descriptor
        lines = View.of(self.input(0)).move_axis(d.axis, -1)[..., :: -1 if d.last else 1]
        start, beats = _SEARCHES[d.function]
        fold = Fold(
            start,
            f"{beats} ? term : total",
            "count - 1 - place" if d.last else "place",
            f"{beats} || (term == total && index < place)",
        )
        # As on CpuRef, a line that starts with NaN gives index 0: all its terms become equal.
        axes, term = [len(lines.shape) - 1], "b == b ? a : 0"
        self.reduce(self.outputs[0], fold, axes, term, lines, lines[..., :1])


class _Scan(FormulaWorkload[D]):
    def scan(self, kernel: str, input: View, **values: Any) -> None:
        """Give a work-item each line along the last axis of `input`."""
        *lines, length = input.shape
        self.launch(
            f"scan.{kernel}",
            math.prod(lines),
            work=input.info.size,
            input=input,
            lines=(*lines, 1),
            length=length,
            **values,
        )


class ClCumSumWorkload(_Scan[CumSumDescriptor], operator="CumSum"):
    def plan(self) -> None:
        d = self.descriptor
        input, output = (
            View.of(tensor).move_axis(d.axis, -1)[..., :: -1 if d.reverse else 1]
            for tensor in (self.input(0), self.outputs[0])
        )
        self.scan("cumulative_sum", input, output=output, exclusive=d.exclusive)


class ClTopKWorkload(_Scan[TopKDescriptor], operator="TopK"):
    def plan(self) -> None:
        d, tensors = self.descriptor, (self.input(0), *self.outputs)
        input, values, indices = (View.of(tensor).move_axis(d.axis, -1) for tensor in tensors)
        heaps = self.scratch((values.info.size, 2), DataType.INT64)
        largest = d.function is Extreme.MAX
        self.scan(
            "top_k", input, values=values, indices=indices, k=d.k, largest=largest, heaps=heaps
        )
