"""Files of raw bytes: one for each tensor, or one for all the outputs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

import numpy as np

from armdebug.dumps.saved.tensors import Assumption, Saved, UnreadableError, converted
from armdebug.dumps.saved.values import is_on_grid
from armdebug.graph.network import Slot
from workloads.tensor import Array, DataType, TensorInfo


def raw_types(size: int, info: TensorInfo) -> list[DataType]:
    """The types in which a tensor may have been saved that take `size` bytes, its own first."""
    types = [info.dtype]
    if info.quantization:
        types.append(DataType.FLOAT32)
    elif info.dtype is DataType.FLOAT32:
        types.append(DataType.FLOAT16)
    return [dtype for dtype in types if dtype.numpy.itemsize * info.size == size]


def type_raw(saved: Saved) -> None:
    """Give each file of bytes the type and the shape of its tensor."""
    changed = {}
    for record, slot in saved.known():
        if not record.is_raw:
            continue
        if not (types := raw_types(record.shape[0], slot.info)):
            raise UnreadableError(
                f"{record.name!r} has {record.shape[0]:,} bytes, but that tensor, "
                f"{slot.info}, takes {slot.info.nbytes:,}"
            )
        is_half = types[0] is DataType.FLOAT16 and slot.info.dtype is not DataType.FLOAT16
        saved.assumptions.append(Assumption.RAW_FLOAT16 if is_half else Assumption.RAW_BYTES)
        # It stays flat, as bytes do not tell their layout.
        info = TensorInfo((slot.info.size,), types[0])
        changed[record] = converted(record, info, partial(_viewed, types[0]))
    saved.replace(changed)


def split_joined(saved: Saved) -> None:
    """Files that are named after no tensor hold the outputs in turn, once for each inference."""
    network, records = saved.network, saved.records
    is_named = any(record.name in network.outputs for record in records)
    if is_named or not (saved.dump.outputs_only and all(record.is_raw for record in records)):
        return
    outputs, files = saved.output_lists[0], len(records)
    turns = zip(records, outputs * (files // len(outputs)), strict=False)
    if not files % len(outputs) and all(raw_types(r.shape[0], s.info) for r, s in turns):
        parts = [(record, outputs[n % len(outputs)]) for n, record in enumerate(records)]
        # Four inferences of bytes are as long as one of floats.
        if files > 1 or records[0].shape[0] == outputs[0].info.nbytes:
            saved.records = [
                saved.renamed(r, s, n // len(outputs)) for n, (r, s) in enumerate(parts)
            ]
            return
    content = np.concatenate([record.read() for record in records])
    slots, sizes = _joined_reading(content, saved.output_lists)
    saved.assumptions.append(Assumption.JOINED_OUTPUTS)
    saved.records = []
    for inference, row in enumerate(content.reshape(-1, sum(sizes))):
        for slot, piece in zip(slots, np.split(row, list(accumulate(sizes))), strict=False):
            record = replace(records[0], shape=piece.shape, info=None, read=piece.copy)
            saved.records.append(saved.renamed(record, slot, inference))


def _joined_reading(
    content: Array, output_lists: Sequence[Sequence[Slot]]
) -> tuple[Sequence[Slot], list[int]]:
    """The tensors in the bytes, and the size of each. Real values show by lying on their grid."""
    readings = []
    for slots in output_lists:
        as_stored = [slot.info.nbytes for slot in slots]
        as_real = [4 * s.info.size if s.info.quantization else s.info.nbytes for s in slots]
        if as_real != as_stored and _holds_real_values(content, slots, as_real):
            readings.append((slots, as_real))
        elif content.size and sum(as_stored) and not content.size % sum(as_stored):
            readings.append((slots, as_stored))
    once = [reading for reading in readings if sum(reading[1]) == content.size]
    if once or readings:
        return (once or readings)[-1]
    size = sum(slot.info.nbytes for slot in output_lists[0])
    raise UnreadableError(f"it has {content.size:,} bytes, but the model's outputs take {size:,}")


def _holds_real_values(content: Array, slots: Sequence[Slot], sizes: list[int]) -> bool:
    if not content.any() or content.size % sum(sizes):
        return False
    pieces = zip(slots, np.split(content, list(accumulate(sizes))), strict=False)
    quantized = ((s, _viewed(DataType.FLOAT32, x)) for s, x in pieces if s.info.quantization)
    return all(is_on_grid(values, slot.info) for slot, values in quantized)


def _viewed(dtype: DataType, content: Array) -> Array:
    return np.frombuffer(content.tobytes(), dtype.numpy)
