"""How far one tensor is from another, in one pass over both."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from armdebug.compare.report import Metrics
from workloads.parallel import compiled, spread
from workloads.reference.coding import readonly
from workloads.tensor import Array, Shape


class Tally(NamedTuple):
    """What one pass over an expected and an actual tensor finds, leaving NaN and Inf out."""

    #: The largest error, its flat index, and the largest expected magnitude.
    error: float
    worst: int
    peak: float
    #: The sums of the squares of the expected values, the actual ones, and their differences.
    signal: float
    echo: float
    noise: float
    #: How many elements differ, and how many of those by a NaN or by an Inf.
    mismatches: int
    nans: int = 0
    infinities: int = 0


def measure(expected: Array, actual: Array, step: Array | None = None) -> Metrics:
    """Both hold real values, in one shape. `step` is the quantization step, if there is one."""
    is_narrow = all(x.dtype == np.float32 or x.itemsize <= 2 for x in (expected, actual))
    dtype = np.float32 if is_narrow else np.float64
    flat = [readonly(x.astype(dtype, copy=False)).ravel() for x in (expected, actual)]
    pieces: dict[int, Tally] = {}

    def tally(start: int, stop: int) -> None:
        pieces[start] = Tally(*_tally(flat[0][start:stop], flat[1][start:stop]))

    spread(tally, expected.size, cost=4)
    start = max(sorted(pieces), key=lambda start: pieces[start].error)
    error, worst = pieces[start].error, start + pieces[start].worst
    _, _, peaks, *sums = zip(*pieces.values(), strict=True)
    if not error and expected.dtype.kind == actual.dtype.kind == "i":
        return _measure_integers(expected, actual)
    steps = None if step is None else _steps(expected, actual, error, step)
    return summarize(Tally(error, worst, max(peaks), *map(sum, sums)), expected.shape, steps)


def summarize(tally: Tally, shape: Shape, steps: float | None) -> Metrics:
    """The metrics of a tensor of this shape, whose largest error is so many steps."""
    if not tally.mismatches:
        return Metrics(math.prod(shape), steps=steps)
    return Metrics(
        size=math.prod(shape),
        mismatches=tally.mismatches,
        max_abs_error=tally.error,
        relative_error=tally.error / tally.peak if tally.peak else math.inf,
        steps=steps,
        sqnr=_decibels(tally.signal, tally.noise),
        cosine=_cosine(tally.signal, tally.echo, tally.noise),
        worst_index=index_of(tally.worst, shape) if tally.error else None,
        nan_mismatches=tally.nans,
        inf_mismatches=tally.infinities,
    )


def no_error(size: int, step: Array | None = None) -> Metrics:
    return _no_error(size, None if step is None else 0.0)


@lru_cache(1024)
def _no_error(size: int, steps: float | None) -> Metrics:
    """The rows of a long run share these."""
    return Metrics(size, steps=steps)


def index_of(position: int | np.integer, shape: Shape) -> Shape:
    index, rest = [], int(position)
    for size in reversed(shape):  # several times quicker than NumPy's `unravel_index`
        rest, place = divmod(rest, size)
        index.append(place)
    return tuple(reversed(index))


def _measure_integers(expected: Array, actual: Array) -> Metrics:
    """Integers from 2**53 up can differ by less than float64 shows."""
    errors = np.abs(expected - actual)
    if not errors.any():
        return no_error(errors.size)
    worst = index_of(errors.argmax(), errors.shape)
    return Metrics(
        errors.size, int(np.count_nonzero(errors)), float(errors.max()), worst_index=worst
    )


def _steps(expected: Array, actual: Array, error: float, step: Array) -> float:
    if not error:
        return 0.0
    if step.size == 1:
        return round(error / float(step.item()), 3)
    return round(float(np.nanmax(np.abs(actual - expected) / np.where(step, step, 1))), 3)


def _decibels(signal: float, noise: float) -> float:
    if not signal or not noise:
        return -math.inf if noise else math.inf
    return 10 * (math.log10(signal) - math.log10(noise))


def _cosine(signal: float, echo: float, noise: float) -> float:
    if not signal or not echo:
        return float(signal == echo)
    return max(-1.0, min(1.0, (signal + echo - noise) / (2 * math.sqrt(signal * echo))))


@compiled
def _tally(
    expected: Array, actual: Array
) -> tuple[float, int, float, float, float, float, int, int, int]:
    """The fields of a `Tally`."""
    largest = peak = signal = echo = noise = 0.0
    worst = mismatches = nans = infinities = 0
    for i in range(len(expected)):
        a, b = float(expected[i]), float(actual[i])
        error = abs(a - b)
        if error < np.inf:
            mismatches += error > 0
            peak = max(peak, abs(a))
            signal += a * a
            echo += b * b
            noise += error * error
            if error > largest:
                largest, worst = error, i
        elif a != b and (a == a or b == b):
            mismatches += 1
            nans += a != a or b != b
            infinities += a == a and b == b
    return largest, worst, peak, signal, echo, noise, mismatches, nans, infinities
