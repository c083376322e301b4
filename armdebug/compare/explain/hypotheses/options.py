"""Faults in what a layer is told to do: its operator, its options and its activation."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from armdebug.compare.explain.causes import Activation, Cause, Option
from armdebug.compare.explain.hypotheses.variations import refitted, variations
from armdebug.compare.explain.suspect import Hypothesis, Suspect
from workloads.errors import Error
from workloads.ops import OPERATORS, Kind, Trait
from workloads.ops.activation import IDENTITY, USUALLY_FUSED
from workloads.ops.movement import PaddingMode
from workloads.ops.window import DataLayout
from workloads.tensor import Shape


def activations(suspect: Suspect) -> Iterator[Hypothesis]:
    if suspect.operation.activation:
        yield suspect.if_run_with(Cause(Activation.FUSED_IGNORED), activation=None)
        for wrong in USUALLY_FUSED:
            yield suspect.if_run_with(Cause(Activation.FUSED_WRONG, used=wrong), activation=wrong)
    elif suspect.has(Trait.ACTIVATES):
        yield suspect.if_run_with(Cause(Activation.IGNORED), descriptor=IDENTITY)
        for wrong in USUALLY_FUSED:
            yield suspect.if_run_with(Cause(Activation.WRONG, used=wrong), descriptor=wrong)
    elif hasattr(suspect.descriptor, "activation") or suspect.operator.kind is Kind.SUM:
        for wrong in USUALLY_FUSED:
            yield suspect.if_run_with(Cause(Activation.EXTRA, used=wrong), activation=wrong)


def wrong_options(suspect: Suspect) -> Iterator[Hypothesis]:
    rank = max((info.rank for info in suspect.infos[:1] if info), default=0)
    for cause, changed in variations(suspect.descriptor, rank):
        if suspect.has(Trait.ACTIVATES):
            is_ignored = cause.mistake is Option.IGNORED
            mistake = Activation.OPTION_IGNORED if is_ignored else Activation.OPTION_WRONG
            cause = replace(cause, mistake=mistake)
            if cause.subject == "function":  # with its usual parameters, or with the layer's
                yield suspect.if_run_with(cause, descriptor=suspect.operator.descriptor(cause.used))
        for variant in dict.fromkeys([changed, *_same_shaped(suspect, cause.subject, changed)]):
            yield suspect.if_run_with(cause, descriptor=variant)
    if suspect.has(Trait.TAKES_MAXIMUM):
        yield from padded(suspect, Cause(Option.PADDING_IN_MAXIMUM, "padding"), constant_values=0)


def other_operators(suspect: Suspect) -> Iterator[Hypothesis]:
    """Operators with the same inputs and options often share a kernel, which a flag steers."""
    right = suspect.operator
    for other in OPERATORS.values():
        if other is not right and (other.rule, other.descriptor) == (right.rule, right.descriptor):
            cause = Cause(Option.OTHER_OPERATOR, used=other.name, right=right.name)
            yield suspect.if_run_with(cause, operator=other)


def distant_operators(suspect: Suspect) -> Iterator[Hypothesis]:
    """Operators with other options can be confused too, as two kinds of division are."""
    right = suspect.operator
    for other in OPERATORS.values() if right.kind is Kind.POINTWISE else ():
        if other.family == right.family and other.rule is not right.rule:
            cause = Cause(Option.OTHER_OPERATOR, used=other.name, right=right.name)
            yield suspect.if_run_with(cause, operator=other, descriptor=other.descriptor())


def axis_of_one(suspect: Suspect) -> Iterator[Hypothesis]:
    """A kernel that fills a shape up to four axes can mistake one of those for the layer's."""
    if isinstance(getattr(suspect.descriptor, "axis", None), int) and len(suspect.inputs) == 1:
        cause, last = Cause(Option.AXIS_OF_ONE, "axis"), replace(suspect.descriptor, axis=-1)
        yield suspect.if_inputs(cause, {0: lambda x: x[..., None]}, descriptor=last)


def wrong_padding(suspect: Suspect) -> Iterator[Hypothesis]:
    """A window finds the image's own values in its padding."""
    for mode in (PaddingMode.EDGE, PaddingMode.REFLECT, PaddingMode.SYMMETRIC, PaddingMode.WRAP):
        cause = Cause(Option.PADDING_MODE, "padding", mode)
        yield from padded(suspect, cause, mode=mode.lower())


def padded(suspect: Suspect, cause: Cause, **how: Any) -> Iterator[Hypothesis]:
    """A sliding window finds other values in its padding. `how` is for `numpy.pad`."""
    descriptor = suspect.descriptor
    if suspect.has(Trait.SLIDES) and np.any(descriptor.padding):
        amounts = [(0, 0), *descriptor.padding]
        amounts.insert(1 if descriptor.layout is DataLayout.NCHW else len(amounts), (0, 0))
        unpadded = replace(descriptor, padding=((0, 0),) * len(descriptor.padding))
        yield suspect.if_inputs(
            cause, {0: lambda x: np.pad(x, amounts, **how)}, descriptor=unpadded
        )


def kernel_axes(suspect: Suspect) -> Shape:
    """The axes of a convolution's weights that lie in space."""
    assert suspect.infos[1]
    layout = DataLayout.NHWC if suspect.has(Trait.DEPTHWISE) else suspect.descriptor.layout
    return layout.dimensions(tuple(range(suspect.infos[1].rank)))[1]


def _same_shaped(suspect: Suspect, option: str, changed: Any) -> list[Any]:
    """A kernel with a wrong option still fills its output, so other options must give way."""
    right, shapes = suspect.descriptor, [info.shape for info in suspect.infos if info]
    with suppress(Error, ValueError):
        if suspect.has(Trait.SLIDES) and option != "layout":
            size = getattr(right, "size", None) or [shapes[1][x] for x in kernel_axes(suspect)]
            return list(
                refitted(changed, right, tuple(size), right.layout.dimensions(shapes[0])[1])
            )
        if suspect.has(Trait.SLICES) and option in ("begin", "stride"):
            return [changed.as_long_as(right, shapes[0])]
    return []
