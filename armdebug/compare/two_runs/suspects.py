"""Naming a layer from total errors alone, which takes evidence that drift cannot give."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from armdebug.compare.report import LayerReport, Metrics, Status

#: Each of two correct kernels is under 1.5 steps from the exact result, so they differ by less.
_STEPS_FROM_EQUAL = 3
#: In decibels. Float16 sums, the coarsest correct kernels, are 50 or more from float32 ones.
_FAR = 30
#: In decibels. Tensors this close have had float32's rounding at most, which is near 130.
_CLOSE = 80
#: One step in an input moves few outputs by this many, so it takes a quarter of them.
_STEPS_FROM_CLOSE, _SHARE = 8, 1 / 4


def first_suspect(rows: Sequence[LayerReport]) -> LayerReport | None:
    """`rows` are in order of execution, each with the layers that feed it among those before."""
    for _, group in groupby(rows, key=lambda row: row.inference):
        earlier: list[LayerReport] = []
        for row in group:
            if _is_broken(row) or (row.status is Status.DIFFERENT and _is_sudden(row, earlier)):
                return row
            if row.status is not Status.IDENTICAL:
                earlier.append(row)
    return None


def _is_broken(row: LayerReport) -> bool:
    """No rounding changes a shape, or makes NaN in one run alone."""
    if row.status is not Status.DIFFERENT:
        return False
    total = row.total
    return not total or bool(total.nan_mismatches or total.inf_mismatches)


def _is_sudden(row: LayerReport, earlier: Sequence[LayerReport]) -> bool:
    """Whether a large difference comes out of none, or next to none. `earlier` all differ."""
    assert row.total and row.read_expected and row.read_actual
    if row.is_constant:  # it has no inputs
        earlier = ()
    if not earlier and row.total.steps is not None:
        return row.total.steps >= _STEPS_FROM_EQUAL or row.total.steps == 1  # all one way: a bias
    if not earlier:
        return row.total.sqnr < _FAR or _is_far_somewhere(row.total)
    totals = [other.total for other in earlier if other.total]
    if any(other.status is not Status.ROUNDING for other in earlier):
        return False
    expected = row.read_expected()
    if row.total.steps is None:
        is_whole = bool((expected == np.rint(expected)).all())  # a Floor or an index can jump
        least = min((total.sqnr for total in totals), default=math.inf)
        return least >= _CLOSE and row.total.sqnr < _FAR and not is_whole
    step = row.total.max_abs_error / row.total.steps
    far = int(np.count_nonzero(np.abs(row.read_actual() - expected) >= _STEPS_FROM_CLOSE * step))
    # A steep function turns each step into many, but only in the elements that were off.
    return far > max(_SHARE * expected.size, *(total.mismatches for total in totals[-2:]))


def _is_far_somewhere(total: Metrics) -> bool:
    return total.relative_error > 10 ** (-_FAR / 20)
