"""The custom operators that ship with TFLite itself, and those that users register."""

import struct
from collections.abc import Sequence

from armdebug.formats.tflite.file import integers
from armdebug.formats.tflite.operation import Operation, Row
from armdebug.graph.network import Slot
from workloads.errors import require
from workloads.ops import OPERATORS
from workloads.ops.operator import require_rank

#: How TFLite's C structure for pooling starts: padding, then stride and window, width first.
_POOLING = struct.Struct("<5i")
_SAME = 1


def detection_post_process(op: Operation) -> Sequence[Slot]:
    with op.custom_options() as options:
        fields = {
            "classes": int(options["num_classes"]),
            "max_detections": int(options["max_detections"]),
            "max_classes_per_detection": int(options["max_classes_per_detection"]),
            "regular_nms": bool(options.get("use_regular_nms", False)),
            "detections_per_class": int(options.get("detections_per_class", 100)),
            "score_threshold": float(options["nms_score_threshold"]),
            "iou_threshold": float(options["nms_iou_threshold"]),
            "scales": [float(options[f"{name}_scale"]) for name in "yxhw"],
        }
    return op.add_layer("DetectionPostProcess", *op.inputs, like=(), **fields).outputs


def max_unpooling(op: Operation) -> Slot:
    x, options = op.input(0), bytes(integers(op.operator.customOptions))
    require_rank(4, input=x.info)
    require(len(options) >= _POOLING.size, "its options are cut off")
    padding, across, down, width, height = _POOLING.unpack_from(options)
    window = (down, across) if padding == _SAME else (height, width)
    axes = zip(x.info.shape[1:3], (down, across), window, strict=True)
    size = [(count - 1) * stride + extent for count, stride, extent in axes]
    return op.add("MaxUnpooling", x, op.input(1), size=size)


def registered(operator: str, op: Operation) -> Sequence[Slot]:
    """One layer of a user's operator."""
    fields = {}
    if len(integers(op.operator.customOptions)):
        with op.custom_options() as options:
            fields = dict(options)
    inputs = map(op.optional, range(len(op.input_tensors)))
    return op.add_layer(operator, *inputs, descriptor=OPERATORS[operator].describe(fields)).outputs


ROWS = {
    "TFLite_Detection_PostProcess": Row("DetectionPostProcess", detection_post_process),
    "MaxUnpooling2D": Row("MaxUnpooling2D", max_unpooling),
}
