"""Conversions, and operators that make a tensor from nothing."""

from typing import Any

import numpy as np

from armdebug.audit.drawing import FLOATS, INTEGERS, QUANTIZED, Draw
from armdebug.audit.oracles import onnx_node
from armdebug.audit.recipes import Direct, Lite, int32
from armdebug.audit.samples import Recipe, case
from armdebug.formats.sketch import Operand
from workloads import DataType, Quantization, TensorInfo
from workloads.tensor import Array, Shape


def unchanged(x: Array) -> Array:
    return x


class Conversion(Lite):
    """In wide types a conversion changes nothing, so LiteRT judges it in the native test."""

    def twin(self) -> Lite:
        return Lite("CAST", self.inputs, gives=["float32"])


@case("Quantize", native="float32 quint8 qint8 qint16")
def quantize(draw: Draw) -> Recipe:
    targets = {"qint16": ["qint8", "qint16"], "quint8": ["quint8", "qint8"]}
    target = draw.choice(*targets.get(draw.kind, ["quint8", "qint8", "qint16"]))
    return Conversion("QUANTIZE", [draw.tensor(draw.shape())], gives=[target])


@case("Dequantize", native="float16 quint8 qint8 qint16", native_steps=1e-6)
def dequantize(draw: Draw) -> Recipe:
    return Conversion("DEQUANTIZE", [draw.tensor(draw.shape())], gives=["float32"])


@case("Dequantize", kinds="qint8", native="qint8", native_steps=1e-6)
def dequantize_per_axis(draw: Draw) -> Recipe:
    shape = draw.shape(1, 5)
    x = draw.weights(shape, draw.axis(len(shape)) % len(shape))
    x.constant = False
    return Conversion("DEQUANTIZE", [x], gives=["float32"])


@case("Quantize", kinds="float32", native="float32")
def quantize_per_axis(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5), -1, 1)
    return Conversion("QUANTIZE", [x], gives=[_per_axis(draw, x.shape)])


def _per_axis(draw: Draw, shape: Shape) -> TensorInfo:
    axis = draw.axis(len(shape)) % len(shape)
    return TensorInfo(
        shape, "int8", Quantization(draw.rng.uniform(0.005, 0.02, shape[axis]), 0, axis)
    )


@case("ConvertFp32ToFp16", "ConvertFp16ToFp32", "Copy")
def same_values(draw: Draw) -> Recipe:
    return Direct([draw.tensor(draw.shape())], unchanged)


@case("Cast", kinds=f"{FLOATS} {INTEGERS} bool")
def cast(draw: Draw) -> Recipe:
    target = draw.choice(*INTEGERS.split(), "float32", "bool")
    bounds = (0 if target == "uint8" else -100, 100) if draw.is_real else ()
    return Lite("CAST", [draw.tensor(draw.shape(), *bounds)], gives=[target])


@case("Cast", kinds=QUANTIZED)
def cast_of_stored_numbers(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape())
    return Direct([x], lambda _: x.stored, gives=[draw.choice(*INTEGERS.split(), *FLOATS.split())])


@case("DepthConvert")
def depth_convert(draw: Draw) -> Recipe:
    x, target, saturate = draw.tensor(draw.shape()), draw.choice(*INTEGERS.split()), draw.flag()
    limits = DataType.of(target).limits
    if x.info.dtype.is_float:
        return Direct([x], lambda x: np.trunc(x).clip(*limits), gives=[target])
    narrows = np.dtype(target).itemsize < x.stored.itemsize
    shift = draw.integer(0, 7) * (narrows or draw.kind != "int64")
    wide = x.stored.astype(np.int64)
    result = wide // 2**shift if narrows else wide * 2**shift
    expected = result.clip(*limits) if saturate else result
    return Direct([x], lambda _: expected, gives=[target], saturate=saturate, shift=shift)


@case("FakeQuantization")
def fake_quantization(draw: Draw) -> Recipe:
    """A range of 255 steps of a power of two, so that no rounding but the last takes part."""
    step, zero = draw.choice(1 / 32, 1 / 64), draw.integer(0, 255)

    def oracle(x: Array) -> Any:
        return np.clip(
            np.sign(x) * np.floor(np.abs(x) / np.array(step, np.float64) + 0.5) + zero, 0, 255
        )

    return Direct([draw.tensor(draw.shape())], oracle, min=-zero * step, max=(255 - zero) * step)


@case("Fill")
def fill(draw: Draw) -> Recipe:
    return Lite("FILL", [int32(draw.shape(1, 5)), draw.tensor((), constant=True)])


@case("BroadcastTo", kinds="float32 int32")
def fill_with_an_input(draw: Draw) -> Recipe:
    return Lite("FILL", [int32(draw.shape(1, 5)), draw.tensor(())])


@case("Fill", kinds="float32 int64")
def zeros_like(draw: Draw) -> Recipe:
    return Lite("ZEROS_LIKE", [draw.tensor(draw.shape())])


@case("Range", kinds="float32 int32 int64")
def range_(draw: Draw) -> Recipe:
    dtype, sign = np.dtype(draw.kind), draw.choice(1, -1)
    start, step = draw.integer(-9, 9), sign * draw.integer(1, 7) / (4 if draw.is_real else 1)
    stop = start + step * draw.size(20, 2**20) + sign * draw.flag()
    bounds = [np.array(value, dtype) for value in (start, stop, step)]
    return Lite("RANGE", [Operand(x, TensorInfo((), dtype), constant=True) for x in bounds])


@case("Range")
def range_in_any_type(draw: Draw) -> Recipe:
    start, step = draw.integer(0, 9), draw.integer(1, 3)
    stop = start + draw.size(40, 2**20)
    oracle = onnx_node("Range", *np.array([start, stop, step], np.int64))
    return Direct([], oracle, gives=[draw.kind], start=start, stop=stop, step=step)


@case("Shape")
def shape(draw: Draw) -> Recipe:
    name = draw.choice("int32", "int64")
    code = {"int32": 2, "int64": 4}[name]
    return Lite("SHAPE", [draw.tensor(draw.shape(1, 5))], "ShapeOptions", [name], outType=code)


@case("Rank")
def rank(draw: Draw) -> Recipe:
    return Lite("RANK", [draw.tensor(draw.shape())], gives=["int32"])


@case("Dequantize", kinds="qint8 quint8 float16", compound=True)
def dequantized_weights(draw: Draw) -> Recipe:
    """Weights that are stored small, as converters do to shrink a float model."""
    x = draw.tensor(
        (draw.size(2, 1), draw.size(5, 32), draw.size(5, 32), draw.size(5, 32)), kind="float32"
    )
    filters = draw.size(9, 32)
    stored = draw.weights((filters, 1, 1, x.shape[-1]))
    weights = Conversion("DEQUANTIZE", [stored], gives=["float32"]).result(draw)
    inputs = [x, weights, draw.tensor((filters,), kind="float32", constant=True)]
    return Lite("CONV_2D", inputs, "Conv2DOptions", ["float32"], strideH=1, strideW=1)
