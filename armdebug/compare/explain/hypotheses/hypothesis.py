"""A supposed fault: a sentence, and the changed step that a replay can put to the test."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import final

import numpy as np

from armdebug.compare.replay.operation import Inputs, Operation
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
    operation: Operation


def with_input(operation: Operation, changes: dict[int, Change]) -> Operation:
    def before(inputs: Inputs) -> Inputs:
        return [x.map(changes[i]) if x and i in changes else x for i, x in enumerate(inputs)]

    return replace(operation, before=before)


def with_result(operation: Operation, change: Change) -> Operation:
    return replace(operation, after=lambda estimate: estimate.map(change))


def input_names(operation: Operation) -> list[str]:
    return operation.operator.input_names(len(operation.layer.inputs))


def weights_layout(operation: Operation) -> DataLayout:
    return (
        DataLayout.NHWC
        if operation.operator.name.startswith("Depthwise")
        else operation.descriptor.layout
    )


def padded_with(operation: Operation, value: float, sentence: str) -> Iterator[Hypothesis]:
    descriptor = operation.descriptor
    if isinstance(descriptor, Window) and np.any(descriptor.padding):
        amounts = [(0, 0), *descriptor.padding]
        amounts.insert(1 if descriptor.layout is DataLayout.NCHW else len(amounts), (0, 0))
        padded = with_input(operation, {0: lambda x: np.pad(x, amounts, constant_values=value)})
        unpadded = replace(descriptor, padding=((0, 0),) * len(descriptor.padding))
        yield Hypothesis("padding", sentence, replace(padded, descriptor=unpadded))
    elif hasattr(descriptor, "padding") and hasattr(descriptor, "value"):
        yield Hypothesis(
            "value", sentence, replace(operation, descriptor=replace(descriptor, value=value))
        )
