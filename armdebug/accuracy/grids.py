"""The values that a tensor can store."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from armdebug.accuracy.loops import flat_views, round_to_steps
from armdebug.graph.network import Slot
from armdebug.graph.ranges import real_range
from armdebug.graph.real import Bounds, rounded
from workloads.tensor import Array, DataType, TensorInfo

UNBOUNDED = -math.inf, math.inf


@dataclass(frozen=True)
class Steps:
    """Multiples of `scale`, from `lowest` to `highest` times it. int8 and uint8 may be equal."""

    scale: float
    lowest: int
    highest: int
    ties_to_even: bool = field(default=False, compare=False)

    @property
    def bounds(self) -> Bounds:
        return self.lowest * self.scale, self.highest * self.scale

    @property
    def largest_rounding(self) -> float:
        return 0.51 * self.scale

    @property
    def bits(self) -> int:
        return (self.highest - self.lowest).bit_length()

    def store(self, values: Array, clamp: Bounds = UNBOUNDED) -> Array:
        like, (flat,) = flat_views(values)
        stored = np.empty_like(like)
        low, high = self.bounds
        limits = max(low, clamp[0]), min(high, clamp[1])
        round_to_steps(flat, stored.ravel("K"), self.scale, *limits, self.ties_to_even)
        return stored

    def spanning(self, low: float, high: float) -> "Steps":
        """As many steps, over these values and zero, as a quantizer would choose them."""
        low, high, count = min(low, 0), max(high, 0), self.highest - self.lowest
        if self.bits > 8:  # such tensors are symmetric
            return replace(self, scale=max(-low, high) / self.highest or self.scale)
        scale = (high - low) / count or self.scale
        lowest = round(low / scale)
        return replace(self, scale=scale, lowest=lowest, highest=lowest + count)


@dataclass(frozen=True)
class Coded:
    """Float16, or any other way to store real numbers that has not one step."""

    info: TensorInfo

    @property
    def bounds(self) -> Bounds:
        if self.info.quantization:
            return real_range(self.info)
        largest = 65504.0 if self.info.dtype is DataType.FLOAT16 else 3.39e38
        return -largest, largest

    @property
    def largest_rounding(self) -> float:
        return 0.51 * max(self.info.quantization.scales) if self.info.quantization else 1e37

    @property
    def bits(self) -> int:
        return 8 * self.info.dtype.numpy.itemsize

    def store(self, values: Array, clamp: Bounds = UNBOUNDED) -> Array:
        return rounded(np.asarray(values.clip(*clamp)), self.info)


Grid = Steps | Coded


def grid_of(slot: Slot) -> Grid | None:
    """None for a tensor that rounds nothing."""
    info = slot.info
    if info.quantization and info.quantization.axis is None:
        (scale,), (offset,) = info.quantization.scales, info.quantization.offsets
        low, high = info.dtype.limits
        return Steps(
            scale, low - offset, high - offset, slot.layer.operator.name == "QuantizeLinear"
        )
    if info.quantization or info.dtype in (DataType.FLOAT16, DataType.BFLOAT16):
        return Coded(info)
    return None


def is_same(one: Grid | None, other: Grid | None) -> bool:
    """Whether what one holds fits the other as it is."""
    if isinstance(one, Coded) and isinstance(other, Coded):
        types = [(grid.info.dtype, grid.info.quantization) for grid in (one, other)]
        return types[0] == types[1]
    return one == other
