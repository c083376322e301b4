"""Making, moving and choosing the boxes of object detectors."""

import math
from dataclasses import dataclass

import numpy as np

from workloads.errors import require
from workloads.ops.operator import Descriptor, operator, require_rank, require_shapes
from workloads.ops.traits import Trait
from workloads.ops.window import DataLayout
from workloads.tensor import Array, DataType, Domain, Shape, TensorInfo


@dataclass(frozen=True)
class DetectionPostProcessDescriptor(Descriptor):
    #: Not counting the background, whose scores come first if there are any.
    classes: int = 1
    max_detections: int = 1
    max_classes_per_detection: int = 1
    #: Whether boxes suppress one another within each class, and not by their best class.
    regular_nms: bool = False
    detections_per_class: int = 100
    score_threshold: float = 0.0
    iou_threshold: float = 1.0
    #: What the encodings are divided by: y, x, height, width.
    scales: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0)


@operator(
    "DetectionPostProcess",
    descriptor=DetectionPostProcessDescriptor,
    traits=Trait.RANKS | Trait.COUNTS_ROWS,
)
def detection_post_process(
    d: DetectionPostProcessDescriptor,
    encodings: TensorInfo,
    scores: TensorInfo,
    anchors: TensorInfo,
) -> list[TensorInfo]:
    """Gives boxes (top, left, bottom, right), classes, scores and their count. Spare rows are 0."""
    require_rank(3, encodings=encodings, scores=scores)
    (_, count, fields), columns = encodings.shape, scores.shape[2]
    require(
        min(count, d.classes, d.max_detections, d.max_classes_per_detection) > 0
        and (d.detections_per_class > 0 or not d.regular_nms),
        "it needs at least one box, class and detection",
    )
    require(len(d.scales) == 4 and all(d.scales), f"it needs 4 scales, none 0, got {d.scales}")
    require_shapes(
        encodings=(encodings, (1, count, max(fields, 4))),  # keypoints may follow a box
        scores=(scores, (1, count, d.classes + (columns > d.classes))),
        anchors=(anchors, (count, 4)),
    )
    rows = d.max_detections * d.max_classes_per_detection
    return [TensorInfo(shape) for shape in ((1, rows, 4), (1, rows), (1, rows), (1,))]


@dataclass(frozen=True)
class BoundingBoxTransformDescriptor(Descriptor):
    #: The height and width of the image that the boxes lie in, before division by `scale`.
    image: tuple[float, ...] = (1.0, 1.0)
    #: What the boxes and the image are divided by.
    scale: float = 1.0
    #: Whether the results are multiplied by `scale` again.
    apply_scale: bool = False
    #: What the deltas are divided by: x, y, width, height.
    weights: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0)
    #: Whether 1 comes off the right and the bottom, so that deltas of 0 leave a box alone.
    correct_coordinates: bool = False
    #: The limit on the logarithm of a box's growth.
    clip: float = math.log(1000 / 16)

    @property
    def last_pixel(self) -> tuple[int, ...]:
        """The largest x and y."""
        return tuple(math.floor(size / self.scale + 0.5) - 1 for size in self.image[::-1])


