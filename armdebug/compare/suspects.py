"""`diff` with no model. It sees only total errors, so it can suspect a layer but not blame it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from armdebug.compare.align.pairing import Excuses, Pair, pair_up
from armdebug.compare.explain.where import locate
from armdebug.compare.pairs import (
    BEYOND_DIGITS,
    beyond_rounding,
    difference,
    looks_quantized,
    paired_inferences,
    tolerance_of,
)
from armdebug.compare.replay.estimate import Estimate
from armdebug.compare.replay.precision import is_printed, is_whole, read_stored, real, step_of
from armdebug.compare.report import Culprit, LayerReport, Metrics, Report, Status, Verdict
from armdebug.compare.sources import Progress
from armdebug.compare.wording import NothingComparedError, compose, listed
from armdebug.dumps.dump import Dump
from armdebug.dumps.problems import DamagedRecordError
from armdebug.dumps.record import Record
from armdebug.runtimes.armnn import names
from workloads.ops.window import DataLayout
from workloads.tensor import Array, TensorInfo

#: In decibels: once one step differs, correct quantized layers soon drift to about this.
_DRIFT = 40
#: Rounding moves few values, and both ways. More than this share, all one way, is a bias.
_BIASED = 0.3
_MIXED = "compared in real values"


@dataclass(frozen=True)
class _Tensors:
    expected: Estimate
    actual: Estimate
    step: Array | None
    #: Whether the two are stored differently, as a quantized run and a float one are.
    is_mixed: bool


def diff_by_names(
    a: Dump, b: Dump, globs: Sequence[str], warnings: list[str], progress: Progress
) -> Report:
    inferences, problems = paired_inferences(a, b)
    problems = [*map(str, (*a.problems, *b.problems)), *problems]
    pairs, rows = [], []
    lacking: defaultdict[Dump, list[str]] = defaultdict(list)
    for number, sides in enumerate(zip(*_by_inference((a, b), inferences), strict=True)):
        found = pair_up((a, b), *sides)
        excuses = Excuses(found, globs)
        for pair in found:
            row = _blank_row(pair, number)
            if len(pair.records) == 1:
                holder, other = (a, b) if pair.a else (b, a)
                excuse = excuses.of(pair.records[0], other)
                row.note = f"only in {holder.path}" + f": {excuse}" * bool(excuse)
                lacking[other] += [row.name] * (excuse is None and all(sides))
            pairs.append(pair)
            rows.append(row)
    if any(len(pair.records) == 1 and names.hoisted(pair.records[0].name) for pair in pairs):
        warnings.append("Arm NN moved a transpose up, so the layers after it differ in layout.")
    both = [(pair, row) for pair, row in zip(pairs, rows, strict=True) if pair.a and pair.b]
    if min(len(lacking[a]), len(lacking[b])) > len(both) > 0:
        reason = f"they share only {len(both)} of {len(rows)} tensors"
        raise NothingComparedError(f"{a.path} and {b.path} are dumps of different models: {reason}")
    for pair, row in progress(both, lambda item: math.prod(item[1].shape)):
        try:
            _fill(row, pair, warnings)
        except DamagedRecordError as error:
            problems.append(str(error))
            row.note = "its record is damaged"
    rows += _lost_rows((a, b), rows)
    problems += [f"{dump.path} lacks {listed(lost)}." for dump, lost in lacking.items() if lost]
    outcome, detail = _conclude(
        [item for item in both if item[1].status is not Status.MISSING], warnings
    )
    if outcome is None:
        reason = problems[0] if problems else "they have no layer in common; -m may align them"
        raise NothingComparedError(f"nothing of {a.path} and {b.path} was compared: {reason}")
    return compose(
        "diff", (str(a.path), str(b.path)), rows, outcome, problems, warnings, None, detail
    )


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


def _lost_rows(dumps: Sequence[Dump], rows: list[LayerReport]) -> list[LayerReport]:
    """A record that is cut counts, even if the other dump has none like it."""
    held = {(row.name, row.slot, row.inference) for row in rows}
    cut = (p for dump in dumps for p in dump.problems)
    lost = ((names.unfold(p.name).output, p.slot, p.inference) for p in cut if p.name)
    return [
        LayerReport(*place, Status.MISSING, (), note="its record is damaged")
        for place in dict.fromkeys(lost)
        if place not in held
    ]


def _blank_row(pair: Pair, inference: int) -> LayerReport:
    record, name = pair.records[0], pair.parts.output
    origin = next((r.origin for r in pair.records if r.origin), None)
    return LayerReport(
        name=name,
        slot=record.slot,
        inference=inference,
        status=Status.MISSING,
        shape=record.shape,
        info=next((r.info for r in pair.records if r.info), None),
        dumped_as=next((r.name for r in pair.records if r.name != name), None),
        inputs=tuple((names.unfold(n).output, slot) for n, slot in origin.inputs) if origin else (),
    )


def _fill(row: LayerReport, pair: Pair, warnings: list[str]) -> None:
    a, b = pair.records
    if math.prod(a.shape) != math.prod(b.shape):
        row.status, row.note = (
            Status.DIFFERENT,
            f"The shapes are {list(a.shape)} and {list(b.shape)}.",
        )
        return
    tensors = _read(pair)
    found = difference((a, b), tensors.expected, tensors.actual, tensors.step)
    row.metrics, row.total_error = found.metrics, found.metrics.max_abs_error
    row.read_expected, row.read_actual = (partial(_values, pair, side) for side in (0, 1))
    row.tolerance = None if tensors.step is None else float(tensors.step.max())
    if not found.metrics.mismatches:
        row.status = Status.IDENTICAL if found.is_none else Status.ROUNDING
        row.note = BEYOND_DIGITS * found.is_hidden
        warnings += ["Some tensors print alike, but their checksums differ."] * found.is_hidden
        return
    is_rounding = _is_rounding(row, tensors, found.metrics) and (
        tensors.is_mixed or not pair.is_input
    )
    row.status = Status.ROUNDING if is_rounding else Status.DIFFERENT
    if tensors.is_mixed:
        row.note = _MIXED
        warnings.append(
            "The runs store their values differently, so real values are compared, and the error "
            "of quantization counts. To find a fault, check each run against its own model."
        )
    elif not pair.is_input and _is_bytes(tensors):
        warnings.append("One run looks quantized: give its model with -m, to compare real values.")


def _is_bytes(tensors: _Tensors) -> bool:
    """Whether one side is text of quantized numbers, and the other has fractions."""
    sides = tensors.expected, tensors.actual
    whole = [side for side in sides if is_whole(side.values)]
    return len(whole) == 1 and whole[0].printed and looks_quantized(*[whole[0].values] * 2)


def _is_rounding(row: LayerReport, tensors: _Tensors, metrics: Metrics) -> bool:
    expected, actual = tensors.expected.values, tensors.actual.values
    if metrics.steps is None:
        ratios = beyond_rounding(expected, actual, None)
        row.tolerance = tolerance_of(metrics.max_abs_error, ratios)
        return bool(ratios.max() <= 1)
    if metrics.steps > 1 or metrics.nan_mismatches or metrics.inf_mismatches:
        return False
    is_many = not tensors.is_mixed and metrics.mismatches > max(16, _BIASED * metrics.size)
    return not (is_many and np.count_nonzero(actual > expected) in (0, metrics.mismatches))


def _read(pair: Pair) -> _Tensors:
    a, b = pair.records
    stored = [read_stored(record).reshape(a.shape) for record in (a, b)]
    infos = [_info(a, b, stored[0]), _info(b, a, stored[1])]
    expected, actual = (
        Estimate(real(values, info), is_printed(record, info))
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


def _conclude(
    compared: list[tuple[Pair, LayerReport]], warnings: list[str]
) -> tuple[tuple[Verdict, Culprit | None] | None, str]:
    differing = [(pair, row) for pair, row in compared if row.status is Status.DIFFERENT]
    if inputs := [row.name for pair, row in differing if pair.is_input]:
        return (Verdict.INPUTS_DIFFER, None), f", in {listed(inputs)}"
    if (
        all(pair.is_input or names.is_constant(row.name) for pair, row in compared)
        and not differing
    ):
        return None, ""
    first = next((row for _, row in compared if row.status is not Status.IDENTICAL), None)
    if first is None:
        return (Verdict.IDENTICAL, None), ""
    if not differing:
        return (Verdict.ROUNDING, None), f", from {listed([first.name])} on"
    # Before its activation, a quantized tensor saturates at what that would cut off.
    bases = {row.name.rpartition(":")[0] for _, row in compared if row.note == _MIXED}
    telling = [(pair, row) for pair, row in compared if row.name not in bases]
    has_suspect = any(row.status is Status.DIFFERENT for _, row in telling)
    pair, row = _suspect(telling if has_suspect else compared)
    culprit = _culprit(pair, row)
    parsed = names.PARSER.fullmatch(culprit.name)
    if parsed and all(other.name != parsed["base"] for _, other in compared):
        culprit = replace(culprit, name=parsed["base"])  # one side fused it with its activation
    return (Verdict.DIFFERENT, culprit), first.name


def _suspect(compared: list[tuple[Pair, LayerReport]]) -> tuple[Pair, LayerReport]:
    """The layer whose error jumps furthest out of all that came before it."""
    jumps: list[tuple[float, Pair, LayerReport]] = []
    least, inference = math.inf, 0
    for pair, row in compared:
        if row.inference != inference:
            least, inference = math.inf, row.inference
        metrics = row.metrics
        is_broken = not metrics or metrics.nan_mismatches or metrics.inf_mismatches
        likeness = metrics.sqnr if metrics and not is_broken else -math.inf
        if row.status is Status.DIFFERENT:
            jumps.append((least - likeness if likeness < least else -1, pair, row))
        if metrics and metrics.steps:
            likeness = min(likeness, _DRIFT)
        least = min(least, likeness)
    _, pair, row = max(jumps, key=lambda jump: jump[0])
    return pair, row


def _culprit(pair: Pair, row: LayerReport) -> Culprit:
    where, index = row.note, None
    if row.metrics:
        tensors = _read(pair)
        expected, actual = tensors.expected.values, tensors.actual.values
        wrong = beyond_rounding(expected, actual, tensors.step) > 1
        wrong = wrong if wrong.any() else np.asarray(expected != actual)
        info = None if tensors.is_mixed or not row.info else replace(row.info, shape=row.shape)
        where, index = locate(wrong, expected, actual, info, DataLayout.NHWC, "off")
    return Culprit(pair.parts.base, row.slot, row.inference, None, where, (), row, index, False)
