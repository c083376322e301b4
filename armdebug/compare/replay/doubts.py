"""Errors that are within their tolerance, but too large to be passed on that ground alone.

Some tolerances are wide enough to hide a fault: those across a gap, of sums in float16, and of
kernels that are known to be coarse. A large error passes only if a closer replay explains it.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from armdebug.compare.findings import Unjudged
from armdebug.compare.replay.allowances import (
    COORDINATE_GRID,
    NEXT_STEP,
    is_weighted,
    rounds_coordinates,
    summed_error,
)
from armdebug.compare.replay.estimate import Estimate, excess, widened
from armdebug.compare.replay.operation import Kernel, Operation
from armdebug.compare.replay.precision import PRINTED, alike, peak, print_error, step_of
from armdebug.compare.replay.replay import Replay
from workloads.ops import Kind, Trait
from workloads.tensor import Array, DataType, TensorInfo

#: The share of a tensor's range that an error may have and pass. A fault must show from 0.1% in
#: float32 and from 3% in float16, and a device's own rounding may hide part of it. With sums
#: made in float16, the layers of three real networks are up to 0.44% off.
_FLOAT32_SHARE, _NARROW_SHARE = 5e-4, 2e-2
#: However narrow the range is, this share of the largest value passes: what three printings lose,
#: or eight roundings to float16.
_FLOAT32_FLOOR, _NARROW_FLOOR = 2.0**-16, 2.0**-8
#: Fewer distinct values than this have no range to speak of: a lone result may lie near 0.
_FEWEST = 8


def doubt_of(
    replay: Replay, index: int, expected: Array, dumped: Estimate, is_after_gap: bool
) -> Unjudged | None:
    """Why output `index` cannot pass, though each element of `dumped` is within its tolerance."""
    operation = replay.operation
    info = operation.outputs[index].info
    has_closer_replay = rounds_coordinates(operation) or (
        operation.is_hybrid and is_weighted(operation)
    )
    is_narrow = operation.precision is not DataType.FLOAT32
    is_narrow |= operation.is_hybrid and not has_closer_replay
    if not is_large(expected, dumped, info, is_narrow):
        return None
    if is_after_gap:
        return Unjudged.AFTER_GAP
    if operation.most_steps or operation.extra_share or operation.extra_absolute:
        return None
    if has_closer_replay:
        ratios = (excess(x, dumped, info, operation.precision) for x in _closer_replays(replay))
        return None if any(x.max() <= 1 for x in ratios) else Unjudged.COARSE_KERNEL
    # The tolerance of a pointwise layer is as close as its inputs allow, even at a jump.
    if not info.dtype.is_float or operation.operator.kind in (Kind.POINTWISE, Kind.MOVE):
        return None
    if len(np.unique(expected)) < _FEWEST:
        return None
    if is_narrow:
        return Unjudged.COARSE_KERNEL
    if any(given and given.printed for given in replay.inputs):
        return Unjudged.LOST_DIGITS
    return None


def is_large(expected: Array, dumped: Estimate, info: TensorInfo, is_narrow: bool) -> bool:
    """Whether an error is more than a step, or than the rounding of floats."""
    actual, step = dumped.values, step_of(info)
    limit: Array | float = 0.0
    if step is not None:
        limit = step * 1.5  # the errors are whole steps
    elif info.dtype.is_float:
        finite = expected[np.isfinite(expected)]
        span = float(np.ptp(finite.astype(np.float64))) if finite.size else 0.0
        if is_narrow:
            limit = max(_NARROW_SHARE * span, _NARROW_FLOOR * peak(finite))
        else:
            limit = max(_FLOAT32_SHARE * span, _FLOAT32_FLOOR * peak(finite))
    elif dumped.printed:
        limit = np.floor(print_error(actual))
    errors = np.abs(np.subtract(actual, expected, dtype=np.float64))
    return not ((errors <= limit) | alike(actual, expected)).all()


def _closer_replays(replay: Replay) -> Iterator[Estimate]:
    """The layer's result as each of the coarse kernels that we know would compute it."""
    operation, (source, *constants) = replay.operation, replay.inputs
    assert source
    if not operation.is_hybrid:
        yield _with_rounded_coordinates(operation, source)
        return
    weights = constants[0]
    assert weights
    plain, kernel = replace(operation, is_hybrid=False), Kernel(operation, replay.inputs)
    x = source.values
    # One scale serves the tensor, each of its batches, or each row that meets the weights.
    lengths = [x.size, x[0].size, weights.values.shape[-1], x.shape[-1]]
    if operation.has(Trait.UNPACKS):  # or each block of such a row
        lengths.insert(0, operation.descriptor.block_size)
    for length in dict.fromkeys(lengths):
        if x.size % length:
            continue
        for quantized, ties in _quantized(x.reshape(-1, length)):
            inputs = [Estimate(quantized.reshape(x.shape), printed=True), *constants]
            result = Replay(plain, inputs, kernel).near[0]
            assert result.bounds
            reach = summed_error(kernel, inputs, ties.reshape(x.shape))
            yield replace(result, bounds=widened(result.bounds, reach))


def _quantized(rows: Array) -> Iterator[tuple[Array, Array]]:
    """The rows in 8 bits, symmetric and then not, each with a step wherever it may have tied."""
    least, most = DataType.INT8.limits
    low, high = rows.min(1, keepdims=True, initial=0), rows.max(1, keepdims=True, initial=0)
    symmetric = np.maximum(high, -low) / most
    for scale, start in ((symmetric, symmetric * least), ((high - low) / (most - least), low)):
        step = np.where(scale > 0, scale, np.float32(1))
        steps, first = rows / step, np.rint(start / step)
        nearest = np.rint(steps)
        is_tie = np.abs(steps - nearest) > 0.5 - np.abs(steps) * (2 * PRINTED)
        quantized = np.clip(nearest, first, first + (most - least)) * step
        yield quantized, np.where(is_tie, step, np.float32(0))


def _with_rounded_coordinates(operation: Operation, source: Estimate) -> Estimate:
    info, step = operation.layer.input_infos[0], step_of(operation.outputs[0].info)
    assert step is not None
    strides = np.rint(np.multiply(operation.descriptor.strides(info), COORDINATE_GRID))
    descriptor = operation.descriptor.with_strides(np.fmax(strides, 1) / COORDINATE_GRID)
    values = Replay(replace(operation, descriptor=descriptor), [source]).results[0].values
    return Estimate(values, bounds=widened((values, values), step * NEXT_STEP))
