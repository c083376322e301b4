"""Boxes of object detectors. Of equal scores, the earlier box or class wins."""

import numpy as np

from workloads.ops.detection import (
    BoundingBoxTransformDescriptor,
    DetectionPostProcessDescriptor,
    GenerateProposalsDescriptor,
    PriorBoxDescriptor,
)
from workloads.parallel import compiled
from workloads.reference.coding import readonly
from workloads.reference.functions import libm
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array


class RefDetectionPostProcessWorkload(
    RefWorkload[DetectionPostProcessDescriptor], operator="DetectionPostProcess"
):
    def compute(self, encodings: Array, scores: Array, anchors: Array) -> list[Array]:
        d = self.descriptor
        # A row for each coordinate, which NumPy runs along much faster.
        shifts = encodings[0, :, :4].T.copy() / np.array(d.scales, np.float32)[:, None]
        anchors, scores = anchors.T.copy(), scores[0, :, -d.classes :].T
        centres = shifts[:2] * anchors[2:] + anchors[:2]
        halves = 0.5 * libm("expf", shifts[2:]) * anchors[2:]
        boxes = np.concatenate([centres - halves, centres + halves])
        if self.observed is not None:
            order = _observed_first(boxes, self.observed.reshape(-1, 4))
            boxes, scores = np.ascontiguousarray(boxes[:, order]), scores[:, order]
        choose = self._by_class if d.regular_nms else self._by_best_class
        chosen, classes = choose(boxes, scores)
        found = np.broadcast_to(chosen[:, None], classes.shape)
        width = 1 if d.regular_nms else d.max_classes_per_detection
        results = [np.zeros(info.shape, np.float32) for info in self.output_infos]
        for result, values in zip(
            results, (boxes.T[found], classes, scores[classes, found]), strict=False
        ):
            rows = result.reshape(-1, width, *result.shape[2:])
            rows[: len(chosen), : classes.shape[1]] = values
        results[3][0] = len(chosen)
        return results

    def _by_best_class(self, boxes: Array, scores: Array) -> tuple[Array, Array]:
        """The boxes chosen, and a row of classes for each."""
        d = self.descriptor
        chosen = self._choose(boxes, np.fmax.reduce(scores), d.max_detections)
        return chosen, _best_first(scores[:, chosen].T)[:, : d.max_classes_per_detection]

    def _by_class(self, boxes: Array, scores: Array) -> tuple[Array, Array]:
        d = self.descriptor
        by_class = [self._choose(boxes, row, d.detections_per_class) for row in scores]
        chosen = np.concatenate(by_class)
        classes = np.repeat(np.arange(d.classes), list(map(len, by_class)))
        best = _best_first(scores[classes, chosen])[: d.max_detections]
        return chosen[best], classes[best, None]

    def _choose(self, boxes: Array, scores: Array, limit: int) -> Array:
        d = self.descriptor
        return _suppress(boxes, scores, scores >= d.score_threshold, limit, d.iou_threshold, 0)


