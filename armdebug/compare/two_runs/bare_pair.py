"""Two records of one tensor, compared with no model to say what they hold."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from armdebug.compare.align.pairs import Pair
from armdebug.compare.explain.patterns import locate
from armdebug.compare.explain.where import Where, WrongShape
from armdebug.compare.findings import (
    OtherShapes,
    Remark,
)
from armdebug.compare.replay.estimate import Estimate
from armdebug.compare.replay.judgement import Judgement
from armdebug.compare.replay.precision import is_printed, is_whole, read_stored, real, step_of
from armdebug.compare.report import LayerReport, Metrics, Status
from armdebug.compare.rows import grade, has_nan
from armdebug.compare.two_runs.difference import (
    beyond_rounding,
    difference,
    judge_alike,
    looks_quantized,
    tolerance_of,
)
from armdebug.dumps.record import Record
from workloads.ops.window import DataLayout
from workloads.tensor import Array, Shape, TensorInfo

#: Two roundings of one value differ in few elements, and both ways. If more than this share and
#: this many all differ one way, one kernel is biased. Truncation moves half of them.
_BIASED_SHARE, _BIASED_COUNT = 0.3, 16


@dataclass(frozen=True)
class _Tensors:
    expected: Estimate
    actual: Estimate
    step: Array | None
    #: Whether the two are stored differently, as a quantized run and a float one are.
    is_mixed: bool


def compare_pair(row: LayerReport, pair: Pair) -> tuple[Array, Array] | None:
    """Grade the row, and give the real values of both sides unless their shapes differ."""
    a, b = pair.records
    if not _is_same_shape(a.shape, b.shape):
        row.findings = (OtherShapes((a.shape, b.shape)),)
        grade(row, Judgement(Status.DIFFERENT, None, math.inf, 0.0), None)
        return None
    tensors = _read(pair)
    total = difference(tensors.expected, tensors.actual, tensors.step)
    row.has_nan = has_nan(tensors.actual.values)
    row.read_expected, row.read_actual = (partial(_values, pair, side) for side in (0, 1))
    judgement = _judged(row, pair, tensors, total)
    grade(row, judgement, judgement.metrics)
    return tensors.expected.values, tensors.actual.values


def _judged(row: LayerReport, pair: Pair, tensors: _Tensors, total: Metrics) -> Judgement:
    a, b = pair.records
    tolerance = 0.0 if tensors.step is None else float(tensors.step.max())
    if not total.mismatches:
        return judge_alike(row, (a, b), total, tolerance)
    if tensors.step is None:
        ratios = beyond_rounding(tensors.expected.values, tensors.actual.values, None)
        is_rounding, tolerance = ratios.max() <= 1, tolerance_of(total.max_abs_error, ratios)
    else:
        is_rounding = _is_within_a_step(tensors, total)
    if tensors.is_mixed:
        row.findings, total = (Remark.REAL_VALUES,), replace(total, steps=None)
    elif pair.is_input:
        is_rounding = False
    elif _is_bytes(tensors):
        row.findings = (Remark.LOOKS_QUANTIZED,)
    status = Status.ROUNDING if is_rounding else Status.DIFFERENT
    return Judgement(status, total, total.max_abs_error, tolerance)


def _is_same_shape(a: Shape, b: Shape) -> bool:
    """Axes of size 1 do not count, and an output file's text has no shape at all."""
    sizes = [[size for size in shape if size != 1] for shape in (a, b)]
    return math.prod(a) == math.prod(b) and (sizes[0] == sizes[1] or min(len(a), len(b)) <= 1)


def _is_bytes(tensors: _Tensors) -> bool:
    """Whether one side is text of quantized numbers, and the other has fractions."""
    sides = tensors.expected, tensors.actual
    whole = [side for side in sides if is_whole(side.values)]
    return len(whole) == 1 and whole[0].printed and looks_quantized(*[whole[0].values] * 2)


def _is_within_a_step(tensors: _Tensors, total: Metrics) -> bool:
    if (total.steps or 0) > 1 or total.nan_mismatches or total.inf_mismatches:
        return False
    if tensors.is_mixed or total.mismatches <= max(_BIASED_COUNT, _BIASED_SHARE * total.size):
        return True
    higher = int(np.count_nonzero(tensors.actual.values > tensors.expected.values))
    return 0 < higher < total.mismatches


def _read(pair: Pair) -> _Tensors:
    a, b = pair.records
    stored = [read_stored(record).reshape(a.shape) for record in (a, b)]
    infos = [_info(a, b, stored[0]), _info(b, a, stored[1])]
    expected, actual = (
        Estimate(real(values, info), is_printed(record, info), slack=record.slack)
        for values, info, record in zip(stored, infos, (a, b), strict=True)
    )
    steps = [step for step in map(step_of, infos) if step is not None]
    step = max(steps, key=np.max, default=None)
    if infos == [None, None] and looks_quantized(*stored):
        step = np.ones(1, np.float32)
    quantizations = {info and info.quantization for info in infos}
    return _Tensors(expected, actual, step, len(quantizations) > 1)


def _info(record: Record, other: Record, values: Array) -> TensorInfo | None:
    """Text, or a bare array, takes the other side's quantization if its values can be of it."""
    info, lent = record.info, other.info
    is_bare = info is None or (record.origin is None and lent and info.dtype is lent.dtype)
    if is_bare and not (info and info.quantization) and lent and lent.quantization:
        info = lent if is_whole(values) else info
    elif info is None and lent and (lent.dtype.is_float or is_whole(values)):
        info = TensorInfo(lent.shape) if lent.dtype.is_float else lent
    return info and (info if info.shape == values.shape else info.with_shape(values.shape))


def _values(pair: Pair, side: int) -> Array:
    tensors = _read(pair)
    return (tensors.expected, tensors.actual)[side].values


def where_apart(row: LayerReport, pair: Pair) -> Where:
    if not row.total:
        return WrongShape(pair.records[1].shape, pair.records[0].shape)
    tensors = _read(pair)
    expected, actual = tensors.expected.values, tensors.actual.values
    wrong = beyond_rounding(expected, actual, tensors.step) > 1
    wrong = wrong if wrong.any() else np.asarray(expected != actual)
    info = row.info and replace(row.info, shape=row.shape)
    return replace(locate(wrong, expected, actual, info, DataLayout.NHWC), is_certain=False)
