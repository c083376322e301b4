"""Faults in what a layer is told: its activation, its descriptor and its operands."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from armdebug.compare.explain.hypotheses.hypothesis import (
    BIAS,
    OPERATOR,
    ZERO_POINT,
    Change,
    Hypothesis,
    input_names,
    padded_with,
    weights_layout,
    with_input,
)
from armdebug.compare.explain.hypotheses.variations import refitted, resliced, variations
from armdebug.compare.replay.operation import Operation
from armdebug.graph.network import Slot
from workloads.errors import Error
from workloads.ops import OPERATORS, Kind
from workloads.ops.activation import ActivationDescriptor
from workloads.ops.pooling import PoolingAlgorithm
from workloads.ops.rearrangement import StridedSliceDescriptor
from workloads.ops.window import Window
from workloads.tensor import Domain

_CLAMPS = {
    "no activation": None,
    "ReLU": ActivationDescriptor("ReLu"),
    "ReLU6": ActivationDescriptor("BoundedReLu", 6, 0),
    "a clamp to -1..1": ActivationDescriptor("BoundedReLu", 1, -1),
    "TanH": ActivationDescriptor("TanH"),
}
#: Families whose operators share a kernel, which an argument tells what to compute.
_ALIKE = ("elementwise", "reduction")
_IDENTITY = ActivationDescriptor("Linear")


def activations(operation: Operation) -> Iterator[Hypothesis]:
    if operation.activation:
        for name, wrong in _CLAMPS.items():
            verb = "is wrong" if wrong else "is ignored"
            sentence = f"the fused activation {verb}: the layer applies {name}"
            yield Hypothesis("activation", sentence, replace(operation, activation=wrong))
    elif isinstance(operation.descriptor, ActivationDescriptor):
        sentence = "the activation is ignored: its input passes through unchanged"
        yield Hypothesis("activation", sentence, replace(operation, descriptor=_IDENTITY))
        for name, wrong in list(_CLAMPS.items())[1:]:
            sentence = f"the activation is wrong: the layer applies {name}"
            yield Hypothesis("activation", sentence, replace(operation, descriptor=wrong))
    elif hasattr(operation.descriptor, "activation") or operation.operator.kind is Kind.SUM:
        for name, wrong in list(_CLAMPS.items())[1:]:
            sentence = f"it applies {name}, a fused activation that the model does not have"
            yield Hypothesis("activation", sentence, replace(operation, activation=wrong))


def descriptors(operation: Operation) -> Iterator[Hypothesis]:
    right, infos = operation.descriptor, operation.layer.input_infos
    rank = max((info.rank for info in infos[:1] if info), default=0)
    for name, sentence, changed in variations(right, rank):
        if isinstance(right, ActivationDescriptor):
            name, sentence = "activation", f"the activation's {sentence}"
        variants = [changed]
        if isinstance(right, Window) and name != "layout":
            with suppress(Error, ValueError):
                variants += refitted(changed, right, *_window(operation))
        if isinstance(right, StridedSliceDescriptor) and infos[0] and name in ("begin", "stride"):
            with suppress(ValueError):
                variants.append(resliced(changed, right, infos[0].shape))
        for variant in dict.fromkeys(variants):
            yield Hypothesis(name, sentence, replace(operation, descriptor=variant))
    if getattr(right, "algorithm", None) is PoolingAlgorithm.MAX:
        yield from padded_with(operation, 0, "the padding takes part in the maximum, as 0")


def _window(operation: Operation) -> tuple[Any, Any]:
    """The sizes of the kernel and of the image."""
    image, *others = (info.shape for info in operation.layer.input_infos if info)
    of_weights = others and weights_layout(operation).dimensions(others[0])[1]
    return getattr(
        operation.descriptor, "size", of_weights
    ), operation.descriptor.layout.dimensions(image)[1]


def operands(operation: Operation) -> Iterator[Hypothesis]:
    names, infos = input_names(operation), operation.layer.input_infos
    for index, slot in enumerate(operation.layer.inputs):
        if slot:
            yield from _operand(operation, index, names[index], slot)
    if len(infos) == 2 and "weights" not in names:
        swapped = replace(operation, before=lambda inputs: inputs[::-1])
        yield Hypothesis("operands", "its two inputs are swapped", swapped)
    for other in OPERATORS.values() if operation.operator.family in _ALIKE else ():
        is_sibling = (
            other.descriptor is operation.operator.descriptor and other is not operation.operator
        )
        if is_sibling and other.family == operation.operator.family:
            sentence = f"it computes {other.name} in place of {operation.operator.name}"
            yield Hypothesis(OPERATOR, sentence, replace(operation, operator=other))


def _operand(operation: Operation, index: int, name: str, slot: Slot) -> Iterator[Hypothesis]:
    def changed(family: str, sentence: str, change: Change) -> Hypothesis:
        return Hypothesis(family, sentence, with_input(operation, {index: change}))

    is_constant, is_term = slot.layer.is_constant, operation.operator.name == "Addition"
    if is_constant and is_term:  # as after ONNX's MatMul
        name = "constant bias"
    if name.endswith("bias") or name == "beta":
        yield changed(BIAS, f"the {name} is missing", np.zeros_like)
        yield changed(BIAS, f"the {name} is added twice", lambda x: 2 * x)
    elif name.startswith("offset"):  # a zero point that comes as a tensor
        yield changed(ZERO_POINT, f"the zero point in its input {name} is ignored", np.zeros_like)
    elif is_term:
        yield changed("operands", f"its {name} is ignored", np.zeros_like)
    is_per_channel = 1 < slot.info.size == max(slot.info.shape, default=1)
    if is_constant and is_per_channel and slot.info.domain in Domain.REAL:
        sentence = f"one value of its {name}, the first, is used for every channel"
        yield changed("broadcast", sentence, lambda x: np.full_like(x, x.flat[0]))
