"""Finding the changes that make one input of another.

Each way to rearrange the expected input is set beside the actual one, with the channels in either
order and a straight line through the values. The simplest that fits about as well as any is the
answer. Photographs are compared after a blur, so that the filter that resized them has no say.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from armdebug.compare.preprocessing.arrangements import Arrangement, framed, in_memory, turned
from armdebug.compare.preprocessing.changes import Change, Constant, Mistake, Rescaled, SignedShift
from armdebug.compare.preprocessing.images import (
    Fit,
    as_images,
    blurred,
    is_smooth,
    resampled_ways,
)
from armdebug.graph.ranges import real_range
from armdebug.run.data.pictures import Picture
from armdebug.run.data.sources import Source
from armdebug.run.data.values import channel_axis
from workloads.tensor import Array, TensorInfo

#: The share of the variance that may stay unexplained, value by value.
_EXACT = 0.002
#: After the blur: the share that ends the search, and the most that may stay, of the cells and of
#: the steps from each cell to the next. Unrelated pictures can share a sky, but not their edges.
_CLOSE, _ALIKE, _ALIKE_EDGES = 0.004, 0.3, 0.45
#: Each further change must cut what is unexplained by this factor.
_WORTH_A_CHANGE = 2
#: Below this share of the range, a change of scale or mean may come of rounding pixels.
_SLIGHT = 0.01
_MOST_FITTED = 48  # places a side


@dataclass(frozen=True)
class Photograph:
    #: [height, width, channels], at its own size.
    pixels: Array
    #: The same at the input's size, which the expected input was made of.
    resized: Array

    @classmethod
    def of(cls, source: Source) -> "Photograph | None":
        if not isinstance(source, Picture):
            return None
        return cls(source.whole(), as_images(source.values(0))[0])


@dataclass(frozen=True)
class _Match:
    changes: tuple[Change, ...]
    fit: Fit
    is_exact: bool

    @property
    def cost(self) -> float:
        """One line for all channels counts a little, as red and blue are often nearly alike."""
        unexplained = self.fit.unexplained + 0.05 * self.fit.pooled().unexplained
        return float(max(unexplained, 1e-6) * _WORTH_A_CHANGE ** len(self.changes))


@np.errstate(all="ignore")
def diagnose(
    expected: Array, actual: Array, info: TensorInfo | None, photograph: Photograph | None = None
) -> tuple[Change, ...]:
    """What happened to `expected`, or nothing if the two are unrelated. Both hold real values."""
    if expected.shape != actual.shape or actual.size < 2 or actual.dtype.kind == "b":
        return ()
    if actual.min() == actual.max():
        return (Constant(float(actual.min())),)
    if not (np.isfinite(actual).all() and np.isfinite(expected).all()):
        return ()
    is_planar = channel_axis(actual.shape) not in (None, actual.ndim - 1)
    pairs = zip(*(as_images(x.astype(np.float32)) for x in (expected, actual)), strict=True)
    changes: tuple[Change, ...] = ()
    for ours, theirs in pairs:  # in a batch, the first that has more than another filter
        if changes in ((), (Mistake.OTHER_FILTER,)) and not np.array_equal(ours, theirs):
            changes = _Search(ours, theirs, info, photograph, is_planar).run()
            if not changes:
                break
    return changes


class _Search:
    def __init__(
        self,
        expected: Array,
        actual: Array,
        info: TensorInfo | None,
        photograph: Photograph | None,
        is_planar: bool,
    ):
        self._actual, self._is_planar, self._info = actual, is_planar, info
        self._step = max(info.quantization.scales) if info and info.quantization else 0
        self._is_smooth = is_smooth(expected)
        #: What made the expected input of a photograph's pixels.
        self._line: tuple[Array, Array] | None = None
        if photograph:
            self._line = Fit.of(photograph.resized, expected, np.ones_like(expected)).line
            ways = resampled_ways(photograph.pixels, *actual.shape[:2])
            ways = [expected, *(way * self._line[0] + self._line[1] for way in ways)]
            fits = [self._sharp(_grey(way), _grey(actual)).unexplained for way in ways]
            expected = ways[int(np.argmin(fits))] if min(fits) < _ALIKE / 3 else expected
        self._expected = expected

    def run(self) -> tuple[Change, ...]:
        matches: list[_Match] = []
        for stage, enough in self._stages():
            matches += (match for each in stage for match in self._matches(each))
            if any(match.is_exact or match.fit.unexplained < enough for match in matches):
                break
        if not matches:
            return ()
        best = min(matches, key=lambda match: (not match.is_exact, match.cost))
        changes = best.changes + self._of_values(best)
        if not changes and self._is_resampled(best):
            return (Mistake.OTHER_FILTER,)
        return changes

    def _stages(self) -> Iterator[tuple[Iterable[Arrangement], float]]:
        """Ever wider searches, each with the fit that makes the next one needless."""
        plain = Arrangement((), self._expected, self._unsaturated())
        yield [plain], 0
        starts = list(self._starts())
        yield (each for start in starts for each in turned(start)), _CLOSE
        if self._is_smooth:
            # Any layout but the right one looks like noise, in which no crop can be found.
            smooth = [start for start in starts if is_smooth(np.nan_to_num(start.actual))][:2]
            yield (frame for start in smooth or [plain] for frame in framed(start)), _ALIKE / 3
            yield (frame for each in list(turned(plain))[1:] for frame in framed(each)), 0

    def _unsaturated(self) -> Array:
        """A value at an end of a quantized range may have been anything beyond it."""
        if not (self._info and self._step):
            return self._actual
        low, high = real_range(self._info)
        is_end = (self._actual < low + self._step) | (self._actual > high - self._step)
        was_end = (self._expected < low + self._step) | (self._expected > high - self._step)
        return (
            np.where(is_end, np.nan, self._actual)
            if is_end.mean() > 2 * was_end.mean() + 0.02
            else self._actual
        )

    def _starts(self) -> Iterator[Arrangement]:
        yield from in_memory(self._expected, self._unsaturated(), self._is_planar)
        low, high = float(self._actual.min()), float(self._actual.max())
        if self._info and self._step:
            low, high = real_range(self._info)
            for amount in (128, -128):  # and then saturated
                shifted = self._expected + amount * self._step
                ends = low + self._step / 2, high - self._step / 2
                yield Arrangement((SignedShift(amount),), shifted.clip(*ends), self._actual)
        # Read with the wrong sign, the lower half of the bytes lies above the upper half.
        period = (high - low) * (1 if self._step else 256 / 255)
        unwrapped = self._actual + period * np.where(self._actual < (low + high) / 2, 0.5, -0.5)
        for start in in_memory(self._expected, unwrapped, self._is_planar):
            yield replace(start, changes=(*start.changes, Mistake.SIGNED_BYTES))

    def _matches(self, arrangement: Arrangement) -> Iterator[_Match]:
        """Those that fit well enough, with the channels in either order."""
        expected, actual = arrangement.expected, arrangement.actual
        orders: dict[tuple[Change, ...], Array] = {(): expected}
        if expected.shape[2] >= 3:
            orders[(Mistake.CHANNELS_REVERSED,)] = expected[..., [2, 1, 0, 3][: expected.shape[2]]]
        for order, ordered in orders.items():
            changes, sharp = arrangement.changes + order, self._sharp(ordered, actual)
            if self._is_exact(sharp) and not arrangement.is_resized:
                yield _Match(changes, sharp, True)
            elif self._is_smooth and sharp.unexplained < 0.8 and (fit := _blurred(ordered, actual)):
                yield _Match(changes, fit, False)

    def _is_exact(self, fit: Fit) -> bool:
        """A value that is wrong by itself is no part of any change here."""
        errors = np.abs(fit.fitted - fit.actual) * fit.weights
        allowed = self._step * (1 + np.abs(fit.line[0]).max()) / 2 + 0.01 * np.ptp(fit.fitted)
        is_close = fit.unexplained < _EXACT or (
            fit.residual < 0.35 * self._step and fit.unexplained < 0.7
        )
        return bool(is_close and errors.max() <= allowed)

    def _sharp(self, expected: Array, actual: Array) -> Fit:
        some = np.s_[:: len(actual) // _MOST_FITTED | 1, :: actual.shape[1] // _MOST_FITTED | 1]
        return Fit.of(expected[some], np.nan_to_num(actual[some]), ~np.isnan(actual[some]))

    def _of_values(self, match: _Match) -> tuple[Change, ...]:
        """Another scale or mean, if the line is further from none than the values are from it."""
        fit, whole = match.fit, float(np.ptp(self._expected))
        unchanged = [fit.expected]
        if self._line and Mistake.CHANNELS_REVERSED in match.changes:
            # The channels may have been reversed before they were scaled.
            gains, offsets = self._line
            order = [2, 1, 0, 3][: len(gains)]
            unchanged.append((fit.expected - offsets[order]) / gains[order] * gains + offsets)
        is_precise = match.is_exact and not self._line
        least = max(1.5 * fit.residual, 0.6 * self._step, whole * (1e-4 if is_precise else _SLIGHT))
        if min(fit.distance(fit.fitted, each) for each in unchanged) <= least:
            return ()
        if (
            fit.distance(fit.fitted, (pooled := fit.pooled()).fitted.reshape(fit.fitted.shape))
            <= least / 2
        ):
            fit = pooled
        gains, offsets = fit.line
        if np.abs(gains - 1).max() * whole <= least:
            gains, offsets = np.ones(1), fit.mean(fit.actual - fit.expected)
            shift = offsets / (self._step or 1)
            if np.abs(np.abs(shift) - 128).max() < 0.3 + fit.residual / (self._step or 1) / 2:
                is_named = Mistake.SIGNED_BYTES in match.changes
                return () if is_named else (SignedShift(128 if shift[0] > 0 else -128),)
        if Mistake.SIGNED_BYTES in match.changes and not self._step:
            return ()  # the line has taken up what unwrapping floats leaves open
        offsets = np.where(np.abs(offsets) <= least * np.abs(gains) / 2, 0, offsets)
        return (
            Rescaled(
                tuple(gains.tolist()), tuple(offsets.tolist()), self._scaling(match, gains, offsets)
            ),
        )

    def _scaling(
        self, match: _Match, gains: Array, offsets: Array
    ) -> tuple[tuple[float, ...], tuple[float, ...]] | None:
        if self._line is None:
            return None
        ours, shift = self._line
        if Mistake.CHANNELS_REVERSED in match.changes:
            ours, shift = (x[[2, 1, 0, 3][: len(x)]] for x in self._line)
        stds = 1 / (gains * ours)
        means = -(gains * shift + offsets) * stds
        return tuple(means.tolist()), tuple(stds.tolist())

    def _is_resampled(self, match: _Match) -> bool:
        """Filters differ all over a picture, and only where it has detail."""
        expected, actual = self._expected, self._actual
        if self._line and match.is_exact:
            return True
        if not self._is_smooth or np.mean(expected != actual) < 0.1:
            return False
        (low, high), slight = _surroundings(expected), _SLIGHT * np.ptp(expected)
        is_flat = high - low <= np.quantile(high - low, 0.25)
        allowed = 1.5 * slight + np.median((high - low)[is_flat]) / 8
        if np.median(np.abs(actual - expected)[is_flat]) > allowed:
            return False
        # The smoother of the two stays between the values that the other has nearby.
        others = _surroundings(actual)
        outside = [
            (x < a - slight) | (x > b + slight)
            for x, (a, b) in ((actual, (low, high)), (expected, others))
        ]
        return bool(np.mean(outside[0] & outside[1]) < 0.01)


def _surroundings(image: Array) -> tuple[Array, Array]:
    """The least and the greatest value within two pixels."""
    low = high = np.pad(image, [(2, 2), (2, 2), (0, 0)], "edge")
    for axis in (0, 1):
        low = np.minimum.reduce(np.moveaxis(sliding_window_view(low, 5, axis), -1, 0))
        high = np.maximum.reduce(np.moveaxis(sliding_window_view(high, 5, axis), -1, 0))
    return low, high


def _grey(image: Array) -> Array:
    return np.asarray(image.mean(2, keepdims=True))


def _blurred(expected: Array, actual: Array) -> Fit | None:
    """The fit after a blur, if it is any good. Both lose the places where `actual` is NaN."""
    is_known = ~np.isnan(actual)
    weights = blurred(is_known)
    x, y = (
        np.nan_to_num(blurred(np.where(is_known, each, 0)) / weights) for each in (expected, actual)
    )
    fit = Fit.of(x, y, weights)
    edges = Fit.of(_edges(x), _edges(y), np.minimum(weights[1:, 1:], weights[:-1, :-1]))
    return fit if fit.unexplained < _ALIKE and edges.unexplained < _ALIKE_EDGES else None


def _edges(image: Array) -> Array:
    return np.asarray(image[1:, 1:] - image[:-1, :-1])
