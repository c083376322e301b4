"""Faults in how numbers are held: scales, zero points, rounding, saturation and float16."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from armdebug.compare.explain.float16 import summed_in_float16
from armdebug.compare.explain.hypotheses.hypothesis import (
    ROUNDING,
    SATURATION,
    ZERO_POINT,
    Change,
    Hypothesis,
    input_names,
    padded_with,
    with_input,
    with_result,
)
from armdebug.compare.replay.estimate import Estimate, widened
from armdebug.compare.replay.operation import Inputs, Operation
from armdebug.compare.replay.precision import FLOAT16_MAX, fits_float16, step_of, stored_zero
from workloads.ops import Kind
from workloads.tensor import Array, DataType, Domain, TensorInfo

_SCALES: dict[str, Change] = {
    "first channel's": lambda scales: scales.take([0]),
    "last channel's": lambda scales: scales.take([-1]),
    "largest": np.max,
    "smallest": np.min,
}


def scales_and_zero_points(operation: Operation) -> Iterator[Hypothesis]:
    infos = {
        i: info for i, info in enumerate(operation.layer.input_infos) if info and info.quantization
    }
    per_axis = {
        i: s for i, info in infos.items() if (s := step_of(info)) is not None and s.size > 1
    }
    target = step_of(operation.outputs[-1].info)
    for which, pick in _SCALES.items():
        sentence = f"one scale, the {which}, is used for every channel"
        if target is not None and target.size > 1:
            yield Hypothesis(
                "scales", sentence, with_result(operation, _times(target / pick(target)))
            )
        changes = {i: _times(pick(s) / np.where(s, s, 1)) for i, s in per_axis.items()}
        for count in range(len(changes), 0, -1):  # the bias follows the weights, or does not
            yield Hypothesis(
                "scales", sentence, with_input(operation, dict(list(changes.items())[:count]))
            )
    for index, info in infos.items():
        if (zero := stored_zero(info)).any():
            sentence = f"the zero point of its {input_names(operation)[index]} is ignored"
            yield Hypothesis(
                f"{ZERO_POINT} {index}", sentence, with_input(operation, {index: _plus(-zero)})
            )
            if index == 0:
                sentence = "the padding holds a stored 0 where it should hold the zero point"
                yield from padded_with(operation, float(zero.flat[0]), sentence)


def unconverted(operation: Operation, target: TensorInfo) -> Iterator[Hypothesis]:
    """A kernel that moves or picks values may copy bytes between tensors of other scales."""
    size = step_of(target)
    if size is None or operation.operator.kind not in (Kind.MOVE, Kind.POINTWISE):
        return

    def copied(x: Array, info: TensorInfo) -> Array:
        return np.asarray((x - stored_zero(info)) / step_of(info) * size + stored_zero(target))

    changes: dict[int, Change] = {
        index: partial(copied, info=info)
        for index, info in enumerate(operation.layer.input_infos)
        if info and info.quantization not in (None, target.quantization)
    }
    if changes:
        sentence = "it does not requantize: stored values are copied to another scale or zero point"
        yield Hypothesis(f"{ZERO_POINT} and scale", sentence, with_input(operation, changes))


def storing(operation: Operation, info: TensorInfo) -> Iterator[Hypothesis]:
    """Wrong ways to round a result, or to fit it into its type."""
    if info.dtype.is_float:
        held = with_result(operation, lambda y: np.clip(y, -FLOAT16_MAX, FLOAT16_MAX))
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
            yield Hypothesis(ROUNDING, sentence, replace(operation, last=in_steps(variant)))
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
        yield Hypothesis(SATURATION, sentence, replace(operation, last=in_steps(overflow, 0.5)))
        if operation.activation:  # in a kernel that clamps only the stored result
            yield Hypothesis(
                SATURATION, sentence, replace(operation, after=in_steps(overflow, 0.5))
            )
    if offset.any():
        shifted = replace(operation, last=in_steps(lambda q: q - offset))
        yield Hypothesis("offset", "the zero point of its output is ignored", shifted)


def _from_whole(rule: Change, operations: Array) -> Array:
    """An integer kernel gets a whole number exactly, where float32 may fall just short of it."""
    return rule(
        np.where(np.abs(operations - np.rint(operations)) < 1e-3, np.rint(operations), operations)
    )


def half_sums(operation: Operation, inputs: Inputs) -> Iterator[Hypothesis]:
    info = operation.outputs[0].info
    if operation.operator.kind is Kind.SUM and info.domain is Domain.FLOAT:
        # Round numbers, such as a stall gives, do not show that a run was in float16.
        is_half = operation.precision is DataType.FLOAT16 or all(
            fits_float16(x.values) for x in inputs if x
        )
        sums = summed_in_float16(operation, inputs) if is_half else None
        if sums is not None:
            sentence = (
                "its sum stalls in float16, where the running total grows too large for the terms "
                "to move it; keep the layer in float32"
            )
            room = widened((sums, sums), np.abs(sums) * 2.0**-8)
            stalled = replace(operation, after=lambda _: Estimate(sums, bounds=room))
            yield Hypothesis("float16", sentence, stalled)


def _times(factor: Array) -> Change:
    return lambda x: x * factor


def _plus(term: Array) -> Change:
    return lambda x: x + term
