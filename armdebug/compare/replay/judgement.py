"""Whether one dumped tensor is what a correct layer could have made."""

import math
from dataclasses import dataclass, replace

import numpy as np

from armdebug.compare.findings import Unjudged
from armdebug.compare.metrics import measure, no_error
from armdebug.compare.replay.allowances import (
    DOUBLE_ROUNDING,
    MIXING,
    PLAIN_UNITS,
    is_undefined,
    is_weighted,
    printed_share,
    sum_share,
)
from armdebug.compare.replay.doubts import doubt_of
from armdebug.compare.replay.estimate import Estimate, excess, rounded, saturated
from armdebug.compare.replay.operation import Inputs, Operation
from armdebug.compare.replay.patterns import NEARLY, ROUNDING, is_systematic, product_tolerance
from armdebug.compare.replay.precision import PRINTED, UNIT, is_finite, peak, prints_as, step_of
from armdebug.compare.replay.replay import Replay
from armdebug.compare.replay.scan import Scan
from armdebug.compare.report import Metrics, Status
from workloads.ops import Kind, Trait
from workloads.tensor import Array, DataType, Domain, TensorInfo

#: Six digits hold every integer below this.
_SEVEN_DIGITS = 10**6
_STORED_AND_PRINTED = PRINTED + 2 * UNIT[DataType.FLOAT32]
#: Fixed decimals hide a fault of 0.1% in values that are smaller than this many times their slack.
_LEAST_IN_SLACKS = 1000


@dataclass(frozen=True)
class Judgement:
    """`status` is identical, rounding or different."""

    status: Status
    metrics: Metrics | None
    error: float
    tolerance: float
    #: Whether the layer made NaN or Inf where no such input reaches.
    is_non_finite: bool = False
    #: In steps: the mean error of a kernel that its runtime's Dialect calls coarse, if it was.
    bias: float | None = None

    @property
    def is_fault(self) -> bool:
        return self.status is Status.DIFFERENT or self.is_non_finite


class QuickTest:
    """Bounds that are narrower than an output's tolerance, and take one pass. Most tensors pass.

    It serves output `index` wherever tensors are printed as `inputs` and `dumped` are.
    """

    def __init__(self, operation: Operation, index: int, inputs: Inputs, dumped: Estimate):
        info = operation.outputs[index].info
        self._step = step_of(info)
        self._is_float32 = info.dtype is DataType.FLOAT32
        #: An error may be this share of its result, this share of the mean result, and this much.
        self.share = self._mixing = self._amount = 0.0
        if self._step is not None:
            steps = product_tolerance(operation) if is_weighted(operation) else 0.5 + NEARLY
            self._amount = steps * float(self._step.max())
            self._tolerance = ROUNDING * float(self._step.max())
        elif operation.operator.kind is Kind.SUM and not operation.has(Trait.PICKS):
            self.share = sum_share(operation, 0) + printed_share(operation, inputs)
            self._mixing = MIXING
        elif not operation.has(Trait.PICKS):
            self.share = PLAIN_UNITS * UNIT[DataType.FLOAT32]
        if dumped.printed:
            self.share += PRINTED
        self._has_patterns = bool(operation.most_steps or operation.is_hybrid)

    def judge(self, scan: Scan, is_text: bool, most: float = math.inf) -> Judgement | None:
        """None if the tensor needs a closer look, or may hold a float beyond `most`.

        `scan` was made with `share`. `is_text` says that the dump is the result's text.
        """
        metrics, floor = scan.metrics, self._mixing * scan.mean + self._amount
        if self._is_float32:
            if scan.peak + metrics.max_abs_error > most:
                return None
            error = metrics.max_abs_error
            tolerance = max(self.share, _STORED_AND_PRINTED) * scan.peak + floor
        else:
            error, tolerance = scan.excess, self._tolerance
        if not metrics.mismatches:
            return Judgement(Status.IDENTICAL, metrics, 0.0, tolerance)
        if is_text:
            return Judgement(Status.IDENTICAL, no_error(metrics.size, self._step), 0.0, tolerance)
        if scan.excess <= floor and not self._has_patterns:
            return Judgement(Status.ROUNDING, metrics, error, tolerance)
        return None


