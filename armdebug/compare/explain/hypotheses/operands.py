"""Faults in how a layer takes its operands."""

from collections.abc import Iterator

import numpy as np

from armdebug.compare.explain.causes import Bias, Broadcast, Cause, Operand, ZeroPoint
from armdebug.compare.explain.suspect import Hypothesis, Suspect
from armdebug.graph.network import Slot
from workloads.ops import Kind, Trait
from workloads.tensor import Domain


def misused(suspect: Suspect) -> Iterator[Hypothesis]:
    for index, slot in enumerate(suspect.operation.layer.inputs):
        if slot:
            yield from _misused(suspect, index, slot)
    if len(suspect.inputs) == 2 and "weights" not in suspect.names:
        yield suspect.if_run_with(Cause(Operand.SWAPPED), before=lambda inputs: inputs[::-1])


def _misused(suspect: Suspect, index: int, slot: Slot) -> Iterator[Hypothesis]:
    name, is_constant = suspect.names[index], slot.layer.is_constant
    is_term = suspect.has(Trait.ADDS) and suspect.operator.kind is Kind.POINTWISE
    if is_constant and is_term:  # as after a matrix product that takes no bias
        name = "constant bias"
    if name.endswith("bias") or name == "beta":
        yield suspect.if_inputs(Cause(Bias.MISSING, name), {index: np.zeros_like})
        yield suspect.if_inputs(Cause(Bias.DOUBLED, name), {index: lambda x: 2 * x})
    elif name.startswith("offset"):  # a zero point that comes as a tensor
        yield suspect.if_inputs(Cause(ZeroPoint.OPERAND_IGNORED, name), {index: np.zeros_like})
    elif is_term:
        yield suspect.if_inputs(Cause(Operand.IGNORED, name), {index: np.zeros_like})
    is_per_channel = 1 < slot.info.size == max(slot.info.shape, default=1)
    if is_constant and is_per_channel and slot.info.domain in Domain.REAL:
        cause = Cause(Broadcast.FIRST_VALUE, name)
        yield suspect.if_inputs(cause, {index: lambda x: np.full_like(x, x.flat[0])})
