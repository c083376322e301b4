"""Operators that prepare a layer's weights."""

import math
from dataclasses import dataclass

from workloads.errors import require
from workloads.ops.movement import MOVE
from workloads.ops.operator import Descriptor, axis_of, operator, require_rank, require_shapes
from workloads.ops.rearrangement import Rearrangement
from workloads.ops.window import DataLayout
from workloads.tensor import Array, Domain, TensorInfo


@dataclass(frozen=True)
class FuseBatchNormalizationDescriptor(Descriptor):
    epsilon: float = 0.001
    #: The weights' axis of output channels: 0 for a convolution, 3 for a depthwise one.
    axis: int = 0


@operator("FuseBatchNormalization", descriptor=FuseBatchNormalizationDescriptor, takes=Domain.FLOAT)
def fuse_batch_normalization(
    d: FuseBatchNormalizationDescriptor,
    weights: TensorInfo,
    mean: TensorInfo,
    variance: TensorInfo,
    bias: TensorInfo | None = None,
    beta: TensorInfo | None = None,
    gamma: TensorInfo | None = None,
) -> list[TensorInfo]:
    """The weights and bias of one layer that does what a layer and its batch normalization do."""
    channels = (weights.shape[axis_of(weights, d.axis)],)
    vectors = {"mean": mean, "variance": variance, "bias": bias, "beta": beta, "gamma": gamma}
    require_shapes(**{name: (info, channels) for name, info in vectors.items()})
    return [weights, weights.with_shape(channels)]


@dataclass(frozen=True)
class ConvertFullyConnectedWeightsDescriptor(Rearrangement):
    #: The height, width and channels of the image that the layer reads flattened.
    image: tuple[int, ...] = (1, 1, 1)
    #: The layout that the weights were trained for. The result is for the other.
    trained_layout: DataLayout = DataLayout.NCHW

    def view(self, x: Array) -> Array:
        *space, channels = self.image
        shape = self.trained_layout.shape(len(x), (math.prod(space),), channels)
        return x.reshape(shape).swapaxes(1, 2)


@operator("ConvertFullyConnectedWeights", descriptor=ConvertFullyConnectedWeightsDescriptor, **MOVE)
def convert_weights(d: ConvertFullyConnectedWeightsDescriptor, weights: TensorInfo) -> TensorInfo:
    """Weights are [outputs, inputs], as FullyConnected takes them."""
    require_rank(2, weights=weights)
    require(
        len(d.image) == 3 and min(d.image) > 0 and math.prod(d.image) == weights.shape[1],
        f"image must be a height, width and channels that make {weights.shape[1]}, got {d.image}",
    )
    return weights
