"""Convolutions."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from workloads.errors import require
from workloads.ops.activation import Fusable
from workloads.ops.matrix import WEIGHTED, check_weights, integer_product
from workloads.ops.operator import operator, require_rank
from workloads.ops.traits import Trait
from workloads.ops.window import Window, Window3d
from workloads.tensor import Domain, Shape, TensorInfo

_MOST_PHASES = 64 * 64


@dataclass(frozen=True)
class Convolution2dDescriptor(Window, Fusable):
    groups: int = 1


@dataclass(frozen=True)
class Convolution3dDescriptor(Window3d, Convolution2dDescriptor):
    pass


@dataclass(frozen=True)
class DepthwiseConvolution2dDescriptor(Window, Fusable):
    @property
    def traits(self) -> Trait:
        return Trait.SLIDES | Trait.DEPTHWISE


@dataclass(frozen=True)
class Phase:
    """Along one axis of a transposed convolution, outputs that use the same taps.

    It is a plain convolution: the nth output reads `count` inputs, `step` apart, from `start + n`.
    """

    outputs: slice
    taps: slice
    start: int
    count: int
    step: int


@dataclass(frozen=True)
class TransposeConvolution2dDescriptor(Convolution2dDescriptor):
    """`padding` is cut off the output, after `output_padding` has been added to its end."""

    output_padding: tuple[int, ...] = (0, 0)

    def phases(self, kernel: Shape, output: Shape) -> Iterator[tuple[Phase, ...]]:
        """A phase for each spatial axis, in each combination."""
        return itertools.product(
            *(
                [self._phase(axis, kernel[axis], first) for first in range(min(stride, size))]
                for axis, (stride, size) in enumerate(zip(self.stride, output, strict=True))
            )
        )

    def _phase(self, axis: int, size: int, first: int) -> Phase:
        stride, dilation = self.stride[axis], self.dilation[axis]
        place, common = first + self.padding[axis][0], math.gcd(stride, dilation)
        outputs = slice(first, None, stride)
        taps = [tap for tap in range(size) if (place - tap * dilation) % stride == 0]
        if not taps:
            return Phase(outputs, slice(0), 0, 0, 1)
        backwards = slice(taps[-1], None, -stride // common)
        start = (place - taps[-1] * dilation) // stride
        return Phase(outputs, backwards, start, len(taps), dilation // common)


@operator("Convolution2d", descriptor=Convolution2dDescriptor, takes=Domain.NUMBER, **WEIGHTED)
@operator("Convolution3d", descriptor=Convolution3dDescriptor, takes=Domain.NUMBER, **WEIGHTED)
def convolution(
    d: Convolution2dDescriptor,
    input: TensorInfo,
    weights: TensorInfo,
    bias: TensorInfo | None = None,
) -> TensorInfo:
    """Weights follow the layout: [O, H, W, I / groups] for NHWC, [O, I / groups, H, W] for NCHW.

    In three dimensions, D comes before H.
    """
    batch, space, kernel = _dimensions(d, input, weights)
    shape = d.layout.shape(batch, d.positions(space, kernel), weights.shape[0])
    if input.domain is Domain.INTEGER:
        require(not (bias or d.activation), "plain integers take no bias or fused activation")
        return integer_product(shape, input, weights)
    check_weights(input, weights, bias, 0)
    return input.with_shape(shape)


@operator("TransposeConvolution2d", descriptor=TransposeConvolution2dDescriptor, **WEIGHTED)
def transpose_convolution2d(
    d: TransposeConvolution2dDescriptor,
    input: TensorInfo,
    weights: TensorInfo,
    bias: TensorInfo | None = None,
) -> TensorInfo:
    """Weights are as for Convolution2d, with O the channels of this operator's output."""
    batch, space, kernel = _dimensions(d, input, weights)
    d.check(space, kernel)
    require(math.prod(d.stride) <= _MOST_PHASES, f"stride {d.stride} is over the limit of 64 by 64")
    require(
        len(d.output_padding) == 2 and min(d.output_padding) >= 0,
        f"output_padding needs 2 entries, none negative, got {d.output_padding}",
    )
    axes = zip(space, d.stride, d.spans(kernel), d.output_padding, d.padding, strict=True)
    sizes = tuple((n - 1) * step + span + extra - sum(cut) for n, step, span, extra, cut in axes)
    require(min(*sizes, *space) > 0, f"input {list(space)} leaves nothing inside {d.padding}")
    return input.with_shape(d.layout.shape(batch, sizes, check_weights(input, weights, bias, 0)))


def _dimensions(
    d: Convolution2dDescriptor, input: TensorInfo, weights: TensorInfo
) -> tuple[int, Shape, Shape]:
    """The batch, the input's spatial sizes and the kernel's."""
    require_rank(5 if isinstance(d, Window3d) else 4, input=input, weights=weights)
    batch, space, channels = d.layout.dimensions(input.shape)
    filters, kernel, depth = d.layout.dimensions(weights.shape)
    require(
        d.groups > 0 and channels == depth * d.groups and filters % d.groups == 0,
        f"weights {list(weights.shape)} do not fit {channels} channels in {d.groups} groups",
    )
    return batch, space, kernel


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
