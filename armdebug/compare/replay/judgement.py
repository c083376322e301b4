"""Whether one dumped tensor is what a correct layer could have made."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from armdebug.compare.findings import Unjudged
from armdebug.compare.metrics import measure, no_error
from armdebug.compare.replay.allowances import (
    DOUBLE_ROUNDING,
    can_wrap,
    is_approximated,
    is_undefined,
)
from armdebug.compare.replay.estimate import Estimate, allowed, rounded, saturated, widened
from armdebug.compare.replay.precision import (
    PRINTED,
    UNIT,
    alike,
    is_finite,
    prints_as,
    step_of,
    stored_zero,
)
from armdebug.compare.replay.replay import Replay
from armdebug.compare.report import Metrics, Status
from workloads.ops import Kind
from workloads.ops.reduction import ArgMinMaxDescriptor, TopKDescriptor
from workloads.tensor import Array, DataType, Domain, TensorInfo

#: In steps from the unrounded result: ties either way, and fixed point's two roundings.
ROUNDING = 0.5 + DOUBLE_ROUNDING
#: So many values that only rounding down explains are no accident of an approximation.
_TRUNCATIONS = 4
#: In steps: how far float32 may leave a result from a tie or a whole number.
NEARLY = 0.02
#: From this many values on, a gain or offset that leaves this share of the error is no rounding.
_FITTED, _UNEXPLAINED = 10, 1 / 25


@dataclass(frozen=True)
class Judgement:
    """`status` is identical, rounding or different."""

    status: Status
    metrics: Metrics | None
    error: float
    tolerance: float
    #: Whether the layer made NaN or Inf from finite inputs.
    is_non_finite: bool = False

    @property
    def is_fault(self) -> bool:
        return self.status is Status.DIFFERENT or self.is_non_finite


def judge(replay: Replay, index: int, dumped: Estimate) -> Judgement | Unjudged:
    """Try the cheapest bounds first: most tensors pass those."""
    info, precision = replay.operation.outputs[index].info, replay.operation.precision
    result = replay.results[index]
    expected = rounded(result.values, info, precision)
    dumped = forgiven(replay, index, dumped, expected)
    judgement = compare(result, dumped, info, precision, expected)
    if judgement.status is Status.DIFFERENT and is_undefined(replay.operation):
        return Unjudged.UNDEFINED
    for stage in ("near", "bounded"):
        if judgement.status is Status.DIFFERENT:
            estimate = getattr(replay, stage)[index]
            judgement = _within(
                judgement, estimate, dumped, info, precision, replay.has_finite_inputs
            )
    if judgement.status is Status.DIFFERENT and can_wrap(replay.operation) and _lost_digits(replay):
        return Unjudged.LOST_DIGITS
    if judgement.status is Status.ROUNDING and (
        _truncates(replay, result.values, expected, dumped.values, info)
        or _is_skewed(replay, expected, dumped.values)
    ):
        judgement = replace(
            judgement, status=Status.DIFFERENT, tolerance=nominal(info, expected, precision)
        )
    if not is_finite(dumped.values) and replay.has_finite_inputs:
        return replace(judgement, is_non_finite=True)
    return judgement


def compare(
    result: Estimate, dumped: Estimate, info: TensorInfo, precision: DataType, expected: Array
) -> Judgement:
    """Allow only for the rounding of `result` into its tensor, which gives `expected`."""
    actual, step = dumped.values, step_of(info)
    tolerance = nominal(info, expected, precision)
    if np.array_equal(expected, actual) or (dumped.printed and prints_as(expected, actual)):
        return Judgement(Status.IDENTICAL, no_error(actual.size, step), 0.0, tolerance)
    metrics = measure(expected, actual, step)
    if not metrics.mismatches:
        return Judgement(Status.IDENTICAL, metrics, 0.0, tolerance)
    error = metrics.max_abs_error
    if step is not None and step.size == 1:
        places = np.flatnonzero(expected != actual)  # the others are within half a step
        unrounded = saturated(result.values.take(places), info).ravel()
        error = float(np.abs(actual.take(places) - unrounded).max())
        if error <= tolerance:
            return Judgement(Status.ROUNDING, metrics, error, tolerance)
    return Judgement(Status.DIFFERENT, metrics, error, tolerance)


def judge_copy(
    source: Estimate, dumped: Estimate, info: TensorInfo, precision: DataType
) -> Judgement:
    """For a constant, or a layer that should only pass values on."""
    judgement = compare(source, dumped, info, precision, rounded(source.values, info, precision))
    if judgement.status is Status.DIFFERENT:
        estimate = replace(source, bounds=source.interval())
        judgement = _within(judgement, estimate, dumped, info, precision, True)
    return replace(
        judgement, is_non_finite=is_finite(source.values) and not is_finite(dumped.values)
    )


def excess(estimate: Estimate, dumped: Estimate, info: TensorInfo, precision: DataType) -> Array:
    """Each element's error over its tolerance. Above 1, it is wrong."""
    actual, centre = dumped.values, saturated(estimate.values, info)
    low, high = allowed(estimate, info, precision)
    with np.errstate(all="ignore"):
        if dumped.printed:
            low, high = widened((low, high), np.abs(actual.astype(np.float32)) * PRINTED)
        is_right = (low <= actual) & (actual <= high)
        is_right |= alike(actual, rounded(estimate.values, info, precision))
        if info.domain is not Domain.FLOAT:  # no integer stands for NaN, so any will do
            is_right |= centre != centre
        kind = np.float32 if info.domain in Domain.REAL else np.float64
        error = np.subtract(actual, centre, dtype=kind)
        above, below = np.subtract(high, centre, dtype=kind), np.subtract(centre, low, dtype=kind)
        # A clamp leaves no room on one side, which does not make a right value a near miss.
        inside = np.abs(error) / np.fmax(above, below)
        outside = np.abs(error) / np.where(error > 0, above, below)
        inside, outside = np.where(inside <= 1, inside, 0), np.where(outside > 1, outside, np.inf)
        return np.where(is_right, inside, outside)


