"""The page of `accuracy`."""

from typing import Any

from armdebug.accuracy.results import LayerAccuracy
from armdebug.reports.accuracy.description import AccuracyDescription
from armdebug.reports.accuracy.quantizers import to_keep_in_float
from armdebug.reports.html.packing import number, pack
from armdebug.reports.html.shell import load_template
from armdebug.reports.terminal import fit

_LONGEST_NAME = 300


def accuracy_page(report: AccuracyDescription) -> str:
    ids = {id(layer): position for position, layer in enumerate(report.layers)}
    culprits = {ids[id(each.diagnosis.layer)]: each for each in report.culprits}
    rows = [_row(position, layer) for position, layer in enumerate(report.layers)]
    for position, culprit in culprits.items():
        rows[position] |= {"cause": culprit.cause, "advice": culprit.advice}
    has_settings = report.keep_in_float.nodes and report.quantized_model
    return load_template("accuracy.html").render(
        report=report,
        culprits=culprits,
        settings=to_keep_in_float(report) if has_settings else "",
        table=pack({"rows": rows, "first": next(iter(culprits), 0)}),
    )


def _row(position: int, layer: LayerAccuracy) -> dict[str, Any]:
    low, high = layer.range or (None, None)
    numbers = {
        "harm": layer.harm_sqnr_db,
        "share": layer.harm_share,
        "own": layer.own_sqnr_db,
        "weights": layer.weights_sqnr_db,
        "rounding": layer.rounding_sqnr_db,
        "clipping": layer.clipping_sqnr_db,
        "total": layer.total_sqnr_db,
        "clipped": layer.clipped_share,
        "used": layer.range_used,
        "low": low,
        "high": high,
        "least": layer.values[0],
        "most": layer.values[1],
    }
    return {
        "id": position,
        "name": fit(layer.name, _LONGEST_NAME),
        "operator": layer.operator,
        "shape": layer.shape,
        "trials": layer.trials,
        "counts": layer.histogram.counts,
        "numbers": {name: number(value) for name, value in numbers.items()},
    }
