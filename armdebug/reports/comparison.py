"""A comparison for the terminal: the answer first, then the tensors that bear on it."""

from collections import Counter

from armdebug.compare.report import LayerReport, Metrics, Status
from armdebug.reports.description import Description
from armdebug.reports.notices import printable
from armdebug.reports.severity import title
from armdebug.reports.terminal import WIDTH, fit, labelled, style, table, wrap

_COLOURS = {0: "green", 1: "red", 2: "yellow"}
_MOST_ROWS = 12  # so that the verdict stays on the screen
_LONGEST_NOTE = 320


def print_comparison(report: Description, everything: bool = False) -> None:
    print("\n".join(comparison_lines(report, everything)))


def comparison_lines(report: Description, everything: bool = False) -> list[str]:
    """With `everything`, each tensor gets a row, and those that differ all their metrics."""
    entries = [
        *report.summary,
        *(("Problem", problem) for problem in report.problems),
        *(("Note", note) for note in report.notes),
    ]
    lines = [style(_headline(report), _COLOURS[report.exit_status()])]
    lines += labelled(entries if everything else map(_abridged, entries))
    rows = report.layers if everything else _most_telling(report)
    if rows:
        lines += ["", *_table(rows, report)]
    if everything and (details := [row for row in rows if row.note or _differs(row)]):
        lines += ["", *(_details(row, report) for row in details)]
    counts = Counter(row.status for row in report.layers)
    is_abridged = len(rows) < len(report.layers)
    if len(counts) > 1 or (rows and is_abridged):
        tally = ", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status])
        lines += ["", wrap(f"{tally}. --all lists them all." if is_abridged else f"{tally}.")]
    return lines


def _abridged(entry: tuple[str, str]) -> tuple[str, str]:
    label, text = entry
    if len(text) > _LONGEST_NOTE and label in ("Note", "Unjudged"):
        return label, f"{fit(text, _LONGEST_NOTE)} (--all has the rest)"
    return entry


def _headline(report: Description) -> str:
    """The first line holds the verdict and the count, however long the names are."""
    if len(report.headline) <= WIDTH:
        return wrap(report.headline)
    verdict, rest = report.finding
    return wrap(f"{verdict} ({report.count}){rest}.")


def _differs(row: LayerReport) -> bool:
    return row.status not in (Status.IDENTICAL, Status.MISSING, Status.FUSED)


def _most_telling(report: Description) -> list[LayerReport]:
    """The rows that differ. Of too many: the faults, then those from the culprit on."""
    rows = list(filter(_differs, report.layers))
    culprit = report.culprit and report.culprit.row
    start = max(rows.index(culprit) - 3, 0) if culprit in rows else 0
    urgent = [r for r in rows[start:] if r.status in (Status.DIFFERENT, Status.INCONCLUSIVE)]
    chosen = set(list(dict.fromkeys(rows[start : start + 8] + urgent + rows[start:]))[:_MOST_ROWS])
    return [row for row in rows if row in chosen]


def _name(row: LayerReport) -> str:
    parts = [title(row) or '""']
    if row.slot:
        parts.append(f"slot {row.slot}")
    if row.inference:
        parts.append(f"#{row.inference}")
    return " ".join(parts)


def _table(rows: list[LayerReport], report: Description) -> list[str]:
    """Errors are in steps for quantized tensors, as a device's numbers are."""
    if report.has_model:
        header = ["layer", "status", "own", "allowed", "total", "total SQNR"]
        legend = (
            "own: the largest error that the layer added. total: the largest with all that it "
            "inherited, which may be large in a healthy run."
        )
    else:
        header = ["layer", "status", "total", "total SQNR", "cosine", "unequal"]
        legend = "All figures are totals: the largest difference, with all that was inherited."
    cells = [[_name(row), row.status, *_figures(row, report.has_model)] for row in rows]
    if any(_is_in_steps(row) for row in rows):
        legend += " q is a quantization step."
    return [*table(header, cells, "<<>>>>", keep_names=True), style(wrap(legend), "dim")]


def _figures(row: LayerReport, has_model: bool) -> list[str]:
    total = row.total
    if total and (total.nan_mismatches or total.inf_mismatches):
        totals = ["NaN" if total.nan_mismatches else "Inf", ""]
    else:
        totals = [_size(row.total_error, row), f"{total.sqnr:.1f} dB" if total else ""]
    if has_model:
        return [_size(row.own_error, row), _size(row.tolerance, row), *totals]
    return [*totals, *([f"{total.cosine:.4f}", f"{total.mismatches:,}"] if total else ["", ""])]


def _is_in_steps(row: LayerReport) -> bool:
    measured = row.total or row.metrics
    return measured is not None and measured.steps is not None


def _size(error: float | None, row: LayerReport) -> str:
    if error is None:
        return ""
    if _is_in_steps(row):
        step = max(row.info.quantization.scales) if row.info and row.info.quantization else 1
        return f"{error / step:.3g}q"
    return f"{error:.3g}"


def _details(row: LayerReport, report: Description) -> str:
    parts = [printable(row.note)] if row.note else []
    measured = {"own": row.metrics if report.command == "check" else None, "total": row.total}
    parts += [f"{kind}: {_facts(m)}" for kind, m in measured.items() if m and m.mismatches]
    return wrap(f"{_name(row)}: {'; '.join(parts)}", "    ")


def _facts(metrics: Metrics) -> str:
    facts = [f"{metrics.mismatches:,} of {metrics.size:,} unequal"]
    if metrics.worst_index is not None:
        facts.append(f"by up to {metrics.max_abs_error:.4g} at {list(metrics.worst_index)}")
    facts += [f"relative {metrics.relative_error:.3g}", f"cosine {metrics.cosine:.6f}"]
    broken = {"NaN": metrics.nan_mismatches, "Inf": metrics.inf_mismatches}
    return ", ".join(facts + [f"{count:,} in {kind}" for kind, count in broken.items() if count])
