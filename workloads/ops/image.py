"""The Compute Library's functions that cut, spread out or rescale an image."""

from abc import abstractmethod
from dataclasses import dataclass

from workloads.errors import require
from workloads.ops.movement import MOVE, PadDescriptor, pad, require_pairs
from workloads.ops.operator import Kind, operator, require_domain, require_rank, require_shapes
from workloads.ops.rearrangement import SpaceToDepthDescriptor, space_to_depth
from workloads.ops.sampling import ImageDescriptor
from workloads.ops.window import Padding
from workloads.tensor import DataType, Domain, Shape, TensorInfo

#: A part of an image, as a slice for each axis before the channels.
Part = tuple[slice, ...]


@dataclass(frozen=True)
class PlacingDescriptor(ImageDescriptor):
    """For operators that copy a part of the input into an output that is otherwise `value`."""

    value: float = 0.0

    @abstractmethod
    def parts(self, space: Shape) -> tuple[Part, Part]:
        """Where in the output, and from where in an input of this height and width."""


@dataclass(frozen=True)
class CropDescriptor(PlacingDescriptor):
    #: The row and column of the first pixel and of the last. An end before the start mirrors.
    start: tuple[int, ...] = (0, 0)
    end: tuple[int, ...] = (0, 0)
    #: Which image of the batch.
    index: int = 0

    def parts(self, space: Shape) -> tuple[Part, Part]:
        targets, sources = [slice(None)], [slice(self.index, self.index + 1)]
        for first, last, size in zip(self.start, self.end, space, strict=True):
            low = max(min(first, last), 0)
            count = max(min(max(first, last) + 1, size) - low, 0)
            at, step = abs(low - first), -1 if last < first else 1
            stop = at + step * count
            targets.append(slice(at, stop if stop >= 0 else None, step) if count else slice(0))
            sources.append(slice(low, low + count))
        return tuple(targets), tuple(sources)


@operator(
    "Crop", descriptor=CropDescriptor, takes=Domain.NUMBER, gives=Domain.FLOAT, kind=Kind.MOVE
)
def crop(d: CropDescriptor, input: TensorInfo) -> TensorInfo:
    require_rank(4, input=input)
    batch, _, channels = d.layout.dimensions(input.shape)
    require(len(d.start) == len(d.end) == 2, "start and end must each be a row and a column")
    require(0 <= d.index < batch, f"a batch of {batch} has no image {d.index}")
    space = tuple(abs(last - first) + 1 for first, last in zip(d.start, d.end, strict=True))
    dtype = input.dtype if input.dtype.is_float else DataType.FLOAT32
    return TensorInfo(d.layout.shape(1, space, channels), dtype)


@dataclass(frozen=True)
class DeconvolutionUpsampleDescriptor(PlacingDescriptor):
    stride: tuple[int, ...] = (1, 1)
    padding: Padding = ((0, 0), (0, 0))

    def parts(self, space: Shape) -> tuple[Part, Part]:
        axes = zip(space, self.stride, self.padding, strict=True)
        targets = (slice(before, before + size * step, step) for size, step, (before, _) in axes)
        return (slice(None), *targets), ()


@operator("DeconvolutionUpsample", descriptor=DeconvolutionUpsampleDescriptor, **MOVE)
def deconvolution_upsample(d: DeconvolutionUpsampleDescriptor, input: TensorInfo) -> TensorInfo:
    """Spreads the pixels `stride` apart, so that a convolution then makes a transposed one."""
    require_rank(4, input=input)
    require(
        len(d.stride) == 2 and min(d.stride) > 0, f"it needs 2 positive strides, got {d.stride}"
    )
    require_pairs("padding", d.padding, 2)
    batch, space, channels = d.layout.dimensions(input.shape)
    axes = zip(space, d.stride, d.padding, strict=True)
    spread = tuple(max((size - 1) * step + 1, 0) + sum(pair) for size, step, pair in axes)
    return input.with_shape(d.layout.shape(batch, spread, channels))


@dataclass(frozen=True)
class MaxUnpoolingDescriptor(ImageDescriptor):
    #: The output's size along each spatial axis.
    size: tuple[int, ...] = (1, 1)
    #: Whether indices count from the start of the batch, as in ONNX, and not of their image.
    across_batch: bool = False


@operator("MaxUnpooling", descriptor=MaxUnpoolingDescriptor, kind=Kind.MOVE)
def max_unpooling(d: MaxUnpoolingDescriptor, input: TensorInfo, indices: TensorInfo) -> TensorInfo:
    """Puts each value at its flat index, among zeros. Of several for one place, the last wins."""
    require_rank(len(d.size) + 2, input=input)
    require_domain("indices", indices, Domain.INTEGER)
    require(indices.shape == input.shape, f"indices must have shape {list(input.shape)}")
    require(min(d.size, default=0) > 0, f"size {d.size} must be positive")
    batch, _, channels = d.layout.dimensions(input.shape)
    return input.with_shape(d.layout.shape(batch, d.size, channels))


@operator("Reorg", descriptor=SpaceToDepthDescriptor, **MOVE)
def reorg(d: SpaceToDepthDescriptor, input: TensorInfo) -> TensorInfo:
    return space_to_depth(d, input)


@operator("FillBorder", descriptor=PadDescriptor, **MOVE)
def fill_border(d: PadDescriptor, input: TensorInfo) -> TensorInfo:
    """Our tensors have no padding to fill in place, so the output is the input with a border."""
    return pad(d, input)


@operator("NormalizePlanarYUV", descriptor=ImageDescriptor)
def normalize_planar_yuv(
    d: ImageDescriptor, input: TensorInfo, mean: TensorInfo, deviation: TensorInfo
) -> TensorInfo:
    """`(input - mean) / deviation`, with a mean and a deviation for each channel."""
    require_rank(4, input=input)
    channels = (d.layout.dimensions(input.shape)[2],)
    require_shapes(mean=(mean, channels), deviation=(deviation, channels))
    return input
