"""A comparison's table of layers, safe to open in a spreadsheet."""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import fields

from armdebug.compare.report import LayerReport, Metrics
from armdebug.reports.description import Description
from armdebug.reports.terminal import fit

#: Excel's cells hold 32,767 characters.
_LONGEST = 1000
#: Where a formula could begin. In many languages Excel splits cells at semicolons, quoted or not.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-+=@\uff0d\uff0b\uff1d\uff20])')
_ERRORS = ("own_error", "total_error", "tolerance")
_METRICS = tuple(field.name for field in fields(Metrics))
_TOTALS = ("mismatches", "steps", "sqnr", "cosine")
_COLUMNS = ("name", "slot", "inference", "status", "operator", "dtype", "shape")


def to_csv(report: Description) -> str:
    """One row for each tensor, in order of execution."""
    totals = [f"total_{name}" for name in _TOTALS]
    header = [*_COLUMNS, *_ERRORS, *_METRICS, "dumped_as", "note", *totals]
    return csv_text(header, map(_values, report.layers))


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    text.write(codecs.BOM_UTF8.decode())  # without it, Excel takes the file for a legacy encoding
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _values(row: LayerReport) -> list[object]:
    return [
        *(row.name, row.slot, row.inference, row.status),
        *(row.operator, row.info and row.info.dtype, row.shape),
        *(getattr(row, name) for name in _ERRORS),
        *(row.metrics and getattr(row.metrics, name) for name in _METRICS),
        *(row.dumped_as, row.note),
        *(row.total and getattr(row.total, name) for name in _TOTALS),
    ]


def _cell(value: object) -> object:
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, float) and math.isfinite(value):
        return f"{value:.9g}"
    if isinstance(value, str | float):  # "-inf" would be a formula too
        return _FORMULA.sub(r"\1'", fit(str(value), _LONGEST))
    return value
