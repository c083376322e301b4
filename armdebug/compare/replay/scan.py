"""One compiled pass over a result and its dump: the rounding, the metrics and the own error."""

import math
from typing import Any, NamedTuple

import numpy as np

from armdebug.compare.metrics import Tally, summarize
from armdebug.compare.replay.estimate import saturated
from armdebug.compare.replay.precision import step_of
from armdebug.compare.report import Metrics
from workloads.ops.activation import ActivationDescriptor
from workloads.parallel import compiled_loosely
from workloads.reference.coding import BELOW_HALF, readonly
from workloads.tensor import Array, DataType, TensorInfo

#: This many values are summed in float32 before their sum joins one in float64.
_BLOCK = 1024
#: Outside these magnitudes, the squares of values or of their errors would not fit float32.
_SMALLEST, _LARGEST = 1e-9, 1e15


class Storing(NamedTuple):
    """How an unrounded result becomes a tensor's real value: a clamp, and then any rounding."""

    low: float
    high: float
    #: The quantization step, or 0 for float32.
    step: float
    #: Whether the clamp does all that the fused activation does, if there is one.
    is_activation: bool


class Scan(NamedTuple):
    #: The result as the tensor would hold it.
    expected: Array
    #: Of the dump against `expected`.
    metrics: Metrics
    #: The most by which a distance from the unrounded result exceeds its share of that result.
    excess: float
    #: The largest magnitude in `expected`, and the mean one before the clamp.
    peak: float
    mean: float


def storing_of(info: TensorInfo, activation: ActivationDescriptor | None) -> Storing | None:
    """For a tensor behind this fused activation. None if `scan` cannot round as its type does."""
    limits = activation.limits if activation else (-math.inf, math.inf)
    step = step_of(info)
    is_narrow = step is not None and step.size == 1 and info.dtype.numpy.itemsize <= 2
    if not (is_narrow or info.dtype is DataType.FLOAT32):
        return None
    ends = saturated(np.array(limits or (-math.inf, math.inf), np.float32), info)
    low, high = ends.ravel().tolist()
    return Storing(low, high, 0.0 if step is None else step.item(), limits is not None)


def scan(result: Array, actual: Array, storing: Storing, share: float = 0.0) -> Scan | None:
    """Compare an unrounded `result` with `actual`. None for NaN, Inf and extreme magnitudes."""
    expected = np.empty(result.shape, np.float32)
    arrays = readonly(result).ravel(), readonly(actual).ravel(), expected.ravel()
    largest, worst, peak, signal, echo, noise, mismatches, excess, total = _scan(
        *arrays, storing.low, storing.high, storing.step, share
    )
    is_tiny = 0 < peak < _SMALLEST or (largest > 0 and not (noise and peak))
    if is_tiny or not (peak < _LARGEST and math.isfinite(echo + total)):
        return None
    tally = Tally(largest, worst, peak, signal, echo, noise, int(mismatches))
    steps = round(largest / storing.step, 3) if storing.step else None
    return Scan(expected, summarize(tally, result.shape, steps), excess, peak, total / result.size)


@compiled_loosely
def _scan(
    result: Array,
    actual: Array,
    expected: Array,
    low: float,
    high: float,
    step: float,
    share: float,
) -> tuple[Any, ...]:
    """Maxima are taken of the floats' bits, which have the same order and can be vectorised."""
    zero = np.float32(0)
    bottom, top, scale, part = (
        np.float32(low),
        np.float32(high),
        np.float32(step),
        np.float32(share),
    )
    largest = peak = excess = np.int32(0)
    signal = echo = noise = mismatches = total = np.float64(0)
    worst = 0
    for start in range(0, len(result), _BLOCK):
        block = slice(start, start + _BLOCK)
        raws, actuals, expecteds = result[block], actual[block], expected[block]
        before = largest
        signals = echoes = noises = count = sizes = zero
        for i in range(len(raws)):
            raw, given = raws[i], actuals[i]
            exact = raw if raw > bottom else bottom
            exact = stored = exact if exact < top else top
            if scale:
                steps = exact / scale
                stored = np.trunc(steps + np.copysign(BELOW_HALF, steps)) * scale
            expecteds[i] = stored
            error = abs(stored - given)
            largest = max(largest, np.float32(error).view(np.int32))
            peak = max(peak, np.float32(abs(stored)).view(np.int32))
            excess = max(excess, np.float32(abs(exact - given) - part * abs(raw)).view(np.int32))
            signals += stored * stored
            echoes += given * given
            noises += error * error
            count += np.float32(error > zero)
            sizes += abs(raw)
        signal += signals
        echo += echoes
        noise += noises
        mismatches += count
        total += sizes
        if largest > before:
            worst = start
    most = np.int32(largest).view(np.float32)
    while abs(expected[worst] - actual[worst]) < most:
        worst += 1
    peaks, excesses = np.int32(peak).view(np.float32), np.int32(excess).view(np.float32)
    return most, worst, peaks, signal, echo, noise, mismatches, excesses, total
