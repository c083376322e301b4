"""Faults in how quantized numbers are held: scales, zero points, rounding and saturation."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np

from armdebug.compare.explain.causes import (
    Cause,
    Offset,
    Option,
    Rounding,
    Saturation,
    Scale,
    ZeroPoint,
)
from armdebug.compare.explain.hypotheses.options import padded
from armdebug.compare.explain.hypotheses.variations import MOST_PERMUTED
from armdebug.compare.explain.suspect import Change, Hypothesis, Suspect
from armdebug.compare.replay.estimate import Estimate, widened
from armdebug.compare.replay.precision import step_of, stored_zero
from workloads.ops import Kind, Trait
from workloads.tensor import Array, TensorInfo

_PICKS: dict[Scale, Change] = {
    Scale.FIRST: lambda scales: scales.take([0]),
    Scale.LAST: lambda scales: scales.take([-1]),
    Scale.LARGEST: np.max,
    Scale.SMALLEST: np.min,
}


def scales(suspect: Suspect) -> Iterator[Hypothesis]:
    """One scale is used where each channel has its own."""
    steps = enumerate(map(step_of, suspect.infos))
    per_channel = [(index, step) for index, step in steps if step is not None and step.size > 1]
    target = step_of(suspect.output)
    for mistake, pick in _PICKS.items():
        if target is not None and target.size > 1:
            yield suspect.if_result(Cause(mistake), partial(np.multiply, target / pick(target)))
        changes: list[tuple[int, Change]] = [
            (index, partial(np.multiply, pick(step) / np.where(step, step, 1)))
            for index, step in per_channel
        ]
        for count in range(len(changes), 0, -1):  # the bias follows the weights, or does not
            yield suspect.if_inputs(Cause(mistake), dict(changes[:count]))


def scales_along_another_axis(suspect: Suspect) -> Iterator[Hypothesis]:
    for index, info in enumerate(suspect.infos):
        if info and (step := step_of(info)) is not None and step.size > 1:
            for axis in range(info.rank):
                cause = Cause(Scale.WRONG_AXIS, suspect.names[index], axis)
                yield suspect.if_overrun(cause, {index: partial(_rescaled, step, axis)})


def borrowed_scales(suspect: Suspect) -> Iterator[Hypothesis]:
    """A kernel takes it that two of its tensors have one scale and zero point."""
    named = zip(suspect.names, suspect.infos, strict=True)
    sources = [(i, name, x) for i, (name, x) in enumerate(named) if x and _has_one_scale(x)]
    target = suspect.output
    for _, name, info in sources[:MOST_PERMUTED]:
        if _has_one_scale(target) and info.dtype is target.dtype:
            cause = Cause(Scale.OUTPUT_AS_INPUT, name)
            yield suspect.if_output(cause, partial(_copied, info, target))
    for (index, name, info), (_, other_name, other) in permutations(sources[:MOST_PERMUTED], 2):
        if info.dtype is other.dtype:
            cause = Cause(Scale.INPUT_AS_OTHER, name, other_name)
            yield suspect.if_inputs(cause, {index: partial(_copied, info, other)})


def padding_values(suspect: Suspect) -> Iterator[Hypothesis]:
    """A value to pad or fill with is real, but is taken as stored, or the other way round."""
    value, step = getattr(suspect.descriptor, "value", None), step_of(suspect.output)
    if value is None or step is None or step.size > 1:
        return
    step, zero = step.item(), stored_zero(suspect.output).item()
    yield suspect.if_options(Cause(Option.PADDING_STORED_ZERO, "value"), value=zero)
    for stored in dict.fromkeys((round(value), int(value))) if math.isfinite(value) else ():
        cause = Cause(Option.VALUE_UNQUANTIZED, "value", stored, float(value))
        yield suspect.if_options(cause, value=stored * step + zero)
    cause = Cause(Option.VALUE_QUANTIZED_TWICE, "value", right=float(value))
    yield suspect.if_options(cause, value=(value - zero) / step)


def zero_points(suspect: Suspect) -> Iterator[Hypothesis]:
    if suspect.operation.is_hybrid and (weights := suspect.inputs[1]) is not None:
        cause, depth = Cause(ZeroPoint.HYBRID_IGNORED, suspect.names[0]), weights.shape[-1]
        for length in (depth, -1):  # each row is quantized on its own, or each batch item
            yield suspect.if_inputs(cause, {0: partial(_without_zero_point, length)})
    for index, info in enumerate(suspect.infos):
        if info and info.quantization and (zero := stored_zero(info)).any():
            cause = Cause(ZeroPoint.IGNORED, suspect.names[index])
            yield suspect.if_inputs(cause, {index: partial(np.add, -zero)})
            if index == 0:
                cause, value = Cause(Option.PADDING_STORED_ZERO, "padding"), float(zero.flat[0])
                yield from padded(suspect, cause, constant_values=value)
                if suspect.has(Trait.PICKS) and not hasattr(suspect.descriptor, "value"):
                    # What it picks is moved there and back, so only the zeros that it adds change.
                    back = suspect.if_result(cause, partial(np.add, zero)).operation.after
                    yield suspect.if_inputs(cause, {0: partial(np.add, -zero)}, after=back)


def unconverted(suspect: Suspect) -> Iterator[Hypothesis]:
    """A kernel that moves or picks values may copy bytes between tensors of other scales."""
    target = suspect.output
    if target.quantization is None or suspect.operator.kind not in (Kind.MOVE, Kind.POINTWISE):
        return
    changes: dict[int, Change] = {
        index: partial(_copied, info, target)
        for index, info in enumerate(suspect.infos)
        if info and info.quantization not in (None, target.quantization)
    }
    if changes:
        yield suspect.if_inputs(Cause(ZeroPoint.NOT_REQUANTIZED), changes)


def storing(suspect: Suspect) -> Iterator[Hypothesis]:
    """Wrong ways to round a result, or to fit it into its type."""
    info = suspect.output
    if info.quantization is None:
        return
    offset = info.quantization.arrays(info.rank)[1].astype(np.float32)
    low, high = info.dtype.limits
    rules: dict[Rounding, Change] = {
        Rounding.TOWARD_ZERO: lambda q: np.trunc(q - offset) + offset,
        Rounding.DOWN: np.floor,
        Rounding.TOWARD_STORED_ZERO: np.trunc,
        Rounding.UP: np.ceil,
    }
    for rounding, rule in rules.items():
        for variant in (rule, partial(_from_whole, rule)):
            yield suspect.if_run_with(Cause(rounding), last=in_steps(info, variant))
    overflows: dict[Saturation, Change] = {
        Saturation.WRAPS: lambda q: wrapped(np.rint(q), low, high),
        Saturation.WRAPS_ABOVE: lambda q: wrapped(np.rint(q).clip(low), low, high),
        Saturation.ZEROES: lambda q: np.where((q < low - 1) | (q > high + 1), 0, q),
        Saturation.ZEROES_ABOVE: lambda q: np.where(q > high + 1, 0, q),
    }
    for saturation, overflow in overflows.items():
        cause, change = Cause(saturation, used=info.dtype), in_steps(info, overflow, slack=0.5)
        yield suspect.if_run_with(cause, last=change)
        if suspect.operation.activation:  # in a kernel that clamps only the stored result
            yield suspect.if_run_with(cause, after=change)
    if offset.any():
        shifted = in_steps(info, lambda q: q - offset)
        yield suspect.if_run_with(Cause(Offset.ZERO_POINT_IGNORED), last=shifted)


def in_steps(info: TensorInfo, change: Change, slack: float = 0) -> Callable[[Estimate], Estimate]:
    """`change` takes stored numbers that are not yet rounded, and may be `slack` steps off."""
    assert info.quantization
    scale, offset = (x.astype(np.float32) for x in info.quantization.arrays(info.rank))

    def apply(estimate: Estimate) -> Estimate:
        roomy = replace(
            estimate, bounds=estimate.bounds and widened(estimate.bounds, scale * slack)
        )
        return roomy.map(lambda y: (change(y / scale + offset) - offset) * scale)

    return apply


def wrapped(numbers: Array, low: int, high: int) -> Array:
    """The numbers as a type with these limits holds them, if it drops their upper bits."""
    return np.asarray(numbers - np.floor((numbers - low) / (high - low + 1.0)) * (high - low + 1.0))


def _rescaled(step: Array, axis: int, x: Array, beyond: float) -> Array:
    """The values, if their scales run along this axis, which may be longer than the right one."""
    size = x.shape[axis]
    wrong = np.append(step, np.full(size, beyond, np.float32))[:size]
    shape = [size if other == axis else 1 for other in range(x.ndim)]
    return np.asarray(x / np.where(step, step, 1) * wrong.reshape(shape))


def _has_one_scale(info: TensorInfo) -> bool:
    return info.quantization is not None and info.quantization.axis is None


def _copied(source: TensorInfo, target: TensorInfo, x: Array) -> Array:
    """What values come to stand for, if they are stored as in `source` and read as in `target`."""
    return np.asarray(
        (x - stored_zero(source)) / step_of(source) * step_of(target) + stored_zero(target)
    )


def _without_zero_point(length: int, x: Array) -> Array:
    """A float input that is quantized to int8 on the fly, and then read with no zero point."""
    rows = x.reshape(len(x), -1) if length < 0 else x.reshape(-1, length)
    low, high = rows.min(1, keepdims=True, initial=0), rows.max(1, keepdims=True, initial=0)
    step = np.fmax(high - low, 1e-30) / 255
    return np.asarray((rows + np.rint(-128 - low / step) * step).reshape(x.shape))


def _from_whole(rule: Change, steps: Array) -> Array:
    """An integer kernel gets a whole number exactly, where float32 may fall just short of it."""
    return rule(np.where(np.abs(steps - np.rint(steps)) < 1e-3, np.rint(steps), steps))
