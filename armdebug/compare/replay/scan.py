"""One compiled pass over a result and its dump: the rounding, the metrics and the own error."""

import math
from typing import NamedTuple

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
#: How many figures the compiled loop gives for each tensor.
_COLUMNS = 9
_NOT_KEPT = np.empty((0, 0), np.float32)


class Storing(NamedTuple):
    """How an unrounded result becomes a tensor's real value: a clamp, and then any rounding."""

    low: float
    high: float
    #: The quantization step, or 0 for float32.
    step: float
    #: Whether the clamp does all that the fused activation does, if there is one.
    is_activation: bool


class Scan(NamedTuple):
    #: Of the dump against the result as the tensor would hold it.
    metrics: Metrics
    #: The most by which a distance from the unrounded result exceeds its share of that result.
    excess: float
    #: The largest stored magnitude, and the mean one before the clamp.
    peak: float
    mean: float


def storing_of(info: TensorInfo, activation: ActivationDescriptor | None) -> Storing | None:
    """For a tensor behind this fused activation. None if `scan` cannot round as its type does."""
    limits = activation.limits if activation else (-math.inf, math.inf)
    step = step_of(info)
    is_narrow = step is not None and step.size == 1 and info.dtype.numpy.itemsize <= 2
    if not (info.size and (is_narrow or info.dtype is DataType.FLOAT32)):
        return None
    ends = saturated(np.array(limits or (-math.inf, math.inf), np.float32), info)
    low, high = ends.ravel().tolist()
    return Storing(low, high, 0.0 if step is None else step.item(), limits is not None)


def scan(
    results: Array, actuals: Array, storing: Storing, share: float, stored: Array | None
) -> list[Scan | None]:
    """Compare each unrounded result along the first axis with one of `actuals`.

    `stored`, if given, gets the results as their tensor would hold them. A scan is None for NaN,
    Inf and extreme magnitudes.
    """
    count, shape, step = len(results), results.shape[1:], storing.step
    table = np.empty((count, _COLUMNS))
    rows = readonly(results).reshape(count, -1), readonly(actuals).reshape(count, -1)
    kept = _NOT_KEPT if stored is None else stored.reshape(count, -1)
    _scan(*rows, kept, table, storing.low, storing.high, step, share)
    scans: list[Scan | None] = []
    for largest, worst, peak, signal, echo, noise, mismatches, excess, mean in table.tolist():
        is_tiny = 0 < peak < _SMALLEST or (largest > 0 and not (noise and peak))
        if is_tiny or not (peak < _LARGEST and math.isfinite(echo + mean)):
            scans.append(None)
            continue
        tally = Tally(largest, int(worst), peak, signal, echo, noise, int(mismatches))
        metrics = summarize(tally, shape, round(largest / step, 3) if step else None)
        scans.append(Scan(metrics, excess, peak, mean))
    return scans


@compiled_loosely
def _scan(
    results: Array,
    actuals: Array,
    kept: Array,
    table: Array,
    low: float,
    high: float,
    step: float,
    share: float,
) -> None:
    """Maxima are taken of the floats' bits, which have the same order and can be vectorised."""
    zero, size = np.float32(0), results.shape[1]
    bottom, top = np.float32(low), np.float32(high)
    scale, part = np.float32(step), np.float32(share)
    spare = np.empty(_BLOCK, np.float32)
    for row in range(len(results)):
        largest = peak = excess = np.int32(0)
        signal = echo = noise = mismatches = total = np.float64(0)
        most, worst = zero, 0
        for start in range(0, size, _BLOCK):
            block = slice(start, start + _BLOCK)
            raws, givens = results[row, block], actuals[row, block]
            storeds = kept[row, block] if len(kept) else spare
            before = largest
            signals = echoes = noises = count = sizes = zero
            for i in range(len(raws)):
                raw, given = raws[i], givens[i]
                exact = raw if raw > bottom else bottom
                exact = stored = exact if exact < top else top
                if scale:
                    steps = exact / scale
                    stored = np.trunc(steps + np.copysign(BELOW_HALF, steps)) * scale
                storeds[i] = stored
                error, beyond = abs(stored - given), abs(exact - given) - part * abs(raw)
                largest = max(largest, np.float32(error).view(np.int32))
                peak = max(peak, np.float32(abs(stored)).view(np.int32))
                excess = max(excess, np.float32(beyond).view(np.int32))
                signals += stored * stored
                echoes += given * given
                noises += error * error
                count += np.float32(error > zero)
                sizes += abs(raw)
            signal, echo, noise = signal + signals, echo + echoes, noise + noises
            mismatches, total = mismatches + count, total + sizes
            if largest > before:
                most, place = np.int32(largest).view(np.float32), 0
                while abs(storeds[place] - givens[place]) < most:
                    place += 1
                worst = start + place
        found = table[row]
        found[0], found[1], found[2] = most, worst, np.int32(peak).view(np.float32)
        found[3], found[4], found[5], found[6] = signal, echo, noise, mismatches
        found[7], found[8] = np.int32(excess).view(np.float32), total / size
