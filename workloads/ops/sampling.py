"""Operators that read an image at places that come from data.

Any coordinate is safe, as what lies outside the image has a value. An image's index is checked.
"""

from dataclasses import dataclass

from workloads.errors import require
from workloads.ops.operator import (
    Descriptor,
    operator,
    require_domain,
    require_rank,
    require_shapes,
)
from workloads.ops.window import DataLayout
from workloads.tensor import DataType, Domain, Shape, TensorInfo

BAD_IMAGE = "a region names image {}, which is not in the batch"


@dataclass(frozen=True)
class ImageDescriptor(Descriptor):
    layout: DataLayout = DataLayout.NHWC


@dataclass(frozen=True)
class RemapDescriptor(ImageDescriptor):
    #: Whether to blend four pixels, and not take the one that a place lies in.
    bilinear: bool = False
    #: The real value of all that lies outside the image.
    value: float = 0.0


@dataclass(frozen=True)
class CropResizeDescriptor(RemapDescriptor):
    #: The height and width of each result.
    size: tuple[int, ...] = (1, 1)


@dataclass(frozen=True)
class RegionDescriptor(ImageDescriptor):
    #: How many bins a region has, down and across.
    size: tuple[int, ...] = (1, 1)
    #: What takes a region's coordinates to those of the input.
    spatial_scale: float = 1.0


@dataclass(frozen=True)
class ROIAlignDescriptor(RegionDescriptor):
    #: Samples along each side of a bin. With 0, one for each pixel, up to twice the input's side.
    sampling_ratio: int = 0
    #: Whether pixels' centres lie at halves. If not, a region is at least one pixel across.
    half_pixel: bool = False
    #: Whether a bin is its largest weighted pixel, as ONNX has it, and not its samples' mean.
    maximum: bool = False


@dataclass(frozen=True)
class ROIPoolingDescriptor(RegionDescriptor):
    #: Whether a region includes its last pixel and a bin each pixel that it touches, as in ONNX.
    inclusive: bool = False


def _images(d: ImageDescriptor, input: TensorInfo, count: int, size: Shape) -> TensorInfo:
    require_rank(4, input=input)
    _, space, channels = d.layout.dimensions(input.shape)
    require(min(space) > 0, f"input {list(input.shape)} has no pixels")
    require(len(size) == 2 and min(size) > 0, f"size must be a height and a width, got {size}")
    return input.with_shape(d.layout.shape(count, size, channels))


def _count_regions(regions: TensorInfo, indices: TensorInfo | None) -> int:
    columns = 4 if indices else 5
    require(regions.shape[1:] == (columns,), f"each region needs {columns} numbers, got {regions}")
    require_domain("regions", regions, Domain.REAL if indices else Domain.FLOAT | Domain.INTEGER)
    if indices:
        require_domain("indices", indices, Domain.INTEGER)
        require(indices.shape == regions.shape[:1], f"each region needs an index, got {indices}")
    return regions.shape[0]


@operator("Remap", descriptor=RemapDescriptor)
def remap(d: RemapDescriptor, input: TensorInfo, x: TensorInfo, y: TensorInfo) -> TensorInfo:
    """The maps, [height, width] each, say where in every image each output pixel comes from."""
    require_shapes(x=(x, x.shape), y=(y, x.shape))
    return _images(d, input, sum(input.shape[:1]), x.shape)


@operator("CropResize", descriptor=CropResizeDescriptor, takes=Domain.NUMBER, gives=Domain.FLOAT)
def crop_resize(
    d: CropResizeDescriptor, input: TensorInfo, regions: TensorInfo, indices: TensorInfo
) -> TensorInfo:
    """Crops each (top, left, bottom, right), in fractions, at whole pixels; then resizes it."""
    shape = _images(d, input, _count_regions(regions, indices), d.size).shape
    return TensorInfo(shape, input.dtype if input.dtype.is_float else DataType.FLOAT32)


@operator("ROIPooling", descriptor=ROIPoolingDescriptor)
def roi_pooling(
    d: RegionDescriptor, input: TensorInfo, regions: TensorInfo, indices: TensorInfo | None = None
) -> TensorInfo:
    """A region is (image, left, top, right, bottom), unless `indices` name the images."""
    return _images(d, input, _count_regions(regions, indices), d.size)


@operator("ROIAlign", descriptor=ROIAlignDescriptor)
def roi_align(
    d: ROIAlignDescriptor, input: TensorInfo, regions: TensorInfo, indices: TensorInfo | None = None
) -> TensorInfo:
    require(0 <= d.sampling_ratio <= 256, f"sampling_ratio {d.sampling_ratio} is not in 0..256")
    return roi_pooling(d, input, regions, indices)
