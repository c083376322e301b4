"""Boxes of object detectors. A score of NaN takes a box out of the running."""

from workloads.cl.formula import MAXIMUM, FormulaWorkload
from workloads.cl.view import View
from workloads.ops.detection import (
    BoundingBoxTransformDescriptor,
    DetectionPostProcessDescriptor,
    GenerateProposalsDescriptor,
    PriorBoxDescriptor,
)
from workloads.tensor import DataType, Tensor
from workloads.workload import D


class Boxes(FormulaWorkload[D]):
    def transform(
        self, output: Tensor, boxes: Tensor, deltas: Tensor, d: BoundingBoxTransformDescriptor
    ) -> None:
        self.launch(
            "detection.transform",
            output.info.size // 4,
            output=output,
            boxes=boxes,
            deltas=deltas,
            weights=self.table(d.weights),
            classes=deltas.info.size // boxes.info.size,
            scale=d.scale,
            scale_after=d.scale if d.apply_scale else 1,
            correction=d.correct_coordinates,
            clip=d.clip,
            last_pixel=d.last_pixel,
        )

    def suppress(
        self,
        scores: View,
        least: float,
        limit: int,
        boxes: Tensor | None = None,
        threshold: float = 0,
        margin: int = 0,
    ) -> tuple[Tensor, Tensor]:
        """For each row of `scores`, the places chosen; and all their scores, in one row."""
        rows, count = scores.shape
        chosen, best = self.scratch((rows, limit), DataType.INT32), self.scratch((1, rows * limit))
        self.launch(
            "detection.suppress",
            rows,
            work=rows * count,
            chosen=chosen,
            best=best,
            limit=limit,
            scores=scores,
            count=count,
            least=least,
            boxes=boxes,
            threshold=threshold,
            margin=margin,
            heap=self.scratch(scores.shape, DataType.INT64),
        )
        return chosen, best


class ClDetectionPostProcessWorkload(
    Boxes[DetectionPostProcessDescriptor], operator="DetectionPostProcess"
):
    def plan(self) -> None:
        d, boxes = self.descriptor, self._boxes()
        scores = View.of(self.input(1))[0, :, -d.classes :]
        by_class, per_class = None, min(d.detections_per_class, scores.shape[0])
        least = d.score_threshold
        if d.regular_nms:
            rows = scores.transpose((1, 0))
            by_class, best = self.suppress(rows, least, per_class, boxes, d.iou_threshold)
            chosen, _ = self.suppress(View.of(best), least, d.max_detections)
        else:
            row = View.of(self.statistic(MAXIMUM, [1], "a", scores)).transpose((1, 0))
            chosen, _ = self.suppress(row, least, d.max_detections, boxes, d.iou_threshold)
        width = 1 if d.regular_nms else d.max_classes_per_detection
        self.launch(
            "detection.detections",
            self.output_infos[1].size // width,
            outputs=self.outputs,
            chosen=chosen,
            limit=d.max_detections,
            width=width,
            by_class=by_class,
            per_class=per_class,
            boxes=boxes,
            scores=scores,
            classes=d.classes,
        )

    def _boxes(self) -> Tensor:
        _, count, fields = self.input_info(0).shape
        boxes, scales = self.scratch((count, 4)), self.table(self.descriptor.scales)
        self.launch(
            "detection.decode",
            count,
            boxes=boxes,
            encodings=self.input(0),
            fields=fields,
            anchors=self.input(2),
            scales=scales,
        )
        return boxes


class ClBoundingBoxTransformWorkload(
    Boxes[BoundingBoxTransformDescriptor], operator="BoundingBoxTransform"
):
    def plan(self) -> None:
        self.transform(self.outputs[0], self.input(0), self.input(1), self.descriptor)


class ClGenerateProposalsWorkload(Boxes[GenerateProposalsDescriptor], operator="GenerateProposals"):
    def plan(self) -> None:
        d, (regions, best_scores, count) = self.descriptor, self.outputs
        scores, deltas = (View.of(self.input(n)).through(d.layout.channels_last) for n in (0, 1))
        anchors, moves, boxes = (self.scratch((*scores.shape, 4)) for _ in range(3))
        shifts = View.of(self.table(d.shifts(scores.info.shape))).reshape((*scores.shape[:3], 1, 4))
        self.compute(anchors, "a + b", shifts, self.input(2))
        self.copy(View.of(moves).reshape(deltas.shape), deltas)
        self.transform(boxes, anchors, moves, d.transform)
        eligible, limit = self.scratch((1, scores.info.size)), best_scores.info.size
        self.compute(
            View.of(eligible).reshape(scores.shape),
            "a > 0 && e - c + 1 >= b && f - d + 1 >= b ? a : NAN",
            scores,
            float(d.min_size),
            *(View.of(boxes)[..., side] for side in range(4)),
        )
        chosen, best = self.suppress(View.of(eligible), 0, limit, boxes, d.iou_threshold, margin=1)
        self.launch(
            "detection.proposals",
            limit,
            chosen=chosen,
            best=best,
            limit=limit,
            boxes=boxes,
            regions=regions,
            scores=best_scores,
            count=count,
        )


class ClPriorBoxWorkload(FormulaWorkload[PriorBoxDescriptor], operator="PriorBox"):
    def plan(self) -> None:
        d = self.descriptor
        geometry = d.geometry(self.input_info(0).shape, self.input_info(1).shape)
        rows = View.of(self.outputs[0]).reshape((2, -1, len(d.sizes()), 4))
        bounds = (0.0, 1.0) if d.clip else (float("-inf"), float("inf"))
        self.compute(rows[0], "clamp((a + b) / c, d, e)", *map(self.table, geometry), *bounds)
        self.copy(rows[1], self.table(d.variances))
