"""How far a correct kernel's arithmetic can be from CpuRef's, before the result is stored.

Each allowance follows from the operator's traits, the types, and the values at hand. Below, u is
the most that one rounding loses, as a share of the value, and n is the number of terms in a sum.
"""

import math
from functools import partial

import numpy as np

from armdebug.compare.replay.estimate import saturated
from armdebug.compare.replay.operation import Inputs, Kernel, Operation
from armdebug.compare.replay.precision import LEAST, PRINTED, UNIT, step_of
from workloads.ops import Kind, Trait
from workloads.tensor import Array, DataType, Domain, TensorInfo

#: In steps. Fixed point rounds a product and then shifts it right, rounding again. With a shift of
#: one bit, the first rounding is worth a quarter of a step. A longer shift makes it less.
DOUBLE_ROUNDING = 0.2501
#: In steps. A kernel that works from tables or in stages can land on the next step, but not on the
#: second.
NEXT_STEP = 0.999
#: The share of a result that is lost if the multiplier has 16 bits, as in 16x8 kernels.
SHORT_MULTIPLIER = 2.0**-15
#: In 16-bit steps: half of what one entry covers in a kernel's table of 512 entries.
_TABLE_STEPS = 64
#: In 16-bit steps: one 8-bit step, as a recurrent cell is made from 8-bit inputs.
_CELL_STEPS = 256
#: A fixed-point multiplier is a signed 32-bit number, so it stays below this.
_LARGEST_MULTIPLIER = 2.0**31
#: Signed integer kernels keep a coordinate in 10 fractional bits.
COORDINATE_GRID = 1024
#: In u. A coordinate in float32 takes a division, a multiplication and two additions.
_COORDINATE_UNITS = 4

#: In u: one or two correctly rounded operations, such as a multiplication and an addition.
PLAIN_UNITS = 2
#: OpenCL lets `pow` be 16 units in the last place off, which is 32u of float32.
_FUNCTION_SHARE = 2.0**-19
#: In u. Narrow floats compute a function in a few operations, and may round each one.
_FUNCTION_UNITS = 4
#: A smooth activation subtracts from about this on the way, so a small result has its error.
_ACTIVATION_PIVOT = 0.5
#: The share that is lost where a hybrid layer quantizes its operands to 8 bits.
_HYBRID_UNIT = 2.0**-8

#: A sum's n roundings each lose up to u of a partial sum, at random. Together they have a standard
#: deviation of about 0.3u√n of the largest partial sum, so this many u√n is seven deviations.
_SUM_UNITS = 2
#: Where all n terms are alike and of one sign, their errors add up. In float16, 200 such sums of 50
#: to 1,500 terms were at most 0.25nu off before they stalled.
_ONE_SIDED_SHARE = 1 / 3
#: A partial sum strays from the result by at most about this many roots of the sum of the squares.
_PARTIAL_ROOTS = 2
#: A sum that is off by more than this share has stalled: its terms no longer change it.
_STALLED = 1 / 8
#: Winograd and FFT kernels mix the errors of neighbours, so each result may be off by this share of
#: the layer's mean magnitude. It is 64u, for transforms whose coefficients reach 8.
MIXING = 2.0**-18
#: Independent errors of up to e have a standard deviation of e/√3, so 4e is seven deviations.
_LIKELY = 4


def is_approximated(operation: Operation) -> bool:
    """Whether correct kernels compute this by tables, polynomials or several rounded stages."""
    if operation.operator.kind is Kind.POINTWISE:
        return not operation.has(Trait.PLAIN)
    if operation.operator.kind is Kind.OTHER:
        return not only_copies(operation)
    return operation.has(Trait.STAGED)


def only_copies(operation: Operation) -> bool:
    """Whether the layer does no arithmetic, and so adds no doubt to a gap."""
    return operation.has(Trait.PICKS | Trait.KEEPS_BYTES)


def is_weighted(operation: Operation) -> bool:
    """Whether each result is a sum of products, as in a convolution."""
    return operation.operator.kind is Kind.SUM and operation.has(Trait.MULTIPLIES)


def multiplier(operation: Operation) -> float:
    """The largest factor that takes a kernel's integer result to the output's steps, or 0."""
    target = step_of(operation.outputs[0].info)
    steps = [step_of(info) for info in operation.layer.input_infos[:2]]
    scales = [float(step.max()) for step in steps if step is not None]
    if target is None or not scales:
        return 0.0
    scale = math.prod(scales) if operation.has(Trait.MULTIPLIES) else max(scales)
    return scale / float(target.max()) if target.any() else math.inf


