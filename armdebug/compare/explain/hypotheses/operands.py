"""Faults in how a layer takes its operands."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np

from armdebug.compare.explain.causes import Bias, Broadcast, Cause, Mask, Operand, ZeroPoint
from armdebug.compare.explain.hypotheses.attention import is_mask
from armdebug.compare.explain.hypotheses.memory import LEAST_BLANKS, filled
from armdebug.compare.explain.hypotheses.variations import MOST_PERMUTED
from armdebug.compare.explain.suspect import Hypothesis, Suspect
from armdebug.compare.explain.symptom import MOST_BITS, blanks
from armdebug.compare.replay.operation import Inputs
from armdebug.graph.network import Slot
from workloads.ops import Kind, Trait
from workloads.tensor import Array, Domain, Shape

#: The pairs of more operands than this are too many to try.
MOST_OPERANDS = 10
#: What a GPU reads in the other lanes of a one-channel texture, and of a padded buffer.
_OTHER_LANES = ((0, 0, 1), (0, 0, 0))


def misused(suspect: Suspect) -> Iterator[Hypothesis]:
    for index, slot in enumerate(suspect.operation.layer.inputs):
        if slot:
            yield from _misused(suspect, index, slot)
    if len(suspect.inputs) == 2 and "weights" not in suspect.names:
        yield suspect.if_run_with(Cause(Operand.SWAPPED), before=lambda inputs: inputs[::-1])
    if suspect.operation.state:
        yield suspect.if_run_with(Cause(Operand.STATE_LOST), state={})


def ignored(suspect: Suspect) -> Iterator[Hypothesis]:
    """An operand's values go unread, or another operand is read in its place."""
    given = [index for index, x in enumerate(suspect.inputs) if x is not None]
    if not 1 < len(given) <= MOST_OPERANDS:
        return
    for index in given:
        for value in (0, 1):
            is_factor = value == 0 and index < 2 and suspect.has(Trait.MULTIPLIES)
            name = " or ".join(suspect.names[:2]) if is_factor else suspect.names[index]
            cause = Cause(Operand.TAKEN_AS, name, value)
            yield suspect.if_inputs(cause, {index: partial(np.full_like, fill_value=value)})
    for index, other in permutations(given, 2):
        if suspect.infos[index] == suspect.infos[other]:
            order = [other if i == index else i for i in range(len(suspect.inputs))]
            cause = Cause(Operand.REPEATED, suspect.names[index], suspect.names[other])
            yield suspect.if_run_with(cause, before=partial(_in_order, order))
    if suspect.operator.kind is Kind.MOVE and len(given) == len(suspect.inputs):
        orders = list(permutations(given))[1:] if len(given) <= MOST_PERMUTED else [given[::-1]]
        for order in map(list, orders):
            cause = Cause(Operand.REORDERED, used=tuple(index + 1 for index in order))
            yield suspect.if_run_with(cause, before=partial(_in_order, order))


def not_broadcast(suspect: Suspect) -> Iterator[Hypothesis]:
    shape = suspect.output.shape
    for index, x in enumerate(suspect.inputs):
        if (
            suspect.operator.kind is not Kind.POINTWISE
            or x is None
            or x.size == suspect.output.size
        ):
            continue
        name = suspect.names[index]
        if x.shape[-1:] in ((), (1,)) and shape[-1] > 1:
            for others in _OTHER_LANES:
                cause = Cause(Broadcast.ONE_LANE, name, others)
                yield suspect.if_inputs(cause, {index: partial(_in_one_lane, shape, others)})
        first = Cause(Broadcast.FIRST_VALUE, name)
        yield suspect.if_inputs(first, {index: lambda x: np.full_like(x, x.flat[0])})
        for change in (partial(np.resize, new_shape=shape), partial(_stretched, shape)):
            yield suspect.if_inputs(Cause(Broadcast.WRONG_AXIS, name), {index: change})
        for axis in (axis for axis, size in enumerate(shape) if size == x.size):
            sizes = [size if i == axis else 1 for i, size in enumerate(shape)]
            change = partial(_along, sizes, shape)
            yield suspect.if_inputs(Cause(Broadcast.WRONG_AXIS, name), {index: change})
        yield suspect.if_overrun(Cause(Broadcast.NONE, name), {index: partial(_unbroadcast, shape)})


