"""The results of `accuracy` for the terminal: the outputs, the culprits, and a table."""

import json
import math

from armdebug.accuracy.results import LayerAccuracy
from armdebug.reports.accuracy.description import AccuracyDescription
from armdebug.reports.accuracy.quantizers import nodes_to_exclude
from armdebug.reports.accuracy.sentences import percent
from armdebug.reports.terminal import labelled, style, table, wrap

_MOST_ROWS = 10
_HEADER = "layer", "harm", "own", "weights", "round", "clip", "clipped", "used", "total"
_LEGEND = (
    "harm: the outputs' SQNR in dB, if only this layer were quantized. own: the layer's SQNR on "
    "right inputs, and that from its weights, from rounding and from clipping. clipped: the share "
    "of its values. used: the share of its range. total: its SQNR with all that it inherits."
)


def accuracy_lines(report: AccuracyDescription, everything: bool = False) -> list[str]:
    """With `everything`, the table has each layer, in the model's order."""
    lines = [style(wrap(report.headline), "bold"), *labelled(report.summary)]
    for rank, culprit in enumerate(report.culprits, 1):
        lines += ["", style(wrap(f"{rank}. {culprit.name}: {culprit.harm}.", "   "), "bold")]
        lines += labelled([("Cause", culprit.cause), ("Advice", culprit.advice)])
    steps = [*report.next_steps, *_how_to_keep(report)]
    closing = [*(("Next", step) for step in steps), *(("Note", note) for note in report.notes)]
    if closing:
        lines += ["", *labelled(closing)]
    rows = report.layers
    if not everything:
        rows = sorted(rows, key=lambda layer: layer.harm_sqnr_db)[:_MOST_ROWS]
    lines += ["", *table(_HEADER, map(_cells, rows), "<>>>>>>>>", keep_names=True)]
    lines.append(style(wrap(_LEGEND), "dim"))
    if len(rows) < len(report.layers):
        lines += [
            "",
            f"The most harmful {len(rows)} of {len(report.layers):,}. --all lists them all.",
        ]
    return lines


def _how_to_keep(report: AccuracyDescription) -> list[str]:
    if not (report.keep_in_float.nodes and report.quantized_model):
        return []
    if report.format == "onnx":
        return [f"For ONNX Runtime: nodes_to_exclude={json.dumps(nodes_to_exclude(report))}"]
    return ["--keep-in-float FILE writes that as a recipe for ai-edge-quantizer."]


def _cells(layer: LayerAccuracy) -> list[str]:
    ratios = (
        *(layer.harm_sqnr_db, layer.own_sqnr_db),
        *(layer.weights_sqnr_db, layer.rounding_sqnr_db, layer.clipping_sqnr_db),
    )
    return [
        layer.name,
        *map(_ratio, ratios),
        percent(layer.clipped_share) if layer.clipped_share else "",
        "" if layer.range_used is None else percent(layer.range_used),
        _ratio(layer.total_sqnr_db),
    ]


def _ratio(decibels: float) -> str:
    """Blank where there is no error."""
    if math.isfinite(decibels):
        return f"{decibels:.1f}"
    return "" if decibels > 0 else "Inf"
