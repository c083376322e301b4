"""A supposed fault: a sentence, and the changed step that a replay can put to the test."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import final

import numpy as np

from armdebug.compare.replay.step import Inputs, Step
from workloads.ops.window import DataLayout, Window
from workloads.tensor import Array

Change = Callable[[Array], Array]

BIAS, ROUNDING, SATURATION, ZERO_POINT = "bias", "rounding rule", "saturation", "zero point"
OPERATOR = "operator"


@final
@dataclass(frozen=True)
class Hypothesis:
    #: Hypotheses of one family say the same thing, so only the best of them is given.
    family: str
    sentence: str
    step: Step


def with_input(step: Step, changes: dict[int, Change]) -> Step:
    def before(inputs: Inputs) -> Inputs:
        return [x.map(changes[i]) if x and i in changes else x for i, x in enumerate(inputs)]

    return replace(step, before=before)


def with_result(step: Step, change: Change) -> Step:
    return replace(step, after=lambda estimate: estimate.map(change))


def input_names(step: Step) -> list[str]:
    return step.operator.input_names(len(step.layer.inputs))


def weights_layout(step: Step) -> DataLayout:
    return DataLayout.NHWC if step.operator.name.startswith("Depthwise") else step.descriptor.layout


def padded_with(step: Step, value: float, sentence: str) -> Iterator[Hypothesis]:
    descriptor = step.descriptor
    if isinstance(descriptor, Window) and np.any(descriptor.padding):
        amounts = [(0, 0), *descriptor.padding]
        amounts.insert(1 if descriptor.layout is DataLayout.NCHW else len(amounts), (0, 0))
        padded = with_input(step, {0: lambda x: np.pad(x, amounts, constant_values=value)})
        unpadded = replace(descriptor, padding=((0, 0),) * len(descriptor.padding))
        yield Hypothesis("padding", sentence, replace(padded, descriptor=unpadded))
    elif hasattr(descriptor, "padding") and hasattr(descriptor, "value"):
        yield Hypothesis(
            "value", sentence, replace(step, descriptor=replace(descriptor, value=value))
        )
