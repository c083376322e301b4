"""Functions of float32 arrays, computed as Arm NN computes them.

NumPy has its own `exp`, `tanh` and so on, which differ from the C library's in the last bit.
"""

import ctypes
import math
import os
from collections.abc import Callable
from functools import cache

import numpy as np

from workloads.ops.activation import ActivationDescriptor, ActivationFunction
from workloads.parallel import compiled, spread
from workloads.reference.coding import readonly
from workloads.tensor import Array, Shape


def libm(name: str, *operands: Array) -> Array:
    """The C library's float function `name`, such as "expf" or "powf", of each element."""
    result = np.empty(np.broadcast(*operands).shape, np.float32)
    flat = [_flat(np.asarray(x, np.float32), result.shape) for x in operands]
    loop = _apply if len(flat) == 1 else _apply_to_pairs
    spread(loop, result.size, _c_function(name, len(flat)), *flat, result.ravel(), cost=20)
    return result


def choose(condition: Array, if_true: Array, if_false: Array) -> Array:
    """`np.where`, which branches at each element and so is ten times slower on noisy data."""
    result = np.empty(np.broadcast(condition, if_true, if_false).shape, if_true.dtype)
    unsigned = f"u{result.itemsize}"  # so that one compiled loop serves each width
    flags, *values = (_flat(x, result.shape) for x in (condition, if_true, if_false))
    spread(_choose, result.size, flags, *(x.view(unsigned) for x in (*values, result.ravel())))
    return result


def clamp(x: Array, low: float, high: float = np.inf) -> Array:
    """`min(high, max(low, x))` as in C++, where NaN gives `low`."""
    return _piecewise(_clamp, x, high, low)


def sign(x: Array) -> Array:
    """`np.sign`, which for floats branches at each element."""
    return _piecewise(_sign, x, 1, 0) if x.dtype.kind == "f" else np.sign(x)


def _piecewise(loop: Callable[..., None], x: Array, a: float, b: float) -> Array:
    result = np.empty(np.shape(x), np.float32)
    arrays = readonly(x).ravel(), result.ravel()
    spread(loop, result.size, *arrays, np.float32(a), np.float32(b))
    return result


def _flat(x: Array, shape: Shape) -> Array:
    return readonly(x if x.shape == shape else np.broadcast_to(x, shape)).ravel()


def _gelu_tanh(x: Array) -> Array:
    """`(1 + tanh(u)) / 2` is the sigmoid of `2u`, which is quicker and does not cancel."""
    exponent = x * (-math.sqrt(8 / math.pi) * (1 + 0.044715 * x * x))
    return np.asarray(x / (1 + libm("expf", exponent)))


def _soft_relu(x: Array) -> Array:
    """From 20 on, float32 cannot tell the result from x, and soon `exp` overflows."""
    return np.where(x > 20, x, libm("logf", 1 + libm("expf", x)))


def _elu(x: Array, a: float, exponent: Array) -> Array:
    return choose(x >= 0, x, a * (libm("expf", exponent) - 1))


