"""Aligning by values, where names and shapes leave a choice."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations

from armdebug.compare.align.absences import Absences
from armdebug.compare.align.alignment import Alignment, Ambiguity
from armdebug.compare.align.likeness import CLOSE, Replayer, dumped_values, nearest
from armdebug.dumps.record import Record
from armdebug.graph.index import NetworkIndex
from armdebug.graph.network import INPUT, Slot
from workloads.ops import Trait
from workloads.tensor import Array

#: Every order of this many inputs is tried, which is 24 replays of the layers that read them.
MOST_PERMUTED = 4
#: In decibels: an explanation must halve the error to be preferred.
CLEARLY = 6


def resolve_ambiguities(alignment: Alignment, replayer: Replayer, absences: Absences) -> None:
    """Give each tensor the record that is most like its replay."""
    waiting: defaultdict[Slot, list[Ambiguity]] = defaultdict(list)
    # Copies come last, as they are measured against the tensor's own record.
    for ambiguity in sorted(alignment.ambiguities, key=lambda each: each.candidates.is_copy):
        for slot in ambiguity.candidates.slots:
            waiting[slot].append(ambiguity)
    for slot, expected in replayer.replays(alignment.records, waiting):
        for ambiguity in waiting[slot]:
            _choose(
                alignment,
                ambiguity,
                slot,
                dumped_values(alignment.records.get(slot), slot, expected),
                absences,
            )
    for ambiguity in alignment.ambiguities:
        _bind_rest(alignment, ambiguity)
    alignment.ambiguities.clear()


def _choose(
    alignment: Alignment,
    ambiguity: Ambiguity,
    slot: Slot,
    expected: Array | None,
    absences: Absences,
) -> None:
    records, slots, is_copy = (
        ambiguity.records,
        ambiguity.candidates.slots,
        ambiguity.candidates.is_copy,
    )
    if not records or (slot in alignment.records and not is_copy):
        return
    is_due = not is_copy and absences.is_needed(slot)
    due_later = 0 if is_copy else sum(map(absences.is_needed, slots[slots.index(slot) + 1 :]))
    has_spare = len(records) > due_later
    if expected is None:  # only the order is left to go by
        record, is_taken = records[0], is_due and (has_spare or slot.layer.operator is INPUT)
    else:
        record, likeness = nearest(records, slot, expected)
        # The reshapes of one Unpack may be close to each other, so each takes only its equal.
        is_reshape = Trait.RESHAPES in slot.layer.operator.traits
        is_named = not (is_copy or ambiguity.candidates.is_anonymous)
        is_close = likeness >= (math.inf if is_reshape and is_named else CLOSE)
        is_taken = (is_close or has_spare) if is_due else (is_close and has_spare)
    if is_taken:
        records.remove(record)
        alignment.bind(slot, record, is_copy)


def _bind_rest(alignment: Alignment, ambiguity: Ambiguity) -> None:
    """A named record that is like none of its candidates holds one of them, wrongly computed."""
    found = ambiguity.candidates
    free = [slot for slot in found.slots if found.is_copy or slot not in alignment.records]
    for record in ambiguity.records:
        if free and not found.is_anonymous:
            alignment.bind(free.pop(0), record, found.is_copy)
        else:
            alignment.strays.append(record)


def order_unnamed_inputs(
    alignment: Alignment, replayer: Replayer, index: NetworkIndex, dumped: Sequence[Record]
) -> None:
    """Unnamed inputs of one shape keep the order of `dumped`, unless the values say otherwise.

    Where that order is also the order of the inputs supplied, it stands, and a layer that swaps its
    operands is to blame. Else the layers decide, so that inputs fed the wrong way round differ.
    """
    records, groups = alignment.records, defaultdict(list)
    for slot in index.network.inputs.values():
        if slot in records and not records[slot].name:
            groups[slot.info.shape].append(slot)
    for slots in (group for group in groups.values() if 1 < len(group) <= MOST_PERMUTED):
        in_order = sorted((records[slot] for slot in slots), key=dumped.index)
        choices = [dict(zip(slots, order, strict=True)) for order in permutations(in_order)]
        later = _next_dumped(slots, records, index)
        as_supplied = [fit(replayer, records | choice, slots) for choice in choices]
        if as_supplied[0] == CLOSE * len(slots) and as_supplied.count(as_supplied[0]) == 1:
            records |= choices[0]
            continue
        as_read = [fit(replayer, records | choice, later) for choice in choices]
        scores = list(zip(as_read, as_supplied, strict=True))
        records |= choices[scores.index(max(scores))]


def find_skipped_activations(
    alignment: Alignment, replayer: Replayer, index: NetworkIndex, absences: Absences
) -> None:
    """An operator's activation may have no record because it never ran, or as its line was lost.

    If the next layer read the values from before it, those are the operator's result.
    """
    records = alignment.records
    sources = {
        reader.outputs[0]: slot
        for slot in records
        if (reader := index.sole_reader(slot)) and Trait.ACTIVATES in reader.operator.traits
        if reader.node and reader.node == slot.layer.node
        if reader.outputs[0] not in records and not absences.was_lost(reader.outputs[0])
    }
    if not sources:
        return
    later = {slot: _next_dumped([slot], records, index) for slot in sources}
    wanted = {slot for slots in later.values() for slot in slots}
    if_run = replayer.likenesses(records, wanted)
    if_skipped = replayer.likenesses(records | {s: records[sources[s]] for s in sources}, wanted)
    for slot, source in sources.items():
        if any(if_skipped[s] > max(if_run[s] + CLEARLY, CLOSE) for s in later[slot]):
            records[slot] = records.pop(source)


def align_outputs(records: Sequence[Record], replayer: Replayer, may_be_sorted: bool) -> Alignment:
    """Output files go by their names, or if those are not the model's, by their order."""
    outputs = replayer.network.outputs
    names = [record.name for record in records]
    ends = replayer.network.inputs | outputs if set(names) >= set(outputs) else outputs
    if all(name in ends for name in names) or len(records) != len(outputs):
        orders = [names]
    elif may_be_sorted and sorted(outputs) != list(outputs):
        orders = [list(outputs), sorted(outputs)]
    else:
        orders = [list(outputs)]
    choices = [
        {
            ends[name]: record
            for name, record in zip(order, records, strict=True)
            if name in ends and math.prod(record.shape) == ends[name].info.size
        }
        for order in orders
    ]
    best = choices[0]
    if len(choices) > 1:
        best = max(choices, key=lambda choice: (len(choice), fit(replayer, choice, list(choice))))
    return Alignment(best, strays=[record for record in records if record not in best.values()])


def fit(replayer: Replayer, records: dict[Slot, Record], slots: Sequence[Slot]) -> float:
    """The sum of these records' likenesses to their replays. None counts for more than `CLOSE`."""
    return sum(min(max(x, 0), CLOSE) for x in replayer.likenesses(records, set(slots)).values())


def _next_dumped(
    slots: Sequence[Slot], records: dict[Slot, Record], index: NetworkIndex
) -> list[Slot]:
    """The first tensors after these that the dump holds."""
    seen: dict[Slot, None] = {}
    pending = list(slots)
    while pending:
        results = [s for reader in index.readers[pending.pop()] for s in reader.outputs]
        pending += [slot for slot in results if slot not in seen and slot not in records]
        seen |= dict.fromkeys(results)
    return [s for s in seen if s in records and math.prod(records[s].shape) == s.info.size]