def is_undefined(operation: Operation) -> bool:
    """Whether the scales call for a multiplier that no fixed-point kernel can hold.

    The output's whole range is then far less than one step of the input, so any value is as good.
    """
    return multiplier(operation) >= _LARGEST_MULTIPLIER


def unit_of(operation: Operation) -> float:
    """The relative error of one arithmetic operation. A hybrid sum has an allowance of its own."""
    if operation.is_hybrid and operation.operator.kind is not Kind.SUM:
        return _HYBRID_UNIT
    return UNIT[operation.precision]


def integer_allowance(operation: Operation, info: TensorInfo, result: Array) -> Array | float:
    """What integer arithmetic adds to a result that is to be quantized."""
    step = step_of(info)
    if step is None:
        is_in_steps = info.domain is Domain.INTEGER and result.dtype.kind == "f"
        return NEXT_STEP if is_in_steps else 0.0
    if is_undefined(operation):
        return np.inf
    if operation.most_steps:
        return step * (operation.most_steps - 0.5)  # storing it takes the other half
    is_wide = info.dtype is DataType.INT16
    if not is_approximated(operation):
        allowance = step * DOUBLE_ROUNDING
        if is_wide and is_weighted(operation):
            return np.asarray(allowance + np.abs(result) * SHORT_MULTIPLIER)
        return allowance
    steps = NEXT_STEP
    if is_wide and operation.operator.stateful:
        steps = _CELL_STEPS
    elif is_wide and len(operation.layer.inputs) == 1 and operation.operator.kind is not Kind.SUM:
        steps = _TABLE_STEPS
    # A result that is out of range is approximated too, and may fall short of the limit.
    beyond = np.nan_to_num(np.abs(result - saturated(result, info)), posinf=0)
    return np.asarray(step * steps + beyond)


def float_allowance(
    operation: Operation, kernel: Kernel, inputs: Inputs, result: Array
) -> Array | float:
    """What rounding in floats adds to a result, apart from what a nudge to its inputs does."""
    if result.dtype.kind != "f" or not result.size or operation.has(Trait.PICKS):
        return 0.0
    size = np.abs(result)
    if operation.operator.kind is Kind.SUM:
        allowance = _sum_allowance(operation, kernel, inputs, size)
    elif not is_approximated(operation):
        allowance = (size + _largest_offset(operation)) * (PLAIN_UNITS * unit_of(operation))
    elif operation.has(Trait.ACTIVATES):
        allowance = smooth_allowance(operation, result)
    elif operation.operator.kind is Kind.POINTWISE:
        allowance = size * _function_share(operation) + _period_allowance(operation, inputs)
    else:
        allowance = _normalization_allowance(operation, inputs, size)
    if operation.extra_share or operation.extra_absolute:
        return np.asarray(allowance + size * operation.extra_share + operation.extra_absolute)
    return allowance


def smooth_allowance(operation: Operation, result: Array) -> Array:
    """For the result of a smooth activation, whether it is the layer or is fused into it."""
    return np.asarray((np.abs(result) + _ACTIVATION_PIVOT) * _function_share(operation))


def sum_share(operation: Operation, terms: float) -> float:
    """The share of its largest partial sum that a sum can lose. A bias and a scale add 2 terms."""
    return _SUM_UNITS * UNIT[operation.precision] * math.sqrt(terms + 2)


def summed_error(kernel: Kernel, inputs: Inputs, moved: Array, is_bound: bool = True) -> Array:
    """What a sum makes of independent errors in its first input.

    Each error is at most `moved` if `is_bound`, and otherwise only of about that size.
    """
    arrays = [moved, *(given and given.values for given in inputs[1:])]
    arrays[2:3] = [None if bias is None else np.zeros_like(bias) for bias in arrays[2:3]]
    likely = _LIKELY * np.sqrt(kernel.summed(arrays, np.square))
    if is_bound:
        return np.asarray(np.fmin(likely, kernel.summed(arrays, np.abs)))
    return np.asarray(likely)


def finite_mean(values: Array) -> float:
    mean = values.mean(dtype=np.float64)
    return float(mean if np.isfinite(mean) else np.nan_to_num(values, posinf=0).mean())


def _function_share(operation: Operation) -> float:
    return max(_FUNCTION_UNITS * unit_of(operation), _FUNCTION_SHARE)


def _period_allowance(operation: Operation, inputs: Inputs) -> Array | float:
    """A wave can peak inside an interval of width w, but by less than w² above its ends."""
    bounds = inputs[0].interval() if operation.has(Trait.PERIODIC) and inputs[0] else None
    return np.fmin((bounds[1] - bounds[0]) ** 2, 2) if bounds else 0.0


