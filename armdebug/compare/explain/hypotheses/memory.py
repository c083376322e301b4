"""Memory that was never written, or that holds what another tensor left there."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from armdebug.compare.explain.causes import Cause, Memory
from armdebug.compare.explain.suspect import Hypothesis, Suspect
from armdebug.compare.explain.symptom import Symptom, blanks
from armdebug.compare.replay.estimate import Estimate, widened
from armdebug.compare.replay.precision import print_error, read_stored, real
from armdebug.dumps.problems import DamagedRecordError
from armdebug.dumps.record import Record
from workloads.ops import Trait
from workloads.tensor import Array, Domain

#: Many faults give a 0 or two. This many are a sign of memory that nothing wrote to.
LEAST_BLANKS = 4
#: A runtime reuses the memory of tensors that died lately. Each one tried must be read.
RECENT_TENSORS = 8


def may_be_unwritten(suspect: Suspect) -> bool:
    """A layer that compares, ranks or counts has 0 among its ordinary answers."""
    if suspect.has(Trait.RANKS) or suspect.output.domain is Domain.BOOLEAN:
        return False
    return suspect.symptom is not None and len(suspect.symptom.places) >= LEAST_BLANKS


def unwritten(suspect: Suspect) -> Iterator[Hypothesis]:
    if (symptom := suspect.symptom) and may_be_unwritten(suspect):
        for blank in blanks(symptom.info)[:2]:  # the lowest value is likelier to be saturation
            cause = Cause(Memory.UNWRITTEN, used=symptom.as_dumped(blank.flat[0]))
            yield _holding(suspect, cause, blank)


def holding_an_operand(suspect: Suspect) -> Iterator[Hypothesis]:
    """An elementwise kernel often works in place, in the memory of one of its operands."""
    slots = list(filter(None, suspect.operation.layer.inputs))
    if suspect.symptom and len(slots) > 1 and not any(x.layer.is_constant for x in slots):
        for name, values in suspect.symptom.pointwise_inputs.items():
            yield _holding(suspect, Cause(Memory.OPERAND, name), values)


def stale(suspect: Suspect) -> Iterator[Hypothesis]:
    symptom = suspect.symptom
    if symptom is None or symptom.is_uniform:
        return
    for cause, record in _earlier_records(suspect, symptom):
        try:
            stored = read_stored(record).ravel()[: symptom.info.size]
        except DamagedRecordError:
            continue
        if stored.size == symptom.info.size:
            yield _holding(suspect, cause, real(stored.reshape(symptom.info.shape), symptom.info))


def _earlier_records(suspect: Suspect, symptom: Symptom) -> Iterator[tuple[Cause, Record]]:
    """The tensor itself one inference ago, the layer's operands, and other tensors of its type."""
    walk, slot = symptom.ref.walk, symptom.ref.slot
    if walk.inference and (record := walk.run.aligned(walk.inference - 1).records.get(slot)):
        yield Cause(Memory.LAST_INFERENCE), record
    layers, operands = walk.run.index.network.layers, suspect.operation.layer.inputs
    earlier = [x for layer in layers[: layers.index(slot.layer)] for x in layer.outputs]
    alike = [
        x
        for x in earlier
        if x in walk.alignment.records and x.info.dtype is slot.info.dtype
        if x.info.size >= slot.info.size and not x.layer.is_constant
    ]
    for other in reversed(alike[-RECENT_TENSORS:]):
        if other in operands:
            cause = Cause(Memory.OPERAND, suspect.names[operands.index(other)])
        else:
            cause = Cause(Memory.OTHER_TENSOR, used=other.layer.name)
        yield cause, walk.alignment.records[other]


def _holding(suspect: Suspect, cause: Cause, values: Array) -> Hypothesis:
    return suspect.if_run_with(cause, last=partial(filled, values))


def filled(values: Array, result: Estimate) -> Estimate:
    """In place of a layer's result: these values, which six digits may have rounded."""
    held = np.broadcast_to(values, result.values.shape).astype(result.values.dtype)
    is_inexact = result.bounds and held.dtype.kind == "f"
    return Estimate(held, bounds=widened((held, held), print_error(held)) if is_inexact else None)