def misread_indices(suspect: Suspect) -> Iterator[Hypothesis]:
    """Whatever goes wrong with an index, it picks one of the input's values or none."""
    symptom, x = suspect.symptom, next(iter(suspect.inputs), None)
    if (
        symptom is None
        or x is None
        or "indices" not in suspect.names
        or not suspect.has(Trait.PICKS)
    ):
        return
    values, choices = symptom.actual[symptom.wrong], np.unique(x)
    is_blank = np.isin(values, [blank.flat[0] for blank in blanks(symptom.info)])
    if len(values) >= LEAST_BLANKS and (is_blank | np.isin(values, choices)).all():
        levels = 2.0 ** min(8 * symptom.info.dtype.numpy.itemsize, MOST_BITS)
        bits = np.log2(np.where(is_blank, levels, max(levels / len(choices), 1))).sum()
        cause = Cause(Operand.INDICES_MISREAD, "indices")
        hypothesis = suspect.if_run_with(cause, last=partial(filled, symptom.actual))
        yield replace(hypothesis, most_bits=bits)


def _takes_off_zero_point(suspect: Suspect) -> bool:
    """Whether the layer is the part of an integer product's node that subtracts a zero point."""
    node, last = suspect.operation.layer.node, suspect.last
    is_part = node is not None and node == last.layer.node and last.has(Trait.MULTIPLIES)
    return is_part and suspect.has(Trait.SUBTRACTS) and suspect.output.domain is Domain.INTEGER


def _in_order(order: list[int], inputs: Inputs) -> Inputs:
    return [inputs[index] for index in order]


def _in_one_lane(shape: Shape, others: tuple[int, ...], x: Array) -> Array:
    lanes = np.arange(shape[-1]) % (len(others) + 1)
    return np.where(lanes == 0, x, np.array([0, *others], x.dtype)[lanes])


def _stretched(shape: Shape, x: Array) -> Array:
    return x.ravel().repeat(math.prod(shape) // x.size).reshape(shape)


def _along(sizes: list[int], shape: Shape, x: Array) -> Array:
    return np.broadcast_to(x.reshape(sizes), shape).copy()


def _unbroadcast(shape: Shape, x: Array, beyond: float) -> Array:
    return np.pad(x.ravel(), (0, math.prod(shape) - x.size), constant_values=beyond).reshape(shape)


def _misused(suspect: Suspect, index: int, slot: Slot) -> Iterator[Hypothesis]:
    name, is_constant = suspect.names[index], slot.layer.is_constant
    is_term = suspect.has(Trait.ADDS) and suspect.operator.kind is Kind.POINTWISE
    if is_term and is_mask(suspect.inputs[index]):
        yield suspect.if_inputs(Cause(Mask.IGNORED), {index: np.zeros_like})
        return
    if is_constant and is_term:  # as after a matrix product that takes no bias
        name = "constant bias"
    if name.endswith("bias") or name == "beta":
        yield suspect.if_inputs(Cause(Bias.MISSING, name), {index: np.zeros_like})
        yield suspect.if_inputs(Cause(Bias.DOUBLED, name), {index: lambda x: 2 * x})
    elif name.startswith("offset"):  # a zero point that comes as a tensor
        yield suspect.if_inputs(Cause(ZeroPoint.OPERAND_IGNORED, name), {index: np.zeros_like})
    elif index == 1 and _takes_off_zero_point(suspect):
        cause = Cause(ZeroPoint.IGNORED, "input or weights")
        yield suspect.if_inputs(cause, {index: np.zeros_like})
    elif is_term:
        yield suspect.if_inputs(Cause(Operand.IGNORED, name), {index: np.zeros_like})
    is_per_channel = 1 < slot.info.size == max(slot.info.shape, default=1)
    if is_constant and is_per_channel and slot.info.domain in Domain.REAL:
        cause = Cause(Broadcast.FIRST_VALUE, name)
        yield suspect.if_inputs(cause, {index: lambda x: np.full_like(x, x.flat[0])})
