"""Resizing."""

from typing import Any

import numpy as np

from armdebug.audit.drawing import BYTES, REALS, Draw
from armdebug.audit.oracles import onnx_node
from armdebug.audit.recipes import Direct, Lite, int32
from armdebug.audit.samples import Recipe, case

_METHODS = {"nearest": "NearestNeighbor", "linear": "Bilinear", "cubic": "Cubic"}


def _lite(draw: Draw, builtin: str, options: str) -> Recipe:
    x = draw.tensor((draw.size(2, 1), draw.size(9, 65), draw.size(9, 65), draw.size(3, 32)))
    sizes = int32([draw.size(17, 180), draw.size(17, 180)])
    flags = draw.choice({}, {"alignCorners": True}, {"halfPixelCenters": True})
    gives = [x.info if draw.is_quantized else None]
    return Lite(builtin, [x, sizes], options, gives, **flags)


@case("Resize", kinds=REALS, native=BYTES)
def bilinear(draw: Draw) -> Recipe:
    return _lite(draw, "RESIZE_BILINEAR", "ResizeBilinearOptions")


@case("Resize", kinds=f"{REALS} uint8 int8 int16", whole="int16", native="qint8", native_steps=0)
def nearest(draw: Draw) -> Recipe:
    return _lite(draw, "RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighborOptions")


@case("Resize", kinds="int32 int64 bool")
def doubling(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(4))
    sizes = [2 * size for size in x.shape[2:]]
    return Direct([x], lambda x: x.repeat(2, 2).repeat(2, 3), sizes=sizes, layout="NCHW")


def _onnx(draw: Draw, mode: str, coordinates: str, region: Any = None, **attributes: Any) -> Recipe:
    """Coprime sizes keep each place away from a tie, where rounding errors would decide."""
    x = draw.tensor((1, draw.size(3, 32), *[draw.choice(5, 7, 11) * (1 + 7 * draw.large)] * 2))
    sizes = [draw.choice(3, 13, 17) * (1 + 9 * draw.large) for _ in range(2)]
    oracle = onnx_node(
        "Resize",
        None if region is None else np.array(region, np.float32).T.ravel(),
        None,
        np.array(sizes, np.int64),
        axes=[2, 3],
        mode=mode,
        coordinate_transformation_mode=coordinates,
        **attributes,
    )
    names = {"nearest_mode": "rounding", "cubic_coeff_a": "cubic_coefficient"}
    names["extrapolation_value"] = "extrapolation"
    return Direct(
        [x],
        oracle,
        sizes=sizes,
        scales=np.divide(sizes, x.shape[2:]).tolist(),
        layout="NCHW",
        method=_METHODS[mode],
        coordinates=coordinates,
        region=region or (),
        **{names.get(name, name): value for name, value in attributes.items()},
    )


def _coordinates(draw: Draw) -> str:
    halves = "half_pixel", "pytorch_half_pixel", "half_pixel_symmetric"
    return draw.choice("asymmetric", "align_corners", *halves)


@case("Resize", kinds="float32 float16")
def onnx_nearest(draw: Draw) -> Recipe:
    rounding = draw.choice("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    return _onnx(draw, "nearest", "asymmetric", nearest_mode=rounding)


@case("Resize", kinds="float32 qint8")
def onnx_linear(draw: Draw) -> Recipe:
    return _onnx(draw, "linear", _coordinates(draw))


@case("Resize", kinds="float32 qint16")
def onnx_cubic(draw: Draw) -> Recipe:
    coefficient, excludes = draw.choice(-0.75, -0.5), draw.flag()
    return _onnx(
        draw, "cubic", _coordinates(draw), cubic_coeff_a=coefficient, exclude_outside=excludes
    )


@case("Resize", kinds="float32")
def onnx_antialias(draw: Draw) -> Recipe:
    mode = draw.choice("linear", "cubic")
    return _onnx(draw, mode, "half_pixel", antialias=True, exclude_outside=draw.flag())


@case("Resize", kinds="float32")
def onnx_crop(draw: Draw) -> Recipe:
    region = [(draw.number(-0.3, 0.4), draw.number(0.6, 1.3)) for _ in range(2)]
    return _onnx(draw, "linear", "tf_crop_and_resize", region, extrapolation_value=2.5)
