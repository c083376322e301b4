"""Faults that leave every element within its tolerance, and show in the pattern of the errors.

Rounding errors average out, and favour no channel. Equal results have equal errors, as on a flat
input, so each test here counts a value once however often it occurs.
"""

import math
from collections.abc import Iterator

import numpy as np

from armdebug.compare.replay.allowances import (
    DOUBLE_ROUNDING,
    SHORT_MULTIPLIER,
    is_approximated,
    is_weighted,
    multiplier,
)
from armdebug.compare.replay.estimate import saturated
from armdebug.compare.replay.operation import Operation
from armdebug.compare.replay.precision import UNIT, is_finite, peak, step_of, stored_zero
from armdebug.compare.replay.replay import Replay
from workloads.ops import Kind, Trait
from workloads.tensor import Array, DataType, TensorInfo

#: In steps from the unrounded result: ties either way, and fixed point's two roundings.
ROUNDING = 0.5 + DOUBLE_ROUNDING
#: In steps: how far float32 may leave a result from a tie or a whole number. A sum of 1,000 terms
#: whose magnitudes come to 5,000 steps is allowed 2u√n of that, which is 0.02.
NEARLY = 0.02
#: In steps: what a kernel may lose in every channel by a short multiplier or accumulator. One that
#: keeps 4 bits below the step, and rounds to them three times, loses 3/32.
_COARSE_PRODUCT = 0.1
#: So many values that are wrong in one way are no accident. By chance, 4 lie in the same one of 8
#: channels once in 500 times, and a correct kernel has next to none that are wrong at all.
_WITNESSES = 4
#: In steps: the mean distance beyond the nearest step. It is 0.5 where a zero point is off by one,
#: 0.125 where a kernel truncates, and 0.03 where it rounds twice.
_SHIFT = 0.2
#: The mean of n such distances may stray by this over √n: three of their deviations of 0.29.
_SHIFT_MARGIN = 0.8

#: In u of the largest value: errors below this may be those of storing the terms and the result.
_STORING_UNITS = 4
#: From this many values on, a gain or offset that leaves this share of the squared error is no
#: rounding: random errors fit one so well once in a million times.
_FITTED, _UNEXPLAINED = 10, 1 / 25
#: The likelihood below which random errors are not taken to have matched the bias by chance.
_CHANCE = 1e-4
#: A channel is off if its mean error is this many times the spread of its errors, over at least so
#: many values, and beyond what storing loses. With sums made in float16, no channel of three real
#: networks is beyond even that.
_CHANNEL_SPREADS, _CHANNEL_VALUES = 5, 16


def is_systematic(replay: Replay, index: int, expected: Array, actual: Array) -> bool:
    """Whether the errors of output `index` follow a pattern that rounding does not give."""
    operation = replay.operation
    info = operation.outputs[index].info
    # Weights that were dequantized have bounds too, but far within a sum's own rounding.
    operands = replay.inputs[:1] if is_weighted(operation) else replay.inputs
    if operation.most_steps or any(given and given.bounds for given in operands):
        return False
    if (step := step_of(info)) is not None:
        errors = _Steps(replay.results[index].values, expected, actual, info, step)
        return errors.has_misrounded and (
            errors.truncate(operation) or errors.are_shifted() or errors.are_inexact(replay)
        )
    is_wide = operation.precision is DataType.FLOAT16 or operation.is_hybrid
    if not (is_wide and operation.operator.kind is Kind.SUM and info.dtype.is_float):
        return False
    if not (is_finite(expected) and is_finite(actual)):
        return False
    return (
        _has_gain_or_offset(expected, actual)
        or _lacks_bias(replay, expected, actual)
        or (not operation.is_hybrid and _has_offset_channel(expected, actual))
    )


def product_tolerance(operation: Operation) -> float:
    """In steps: how far from its unrounded result an 8-bit sum of products can be.

    The sum is exact. Multiplying it by m < 1 and shifting rounds twice, and the first time loses
    at most m. A runtime that quantizes a float bias loses m/2 more.
    """
    span = operation.outputs[0].info.dtype.limits
    lost = 1.5 * multiplier(operation) + SHORT_MULTIPLIER * (span[1] - span[0])
    return min(0.5 + NEARLY + lost, ROUNDING)


