"""Operators that take places from data."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from armdebug.audit.cases.movement import EXACT
from armdebug.audit.drawing import Draw
from armdebug.audit.oracles import onnx_node
from armdebug.audit.recipes import Direct, Lite, Options, int32
from armdebug.audit.samples import Recipe, case
from armdebug.formats.sketch import Operand
from workloads.tensor import Array, Shape


@case("Gather", **EXACT)
def gather(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 4))
    axis = draw.integer(draw.large, x.rank - 1)
    shared = draw.integer(0, axis)
    own = (x.shape[axis],) if draw.large else draw.shape(0, 2)
    indices = draw.indices((*x.shape[:shared], *own), x.shape[axis])
    options: Options = {"axis": axis - x.rank * draw.flag(), "batchDims": shared}
    return Lite("GATHER", [x, indices], "GatherOptions", **options)


@case("Gather", kinds="float32 qint8", native="qint8", native_steps=0)
def embedding_lookup(draw: Draw) -> Recipe:
    table = draw.tensor(draw.shape(2, 3), constant=True)
    rows = draw.rng.integers(0, table.shape[0], draw.size(9, 64), np.int32)
    return Lite("EMBEDDING_LOOKUP", [draw.given(rows), table])


def _nd_indices(draw: Draw, shape: Shape, negative: bool = False) -> Operand:
    sizes = shape[: draw.integer(1 + draw.large, len(shape))]
    count = (math.prod(sizes),) if draw.large else draw.shape(1, 2)
    return draw.indices((*count, len(sizes)), sizes, negative)


@case("GatherNd", **EXACT)
def gather_nd(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 4))
    return Lite("GATHER_ND", [x, _nd_indices(draw, x.shape)])


@case("GatherNd", kinds="float32")
def gather_nd_in_batches(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(2, 4))
    sizes = x.shape[1 : draw.integer(2, x.rank)]
    indices = draw.indices((x.shape[0], draw.size(4, 128), len(sizes)), sizes, negative=True)
    return Direct([x, indices], _with_int64(onnx_node("GatherND", batch_dims=1)), batch_dims=1)


def _with_int64(node: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, indices, *rest: node(x, indices.astype(np.int64), *rest)


def _element_indices(draw: Draw, x: Operand, axis: int) -> Operand:
    shape = [draw.size(size, size) for size in x.shape]
    shape[axis] = draw.size(6, x.shape[axis])
    return draw.indices(shape, x.shape[axis], negative=True)


@case("GatherElements")
def gather_elements(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5))
    axis = draw.axis(x.rank)
    return Direct(
        [x, _element_indices(draw, x, axis)], onnx_node("GatherElements", axis=axis), axis=axis
    )


@case("ScatterNd", kinds="float32 int8 int32 int64 bool")
def scatter_nd(draw: Draw) -> Recipe:
    shape = draw.shape(1, 4)
    indices = draw.given(int32(_nd_indices(draw, shape).stored))
    updates = draw.tensor((*indices.shape[:-1], *shape[indices.shape[-1] :]))
    return Lite("SCATTER_ND", [indices, updates, int32(shape)])


def _scatter(
    draw: Draw, kind: str, x: Operand, indices: Operand, shape: Shape, **axis: Any
) -> Recipe:
    joined = ["Add", "Sub", "Mul", "Max", "Min"] if draw.kind != "bool" else []
    function = draw.choice("Update", *joined)
    reduction = {"Update": "none", "Sub": "add"}.get(function, function.lower())
    node = _with_int64(onnx_node(kind, reduction=reduction, **axis))

    def oracle(indices: Array, updates: Array, x: Array) -> Any:
        return node(x, indices, -updates if function == "Sub" else updates)

    updates = draw.tensor(shape, -1, 1) if draw.is_real else draw.tensor(shape)
    return Direct([indices, updates, x], oracle, function=function, **axis)


@case("ScatterNd")
def scatter_nd_into_an_input(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 4))
    indices = _nd_indices(draw, x.shape, negative=True)
    shape = *indices.shape[:-1], *x.shape[indices.shape[-1] :]
    return _scatter(draw, "ScatterND", x, indices, shape)


@case("ScatterElements")
def scatter_elements(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5))
    axis = draw.axis(x.rank)
    indices = _element_indices(draw, x, axis)
    return _scatter(draw, "ScatterElements", x, indices, indices.shape, axis=axis)


@case("OneHot", whole="int32")
def one_hot(draw: Draw) -> Recipe:
    depth, dtype = draw.size(5, 16), draw.choice("float32", "int32", "bool")
    indices = draw.tensor((256, 256) if draw.large else draw.shape(0, 4), -2, depth + 1)
    values = [np.array(value, dtype) for value in draw.choice((1, 0), (0, 7))]
    axis = draw.integer(-1, indices.rank)
    return Lite("ONE_HOT", [indices, int32(depth), *values], "OneHotOptions", [dtype], axis=axis)


@case("OneHot", kinds="int64")
def one_hot_from_the_end(draw: Draw) -> Recipe:
    indices = draw.tensor(draw.shape(1, 2), -6, 6)
    oracle = onnx_node("OneHot", np.array(4, np.int64), np.array([-1, 2.5], np.float32), axis=0)
    return Direct([indices], oracle, depth=4, axis=0, off=-1, on=2.5, wrap=True)
