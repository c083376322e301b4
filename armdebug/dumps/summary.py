"""What the values of a tensor amount to, taken from the data: its `min` and `max` hide NaN."""

from dataclasses import dataclass

import numpy as np

from armdebug.dumps.problems import DamagedRecordError, Problem
from armdebug.dumps.record import Record
from workloads.tensor import Array


@dataclass(frozen=True, slots=True)
class Summary:
    #: Of the finite values: None if there are none.
    low: float | None
    high: float | None
    nans: int = 0
    infinities: int = 0


def as_numbers(values: Array) -> Array:
    """The same values in a type that NumPy does fast arithmetic on."""
    if values.dtype.kind in "fV" and values.dtype.itemsize == 2:
        return values.astype(np.float32)
    return values.view(np.uint8) if values.dtype == bool else values


def summarize(values: Array) -> Summary:
    values = as_numbers(values)
    if values.size == 0:
        return Summary(None, None)
    low, high = values.min().item(), values.max().item()
    if np.isfinite(low) and np.isfinite(high):
        return Summary(low, high)
    finite, nans = summarize(values[np.isfinite(values)]), int(np.isnan(values).sum())
    return Summary(finite.low, finite.high, nans, int(np.isinf(values).sum()))


def summarize_record(record: Record) -> Summary | Problem:
    try:
        return summarize(record.read())
    except DamagedRecordError as error:
        return error.problem
