"""Operators that scale values by statistics of their neighbours."""

import math
from dataclasses import dataclass

from workloads.errors import require
from workloads.ops.elementwise import broadcast
from workloads.ops.operator import Descriptor, axis_of, operator, require_domain
from workloads.ops.traits import Trait
from workloads.ops.window import DataLayout, Padding
from workloads.tensor import Domain, Shape, TensorInfo


@dataclass(frozen=True)
class SoftmaxDescriptor(Descriptor):
    beta: float = 1.0
    axis: int = -1

    @property
    def traits(self) -> Trait:
        return Trait.SUBTRACTS_MAXIMUM


@dataclass(frozen=True)
class LogSoftmaxDescriptor(SoftmaxDescriptor):
    #: Whether to keep the digits of results near 0. Arm NN adds small powers to 1, and loses them.
    precise: bool = False


@operator("Softmax", descriptor=SoftmaxDescriptor)
@operator("LogSoftmax", descriptor=LogSoftmaxDescriptor)
def softmax(d: SoftmaxDescriptor, input: TensorInfo) -> TensorInfo:
    axis_of(input, d.axis)
    return input


@dataclass(frozen=True, kw_only=True)
class Channelwise(Descriptor):
    layout: DataLayout = DataLayout.NHWC

    def channel_axis(self, info: TensorInfo) -> int:
        return axis_of(info, -1 if self.layout is DataLayout.NHWC else 1)

    def channel_shape(self, info: TensorInfo) -> Shape:
        """The shape in which a value for each channel broadcasts over `info`."""
        axis = self.channel_axis(info)
        return (info.shape[axis], *[1] * (info.rank - 1 - axis))

    def check_parameters(self, input: TensorInfo, **parameters: TensorInfo | None) -> None:
        channels = input.shape[self.channel_axis(input)]
        for name, info in parameters.items():
            if info:
                require_domain(name, info, Domain.REAL)
                require(info.shape == (channels,), f"{name} must be [{channels}], got {info}")


@dataclass(frozen=True)
class L2NormalizationDescriptor(Channelwise):
    #: The least that a sum of squares counts as.
    epsilon: float = 1e-12
    #: `None` is the channels of `layout`.
    axis: int | None = None

    def axis_of(self, info: TensorInfo) -> int:
        return self.channel_axis(info) if self.axis is None else axis_of(info, self.axis)


@operator("L2Normalization", descriptor=L2NormalizationDescriptor)
def l2_normalization(d: L2NormalizationDescriptor, input: TensorInfo) -> TensorInfo:
    d.axis_of(input)
    return input


@dataclass(frozen=True)
class NormalizationDescriptor(Channelwise):
    """`x / (k + alpha * sum of squares) ** beta`, over a window of `size` around each value."""

    size: int = 1
    alpha: float = 1.0
    beta: float = 0.5
    k: float = 1.0
    #: Whether the window lies along the spatial axes. Otherwise it lies across the channels.
    within_channel: bool = False

    def reach(self, info: TensorInfo) -> Padding:
        """How far the window goes before and after a value, along each axis."""
        channels = self.channel_axis(info)
        axes = set(range(1, info.rank)) - {channels} if self.within_channel else {channels}
        sides = (self.size - 1) // 2, self.size // 2
        return tuple(
            (min(sides[0], size), min(sides[1], size)) if axis in axes else (0, 0)
            for axis, size in enumerate(info.shape)
        )


@operator("Normalization", descriptor=NormalizationDescriptor)
def local_response_normalization(d: NormalizationDescriptor, input: TensorInfo) -> TensorInfo:
    d.channel_axis(input)
    require(d.size > 0, f"size must be positive, got {d.size}")
    require(not d.within_channel or input.rank <= 4, f"{input} has over two spatial axes")
    return input


@dataclass(frozen=True)
class BatchNormalizationDescriptor(Channelwise):
    epsilon: float = 1e-4


