"""Normalizations: a reduction or two, and then a formula."""

from typing import ClassVar, TypeVar

from numpy.lib.stride_tricks import sliding_window_view

from workloads.cl.formula import MAXIMUM, MEAN, SUM, Fold, FormulaWorkload, Operand
from workloads.cl.reduction import LOG_SUM
from workloads.cl.view import View
from workloads.ops.movement import interior, padded_shape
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
from workloads.tensor import Shape, Tensor

_Standardizing = TypeVar("_Standardizing", bound=Standardizing)

_INVERSE_ROOT_MEAN = Fold("0", "total + term", "rsqrt(total / count)")


_Softmax = TypeVar("_Softmax", bound=SoftmaxDescriptor)


class Softmax(FormulaWorkload[_Softmax]):
    #: How the powers are added up.
    fold: ClassVar[Fold]
    #: The result, from the input `a`, beta `b`, the largest input `c` and the folded powers `d`.
    formula: ClassVar[str]

    def plan(self) -> None:
        x, beta, fold = self.input(0), float(self.descriptor.beta), self.fold
        axes = [self.descriptor.axis % x.info.rank]
        output, power = self.outputs[0], "exp((a - c) * b)"
        if getattr(self.descriptor, "precise", False):
            folds = [(MAXIMUM, "a"), (SUM, f"a == c ? 0 : {power}"), (SUM, "a == c")]
            largest, rest, ones = self.statistics(axes, folds, x, beta)
            self.compute(rest, "log1p(a + (b - 1))", rest, ones)
            self.compute(output, self.formula, x, beta, largest, rest)
        elif self.device.is_cpu:  # it vectorises `exp` in a formula, but not in a reduction
            largest, powers = self.statistic(MAXIMUM, axes, "a", x), self.scratch(x.info.shape)
            self.compute(powers, power, x, beta, largest)
            total = self.statistic(fold, axes, "a", powers)
            self.compute(output, self.formula, x, beta, largest, total)
        else:
            self.normalize(output, axes, [(MAXIMUM, "a"), (fold, power)], self.formula, x, beta)


class ClSoftmaxWorkload(Softmax[SoftmaxDescriptor], operator="Softmax"):
    fold, formula = SUM, "exp((a - c) * b) / d"


class ClLogSoftmaxWorkload(Softmax[LogSoftmaxDescriptor], operator="LogSoftmax"):
    fold, formula = LOG_SUM, "(a - c) * b - d"


class ClL2NormalizationWorkload(
    FormulaWorkload[L2NormalizationDescriptor], operator="L2Normalization"
):
    def plan(self) -> None:
        x, d = self.input(0), self.descriptor
        factor = self.statistic(SUM, [d.axis_of(x.info)], "a * a", x)
        self.compute(factor, "rsqrt(a < b ? b : a)", factor, float(d.epsilon))
        self.compute(self.outputs[0], "a * b", x, factor)


class ClNormalizationWorkload(FormulaWorkload[NormalizationDescriptor], operator="Normalization"):
    def plan(self) -> None:
        x, d = self.input(0), self.descriptor
        shape, reach = x.info.shape, d.reach(x.info)
        padded = View.of(self.zeros(padded_shape(shape, reach)))
        self.compute(padded[interior(shape, reach)], "a", x)
        sizes = [sum(sides) + 1 for sides in reach]
        windows = padded.through(lambda array: sliding_window_view(array, sizes).squeeze())
        totals, taps = self.scratch(shape), sum(size > 1 for size in sizes)
        axes = range(len(windows.shape) - taps, len(windows.shape))
        self.reduce(totals, SUM, axes, "a * a", windows)
        parameters = map(float, (d.k, d.alpha, -d.beta))
        formula = "a * pow(c + d * b, e)"
        self.compute(self.outputs[0], formula, x, totals, *parameters, wide=True)


class ClBatchNormalizationWorkload(
    FormulaWorkload[BatchNormalizationDescriptor], operator="BatchNormalization"
):
    def plan(self) -> None:
        x, d = self.input(0), self.descriptor
        shape = d.channel_shape(x.info)
        mean, beta, gamma = (View.of(self.input(n)).reshape(shape) for n in (1, 3, 4))
        root = self.scratch(shape)
        with self.preparing(self.input(2)) as variance:
            self.compute(root, "rsqrt(a + b)", View.of(variance).reshape(shape), float(d.epsilon))
        self.compute(self.outputs[0], "(a - b) * (c * d) + e", x, mean, gamma, root, beta)


class Standardize(FormulaWorkload[_Standardizing]):
    def plan(self) -> None:
        form = self.descriptor.standardization(self.input_info(0))
        x, output = (View.of(t).reshape(form.shape) for t in (self.input(0), self.outputs[0]))
        _, gamma, beta, *_ = *self.inputs, None, None
        parameters = _parameter(gamma, form.parameters, 1), _parameter(beta, form.parameters, 0)
        operands = x, float(self.descriptor.epsilon), *parameters
        centre = (MEAN, "a") if form.centered else (SUM, "0")
        folds = [centre, (_INVERSE_ROOT_MEAN, "(a - e) * (a - e) + b")]
        self.normalize(output, form.axes, folds, "(a - e) * f * c + d", *operands)
        if extras := self.outputs[1:]:
            statistics = self.statistics(form.axes, folds, *operands)
            for extra, statistic in zip(extras, statistics, strict=True):
                self.compute(extra, "a", statistic)


class ClInstanceNormalizationWorkload(
    Standardize[InstanceNormalizationDescriptor], operator="InstanceNormalization"
): ...


class ClLayerNormalizationWorkload(
    Standardize[LayerNormalizationDescriptor], operator="LayerNormalization"
): ...


class ClMeanStdDevNormalizationWorkload(
    Standardize[MeanStdDevNormalizationDescriptor], operator="MeanStdDevNormalization"
): ...


def _parameter(tensor: Tensor | None, shape: Shape | None, default: float) -> Operand:
    return View.of(tensor).reshape(shape or tensor.info.shape) if tensor else float(default)
