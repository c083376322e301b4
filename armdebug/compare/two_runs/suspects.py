"""Naming a layer from total errors alone, which takes evidence that drift cannot give."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from armdebug.compare.align.pairs import Pair
from armdebug.compare.findings import Advice, OnlyIn, Remark
from armdebug.compare.report import Fault, LayerReport, Metrics, Status
from armdebug.compare.two_runs.bare_pair import where_apart
from armdebug.runtimes.dialect import Absence

#: Each of two correct kernels is under 1.5 steps from the exact result, so they differ by less.
_STEPS_FROM_EQUAL = 3
#: In decibels. Float16 sums, the coarsest correct kernels, are 50 or more from float32 ones.
_FAR = 30
#: In decibels. Tensors this close have had float32's rounding at most, which is near 130.
_CLOSE = 80
#: One step in an input moves few outputs by this many, so it takes a quarter of them.
_STEPS_FROM_CLOSE, _SHARE = 8, 1 / 4


def find_suspect(rows: Sequence[LayerReport], differing: dict[LayerReport, Pair]) -> Fault | None:
    """`rows` are in order of execution. `differing` has the records of those that differ."""
    remarks = {finding for row in rows for finding in row.findings}
    if remarks & {Remark.REAL_VALUES, Remark.LOOKS_QUANTIZED}:  # quantization can give any error
        return None
    for _, group in groupby(rows, key=lambda row: row.inference):
        before: list[LayerReport] = []
        unequal: list[LayerReport] = []
        for row in group:
            if row in differing and _stands_out(row, differing[row], before, unequal):
                return _fault(row, differing[row], before)
            before.append(row)
            if row.status.is_compared and row.status is not Status.IDENTICAL:
                unequal.append(row)
    return None


def _stands_out(
    row: LayerReport, pair: Pair, before: Sequence[LayerReport], unequal: Sequence[LayerReport]
) -> bool:
    if not row.total:  # no rounding changes a shape
        return True
    if row.is_constant:  # it has no inputs
        return _is_sudden(row, ())
    return _is_sudden(row, unequal) and _inputs_were_compared(row, pair, before)


def _is_sudden(row: LayerReport, earlier: Sequence[LayerReport]) -> bool:
    """Whether a large difference comes out of none, or next to none. `earlier` all differ."""
    assert row.total and row.read_expected and row.read_actual
    if row.total.nan_mismatches or row.total.inf_mismatches:
        return True
    if not earlier and row.total.steps is not None:
        return row.total.steps >= _STEPS_FROM_EQUAL or row.total.steps == 1  # all one way: a bias
    if not earlier:
        return row.total.sqnr < _FAR or _is_far_somewhere(row.total)
    if any(other.status is not Status.ROUNDING for other in reversed(earlier)):
        return False
    totals = [other.total for other in earlier if other.total]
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


def _inputs_were_compared(row: LayerReport, pair: Pair, before: Sequence[LayerReport]) -> bool:
    """Else its difference may have built up in layers that a dump lacks."""
    layers = [other for other in before if not other.is_constant]
    if any(map(_is_gap, layers)):
        return False
    if row.inputs:
        return {name for name, _ in row.inputs} <= {other.name for other in before}
    # Debug layers print every tensor. Arrays that someone saved may be the ends of a run alone.
    is_text = not all(record.exact for record in pair.records)
    return any(other.status.is_compared and (is_text or not other.is_input) for other in layers)


def _is_gap(row: LayerReport) -> bool:
    """Whether one dump lacks a tensor that its run did compute."""
    reasons = [finding for finding in row.findings if not isinstance(finding, OnlyIn)]
    is_lost = not reasons or reasons[0] in (Absence.DAMAGED, Absence.LEFT_OUT)
    return row.status is Status.MISSING and is_lost


def _fault(row: LayerReport, pair: Pair, before: Sequence[LayerReport]) -> Fault:
    name, operator = pair.name.base, pair.name.activates
    is_apart = any(other.name == operator and other.status.is_compared for other in before)
    if name == pair.name.layer and operator and not is_apart:
        name = operator  # one side fused it with its activation
    where = where_apart(row, pair)
    return Fault(
        name,
        row.slot,
        row.inference,
        diagnosis=None,
        pattern=where,
        span=(),
        row=row,
        index=where.index,
        certain=False,
        remedy=Advice.GIVE_MODEL,
        inferences=(row.inference,),
    )