@operator("BoundingBoxTransform", descriptor=BoundingBoxTransformDescriptor, gives=Domain.REAL)
def bounding_box_transform(
    d: BoundingBoxTransformDescriptor, boxes: TensorInfo, deltas: TensorInfo
) -> TensorInfo:
    """Moves and scales each box (left, top, right, bottom) by each class's four deltas."""
    require_rank(2, deltas=deltas)
    require(
        len(d.image) == 2 and d.scale > 0 and all(0 < size / d.scale < 2**31 for size in d.image),
        f"it needs a positive scale, height and width, got {d.scale} and {d.image}",
    )
    require(len(d.weights) == 4 and all(d.weights), f"it needs 4 weights, none 0, got {d.weights}")
    count, columns = deltas.shape
    require_shapes(boxes=(boxes, (count, 4)), deltas=(deltas, (count, -(-columns // 4) * 4)))
    return boxes.with_shape(deltas.shape)


def _points(grid: Shape) -> Array:
    """(x, y, x, y) of each point of a grid, shaped to broadcast over that point's boxes."""
    y, x = np.indices(grid, np.float32)
    return np.stack([x, y, x, y], axis=-1).reshape(-1, 1, 4)


@dataclass(frozen=True)
class GenerateProposalsDescriptor(Descriptor):
    #: The image's height and width.
    image: tuple[float, ...] = (1.0, 1.0)
    #: The size of the scores' grid over that of the image.
    spatial_scale: float = 1.0
    max_proposals: int = 300
    iou_threshold: float = 0.7
    #: Boxes with a shorter side, in pixels of the image, are dropped.
    min_size: float = 0.0
    layout: DataLayout = DataLayout.NHWC

    @property
    def transform(self) -> BoundingBoxTransformDescriptor:
        return BoundingBoxTransformDescriptor(self.image)

    def shifts(self, scores: Shape) -> Array:
        """What takes the anchors to each point of the grid."""
        return _points(self.layout.dimensions(scores)[1]) / self.spatial_scale


@operator("GenerateProposals", descriptor=GenerateProposalsDescriptor, traits=Trait.RANKS)
def generate_proposals(
    d: GenerateProposalsDescriptor, scores: TensorInfo, deltas: TensorInfo, anchors: TensorInfo
) -> list[TensorInfo]:
    """Gives regions (0, left, top, right, bottom), their scores and their count.

    The anchors are repeated at each point of the grid and moved by its deltas. Of those with a
    positive score, the best are kept unless they overlap a better one. Spare rows are 0.
    """
    require_rank(4, scores=scores)
    _, grid, count = d.layout.dimensions(scores.shape)
    require_shapes(
        scores=(scores, d.layout.shape(1, grid, count)),
        deltas=(deltas, d.layout.shape(1, grid, 4 * count)),
        anchors=(anchors, (count, 4)),
    )
    bounding_box_transform(d.transform, anchors, anchors)
    rows = min(d.max_proposals, scores.size)
    require(rows > 0 and d.spatial_scale > 0, "it needs a proposal and a positive spatial_scale")
    return [
        anchors.with_shape((rows, 5)),
        scores.with_shape((rows,)),
        TensorInfo((1,), DataType.INT32),
    ]


@dataclass(frozen=True)
class PriorBoxDescriptor(Descriptor):
    min_sizes: tuple[float, ...] = (1.0,)
    #: None, or one for each of `min_sizes`.
    max_sizes: tuple[float, ...] = ()
    aspect_ratios: tuple[float, ...] = ()
    #: Whether each ratio is followed by its inverse.
    flip: bool = True
    #: Whether boxes are cut to the image.
    clip: bool = False
    #: One for all coordinates, or four.
    variances: tuple[float, ...] = (0.1,)
    #: Where a box's centre lies in its cell of the grid.
    offset: float = 0.5
    #: The height and width of a cell and of the image, where not those that the inputs imply.
    steps: tuple[float, ...] = ()
    image: tuple[int, ...] = ()
    layout: DataLayout = DataLayout.NHWC

    def sizes(self) -> list[tuple[float, float]]:
        """The width and height of each box of a cell."""
        ratios = [1.0]
        for ratio in self.aspect_ratios:
            if all(abs(ratio - known) >= 1e-6 for known in ratios):
                ratios += [ratio, 1 / ratio] if self.flip else [ratio]
        sizes = []
        for index, size in enumerate(self.min_sizes):
            squares = [size, *(math.sqrt(size * most) for most in self.max_sizes[index:][:1])]
            sizes += [(side, side) for side in squares]
            sizes += [(size * math.sqrt(ratio), size / math.sqrt(ratio)) for ratio in ratios[1:]]
        return sizes

    def geometry(self, features: Shape, image: Shape) -> tuple[Array, Array, Array]:
        """The cells' centres, from there to each box's corners, and the image's extent."""
        grid = self.layout.dimensions(features)[1]
        extent = np.array(self.image or self.layout.dimensions(image)[1], np.float32)
        steps = np.array(self.steps or extent / np.maximum(grid, 1), np.float32)
        halves = np.array(self.sizes(), np.float32) / 2
        centres = (_points(grid) + self.offset) * np.tile(steps[::-1], 2)
        return centres, np.hstack([-halves, halves]), np.tile(extent[::-1], 2)


@operator("PriorBox", descriptor=PriorBoxDescriptor, takes=Domain.FLOAT)
def prior_box(d: PriorBoxDescriptor, features: TensorInfo, image: TensorInfo) -> TensorInfo:
    """Row 0 has (left, top, right, bottom) of each cell's boxes, row 1 their variances."""
    require_rank(4, features=features, image=image)
    require(
        d.min_sizes and min((*d.min_sizes, *d.max_sizes, *d.aspect_ratios, *d.image)) > 0,
        "it needs min_sizes, and sizes and ratios that are positive",
    )
    counts = {
        "max_sizes": (0, len(d.min_sizes)),
        "variances": (1, 4),
        "steps": (0, 2),
        "image": (0, 2),
    }
    for name, allowed in counts.items():
        require(
            len(getattr(d, name)) in allowed, f"{name} needs {allowed[0]} or {allowed[1]} entries"
        )
    cells = math.prod(d.layout.dimensions(features.shape)[1])
    return features.with_shape((2, cells * len(d.sizes()) * 4))
