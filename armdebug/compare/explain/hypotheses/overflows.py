"""Numbers that overflow or stall on the way to a result that fits."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from armdebug.compare.explain.causes import Cause, Overflow
from armdebug.compare.explain.hypotheses.quantization import wrapped
from armdebug.compare.explain.hypotheses.weights import channel_axis
from armdebug.compare.explain.suspect import Change, Hypothesis, Suspect
from armdebug.compare.replay.estimate import Estimate, saturated, widened
from armdebug.compare.replay.precision import (
    FLOAT16_MAX,
    fits_float16,
    is_finite,
    step_of,
    stored_zero,
    to_float16,
)
from workloads.ops import Kind, Trait
from workloads.ops.formulas import formulas
from workloads.tensor import Array, DataType

#: Adding terms one by one needs them all in memory: this many take 256 MB.
_MOST_TERMS = 1 << 26
_ACCUMULATORS: tuple[tuple[Overflow, str, Callable[..., Array]], ...] = (
    (Overflow.WRAPPED_SUM, "int16", wrapped),
    (Overflow.WRAPPED_SUM, "uint16", wrapped),
    (Overflow.WRAPPED_SUM, "int32", wrapped),
    (Overflow.SATURATED_SUM, "int16", np.clip),
    (Overflow.SATURATED_SUM, "int32", np.clip),
)


def in_floats(suspect: Suspect) -> Iterator[Hypothesis]:
    x, symptom = next(iter(suspect.inputs), None), suspect.symptom
    if x is None or not suspect.output.dtype.is_float:
        return
    cause = Cause(Overflow.RESULT_CLAMPED, used=DataType.FLOAT16)
    yield suspect.if_result(cause, lambda y: np.clip(y, -FLOAT16_MAX, FLOAT16_MAX))
    hypotheses = list(_of_formulas(suspect, DataType.FLOAT32))
    # Round numbers, such as an overflow or a stall gives, do not show that a run was in float16.
    if suspect.operation.precision is DataType.FLOAT16 or (
        symptom and fits_float16(symptom.actual)
    ):
        hypotheses += [*_of_formulas(suspect, DataType.FLOAT16), *_of_sums(suspect, x)]
    yield from hypotheses


def in_integers(suspect: Suspect) -> Iterator[Hypothesis]:
    steps = [step_of(info) for info in suspect.infos[:2]]
    if not steps or steps[0] is None or suspect.output.quantization is None:
        return
    if suspect.has(Trait.SUBTRACTS_MAXIMUM) and (source := suspect.infos[0]):
        reach = steps[0].item() * 2 ** (8 * source.dtype.numpy.itemsize - 1)
        axis, cause = suspect.descriptor.axis, Cause(Overflow.DIFFERENCE, used=source.dtype)
        yield suspect.if_inputs(
            cause, {0: lambda x: np.fmax(x, x.max(axis, keepdims=True) - reach)}
        )
    if suspect.has(Trait.REDUCES) and suspect.has(Trait.ADDS):
        cause = Cause(Overflow.PARTIAL_RESULTS, used=suspect.output.dtype)
        axes = suspect.descriptor.axes_of(suspect.infos[0])
        for order in dict.fromkeys((axes, axes[::-1])) if len(axes) > 1 else ():
            yield _giving(suspect, cause, _by_axes(suspect, order))
    if suspect.has(Trait.MULTIPLIES) and steps[1] is not None:
        unit = steps[0].item() * _per_channel(suspect, steps[1])
        bias = next(iter(suspect.inputs[2:]), None)
        starts = [np.zeros(())] if bias is None else [np.zeros(()), _per_channel(suspect, bias)]
    elif suspect.operator.kind is Kind.SUM and (source := suspect.infos[0]):
        unit, terms = steps[0].ravel()[0] / term_count(suspect), source.size / suspect.output.size
        zero = stored_zero(source).ravel()[0]  # a sum of stored numbers starts from this
        starts = [np.zeros(()), zero if suspect.has(Trait.AVERAGES) else zero * terms]
    else:
        return
    for (mistake, dtype, hold), start in product(_ACCUMULATORS, starts):
        change = partial(_accumulated, partial(_within, hold, np.iinfo(dtype)), unit, start)
        yield suspect.if_result(Cause(mistake, used=dtype), change)


def _within(hold: Callable[..., Array], limits: "np.iinfo[Any]", sums: Array) -> Array:
    return hold(np.rint(sums), limits.min, limits.max)


def _accumulated(hold: Change, unit: Array, start: Array, y: Array) -> Array:
    """The result if `hold` changes the integer sum, which counts `unit`s from `start`."""
    return np.asarray(hold((y - start) / unit) * unit + start, np.float32)


def _per_channel(suspect: Suspect, values: Array) -> Array:
    """A value for each output channel, shaped to broadcast over the output."""
    after = suspect.output.rank - 2 if channel_axis(suspect) == 1 else 0
    return values.reshape(-1, *[1] * after)


def _by_axes(suspect: Suspect, axes: tuple[int, ...]) -> Array:
    """A reduction of one axis after another, whose partial results are held as the output is."""
    x, fold = suspect.inputs[0], np.mean if suspect.has(Trait.AVERAGES) else np.sum
    assert x is not None
    for axis in axes:
        x = saturated(fold(x, axis, keepdims=True), suspect.output.with_shape(()))
    return x.reshape(suspect.output.shape)


def _giving(suspect: Suspect, cause: Cause, values: Array) -> Hypothesis:
    """The layer gives these values, with the tolerance that the right ones have."""
    right = suspect.result_of(suspect.inputs)
    return suspect.if_result(cause, lambda y: y - right + values)


def _of_formulas(suspect: Suspect, dtype: DataType) -> Iterator[Hypothesis]:
    for intermediate, formula in formulas(suspect.operator, suspect.descriptor):
        inputs = [x if x is None else x.astype(np.float64) for x in suspect.inputs]
        values = formula(partial(_held, dtype), suspect.descriptor, *inputs)
        if values.size == suspect.output.size:
            is_spoiled = values != formula(np.asarray, suspect.descriptor, *inputs)
            cause = Cause(Overflow[intermediate.name], used=dtype)
            yield _spoiled(suspect, cause, values, is_spoiled | ~np.isfinite(values))


def _of_sums(suspect: Suspect, x: Array) -> Iterator[Hypothesis]:
    cause, count = Cause(Overflow.SUM, used=DataType.FLOAT16), term_count(suspect)
    if (sums := _summed_in_float16(suspect, x)) is not None and not is_finite(sums):
        yield _spoiled(suspect, cause, sums, ~np.isfinite(sums))
    elif sums is not None:
        # Another order of adding ends a few roundings of float16 away.
        stalled = Estimate(sums, bounds=widened((sums, sums), np.abs(sums) * 2.0**-8))
        yield suspect.if_run_with(
            replace(cause, mistake=Overflow.STALLED_SUM), after=lambda _: stalled
        )
    if count > 1:  # summed in lanes or pairs, an average does not stall before it overflows
        yield suspect.if_result(cause, lambda y: _held(DataType.FLOAT16, y * count) / count)


def term_count(suspect: Suspect) -> int:
    """What an average divides its sum by, and 1 for any other layer."""
    source = suspect.infos[0]
    if source is None or not suspect.has(Trait.AVERAGES):
        return 1
    if suspect.has(Trait.SLIDES):
        return int(math.prod(suspect.descriptor.size))
    return source.size // suspect.output.size


def _held(dtype: DataType, values: Array) -> Array:
    """The values as they are, but Inf where they overflow this type and 0 where they vanish."""
    narrow = values.astype(dtype.numpy)
    return np.where(np.isinf(narrow) | (narrow == 0), narrow, values)


def _spoiled(suspect: Suspect, cause: Cause, values: Array, is_spoiled: Array) -> Hypothesis:
    """The layer gives `values` where `is_spoiled`, and is right elsewhere."""
    shape, symptom = suspect.output.shape, suspect.symptom
    values, is_spoiled = values.reshape(shape).astype(np.float32), is_spoiled.reshape(shape)
    hypothesis = suspect.if_result(cause, lambda y: np.where(is_spoiled, values, y))
    if symptom is None or is_finite(symptom.actual):
        return hypothesis
    # Where NaN and Inf lie is proof enough. Numbers near an overflow depend on a kernel's details.
    return replace(hypothesis, covers=~np.isfinite(symptom.actual) | ~np.isfinite(values))


def _summed_in_float16(suspect: Suspect, x: Array) -> Array | None:
    """The result if the terms are added one by one in float16, for layers that have long sums."""
    others = [given for given in suspect.inputs[1:] if given is not None]
    shape, descriptor = suspect.output.shape, suspect.descriptor
    if suspect.has(Trait.REDUCES) and suspect.has(Trait.ADDS):
        axes = descriptor.axes_of(suspect.infos[0])
    elif suspect.has(Trait.AVERAGES) and _is_global(suspect, x):
        axes = descriptor.layout.dimensions(tuple(range(x.ndim)))[1]
    elif suspect.has(Trait.DENSE) and x.size * len(others[0]) <= _MOST_TERMS:
        x, axes = x.reshape(-1, 1, others[0].shape[1]) * others[0], (2,)
    else:
        return None
    terms = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(*shape, -1)
    sums = np.add.accumulate(terms.astype(np.float16), -1)[..., -1].astype(np.float32)
    return to_float16(sums / term_count(suspect) + sum(others[1:]))


def _is_global(suspect: Suspect, x: Array) -> bool:
    """Whether a window covers the whole image, and nothing more."""
    descriptor = suspect.descriptor
    is_whole = descriptor.size == descriptor.layout.dimensions(x.shape)[1]
    return is_whole and not np.any(descriptor.padding)
