"""Aligning records by their names and shapes. Guids play no part."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from armdebug.compare.align.absences import Absences
from armdebug.compare.align.alignment import Alignment, Ambiguity, fits
from armdebug.dumps.record import Record
from armdebug.graph.index import NetworkIndex
from armdebug.graph.network import Slot
from armdebug.runtimes.dialect import Candidates, Dialect, slots_at


def align_by_name(
    records: Sequence[Record], index: NetworkIndex, dialect: Dialect, absences: Absences
) -> Alignment:
    """Bind what names and shapes decide, and leave the rest as ambiguities."""
    alignment, groups = Alignment(), defaultdict(list)
    for record in records:
        groups[record.name, record.slot, record.shape].append(record)
    found = {key: _candidates(index, dialect, *key[:2]) for key in groups}
    named = {slot for each in found.values() if not each.is_anonymous for slot in each.slots}
    instead = {
        slot: later
        for slot in index.slots
        if (later := dialect.dumps_instead(index, slot)) and _was_merged(later, named, absences)
    }
    alignment.fused.update(slot.layer for slot in instead)
    for key in sorted(groups, key=lambda key: found[key].is_anonymous):
        slots = tuple(instead.get(slot, slot) for slot in found[key].slots)
        _bind(alignment, groups[key], replace(found[key], slots=slots), absences)
        for part in dialect.parse(key[0]).parts:
            alignment.fused.update(slot.layer for slot in dialect.candidates(index, part, 0).slots)
    return alignment


def _candidates(index: NetworkIndex, dialect: Dialect, name: str, slot: int) -> Candidates:
    if (name, slot) in index.stand_ins and not slots_at(index.named(name), slot):
        return Candidates((index.stand_ins[name, slot],))
    return dialect.candidates(index, name, slot)


def _bind(alignment: Alignment, group: list[Record], found: Candidates, absences: Absences) -> None:
    shape = group[0].shape
    free = [s for s in dict.fromkeys(found.slots) if found.is_copy or s not in alignment.records]
    slots = [slot for slot in free if (slot.info.shape or (1,)) == (shape or (1,))]
    if found.is_copy:
        slots = [slot for slot in free if slot.info.size == math.prod(shape)]
    elif not (slots or found.is_anonymous):
        slots = [slot for slot in free if fits(shape, slot)]
    needed = [slot for slot in slots if found.is_anonymous and absences.is_needed(slot)]
    if len(group) == 1 and 1 in (len(slots), len(needed)):
        alignment.bind((needed or slots)[0], group[0], found.is_copy)
    elif slots:
        alignment.ambiguities.append(Ambiguity(group, replace(found, slots=tuple(slots))))
    elif len(free) == len(group) == 1 and not (found.is_anonymous or found.is_copy):
        # The wrong shape is a fault, unless the tensor is scratch memory, which is empty here.
        if free[0].info.size:
            alignment.records[free[0]] = group[0]
    else:
        alignment.strays += group


def _was_merged(slot: Slot, named: set[Slot], absences: Absences) -> bool:
    """Whether no record names the layer or its constants, though none was lost."""
    constants = [source for source in slot.layer.inputs if source and source.layer.is_constant]
    return not any(s in named or absences.was_lost(s) for s in (slot, *constants))
