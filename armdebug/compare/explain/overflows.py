"""Overflows on the way to a result that fits. Each is told by where it leaves NaN or Inf."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from armdebug.compare.explain.float16 import summed_in_float16
from armdebug.compare.replay.precision import to_float16
from armdebug.compare.replay.replay import Replay
from workloads.ops import Kind
from workloads.ops.pooling import PoolingAlgorithm
from workloads.tensor import Array, DataType


def _softmax(x: Array, descriptor: Any) -> Array:
    powers = np.exp(x * descriptor.beta)
    return np.asarray(powers / powers.sum(descriptor.axis, keepdims=True))


#: By operator or activation: what is not finite where the textbook's formula is not.
_NAIVE: dict[str, Callable[[Array, Any], Array]] = {
    "Softmax": _softmax,
    "LogSoftmax": lambda x, d: x - np.log(np.exp(x * d.beta).sum(d.axis, keepdims=True)),
    "TanH": lambda x, d: np.exp(2 * d.b * x),
    "Sigmoid": lambda x, _: np.exp(x),
    "SoftReLu": lambda x, _: np.exp(x),
}


def overflows(replay: Replay) -> Iterator[tuple[str, DataType, Array]]:
    """What may overflow, in which type, and an array that is not finite where it does."""
    operation, descriptor = replay.operation, replay.operation.descriptor
    x = replay.inputs[0].values if replay.inputs and replay.inputs[0] else None
    if x is None or x.dtype.kind != "f":
        return
    if operation.operator.kind is Kind.SUM:
        what, result = "its running sum overflows float16", replay.results[0].values
        if (sums := summed_in_float16(operation, replay.inputs)) is not None:
            yield what, DataType.FLOAT16, sums
        # Summed in lanes or pairs, an average does not stall before it overflows.
        if operation.operator.name == "Mean":
            yield what, DataType.FLOAT16, to_float16(result * (x.size // result.size))
        elif getattr(descriptor, "algorithm", None) is PoolingAlgorithm.AVERAGE:
            yield what, DataType.FLOAT16, to_float16(result * math.prod(descriptor.size))
    elif naive := _NAIVE.get(getattr(descriptor, "function", operation.operator.name)):
        why = ", as the maximum is not subtracted first" * hasattr(descriptor, "axis")
        for dtype in (DataType.FLOAT32, DataType.FLOAT16):
            what = f"its exponentials overflow or vanish in {dtype}{why}"
            yield what, dtype, naive(x.astype(dtype.numpy), descriptor)
