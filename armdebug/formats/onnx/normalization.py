"""Rows for the operators that scale values by statistics of their neighbours."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from armdebug.formats.onnx.operation import Operation, Row
from armdebug.graph.network import Slot
from workloads.errors import require
from workloads.ops.operator import axis_of

_SMALLEST = float(np.finfo(np.float32).tiny)


def along_axis(op: Operation, x: Slot, axis: int, version: int, add: Callable[..., Slot]) -> Slot:
    """Before operator set 13, all the axes from `axis` on count as one."""
    shape, axis = x.info.shape, axis_of(x.info, axis)
    if version >= 13 or math.prod(shape[axis + 1 :]) == 1:
        return add(x, axis=axis)
    return op.reshaped(
        add(op.reshaped(x, (*shape[:axis], math.prod(shape[axis:]))), axis=axis), shape
    )


def softmax(operator: str, op: Operation, **parameters: bool) -> Slot:
    return along_axis(
        op, op.input(0), op["axis"], op.version, partial(op.add, operator, **parameters)
    )


def hardmax(op: Operation) -> Slot:
    def add(x: Slot, axis: int) -> Slot:
        place = op.add("ArgMinMax", x, axis=axis)
        return op.add("OneHot", place, depth=x.info.shape[axis], axis=axis, dtype=x.info.dtype)

    return along_axis(op, op.input(0), op["axis"], op.version, add)


def batch_normalization(op: Operation) -> Slot:
    op.ignore("momentum", "is_test")
    x, gamma, beta, mean, variance = op.inputs
    return op.add(
        "BatchNormalization", x, mean, variance, beta, gamma, epsilon=op["epsilon"], layout="NCHW"
    )


def instance_normalization(op: Operation) -> Slot:
    return op.add("InstanceNormalization", *op.inputs, epsilon=op["epsilon"], layout="NCHW")


def group_normalization(op: Operation) -> Slot:
    (x, *parameters), groups = op.inputs, op["num_groups"]
    size, left = divmod(x.info.shape[1], groups)
    require(not left, f"the channels of {x.info} do not make {groups} groups")
    if op.version < 21:  # until then, gamma and beta had a value for each group
        repeats = op.constant(np.arange(x.info.shape[1]) // size)
        parameters = [op.add("Gather", parameter, repeats) for parameter in parameters]
    fields = {"epsilon": op["epsilon"], "group_size": size, "layout": "NCHW"}
    return op.add("InstanceNormalization", x, *parameters, **fields)


def layer_normalization(op: Operation, *, centered: bool = True) -> Sequence[Slot]:
    return op.add_layer(
        "LayerNormalization",
        op.input(0),
        op.optional(1),
        op.optional(2),
        axis=op["axis"],
        epsilon=op["epsilon"],
        centered=centered,
        statistics=op.wants(1) or op.wants(2),
    ).outputs


def local_response_normalization(op: Operation) -> Slot:
    fields = {"size": op["size"], "alpha": op["alpha"] / op["size"], "beta": op["beta"]}
    return op.add("Normalization", op.input(0), **fields, k=op["bias"], layout="NCHW")


def lp_normalization(op: Operation) -> Slot:
    x, axis = op.input(0), op["axis"]
    if op.choice("p", {1: False, 2: True}):
        return op.add("L2Normalization", x, axis=axis, epsilon=_SMALLEST)
    norm = op.add("ReduceL1", x, axes=(axis,), keep_dims=True)
    return op.add("Division", x, op.add("Select", op.add("Equal", norm, 0), 1, norm))


ROWS: dict[str, Row] = {
    "Softmax": partial(softmax, "Softmax"),
    "LogSoftmax": partial(softmax, "LogSoftmax", precise=True),
    "Hardmax": hardmax,
    "BatchNormalization": batch_normalization,
    "InstanceNormalization": instance_normalization,
    "GroupNormalization": group_normalization,
    "LayerNormalization": layer_normalization,
    "RMSNormalization": partial(layer_normalization, centered=False),
    "LRN": local_response_normalization,
    "LpNormalization": lp_normalization,
}
