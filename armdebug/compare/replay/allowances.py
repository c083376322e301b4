"""How far a correct kernel's arithmetic can be from CpuRef's, before the result is stored.

Each allowance follows from the operator's kind, the types, and the values at hand.
"""

import math

import numpy as np

from armdebug.compare.replay.estimate import saturated
from armdebug.compare.replay.operation import Inputs, Kernel, Operation
from armdebug.compare.replay.precision import PRINTED, UNIT, step_of
from workloads.ops import Kind
from workloads.ops.activation import ActivationDescriptor
from workloads.ops.resize import Coordinates, ResizeDescriptor
from workloads.tensor import Array, DataType, Domain, TensorInfo

#: Fixed-point requantization rounds twice. The first time adds at most this many steps.
DOUBLE_ROUNDING = 0.2501
#: A kernel that works from tables or in stages can land on the next step, but never on the second.
NEXT_STEP = 0.999

#: Pointwise operators and activations that take one or two correctly rounded operations.
_PLAIN = frozenset(
    (
        *("Addition", "Subtraction", "Multiplication", "Maximum", "Minimum", "Abs", "Neg", "Sign"),
        *("Floor", "Ceil", "Round", "Cast", "ConvertFp32ToFp16", "ConvertFp16ToFp32"),
        *("Quantize", "QuantizeLinear", "Dequantize", "ReLu", "BoundedReLu", "Clip"),
        *("LeakyReLu", "Prelu"),
    )
)
_GENTLE = frozenset(("Addition", "Subtraction", "Maximum", "Minimum", "Abs", "Neg"))
#: Sums whose integer kernels round more than once on the way.
_STAGED = frozenset(("Mean", "ReduceSum", "Resize"))
#: A float16 sum that is off by more than this share has stalled.
_STALLED = 1 / 8


def is_approximated(operation: Operation) -> bool:
    """Whether correct kernels compute this by tables, polynomials or several rounded stages."""
    kind, descriptor = operation.operator.kind, operation.descriptor
    if kind is Kind.POINTWISE:
        is_activation = isinstance(descriptor, ActivationDescriptor)
        return (descriptor.function if is_activation else operation.operator.name) not in _PLAIN
    return (kind is Kind.OTHER and not only_copies(operation)) or operation.operator.name in _STAGED


def only_copies(operation: Operation) -> bool:
    """Whether the layer does no arithmetic, and so adds no doubt to a gap."""
    return operation.operator.kind is Kind.MOVE or operation.operator.name == "Reinterpret"


def can_wrap(operation: Operation) -> bool:
    """Whether the digits that text drops from a large integer can change a result entirely."""
    is_gentle = operation.operator.kind is Kind.MOVE or operation.operator.name in _GENTLE
    return not is_gentle and operation.outputs[0].info.domain is Domain.INTEGER


def chooses(operation: Operation) -> bool:
    """Whether the layer ranks its inputs, so that the least change can give another result."""
    gives_indices = any(
        slot.info.dtype in (DataType.INT32, DataType.INT64) for slot in operation.outputs
    )
    is_ranking = gives_indices or operation.operator.family == "detection"
    return operation.operator.kind is Kind.OTHER and is_ranking


def passes_nan(operation: Operation) -> bool:
    """Whether no correct kernel can turn a NaN into a number, as one that compares values can."""
    is_product = operation.operator.kind is Kind.SUM and len(operation.layer.inputs) > 1
    is_arithmetic = operation.operator.name in (
        "Addition",
        "Subtraction",
        "Multiplication",
        "Division",
    )
    return (is_product or is_arithmetic) and operation.activation is None


def is_undefined(operation: Operation) -> bool:
    """Whether the scales call for a multiplier that no 32-bit fixed-point kernel can hold."""
    target = step_of(operation.outputs[0].info)
    scales = [
        float(s.max()) for s in map(step_of, operation.layer.input_infos[:2]) if s is not None
    ]
    if target is None or not scales:
        return False
    is_product = operation.operator.kind is Kind.SUM or operation.operator.name == "Multiplication"
    return (math.prod(scales) if is_product else max(scales)) >= 2**31 * float(target.max())


def unit_of(operation: Operation) -> float:
    """The relative error of one operation. LiteRT's hybrid kernels work on 8-bit inputs."""
    is_coarse = operation.is_hybrid and operation.operator.kind is not Kind.SUM
    return 2.0**-8 if is_coarse else UNIT[operation.precision]


