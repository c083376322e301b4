"""Telling apart records of one name and shape, by which is nearest to each layer's replay."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import permutations

from armdebug.compare.align.absences import Absences
from armdebug.compare.align.alignment import Alignment, Pool
from armdebug.compare.metrics import measure
from armdebug.compare.replay.estimate import Estimate, rounded
from armdebug.compare.replay.operation import Operation
from armdebug.compare.replay.precision import read_stored, real
from armdebug.compare.replay.replay import Replay
from armdebug.dumps.record import Record
from armdebug.graph.network import INPUT, Layer, Network, Slot
from armdebug.runtimes.armnn import names
from workloads.errors import Error
from workloads.tensor import Array, DataType

#: Arm NN's order is by depth, so the right record is among the first few that are left.
_WINDOW = 64
#: In decibels: what rounding leaves of the likeness of two tensors, at the least.
_CLOSE = 20
_MOST_PERMUTED = 4


def settle(
    alignment: Alignment, network: Network, absences: Absences, supplied: dict[Slot, Estimate]
) -> None:
    """Bind the records in the alignment's pools, replaying the network as far as is needed."""
    pools = defaultdict(list)
    for pool in alignment.pools:
        for slot in pool.slots:
            pools[slot].append(pool)
    for slot, expected in _replays(network, alignment.records, supplied):
        for pool in sorted(pools.get(slot, ()), key=lambda pool: pool.meaning.is_copy):
            _choose(alignment, pool, slot, expected, absences.is_needed)
            expected = _dumped(alignment.records.get(slot), slot, expected)
        if not any(pool.records for pool in alignment.pools):
            break
    _bind_rest(alignment)
    _order_inputs(alignment, network, supplied)


def _replays(
    network: Network, records: dict[Slot, Record], supplied: dict[Slot, Estimate]
) -> Iterator[tuple[Slot, Array | None]]:
    """Each tensor's replay from the records so far. The caller may bind it before going on."""
    values: dict[Slot, Estimate] = {}
    readers = network.readers()
    for layer in network.layers:
        for slot, expected in zip(layer.outputs, _replayed(layer, values, supplied), strict=True):
            yield slot, expected
            if (known := _dumped(records.get(slot), slot, expected)) is not None:
                values[slot] = Estimate(known)
        for slot in filter(None, layer.inputs):
            readers[slot] -= 1
            if not readers[slot]:
                values.pop(slot, None)


def _order_inputs(alignment: Alignment, network: Network, supplied: dict[Slot, Estimate]) -> None:
    """Unnamed inputs of one shape keep their order, unless another fits the layers better."""
    records, groups = alignment.records, defaultdict(list)
    for slot in network.inputs.values():
        if slot in records and not records[slot].name:
            groups[slot.info.shape].append(slot)

    def likeness(choice: dict[Slot, Record]) -> float:
        replays = _replays(network, records | choice, supplied)
        pairs = ((slot, x) for slot, x in replays if slot in records and x is not None)
        scores = (nearest([choice.get(slot, records[slot])], slot, x)[1] for slot, x in pairs)
        return sum(min(max(score, 0), _CLOSE) for score in scores)

    for slots in (group for group in groups.values() if 1 < len(group) <= _MOST_PERMUTED):
        orders = permutations([records[slot] for slot in slots])
        records |= max((dict(zip(slots, order, strict=True)) for order in orders), key=likeness)


def nearest(records: list[Record], slot: Slot | None, expected: Array) -> tuple[Record, float]:
    """The record most like `expected`, and how like it is, in decibels."""
    best = records[0], -math.inf
    for record in records[:_WINDOW]:
        with suppress(Error):
            values = real(read_stored(record).reshape(expected.shape), slot and slot.info)
            metrics = measure(expected, values)
            likeness = 0 if metrics.nan_mismatches else metrics.sqnr
            best = max(best, (record, likeness), key=lambda pair: pair[1])
        if best[1] == math.inf:
            break
    return best


def _choose(
    alignment: Alignment,
    pool: Pool,
    slot: Slot,
    expected: Array | None,
    is_needed: Callable[[Slot], bool],
) -> None:
    if not pool.records or (slot in alignment.records and not pool.meaning.is_copy):
        return
    later = pool.slots[pool.slots.index(slot) + 1 :]
    spare = len(pool.records) - (0 if pool.meaning.is_copy else sum(map(is_needed, later)))
    is_due = is_needed(slot) and not pool.meaning.is_copy
    if expected is None:  # only the order is left to go by
        record, is_taken = pool.records[0], is_due and (spare > 0 or slot.layer.operator is INPUT)
    else:
        record, likeness = nearest(pool.records, slot, expected)
        is_close = likeness >= _CLOSE
        is_taken = (is_close or spare > 0) if is_due else (is_close and spare > 0)
    if is_taken:
        pool.records.remove(record)
        alignment.bind(slot, record, pool.meaning)


def _bind_rest(alignment: Alignment) -> None:
    """A named record that is like none of its layers is a wrong one."""
    for pool in alignment.pools:
        free = [s for s in pool.slots if s not in alignment.records or pool.meaning.is_copy]
        for record in pool.records:
            if free and not pool.meaning.is_anonymous:
                alignment.bind(free.pop(0), record, pool.meaning)
            elif not names.REDUCE_STAGE.fullmatch(record.name):
                alignment.strays.append(record)
    alignment.pools.clear()


def _replayed(
    layer: Layer, values: dict[Slot, Estimate], supplied: dict[Slot, Estimate]
) -> list[Array | None]:
    operation = Operation.of(layer)
    if layer.operator.family and (inputs := operation.gather(values)) is not None:
        with suppress(Error):
            pairs = zip(Replay(operation, inputs).results, layer.output_infos, strict=True)
            return [rounded(result.values, info, DataType.FLOAT32) for result, info in pairs]
    if layer.is_constant:
        return [real(layer.values(), layer.outputs[0].info)]
    return [supplied[slot].values if slot in supplied else None for slot in layer.outputs]


def _dumped(record: Record | None, slot: Slot, otherwise: Array | None) -> Array | None:
    if record and math.prod(record.shape) == slot.info.size:
        with suppress(Error):
            return real(read_stored(record).reshape(slot.info.shape), slot.info)
    return otherwise
