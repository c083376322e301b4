"""From the sums of a matrix product or a convolution to its outputs."""

import math
from typing import Any

import numpy as np

from workloads.cl.arguments import clamp_of
from workloads.cl.formula import FormulaWorkload
from workloads.cl.view import View
from workloads.ops.activation import ActivationDescriptor
from workloads.tensor import Array, DataType, Quantization, Tensor, TensorInfo

_UNUSED = dict.fromkeys(("scales", "multipliers", "shifts"), None) | {
    "fixed_point": False,
    "roomy": False,
    "offset": 0,
    "low": 0,
    "high": 0,
}


def plan_epilogue(
    workload: FormulaWorkload[Any],
    infos: tuple[TensorInfo, TensorInfo, TensorInfo],
    channels: int,
    bias: Tensor | None,
    activation: ActivationDescriptor | None,
    largest_sum: int,
) -> dict[str, Any]:
    """The fields of an `Epilogue`, all but those of its strides, for (input, weights, output).

    Quantized sums are scaled in fixed point, as in the Compute Library, wherever that can give the
    right result. Otherwise they are scaled in float32.
    """
    fields = _UNUSED | {"bias": bias, "activation": activation}
    input, weights, output = (info.quantization for info in infos)
    if not (input and weights and output):
        return fields
    scales = np.broadcast_to(np.array(weights.scales, np.float32) * input.scales[0], channels)
    factors = scales / output.scales[0]
    bounds = clamp_of(activation)
    if bounds and largest_sum < 2**31 and factors.max() < 1 and _adds_to(bias, scales):
        multipliers, shifts = _split(factors)
        low, high = (_steps(bound, output, infos[2].dtype) for bound in bounds)
        return fields | {
            "fixed_point": True,
            "roomy": largest_sum + _largest(bias) < 2**29,
            "activation": None,
            "multipliers": workload.table(multipliers, DataType.INT32),
            "shifts": workload.table(shifts, DataType.INT32),
            "offset": output.offsets[0],
            "low": low,
            "high": high,
        }
    return fields | {"scales": workload.table(scales), "bias": bias and _real(workload, bias)}


def _adds_to(bias: Tensor | None, scales: Array) -> bool:
    """Whether the stored bias counts the same steps as the sums."""
    if bias is None or bias.info.quantization is None:
        return True
    quantization = bias.info.quantization
    return (
        bias.info.dtype is DataType.INT32
        and not any(quantization.offsets)
        and np.allclose(quantization.scales, scales, rtol=1e-5, atol=0)
    )


def _largest(bias: Tensor | None) -> int:
    if bias is None:
        return 0
    return int(np.abs(bias.data.astype(np.int64)).max()) if bias.constant else 2**31


def _split(factors: Array) -> tuple[Array, Array]:
    """Each factor below 1 as a Q31 multiplier and a right shift."""
    fractions, exponents = np.frexp(factors.astype(np.float64))
    return np.where(exponents < -31, 0, fractions * 2**31), np.minimum(-exponents, 31)


def _steps(bound: float, quantization: Quantization, dtype: DataType) -> int:
    """The whole steps from zero to `bound`, or to the end of the type's range."""
    low, high = (limit - quantization.offsets[0] for limit in dtype.limits)
    steps = min(max(bound / quantization.scales[0], low, -(2**31)), high, 2**31 - 1)
    return math.trunc(steps + math.copysign(0.5, steps))


def _real(workload: FormulaWorkload[Any], bias: Tensor) -> Tensor:
    real = workload.scratch(bias.info.shape)
    with workload.preparing(bias) as stored:
        operands = workload.quantization(bias.info)
        workload.compute(real, "(a - c) * b", View.of(stored).stored(), *operands)
    return real
