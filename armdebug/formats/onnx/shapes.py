"""Rows for constants, and for the operators that read or change only a shape."""

import math

import numpy as np

from armdebug.formats.onnx.file import data_type
from armdebug.formats.onnx.graph import Value
from armdebug.formats.onnx.operation import Operation, Row
from armdebug.graph.network import Slot
from workloads.errors import require
from workloads.ops.operator import axis_of
from workloads.tensor import Array, TensorInfo

_CONSTANT_TYPES = {"value_float": np.float32, "value_int": np.int64}


def constant(op: Operation) -> Array:
    (name,) = (attribute.name for attribute in op.proto.attribute)
    return np.asarray(op[name], _CONSTANT_TYPES.get(name.removesuffix("s")))


def constant_of_shape(op: Operation) -> Slot:
    value = op.attribute("value", np.float32(0))
    return op.add("Fill", shape=op.integers("shape", 0), value=value.item(), dtype=value.dtype)


def range_(op: Operation) -> Slot:
    start, stop, step = (op.value(position).item() for position in range(3))
    return op.add("Range", start=start, stop=stop, step=step, dtype=op.dtype(0))


def eye_like(op: Operation) -> Slot:
    dtype = op.dtype(0) if op["dtype"] is None else data_type(op["dtype"])
    return op.add("Cast", op.add("Equal", diagonals(op, *op.shape(0)), op["k"]), dtype=dtype)


def diagonals(op: Operation, rows: int, columns: int) -> Slot:
    """A matrix of each element's column less its row."""
    down, across = (op.add("Range", stop=size, dtype=np.int64) for size in (rows, columns))
    return op.add("Subtraction", across, op.reshaped(down, (rows, 1)))


def non_zero(op: Operation) -> Array:
    """Its shape depends on its input's values, so it is computed as the model is read."""
    return np.array(np.nonzero(np.atleast_1d(op.value(0))), np.int64)


def identity(op: Operation) -> Value:
    return op.argument(0) if op.known(0) is not None else op.add("Copy", op.moved(0))


def dropout(op: Operation) -> list[Value]:
    op.ignore("ratio", "seed", "is_test")
    is_training = op.has(2) and op.value(2).any() and (not op.has(1) or op.value(1).any())
    require(not is_training, "it is random in training mode")
    mask = op.dtype(0) if op.version < 10 else np.bool_
    return [identity(op), op.add("Fill", shape=op.shape(0), value=1, dtype=mask)]


def reshape(op: Operation) -> Slot:
    shape = op.integers("shape", 1) or ()
    if not op["allowzero"]:
        shape = tuple(size or op.shape(0)[axis] for axis, size in enumerate(shape))
    return op.add("Reshape", op.moved(0), shape=shape)


def flatten(op: Operation) -> Slot:
    shape, axis = op.shape(0), op["axis"]
    require(abs(axis) <= len(shape), f"shape {list(shape)} has no axis {axis}")
    return op.add("Reshape", op.moved(0), shape=(math.prod(shape[:axis]), math.prod(shape[axis:])))


def squeeze(op: Operation) -> Slot:
    x, axes = op.moved(0), op.integers("axes", 1)
    ones = {axis for axis, size in enumerate(x.info.shape) if size == 1}
    dropped = {axis_of(x.info, axis) for axis in axes} if axes else ones
    require(dropped <= ones, f"not all of the axes {axes} of {x.info} have size 1")
    shape = [size for axis, size in enumerate(x.info.shape) if axis not in dropped]
    return op.add("Reshape", x, shape=shape)


def unsqueeze(op: Operation) -> Slot:
    x, axes = op.moved(0), op.integers("axes", 1) or ()
    output, shape = TensorInfo([1] * (x.info.rank + len(axes))), list(x.info.shape)
    for axis in sorted(axis_of(output, axis) for axis in axes):
        shape.insert(axis, 1)
    return op.add("Reshape", x, shape=shape)


ROWS: dict[str, Row] = {
    "Constant": constant,
    "ConstantOfShape": constant_of_shape,
    "Range": range_,
    "EyeLike": eye_like,
    "NonZero": non_zero,
    "Shape": lambda op: np.array(op.shape(0)[op["start"] : op["end"]], np.int64),
    "Size": lambda op: np.array(math.prod(op.shape(0)), np.int64),
    "Identity": identity,
    "Dropout": dropout,
    "Reshape": reshape,
    "Flatten": flatten,
    "Squeeze": squeeze,
    "Unsqueeze": unsqueeze,
}
