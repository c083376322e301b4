"""Hypotheses with a number in them, such as a gain, and finding that number."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from armdebug.compare.explain.hypotheses.hypothesis import (
    ZERO_POINT,
    Change,
    Hypothesis,
    input_names,
    with_input,
)
from armdebug.compare.explain.hypotheses.variations import describe
from armdebug.compare.replay.allowances import DOUBLE_ROUNDING, finite_mean
from armdebug.compare.replay.estimate import Estimate, widened
from armdebug.compare.replay.operation import Operation
from armdebug.compare.replay.precision import PRINTED, step_of
from workloads.ops import Kind
from workloads.ops.activation import ActivationDescriptor
from workloads.tensor import Array, Domain

#: Makes a change to a result: as it is computed, once activated, or as it was stored.
_Stage = Callable[[Change], Operation]

_ITERATIONS, _LEAST_PROGRESS = 10, 1e-3
_DAMPING = np.array([1, 1 / 2, 1 / 8])
_SHIFTS = tuple(sign * size for size in (1, 2, 3, 4, 5, 6, 8, 16) for sign in (1, -1))
_FACTORS = (0.125, 0.25, 0.5, 2, 4)
_LEAST_GAIN = 1 / 64  # a smaller one says no more than that the output is gone


@dataclass(frozen=True)
class Family:
    """`make(start)` changes nothing. `stride` is a change that shows through rounding."""

    make: Callable[[float], Hypothesis | None]
    start: float
    stride: float
    is_integer: bool = False
    #: Other values to set out from, where the layer may be flat around `start`.
    others: tuple[float, ...] = ()


def families(operation: Operation, spread: float) -> Iterator[Family]:
    """`spread` is about how large the errors are."""
    info = operation.outputs[-1].info
    if info.domain not in Domain.REAL:
        return
    if isinstance(operation.activation, ActivationDescriptor) and operation.activation.a:
        bound = operation.activation.a
        others = tuple(bound * factor for factor in _FACTORS)
        yield Family(partial(_fused_bound, operation), bound, -bound / 32, others=others)
    for field in fields(operation.descriptor):
        value = getattr(operation.descriptor, field.name)
        if (isinstance(value, float) or field.name == "value") and np.isfinite(value):
            others = tuple(value * factor for factor in _FACTORS if value)
            make = partial(_parameter, operation, field.name)
            yield Family(make, value, -value / 32 or spread, others=others)
    size = step_of(info)
    for stage in [_computed, *[_activated] * bool(operation.activation), _stored]:
        changed = partial(stage, operation)
        if size is not None and size.size == 1:
            yield Family(partial(_zero_point, changed, size.item()), 0, 2, is_integer=True)
        yield Family(partial(_offset, changed), 0, spread)
        yield Family(partial(_gain, changed, size is not None), 1, 1 / 16)
    for index, source in enumerate(operation.layer.input_infos[:3]):
        if source is None or source.domain not in Domain.REAL:
            continue
        if (size := step_of(source)) is not None and input_names(operation)[index] != "bias":
            make = partial(_input_zero_point, operation, index, size)
            yield Family(make, 0, 1, is_integer=True, others=_SHIFTS)
        if (index, operation.operator.kind) != (
            1,
            Kind.SUM,
        ):  # a gain on weights is one on the input
            yield Family(partial(_input_gain, operation, index), 1, 1 / 16)


def fit(family: Family, residual: Callable[[Operation], Array]) -> Hypothesis | None:
    """Least squares, by Gauss and Newton. `residual` is the dump less the replay of a step."""

    def at(value: float) -> Array | None:
        hypothesis = family.make(float(value))
        return hypothesis and residual(hypothesis.operation)

    tried = {value: at(value) for value in (family.start, *family.others)}
    value, left = min(tried.items(), key=lambda x: np.inf if x[1] is None else x[1] @ x[1])
    stride = family.stride
    for _ in range(_ITERATIONS):
        moved = at(value + stride)
        if left is None or moved is None or not (slope := left - moved).any():
            break
        share = float(slope @ left) / float(slope @ slope)
        if share * float(slope @ left) < _LEAST_PROGRESS * float(left @ left):
            break
        # A clamp bends the line, so a whole step may go too far.
        steps = ((change, at(value + change)) for change in stride * share * _DAMPING)
        better = next((x for x in steps if x[1] is not None and x[1] @ x[1] < left @ left), None)
        if better is None:
            break
        # Looking back along the way taken keeps clear of a clamp's plateau.
        change, left = better
        value, stride = (
            value + change,
            np.copysign(np.clip(abs(change), abs(stride) / 4, abs(stride)), -change),
        )
    value = round(value) if family.is_integer else value
    return None if value == family.start else family.make(float(value))


def _computed(operation: Operation, change: Change) -> Operation:
    return replace(operation, after=partial(_roughly, change))


def _activated(operation: Operation, change: Change) -> Operation:
    return replace(operation, last=partial(_roughly, change))


def _stored(operation: Operation, change: Change) -> Operation:
    info = operation.outputs[-1].info

    def last(estimate: Estimate) -> Estimate:
        result, size = estimate.stored(info, operation.precision), step_of(info)
        if not estimate.bounds:
            return result.map(change)
        result = _roughly(change, replace(result, bounds=result.bounds or (result.values,) * 2))
        assert result.bounds
        slack = np.abs(result.values) * PRINTED if size is None else size * DOUBLE_ROUNDING
        return replace(result, bounds=widened(result.bounds, slack))

    return replace(operation, last=last)


def _roughly(change: Change, estimate: Estimate) -> Estimate:
    """A number that is fitted to values of six digits is no more exact than they are."""
    result = estimate.map(change)
    bounds = result.bounds and widened(result.bounds, PRINTED * finite_mean(np.abs(result.values)))
    return replace(result, bounds=bounds)


def _gain(changed: _Stage, is_quantized: bool, gain: float) -> Hypothesis | None:
    if abs(gain) < _LEAST_GAIN:
        return None
    hint = ", as from a wrong scale" * is_quantized
    sentence = f"its output has a constant gain of {gain:.4g}{hint}"
    return Hypothesis("gain", sentence, changed(lambda y: y * gain))


def _offset(changed: _Stage, offset: float) -> Hypothesis:
    sentence = f"its output has a constant offset of {offset:+.4g}"
    return Hypothesis("offset", sentence, changed(lambda y: y + offset))


def _zero_point(changed: _Stage, size: float, steps: float) -> Hypothesis:
    sentence = f"the zero point of its output is wrong: a constant offset of {steps:+g} steps"
    return Hypothesis("offset", sentence, changed(lambda y: y + steps * size))


def _input_zero_point(operation: Operation, index: int, size: Array, steps: float) -> Hypothesis:
    sentence = f"the zero point of its {input_names(operation)[index]} is wrong by {steps:+g}"
    return Hypothesis(
        f"{ZERO_POINT} {index}",
        sentence,
        with_input(operation, {index: lambda x: x - steps * size}),
    )


def _input_gain(operation: Operation, index: int, gain: float) -> Hypothesis | None:
    if abs(gain) < _LEAST_GAIN:
        return None
    names = input_names(operation)
    name = "input or weights" if index == 0 and "weights" in names else names[index]
    sentence = f"there is a constant gain of {gain:.4g} on its {name}, as from a wrong scale"
    return Hypothesis("gain", sentence, with_input(operation, {index: lambda x: x * gain}))


def _parameter(operation: Operation, name: str, value: float) -> Hypothesis:
    sentence = describe(name, float(getattr(operation.descriptor, name)), value)
    if isinstance(operation.descriptor, ActivationDescriptor):
        sentence = f"the activation's parameter {sentence}"
    changed = replace(operation.descriptor, **{name: value})
    return Hypothesis(name, sentence, replace(operation, descriptor=changed))


def _fused_bound(operation: Operation, value: float) -> Hypothesis:
    assert operation.activation
    sentence = f"the fused activation's parameter {describe('a', operation.activation.a, value)}"
    return Hypothesis(
        "a", sentence, replace(operation, activation=replace(operation.activation, a=value))
    )
