"""What a layer's weights tell of how they were quantized, and quantizing them anew.

It goes by the real values alone, as an ONNX model's scales are folded into its constants.
"""

import numpy as np

from armdebug.graph.network import Layer
from armdebug.graph.real import RealLayer, real_constant, weights_of
from workloads.tensor import Array

#: The largest stored weights of 4 bits, and of ONNX Runtime's reduced range.
_FEWER_LEVELS = 7, 8, 63, 64
_MOST_READ = 1 << 16


def channel_axis(layer: Layer) -> int:
    """The weights' axis that runs over the output's channels."""
    if layer.operator.name == "DepthwiseConvolution2d":
        return -1
    if "MatMul" in layer.operator.name:
        return -2 if getattr(layer.descriptor, "adjoint_y", False) else -1
    return 0


def by_channel(layer: Layer) -> Array:
    """The real weights, as [channel, term]."""
    slot = weights_of(layer)
    assert slot
    weights = np.moveaxis(real_constant(slot), channel_axis(layer), 0)
    return weights.reshape(len(weights), -1).astype(np.float32, copy=False)


def has_one_scale(channels: Array) -> bool:
    """Whether all the weights are among 256 evenly spaced values, which only some channels span."""
    values = np.unique(channels[:, : max(_MOST_READ // len(channels), 8)])
    if len(values) < 2 or len(channels) < 2:
        return False
    is_even = (values[-1] - values[0]) / np.diff(values).min() < 256.5
    return bool(is_even and np.ptp(channels, axis=1).min() < np.ptp(channels) * 0.45)


def levels(channels: Array) -> int:
    """The largest stored weight: 127, unless the widest channel lies on a coarser grid."""
    widest = channels[np.abs(channels).max(axis=1).argmax()]
    if len(np.unique(np.abs(widest))) > 3:
        for count in _FEWER_LEVELS:
            steps = widest * (count / np.abs(widest).max())
            if np.abs(steps - np.rint(steps)).max() < 1e-3:
                return count
    return 127


def requantized(layer: Layer, count: int, *, per_channel: bool = True) -> RealLayer:
    """A float layer with its weights, if it has any, rounded to `count` levels either side of 0."""
    slot = weights_of(layer)
    if slot is None:
        return RealLayer(layer)
    weights = real_constant(slot)
    others = tuple(set(range(weights.ndim)) - {channel_axis(layer) % weights.ndim})
    scales = np.abs(weights).max(others if per_channel else None, keepdims=True) / count
    steps = np.rint(weights / np.where(scales > 0, scales, 1))
    return RealLayer(layer, {1: np.asarray(steps * scales, np.float32)})