def nominal(info: TensorInfo, values: Array, precision: DataType = DataType.FLOAT32) -> float:
    """The tolerance for storing and printing alone."""
    if (step := step_of(info)) is not None:
        return ROUNDING * float(step.max())
    return peak(values) * (PRINTED + 2 * UNIT[precision]) if info.dtype.is_float else 0.0


def peak(values: Array) -> float:
    """The largest finite magnitude."""
    largest = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    return largest if math.isfinite(largest) else peak(values[np.isfinite(values)])


def forgiven(replay: Replay, index: int, dumped: Estimate, expected: Array) -> Estimate:
    """The dumped values, but the expected ones where the operator leaves kernels a choice."""
    operation, actual = replay.operation, dumped.values
    descriptor: Any = operation.descriptor
    is_free: Array | bool = False
    if operation.operator.name == "DetectionPostProcess" and index < 3:  # LiteRT never fills these
        rows = np.arange(actual.shape[1]).reshape(-1, *[1] * (actual.ndim - 2))
        is_free = rows >= replay.results[3].values.item()
    elif isinstance(descriptor, ArgMinMaxDescriptor | TopKDescriptor) and actual.dtype.kind == "i":
        assert replay.inputs[0]
        is_free = _ties(replay.inputs[0], descriptor.axis, actual, expected)
    return (
        dumped if is_free is False else replace(dumped, values=np.where(is_free, expected, actual))
    )


def _lost_digits(replay: Replay) -> bool:
    integers = (x for x in replay.inputs if x and x.values.dtype.kind == "i")
    return any((x.printed or x.bounds) and peak(x.values) >= 1e6 for x in integers)


def _ties(source: Estimate, axis: int, actual: Array, expected: Array) -> Array:
    """Where the index given and the index expected pick values that may be equal."""
    low, high = source.interval() or (source.values, source.values)
    shape = list(low.shape)
    shape[axis] = -1
    is_valid = (actual >= 0) & (actual < low.shape[axis])
    given, wanted = (np.where(is_valid, x, 0).reshape(shape) for x in (actual, expected))
    overlap = [
        np.take_along_axis(low, a, axis) <= np.take_along_axis(high, b, axis)
        for a, b in ((given, wanted), (wanted, given))
    ]
    return np.asarray(is_valid & (overlap[0] & overlap[1]).reshape(actual.shape))