def _normalization_allowance(operation: Operation, inputs: Inputs, size: Array) -> Array:
    """A function of a sum over a row. A small result can be a difference of ordinary ones."""
    share = _function_share(operation)
    share += _SUM_UNITS * unit_of(operation) * math.sqrt(_row_length(operation))
    if any(given and given.printed for given in inputs):
        share += 2 * PRINTED  # once for the value, and once for the sum that divides it
    ordinary = math.sqrt(finite_mean(np.square(size, dtype=np.float64)))
    return np.asarray((size + ordinary) * share)


def _sum_allowance(operation: Operation, kernel: Kernel, inputs: Inputs, size: Array) -> Array:
    """Any order of summation, in the device's precision, from inputs of six digits."""
    summed = partial(kernel.summed, [given and given.values for given in inputs])
    magnitude = np.fmax(summed(np.abs), size)
    # An average of ones is 1, so its terms are counted from its window or from the sizes.
    window = math.prod(getattr(operation.descriptor, "size", ()))
    source = operation.layer.input_infos[operation.operator.principal]
    terms = max(float(summed(np.ones_like).max()), window, source.size / size.size if source else 1)
    largest = magnitude
    if operation.precision is not DataType.FLOAT32:  # here a closer bound is worth another run
        largest = np.fmin(magnitude, size + _PARTIAL_ROOTS * np.sqrt(summed(np.square)))
    one_sided = np.nan_to_num(size / magnitude) * size
    drift = sum_share(operation, terms) * largest
    drift += _ONE_SIDED_SHARE * UNIT[operation.precision] * terms * one_sided
    allowance: Array = np.fmin(drift, largest * _STALLED)
    allowance += magnitude * printed_share(operation, inputs)
    if operation.outputs[0].info.dtype.is_float:
        allowance += MIXING * finite_mean(magnitude)
    allowance += LEAST[operation.precision] * math.sqrt(terms)  # products that underflow
    if operation.has(Trait.INTERPOLATES) and inputs[0]:
        allowance += _coordinate_allowance(operation, kernel, inputs[0].values)
    elif operation.is_hybrid and inputs[0]:
        # The input is quantized on the fly: each value but 0 moves by up to half of an 8-bit step.
        x = inputs[0].values
        half_step = np.abs(x).max() / DataType.INT8.limits[1] / 2
        allowance += summed_error(kernel, inputs, np.where(x != 0, half_step, np.float32(0)))
    return allowance


def printed_share(operation: Operation, inputs: Inputs) -> float:
    """What six digits lose of each term of a sum: once for each of its factors that was printed."""
    printed = [bool(given and given.printed) for given in inputs]
    factors = sum(printed[:2])
    if operation.has(Trait.SQUARES):
        factors *= 2
    return PRINTED * max(factors, any(printed))


def rounds_coordinates(operation: Operation) -> bool:
    """Whether a correct kernel may keep its coordinates on `COORDINATE_GRID`."""
    if not operation.has(Trait.INTERPOLATES):
        return False
    info = operation.layer.input_infos[0]
    return bool(info and info.quantization and info.dtype is not DataType.UINT8)


def _coordinate_allowance(operation: Operation, kernel: Kernel, x: Array) -> Array | float:
    """How far each output may lie from its place in the input, times the input's slope there."""
    descriptor, info = operation.descriptor, operation.layer.input_infos[0]
    allowance: Array | float = 0.0
    axes = zip(descriptor.axes_of(info), descriptor.sizes, descriptor.strides(info), strict=True)
    for axis, count, stride in axes:
        shift: Array | float = _COORDINATE_UNITS * UNIT[DataType.FLOAT32] * x.shape[axis]
        if rounds_coordinates(operation):
            units = round(stride * COORDINATE_GRID)
            strides = np.arange(1, count + 1, dtype=np.float32)
            strides = np.expand_dims(strides, tuple(range(1, x.ndim - axis)))
            shift += abs(stride - units / COORDINATE_GRID) * strides
            shift += units % 2 / 2 / COORDINATE_GRID  # half a stride is rounded as well
        before, after = (x.take([end], axis) for end in (0, -1))
        rises = np.diff(x, axis=axis, prepend=before), np.diff(x, axis=axis, append=after)
        slope = np.maximum(*map(np.abs, rises))
        allowance = allowance + shift * np.abs(kernel([slope])[0])
    if (step := step_of(operation.outputs[0].info)) is None:
        return allowance
    # A kernel that rounds its coordinates rounds its result only once, and needs no next step.
    return np.asarray(np.fmax(allowance - step * (NEXT_STEP - DOUBLE_ROUNDING), 0))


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
    if isinstance(axis, int) and -info.rank <= axis < info.rank:
        return info.shape[axis]
    return math.prod(sorted(info.shape)[-2:])