_ACTIVATIONS: dict[ActivationFunction, Callable[[Array, float, float], Array]] = {
    ActivationFunction.SIGMOID: lambda x, a, b: 1 / (1 + libm("expf", -x)),
    ActivationFunction.TANH: lambda x, a, b: a * libm("tanhf", b * x),
    ActivationFunction.LINEAR: lambda x, a, b: a * x + b,
    ActivationFunction.RELU: lambda x, a, b: clamp(x, 0),
    ActivationFunction.BOUNDED_RELU: lambda x, a, b: clamp(x, b, a),
    ActivationFunction.SOFT_RELU: lambda x, a, b: _soft_relu(x),
    ActivationFunction.LEAKY_RELU: lambda x, a, b: _piecewise(_leaky, x, a, b),
    ActivationFunction.ABS: lambda x, a, b: np.abs(x),
    ActivationFunction.SQRT: lambda x, a, b: np.sqrt(x),
    ActivationFunction.SQUARE: lambda x, a, b: x * x,
    ActivationFunction.ELU: lambda x, a, b: _elu(x, a, x),
    ActivationFunction.HARD_SWISH: lambda x, a, b: _piecewise(_hard_swish, x, 6, 0),
    ActivationFunction.GELU: lambda x, a, b: x * (0.5 * (1 + libm("erff", x / 2**0.5))),
    ActivationFunction.GELU_TANH: lambda x, a, b: _gelu_tanh(x),
    ActivationFunction.HARD_SIGMOID: lambda x, a, b: clamp(a * x + b, 0, 1),
    ActivationFunction.SELU: lambda x, a, b: b * _elu(x, a, x),
    ActivationFunction.CELU: lambda x, a, b: _elu(x, a, x / a),
    ActivationFunction.SOFTSIGN: lambda x, a, b: x / (1 + np.abs(x)),
    ActivationFunction.SWISH: lambda x, a, b: x / (1 + libm("expf", -a * x)),
    ActivationFunction.MISH: lambda x, a, b: x * libm("tanhf", _soft_relu(x)),
    ActivationFunction.THRESHOLDED_RELU: lambda x, a, b: choose(x > a, x, np.zeros_like(x)),
    ActivationFunction.SHRINK: lambda x, a, b: _piecewise(_shrink, x, a, b),
    ActivationFunction.CLIP: lambda x, a, b: np.clip(x, np.float32(b), np.float32(a)),
}


def activate(x: Array, descriptor: ActivationDescriptor) -> Array:
    return _ACTIVATIONS[descriptor.function](x, descriptor.a, descriptor.b)


@cache
def _c_function(name: str, arity: int) -> Callable[..., float]:
    library = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)
    return ctypes.CFUNCTYPE(ctypes.c_float, *[ctypes.c_float] * arity)((name, library))


@compiled
def _apply(
    start: int, stop: int, function: Callable[[float], float], x: Array, result: Array
) -> None:
    source, target = x[start:stop], result[start:stop]
    for i in range(len(source)):
        target[i] = function(source[i])


@compiled
def _apply_to_pairs(
    start: int, stop: int, function: Callable[..., float], x: Array, y: Array, result: Array
) -> None:
    for i in range(start, stop):
        result[i] = function(x[i], y[i])


@compiled
def _choose(start: int, stop: int, flags: Array, a: Array, b: Array, result: Array) -> None:
    flags, a, b, result = flags[start:stop], a[start:stop], b[start:stop], result[start:stop]
    for i in range(len(result)):
        first, second = a[i], b[i]
        result[i] = first if flags[i] else second


@compiled
def _clamp(start: int, stop: int, x: Array, result: Array, a: float, b: float) -> None:
    source, target = x[start:stop], result[start:stop]
    for i in range(len(source)):
        value = source[i] if b < source[i] else b
        target[i] = value if value < a else a


@compiled
def _leaky(start: int, stop: int, x: Array, result: Array, a: float, b: float) -> None:
    source, target = x[start:stop], result[start:stop]
    for i in range(len(source)):
        target[i] = source[i] if source[i] > 0 else source[i] * a


@compiled
def _shrink(start: int, stop: int, x: Array, result: Array, a: float, b: float) -> None:
    source, target = x[start:stop], result[start:stop]
    for i in range(len(source)):
        value = source[i]
        target[i] = value - b if value > a else value + b if value < -a else np.float32(0)


@compiled
def _sign(start: int, stop: int, x: Array, result: Array, a: float, b: float) -> None:
    source, target = x[start:stop], result[start:stop]
    for i in range(len(source)):
        value = source[i]
        target[i] = a if value > b else -a if value < b else abs(value)


@compiled
def _hard_swish(start: int, stop: int, x: Array, result: Array, a: float, b: float) -> None:
    source, target = x[start:stop], result[start:stop]
    for i in range(len(source)):
        target[i] = source[i] * min(a, max(b, source[i] + np.float32(3))) / a
