"""The files that `accuracy` writes. Each function is named for its flag."""

import json
import math
from dataclasses import asdict, fields
from typing import Any

from armdebug.accuracy.results import LayerAccuracy
from armdebug.reports.accuracy.description import AccuracyDescription, HarmfulLayer
from armdebug.reports.accuracy.quantizers import nodes_to_exclude, recipe
from armdebug.reports.accuracy.quantizers import to_keep_in_float as to_keep_in_float
from armdebug.reports.csv import csv_text

_LAYER = [field.name for field in fields(LayerAccuracy) if field.name != "histogram"]


def to_json(report: AccuracyDescription) -> str:
    """Strict JSON, in which a number that is not finite is null."""
    plan = report.keep_in_float
    for_quantizer = {"nodes_to_exclude": nodes_to_exclude(report)}
    content = {
        "headline": report.headline,
        "float_model": report.float_model,
        "quantized_model": report.quantized_model,
        "inputs": report.inputs,
        "trials": report.trials,
        "sqnr_db": report.sqnr_db,
        "finite": report.sqnr_db > -math.inf,
        "outputs": list(map(asdict, report.outputs)),
        "worst_inputs": list(map(asdict, report.worst_inputs)),
        "culprits": list(map(_culprit, report.culprits)),
        "combined_gain_db": report.combined_gain_db,
        "keep_in_float": {"layers": plan.layers, "gain_db": plan.gain_db}
        | (for_quantizer if report.format == "onnx" else {"recipe": recipe(report)}),
        "warnings": report.notes,
        "layers": [{name: getattr(layer, name) for name in _LAYER} for layer in report.layers],
    }
    return json.dumps(_finite(content), indent=1, allow_nan=False)


def _culprit(culprit: HarmfulLayer) -> dict[str, Any]:
    found = culprit.diagnosis
    return {
        "name": culprit.name,
        "cause": culprit.cause,
        "advice": culprit.advice,
        "harm_sqnr_db": found.layer.harm_sqnr_db,
        "harm_share": found.layer.harm_share,
        "gain_db": found.gain_db,
        "diagnosis": _with_kind(found.cause),
        "remedy": found.remedy and _with_kind(found.remedy),
    }


def _with_kind(value: Any) -> dict[str, Any]:
    return {"kind": type(value).__name__, **asdict(value)}


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_csv(report: AccuracyDescription) -> str:
    """One row for each layer, in the model's order."""
    columns = [name for name in _LAYER if name not in ("range", "values")]
    words = {id(each.diagnosis.layer): (each.cause, each.advice) for each in report.culprits}
    return csv_text(
        [*columns, "range_low", "range_high", "least_value", "greatest_value", "cause", "advice"],
        (
            [
                *(getattr(layer, name) for name in columns),
                *(layer.range or (None, None)),
                *layer.values,
                *words.get(id(layer), (None, None)),
            ]
            for layer in report.layers
        ),
    )


def to_html(report: AccuracyDescription) -> str:
    from armdebug.reports.html.accuracy import accuracy_page  # it loads Jinja

    return accuracy_page(report)
