"""Faults in the layout of an image or of weights."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from armdebug.compare.explain.causes import Cause, Layout
from armdebug.compare.explain.hypotheses.options import kernel_axes
from armdebug.compare.explain.suspect import Change, Hypothesis, Suspect
from workloads.ops import Trait
from workloads.ops.window import DataLayout
from workloads.tensor import Shape

_WEIGHT_ORDERS: dict[int, list[Shape]] = {
    2: [(1, 0)],
    4: [(0, 3, 1, 2), (0, 2, 3, 1), (0, 2, 1, 3)],
}


def wrong_layouts(suspect: Suspect) -> Iterator[Hypothesis]:
    most_bits = suspect.symptom.bits_of_moving if suspect.symptom else math.inf
    return (replace(hypothesis, most_bits=most_bits) for hypothesis in _wrong_layouts(suspect))


def _wrong_layouts(suspect: Suspect) -> Iterator[Hypothesis]:
    is_nchw = getattr(suspect.descriptor, "layout", None) is DataLayout.NCHW
    source, target = next(iter(suspect.infos), None), suspect.output
    for order in (_channels_first, _channels_last):
        used, right = DataLayout.NCHW, DataLayout.NHWC
        if is_nchw or order is _channels_last:
            used, right = right, used
        writing = suspect.if_result(
            Cause(Layout.WRITES, "", used, right), _written_as(order(target.rank))
        )
        if target.rank > 2:
            yield writing
        if source and source.rank > 2:
            axes = order(source.rank)
            for misread in (_read_as(axes), _written_as(axes)):
                yield suspect.if_inputs(Cause(Layout.READS, "", used, right), {0: misread})
            if target.rank > 2:
                cause = Cause(Layout.RUNS, "", used, right)
                yield suspect.if_inputs(cause, {0: _read_as(axes)}, after=writing.operation.after)
    if "weights" in suspect.names:
        yield from _wrong_weights(suspect, suspect.names.index("weights"))


def _wrong_weights(suspect: Suspect, index: int) -> Iterator[Hypothesis]:
    weights = suspect.infos[index]
    orders = _WEIGHT_ORDERS.get(weights.rank, []) if weights else []
    for axes, misread in product(orders, (_read_as, _written_as)):
        yield suspect.if_inputs(Cause(Layout.WEIGHTS), {index: misread(axes)})
    if suspect.has(Trait.SLIDES):
        axes = kernel_axes(suspect)
        yield suspect.if_inputs(Cause(Layout.WEIGHTS_FLIPPED), {index: lambda x: np.flip(x, axes)})


def _channels_first(rank: int) -> Shape:
    return (0, rank - 1, *range(1, rank - 1))


def _channels_last(rank: int) -> Shape:
    return (0, *range(2, rank), 1)


def _written_as(axes: Shape) -> Change:
    return lambda y: y.transpose(axes).reshape(y.shape)


def _read_as(axes: Shape) -> Change:
    return lambda x: x.reshape([x.shape[axis] for axis in axes]).transpose(np.argsort(axes))
