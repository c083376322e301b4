"""Rows for convolutions and pooling."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from armdebug.formats.onnx.operation import Operation, Row
from armdebug.graph.network import Slot
from workloads.errors import require
from workloads.ops.window import Padding, same_padding
from workloads.tensor import Quantization, Shape

_SAME_MODES = ("SAME_UPPER", "SAME_LOWER")


def window(op: Operation, space: Shape, kernel: Shape) -> dict[str, Any]:
    """The fields of a `Window` descriptor."""
    require(1 <= len(space) <= 3, f"it takes 1 to 3 spatial axes, not {len(space)}")
    stride, dilation = (op[name] or (1,) * len(space) for name in ("strides", "dilations"))
    pads = op["pads"] or (0,) * 2 * len(space)
    padding = tuple(zip(pads[: len(space)], pads[len(space) :], strict=True))
    if _is_same(op):
        padding = _upper_or_lower(op, same_padding(space, kernel, stride, dilation))
    return {"stride": stride, "dilation": dilation, "padding": padding, "layout": "NCHW"}


def _is_same(op: Operation) -> bool:
    mode = op["auto_pad"] or "NOTSET"
    require(mode in (*_SAME_MODES, "NOTSET", "VALID"), f"its auto_pad {mode!r} is not supported")
    return mode in _SAME_MODES


def _upper_or_lower(op: Operation, padding: Padding) -> Padding:
    """Where a total is odd, `padding` has the extra one at the end. SAME_LOWER has it first."""
    return padding if op["auto_pad"] == "SAME_UPPER" else tuple((b, a) for a, b in padding)


def slide(op: Operation, kind: str, inputs: Sequence[Slot | None], **fields: Any) -> Slot:
    """Add a 2-D or 3-D layer of this `kind`. A signal goes as an image that is one row high."""
    axes = len(fields["stride"])
    if axes > 1:
        return op.add(f"{kind}{axes}d", *inputs, **fields)
    neutral = {"stride": 1, "dilation": 1, "size": 1, "padding": (0, 0), "output_padding": 0}
    fields |= {name: (first, *fields[name]) for name, first in neutral.items() if name in fields}
    rows = [_as_row(op, x) if x and x.info.rank == 3 else x for x in inputs]
    y = op.add(f"{kind}2d", *rows, **fields)
    return op.reshaped(y, (*y.info.shape[:2], y.info.shape[3]))


def _as_row(op: Operation, x: Slot) -> Slot:
    shape = (*x.info.shape[:2], 1, x.info.shape[2])
    return op.reinterpreted(op.reshaped(op.reinterpreted(x, None), shape), x.info.quantization)


def convolve(op: Operation, x: Slot, weights: Slot, bias: Slot | None, **options: Any) -> Slot:
    op.ignore("kernel_shape")  # the weights have that shape
    fields = window(op, x.info.shape[2:], weights.info.shape[2:]) | options
    return slide(op, "Convolution", (x, weights, bias), groups=op["group"], **fields)


def convolution(op: Operation) -> Slot:
    return convolve(op, op.input(0), op.input(1), op.optional(2))


def transposed_convolution(op: Operation) -> Slot:
    op.ignore("kernel_shape")
    x, (channels, filters, *kernel), groups = op.input(0), op.shape(1), op["group"]
    space = x.info.shape[2:]
    require(len(space) <= 2, f"it takes 1 or 2 spatial axes, not {len(space)}")
    # ONNX's weights are [input, output of its group, ...], and ours the other way round.
    weights = op.reshaped(op.input(1), (groups, channels // groups, filters, *kernel))
    weights = op.add("Transpose", weights, axes=(0, 2, 1, *range(3, weights.info.rank)))
    weights = op.reshaped(weights, (groups * filters, channels // groups, *kernel))
    fields = window(op, space, tuple(kernel))
    fields["output_padding"] = extra = op["output_padding"] or (0,) * len(space)
    if op["output_shape"] or _is_same(op):
        stride, spans = np.array(fields["stride"]), np.subtract(kernel, 1) * fields["dilation"] + 1
        wanted = (op["output_shape"] or stride * space)[-len(space) :]
        excess = (stride * np.subtract(space, 1) + spans + extra - wanted).tolist()
        fields["padding"] = _upper_or_lower(
            op, tuple((n // 2, n - n // 2) if n > 0 else (0, 0) for n in excess)
        )
        fields["output_padding"] = np.subtract(extra, np.minimum(excess, 0)).tolist()
    return slide(op, "TransposeConvolution", (x, weights, op.optional(2)), groups=groups, **fields)


def pool(algorithm: str, op: Operation, x: Slot, **options: Any) -> Slot:
    op.ignore("storage_order")  # it concerns only the indices
    fields = window(op, x.info.shape[2:], op["kernel_shape"]) | options
    require(
        not (op["count_include_pad"] and op["ceil_mode"] and max(fields["dilation"]) > 1),
        "ONNX and ONNX Runtime disagree on count_include_pad with ceil_mode and dilations",
    )
    return slide(
        op,
        "Pooling",
        (x,),
        algorithm=algorithm,
        size=op["kernel_shape"],
        count_padding=bool(op["count_include_pad"]),
        ceiling=bool(op["ceil_mode"]) and not _is_same(op),
        **fields,
    )


def max_pool(op: Operation) -> Slot:
    """Pooling takes no plain integers, so they get a scale of 1, which changes no maximum."""
    x = op.moved(0)
    if not (x.info.dtype.is_float or x.info.quantization):
        x = op.input(0, Quantization(1))
    return pool("Max", op, x)


ROWS: dict[str, Row] = {
    "Conv": convolution,
    "ConvTranspose": transposed_convolution,
    "MaxPool": max_pool,
    "AveragePool": lambda op: pool("Average", op, op.input(0)),
}
