"""Faults in the order of elements."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from armdebug.compare.explain.hypotheses.hypothesis import (
    Change,
    Hypothesis,
    input_names,
    weights_layout,
    with_input,
    with_result,
)
from armdebug.compare.replay.operation import Operation
from workloads.ops.window import DataLayout, Window
from workloads.tensor import Shape

_WEIGHT_ORDERS: dict[int, list[Shape]] = {
    2: [(1, 0)],
    4: [(0, 3, 1, 2), (0, 2, 3, 1), (0, 2, 1, 3)],
}


def misplacements(operation: Operation) -> Iterator[Hypothesis]:
    infos, names = operation.layer.input_infos, input_names(operation)
    is_nchw = getattr(operation.descriptor, "layout", None) is DataLayout.NCHW
    for order in (_channels_first, _channels_last):
        pair = ("NHWC", "NCHW") if is_nchw or order is _channels_last else ("NCHW", "NHWC")
        mistake = "in the wrong layout: as {}, not {}".format(*pair)
        rank = operation.outputs[-1].info.rank
        written = rank > 2 and with_result(operation, _written_as(order(rank)))
        if written:
            yield Hypothesis("layout", f"it writes its output {mistake}", written)
        if infos and infos[0] and infos[0].rank > 2:
            axes = order(infos[0].rank)
            reading = {0: _read_as(axes)}
            for misread in (reading, {0: _written_as(axes)}):
                yield Hypothesis(
                    "layout", f"it reads its input {mistake}", with_input(operation, misread)
                )
            if written:
                yield Hypothesis("layout", f"it runs {mistake}", with_input(written, reading))
    if "weights" in names and (weights := infos[index := names.index("weights")]):
        for axes, mix in product(_WEIGHT_ORDERS.get(weights.rank, ()), (_read_as, _written_as)):
            mixed = with_input(operation, {index: mix(axes)})
            yield Hypothesis("layout", "it reads its weights in the wrong layout", mixed)
        if isinstance(operation.descriptor, Window):
            space = weights_layout(operation).dimensions(tuple(range(weights.rank)))[1]
            flipped = with_input(operation, {index: lambda x: np.flip(x, space)})
            yield Hypothesis("layout", "it reads its weights flipped in space", flipped)


def _channels_first(rank: int) -> Shape:
    return (0, rank - 1, *range(1, rank - 1))


def _channels_last(rank: int) -> Shape:
    return (0, *range(2, rank), 1)


def _written_as(axes: Shape) -> Change:
    return lambda y: y.transpose(axes).reshape(y.shape) if y.ndim == len(axes) else y


def _read_as(axes: Shape) -> Change:
    return lambda x: x.reshape([x.shape[axis] for axis in axes]).transpose(np.argsort(axes))
