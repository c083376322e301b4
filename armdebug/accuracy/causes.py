"""Why a block harms the outputs, given the part of its error that does."""

import numpy as np

from armdebug.accuracy import results
from armdebug.accuracy.blocks import Block
from armdebug.accuracy.evidence import Channels, rows
from armdebug.accuracy.grids import Grid, Steps
from armdebug.accuracy.results import Cause, Histogram, LayerAccuracy
from armdebug.accuracy.study import Study
from armdebug.accuracy.trials import Part
from armdebug.accuracy.weights import by_channel, has_one_scale
from armdebug.graph.real import Bounds, Values, clamp_bounds, is_real, weights_of
from workloads.ops.activation import ActivationFunction
from workloads.tensor import Array, DataType

#: How many times as wide as the median channel an outlier is. That costs the others two bits.
_OUTLIER = 4
#: How many times the noise of honest rounding shows that weights are wrong.
_TOO_NOISY = 10
#: The share of a range beyond which its unused end points to a wrong zero point.
_SPARE = 0.15
#: Calibration on other data leaves half of a range unused. Less than this is a mistake.
_LEAST_USED = 0.4
_SMALLEST_NORMAL_HALF = 2.0**-14


def find_cause(
    study: Study, block: Block, layer: LayerAccuracy, part: Part, channels: Channels
) -> Cause:
    is_half = study.quantized is None or (block.output.info.dtype is DataType.FLOAT16)
    if part is Part.WEIGHTS or block.grid is None:
        if layer.weights_sqnr_db == -np.inf:
            return results.Overflow(of_weights=True)
        if block.weighted and not is_half:
            return _of_weights(study, block, channels)
        return results.CoarseWeights(block.is_dynamic)
    if not isinstance(block.grid, Steps):
        if part is Part.CLIPPING:
            return results.Overflow(of_weights=False) if is_half else results.RangeTooNarrow()
        is_tiny = max(map(abs, usual_values(layer.histogram))) < _SMALLEST_NORMAL_HALF
        return results.Underflow() if is_tiny else results.CoarseValues(block.grid.bits)
    if has_fixed_range(block):
        return results.CoarseValues(block.grid.bits)
    if part is Part.CLIPPING:
        return _of_clipping(block.grid, layer)
    return _of_rounding(block.grid, layer, channels)


def has_fixed_range(block: Block) -> bool:
    """Whether kernels prescribe the block's range, and it has that range."""
    function = getattr(block.main.descriptor, "function", None)
    is_bounded = block.main.operator.name in ("Softmax", "L2Normalization") or function in (
        ActivationFunction.SIGMOID,
        ActivationFunction.TANH,
    )
    return bool(is_bounded and block.grid and abs(block.grid.bounds[1] - 1) < 0.01)


def is_too_wide(grid: Grid | None, values: Bounds) -> bool:
    return isinstance(grid, Steps) and grid.spanning(*values).scale < _LEAST_USED * grid.scale


def usual_values(histogram: Histogram, share: float = 0.999) -> Bounds:
    """Where this share of the values lies."""
    cumulative = np.cumsum(histogram.counts) / max(sum(histogram.counts), 1)
    first, last = np.searchsorted(cumulative, [(1 - share) / 2, (1 + share) / 2])
    width = (histogram.high - histogram.low) / len(histogram.counts)
    return float(histogram.low + first * width), float(histogram.low + (last + 1) * width)


def _of_clipping(grid: Steps, layer: LayerAccuracy) -> Cause:
    (low, high), (least, most) = grid.bounds, layer.values
    spare = max(min(least, 0) - low, high - max(most, 0))
    is_symmetric = abs(grid.lowest + grid.highest) <= 1
    # 16-bit tensors have no zero point, and some quantizers give 8-bit ones none either.
    is_by_design = is_symmetric and (grid.bits > 8 or most - least > high - low)
    if spare > _SPARE * (high - low) and not is_by_design:
        return results.RangeShifted()
    return results.RangeTooNarrow()


def _of_rounding(grid: Steps, layer: LayerAccuracy, channels: Channels) -> Cause:
    if is_too_wide(grid, layer.values):
        return results.RangeTooWide()
    if outlier := _outlier(channels.peaks, 2 * _OUTLIER, of_weights=False):
        return outlier
    usual = usual_values(layer.histogram)
    if grid.spanning(*usual).scale < grid.scale / _OUTLIER:
        return results.RareValues(usual)
    return results.CoarseValues(grid.bits)


def _outlier(widths: Array, least: float, *, of_weights: bool) -> results.OutlierChannel | None:
    """Channels that hold nothing are passed over."""
    if not widths.any():
        return None
    ratio = float(widths.max() / np.median(widths[widths > 0]))
    if ratio < least:
        return None
    return results.OutlierChannel(of_weights, int(widths.argmax()), ratio)


def _of_weights(study: Study, block: Block, channels: Channels) -> Cause:
    assert block.weighted
    actual, per_channel, per_tensor = channels.errors
    weights = by_channel(block.weighted)
    is_one_scale = has_one_scale(weights)
    if block.twin and actual.sum() > _TOO_NOISY * per_channel.sum():
        if bias := _wrong_bias(study, block, int(actual.argmax()), actual.max() / channels.inputs):
            return bias
        # With a normalization folded in, the float weights are not those that were quantized.
        is_folded = any(layer.operator.name == "BatchNormalization" for layer in block.twin)
        is_honest = is_folded or actual.sum() < _TOO_NOISY * per_tensor.sum()
        if not (is_one_scale and is_honest):
            is_one = actual.max() > actual.sum() / 2
            return results.WrongWeights(int(actual.argmax()) if is_one else None)
    if is_one_scale:
        floats = [layer for layer in block.twin or () if weights_of(layer)]
        widths = np.ptp(weights, axis=1)
        if not np.median(widths) and floats:  # rounding has wiped out the other channels
            widths = np.ptp(by_channel(floats[0]), axis=1)
        if outlier := _outlier(widths, _OUTLIER, of_weights=True):
            return outlier
    return results.CoarseWeights(block.is_dynamic)


def _wrong_bias(study: Study, block: Block, channel: int, noise: float) -> results.WrongBias | None:
    """A block's result for zeros is its bias, whatever was folded into it."""
    assert block.twin and block.weighted
    zeros: Values = {
        slot: np.zeros(
            (1, *slot.info.shape), np.float32 if is_real(slot) else slot.info.dtype.numpy
        )
        for pair in block.inputs.items()
        for slot in pair
    }
    actual, expected = block.compute(zeros), None
    for layer in block.twin:
        study.float_layers[layer].run(zeros)
        if not clamp_bounds(layer):
            expected = zeros[layer.outputs[0]]
    if expected is None or expected.shape != actual.shape:
        return None
    ours, theirs = (rows(study, block, values)[:, channel] for values in (actual, expected))
    if 4 * np.square(ours - theirs).sum() < noise:
        return None
    return results.WrongBias(
        channel, float(theirs[0]), float(ours[0]), _saturates(block, channel, ours[0], theirs[0])
    )


def _saturates(block: Block, channel: int, actual: float, expected: float) -> bool:
    """A bias counts in steps of the input's scale times the weights', and has 31 bits for that."""
    assert block.weighted
    weights = by_channel(block.weighted)
    grid = block.input_grids[0] if block.input_grids else None
    if not isinstance(grid, Steps) or channel >= len(weights):
        return False
    widest = np.abs(weights if has_one_scale(weights) else weights[channel]).max()
    return bool(abs(actual) < abs(expected) and abs(expected) > 2**30 * grid.scale * widest / 127)