def integer_allowance(operation: Operation, info: TensorInfo, result: Array) -> Array | float:
    """What integer arithmetic adds to a result that is to be quantized."""
    size = step_of(info)
    if size is None:
        is_steps = info.domain is Domain.INTEGER and result.dtype.kind == "f"
        return NEXT_STEP if is_steps else 0.0
    if is_undefined(operation):
        return np.inf
    is_wide = info.dtype is DataType.INT16
    if not is_approximated(operation):
        is_weighted = (
            is_wide and operation.operator.kind is Kind.SUM and len(operation.layer.inputs) > 1
        )
        # In 16x8 kernels, the multiplier has 16 bits.
        return size * DOUBLE_ROUNDING + (np.abs(result) * 2.0**-15 if is_weighted else 0)
    steps = NEXT_STEP
    if (
        is_wide and operation.operator.stateful
    ):  # a cell gathers the errors of gates made from 8 bits
        steps = 2**8
    elif is_wide and len(operation.layer.inputs) == 1 and operation.operator.kind is not Kind.SUM:
        steps = 2**6  # half an interval of a table of 512 entries
    # A result that is out of range is approximated too, and may fall short of the limit.
    beyond = np.nan_to_num(np.abs(result - saturated(result, info)), posinf=0)
    return np.asarray(size * steps + beyond)


def float_allowance(
    operation: Operation, kernel: Kernel, inputs: Inputs, result: Array
) -> Array | float:
    """What rounding in floats adds to a result, apart from what a nudge to its inputs does."""
    if result.dtype.kind != "f" or not result.size or kernel.workload.only_moves:
        return 0.0
    unit, size = unit_of(operation), np.abs(result)
    if operation.operator.kind is Kind.SUM:
        return _sum_allowance(operation, kernel, inputs, size)
    if not is_approximated(operation):
        return (size + _largest_offset(operation)) * (2 * unit)
    if isinstance(operation.descriptor, ActivationDescriptor):
        return activation_allowance(operation, operation.descriptor, result)
    if operation.operator.kind is Kind.POINTWISE:
        return size * _function_share(operation) + _period_allowance(operation, inputs)
    share = _function_share(operation) + 2 * unit * math.sqrt(_row_length(operation))
    share += 2 * PRINTED * any(given and given.printed for given in inputs)
    return (size + math.sqrt(finite_mean(np.square(size, dtype=np.float64)))) * share


def activation_allowance(
    operation: Operation, activation: ActivationDescriptor, result: Array
) -> Array | float:
    """Smooth activations subtract from 1 on the way, so small results have that number's error."""
    return (
        0.0
        if activation.function in _PLAIN
        else (np.abs(result) + 0.5) * _function_share(operation)
    )


def _period_allowance(operation: Operation, inputs: Inputs) -> Array | float:
    """A wave's extremes need not lie at the ends of an interval, but it bends only so fast."""
    bounds = (
        inputs[0].interval() if operation.operator.name in ("Sin", "Cos") and inputs[0] else None
    )
    return np.fmin((bounds[1] - bounds[0]) ** 2, 2) if bounds else 0.0


def _function_share(operation: Operation) -> float:
    return max(4 * unit_of(operation), 2.0**-19)  # OpenCL lets `pow` be 16 units off


def _sum_allowance(operation: Operation, kernel: Kernel, inputs: Inputs, size: Array) -> Array:
    """Any order of summation, in the device's precision, from inputs of six digits."""

    def summed(function: np.ufunc | None) -> Array:
        arrays = [given and given.values for given in inputs]
        changed = [
            x if x is None or x.dtype.kind != "f" else function(x) if function else np.ones_like(x)
            for x in arrays
        ]
        return np.abs(kernel(changed)[0])

    unit, magnitude = UNIT[operation.precision], np.fmax(summed(np.abs), size)
    window = math.prod(getattr(operation.descriptor, "size", ()))
    folded = operation.layer.input_infos[operation.operator.principal]
    terms = max(float(summed(None).max()), window, folded.size / size.size if folded else 1)
    partial = magnitude  # no partial sum is larger, and few come near: worth knowing in float16
    if operation.precision is not DataType.FLOAT32:
        partial = np.fmin(magnitude, size + 2 * np.sqrt(summed(np.square)))
    # Errors mostly cancel. Those of like terms of one sign all go one way.
    one_sided = np.nan_to_num(size / magnitude) * size
    drift = 2 * unit * math.sqrt(terms + 2) * partial + unit * terms / 3 * one_sided
    allowance: Array = np.fmin(drift, partial * _STALLED)
    printed = sum(given.printed for given in inputs[:2] if given)  # the factors of each term
    printed *= 2 if operation.operator.name == "ReduceSumSquare" else 1
    allowance += magnitude * (PRINTED * max(printed, any(x and x.printed for x in inputs)))
    if operation.outputs[0].info.dtype.is_float:  # Winograd and FFT mix neighbours' errors
        allowance += 2.0**-18 * finite_mean(magnitude)
    if operation.precision is DataType.FLOAT16:
        allowance += 2.0**-24 * math.sqrt(terms)  # products below the normal range
    return allowance + _input_allowance(operation, kernel, inputs)


