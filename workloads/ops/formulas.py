"""Operators as a textbook writes them, which is how a careless kernel computes them.

Each formula passes a number that can grow large through `held`, which stands for the type that
the kernel keeps it in. That shows where such a kernel overflows though its result would fit.
"""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np

from workloads.ops.operator import Operator
from workloads.tensor import Array, TensorInfo

Held = Callable[[Array], Array]
#: Takes `held`, the descriptor and the inputs.
Formula = Callable[..., Any]


class Intermediate(Enum):
    """What it is that grows large."""

    SQUARES = auto()
    PRODUCT = auto()
    EXPONENTIALS = auto()
    #: Those of values from which the largest was not subtracted.
    UNSHIFTED_EXPONENTIALS = auto()


def _tanh_of_doubled(held: Held, x: Array) -> Any:
    power = held(np.exp(2 * x))
    return (power - 1) / (power + 1)


def _tanh_of_both_signs(held: Held, x: Array) -> Any:
    rising, falling = held(np.exp(x)), held(np.exp(-x))
    return (rising - falling) / (rising + falling)


def _tanh(tanh: Formula, held: Held, d: Any, x: Array) -> Any:
    return d.a * tanh(held, d.b * x)


def _gelu(tanh: Formula, held: Held, _: Any, x: Array) -> Any:
    return x / 2 * (1 + tanh(held, np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def _mish(tanh: Formula, held: Held, _: Any, x: Array) -> Any:
    return x * tanh(held, np.logaddexp(0, x))


def _sigmoid(held: Held, x: Array) -> Any:
    power = held(np.exp(x))
    return power / (1 + power)


def _softmax(held: Held, d: Any, x: Array) -> Any:
    powers = held(np.exp(x * d.beta))
    return powers / held(powers.sum(d.axis, keepdims=True))


def _log_softmax(held: Held, d: Any, x: Array) -> Any:
    return x * d.beta - np.log(held(np.exp(x * d.beta).sum(d.axis, keepdims=True)))


def _l2_normalization(held: Held, d: Any, x: Array) -> Any:
    squares = held(np.square(x).sum(d.axis_of(TensorInfo(x.shape)), keepdims=True))
    return x / np.sqrt(np.maximum(squares, d.epsilon))


def _standardized(
    is_one_pass: bool,
    is_summed: bool,
    held: Held,
    d: Any,
    x: Array,
    gamma: Array | None = None,
    beta: Array | None = None,
) -> Any:
    """The variance is taken in one pass or in two. Each square is held, or their sum as well."""
    plan = d.standardization(TensorInfo(x.shape))
    rows = x.reshape(plan.shape)
    mean = rows.mean(plan.axes, keepdims=True) if plan.centered else np.zeros(())
    total = held(np.square(rows if is_one_pass else rows - mean)).sum(plan.axes, keepdims=True)
    variance = (held(total) if is_summed else total) * (total.size / x.size)
    if is_one_pass:
        variance = variance - held(np.square(mean))
    result = (rows - mean) / np.sqrt(variance + d.epsilon)
    if gamma is not None:
        result = result * gamma.reshape(plan.parameters or gamma.shape)
    if beta is not None:
        result = result + beta.reshape(plan.parameters or beta.shape)
    return result


def _through_tanh(formula: Formula) -> list[Formula]:
    return [partial(formula, tanh) for tanh in (_tanh_of_doubled, _tanh_of_both_signs)]


_STANDARDIZED: list[Formula] = [
    partial(_standardized, a, b) for a in (False, True) for b in (False, True)
]

#: By the name of an operator or of an activation function.
_FORMULAS: dict[Intermediate, dict[str, list[Formula]]] = {
    Intermediate.EXPONENTIALS: {
        "TanH": _through_tanh(_tanh),
        "Gelu": _through_tanh(_gelu),
        "GeluTanh": _through_tanh(_gelu),
        "Mish": _through_tanh(_mish),
        "Sigmoid": [lambda held, _, x: _sigmoid(held, x)],
        "Swish": [lambda held, d, x: x * _sigmoid(held, d.a * x)],
        "SoftReLu": [lambda held, _, x: np.log1p(held(np.exp(x)))],
    },
    Intermediate.UNSHIFTED_EXPONENTIALS: {
        "Softmax": [_softmax],
        "LogSoftmax": [_log_softmax],
        "ReduceLogSumExp": [lambda held, d, x: np.log(held(np.exp(x).sum(d.axes)))],
    },
    Intermediate.SQUARES: {
        "LayerNormalization": _STANDARDIZED,
        "InstanceNormalization": _STANDARDIZED,
        "MeanStdDevNormalization": _STANDARDIZED,
        "L2Normalization": [_l2_normalization],
        "ReduceL2": [lambda held, d, x: np.sqrt(held(np.square(x).sum(d.axes)))],
    },
    Intermediate.PRODUCT: {
        "HardSwish": [lambda held, _, x: held(x * np.clip(x + 3, 0, 6)) / 6],
    },
}


def formulas(operator: Operator, descriptor: Any) -> list[tuple[Intermediate, Formula]]:
    """The ways in which kernels compute this layer through a number that can overflow."""
    function = getattr(descriptor, "function", None)
    name = function if isinstance(function, str) else operator.name
    return [(what, x) for what, table in _FORMULAS.items() for x in table.get(name, ())]
