"""Reports to show: some made by hand, and some by comparing runs."""

import numpy as np

import armdebug
from armdebug.compare.explain.where import WrongValues
from armdebug.compare.metrics import measure
from armdebug.compare.report import LayerReport, Status, Verdict
from armdebug.reports.description import Culprit
from armdebug.reports.report import Report

AWKWARD_NAMES = [
    "$$\\frac{a}{b} @x{safe} $y$$",
    "</script><script>document.title = 'changed'</script>",
    "<img src=x onerror=\"document.title = 'changed'\">",
    "<!-- <script>",
    "{{ 7 * 7 }} ${7 * 7} &amp;",
    "__proto__",
]


def row(name, expected, actual, *, tolerance=0.5, **fields):
    """A row whose own error is the difference of the two arrays."""
    expected, actual = np.asarray(expected), np.asarray(actual)
    metrics = measure(expected, actual) if expected.size else None
    error = metrics.max_abs_error if metrics else 0.0
    is_broken = metrics and (metrics.nan_mismatches or metrics.inf_mismatches)
    status = Status.ROUNDING if error else Status.IDENTICAL
    usual = {
        "slot": 0,
        "inference": 0,
        "status": Status.DIFFERENT if error > tolerance or is_broken else status,
        "shape": expected.shape,
        "metrics": metrics,
        "own_error": error,
        "total": metrics,
        "tolerance": tolerance,
        "read_expected": lambda: expected,
        "read_actual": lambda: actual,
    }
    return LayerReport(name, **usual | fields)


def off_by(name, error, **fields):
    return row(name, np.zeros((2, 3)), np.full((2, 3), float(error)), **fields)


def report_of(rows, **fields):
    """Its culprit is the first row that differs."""
    wrong = next((row for row in rows if row.status is Status.DIFFERENT), None)
    culprit = wrong and Culprit(
        wrong.name, 0, wrong.inference, None, WrongValues(1, 6, (0, 0), 1.0, 0.0), (), wrong
    )
    usual = {
        "command": "check",
        "verdict": Verdict.DIFFERENT if wrong else Verdict.ROUNDING,
        "culprit": culprit,
        "faults": [culprit] if culprit else [],
        "layers": rows,
        "sources": ("model.tflite", "device.log"),
    }
    return Report(**usual | fields)


def records_of(network, *inferences):
    records = []
    runtime = armdebug.Runtime(network, debug=records.append)
    for inputs in inferences:
        runtime.run(inputs)
    return records
