"""The row of a tensor, its status, and the verdict that the rows add up to."""

from collections.abc import Sequence

import numpy as np

from armdebug.compare.findings import Doubt, Finding, Unjudged
from armdebug.compare.replay.judgement import Judgement
from armdebug.compare.report import LayerReport, Metrics, Output, Status, Verdict
from armdebug.compare.walk.gaps import reconsidered
from armdebug.compare.walk.inference import Reading
from armdebug.graph.network import CONSTANT, INPUT
from armdebug.runtimes.dialect import Absence
from armdebug.runtimes.executor import selected
from workloads.tensor import Array


def row_of(reading: Reading) -> LayerReport:
    """A row for a tensor of the model, which says nothing yet of its errors."""
    ref = reading.ref
    slot, record, operation = ref.slot, ref.record, ref.walk.operations.get(ref.slot)
    if ref.is_copy and record:
        name, index, layer, sources = record.name, 0, None, [slot]
    else:
        name, index = slot.layer.name, slot.index
        layer = operation.layer if operation else slot.layer
        sources = [source for source in layer.inputs if source]
    return LayerReport(
        name=name,
        slot=index,
        inference=ref.walk.inference,
        status=Status.MISSING,
        shape=slot.info.shape,
        info=slot.info,
        findings=(reading.reason,) if reading.reason else (),
        dumped_as=record.name if record and record.name != name else None,
        operator=layer.operator.name if layer else "",
        base=layer.name if layer and layer.name != name else None,
        has_nan=has_nan(reading.dumped.values) if reading.dumped else False,
        is_input=layer is not None and layer.operator is INPUT,
        is_constant=slot.layer.operator is CONSTANT,
        inputs=tuple((source.layer.name, source.index) for source in sources),
        layer=layer,
        tensor=slot,
    )


def has_nan(values: Array) -> bool:
    return values.dtype.kind == "f" and bool(np.isnan(values.max(initial=0)))


def judge_row(row: LayerReport, reading: Reading, globs: Sequence[str]) -> Judgement | None:
    """Judge a tensor, unless `--layers` leaves it out. If that fails, the row notes why."""
    names = {row.name, row.dumped_as or row.name, row.layer.name if row.layer else row.name}
    exclusions = [glob for glob in globs if glob.startswith("!")]
    if exclusions and not all(selected(name, exclusions) for name in names):
        row.findings = (Absence.LEFT_OUT,)
        return None
    outcome = reading.judge()
    if outcome is not None:
        outcome = reconsidered(reading, outcome)
    if not isinstance(outcome, Unjudged):
        return outcome
    is_asked_for = any(selected(name, globs) for name in names)
    row.findings = (outcome if is_asked_for else Absence.LEFT_OUT,)
    return None


def grade(
    row: LayerReport, judgement: Judgement | None, total: Metrics | None, inherits: bool = False
) -> None:
    """Give a row its status. `inherits` says that its inputs were further off than rounding."""
    row.total = total
    if judgement is None:
        if row.unjudged:
            row.status = Status.INCONCLUSIVE
        elif Absence.FUSED in row.findings:
            row.status = Status.FUSED
        return
    row.metrics, row.tolerance = judgement.metrics, judgement.tolerance
    if judgement.is_fault:
        row.status = Status.DIFFERENT
    else:
        row.status = Status.INHERITED if inherits else judgement.status


def verdict_without_fault(rows: Sequence[LayerReport], findings: Sequence[Finding]) -> Verdict:
    statuses = {row.status for row in rows}
    if Status.INCONCLUSIVE in statuses or any(isinstance(x, Doubt) for x in findings):
        return Verdict.INCONCLUSIVE
    if statuses & {Status.ROUNDING, Status.INHERITED}:
        return Verdict.ROUNDING
    return Verdict.IDENTICAL


def output_of(row: LayerReport, expected: Array, actual: Array) -> Output:
    """An output whose values all lie along its last axis is taken for the scores of classes."""
    is_scores = actual.ndim > 0 and 1 < actual.size == actual.shape[-1] and actual.dtype.kind == "f"
    if not (is_scores and np.isfinite(expected).all() and np.isfinite(actual).all()):
        return Output(row)
    wanted, given = int(expected.argmax()), int(actual.argmax())
    is_tie = actual.flat[wanted] == actual.flat[given] and expected.flat[given] == expected.max()
    return Output(row, (wanted, wanted if is_tie else given))
