"""A comparison as strict JSON, in which a number that is not finite is null."""

import json
import math
from dataclasses import fields

from armdebug.compare.report import LayerReport, Metrics, Report

_CULPRIT = ("name", "slot", "inference", "cause", "where", "span", "index", "certain")
_LAYER = ("name", "slot", "inference", "status", "shape", "dumped_as", "note")
_ERRORS = ("own_error", "total_error", "tolerance")
_METRICS = tuple(field.name for field in fields(Metrics))


def to_json(report: Report) -> str:
    content = {
        "verdict": report.verdict,
        "headline": report.headline,
        "compared": report.compared,
        "complete": not report.problems,
        "culprit": report.culprit and _members(report.culprit, _CULPRIT),
        "advice": report.advice,
        "warnings": report.warnings,
        "layers": [_layer(row) for row in report.layers],
    }
    return json.dumps(content, indent=1, allow_nan=False)


def _layer(row: LayerReport) -> dict[str, object]:
    return _members(row, _LAYER + _ERRORS) | _members(row.metrics, _METRICS)


def _members(source: object, names: tuple[str, ...]) -> dict[str, object]:
    values = {name: source and getattr(source, name) for name in names}
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in values.items()
    }