class _Steps:
    """The errors of a quantized tensor, in steps."""

    def __init__(
        self, result: Array, expected: Array, actual: Array, info: TensorInfo, step: Array
    ):
        self._info, self._step = info, step
        self._exact = saturated(result, info) / step
        #: How far each stored value lies above its unrounded result.
        self._errors = actual / step - self._exact
        #: Where the stored value is not a nearest step.
        self._misrounded = (np.abs(self._errors) > 0.5 + NEARLY) & (actual != expected)
        self.has_misrounded = bool(self._misrounded.any())

    def truncate(self, operation: Operation) -> bool:
        """Whether the kernel always rounds one way."""
        exact, errors = self._exact[self._misrounded], self._errors[self._misrounded]
        is_cut = np.abs(errors) < 1 - NEARLY  # a whole step is no fraction that was cut off
        # A truncated average of four is no further off than fixed point can be. But a pool has no
        # multiplier, and a multiplier never takes a positive value down past the nearest step.
        is_strict = ((exact > 0) & (errors < 0)) | operation.has(Trait.POOLS)
        count = np.count_nonzero(is_cut & is_strict)
        if is_approximated(operation):
            count = max(count // 2, np.count_nonzero(is_cut & (np.abs(errors) > ROUNDING)))
        if count < _WITNESSES:
            return False
        stored = self._exact - stored_zero(self._info) / self._step
        directions = 1, -1, -np.copysign(1, self._exact), -np.copysign(1, stored)
        return any((np.abs(self._errors * way - 0.5) < 0.5 + NEARLY).all() for way in directions)

    def are_shifted(self) -> bool:
        """Whether the tensor or a channel is off by a step on average, as by a wrong zero point."""
        if self._info.dtype.numpy.itemsize > 1:  # a table's error is smooth over many 16-bit steps
            return False
        beyond = np.where(self._misrounded, self._errors - np.copysign(0.5, self._errors), 0)
        # A value that rests at a limit would be there with the shift as well.
        low, high = (saturated(np.array(end), self._info) for end in (-np.inf, np.inf))
        stored = (self._exact + self._errors) * self._step
        counts = self._misrounded | (np.fmin(stored - low, high - stored) > self._step / 2)
        for part in _parts(np.where(counts, beyond, 0), counts, _SHIFT):
            values = beyond[part][counts[part]]
            values = values[_distinct(self._exact[part][counts[part]])]
            if abs(values.mean()) > _SHIFT + _SHIFT_MARGIN / math.sqrt(len(values)):
                return True
        return False

    def are_inexact(self, replay: Replay) -> bool:
        """Whether a sum of products is not exact, as where one weight is a step off."""
        operation = replay.operation
        infos = [info for info in operation.layer.input_infos if info]
        is_integer = all(info.quantization for info in infos) and not operation.state
        if not (is_weighted(operation) and is_integer and self._info.dtype.numpy.itemsize == 1):
            return False
        if operation.activation and Trait.PLAIN not in operation.activation.traits:
            return False
        excess = np.abs(self._errors) - product_tolerance(operation)
        if not (excess > 0).any():
            return False
        excess -= (replay.float_allowances[0] + _bias_mismatch(replay)) / self._step
        if (excess > _COARSE_PRODUCT).any():
            return True
        wrong = excess > 0
        if len(_distinct(self._exact[wrong])) < _WITNESSES:
            return False
        places = np.nonzero(wrong)
        axes = (axis for axis in _channel_axes(wrong) if wrong.shape[axis] > 1)
        return any(np.ptp(places[axis]) == 0 for axis in axes)


def _bias_mismatch(replay: Replay) -> float:
    """Integer kernels take a bias in the scale of the products, whatever scale the model gives."""
    steps = [step_of(info) for info in replay.operation.layer.input_infos]
    scales = [step.ravel() for step in steps if step is not None]
    bias = replay.inputs[-1]
    if len(scales) < 3 or bias is None:
        return 0.0
    return peak(bias.values.ravel() * (1 - scales[0] * scales[1] / scales[2]))


def _has_gain_or_offset(expected: Array, actual: Array) -> bool:
    places = _distinct(expected)
    values = expected.flat[places].astype(np.float64)
    errors = actual.flat[places] - values
    others = np.argsort(np.abs(errors))[:-1]  # one large error alone would fit any gain
    values, errors = values[others], errors[others]
    if len(values) < _FITTED or peak(errors) < _storing_error(values):
        return False
    lefts = (errors - errors.mean(), errors - values * (errors @ values) / (values @ values))
    return any(left @ left < _UNEXPLAINED * (errors @ errors) for left in lefts)


def _lacks_bias(replay: Replay, expected: Array, actual: Array) -> bool:
    """Whether the dump is nearer to the layer without its bias than chance would put it."""
    operation, (*factors, bias) = replay.operation, replay.inputs
    if not (is_weighted(operation) and len(factors) == 2 and bias and bias.values.any()):
        return False
    without = Replay(operation, [*factors, bias.map(np.zeros_like)]).results[0].values
    # Where the bias is lost in storing, a correct kernel gives the same without it.
    shows = np.abs(without - expected) > _STORING_UNITS * UNIT[DataType.FLOAT16] * np.abs(expected)
    places = np.flatnonzero(shows)[_distinct(expected[shows])]
    errors, left = ((actual - x).flat[places].astype(np.float64) for x in (expected, without))
    if not errors.any():
        return False
    # Errors in one channel can have a common part, so a channel is one witness.
    witnesses = min(len(places), bias.values.size)
    ratio = float(left @ left / (errors @ errors))
    return ratio < 1 / 2 and ratio ** (witnesses / 2) < _CHANCE


def _has_offset_channel(expected: Array, actual: Array) -> bool:
    errors = actual - expected
    for part in _parts(errors, np.ones(errors.shape, bool), 0.0):
        values = expected[part]
        if abs(errors[part].mean()) <= _storing_error(values):
            continue
        distinct = errors[part].flat[_distinct(values)]
        noise = _CHANNEL_SPREADS * distinct.std() + _storing_error(values)
        # Values that hardly vary may well share their rounding errors.
        if len(distinct) >= _CHANNEL_VALUES and noise < abs(distinct.mean()) < values.std():
            return True
    return False


def _storing_error(values: Array) -> float:
    return _STORING_UNITS * UNIT[DataType.FLOAT16] * peak(values)


def _distinct(values: Array) -> Array:
    """The flat index of one occurrence of each value."""
    return np.unique(values, return_index=True)[1]


def _channel_axes(array: Array) -> set[int]:
    """Channels lie along the last axis, or along the second in an image that has them first."""
    if array.ndim < 2:
        return set()
    return {array.ndim - 1, 1}


def _parts(errors: Array, counts: Array, least: float) -> Iterator[tuple[slice | int, ...]]:
    """The index of the whole tensor and of each channel, if its mean error is above `least`."""
    if abs(errors.sum()) > least * counts.sum():
        yield ()
    for axis in _channel_axes(errors):
        others = tuple(other for other in range(errors.ndim) if other != axis)
        for channel in np.flatnonzero(np.abs(errors.sum(others)) > least * counts.sum(others)):
            yield (*[slice(None)] * axis, int(channel))
