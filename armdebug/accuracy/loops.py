"""The compiled loops that round a tensor and add up its errors."""

from enum import IntEnum

import numpy as np

from workloads.parallel import compiled, compiled_loosely
from workloads.tensor import Array

_BELOW_HALF = np.nextafter(np.float32(0.5), np.float32(0))
#: Larger values are masks, such as attention's, and their squares would drown the rest.
_LARGEST = np.float32(1e15)
_RUN = 2048  # terms that are summed in float32


class Sum(IntEnum):
    """The places in a layer's row of sums. All but the counts are sums of squares."""

    COUNT = 0
    SIGNAL = 1
    WEIGHTS = 2
    ROUNDING = 3
    CLIPPING = 4
    OWN = 5
    TOTAL = 6
    CLIPPED_COUNT = 7


def flat_views(*arrays: Array) -> tuple[Array, list[Array]]:
    """Arrays of one shape as flat float32, in one order, and an array whose memory has that order.

    Images with their channels first are often views of memory that has them last. They stay so.
    """
    orders = {x.squeeze().strides for x in arrays}
    if len(orders) > 1 or any(x.dtype != np.float32 for x in arrays):
        arrays = tuple(np.asarray(x, np.float32, order="C") for x in arrays)
    flats = [x.ravel("K") for x in arrays]
    for flat in flats:
        flat.flags.writeable = False  # Numba would compile anew for each mix of the two kinds
    return arrays[0], flats


def widen(extremes: Array, values: Array) -> None:
    """Make the least and the greatest value so far cover these, but for masks and NaN."""
    least, most = values.min(initial=extremes[0]), values.max(initial=extremes[1])
    if not max(-least, most) < _LARGEST:
        values = values[np.abs(values) < _LARGEST]
        least, most = values.min(initial=extremes[0]), values.max(initial=extremes[1])
    extremes[:] = least, most


@compiled
def round_to_steps(
    values: Array, stored: Array, step: float, low: float, high: float, ties_to_even: bool
) -> None:
    scale, lowest, highest = np.float32(step), np.float32(low), np.float32(high)
    for i in range(len(values)):
        value = values[i] if values[i] > lowest else lowest
        steps = (value if value < highest else highest) / scale
        away = np.trunc(steps + np.copysign(_BELOW_HALF, steps))
        stored[i] = (np.rint(steps) if ties_to_even else away) * scale


@compiled_loosely
def add_errors(
    right: Array,
    unrounded: Array,
    stored: Array,
    total: Array,
    clamp_low: float,
    clamp_high: float,
    largest_rounding: float,
    sums: Array,
) -> None:
    """`unrounded` and `stored` are a layer's results on right inputs; `total`, on its own."""
    low, high, limit = np.float32(clamp_low), np.float32(clamp_high), np.float32(largest_rounding)
    zero = np.float32(0)
    for start in range(0, len(right), _RUN):
        a, b = right[start : start + _RUN], unrounded[start : start + _RUN]
        c, d = stored[start : start + _RUN], total[start : start + _RUN]
        signal = weights = rounding = clipping = own = built_up = clipped = zero
        for i in range(len(a)):
            value, result, own_value, total_value = a[i], b[i], c[i], d[i]
            result = min(max(result, low), high)
            by_weights, by_storing, by_all = result - value, own_value - result, total_value - value
            if not abs(value) < _LARGEST:
                value = by_weights = by_storing = by_all = zero
            by_rounding = by_storing if abs(by_storing) <= limit else zero
            by_clipping = by_storing - by_rounding
            signal += value * value
            weights += by_weights * by_weights
            rounding += by_rounding * by_rounding
            clipping += by_clipping * by_clipping
            clipped += np.float32(by_clipping != zero)
            own += (by_weights + by_storing) * (by_weights + by_storing)
            built_up += by_all * by_all
        for place, term in enumerate((signal, weights, rounding, clipping, own, built_up, clipped)):
            sums[place + 1] += term
    sums[0] += len(right)
