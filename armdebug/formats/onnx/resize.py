"""Rows for Resize, and for Upsample, which came before it."""

from typing import Any

import numpy as np

from armdebug.formats.onnx.operation import Operation, Row
from armdebug.graph.network import Slot
from workloads.errors import require
from workloads.ops.operator import axis_of
from workloads.tensor import Shape

_METHODS = {"nearest": "NearestNeighbor", "linear": "Bilinear", "cubic": "Cubic"}
_POLICIES = {None: None, "stretch": None, "not_larger": min, "not_smaller": max}


def upsample(op: Operation) -> Slot:
    scales = op.parameter("scales", 1)
    is_nearest, shrinks = op["mode"] == "nearest", min(scales) < 1
    require(not (is_nearest and shrinks and max(scales) > 1), "it both shrinks and enlarges")
    return op.add(
        "Resize",
        op.moved(0) if is_nearest else op.input(0),
        method=op.choice("mode", _METHODS),
        rounding="ceil" if shrinks else "floor",
        axes=tuple(range(len(scales))),
        **_by_scales(op.shape(0), scales),
    )


def resize(op: Operation) -> Slot:
    if op.version < 11:
        return upsample(op)
    coordinates = op["coordinate_transformation_mode"]
    crops = coordinates == "tf_crop_and_resize"
    x = op.moved(0) if op["mode"] == "nearest" and not crops else op.input(0)
    axes = [axis_of(x.info, axis) for axis in op["axes"] or range(x.info.rank)]
    shape, sizes = tuple(x.info.shape[axis] for axis in axes), op.integers("sizes", 3)
    policy = op.choice("keep_aspect_ratio_policy", _POLICIES)
    return op.add(
        "Resize",
        x,
        axes=axes,
        **(_by_sizes(shape, sizes, policy) if sizes else _by_scales(shape, op.value(2).tolist())),
        method=op.choice("mode", _METHODS),
        coordinates=coordinates,
        rounding=op["nearest_mode"],
        cubic_coefficient=op["cubic_coeff_a"],
        exclude_outside=bool(op["exclude_outside"]),
        antialias=bool(op["antialias"]),
        region=op.value(1).reshape(2, -1).T.tolist() if crops else (),
        extrapolation=op["extrapolation_value"],
    )


def _by_scales(shape: Shape, scales: list[float]) -> dict[str, Any]:
    """The product is a float32 one, as in ONNX Runtime: 0.7 of 10 is 7."""
    pairs = zip(shape, scales, strict=True)
    return {"sizes": [int(size * np.float32(scale)) for size, scale in pairs], "scales": scales}


def _by_sizes(shape: Shape, sizes: Shape, policy: Any) -> dict[str, Any]:
    scales = [new / old for old, new in zip(shape, sizes, strict=True)]
    if policy is None:
        return {"sizes": sizes, "scales": scales}
    scale = policy(scales)
    return {"sizes": [int(size * scale + 0.5) for size in shape], "scales": [scale] * len(shape)}


ROWS: dict[str, Row] = {"Resize": resize, "Upsample": upsample}
