"""Convolutions."""

from dataclasses import dataclass

from workloads.errors import require
from workloads.ops.activation import Fusable
from workloads.ops.matrix import WEIGHTED, check_weights
from workloads.ops.operator import operator, require_rank
from workloads.ops.window import Window
from workloads.tensor import TensorInfo


@dataclass(frozen=True)
class Convolution2dDescriptor(Window, Fusable):
    groups: int = 1


@dataclass(frozen=True)
class DepthwiseConvolution2dDescriptor(Window, Fusable):
    pass


@operator("Convolution2d", descriptor=Convolution2dDescriptor, **WEIGHTED)
def convolution2d(
    d: Convolution2dDescriptor,
    input: TensorInfo,
    weights: TensorInfo,
    bias: TensorInfo | None = None,
) -> TensorInfo:
    """Weights follow the layout: [O, H, W, I / groups] for NHWC, [O, I / groups, H, W] for NCHW."""
    require_rank(4, input=input, weights=weights)
    filters = check_weights(input, weights, bias, 0)
    batch, space, channels = d.layout.dimensions(input.shape)
    _, kernel, depth = d.layout.dimensions(weights.shape)
    require(
        d.groups > 0 and channels == depth * d.groups and filters % d.groups == 0,
        f"weights {list(weights.shape)} do not fit {channels} channels in {d.groups} groups",
    )
    return input.with_shape(d.layout.shape(batch, d.positions(space, kernel), filters))


@operator("DepthwiseConvolution2d", descriptor=DepthwiseConvolution2dDescriptor, **WEIGHTED)
def depthwise_convolution2d(
    d: DepthwiseConvolution2dDescriptor,
    input: TensorInfo,
    weights: TensorInfo,
    bias: TensorInfo | None = None,
) -> TensorInfo:
    """Weights are [1, H, W, channels * depth multiplier] in either layout."""
    require_rank(4, input=input, weights=weights)
    filters = check_weights(input, weights, bias, 3)
    batch, space, channels = d.layout.dimensions(input.shape)
    require(
        weights.shape[0] == 1 and channels and filters % channels == 0,
        f"weights must be [1, H, W, a multiple of {channels}], got {list(weights.shape)}",
    )
    return input.with_shape(d.layout.shape(batch, d.positions(space, weights.shape[1:3]), filters))
