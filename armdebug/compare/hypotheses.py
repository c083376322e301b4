"""Faults that kernels have had, each as a changed step that a replay can put to the test."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, final

import numpy as np

from armdebug.compare.estimate import Estimate, widened
from armdebug.compare.float16 import summed_in_float16
from armdebug.compare.precision import FLOAT16_MAX, fits_float16, step_of, stored_zero
from armdebug.compare.step import Inputs, Step
from armdebug.compare.variations import refitted, resliced, variations
from armdebug.graph.network import Slot
from workloads.errors import Error
from workloads.ops import OPERATORS, Kind
from workloads.ops.activation import ActivationDescriptor
from workloads.ops.pooling import PoolingAlgorithm
from workloads.ops.rearrangement import StridedSliceDescriptor
from workloads.ops.window import DataLayout, Window
from workloads.tensor import Array, DataType, Domain, Shape, TensorInfo

Change = Callable[[Array], Array]

BIAS, ROUNDING, SATURATION, ZERO_POINT = "bias", "rounding rule", "saturation", "zero point"
OPERATOR = "operator"
_CLAMPS = {
    "no activation": None,
    "ReLU": ActivationDescriptor("ReLu"),
    "ReLU6": ActivationDescriptor("BoundedReLu", 6, 0),
    "a clamp to -1..1": ActivationDescriptor("BoundedReLu", 1, -1),
    "TanH": ActivationDescriptor("TanH"),
}
_SCALES: dict[str, Change] = {
    "first channel's": lambda scales: scales.take([0]),
    "last channel's": lambda scales: scales.take([-1]),
    "largest": np.max,
    "smallest": np.min,
}
#: Families whose operators share a kernel, which an argument tells what to compute.
_ALIKE = ("elementwise", "reduction")
_IDENTITY = ActivationDescriptor("Linear")
_WEIGHT_ORDERS: dict[int, list[Shape]] = {
    2: [(1, 0)],
    4: [(0, 3, 1, 2), (0, 2, 3, 1), (0, 2, 1, 3)],
}


@final
@dataclass(frozen=True)
class Hypothesis:
    #: Hypotheses of one family say the same thing, so only the best of them is given.
    family: str
    sentence: str
    step: Step


def hypotheses(step: Step, inputs: Inputs) -> Iterator[Hypothesis]:
    """Those that have no number to be fitted, the likeliest first."""
    yield from _activations(step)
    yield from _descriptors(step)
    yield from _operands(step)
    yield from _quantization(step, inputs)
    yield from _unconverted(step, step.outputs[0].info)
    yield from _storing(step, step.outputs[-1].info)
    yield from _layouts(step)
    yield from _half_sums(step, inputs)


def with_input(step: Step, changes: dict[int, Change]) -> Step:
    def before(inputs: Inputs) -> Inputs:
        return [x.map(changes[i]) if x and i in changes else x for i, x in enumerate(inputs)]

    return replace(step, before=before)


def with_result(step: Step, change: Change) -> Step:
    return replace(step, after=lambda estimate: estimate.map(change))


def input_names(step: Step) -> list[str]:
    return step.operator.input_names(len(step.layer.inputs))


def _activations(step: Step) -> Iterator[Hypothesis]:
    if step.activation:
        for name, wrong in _CLAMPS.items():
            verb = "is wrong" if wrong else "is ignored"
            sentence = f"the fused activation {verb}: the layer applies {name}"
            yield Hypothesis("activation", sentence, replace(step, activation=wrong))
    elif isinstance(step.descriptor, ActivationDescriptor):
        sentence = "the activation is ignored: its input passes through unchanged"
        yield Hypothesis("activation", sentence, replace(step, descriptor=_IDENTITY))
        for name, wrong in list(_CLAMPS.items())[1:]:
            sentence = f"the activation is wrong: the layer applies {name}"
            yield Hypothesis("activation", sentence, replace(step, descriptor=wrong))
    elif hasattr(step.descriptor, "activation") or step.operator.kind is Kind.SUM:
        for name, wrong in list(_CLAMPS.items())[1:]:
            sentence = f"it applies {name}, a fused activation that the model does not have"
            yield Hypothesis("activation", sentence, replace(step, activation=wrong))


def _descriptors(step: Step) -> Iterator[Hypothesis]:
    right, infos = step.descriptor, step.layer.input_infos
    rank = max((info.rank for info in infos[:1] if info), default=0)
    for name, sentence, changed in variations(right, rank):
        if isinstance(right, ActivationDescriptor):
            name, sentence = "activation", f"the activation's {sentence}"
        variants = [changed]
        if isinstance(right, Window) and name != "layout":
            with suppress(Error, ValueError):
                variants += refitted(changed, right, *_window(step))
        if isinstance(right, StridedSliceDescriptor) and infos[0] and name in ("begin", "stride"):
            with suppress(ValueError):
                variants.append(resliced(changed, right, infos[0].shape))
        for variant in dict.fromkeys(variants):
            yield Hypothesis(name, sentence, replace(step, descriptor=variant))
    if getattr(right, "algorithm", None) is PoolingAlgorithm.MAX:
        yield from _padded_with(step, 0, "the padding takes part in the maximum, as 0")


def _window(step: Step) -> tuple[Any, Any]:
    """The sizes of the kernel and of the image."""
    image, *others = (info.shape for info in step.layer.input_infos if info)
    of_weights = others and _weights_layout(step).dimensions(others[0])[1]
    return getattr(step.descriptor, "size", of_weights), step.descriptor.layout.dimensions(image)[1]


def _weights_layout(step: Step) -> DataLayout:
    return DataLayout.NHWC if step.operator.name.startswith("Depthwise") else step.descriptor.layout


def _operands(step: Step) -> Iterator[Hypothesis]:
    names, infos = input_names(step), step.layer.input_infos
    for index, slot in enumerate(step.layer.inputs):
        if slot:
            yield from _operand(step, index, names[index], slot)
    if len(infos) == 2 and "weights" not in names:
        swapped = replace(step, before=lambda inputs: inputs[::-1])
        yield Hypothesis("operands", "its two inputs are swapped", swapped)
    for other in OPERATORS.values() if step.operator.family in _ALIKE else ():
        is_sibling = other.descriptor is step.operator.descriptor and other is not step.operator
        if is_sibling and other.family == step.operator.family:
            sentence = f"it computes {other.name} in place of {step.operator.name}"
            yield Hypothesis(OPERATOR, sentence, replace(step, operator=other))


def _operand(step: Step, index: int, name: str, slot: Slot) -> Iterator[Hypothesis]:
    def changed(family: str, sentence: str, change: Change) -> Hypothesis:
        return Hypothesis(family, sentence, with_input(step, {index: change}))

    is_constant, is_term = slot.layer.data is not None, step.operator.name == "Addition"
    if is_constant and is_term:  # as after ONNX's MatMul
        name = "constant bias"
    if name.endswith("bias") or name == "beta":
        yield changed(BIAS, f"the {name} is missing", np.zeros_like)
        yield changed(BIAS, f"the {name} is added twice", lambda x: 2 * x)
    elif name.startswith("offset"):  # a zero point that comes as a tensor
        yield changed(ZERO_POINT, f"the zero point in its input {name} is ignored", np.zeros_like)
    elif is_term:
        yield changed("operands", f"its {name} is ignored", np.zeros_like)
    is_per_channel = 1 < slot.info.size == max(slot.info.shape, default=1)
    if is_constant and is_per_channel and slot.info.domain in Domain.REAL:
        sentence = f"one value of its {name}, the first, is used for every channel"
        yield changed("broadcast", sentence, lambda x: np.full_like(x, x.flat[0]))


def _quantization(step: Step, inputs: Inputs) -> Iterator[Hypothesis]:
    infos = {i: info for i, info in enumerate(step.layer.input_infos) if info and info.quantization}
    per_axis = {
        i: s for i, info in infos.items() if (s := step_of(info)) is not None and s.size > 1
    }
    target = step_of(step.outputs[-1].info)
    for which, pick in _SCALES.items():
        sentence = f"one scale, the {which}, is used for every channel"
        if target is not None and target.size > 1:
            yield Hypothesis("scales", sentence, with_result(step, _times(target / pick(target))))
        changes = {i: _times(pick(s) / np.where(s, s, 1)) for i, s in per_axis.items()}
        for count in range(len(changes), 0, -1):  # the bias follows the weights, or does not
            yield Hypothesis(
                "scales", sentence, with_input(step, dict(list(changes.items())[:count]))
            )
    for index, info in infos.items():
        if (zero := stored_zero(info)).any():
            sentence = f"the zero point of its {input_names(step)[index]} is ignored"
            yield Hypothesis(
                f"{ZERO_POINT} {index}", sentence, with_input(step, {index: _plus(-zero)})
            )
            if index == 0:
                sentence = "the padding holds a stored 0 where it should hold the zero point"
                yield from _padded_with(step, float(zero.flat[0]), sentence)


def _unconverted(step: Step, target: TensorInfo) -> Iterator[Hypothesis]:
    """A kernel that moves or picks values may copy bytes between tensors of other scales."""
    size = step_of(target)
    if size is None or step.operator.kind not in (Kind.MOVE, Kind.POINTWISE):
        return

    def copied(x: Array, info: TensorInfo) -> Array:
        return np.asarray((x - stored_zero(info)) / step_of(info) * size + stored_zero(target))

    changes: dict[int, Change] = {
        index: partial(copied, info=info)
        for index, info in enumerate(step.layer.input_infos)
        if info and info.quantization not in (None, target.quantization)
    }
    if changes:
        sentence = "it does not requantize: stored values are copied to another scale or zero point"
        yield Hypothesis(f"{ZERO_POINT} and scale", sentence, with_input(step, changes))


def _padded_with(step: Step, value: float, sentence: str) -> Iterator[Hypothesis]:
    descriptor = step.descriptor
    if isinstance(descriptor, Window) and np.any(descriptor.padding):
        amounts = [(0, 0), *descriptor.padding]
        amounts.insert(1 if descriptor.layout is DataLayout.NCHW else len(amounts), (0, 0))
        padded = with_input(step, {0: lambda x: np.pad(x, amounts, constant_values=value)})
        unpadded = replace(descriptor, padding=((0, 0),) * len(descriptor.padding))
        yield Hypothesis("padding", sentence, replace(padded, descriptor=unpadded))
    elif hasattr(descriptor, "padding") and hasattr(descriptor, "value"):
        yield Hypothesis(
            "value", sentence, replace(step, descriptor=replace(descriptor, value=value))
        )


def _storing(step: Step, info: TensorInfo) -> Iterator[Hypothesis]:
    """Wrong ways to round a result, or to fit it into its type."""
    if info.dtype.is_float:
        held = with_result(step, lambda y: np.clip(y, -FLOAT16_MAX, FLOAT16_MAX))
        yield Hypothesis("float16", "it overflows float16, and stops at 65,504", held)
    if info.quantization is None:
        return
    scale, offset = (x.astype(np.float32) for x in info.quantization.arrays(info.rank))
    low, high = info.dtype.limits

    def in_steps(change: Change, slack: float = 0) -> Callable[[Estimate], Estimate]:
        """`change` takes stored numbers that are not yet rounded."""

        def apply(estimate: Estimate) -> Estimate:
            bounds = estimate.bounds and widened(estimate.bounds, scale * slack)
            roomy = replace(estimate, bounds=bounds)
            return roomy.map(lambda y: (change(y / scale + offset) - offset) * scale)

        return apply

    nearest = "where it should round to nearest"
    rules: dict[str, Change] = {
        f"it truncates toward zero {nearest}": lambda q: np.trunc(q - offset) + offset,
        f"it truncates downward (floor) {nearest}": np.floor,
        f"it truncates toward zero, after adding the zero point, {nearest}": np.trunc,
        f"it rounds up (ceiling) {nearest}": np.ceil,
    }
    for sentence, rule in rules.items():
        for variant in (rule, partial(_from_whole, rule)):
            yield Hypothesis(ROUNDING, sentence, replace(step, last=in_steps(variant)))
    overflows: dict[str, Change] = {
        "out of range wrap around": lambda q: (np.rint(q) - low) % (high - low + 1) + low,
        "above its range wrap around": lambda q: (
            (np.rint(q).clip(low) - low) % (high - low + 1) + low
        ),
        "out of range become 0": lambda q: np.where((q < low - 1) | (q > high + 1), 0, q),
        "above its range become 0": lambda q: np.where(q > high + 1, 0, q),
    }
    for effect, overflow in overflows.items():
        sentence = f"it fails to saturate to {info.dtype}: results {effect}"
        yield Hypothesis(SATURATION, sentence, replace(step, last=in_steps(overflow, 0.5)))
        if step.activation:  # in a kernel that clamps only the stored result
            yield Hypothesis(SATURATION, sentence, replace(step, after=in_steps(overflow, 0.5)))
    if offset.any():
        shifted = replace(step, last=in_steps(lambda q: q - offset))
        yield Hypothesis("offset", "the zero point of its output is ignored", shifted)


def _from_whole(rule: Change, steps: Array) -> Array:
    """An integer kernel gets a whole number exactly, where float32 may fall just short of it."""
    return rule(np.where(np.abs(steps - np.rint(steps)) < 1e-3, np.rint(steps), steps))


def _layouts(step: Step) -> Iterator[Hypothesis]:
    infos, names = step.layer.input_infos, input_names(step)
    is_nchw = getattr(step.descriptor, "layout", None) is DataLayout.NCHW
    for order in (_channels_first, _channels_last):
        pair = ("NHWC", "NCHW") if is_nchw or order is _channels_last else ("NCHW", "NHWC")
        mistake = "in the wrong layout: as {}, not {}".format(*pair)
        rank = step.outputs[-1].info.rank
        written = rank > 2 and with_result(step, _written_as(order(rank)))
        if written:
            yield Hypothesis("layout", f"it writes its output {mistake}", written)
        if infos and infos[0] and infos[0].rank > 2:
            axes = order(infos[0].rank)
            reading = {0: _read_as(axes)}
            for misread in (reading, {0: _written_as(axes)}):
                yield Hypothesis(
                    "layout", f"it reads its input {mistake}", with_input(step, misread)
                )
            if written:
                yield Hypothesis("layout", f"it runs {mistake}", with_input(written, reading))
    if "weights" in names and (weights := infos[index := names.index("weights")]):
        for axes, mix in product(_WEIGHT_ORDERS.get(weights.rank, ()), (_read_as, _written_as)):
            mixed = with_input(step, {index: mix(axes)})
            yield Hypothesis("layout", "it reads its weights in the wrong layout", mixed)
        if isinstance(step.descriptor, Window):
            space = _weights_layout(step).dimensions(tuple(range(weights.rank)))[1]
            flipped = with_input(step, {index: lambda x: np.flip(x, space)})
            yield Hypothesis("layout", "it reads its weights flipped in space", flipped)


def _channels_first(rank: int) -> Shape:
    return (0, rank - 1, *range(1, rank - 1))


def _channels_last(rank: int) -> Shape:
    return (0, *range(2, rank), 1)


def _written_as(axes: Shape) -> Change:
    return lambda y: y.transpose(axes).reshape(y.shape) if y.ndim == len(axes) else y


def _read_as(axes: Shape) -> Change:
    return lambda x: x.reshape([x.shape[axis] for axis in axes]).transpose(np.argsort(axes))


def _half_sums(step: Step, inputs: Inputs) -> Iterator[Hypothesis]:
    info = step.outputs[0].info
    if step.operator.kind is Kind.SUM and info.domain is Domain.FLOAT:
        # Round numbers, such as a stall gives, do not show that a run was in float16.
        is_half = step.precision is DataType.FLOAT16 or all(
            fits_float16(x.values) for x in inputs if x
        )
        sums = summed_in_float16(step, inputs) if is_half else None
        if sums is not None:
            sentence = (
                "its sum stalls in float16, where the running total grows too large for the terms "
                "to move it; keep the layer in float32"
            )
            room = widened((sums, sums), np.abs(sums) * 2.0**-8)
            stalled = replace(step, after=lambda _: Estimate(sums, bounds=room))
            yield Hypothesis("float16", sentence, stalled)


def _times(factor: Array) -> Change:
    return lambda x: x * factor


def _plus(term: Array) -> Change:
    return lambda x: x + term
