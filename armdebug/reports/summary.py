"""Sentences that sum up many rows: the faults by cause, the outputs, and drift."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from armdebug.compare.report import Comparison, Fault, LayerReport, Metrics, Output, Status
from armdebug.reports.causes import cause_sentence
from armdebug.reports.words import counted, listed, placed

_MOST_GROUPS, _MOST_OUTPUTS = 8, 4


def fault_groups(report: Comparison, inferences: int) -> Iterator[str]:
    """Where several layers are faulty: a sentence for those of each cause."""
    if len(report.faults) < 2:
        return
    groups: defaultdict[Hashable, list[Fault]] = defaultdict(list)
    for fault in report.faults:
        groups[fault.diagnosis and fault.diagnosis.kind].append(fault)
    for faults in list(groups.values())[:_MOST_GROUPS]:
        first, subject = faults[0], _layers(faults, report)
        if inferences > 1:
            wrong = len({inference for fault in faults for inference in fault.inferences})
            subject += f", in {wrong:,} of {inferences:,} inferences"
        if first.diagnosis is None:
            yield f"{subject}: no known cause fits."
            continue
        causes = {cause_sentence(fault.diagnosis) for fault in faults if fault.diagnosis}
        joint = ": " if len(causes) == 1 else " have one kind of cause. In the first: "
        yield f"{subject}{joint}{cause_sentence(first.diagnosis)}"
    if len(groups) > _MOST_GROUPS:
        yield f"And layers with {len(groups) - _MOST_GROUPS:,} other causes: `--json` lists them."


def _layers(faults: Sequence[Fault], report: Comparison) -> str:
    """Such as "All 9 DepthwiseConvolution2d layers (a, b and 7 more)"."""
    names, operators = listed((f.name for f in faults), 3), {f.row.operator for f in faults}
    if len(faults) == 1:
        return names
    if len(operators) > 1:
        return f"{len(faults):,} layers ({names})"
    operator = operators.pop()
    alike = {row.layer for row in report.layers if row.operator == operator and row.layer}
    share = f"{len(faults):,} of {len(alike):,}" if len(alike) > len(faults) else None
    return f"{share or f'All {len(faults):,}'} {operator} layers ({names})"


def output_sentences(report: Comparison, inferences: int) -> Iterator[str]:
    """How far each output moved, and whether its top class changed. The worst come first."""
    by_name: defaultdict[tuple[str, int], list[Output]] = defaultdict(list)
    for output in report.outputs:
        by_name[output.row.name, output.row.slot].append(output)
    other = "the reference" if report.command == "check" else "the other run"
    moved = [group for group in by_name.values() if any(_distance(x.row) for x in group)]
    if not by_name:
        yield "None could be compared."
    elif not moved:
        yield f"The same as in {other}.{_classes(next(iter(by_name.values())), inferences)}"
    moved.sort(key=lambda group: max(_distance(x.row) for x in group), reverse=True)
    for group in moved[:_MOST_OUTPUTS]:
        row = max((output.row for output in group), key=_distance)
        assert row.total
        differs = f"{placed(row.name, row.slot)} differs from {other} {distance(row.total)}."
        yield differs + _classes(group, inferences)
    if len(moved) > _MOST_OUTPUTS:
        yield f"And {counted(len(moved) - _MOST_OUTPUTS, 'more output')} less so."


def _distance(row: LayerReport) -> float:
    total = row.total
    if total is None or not total.mismatches:
        return 0.0
    return math.inf if total.nan_mismatches or total.inf_mismatches else total.relative_error


def distance(total: Metrics) -> str:
    if broken := total.nan_mismatches + total.inf_mismatches:
        return f"by NaN or Inf in {broken:,} of {counted(total.size, 'element')}"
    if total.steps is None:
        size = f"{total.max_abs_error:.3g}"
    else:
        size = "1 step" if total.steps == 1 else f"{total.steps:g} steps"
    return f"by up to {size} (SQNR {total.sqnr:.1f} dB)"


def _classes(outputs: Sequence[Output], inferences: int) -> str:
    scored = [(output.row.inference, *output.classes) for output in outputs if output.classes]
    changed = [(inference, wanted, given) for inference, wanted, given in scored if wanted != given]
    if not scored:
        return ""
    if not changed:
        return " The top class is unchanged" + ("." if inferences > 1 else f": {scored[0][1]}.")
    inference, wanted, given = changed[0]
    if inferences == 1:
        return f" The top class changed, from {wanted} to {given}."
    return (
        f" The top class changed in {len(changed):,} of {inferences:,} inferences: "
        f"from {wanted} to {given} in inference {inference}."
    )


def drift_sentence(report: Comparison) -> str:
    """For two runs that differ, with no layer to blame: where they are furthest apart."""
    apart = [row for row in report.layers if row.status is Status.DIFFERENT]
    row = min(apart, key=lambda row: row.total.sqnr if row.total else -math.inf)
    how = distance(row.total) if row.total else "in shape"
    return (
        f"Beyond one layer's rounding in {counted(len(apart), 'tensor')}, and most in "
        f"{placed(row.name, row.slot, row.inference)}: {how}. Two correct runs can drift so far."
    )
