"""`diff` with no model. It sees only total errors, so it can suspect a layer but not blame it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from armdebug.compare.align.pairs import Pair, Side, pair_up
from armdebug.compare.explain.patterns import locate
from armdebug.compare.explain.where import Where, WrongShape
from armdebug.compare.findings import (
    Advice,
    Damaged,
    Finding,
    LacksLayers,
    OnlyIn,
    OtherShapes,
    Remark,
)
from armdebug.compare.replay.estimate import Estimate
from armdebug.compare.replay.judgement import Judgement
from armdebug.compare.replay.precision import is_printed, is_whole, read_stored, real, step_of
from armdebug.compare.report import Comparison, Fault, LayerReport, Metrics, Output, Status, Verdict
from armdebug.compare.rows import grade, has_nan, output_of, verdict_without_fault
from armdebug.compare.sources import Progress
from armdebug.compare.two_runs.difference import (
    beyond_rounding,
    difference,
    judge_alike,
    looks_quantized,
    paired_inferences,
    tolerance_of,
)
from armdebug.compare.two_runs.suspects import first_suspect
from armdebug.dumps.dump import Dump
from armdebug.dumps.problems import DamagedRecordError, DumpError
from armdebug.dumps.record import Record
from armdebug.graph.network import CONSTANT
from armdebug.runtimes.dialect import Absence, Dialect, Role
from armdebug.runtimes.dialects import dialect_of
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


def diff_by_names(
    a: Dump, b: Dump, globs: Sequence[str], findings: list[Finding], progress: Progress
) -> Comparison:
    findings += map(Damaged, (*a.problems, *b.problems))
    dialects = {a: dialect_of(a), b: dialect_of(b)}
    pairs = _paired_rows(a, b, dialects, globs, findings)
    both = [(row, pair) for row, pair in pairs.items() if pair.a and pair.b]
    for row, pair in progress(both, lambda item: math.prod(item[0].shape)):
        try:
            _compare(row, pair)
        except DamagedRecordError as error:
            findings.append(Damaged(error.problem))
            row.findings = (Absence.DAMAGED,)
    rows = [*pairs, *_lost_rows(dialects, list(pairs))]
    findings += dict.fromkeys(x for row in rows for x in row.findings if isinstance(x, Remark))
    compared = [row for row, _ in both if row.status.is_compared]
    differing = [row for row in compared if row.status is Status.DIFFERENT]
    inputs = [row for row in differing if pairs[row].is_input]
    is_empty = not differing and all(pairs[row].is_input or row.is_constant for row in compared)
    suspect = None
    if inputs:
        verdict = Verdict.INPUTS_DIFFER
    elif differing:
        verdict, suspect = Verdict.DIFFERENT, _suspect(compared, pairs)
    else:
        verdict = Verdict.INCONCLUSIVE if is_empty else verdict_without_fault(rows, findings)
    return Comparison(
        command="diff",
        verdict=verdict,
        sources=(str(a.path), str(b.path)),
        layers=rows,
        faults=[suspect] if suspect else [],
        culprit=suspect,
        outputs=_outputs(compared, a.outputs_only or b.outputs_only),
        differing_inputs=inputs,
        findings=findings,
        has_model=False,
        is_empty=is_empty,
    )


def _paired_rows(
    a: Dump, b: Dump, dialects: dict[Dump, Dialect], globs: Sequence[str], findings: list[Finding]
) -> dict[LayerReport, Pair]:
    """A row for each tensor of either dump. What one lacks for no good reason is a doubt."""
    inferences, doubts = paired_inferences(a, b)
    pairs: dict[LayerReport, Pair] = {}
    lacking: dict[Dump, list[str]] = {a: [], b: []}
    for number, sides in enumerate(zip(*_by_inference((a, b), inferences), strict=True)):
        for pair in pair_up(Side(a, dialects[a], sides[0]), Side(b, dialects[b], sides[1]), globs):
            pairs[row := _row_of(pair, number)] = pair
            if len(pair.records) == 1:
                holder, other = (a, b) if pair.a else (b, a)
                excuse = pair.excuse
                row.findings = (OnlyIn(holder.path), excuse) if excuse else (OnlyIn(holder.path),)
                grade(row, None, None)
                if excuse is None and all(sides):
                    lacking[other].append(row.name)
                if pair.name.moved:
                    findings.append(Remark.TRANSPOSE_MOVED)
    shared = sum(len(pair.records) == 2 for pair in pairs.values())
    if min(map(len, lacking.values())) > shared > 0:
        reason = f"they share only {shared} of {len(pairs)} tensors"
        raise DumpError(f"{a.path} and {b.path} are dumps of different models: {reason}")
    findings += doubts
    findings += [LacksLayers(dump.path, tuple(lost)) for dump, lost in lacking.items() if lost]
    return pairs


def _by_inference(
    dumps: tuple[Dump, Dump], inferences: list[tuple[int | None, int | None]]
) -> list[list[list[Record]]]:
    sides = []
    for side, dump in enumerate(dumps):
        records: defaultdict[int | None, list[Record]] = defaultdict(list)
        for record in dump:
            records[record.inference].append(record)
        sides.append([records[numbers[side]] for numbers in inferences])
    return sides


def _lost_rows(dialects: dict[Dump, Dialect], rows: list[LayerReport]) -> list[LayerReport]:
    """A record that is cut counts, even if the other dump has none like it."""
    cut = [(p, dialect) for dump, dialect in dialects.items() for p in dump.problems]
    held = {(row.name, row.slot, row.inference) for row in rows} if cut else set()
    lost = ((dialect.parse(p.name).layer, p.slot, p.inference) for p, dialect in cut if p.name)
    return [
        LayerReport(*place, Status.MISSING, (), findings=(Absence.DAMAGED,))
        for place in dict.fromkeys(lost)
        if place not in held
    ]


def _row_of(pair: Pair, inference: int) -> LayerReport:
    record, name = pair.records[0], pair.name.layer
    origin = next((r.origin for r in pair.records if r.origin), None)
    return LayerReport(
        name=name,
        slot=record.slot,
        inference=inference,
        status=Status.MISSING,
        shape=record.shape,
        info=next((r.info for r in pair.records if r.info), None),
        dumped_as=next((r.name for r in pair.records if r.name != name), None),
        operator=origin.operator if origin else "",
        base=pair.name.base if pair.name.base != name else None,
        is_constant=origin.operator == CONSTANT.name if origin else pair.name.role is Role.CONSTANT,
        inputs=pair.sources,
    )


def _compare(row: LayerReport, pair: Pair) -> None:
    a, b = pair.records
    if not _is_same_shape(a.shape, b.shape):
        row.findings = (OtherShapes((a.shape, b.shape)),)
        grade(row, Judgement(Status.DIFFERENT, None, math.inf, 0.0), None)
        return
    tensors = _read(pair)
    total = difference(tensors.expected, tensors.actual, tensors.step)
    row.has_nan = has_nan(tensors.actual.values)
    row.read_expected, row.read_actual = (partial(_values, pair, side) for side in (0, 1))
    tolerance = 0.0 if tensors.step is None else float(tensors.step.max())
    if not total.mismatches:
        grade(row, judge_alike(row, (a, b), total, tolerance), total)
        return
    if tensors.step is None:
        ratios = beyond_rounding(tensors.expected.values, tensors.actual.values, None)
        is_rounding, tolerance = ratios.max() <= 1, tolerance_of(total.max_abs_error, ratios)
    else:
        is_rounding = _is_within_a_step(tensors, total)
    if tensors.is_mixed:
        row.findings = (Remark.REAL_VALUES,)
    elif pair.is_input:
        is_rounding = False
    elif _is_bytes(tensors):
        row.findings = (Remark.LOOKS_QUANTIZED,)
    status = Status.ROUNDING if is_rounding else Status.DIFFERENT
    grade(row, Judgement(status, total, total.max_abs_error, tolerance), total)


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


def _outputs(compared: Sequence[LayerReport], are_all: bool) -> list[Output]:
    """With no model to say which they are: the last tensor of each inference."""
    last = {row.inference: row for row in compared}
    return [
        output_of(row, row.read_expected(), row.read_actual())
        for row in (compared if are_all else last.values())
        if row.read_expected and row.read_actual
    ]


def _suspect(compared: Sequence[LayerReport], pairs: dict[LayerReport, Pair]) -> Fault | None:
    if any(
        Remark.REAL_VALUES in r.findings or Remark.LOOKS_QUANTIZED in r.findings for r in compared
    ):
        return None
    row = first_suspect(compared)
    if row is None or (row.total and not _inputs_were_compared(row, pairs)):
        return None
    pair = pairs[row]
    where: Where
    if row.total:
        tensors = _read(pair)
        expected, actual = tensors.expected.values, tensors.actual.values
        wrong = beyond_rounding(expected, actual, tensors.step) > 1
        wrong = wrong if wrong.any() else np.asarray(expected != actual)
        info = row.info and replace(row.info, shape=row.shape)
        where = replace(locate(wrong, expected, actual, info, DataLayout.NHWC), is_certain=False)
    else:
        where = WrongShape(pair.records[1].shape, pair.records[0].shape)
    name, operator = pair.name.base, pair.name.activates
    if name == pair.name.layer and operator and all(other.name != operator for other in compared):
        name = operator  # one side fused it with its activation
    return Fault(
        *(name, row.slot, row.inference, None, where, (), row, where.index),
        certain=False,
        remedy=Advice.GIVE_MODEL,
        inferences=(row.inference,),
    )


def _inputs_were_compared(row: LayerReport, pairs: dict[LayerReport, Pair]) -> bool:
    """Else its difference may have built up in layers that a dump lacks."""
    if row.is_constant:
        return True
    rows = [other for other in pairs if other.inference == row.inference]
    before = [other for other in rows[: rows.index(row)] if not other.is_constant]
    if any(_is_gap(other) for other in before):
        return False
    if row.inputs:
        return {name for name, _ in row.inputs} <= {other.name for other in rows}
    # Debug layers print every tensor. Arrays that someone saved may be the ends of a run alone.
    is_text = not all(record.exact for record in pairs[row].records)
    return any(
        other.status.is_compared and (is_text or not pairs[other].is_input) for other in before
    )


def _is_gap(row: LayerReport) -> bool:
    """Whether one dump lacks a tensor that its run did compute."""
    reasons = [finding for finding in row.findings if not isinstance(finding, OnlyIn)]
    is_lost = not reasons or reasons[0] in (Absence.DAMAGED, Absence.LEFT_OUT)
    return row.status is Status.MISSING and is_lost
