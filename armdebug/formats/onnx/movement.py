"""Rows for the operators that move values."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from armdebug.formats.onnx.operation import Operation, Row
from armdebug.formats.onnx.shapes import diagonals
from armdebug.graph.network import Slot
from workloads.errors import require
from workloads.ops.elementwise import broadcast
from workloads.ops.operator import axis_of
from workloads.tensor import DataType

_PADDING_MODES = {mode: mode.title() for mode in ("constant", "reflect", "edge", "wrap")}
_REDUCTIONS = {
    None: "Update",
    "none": "Update",
    "add": "Add",
    "mul": "Mul",
    "max": "Max",
    "min": "Min",
}


def transpose(op: Operation) -> Slot:
    axes = op["perm"] or tuple(reversed(range(len(op.shape(0)))))
    return op.add("Transpose", op.moved(0), axes=axes)


def split(op: Operation) -> Sequence[Slot]:
    x, count = op.moved(0), op["num_outputs"] or len(op.proto.output)
    require(count == len(op.proto.output), f"it must have {count} outputs")
    whole = x.info.shape[axis_of(x.info, op["axis"] or 0)]
    part = -(-whole // count)
    sizes = op.integers("split", 1) or [min(part, max(whole - n * part, 0)) for n in range(count)]
    return op.add_layer("Splitter", x, axis=op["axis"] or 0, sizes=sizes).outputs


def slice_(op: Operation) -> Slot:
    x, starts = op.moved(0), op.integers("starts", 1) or ()
    axes = op.integers("axes", 3) or range(len(starts))
    steps = op.integers("steps", 4) or [1] * len(starts)
    slices = [slice(None, None, 1)] * x.info.rank
    for axis, start, end, step in zip(
        axes, starts, op.integers("ends", 2) or (), steps, strict=True
    ):
        # A backward slice that starts before the first element takes it in ONNX, but not in Python.
        size = x.info.shape[axis_of(x.info, axis)]
        slices[axis] = slice(max(start, -size), end, max(-size - 1, min(step, size + 1)))
    return _sliced(op, x, slices)


def _sliced(op: Operation, x: Slot, slices: Sequence[slice]) -> Slot:
    begin, end, stride = ([getattr(s, part) for s in slices] for part in ("start", "stop", "step"))
    return op.add("StridedSlice", x, begin=begin, end=end, stride=stride)


def pad(op: Operation) -> Slot:
    x, amounts = op.input(0), op.integers("pads", 1) or ()
    axes = op.integers("axes", 3) or range(x.info.rank)
    pairs = [(0, 0)] * x.info.rank
    for axis, before, after in zip(axes, amounts[: len(axes)], amounts[len(axes) :], strict=True):
        pairs[axis_of(x.info, axis)] = before, after
    (value,) = np.ravel(op.parameter("value", 2, 0)).tolist() or [0]
    mode = op.choice("mode", _PADDING_MODES)
    padding = [(max(before, 0), max(after, 0)) for before, after in pairs]
    if min(amounts, default=0) >= 0:
        return op.add("Pad", x, padding=padding, value=value, mode=mode)
    # A negative amount crops. It may reach into constant padding; other modes repeat what is left.
    crops = [slice(max(-before, 0), after if after < 0 else None, 1) for before, after in pairs]
    if mode == "Constant":
        return _sliced(op, op.add("Pad", x, padding=padding, value=value), crops)
    return op.add("Pad", _sliced(op, x, crops), padding=padding, mode=mode)


def expand(op: Operation) -> Slot:
    shape = broadcast(op.shape(0), op.integers("shape", 1) or ())
    return op.add("BroadcastTo", op.moved(0), shape=shape)


def depth(operator: str, op: Operation) -> Slot:
    order = op["mode"] or "DCR"
    return op.add(operator, op.moved(0), block=op["blocksize"], order=order, layout="NCHW")


def trilu(op: Operation) -> Slot:
    offset = op.reshaped(op.input(1), ()) if op.has(1) else 0
    side = "GreaterOrEqual" if op["upper"] else "LessOrEqual"
    return op.add("Select", op.add(side, diagonals(op, *op.shape(0)[-2:]), offset), op.input(0), 0)


def gather(operator: str, op: Operation) -> Slot:
    return op.add(operator, op.moved(0), op.input(1), axis=op["axis"])


def gather_nd(op: Operation) -> Slot:
    return op.add("GatherNd", op.moved(0), op.input(1), batch_dims=op["batch_dims"] or 0)


def compress(op: Operation) -> Slot:
    x = op.moved(0) if op["axis"] is not None else op.reshaped(op.moved(0), (-1,))
    return op.add("Gather", x, op.constant(np.flatnonzero(op.value(1))), axis=op["axis"] or 0)


def scatter(operator: str, op: Operation, **parameters: int) -> Slot:
    x, indices, updates = op.inputs
    function = op.choice("reduction", _REDUCTIONS)
    return op.add(operator, indices, updates, x, function=function, **parameters)


def scatter_elements(op: Operation) -> Slot:
    return scatter("ScatterElements", op, axis=op["axis"])


def one_hot(op: Operation) -> Slot:
    indices, (off, on) = op.input(0), op.value(2).tolist()
    if indices.info.dtype.is_float:
        indices = op.add("Cast", indices, dtype=DataType.INT64)
    count, dtype = int(op.value(1).item()), op.dtype(2)
    return op.add(
        "OneHot", indices, depth=count, axis=op["axis"], on=on, off=off, wrap=True, dtype=dtype
    )


ROWS: dict[str, Row] = {
    "Transpose": transpose,
    "Concat": lambda op: op.add("Concat", *op.inputs, axis=op["axis"]),
    "Split": split,
    "Slice": slice_,
    "Pad": pad,
    "Expand": expand,
    "Tile": lambda op: op.add("Tile", op.moved(0), multiples=op.integers("repeats", 1)),
    "DepthToSpace": partial(depth, "DepthToSpace"),
    "SpaceToDepth": partial(depth, "SpaceToDepth"),
    "Trilu": trilu,
    "Gather": partial(gather, "Gather"),
    "GatherElements": partial(gather, "GatherElements"),
    "GatherND": gather_nd,
    "Compress": compress,
    "Scatter": scatter_elements,
    "ScatterElements": scatter_elements,
    "ScatterND": partial(scatter, "ScatterNd"),
    "OneHot": one_hot,
}
