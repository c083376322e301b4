"""A tensor's real values, with how far from them a correct device may be."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import final

import numpy as np

from armdebug.compare.replay.precision import (
    LEAST,
    PRINTED,
    UNIT,
    alike,
    print_error,
    step_of,
    to_float16,
)
from workloads.reference.coding import decode, encode
from workloads.tensor import Array, DataType, Domain, TensorInfo

Bounds = tuple[Array, Array]


@final
@dataclass(frozen=True)
class Estimate:
    values: Array
    #: Whether the values came through six printed digits.
    printed: bool = False
    #: For a replayed tensor, the least and the most that each element can be.
    bounds: Bounds | None = None
    #: Deep in a gap, what the tensor is in each of several runs that round differently.
    draws: tuple[Array, ...] = ()

    #: How far each value may be off, as it was printed with a fixed number of decimals.
    slack: float = 0.0

    def nearest_to(self, other: Array) -> Array:
        """Of all that the values may have been before they were printed, the nearest to `other`."""
        if not self.slack or self.values.dtype.kind != "f":
            return self.values
        nearest = np.clip(other, self.values - self.slack, self.values + self.slack)
        return np.where(np.isnan(nearest), self.values, nearest)

    def interval(self) -> Bounds | None:
        """None for values that are exact."""
        if self.bounds or not self.printed:
            return self.bounds
        return widened((self.values, self.values), print_error(self.values))

    def draw(self, number: int, random: np.random.Generator) -> Array:
        """One of the tensors that the device may have held."""
        if self.draws:
            return self.draws[number]
        return within(self.bounds, self.values, random) if self.bounds else self.values

    def map(self, function: Callable[[Array], Array]) -> Estimate:
        """The estimate after a function that moves elements, or keeps or reverses their order."""
        with np.errstate(all="ignore"):
            values = function(self.values)
            bounds = self.bounds and hull([values, *map(function, self.bounds)])
            return Estimate(values, self.printed, bounds, tuple(map(function, self.draws)))

    def stored(self, info: TensorInfo, precision: DataType) -> Estimate:
        """The estimate once it is rounded into a tensor."""
        result = self.map(lambda values: rounded(values, info, precision))
        if result.bounds and all(np.array_equal(b, result.values) for b in result.bounds):
            return Estimate(result.values, self.printed)
        return result


def hull(arrays: Iterable[Array]) -> Bounds:
    """The least and the most of each element. A NaN counts only if there is nothing else."""
    arrays = list(arrays)
    return np.asarray(reduce(np.fmin, arrays)), np.asarray(reduce(np.fmax, arrays))


def widened(bounds: Bounds, radius: Array | float) -> Bounds:
    """Bounds of the same type that lie `radius` further out."""
    low, high = bounds
    if low.dtype.kind == "b":
        return low & (np.asarray(radius) < 1), high | (np.asarray(radius) >= 1)
    if low.dtype.kind != "f":
        limits, reach = np.iinfo(low.dtype), np.asarray(radius).astype(np.int64)
        low, high = (np.clip(x, limits.min, limits.max) for x in (low - reach, high + reach))
        return np.asarray(low, limits.dtype), np.asarray(high, limits.dtype)
    with np.errstate(all="ignore"):
        # An infinite radius must not turn an infinite bound into NaN.
        low, high = np.fmin(low, low - radius), np.fmax(high, high + radius)
        return np.asarray(low, np.float32), np.asarray(high, np.float32)


def within(bounds: Bounds, values: Array, random: np.random.Generator) -> Array:
    """Random values between the bounds, and `values` where those are not finite."""
    (low, high), share = bounds, np.asarray(random.random(values.shape, np.float32))
    if values.dtype.kind != "f":
        return np.where(share < 0.5, low, high)
    with np.errstate(all="ignore"):
        drawn = low + (high - low) * share
    return np.where(np.isfinite(drawn), drawn, values)


def rounded(values: Array, info: TensorInfo, precision: DataType) -> Array:
    """The real values that a tensor holds once it is given these."""
    if info.domain is Domain.FLOAT and precision is DataType.FLOAT16:
        return to_float16(values)
    if info.domain is Domain.INTEGER and values.dtype.kind == "f":  # steps, not yet rounded
        values = np.rint(values)
    return decode(encode(values, info), info)


def saturated(values: Array, info: TensorInfo) -> Array:
    """Real values, held to the range of a quantized tensor."""
    if info.quantization is None:
        return values
    scale, offset = info.quantization.arrays(info.rank)
    low, high = ((limit - offset.astype(np.float32)) * scale for limit in info.dtype.limits)
    return np.asarray(np.clip(values, low, high))


def excess(estimate: Estimate, dumped: Estimate, info: TensorInfo, precision: DataType) -> Array:
    """Each element's error over its tolerance. Above 1, it is wrong."""
    actual, centre = dumped.values, saturated(estimate.values, info)
    low, high = _allowed(estimate, info, precision)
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
        # A clamp leaves no room on one side, so a right value is measured by the wider side.
        inside = np.abs(error) / np.fmax(above, below)
        outside = np.abs(error) / np.where(error > 0, above, below)
        inside, outside = np.where(inside <= 1, inside, 0), np.where(outside > 1, outside, np.inf)
        return np.where(is_right, inside, outside)


def _allowed(estimate: Estimate, info: TensorInfo, precision: DataType) -> Bounds:
    """The bounds of an unrounded result, with room for the rounding into its tensor."""
    low, high = (saturated(x, info) for x in estimate.bounds or [estimate.values] * 2)
    if (step := step_of(info)) is not None:
        return widened((low, high), step / 2)
    if info.domain is not Domain.FLOAT:
        return widened((low, high), 0.5) if low.dtype.kind == "f" else (low, high)
    return widened((low, high), np.abs(estimate.values) * UNIT[precision] + LEAST[precision])


def loosened(estimate: Estimate, loose: Array) -> Estimate:
    """The estimate, with any value allowed where `loose`."""
    low, high = estimate.bounds or [estimate.values] * 2
    if low.dtype.kind != "f":
        low, high = low.astype(np.float64), high.astype(np.float64)
    return replace(estimate, bounds=(np.where(loose, -np.inf, low), np.where(loose, np.inf, high)))
