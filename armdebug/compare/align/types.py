"""What types a run used, as far as its first few tensors tell. Text does not say."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from armdebug.compare.replay.precision import fits_float16, is_whole, read_stored, signs_of_float16
from armdebug.dumps.dump import Dump
from armdebug.dumps.problems import DamagedRecordError
from armdebug.dumps.record import Record
from armdebug.graph.index import NetworkIndex
from armdebug.graph.network import INPUT, Slot
from workloads.ops import Kind
from workloads.tensor import Array, DataType, Domain

#: So many tensors are read: the fewest of which a majority outvotes one faulty layer.
SAMPLED = 3
#: More float sums than this are not all whole numbers within a byte's range by chance.
FEW_SUMS = 8
#: Cancellation clears the last bits of a float16 sum, so this many are searched for a set one.
LAST_BITS = 6


def slot_of_other_type(records: dict[Slot, Record], index: NetworkIndex) -> Slot | None:
    """A tensor that shows a quantized run of a float model, or the reverse."""
    samples = _samples(records, (slot for slot in index.slots if not slot.layer.is_constant))
    wrong = [slot for slot, values in samples if _is_other_type(slot, records[slot], values)]
    is_input = any(slot.layer.operator is INPUT for slot in wrong)
    return wrong[0] if is_input or 2 * len(wrong) > len(samples) > 1 else None


def looks_like_float16(records: dict[Slot, Record], index: NetworkIndex, dump: Dump) -> bool:
    """Whether the values of a float32 model's run are those of float16."""
    results = [
        s for s in index.slots if s.layer.operator.family and s.info.dtype is DataType.FLOAT32
    ]
    # What a layer only moves may be an input that happens to be made of float16 values.
    results.sort(key=lambda slot: slot.layer.operator.kind is Kind.MOVE)
    floats: list[Array] = []
    sums: list[Array] = []
    for slot, values in _samples(records, results):
        if not fits_float16(values):
            return False
        # The few values of one inference may all be round numbers, so later ones count too.
        arrays = [values, *_later_inferences(dump, records[slot])]
        floats += arrays
        if slot.layer.operator.kind is Kind.SUM:
            sums += arrays
    if not all(map(fits_float16, floats)):
        return False
    if any(map(signs_of_float16, floats)):
        return True
    # In float32, only round inputs give round sums.
    inputs = [values for _, values in _samples(records, index.network.inputs.values())]
    has_signs = any(signs_of_float16(values, LAST_BITS) for values in sums)
    return has_signs and sum(x.size for x in sums) > 1 and not any(map(fits_float16, inputs))


def _samples(records: dict[Slot, Record], slots: Iterable[Slot]) -> list[tuple[Slot, Array]]:
    """The first few of these tensors that the dump holds, with their stored values."""

    def readable() -> Iterator[tuple[Slot, Array]]:
        for slot in filter(records.__contains__, slots):
            with suppress(DamagedRecordError):
                yield slot, read_stored(records[slot])

    return list(islice(readable(), SAMPLED))


def _later_inferences(dump: Dump, record: Record) -> Iterator[Array]:
    for other in dump.named(record.name)[1:SAMPLED]:
        if other.shape == record.shape:
            with suppress(DamagedRecordError):
                yield read_stored(other)


def _is_other_type(slot: Slot, record: Record, values: Array) -> bool:
    info = slot.info
    if record.info and record.origin:
        return record.info.dtype is not info.dtype and not (
            record.info.dtype.is_float and info.dtype.is_float
        )
    if info.domain is Domain.FLOAT:
        if slot.layer.operator.kind is not Kind.SUM:
            return False
        weights = (s.layer.values() for s in slot.layer.inputs if s and s.layer.is_constant)
        is_bytes = values.size > FEW_SUMS and -128 <= values.min() < values.max() <= 255
        return bool(is_bytes and is_whole(values) and not all(map(is_whole, weights)))
    if info.domain is not Domain.QUANTIZED or not values.size:
        return False
    low, high = info.dtype.limits
    return not (is_whole(values) and low <= values.min() and values.max() <= high)
