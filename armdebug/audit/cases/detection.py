"""Boxes of object detectors: formulas in double precision, and ONNX Runtime's suppression."""

from typing import Any

import numpy as np

from armdebug.audit import models
from armdebug.audit.cases.recurrent import model_kind
from armdebug.audit.drawing import Draw
from armdebug.audit.oracles import onnx_node
from armdebug.audit.recipes import Built, Direct, Options
from armdebug.audit.samples import Recipe, case
from workloads.tensor import Array

_IMAGE = 30, 40


def _suppress(boxes: Array, scores: Array, limit: int) -> Array:
    node = onnx_node(
        "NonMaxSuppression",
        np.array([limit], np.int64),
        np.array([0.3], np.float32),
        np.array([0], np.float32),
    )
    return node(np.array(boxes, np.float32)[None], np.array(scores, np.float32)[None, None])[0][
        :, 2
    ]


def _rows(values: Array, count: int) -> Array:
    return np.concatenate([values, np.zeros((count - len(values), *values.shape[1:]))])


def _moved(boxes: Array, deltas: Array) -> Array:
    sizes = np.array(boxes[..., 2:], np.float64) - boxes[..., :2] + 1
    centres = boxes[..., :2] + sizes * (0.5 + deltas[..., :2])
    halves = sizes * np.exp(deltas[..., 2:]) / 2
    corners = np.concatenate([centres - halves, centres + halves], axis=-1)
    return corners.clip(0, np.tile(_IMAGE[::-1], 2) - 1)


@case("DetectionPostProcess", kinds="float32 quint8")
def post_process(draw: Draw) -> Recipe:
    """With so many boxes, every row is filled. LiteRT leaves spare ones unwritten."""
    count, classes = 60 + draw.size(20, 20000), draw.size(4, 90)
    options: Options = {
        "max_detections": draw.size(5, 100),
        "use_regular_nms": draw.flag() and not draw.large,
    }
    model = models.detection(draw.rng, model_kind(draw), count, classes, **options)
    rows = [1, options["max_detections"]]
    # Some runtimes cannot work out the shapes that a file leaves out.
    for tensor, shape in zip(model.graph.tensors[-4:], ([*rows, 4], rows, rows, [1]), strict=True):
        tensor.shape = shape
    return Built(model)


@case("DetectionPostProcess")
def one_class(draw: Draw) -> Recipe:
    count = draw.size(40, 20000)

    def oracle(encodings: Array, scores: Array, anchors: Array) -> Any:
        centres = encodings[0, :, :2] * anchors[:, 2:] + anchors[:, :2]
        halves = np.exp(encodings[0, :, 2:]) * anchors[:, 2:] / 2
        boxes = np.hstack([centres - halves, centres + halves])
        chosen = _suppress(boxes, scores.ravel(), 8)
        found = boxes[chosen], 0 * chosen, scores.ravel()[chosen]
        return [*(_rows(values, 8)[None] for values in found), [len(chosen)]]

    inputs = draw.tensor((1, count, 4), -1, 1), draw.tensor((1, count, 1), -0.5, 1)
    anchors = draw.tensor((count, 4), 0.2, 1, constant=True)
    fields: Options = {"max_detections": 8, "iou_threshold": 0.3, "score_threshold": 1e-9}
    return Direct([*inputs, anchors], oracle, **fields)


@case("BoundingBoxTransform")
def transform(draw: Draw) -> Recipe:
    count, classes = draw.size(9, 2048), draw.size(3, 128)

    def oracle(boxes: Array, deltas: Array) -> Any:
        return _moved(boxes[:, None], deltas.reshape(count, classes, 4)).reshape(count, -1)

    inputs = [draw.tensor((count, 4), 0, 30), draw.tensor((count, 4 * classes), -1, 1)]
    return Direct(inputs, oracle, image=_IMAGE)


@case("GenerateProposals")
def proposals(draw: Draw) -> Recipe:
    height, width, limit = draw.size(4, 60), draw.size(4, 80), draw.choice(3, 300)
    order, layout = draw.choice(((0, 1, 2, 3), "NHWC"), ((0, 3, 1, 2), "NCHW"))
    shapes = [tuple((1, height, width, depth)[axis] for axis in order) for depth in (3, 12)]
    anchors = np.array([[-8, -8, 8, 8], [-4, -12, 4, 12], [-12, -2, 12, 2]], np.float32)

    def oracle(scores: Array, deltas: Array, anchors: Array) -> Any:
        scores, deltas = (x.transpose(np.argsort(order)).ravel() for x in (scores, deltas))
        spread = [anchors + np.multiply(8, [x, y, x, y]) for y, x in np.ndindex(height, width)]
        boxes = _moved(np.vstack(spread), deltas.reshape(-1, 4))
        whole = np.add(boxes, [0, 0, 1, 1])  # a box includes its last pixel
        chosen = _suppress(whole, scores * ((whole[:, 2:] - whole[:, :2]).min(axis=1) >= 5), limit)
        found = np.pad(boxes[chosen], ((0, 0), (1, 0))), scores[chosen]
        return [*(_rows(values, min(limit, scores.size)) for values in found), [len(chosen)]]

    inputs = [draw.tensor(shapes[0], -1, 2), draw.tensor(shapes[1], -0.5, 0.5), draw.given(anchors)]
    fields: Options = {"image": _IMAGE, "spatial_scale": 1 / 8, "iou_threshold": 0.3, "min_size": 5}
    return Direct(inputs, oracle, max_proposals=limit, layout=layout, **fields)


@case("PriorBox")
def priors(draw: Draw) -> Recipe:
    height, width = draw.size(4, 128), draw.size(4, 128)

    def oracle(*_: Array) -> Any:
        centres = [((x + 0.5) * 3, (y + 0.5) * 2) for y, x in np.ndindex(height, width)]
        halves = (2, 2), (4, 1)
        boxes = [[x - w, y - h, x + w, y + h] for x, y in centres for w, h in halves]
        fractions = np.divide(boxes, [40, 30, 40, 30]).ravel()
        return np.stack([fractions, np.full_like(fractions, 0.25)])

    inputs = [draw.tensor((1, height, width, 1)), draw.tensor((1, 1, 1, 1))]
    fields: Options = {"min_sizes": [4], "aspect_ratios": [4], "flip": False, "variances": [0.25]}
    return Direct(inputs, oracle, steps=(2, 3), image=_IMAGE, **fields)
