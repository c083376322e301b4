"""Faults at the end of a vector: lanes that are read too many, or a tail that is left out."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from armdebug.compare.explain.causes import Cause, Lanes
from armdebug.compare.explain.patterns import VECTOR_WIDTHS
from armdebug.compare.explain.suspect import Change, Hypothesis, Suspect
from armdebug.compare.replay.precision import stored_zero
from workloads.ops import Kind, Trait
from workloads.ops.window import DataLayout
from workloads.tensor import Array


def too_many(suspect: Suspect) -> Iterator[Hypothesis]:
    """The extra lanes hold zeros, the last value again, or whatever comes next in memory."""
    for axes, size in _folded_axes(suspect):
        fills = {0.0}
        if (info := suspect.infos[0]) and info.quantization:
            fills.add(float(stored_zero(info).flat[0]))
        for count in sorted({1, *(-size % width for width in VECTOR_WIDTHS)} - {0}):
            hypotheses = [
                suspect.if_inputs(
                    Cause(Lanes.EXTRA_ZEROS, "", count, axes[0]),
                    {
                        i: partial(_extended, axis, count, constant_values=x)
                        for i, axis in axes.items()
                    },
                )
                for x in fills
            ]
            repeats: dict[int, Change] = {
                i: partial(_extended, axis, count, mode="edge") for i, axis in axes.items()
            }
            hypotheses.append(
                suspect.if_inputs(Cause(Lanes.EXTRA_REPEATS, "", count, axes[0]), repeats)
            )
            overruns = {i: partial(_overrun, axis, count) for i, axis in axes.items()}
            hypotheses.append(
                suspect.if_overrun(Cause(Lanes.EXTRA_NEXT, "", count, axes[0]), overruns)
            )
            for hypothesis in hypotheses:
                yield from _with_either_divisor(suspect, hypothesis, (size + count) / size)


def too_few(suspect: Suspect) -> Iterator[Hypothesis]:
    """The values that fill no whole vector are left out."""
    for axes, size in _folded_axes(suspect):
        for count in sorted({1, *(size % width for width in VECTOR_WIDTHS)} - {0, size}):
            cause = Cause(Lanes.TAIL_DROPPED, "", count, axes[0])
            if suspect.has(Trait.REDUCES | Trait.RANKS):
                short = replace(cause, mistake=Lanes.SHORT_ROWS)
                yield suspect.if_inputs(short, {0: partial(_shortened, axes[0], count)})
                cut = partial(np.take, indices=np.arange(size - count), axis=axes[0])
                hypothesis = suspect.if_inputs(cause, {0: cut})
                yield from _with_either_divisor(suspect, hypothesis, (size - count) / size)
            elif suspect.operator.kind is Kind.SUM:
                yield suspect.if_inputs(cause, {0: partial(_zeroed, axes[0], count)})


def _folded_axes(suspect: Suspect) -> Iterator[tuple[dict[int, int], int]]:
    """Each axis along which values are combined: where it lies in which input, and its length."""
    source, descriptor = next(iter(suspect.infos), None), suspect.descriptor
    if source is None or not source.rank or suspect.operator.kind is Kind.POINTWISE:
        return
    is_nchw = getattr(descriptor, "layout", None) is DataLayout.NCHW
    channels = 1 if is_nchw else source.rank - 1
    found: list[dict[int, int]] = []
    if suspect.has(Trait.REDUCES):
        found = [{0: axis} for axis in descriptor.axes_of(source)]
    elif suspect.has(Trait.MULTIPLIES) and not suspect.has(Trait.DEPTHWISE):
        other = -1 if "weights" in suspect.names else -2  # a matrix's rows
        found = [{0: channels, 1: 1 if is_nchw else other}]
    elif suspect.operator.kind is Kind.OTHER:
        axis = getattr(descriptor, "axis", None)
        found = [{0: channels if axis is None else axis % source.rank}]
    yield from ((axes, source.shape[axes[0]]) for axes in found)


def _with_either_divisor(
    suspect: Suspect, hypothesis: Hypothesis, gain: float
) -> Iterator[Hypothesis]:
    """An average divides by the count of what it read, or by the right count."""
    yield hypothesis
    if suspect.has(Trait.AVERAGES):
        after = suspect.if_result(hypothesis.cause, partial(np.multiply, gain)).operation.after
        twin = hypothesis.twin and replace(hypothesis.twin, after=after)
        yield replace(hypothesis, operation=replace(hypothesis.operation, after=after), twin=twin)


def _extended(axis: int, count: int, x: Array, **how: Any) -> Array:
    amounts = [(0, 0)] * x.ndim
    amounts[axis] = 0, count
    return np.asarray(np.pad(x, amounts, **how))


def _overrun(axis: int, count: int, x: Array, beyond: float) -> Array:
    """The tensor with an axis read `count` too far, through what follows in memory."""
    strides = [math.prod(x.shape[i + 1 :]) for i in range(x.ndim)]
    memory = np.pad(x.ravel(), (0, count * strides[axis]), constant_values=beyond)
    shape = list(x.shape)
    shape[axis] += count
    return np.lib.stride_tricks.as_strided(memory, shape, [n * x.itemsize for n in strides]).copy()


def _shortened(axis: int, count: int, x: Array) -> Array:
    """The same memory under a shape whose axis is shorter, so that later rows start too early."""
    shape = [size - count if other == axis else size for other, size in enumerate(x.shape)]
    return x.ravel()[: math.prod(shape)].reshape(shape)


def _zeroed(axis: int, count: int, x: Array) -> Array:
    return _extended(axis, count, x.take(np.arange(x.shape[axis] - count), axis))