@operator("BatchNormalization", descriptor=BatchNormalizationDescriptor)
def batch_normalization(
    d: BatchNormalizationDescriptor,
    input: TensorInfo,
    mean: TensorInfo,
    variance: TensorInfo,
    beta: TensorInfo,
    gamma: TensorInfo,
) -> TensorInfo:
    d.check_parameters(input, mean=mean, variance=variance, beta=beta, gamma=gamma)
    return input


@dataclass(frozen=True)
class Standardization:
    """`(x - mean) * gamma / sqrt(variance + epsilon) + beta`, with the input read as `shape`."""

    shape: Shape
    #: The axes of `shape` that share a mean and a variance.
    axes: tuple[int, ...]
    #: The shape to give `gamma` and `beta`, where their own does not broadcast.
    parameters: Shape | None = None
    #: If not, the mean counts as 0.
    centered: bool = True


@dataclass(frozen=True)
class InstanceNormalizationDescriptor(Channelwise):
    epsilon: float = 1e-12
    #: How many neighbouring channels share their statistics: over 1 is group normalization.
    group_size: int = 1

    def standardization(self, info: TensorInfo) -> Standardization:
        batch, space, channels = self.layout.dimensions(info.shape)
        groups, area = (channels // self.group_size, self.group_size), math.prod(space)
        if self.layout is DataLayout.NHWC:
            return Standardization((batch, area, *groups), (1, 3), groups)
        return Standardization((batch, *groups, area), (2, 3), (*groups, 1))


@operator("InstanceNormalization", descriptor=InstanceNormalizationDescriptor)
def instance_normalization(
    d: InstanceNormalizationDescriptor,
    input: TensorInfo,
    gamma: TensorInfo | None = None,
    beta: TensorInfo | None = None,
) -> TensorInfo:
    require(input.rank >= 2, f"{input} needs a batch and channels")
    d.check_parameters(input, gamma=gamma, beta=beta)
    require(
        d.group_size > 0 and input.shape[d.channel_axis(input)] % d.group_size == 0,
        f"the channels of {input} do not make groups of {d.group_size}",
    )
    return input


@dataclass(frozen=True)
class LayerNormalizationDescriptor(Descriptor):
    #: The first of the axes that share their statistics.
    axis: int = -1
    epsilon: float = 1e-5
    #: If not, the mean counts as 0, which is RMS normalization.
    centered: bool = True
    #: Whether the mean and `1 / sqrt(variance + epsilon)` are outputs too, in float32.
    statistics: bool = False

    def standardization(self, info: TensorInfo) -> Standardization:
        axes = tuple(range(axis_of(info, self.axis), info.rank))
        return Standardization(info.shape, axes, centered=self.centered)


@operator("LayerNormalization", descriptor=LayerNormalizationDescriptor)
def layer_normalization(
    d: LayerNormalizationDescriptor,
    input: TensorInfo,
    gamma: TensorInfo | None = None,
    beta: TensorInfo | None = None,
) -> list[TensorInfo]:
    axis = axis_of(input, d.axis)
    for name, info in {"gamma": gamma, "beta": beta}.items():
        if info:
            require_domain(name, info, Domain.REAL)
            require(broadcast(input.shape, info.shape) == input.shape, f"{name} is too large")
    statistic = TensorInfo((*input.shape[:axis], *[1] * (input.rank - axis)))
    return [input, *([statistic, statistic] if d.statistics else [])]


@dataclass(frozen=True)
class MeanStdDevNormalizationDescriptor(Descriptor):
    epsilon: float = 1e-8

    def standardization(self, info: TensorInfo) -> Standardization:
        return Standardization(info.shape, (axis_of(info, -1),))


@operator("MeanStdDevNormalization", descriptor=MeanStdDevNormalizationDescriptor)
def mean_std_dev_normalization(
    _: MeanStdDevNormalizationDescriptor, input: TensorInfo
) -> TensorInfo:
    """Gives each row a mean of 0 and a variance of 1."""
    axis_of(input, -1)
    return input


#: The descriptors that have a `standardization`.
Standardizing = (
    InstanceNormalizationDescriptor
    | LayerNormalizationDescriptor
    | MeanStdDevNormalizationDescriptor
)
