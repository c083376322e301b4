"""Two records of one tensor, compared with no model: at the precision that both of them have."""

from dataclasses import replace

import numpy as np

from armdebug.compare.findings import Finding, OtherInferenceCount, Remark
from armdebug.compare.metrics import measure, no_error
from armdebug.compare.replay.estimate import Estimate
from armdebug.compare.replay.judgement import Judgement
from armdebug.compare.replay.precision import (
    alike,
    fits_float16,
    is_text_of,
    is_whole,
    piecewise,
    signs_of_float16,
)
from armdebug.compare.report import LayerReport, Metrics, Status
from armdebug.dumps.dump import Dump
from armdebug.dumps.record import Record, checksum
from workloads.tensor import Array

#: What a float may be off by, as a share of its own size and the tensor's usual one. A sum of
#: n terms is off by about 2 sqrt(n) roundings: these suit a million in float32, 4,096 in float16.
_FLOAT32_SHARE, _FLOAT16_SHARE = 2.0**-13, 2.0**-4
_SAMPLE = 4096
#: Whole numbers of unknown type are taken for quantized ones if there are this many, over a range
#: as wide. Fewer may be counts or indices, which must be equal.
_FEWEST_STEPS = 16


def paired_inferences(
    a: Dump, b: Dump
) -> tuple[list[tuple[int | None, int | None]], list[Finding]]:
    """Which inference goes with which, and a doubt if some have no partner."""
    counts = [max(dump.inferences, 1) for dump in (a, b)]
    most, short = max(counts), (a, b)[counts[1] < counts[0]]
    # A folder with a file for each name holds only the last inference.
    start = most - 1 if short.one_per_name and min(counts) == 1 else 0
    sides = [
        [n if count == most else n - start if 0 <= n - start < count else None for n in range(most)]
        for count in counts
    ]
    pairs = list(zip(*sides, strict=True))
    if min(counts) < most and not start:
        return pairs, [OtherInferenceCount((a.path, b.path), (counts[0], counts[1]))]
    return pairs, []


def difference(a: Estimate, b: Estimate, step: Array | None) -> Metrics:
    """B against A. Where only one of them is text, the other counts as equal if it prints so."""
    b = replace(b, values=b.nearest_to(a.values))
    a = replace(a, values=a.nearest_to(b.values))
    expected, actual = a.values, b.values
    if np.array_equal(expected, actual):
        return no_error(expected.size, step)
    if a.printed != b.printed:
        expected, actual = (expected, _snapped(b, a)) if b.printed else (_snapped(a, b), actual)
    return measure(expected, actual, step)


def judge_alike(
    row: LayerReport, records: tuple[Record, Record], total: Metrics, tolerance: float
) -> Judgement:
    """For two tensors of which no element differs. Their checksums may show that digits do."""
    if not _checksums_differ(*records):
        return Judgement(Status.IDENTICAL, total, 0.0, tolerance)
    row.findings += (Remark.BEYOND_DIGITS,)
    return Judgement(Status.ROUNDING, total, 0.0, tolerance)


def beyond_rounding(expected: Array, actual: Array, step: Array | None) -> Array:
    """Each element's error over what one layer's rounding could give. Above 1, it is more."""
    if step is None and expected.dtype.kind != "f" and actual.dtype.kind != "f":
        return np.where(expected == actual, np.float32(0), np.float32(np.inf))
    share, least = _float_tolerance(expected, actual) if step is None else (0, step.max() * 1.001)

    def ratios(expected: Array, actual: Array) -> Array:
        errors = np.abs(np.subtract(actual, expected, dtype=np.float64))
        ratios = np.nan_to_num(
            errors / (np.abs(expected, dtype=np.float64) * share + least), nan=np.inf
        )
        return np.where(alike(expected, actual), 0, ratios).astype(np.float32)

    return piecewise(ratios, expected, actual)


def tolerance_of(error: float, ratios: Array) -> float:
    """How large the error could be, in this pattern, and still be rounding."""
    ratio = float(ratios.max())
    return error / ratio if ratio else error


def looks_quantized(expected: Array, actual: Array) -> bool:
    """For text, which does not say."""
    if expected.size < _FEWEST_STEPS or not (is_whole(expected) and is_whole(actual)):
        return False
    low, high = float(expected.min()), float(expected.max())
    return low >= -(2**15) and high < 2**15 and (high - low >= _FEWEST_STEPS or abs(low) > 100)


def _float_tolerance(expected: Array, actual: Array) -> tuple[float, float]:
    """A share of each value, and that share of the usual value, which no outlier sways."""
    sample = np.abs(expected.flat[:: max(expected.size // _SAMPLE, 1) | 1], dtype=np.float64)
    sample = sample[(sample > 0) & (sample < np.inf)]
    is_half = any(
        x.dtype == np.float32 and fits_float16(x) and signs_of_float16(x) and x.size > 1
        for x in (expected, actual)
    )
    share = _FLOAT16_SHARE if is_half else _FLOAT32_SHARE
    return share, share * float(np.median(sample)) if sample.size else 0.0


def _snapped(printed: Estimate, exact: Estimate) -> Array:
    """The printed values, with the exact ones in place of those that are their text."""
    return np.where(
        piecewise(is_text_of, exact.values, printed.values), exact.values, printed.values
    )


def _checksums_differ(a: Record, b: Record) -> bool:
    if (a.exact and b.exact) or not (a.info and b.info and a.info.dtype is b.info.dtype):
        return False
    sums = {checksum(record.read()) if record.exact else record.checksum for record in (a, b)}
    return None not in sums and len(sums) > 1
