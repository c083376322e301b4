"""Quantized tensors that were saved as real values, and tensors of which only the start was."""

import math
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np

from armdebug.dumps.problems import DamagedRecordError
from armdebug.dumps.record import Record
from armdebug.dumps.saved.tensors import Assumption, Saved, UnreadableError, converted
from workloads.tensor import Array, TensorInfo

#: In steps: how far from a whole step six digits can leave a real value of a 16-bit tensor.
_OFF_GRID = 0.2
#: The same for 8 bits, where it also covers six decimals of a scale down to 2.5e-5.
_OFF_GRID_OF_BYTES = 0.02
#: So many tensors, and so many values of each, are read to tell how all of them were saved.
_WITNESSES, _VALUES = 5, 4096


def refuse_beginnings(saved: Saved) -> None:
    """Programs that print tensors often stop after the first few values of each."""
    sizes = [
        (math.prod(record.shape), slot.info.nbytes if record.is_raw else slot.info.size, record)
        for record, slot in saved.known()
    ]
    short = [(held, record) for held, size, record in sizes if held < size]
    most = max((held for held, _ in short), default=0)
    is_cut = all(held == min(size, most) for held, size, _ in sizes)
    if is_cut and len(short) > 1 and all(len(record.shape) == 1 for _, record in short):
        unit = "bytes" if short[0][1].is_raw else "values"
        raise UnreadableError(
            f"it holds only the first {most:,} {unit} of each tensor, and a layer can be judged "
            "only from all of its input: save the tensors whole"
        )


def is_on_grid(values: Array, info: TensorInfo) -> bool:
    """Whether these can be the real values of a quantized tensor."""
    with np.errstate(all="ignore"):
        stored = _stored(values, info)
        reach = _OFF_GRID if info.dtype.numpy.itemsize > 1 else _OFF_GRID_OF_BYTES
        return _is_stored(np.rint(stored), info) and bool(
            abs(stored - np.rint(stored)).max() <= reach
        )


def restore_quantized(saved: Saved) -> None:
    """Floats for a quantized tensor are either its stored integers or its real values."""
    if any(record.guid for record in saved.records):  # a Debug layer prints stored integers
        return
    floats = [
        (record, slot.info)
        for record, slot in saved.known()
        if slot.info.quantization and 0 < slot.info.size == math.prod(record.shape)
        if record.info is None or record.info.dtype.is_float
    ]
    readings = list(islice(filter(None, (_readings(*item) for item in floats)), _WITNESSES))
    as_stored, as_real = (sum(reading[side] for reading in readings) for side in (0, 1))
    if as_real == as_stored == len(readings) > 0:
        raise UnreadableError(
            f"{floats[0][0].name!r} could hold stored integers or real values: "
            f"save quantized tensors in their own type, here {floats[0][1].dtype}"
        )
    if as_real > max(as_stored, len(readings) / 2):
        saved.assumptions.append(Assumption.REAL_VALUES)
        saved.replace({record: _quantized(record, info) for record, info in floats})


def _readings(record: Record, info: TensorInfo) -> tuple[bool, bool] | None:
    """Whether it can hold stored integers, and real values. None if that makes no difference."""
    with suppress(DamagedRecordError):
        values = record.read().astype(np.float32).ravel()
        assert info.quantization
        if info.quantization.axis is None:
            values = values[:: max(values.size // _VALUES, 1)]
        if not np.array_equal(_stored(values, info), values):
            return _is_stored(values, info), is_on_grid(values, info)
    return None


def _is_stored(values: Array, info: TensorInfo) -> bool:
    low, high = info.dtype.limits
    return bool(((values == np.rint(values)) & (values >= low) & (values <= high)).all())


def _stored(values: Array, info: TensorInfo) -> Array:
    """The stored numbers for real values, not yet rounded, in the shape that they came in."""
    assert info.quantization
    scale, offset = info.quantization.arrays(info.rank)
    if info.quantization.axis is None:
        return np.asarray(values / scale.item() + offset.item())
    return np.asarray(values.reshape(info.shape) / scale + offset).reshape(values.shape)


def _quantized(record: Record, info: TensorInfo) -> Record:
    """They stay floats, so that a value which no integer of the type can hold still shows."""
    return converted(record, TensorInfo(record.shape), partial(_rounded, info))


def _rounded(info: TensorInfo, values: Array) -> Array:
    return np.rint(_stored(values.astype(np.float32), info))
