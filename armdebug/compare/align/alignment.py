"""Which record of one inference holds which tensor of the model. Guids play no part."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from armdebug.compare.align.absences import Absences
from armdebug.compare.align.directory import TRANSPOSES, Directory, Meaning
from armdebug.dumps.record import Record
from armdebug.graph.network import Layer, Slot
from armdebug.runtimes.armnn import names
from workloads.tensor import Shape


@dataclass
class Pool:
    """Records of one name, of which only the values can tell which of `slots` each holds."""

    records: list[Record]
    slots: list[Slot]
    meaning: Meaning


@dataclass
class Alignment:
    records: dict[Slot, Record] = field(default_factory=dict)
    #: What converters and reshapes that the model lacks made of a tensor.
    copies: defaultdict[Slot, list[Record]] = field(default_factory=lambda: defaultdict(list))
    #: The layers that a `fused-` name or the like says were made into another.
    absorbed: set[Layer] = field(default_factory=set)
    #: Records that stand for nothing in the model.
    strays: list[Record] = field(default_factory=list)
    pools: list[Pool] = field(default_factory=list)

    def bind(self, slot: Slot, record: Record, meaning: Meaning) -> None:
        if meaning.is_copy:
            self.copies[slot].append(record)
        else:
            self.records[slot] = record


def align(directory: Directory, absences: Absences, records: Sequence[Record]) -> Alignment:
    """Bind what names and shapes decide. The rest is left in `pools`."""
    alignment, groups = Alignment(), defaultdict(list)
    for record in records:
        groups[record.name, record.slot, record.shape].append(record)
        alignment.absorbed.update(directory.parts(record.name))
    meanings = {key: directory.meaning(*key[:2]) for key in groups}
    for key in sorted(groups, key=lambda key: meanings[key].is_anonymous):
        _place(alignment, absences, groups[key], meanings[key])
    _undo_hoisting(alignment, directory, absences)
    return alignment


def align_outputs(directory: Directory, records: Sequence[Record]) -> Alignment:
    """Output files go by their names, or if those are not the model's, by their order."""
    outputs = directory.network.outputs
    alignment, by_order = Alignment(), dict(zip(records, outputs.values(), strict=False))
    is_named = all(record.name in outputs for record in records) or len(records) != len(outputs)
    for record in records:
        slot = outputs.get(record.name) if is_named else by_order[record]
        if slot and math.prod(record.shape) == slot.info.size:
            alignment.records[slot] = record
        else:
            alignment.strays.append(record)
    return alignment


def fits(shape: Shape, slot: Slot) -> bool:
    """Whether a reshape alone can part this shape from the tensor's."""
    sizes, wanted = ([n for n in sizes if n != 1] for sizes in (shape, slot.info.shape))
    is_transposed = sizes != wanted and sorted(sizes) == sorted(wanted)
    return math.prod(shape) == slot.info.size and not is_transposed


def _place(alignment: Alignment, absences: Absences, group: list[Record], meaning: Meaning) -> None:
    shape = group[0].shape
    meant = dict.fromkeys(absences.with_bias(slot) or slot for slot in meaning.slots)
    free = [slot for slot in meant if meaning.is_copy or slot not in alignment.records]
    if meaning.is_anonymous:
        slots = [slot for slot in free if (slot.info.shape or (1,)) == (shape or (1,))]
    else:
        slots = [slot for slot in free if fits(shape, slot)]
    needed = [slot for slot in slots if meaning.is_anonymous and absences.is_needed(slot)]
    if len(group) == 1 and 1 in (len(slots), len(needed)):
        alignment.bind((needed or slots)[0], group[0], meaning)
    elif slots:
        alignment.pools.append(Pool(group, slots, meaning))
    elif len(free) == len(group) == 1 and not (meaning.is_anonymous or meaning.is_copy):
        if free[0].info.size:  # an LSTM's scratch buffer is empty here, and means nothing there
            alignment.bind(free[0], group[0], meaning)  # of the wrong shape, which is a fault
    elif not names.REDUCE_STAGE.fullmatch(group[0].name):
        alignment.strays += group


def _undo_hoisting(alignment: Alignment, directory: Directory, absences: Absences) -> None:
    """Pointwise layers that a transpose was moved up over are dumped transposed."""

    def is_gone(layer: Layer) -> bool:
        is_held = layer.operator.name not in TRANSPOSES or layer.outputs[0] in alignment.records
        return not is_held and absences.may_be_optimized(layer)

    for layer in filter(is_gone, directory.network.layers):
        moved = [r for r in alignment.strays if names.hoisted(r.name) == layer.name]
        passed, shape = directory.hoisted_over(layer), layer.outputs[0].info.shape
        # It leaves no trace where it met its inverse, or was done to a constant.
        is_moved = moved or any(is_gone(s.layer) for x in passed for s in x.inputs if s)
        descriptor: Any = layer.descriptor
        axes = (
            np.argsort(descriptor.axes) if layer.operator.name == "Transpose" else descriptor.axes
        )
        if moved and all(record.shape == shape for record in moved):
            alignment.absorbed.add(layer)
            alignment.strays = [record for record in alignment.strays if record not in moved]
            sources = [s for x in passed for s in x.inputs if s and s.layer not in passed]
            slots = [s for s in dict.fromkeys(sources) if s.info.size == math.prod(shape)]
            copies = [_transposed(record, tuple(axes)) for record in moved]
            alignment.pools.append(Pool(copies, slots, Meaning(is_copy=True)))
        for slot in (each.outputs[0] for each in passed):
            held = alignment.records.get(slot)
            if held and held.shape == shape and (is_moved or shape != slot.info.shape):
                alignment.records[slot] = _transposed(held, tuple(axes))


def _transposed(record: Record, axes: Shape) -> Record:
    shape = tuple(record.shape[axis] for axis in axes)
    return replace(record, shape=shape, read=lambda: record.read().transpose(axes))
