"""How far apart the outputs of two runs are."""

import math

import numpy as np

from armdebug.compare.replay.precision import real
from armdebug.compare.report import Comparison
from armdebug.graph.network import Slot
from armdebug.runtimes.jobs import Finished
from workloads.tensor import Array

#: A share of an output's largest value. Float32 sums in another order stay well below it.
ROUNDING = 1e-5
#: Two runs hold the same fault if they are this much nearer to each other than to the truth.
_NEARER = 10
#: In decibels.
_TWICE = 6


def distance(a: Finished, b: Finished) -> float:
    """The largest difference between their outputs, as a share of that output's largest value."""
    shares = [0.0]
    for slot in (slot for slot in a.job.network.outputs.values() if slot in a.values):
        for x, y in zip(a.values[slot], b.values[slot], strict=True):
            difference, peak = _apart(slot, x, y)
            shares.append(difference / peak if peak else difference)
    return max(shares)


def holds_same_fault(plain: Finished, tapped: Finished, judged: Comparison) -> bool:
    """Whether the outputs of the model as it is are wrong in the way that the tapped ones are."""
    for row in (output.row for output in judged.outputs):
        if row.tensor and row.tensor in plain.values:
            arrays = (run.values[row.tensor][row.inference] for run in (plain, tapped))
            difference, peak = _apart(row.tensor, *arrays)
            if difference > max(ROUNDING * peak, (row.total_error or 0) / _NEARER):
                return False
    return True


def drifts_alike(plain: Comparison, healthy: Comparison) -> bool:
    """Whether the outputs are about as near to the truth as those of a run known to be healthy."""
    pairs = zip(plain.outputs, healthy.outputs, strict=False)
    totals = [(ours.row.total, theirs.row.total) for ours, theirs in pairs]
    return bool(totals) and all(a and b and a.sqnr >= b.sqnr - _TWICE for a, b in totals)


@np.errstate(all="ignore")
def _apart(slot: Slot, a: Array, b: Array) -> tuple[float, float]:
    """The largest difference and the largest finite value, both in real values."""
    if a.shape != b.shape:
        return math.inf, 0
    a, b = (real(array, slot.info).astype(np.float64) for array in (a, b))
    is_finite = np.isfinite(a) & np.isfinite(b)
    if not np.array_equal(a[~is_finite], b[~is_finite], equal_nan=True):
        return math.inf, 0
    a, b = a[is_finite], b[is_finite]
    return float(abs(a - b).max(initial=0)), float(np.maximum(abs(a), abs(b)).max(initial=0))
