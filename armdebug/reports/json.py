"""A comparison as strict JSON, in which a number that is not finite is null."""

import json
import math
from dataclasses import asdict, fields
from enum import Enum

from armdebug.compare.findings import OtherInput
from armdebug.compare.report import LayerReport, Metrics, Output
from armdebug.reports.description import Description
from armdebug.reports.findings import sentence

_CULPRIT = (
    "name",
    "slot",
    "inference",
    "cause",
    "where",
    "span",
    "index",
    "certain",
    "inferences",
    "known",
)
_LAYER = ("name", "slot", "inference", "status", "shape", "dumped_as", "note")
_ERRORS = ("own_error", "total_error", "tolerance")
_METRICS = tuple(field.name for field in fields(Metrics))


def to_json(report: Description) -> str:
    content = {
        "verdict": report.verdict,
        "headline": report.headline,
        "compared": report.compared,
        "complete": not report.problems and all(not row.unjudged for row in report.layers),
        "culprit": report.culprit and _members(report.culprit, _CULPRIT),
        "faults": [_members(fault, _CULPRIT) for fault in report.faults],
        "outputs": [_output(output) for output in report.outputs],
        "inputs": [_input(note) for note in report.input_changes],
        "advice": report.advice,
        "warnings": report.warnings,
        "metrics_of": "own error" if report.command == "check" else "total error",
        "layers": [_layer(row) for row in report.layers],
    }
    return json.dumps(content, indent=1, allow_nan=False)


def _layer(row: LayerReport) -> dict[str, object]:
    return (
        _members(row, _LAYER + _ERRORS)
        | _members(row.metrics, _METRICS)
        | {"total": row.total and _members(row.total, _METRICS)}
    )


def _input(note: OtherInput) -> dict[str, object]:
    changes = [
        {"kind": change.name.title().replace("_", "")}
        if isinstance(change, Enum)
        else {"kind": type(change).__name__, **asdict(change)}
        for change in note.changes
    ]
    return _members(note, ("name", "inference")) | {"cause": sentence(note), "changes": changes}


def _output(output: Output) -> dict[str, object]:
    expected, actual = output.classes or (None, None)
    place = _members(output.row, ("name", "slot", "inference"))
    classes = {"expected_class": expected, "actual_class": actual}
    return place | _members(output.row.total, ("max_abs_error", "steps", "sqnr")) | classes


def _members(source: object, names: tuple[str, ...]) -> dict[str, object]:
    values = {name: source and getattr(source, name) for name in names}
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in values.items()
    }
