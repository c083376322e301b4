"""Which tensor a key stands for. It may be a name, a name made safe for a file, or a number."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle

from armdebug.dumps.record import Record
from armdebug.dumps.saved.raw import raw_types
from armdebug.dumps.saved.tensors import Assumption, Saved, UnreadableError, name_of
from armdebug.graph.network import Network, Slot

#: Such as `12`, `tensor_12`, `12_conv` or `output-0`, once its punctuation is `_`.
_NUMBERED = re.compile(r"(?P<word>[a-z]*)_?(?P<number>\d{1,9})(?:_(?P<rest>.*))?")
#: What a number may count, by the word before it.
_COUNTED = {
    Assumption.TENSOR_INDICES: ("", "t", "tensor"),
    Assumption.OPERATOR_INDICES: ("op", "node", "layer"),
    Assumption.OUTPUT_POSITIONS: ("", "arr", "out", "output", "result"),
}
#: A key this long may be the start of a name that was too long for a file.
_CUT_LENGTH = 100


def identify(saved: Saved) -> None:
    """Find the records' tensors, and give the model's name to each that goes by another key."""
    names = _names(saved.network)
    if saved.dump.outputs_only:
        outputs = set(saved.output_lists[-1])
        names = {key: slots for key, slots in names.items() if outputs.issuperset(slots)}
    for record in saved.records:
        if slot := _exactly(record, names):
            saved.slots[record] = slot
    if any(record.guid for record in saved.records):  # a runtime's own names, not a person's
        return
    unknown = [record for record in saved.records if record not in saved.slots]
    found = _by_changed_names(unknown, names)
    if found:
        saved.assumptions.append(Assumption.CHANGED_NAMES)
    elif saved.dump.outputs_only:
        saved.slots = _by_order(saved) | saved.slots
    elif not saved.slots:
        found = _by_numbers(saved) or _by_sizes(saved)
    saved.slots |= found
    saved.replace({record: saved.renamed(record, slot) for record, slot in found.items()})


def _names(network: Network) -> dict[tuple[str, int], list[Slot]]:
    """The slots that go by each name and slot number: as layers, tensors or outputs."""
    names: defaultdict[tuple[str, int], list[Slot]] = defaultdict(list)
    for layer in network.layers:
        for slot in layer.outputs:
            names[layer.name, slot.index].append(slot)
            if slot.tensor:
                names[slot.tensor[1], 0].append(slot)
    for name, slot in network.outputs.items():
        names[name, 0].append(slot)
    return {key: list(dict.fromkeys(slots)) for key, slots in names.items()}


def _exactly(record: Record, names: dict[tuple[str, int], list[Slot]]) -> Slot | None:
    slots = names.get((record.name, record.slot), [])
    return slots[0] if len(slots) == 1 else None


def _plain(name: str) -> str:
    """What is left of a name, however a program made it safe for a file."""
    return re.sub(r"(%[0-9a-f]{2}|[\W_\uf000-\uf0ff])+", "_", name.casefold()).strip("_")


def _by_changed_names(
    records: list[Record], names: dict[tuple[str, int], list[Slot]]
) -> dict[Record, Slot]:
    plain: defaultdict[str, list[Slot]] = defaultdict(list)
    for (name, index), slots in names.items() if records else ():
        if name and not index:
            for form in {name, name.removesuffix(":0")}:
                plain[_plain(form)] += slots
    found = {}
    for record in records:
        key = _plain(record.name)
        slots = plain.get(key) or plain.get(re.sub(r"^\d+_", "", key), [])
        if not slots and len(key) >= _CUT_LENGTH:
            slots = [s for name, each in plain.items() if name.startswith(key) for s in each]
        slots = list(dict.fromkeys(slots))
        fitting = [slot for slot in slots if _fits(record, slot)] if slots[1:] else slots
        if fitting[1:] and (record.name, record.slot) not in names:
            first, second = (name_of(slot) for slot in fitting[:2])
            raise UnreadableError(
                f"{record.name!r} could be {first!r} or {second!r}: save the tensors in an .npz "
                "under their own names, or by their indices"
            )
        if len(fitting) == 1:
            found[record] = fitting[0]
    return found


def _by_numbers(saved: Saved) -> dict[Record, Slot]:
    """The one way of counting in which the records have their tensors' sizes."""
    keys = {record: _NUMBERED.fullmatch(_plain(record.name)) for record in saved.records}
    matches = {record: match for record, match in keys.items() if match}
    words = {match["word"] for match in matches.values()}
    readings: list[tuple[Assumption, dict[Record, Slot]]] = []
    for assumption, counted in _countings(saved) if len(matches) == len(keys) else ():
        numbers = {record: int(match["number"]) for record, match in matches.items()}
        found = {record: counted[n] for record, n in numbers.items() if n in counted}
        is_whole = len(found) == len(numbers) and set(numbers.values()) == set(counted)
        is_possible = is_whole or assumption is not Assumption.OUTPUT_POSITIONS
        fitting = sum(_fits(record, slot) for record, slot in found.items())
        # One tensor of the wrong size among many is a fault, and does not tell against a reading.
        is_likely = found and len(found) - fitting <= len(found) // 4
        is_new = all(found != other for _, other in readings)
        if words.issubset(_COUNTED[assumption]) and is_possible and is_likely and is_new:
            readings.append((assumption, found))
    if readings[1:]:
        raise UnreadableError(
            "its numbers could be the tensors' indices or the outputs' positions: "
            "name the files tensor_N or output_N"
        )
    if not readings:
        return {}
    assumption, found = readings[0]
    saved.assumptions.append(assumption)
    # The network has no slot for an operator's options or for a kernel's scratch tensors.
    saved.records = list(found)
    return found


def _by_order(saved: Saved) -> dict[Record, Slot]:
    """Output files keep their names, as some runtimes have an order of their own."""
    pairs = zip(saved.records, cycle(saved.output_lists[0]))
    return {record: slot for record, slot in pairs if _fits(record, slot)}


def _by_sizes(saved: Saved) -> dict[Record, Slot]:
    """For a tensor for each output, where no two outputs are of one size."""
    outputs = saved.output_lists[0]
    if len(saved.records) != len(outputs) * saved.dump.inferences:
        return {}
    fitting = {record: [s for s in outputs if _fits(record, s)] for record in saved.records}
    found = {record: slots[0] for record, slots in fitting.items() if len(slots) == 1}
    if len(found) < len(fitting) or set(found.values()) != set(outputs):
        return {}
    saved.assumptions.append(Assumption.OUTPUT_SIZES)
    return found


def _countings(saved: Saved) -> Iterator[tuple[Assumption, dict[int, Slot]]]:
    slots = [slot for layer in saved.network.layers for slot in layer.outputs if slot.tensor]
    yield Assumption.TENSOR_INDICES, {slot.tensor[0]: slot for slot in slots if slot.tensor}
    results = (slot for slot in reversed(slots) if slot.layer.inputs)
    yield Assumption.OPERATOR_INDICES, {s.layer.node.index: s for s in results if s.layer.node}
    for outputs in saved.output_lists:
        yield Assumption.OUTPUT_POSITIONS, dict(enumerate(outputs))


def _fits(record: Record, slot: Slot) -> bool:
    if record.is_raw:
        return bool(raw_types(record.shape[0], slot.info))
    return math.prod(record.shape) == slot.info.size