def _input_allowance(operation: Operation, kernel: Kernel, inputs: Inputs) -> Array | float:
    arrays = [given.values for given in inputs if given]
    if isinstance(operation.descriptor, ResizeDescriptor):
        return _coordinate_allowance(operation, kernel, arrays[0])
    if not operation.is_hybrid:
        return 0.0
    # LiteRT quantizes the input on the fly: each value but 0 moves by up to half a step.
    x = arrays[0]
    return summed_error(kernel, inputs, (x != 0) * np.float32(np.abs(x).max() / 254))


def summed_error(kernel: Kernel, inputs: Inputs, moved: Array, is_bound: bool = True) -> Array:
    """What a sum makes of errors in its first input: up to `moved`, and independent."""
    weights = [given and np.abs(given.values) for given in inputs[1:2]]
    biases = [given and np.zeros_like(given.values) for given in inputs[2:]]
    squares = [None if x is None else x * x for x in (moved, *weights)]
    likely = 4 * np.sqrt(np.abs(kernel([*squares, *biases])[0]))  # seven standard deviations
    return np.asarray(
        np.fmin(likely, np.abs(kernel([moved, *weights, *biases])[0])) if is_bound else likely
    )


def _coordinate_allowance(operation: Operation, kernel: Kernel, x: Array) -> Array | float:
    """Where an output lies in the input is rounded too: to 10 bits, by signed kernels."""
    descriptor, info = operation.descriptor, operation.layer.input_infos[0]
    assert info
    allowance: Array | float = 0.0
    for axis, count in zip(descriptor.axes_of(info), descriptor.sizes, strict=True):
        drift: Array | float = 4 * UNIT[DataType.FLOAT32] * x.shape[axis]
        if info.quantization and info.dtype is not DataType.UINT8:
            ends = descriptor.coordinates is Coordinates.ALIGN_CORNERS and count > 1
            stride = 1024 * (x.shape[axis] - ends) / (count - ends)
            places = np.arange(1, count + 1, dtype=np.float32).reshape(
                -1, *[1] * (x.ndim - axis - 1)
            )
            drift += (abs(stride - round(stride)) * places + round(stride) % 2 / 2) / 1024
        before, after = (x.take([end], axis) for end in (0, -1))
        rises = np.diff(x, axis=axis, prepend=before), np.diff(x, axis=axis, append=after)
        slope = np.maximum(*map(np.abs, rises))
        allowance = allowance + drift * np.abs(kernel([slope])[0])
    if (size := step_of(operation.outputs[0].info)) is None:
        return allowance
    # A kernel that rounds its coordinates rounds its result only once.
    return np.asarray(np.fmax(allowance - size * (NEXT_STEP - DOUBLE_ROUNDING), 0))


def _largest_offset(operation: Operation) -> float:
    """A kernel may scale a stored value and its zero point apart, and subtract the two."""
    quantizations = [info.quantization for info in operation.layer.input_infos if info]
    return max((max(q.scales) * max(map(abs, q.offsets)) for q in quantizations if q), default=0.0)


def _row_length(operation: Operation) -> int:
    """About how many values a statistic of a normalization is taken over."""
    info = operation.layer.input_infos[0] if operation.layer.inputs else None
    if info is None or not info.rank:
        return 1
    axis = getattr(operation.descriptor, "axis", None)
    is_axis = isinstance(axis, int) and -info.rank <= axis < info.rank
    return int(info.shape[axis or 0] if is_axis else math.prod(sorted(info.shape)[-2:]))


def finite_mean(values: Array) -> float:
    mean = values.mean(dtype=np.float64)
    return float(mean if np.isfinite(mean) else np.nan_to_num(values, posinf=0).mean())