def _within(
    judgement: Judgement,
    estimate: Estimate,
    dumped: Estimate,
    info: TensorInfo,
    precision: DataType,
    has_finite_inputs: bool,
) -> Judgement:
    """The finding again, by these bounds. The tolerance is what this error would have to be."""
    ratios = excess(estimate, dumped, info, precision)
    if not has_finite_inputs:  # some kernels pass a NaN on where others drop it
        ratios = np.where(dumped.values != dumped.values, 0, ratios)
    ratio = float(ratios.max())
    status = Status.DIFFERENT if ratio > 1 else Status.ROUNDING
    if not 0 < judgement.error * ratio < math.inf:
        error = judgement.error if judgement.error > judgement.tolerance or ratio <= 1 else math.inf
        tolerance = judgement.tolerance if ratio > 1 else max(judgement.tolerance, judgement.error)
        return replace(judgement, status=status, error=error, tolerance=tolerance)
    return replace(judgement, status=status, tolerance=judgement.error / ratio)


def _truncates(
    replay: Replay, result: Array, expected: Array, actual: Array, info: TensorInfo
) -> bool:
    """The tolerance must not hide a kernel that always rounds one way."""
    step = step_of(info)
    if step is None or step.size > 1 or any(x and x.bounds for x in replay.inputs):
        return False
    size, places = step.item(), np.flatnonzero(expected != actual)
    exact = saturated(result.take(places), info).ravel() / size
    lost = exact - actual.take(places) / size
    is_cut = np.abs(lost) < 1 - NEARLY  # a whole step is no fraction that was cut off
    far = np.count_nonzero(is_cut & (np.abs(lost) > ROUNDING))
    # A truncated average of four is no further off than fixed point can be. But a pool has no
    # multiplier, and a multiplier never takes a positive value down past the nearest step.
    is_strict = (exact > 0) & (lost > 0) | (replay.operation.operator.family == "pooling")
    short = np.count_nonzero(is_cut & is_strict & (np.abs(lost) > 0.5 + NEARLY))
    if is_approximated(replay.operation):
        is_telling = far >= _TRUNCATIONS or short >= 2 * _TRUNCATIONS
    else:
        is_telling = short >= _TRUNCATIONS
    if not is_telling:
        return False
    exact = saturated(result, info) / size
    lost, stored = exact - actual / size, exact - stored_zero(info) / size
    return any(
        bool((np.abs(lost * way - 0.5) < 0.5 + NEARLY).all())
        for way in (1, -1, np.copysign(1, exact), np.copysign(1, stored))
    )


def _is_skewed(replay: Replay, expected: Array, actual: Array) -> bool:
    """Nor must the wide allowance of float16 or hybrid sums hide a constant gain or offset."""
    operation = replay.operation
    is_wide = operation.precision is DataType.FLOAT16 or operation.is_hybrid
    if not (
        is_wide and operation.operator.kind is Kind.SUM and operation.outputs[0].info.dtype.is_float
    ):
        return False
    if any(x and x.bounds for x in replay.inputs) or not (
        is_finite(expected) and is_finite(actual)
    ):
        return False
    # Each value counts once, as a flat input repeats its rounding errors.
    values, places = np.unique(expected.astype(np.float64), return_index=True)
    errors = actual.flat[places] - values
    others = np.argsort(np.abs(errors))[:-1]  # one large error alone would fit any gain
    values, errors = values[others], errors[others]
    if len(values) < _FITTED or np.abs(errors).max() < 4 * UNIT[DataType.FLOAT16] * peak(values):
        return False
    lefts = (errors - errors.mean(), errors - values * (errors @ values) / (values @ values))
    return any(left @ left < _UNEXPLAINED * (errors @ errors) for left in lefts)