class RefBoundingBoxTransformWorkload(
    RefWorkload[BoundingBoxTransformDescriptor], operator="BoundingBoxTransform"
):
    def compute(self, boxes: Array, deltas: Array) -> Array:
        by_class = deltas.reshape(len(deltas), deltas.shape[1] // 4, 4)
        return _transformed(self.descriptor, boxes[:, None], by_class).reshape(deltas.shape)


class RefGenerateProposalsWorkload(
    RefWorkload[GenerateProposalsDescriptor], operator="GenerateProposals"
):
    def compute(self, scores: Array, deltas: Array, anchors: Array) -> list[Array]:
        d, rows = self.descriptor, self.output_infos[1].size
        spread = (d.shifts(scores.shape) + anchors).reshape(-1, 4)
        scores, deltas = d.layout.channels_last(scores), d.layout.channels_last(deltas)
        boxes, scores = _transformed(d.transform, spread, deltas.reshape(-1, 4)), scores.ravel()
        large = (boxes[:, 2:] - boxes[:, :2] + 1 >= d.min_size).all(axis=1)
        chosen = _suppress(boxes.T, scores, large & (scores > 0), rows, d.iou_threshold, 1)
        regions, best = np.zeros((rows, 5), np.float32), np.zeros(rows, np.float32)
        regions[: len(chosen), 1:], best[: len(chosen)] = boxes[chosen], scores[chosen]
        return [regions, best, np.array([len(chosen)], np.int32)]


class RefPriorBoxWorkload(RefWorkload[PriorBoxDescriptor], operator="PriorBox"):
    def compute(self, features: Array, image: Array) -> Array:
        d = self.descriptor
        centres, reaches, extent = d.geometry(features.shape, image.shape)
        boxes = (centres + reaches) / extent
        variances = np.broadcast_to(np.array(d.variances, np.float32), boxes.shape)
        return np.stack([boxes.clip(0, 1) if d.clip else boxes, variances]).reshape(2, -1)


def _transformed(d: BoundingBoxTransformDescriptor, boxes: Array, deltas: Array) -> Array:
    boxes, deltas = boxes / d.scale, deltas / np.array(d.weights, np.float32)
    sizes = boxes[..., 2:] - boxes[..., :2] + 1
    centres = deltas[..., :2] * sizes + (boxes[..., :2] + 0.5 * sizes)
    halves = 0.5 * (libm("expf", np.minimum(deltas[..., 2:], d.clip)) * sizes)
    corners = np.concatenate([centres - halves, centres + halves - d.correct_coordinates], axis=-1)
    inside: Array = np.fmin(np.fmax(corners, 0), np.array(d.last_pixel * 2, np.float32))
    return inside * d.scale if d.apply_scale else inside


def _observed_first(boxes: Array, observed: Array) -> Array:
    """An order of `boxes` [4, count] in which equal scores fall as they did in another run."""
    nearest = [int(np.abs(boxes - box[:, None]).max(axis=0).argmin()) for box in observed]
    first = np.array(list(dict.fromkeys(nearest)), np.int64)
    return np.concatenate([first, np.setdiff1d(np.arange(boxes.shape[1]), first)])


def _best_first(scores: Array) -> Array:
    return np.argsort(-scores, kind="stable")


def _suppress(
    boxes: Array, scores: Array, eligible: Array, limit: int, threshold: float, margin: int
) -> Array:
    """The best of `boxes` [4, count] that overlap no better one. A side is `margin` longer."""
    candidates = np.flatnonzero(eligible)
    # Sorting integers that hold both the score and the place is ten times faster than `argsort`.
    bits = (0 - scores[candidates]).view(np.int32).astype(np.int64)
    order = np.sort(np.where(bits < 0, bits ^ 0x7FFFFFFF, bits) << 32 | candidates) & 0x7FFFFFFF
    limit = min(limit, len(order))
    count = _keep_apart(readonly(boxes), order, limit, np.float32(threshold), np.float32(margin))
    chosen: Array = order[:count]
    return chosen


@compiled
def _keep_apart(
    boxes: Array, order: Array, limit: int, threshold: np.float32, margin: np.float32
) -> int:
    """Move the boxes that are kept to the front of `order`, and count them."""
    top, left, bottom, right = boxes[0], boxes[1], boxes[2], boxes[3]
    areas = (bottom - top + margin) * (right - left + margin)
    count = 0
    for box in order:
        if count == limit:
            break
        for kept in order[:count]:
            height = min(bottom[box], bottom[kept]) - max(top[box], top[kept]) + margin
            width = min(right[box], right[kept]) - max(left[box], left[kept]) + margin
            shared = height * width
            if (
                height > 0
                and width > 0
                and shared / (areas[kept] + areas[box] - shared) > threshold
            ):
                break
        else:
            order[count] = box
            count += 1
    return count
