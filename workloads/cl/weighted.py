"""The base of the workloads that multiply by weights: one matrix product, and the depthwise one."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from workloads.cl import tiling
from workloads.cl.epilogue import plan_epilogue
from workloads.cl.formula import FormulaWorkload
from workloads.cl.step import Step, compile_stages
from workloads.cl.view import View
from workloads.cl.window import Sweep, share_out
from workloads.ops.activation import ActivationDescriptor
from workloads.tensor import DataType, Domain, Shape, Tensor, TensorInfo
from workloads.workload import D

#: Puts the axes of the weights, or of their offsets, in the order that a kernel wants.
Arrange = Callable[[View], View]

_C_TYPES = {DataType.FLOAT32: "float", DataType.INT32: "int", DataType.INT64: "long"}
_MOST_UNROLLED_TAPS = 25
_PRODUCTS_PER_ELEMENT = 8  # about as many take as long as an element of any other kernel


@dataclass(frozen=True)
class Arithmetic:
    """The types in which products are formed and added up."""

    factor: DataType
    sum: DataType
    #: No sum of integers can be further from zero.
    largest: int = 0

    @classmethod
    def of(
        cls, input: TensorInfo, weights: TensorInfo, output: TensorInfo, terms: int, chunk: int = 0
    ) -> "Arithmetic":
        """A kernel that carries its sums over every `chunk` terms can have a narrower factor."""
        if input.dtype.is_float:
            return cls(DataType.FLOAT32, DataType.FLOAT32)
        product = _largest_steps(input) * _largest_steps(weights)
        if output.domain is Domain.INTEGER:  # plain sums wrap around
            wide = output.dtype is DataType.INT64
        else:
            wide = product * terms >= 2**31
        total = DataType.INT64 if wide else DataType.INT32
        factor = total
        if 0 < product * chunk < 2**31:
            factor = DataType.FLOAT32 if product * chunk <= 2**24 else DataType.INT32
        return cls(factor, total, product * terms)

    @property
    def defines(self) -> dict[str, object]:
        exact = int(not self.sum.is_float)
        return {"FACTOR": _C_TYPES[self.factor], "SUM": _C_TYPES[self.sum], "IS_EXACT": exact}


def _largest_steps(info: TensorInfo) -> int:
    low, high = info.dtype.limits
    offsets = info.quantization.offsets if info.quantization else (0,)
    return max(high - min(offsets), max(offsets) - low)


class WeightedWorkload(FormulaWorkload[D]):
    @property
    def bias(self) -> Tensor | None:
        """The third input, if it was given."""
        return self.inputs[2] if len(self.inputs) > 2 else None

    def multiply(
        self,
        output: Tensor | View,
        image: Tensor | View,
        weights: Tensor,
        arrange: Arrange,
        bias: Tensor | None = None,
        activation: ActivationDescriptor | None = None,
        sweep: Sweep | None = None,
    ) -> None:
        """`output[group..., position..., column]` from `image[group..., position..., channel]`.

        `arrange` gives `weights[group..., tap..., channel, column]`, whose groups may broadcast.
        A bias, or a scale for each channel, runs over the groups and then the columns.
        """
        output, image, sweep = View.of(output), View.of(image), sweep or Sweep()
        product = tiling.Product.of(output.shape, arrange(View.of(weights)).shape, sweep)
        if product.rows and product.count and product.columns:
            build = partial(self._build_product, product, sweep, bias, activation)
            inputs = [image, *self._arranged(weights, arrange)]
            self.add_step(Step(build, output, inputs, [bias] if bias else [], stages=[]))

    def _build_product(
        self,
        product: tiling.Product,
        sweep: Sweep,
        bias: Tensor | None,
        activation: ActivationDescriptor | None,
        step: Step,
    ) -> None:
        assert step.output
        output, (image, *weights) = step.output, step.inputs
        stages, extras = compile_stages(step.stages)
        infos = image.info, weights[0].info, output.info
        arithmetic = Arithmetic.of(*infos, product.terms, tiling.CHUNK if self.device.is_cpu else 0)
        if self.device.is_cpu:
            plan = tiling.plan_blocks(self.device, product, image)
        else:
            plan = tiling.plan_tiles(self.device, product, arithmetic.factor, self.largest_group)
        grouping, channels = len(product.groups), product.count * product.columns
        panels = self._packed(weights, grouping, plan, arithmetic.factor)
        epilogue = plan_epilogue(self, infos, channels, bias, activation, arithmetic.largest)
        self.launch(
            plan.kernel,
            plan.items,
            work=product.rows * channels * (1 + product.terms // _PRODUCTS_PER_ELEMENT),
            group=plan.group,
            defines=arithmetic.defines | plan.defines | stages,
            output=output,
            image=image,
            weights=_first_elements(panels, grouping, output.shape),
            window=sweep.over(image.shape),
            product=product.fields | {"panel_stride": panels.strides[grouping]},
            epilogue=epilogue | {"channel_strides": product.channel_strides, "adjacent": True},
            extras=extras,
            **plan.arguments,
        )

    def multiply_depthwise(
        self,
        output: View,
        image: View,
        weights: Tensor,
        arrange: Arrange,
        bias: Tensor | None,
        activation: ActivationDescriptor | None,
        sweep: Sweep,
    ) -> None:
        """`output[position..., filter]`, where `arrange` gives `weights[tap, filter]`."""
        channels = image.shape[-1]
        multiplier = output.shape[-1] // channels

        def by_multiplier(view: View) -> View:
            return view.reshape((*view.shape[:-1], channels, multiplier)).move_axis(-1, 0)

        image = image.broadcast_to((multiplier, *image.shape))
        inputs = [image, *map(by_multiplier, self._arranged(weights, arrange))]
        build = partial(self._build_depthwise, sweep, bias, activation)
        self.add_step(Step(build, by_multiplier(output), inputs, [bias] if bias else [], stages=[]))

    def _build_depthwise(
        self,
        sweep: Sweep,
        bias: Tensor | None,
        activation: ActivationDescriptor | None,
        step: Step,
    ) -> None:
        assert step.output
        output, (image, *weights) = step.output, step.inputs
        multiplier, taps, channels = weights[0].shape
        infos, filters = (image.info, weights[0].info, output.info), multiplier * channels
        arithmetic = Arithmetic.of(*infos, taps)
        packed = View.of(self.scratch(weights[0].shape, arithmetic.factor))
        with self._factors(weights) as (formula, operands):
            self.compute(packed, formula, *operands)
        stages, extras = compile_stages(step.stages)
        epilogue = plan_epilogue(self, infos, filters, bias, activation, arithmetic.largest)
        skipped = (0,) * (len(output.shape) - 2)
        items, defines, shares = share_out(self.device, output)
        self.launch(
            "depthwise",
            items,
            work=math.prod(output.shape) * (1 + taps // _PRODUCTS_PER_ELEMENT),
            defines=arithmetic.defines | defines | stages | {"MOST_TAPS": _MOST_UNROLLED_TAPS},
            output=output,
            image=image,
            weights=replace(packed, strides=(taps * channels, *skipped, 1)),
            window=sweep.over(image.shape),
            epilogue=epilogue
            | {"channel_strides": (1, *skipped, multiplier), "adjacent": multiplier == 1},
            extras=extras,
            shares=shares,
            few_taps=taps if self.device.is_cpu and taps <= _MOST_UNROLLED_TAPS else 0,
        )

    def _packed(
        self, weights: list[View], grouping: int, plan: tiling.Plan, dtype: DataType
    ) -> View:
        """As `_pack`, but a constant is packed only once for all the layers that need it so."""
        view, prepared = weights[0], weights[0].tensor.prepared
        if not view.tensor.constant:
            return self._pack(weights, grouping, plan, dtype)
        layout = view.shape, view.strides, view.start, grouping
        key = self.device, layout, plan.panel_width, plan.term_multiple, dtype
        if key not in prepared:
            prepared[key] = self._pack(weights, grouping, plan, dtype)
        panels: View = prepared[key]
        return panels

    def _pack(self, weights: list[View], grouping: int, plan: tiling.Plan, dtype: DataType) -> View:
        """The factors as [group..., panel, term, column], with zeros to fill the last panel."""
        shape = weights[0].shape
        groups, by_term, columns = shape[:grouping], shape[grouping:-1], shape[-1]
        terms, width = math.prod(by_term), plan.panel_width
        padded = max(-(-terms // plan.term_multiple), 1) * plan.term_multiple
        panels = View.of(self.zeros((*groups, -(-columns // width), padded, width), dtype))
        target = panels[..., :terms, :].reshape((*groups, -1 if terms else 0, *by_term, width))
        target = target.move_axis(grouping, -2)
        whole, rest = divmod(columns, width)
        with self._factors(weights) as (formula, operands):
            if terms and whole:
                shape = (*shape[:-1], whole, width)
                parts = (operand[..., : whole * width].reshape(shape) for operand in operands)
                self.compute(target[..., :whole, :], formula, *parts)
            if terms and rest:
                parts = (operand[..., whole * width :] for operand in operands)
                self.compute(target[..., whole, :rest], formula, *parts)
        return panels

    def _arranged(self, weights: Tensor, arrange: Arrange) -> list[View]:
        """The weights and, if they are quantized, their offsets."""
        info, views = weights.info, [View.of(weights)]
        if info.quantization:
            offsets = self.table(info.quantization.arrays(info.rank)[1], DataType.INT32)
            views.append(View.of(offsets).broadcast_to(info.shape))
        return list(map(arrange, views))

    @contextmanager
    def _factors(self, arranged: list[View]) -> Iterator[tuple[str, list[View]]]:
        """A formula and its operands for the weights, less their offsets if they have any."""
        weights, *offsets = arranged
        with self.preparing(weights.tensor) as source:
            weights = replace(weights, tensor=source)
            yield ("a - b", [weights.stored(), *offsets]) if offsets else ("a", [weights])


def _first_elements(panels: View, grouping: int, shape: Shape) -> View:
    """For each place in an output of `shape`, where the panels of its group start."""
    return panels[(..., 0, 0, 0, *(None,) * (len(shape) - grouping))].broadcast_to(shape)