def judge(
    replay: Replay, index: int, dumped: Estimate, is_after_gap: bool = False
) -> Judgement | Unjudged:
    """Judge output `index` of a layer, which the dump holds as `dumped`, or say why not.

    `is_after_gap` says that the layer's inputs were replayed too, as the dump lacks them.
    """
    operation = replay.operation
    test = QuickTest(operation, index, replay.inputs, dumped)
    if not (is_after_gap or dumped.slack) and (
        found := replay.scan(index, dumped.values, test.share)
    ):
        is_text = dumped.printed and prints_as(found[0], dumped.values)
        if judgement := test.judge(found[1], is_text):
            return judgement
    info, precision = operation.outputs[index].info, operation.precision
    result = replay.results[index]
    expected = rounded(result.values, info, precision)
    dumped = replace(dumped, values=dumped.nearest_to(expected))
    given, dumped = dumped, forgiven(replay, index, dumped, expected)
    judgement = compare(result, dumped, info, precision, expected)
    if judgement.status is Status.DIFFERENT and is_undefined(operation):
        return replace(judgement, status=Status.ROUNDING, tolerance=judgement.error)
    if judgement.status is Status.DIFFERENT:
        judgement = _within(judgement, replay.near[index], dumped, info, precision)
    if judgement.status is Status.DIFFERENT:
        judgement = _within(judgement, replay.bounded[index], dumped, info, precision)
    if not is_finite(dumped.values) and replay.makes_non_finite(index, dumped.values):
        return replace(judgement, is_non_finite=True)
    if judgement.status is Status.DIFFERENT:
        return Unjudged.LOST_DIGITS if _lost_digits(replay) else judgement
    if info.dtype.is_float and 0 < peak(expected) < _LEAST_IN_SLACKS * dumped.slack:
        return Unjudged.FEW_DECIMALS
    if is_after_gap and operation.has(Trait.GIVES_INDICES) and info.domain is Domain.INTEGER:
        # Within a gap's tolerance, values that are far from equal can look like a tie.
        dumped, judgement = given, compare(result, given, info, precision, expected)
    if judgement.status is Status.IDENTICAL:
        return judgement
    if not is_after_gap and is_systematic(replay, index, expected, dumped.values):
        tolerance = min(nominal(info, expected, precision), judgement.tolerance)
        return replace(judgement, status=Status.DIFFERENT, tolerance=tolerance)
    if reason := doubt_of(replay, index, expected, dumped, is_after_gap):
        return reason
    if operation.most_steps and (step := step_of(info)) is not None:
        errors = (dumped.values - saturated(result.values, info)) / step
        worst, bias = np.abs(errors).max(), float(errors.mean())
        if worst > ROUNDING or (worst > 0.5 + NEARLY and abs(bias) > DOUBLE_ROUNDING):
            return replace(judgement, bias=bias)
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
    if np.array_equal(source.values, dumped.values):
        return compare(source, dumped, info, precision, source.values)
    judgement = compare(source, dumped, info, precision, rounded(source.values, info, precision))
    if judgement.status is Status.DIFFERENT:
        estimate = replace(source, bounds=source.interval())
        judgement = _within(judgement, estimate, dumped, info, precision)
    if (
        is_finite(dumped.values)
        or not (np.isfinite(source.values) > np.isfinite(dumped.values)).any()
    ):
        return judgement
    return replace(judgement, is_non_finite=True)


def nominal(info: TensorInfo, values: Array, precision: DataType = DataType.FLOAT32) -> float:
    """The tolerance for storing and printing alone."""
    if (step := step_of(info)) is not None:
        return ROUNDING * float(step.max())
    return peak(values) * (PRINTED + 2 * UNIT[precision]) if info.dtype.is_float else 0.0


def forgiven(replay: Replay, index: int, dumped: Estimate, expected: Array) -> Estimate:
    """The dumped values, but the expected ones where the operator leaves kernels a choice."""
    operation, actual = replay.operation, dumped.values
    if operation.has(Trait.COUNTS_ROWS) and index < len(operation.outputs) - 1:
        rows = np.expand_dims(np.arange(actual.shape[1]), tuple(range(1, actual.ndim - 1)))
        is_free = rows >= replay.results[-1].values.item()  # some kernels never fill these
    elif operation.has(Trait.GIVES_INDICES) and actual.dtype.kind == "i" and replay.inputs[0]:
        is_free = _ties(replay.inputs[0], operation.descriptor.axis, actual, expected)
    elif not is_finite(actual) and not replay.has_finite_inputs:
        is_free = np.isnan(actual) & replay.reached_by_non_finite(index)
    else:
        return dumped
    return replace(dumped, values=np.where(is_free, expected, actual))


def _lost_digits(replay: Replay) -> bool:
    """Whether text cut digits from large integers, which can change a result entirely."""
    operation = replay.operation
    is_gentle = operation.has(Trait.PICKS | Trait.KEEPS_ERRORS)
    if is_gentle or operation.outputs[0].info.domain is not Domain.INTEGER:
        return False
    integers = (x for x in replay.inputs if x and x.values.dtype.kind == "i")
    return any((x.printed or x.bounds) and peak(x.values) >= _SEVEN_DIGITS for x in integers)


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
) -> Judgement:
    """Judge again by the estimate's bounds. The tolerance becomes the most that would pass."""
    ratio = float(excess(estimate, dumped, info, precision).max())
    error, tolerance = judgement.error, judgement.tolerance
    if 0 < error * ratio < math.inf:
        tolerance = error / ratio
        # A value that a ReLU clips has no room at all, and that is no measure for the layer.
        usual = nominal(info, estimate.values, precision)
        if ratio > 1 and info.dtype.is_float and tolerance < usual < error:
            tolerance = usual
    elif ratio <= 1:
        tolerance = max(tolerance, error)
    elif error <= tolerance:  # what is wrong is a NaN or an Inf, which the error leaves out
        error = math.inf
    status = Status.DIFFERENT if ratio > 1 else Status.ROUNDING
    return replace(judgement, status=status, error=error, tolerance=tolerance)
