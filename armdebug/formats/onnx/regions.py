"""Pooling over regions, and unpooling."""

from armdebug.formats.onnx.operation import Operation, Row
from armdebug.graph.network import Slot
from workloads.errors import require


def roi_align(op: Operation) -> Slot:
    return op.add(
        "ROIAlign",
        *op.inputs,
        size=(op["output_height"], op["output_width"]),
        spatial_scale=op["spatial_scale"],
        sampling_ratio=op["sampling_ratio"],
        half_pixel=op["coordinate_transformation_mode"] == "half_pixel",
        maximum=op.choice("mode", {"avg": False, "max": True}),
        layout="NCHW",
    )


def max_roi_pool(op: Operation) -> Slot:
    size, scale = op["pooled_shape"], op["spatial_scale"]
    return op.add(
        "ROIPooling", *op.inputs, size=size, spatial_scale=scale, inclusive=True, layout="NCHW"
    )


def max_unpool(op: Operation) -> Slot:
    space, kernel = op.shape(0)[2:], op["kernel_shape"]
    rank = len(space)
    strides, pads = op["strides"] or (1,) * rank, op["pads"] or (0,) * 2 * rank
    require(
        len(kernel) == len(strides) == rank and len(pads) == 2 * rank,
        f"its window does not fit {rank} spatial axes",
    )
    size = [
        (space[axis] - 1) * strides[axis] + kernel[axis] - sum(pads[axis::rank])
        for axis in range(rank)
    ]
    shape = op.integers("output_shape", 2) or (*op.shape(0)[:2], *size)
    require(shape[:2] == op.shape(0)[:2], "its output_shape must keep the batch and the channels")
    inputs = op.input(0), op.input(1)
    return op.add("MaxUnpooling", *inputs, size=shape[2:], across_batch=True, layout="NCHW")


ROWS: dict[str, Row] = {"RoiAlign": roi_align, "MaxRoiPool": max_roi_pool, "MaxUnpool": max_unpool}
