"""Rows for the operators that fold axes away."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from armdebug.formats.onnx.operation import Operation, Row
from armdebug.graph.network import Slot


def reduction(operator: str, op: Operation, **parameters: bool) -> Slot:
    no_axes = () if op["noop_with_empty_axes"] else None
    axes, keep = op.integers("axes", 1) or no_axes, bool(op["keepdims"])
    return op.add(operator, op.input(0), axes=axes, keep_dims=keep, **parameters)


def global_pool(operator: str, op: Operation) -> Slot:
    x = op.input(0)
    return op.add(operator, x, axes=tuple(range(2, x.info.rank)), keep_dims=True)


def arg_extreme(function: str, op: Operation) -> Slot:
    return op.add(
        "ArgMinMax",
        op.input(0),
        function=function,
        axis=op["axis"],
        keep_dims=bool(op["keepdims"]),
        last=bool(op["select_last_index"]),
        dtype=np.int64,
    )


def top_k(op: Operation) -> Sequence[Slot]:
    op.ignore("sorted")  # unsorted results may come in any order
    (k,), function = op.integers("k", 1) or (), "Min" if op["largest"] == 0 else "Max"
    return op.add_layer(
        "TopK", op.input(0), k=k, function=function, axis=op["axis"], index_type="int64"
    ).outputs


def cumulative_sum(op: Operation) -> Slot:
    (axis,) = op.integers("axis", 1) or ()
    exclusive, reverse = bool(op["exclusive"]), bool(op["reverse"])
    return op.add("CumSum", op.input(0), axis=axis, exclusive=exclusive, reverse=reverse)


_SAME_NAMES = ("Sum", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp")

ROWS: dict[str, Row] = {
    **{f"Reduce{name}": partial(reduction, f"Reduce{name}") for name in _SAME_NAMES},
    "ReduceMean": partial(reduction, "Mean"),
    "ReduceMax": partial(reduction, "ReduceMax", propagate_nan=True),
    "ReduceMin": partial(reduction, "ReduceMin", propagate_nan=True),
    "GlobalAveragePool": partial(global_pool, "Mean"),
    "GlobalMaxPool": partial(global_pool, "ReduceMax"),
    "ArgMax": partial(arg_extreme, "Max"),
    "ArgMin": partial(arg_extreme, "Min"),
    "TopK": top_k,
    "CumSum": cumulative_sum,
}
