"""Between stored values and the float32 numbers that they stand for."""

import math
from functools import cache, lru_cache

import numpy as np

from workloads.ops.generation import number
from workloads.parallel import compiled, spread
from workloads.tensor import Array, DataType, Quantization, TensorInfo

BELOW_HALF = np.nextafter(np.float32(0.5), np.float32(0))
_FEW = 1 << 14  # values: NumPy decodes these about as fast, with nothing to compile


def decode(stored: Array, info: TensorInfo) -> Array:
    """Real values as float32. Plain integers and booleans stay as they are."""
    if info.quantization is None:
        return stored.astype(np.float32, copy=False) if info.dtype.is_float else stored
    runs = run, scales, offsets = _runs(stored.shape, info.quantization)
    if stored.size <= _FEW:
        by_channel = stored.astype(np.float32, order="C").reshape(-1, len(scales), run)
        by_channel -= offsets[:, None]
        with np.errstate(all="ignore"):
            by_channel *= scales[:, None]
        return by_channel.reshape(stored.shape)
    real = np.empty(stored.shape, np.float32)
    spread(_dequantize, real.size, readonly(stored).ravel(), real.ravel(), *runs)
    return real


def encode(values: Array, info: TensorInfo) -> Array:
    """Store values. Quantization rounds ties away from zero, saturates, and takes NaN as 0."""
    if info.quantization is None:
        if values.dtype == info.dtype.numpy:
            return np.asarray(values)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(values).astype(info.dtype.numpy, copy=False)
    stored = np.empty(values.shape, info.dtype.numpy)
    real = readonly(values.astype(np.float32, copy=False)).ravel()
    runs, limits = _runs(values.shape, info.quantization), _float_limits(info.dtype)
    spread(_quantize, stored.size, real, stored.ravel(), *runs, *limits, cost=2)
    return stored


def encode_scalar(value: float, info: TensorInfo) -> Array:
    """The stored form of one real value."""
    return encode(number(value, info), info)


def filled(info: TensorInfo, value: float, *, like: Array) -> Array:
    """An array of `info`'s shape that holds a real `value`: stored if `like` is, else decoded."""
    is_stored = like.dtype == info.dtype.numpy
    return np.full(info.shape, encode_scalar(value, info) if is_stored else value, like.dtype)


def readonly(array: Array) -> Array:
    """A contiguous, read-only view. Numba would compile anew for each other kind of array."""
    view = np.asarray(array, order="C").view()
    view.setflags(write=False)
    return view


@lru_cache(1024)
def _runs(shape: tuple[int, ...], quantization: Quantization) -> tuple[int, Array, Array]:
    """How many neighbouring elements share a scale, and the scales and offsets in turn."""
    axis = -1 if quantization.axis is None else quantization.axis
    scales, offsets = quantization.arrays(len(shape))
    return max(math.prod(shape[axis + 1 :]), 1), scales.ravel(), offsets.ravel().astype(np.float32)


@cache
def _float_limits(dtype: DataType) -> tuple[np.float32, np.float32]:
    """The type's limits, or for int32 and int64 the nearest float32 that int32 can hold."""
    low, high = dtype.limits
    return np.float32(max(low, -(2**31))), np.float32(min(high, 2**31 - 128))


@compiled
def _dequantize(
    start: int, stop: int, stored: Array, real: Array, run: int, scales: Array, offsets: Array
) -> None:
    while start < stop:
        end, channel = min(stop, (start // run + 1) * run), start // run % len(scales)
        source, target = stored[start:end], real[start:end]
        scale, offset = scales[channel], offsets[channel]
        for i in range(len(source)):
            target[i] = (np.float32(source[i]) - offset) * scale
        start = end


@compiled
def _quantize(
    start: int,
    stop: int,
    real: Array,
    stored: Array,
    run: int,
    scales: Array,
    offsets: Array,
    low: np.float32,
    high: np.float32,
) -> None:
    while start < stop:
        end, channel = min(stop, (start // run + 1) * run), start // run % len(scales)
        source, target = real[start:end], stored[start:end]
        scale, offset = scales[channel], offsets[channel]
        for i in range(len(source)):
            steps = source[i] / scale
            steps = steps if steps == steps else np.float32(0)
            # `roundf`, in a form that vectorises.
            steps = np.trunc(steps + np.copysign(BELOW_HALF, steps)) + offset
            steps = steps if steps > low else low
            target[i] = np.int32(steps if steps < high else high)
        start = end
