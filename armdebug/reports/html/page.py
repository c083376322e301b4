"""Putting the page together, and sharing out its bytes."""

import html
from collections.abc import Sequence

from armdebug.compare.report import LayerReport, Status
from armdebug.reports.description import Description
from armdebug.reports.html.inputs import input_pictures
from armdebug.reports.html.packing import pack
from armdebug.reports.html.pictures import Pictures
from armdebug.reports.html.rows import Rows
from armdebug.reports.html.shell import load_template
from armdebug.reports.severity import severity

MAX_BYTES = 4_900_000
MAX_ROWS = 10_000
MAX_PICTURED = 200
_ROW_BYTES = 1_200_000
#: Layers with no difference to show are drawn only while the pictures take less than this.
_SPARE_BYTES = 800_000
#: Drawing a layer reads and replays it again. Past so many elements, only faults are worth that.
_MOST_ELEMENTS = 20_000_000
#: The cells of a heatmap and the number of planes, for the first layers in turn and then the rest.
_FIRST_DETAIL, _USUAL_DETAIL = [(128**2, 4), *[(128**2, 1)] * 3], (56**2, 1)


def to_html(report: Description) -> str:
    """The page, of under 5 MB whatever the report holds."""
    rows, count = Rows(report), MAX_ROWS
    while len(table := pack(rows.most_telling(count))) > _ROW_BYTES:
        count = min(count, len(report.layers)) * 2 // 3
    kept = rows.by_interest[:count]
    context = {
        "report": report,
        "finding": "".join(report.finding),
        "sides": ("Replay", "Dump") if report.command == "check" else ("A", "B"),
        "input_pictures": input_pictures(report),
        "kept": len(kept),
        "table": table,
    }
    template = load_template("page.html")
    room = MAX_BYTES - len(template.render(context, pictures={}).encode())
    return template.render(context, pictures=_pictures(rows, kept, room))


def to_frame(report: Description) -> str:
    """The page in a frame of its own, so that its styles and scripts leave a notebook alone."""
    style = "width: 100%; height: 900px; border: 0"
    page = html.escape(to_html(report))
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def _pictures(rows: Rows, kept: Sequence[LayerReport], room: int) -> dict[int, str]:
    """The packed pictures of as many layers as fit, by the id of their row."""
    pictures: dict[int, str] = {}
    used = elements = 0
    details = [*_FIRST_DETAIL, *[_USUAL_DETAIL] * (MAX_PICTURED - len(_FIRST_DETAIL))]
    for row, detail in zip(_worth_drawing(rows, kept), details, strict=False):
        is_spare = elements > _MOST_ELEMENTS or (used > _SPARE_BYTES and not _differs(row))
        if is_spare and row.status is not Status.DIFFERENT and len(pictures) >= len(_FIRST_DETAIL):
            continue
        drawn = Pictures(row, rows.report)
        packed = pack(drawn.content(*detail))
        used += len(packed) + len(f'"{rows.ids[row]}": "", ')
        if used > room:
            break
        pictures[rows.ids[row]] = packed
        elements += drawn.size
    return pictures


def _worth_drawing(rows: Rows, kept: Sequence[LayerReport]) -> list[LayerReport]:
    """The culprit, the other faults, its inputs, what else differs, then the layers near it."""
    first = rows.first
    inputs = {rows.source(first, *place) for place in first.inputs}

    def order(row: LayerReport) -> tuple[float, ...]:
        traits = row is first, row.status is Status.DIFFERENT, row in inputs, _differs(row)
        distance = abs(rows.ids[row] - rows.ids[first])
        return *traits, row.inference == first.inference, severity(row) or 0, -distance

    drawable = [row for row in kept if row.read_actual and row.read_expected and all(row.shape)]
    return sorted(filter(rows.is_plotted, drawable), key=order, reverse=True)


def _differs(row: LayerReport) -> bool:
    return bool(row.metrics and row.metrics.mismatches)
