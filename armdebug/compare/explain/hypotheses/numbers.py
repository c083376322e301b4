"""Faults with a number to be fitted: a gain, an offset, a zero point or a parameter."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from functools import partial

import numpy as np

from armdebug.compare.explain.causes import Activation, Cause, Gain, Offset, Option, ZeroPoint
from armdebug.compare.explain.fitting import Fit
from armdebug.compare.explain.suspect import Change, Hypothesis, Suspect
from armdebug.compare.replay.allowances import DOUBLE_ROUNDING, finite_mean
from armdebug.compare.replay.estimate import Estimate, widened
from armdebug.compare.replay.precision import PRINTED, step_of
from workloads.ops import Kind, Trait
from workloads.tensor import Array, Domain

#: Makes a change to a result: as it is computed, once activated, or as it was stored.
_Stage = Callable[[Cause, Change], Hypothesis]

_SHIFTS = tuple(sign * size for size in (1, 2, 4, 8, 16) for sign in (1, -1))
_FACTORS = (0.125, 0.25, 0.5, 2, 4)


def parameters(suspect: Suspect) -> Iterator[Fit]:
    activation = suspect.operation.activation
    if activation and activation.a:
        yield _fit_near(partial(_fused_bound, suspect), activation.a, 1)
    for field in fields(suspect.descriptor):
        value = getattr(suspect.descriptor, field.name)
        if isinstance(value, float) and np.isfinite(value):
            yield _fit_near(partial(_parameter, suspect, field.name), value, _spread(suspect))


def gains_and_offsets(suspect: Suspect) -> Iterator[Fit]:
    if suspect.output.domain not in Domain.REAL:
        return
    step = step_of(suspect.output)
    stages = (
        (_computed, _activated, _stored) if suspect.operation.activation else (_computed, _stored)
    )
    for stage in (partial(stage, suspect) for stage in stages):
        if step is not None and step.size == 1:
            yield Fit(partial(_zero_point, stage, step.item()), 0, 2, is_integer=True)
        if step is None or stage.func is not _stored:  # stored numbers move by whole steps
            yield Fit(partial(_offset, stage), 0, _spread(suspect))
        yield Fit(
            partial(_gain, stage, Gain.OUTPUT if step is None else Gain.OUTPUT_SCALE), 1, 1 / 16
        )
    for index, info in enumerate(suspect.infos[:3]):
        if info is None or info.domain not in Domain.REAL:
            continue
        if (step := step_of(info)) is not None and suspect.names[index] != "bias":
            make = partial(_input_zero_point, suspect, index, step)
            yield Fit(make, 0, 1, is_integer=True, others=_SHIFTS)
        if (index, suspect.operator.kind) != (1, Kind.SUM):  # a gain on weights is one on the input
            yield Fit(partial(_input_gain, suspect, index), 1, 1 / 16)


def _fit_near(make: Callable[[float], Hypothesis], value: float, stride_at_zero: float) -> Fit:
    others = tuple(value * factor for factor in _FACTORS if value)
    return Fit(make, value, -value / 32 or stride_at_zero, others=others)


def _spread(suspect: Suspect) -> float:
    """About how large the errors are."""
    symptom = suspect.symptom
    if symptom and len(symptom.sample):
        return float(np.median(np.abs(symptom.errors[symptom.sample])))
    return 1.0


def _computed(suspect: Suspect, cause: Cause, change: Change) -> Hypothesis:
    return suspect.if_run_with(cause, after=partial(_roughly, change))


def _activated(suspect: Suspect, cause: Cause, change: Change) -> Hypothesis:
    return suspect.if_run_with(cause, last=partial(_roughly, change))


def _stored(suspect: Suspect, cause: Cause, change: Change) -> Hypothesis:
    def last(estimate: Estimate) -> Estimate:
        result = estimate.stored(suspect.output, suspect.operation.precision)
        if not estimate.bounds:
            return result.map(change)
        result = _roughly(change, replace(result, bounds=result.bounds or (result.values,) * 2))
        assert result.bounds
        step = step_of(suspect.output)
        slack = np.abs(result.values) * PRINTED if step is None else step * DOUBLE_ROUNDING
        return replace(result, bounds=widened(result.bounds, slack))

    return suspect.if_run_with(cause, last=last)


def _roughly(change: Change, estimate: Estimate) -> Estimate:
    """A number that is fitted to values of six digits is no more exact than they are."""
    result = estimate.map(change)
    bounds = result.bounds and widened(result.bounds, PRINTED * finite_mean(np.abs(result.values)))
    return replace(result, bounds=bounds)


def _gain(stage: _Stage, mistake: Gain, gain: float) -> Hypothesis:
    return stage(Cause(mistake, used=gain), lambda y: y * gain)


def _offset(stage: _Stage, offset: float) -> Hypothesis:
    return stage(Cause(Offset.CONSTANT, used=offset), lambda y: y + offset)


def _zero_point(stage: _Stage, step: float, steps: float) -> Hypothesis:
    return stage(Cause(Offset.ZERO_POINT_WRONG, used=steps), lambda y: y + steps * step)


def _input_zero_point(suspect: Suspect, index: int, step: Array, steps: float) -> Hypothesis:
    cause = Cause(ZeroPoint.WRONG, suspect.names[index], steps)
    return suspect.if_inputs(cause, {index: lambda x: x - steps * step})


def _input_gain(suspect: Suspect, index: int, gain: float) -> Hypothesis:
    mistake = Gain.INPUT_OR_WEIGHTS if index == 0 and "weights" in suspect.names else Gain.INPUT
    cause = Cause(mistake, suspect.names[index], gain)
    return suspect.if_inputs(cause, {index: lambda x: x * gain})


def _parameter(suspect: Suspect, name: str, value: float) -> Hypothesis:
    mistake = Activation.PARAMETER if suspect.has(Trait.ACTIVATES) else Option.WRONG
    cause = Cause(mistake, name, value, getattr(suspect.descriptor, name))
    return suspect.if_options(cause, **{name: value})


def _fused_bound(suspect: Suspect, value: float) -> Hypothesis:
    right = suspect.operation.activation
    assert right
    cause = Cause(Activation.FUSED_PARAMETER, "a", value, right.a)
    return suspect.if_run_with(cause, activation=replace(right, a=value))
