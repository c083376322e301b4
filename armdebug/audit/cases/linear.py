"""Quantization as ONNX has it."""

from typing import Any

import numpy as np

from armdebug.audit.drawing import INTEGERS, QUANTIZED, Draw
from armdebug.audit.oracles import onnx_node
from armdebug.audit.recipes import Direct
from armdebug.audit.samples import Recipe, case
from workloads.tensor import Array


@case("QuantizeLinear")
def quantize_linear(draw: Draw) -> Recipe:
    return Direct([draw.tensor(draw.shape())], lambda x: x, gives=[draw.choice(*QUANTIZED.split())])


@case("DynamicQuantizeLinear")
def dynamic_quantize_linear(draw: Draw) -> Recipe:
    """A range of 255 steps of a power of two, so that ties are many and no quotient is rounded."""
    zero = draw.integer(0, 255)
    x = draw.tensor((2, *draw.shape(0, 4)), -zero / 64, (255 - zero) / 64)
    x.stored[...] = np.clip(np.rint(x.real * 128), -2 * zero, 2 * (255 - zero)) / 128
    x.stored.flat[:2] = -zero / 64, (255 - zero) / 64
    return Direct([x], onnx_node("DynamicQuantizeLinear", outputs=3))


@case("Reinterpret", kinds=f"{QUANTIZED} {INTEGERS}")
def reinterpret(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape())
    return Direct([x], lambda _: x.stored, gives=[x.stored.dtype.name])


@case("MatMulInteger")
def mat_mul_integer(draw: Draw) -> Recipe:
    batch = draw.shape(0, 2) if not draw.large else ()
    rows, depth, columns = draw.size(9, 256), draw.size(600, 768), draw.size(20, 768)
    kind, is_constant = draw.choice("uint8", "int8"), draw.flag() or draw.large
    x = draw.tensor((*batch, rows, depth))
    y = draw.tensor((*draw.broadcastable(batch), depth, columns), kind=kind, constant=is_constant)
    x_offset = draw.choice(None, draw.tensor(()), draw.tensor((rows, 1)))
    y_offset = draw.choice(None, *(draw.tensor(shape, kind=kind) for shape in ((), (columns,))))

    def oracle(x: Array, y: Array, x_offset: Array, y_offset: Array) -> Any:
        steps = (
            np.array(a, np.float64) - (0 if b is None else b)
            for a, b in ((x, x_offset), (y, y_offset))
        )
        return np.matmul(*steps)

    return Direct([x, y, x_offset, y_offset], oracle)
