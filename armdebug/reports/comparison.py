"""A comparison for the terminal: the answer first, then the tensors that bear on it."""

from collections import Counter

from armdebug.compare.report import Culprit, LayerReport, Report, Status
from armdebug.compare.wording import has_gap, listed
from armdebug.reports.notices import printable
from armdebug.reports.terminal import WIDTH, style, table, wrap

_COLOURS = {0: "green", 1: "red", 2: "yellow"}
_MOST_ROWS = 12  # so that the verdict stays on the screen
_LONGEST_NOTE = 320


def print_comparison(report: Report, everything: bool = False) -> None:
    print("\n".join(comparison_lines(report, everything)))


def comparison_lines(report: Report, everything: bool = False) -> list[str]:
    """With `everything`, each tensor gets a row, and those that differ all their metrics."""
    lines = [style(_headline(report), _COLOURS[report.exit_status()])]
    if report.culprit:
        lines += _culprit(report.culprit)
    if report.advice:
        lines.append(_labelled("Next", report.advice))
    lines += [_labelled("Problem", problem) for problem in report.problems]
    for note in report.warnings[len(report.problems) :]:
        is_long = len(note) > _LONGEST_NOTE and not everything
        cut = f"{note[:_LONGEST_NOTE].rpartition(' ')[0]} ... (--all has the rest)"
        lines.append(_labelled("Note", cut if is_long else note))
    rows = report.layers if everything else _telling(report)
    if rows:
        lines += ["", *_table(rows, report)]
    if everything:
        lines += _details([row for row in rows if row.note or _differs(row)])
    counts = Counter(row.status for row in report.layers)
    if len(counts) > 1 or len(rows) < len(report.layers) > 0 < len(rows):
        tally = ", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status])
        lines += [
            "",
            wrap(tally + "." + " --all lists them all." * (len(rows) < len(report.layers))),
        ]
    return lines


def _headline(report: Report) -> str:
    """The first line holds the verdict and the count, however long the names are."""
    if len(report.headline) <= WIDTH:
        return wrap(report.headline)
    finding, _, count = report.headline.rpartition(" (")
    verdict, colon, rest = finding.partition(":" if ":" in finding.split(",")[0] else ",")
    return wrap(f"{verdict} ({count[:-1]}{colon}{rest}.")


def _labelled(label: str, text: str) -> str:
    return wrap(f"  {label + ':':<9}{text}", " " * 11)


def _culprit(culprit: Culprit) -> list[str]:
    lines = [_labelled("Cause", culprit.cause)] if culprit.cause else []
    lines.append(_labelled("Where", culprit.where))
    if has_gap(culprit):
        span = listed(culprit.span, 12)
        lines.append(_labelled("Span", f"The dump has a gap, so the fault lies among {span}."))
    return lines


def _differs(row: LayerReport) -> bool:
    return row.status not in (Status.IDENTICAL, Status.MISSING)


def _telling(report: Report) -> list[LayerReport]:
    """The rows that differ. Of too many: the faults, then those from the culprit on."""
    rows = list(filter(_differs, report.layers))
    culprit = report.culprit and report.culprit.row
    start = max(rows.index(culprit) - 3, 0) if culprit in rows else 0
    faults = [row for row in rows[start:] if row.status is Status.DIFFERENT]
    chosen = set(list(dict.fromkeys(rows[start : start + 8] + faults + rows[start:]))[:_MOST_ROWS])
    return [row for row in rows if row in chosen]


def _name(row: LayerReport) -> str:
    name = row.name or '""'
    return name + f" slot {row.slot}" * bool(row.slot) + f" #{row.inference}" * bool(row.inference)


def _table(rows: list[LayerReport], report: Report) -> list[str]:
    """Errors are in steps for quantized tensors, as a device's numbers are."""
    is_replayed = report.network is not None
    header = ["layer", "status", *["own", "allowed"] * is_replayed, "total"]
    header += ["SQNR dB"] + ["cosine", "differ"] * (not is_replayed)
    cells = []
    for row in rows:
        own = [_size(row.own_error, row), _size(row.tolerance, row)] if is_replayed else []
        m = row.metrics
        others = [f"{m.sqnr:.1f}", f"{m.cosine:.4f}", f"{m.mismatches:,}"] if m else [""] * 3
        cells.append([_name(row), row.status, *own, _size(row.total_error, row), *others])
    lines = table(
        header,
        [line[: len(header)] for line in cells],
        "<<" + ">" * (len(header) - 2),
        keep_names=True,
    )
    has_steps = any(row.metrics and row.metrics.steps is not None for row in rows)
    return (
        lines
        + [style("Errors are the largest in the tensor; q is a quantization step.", "dim")]
        * has_steps
    )


def _size(error: float | None, row: LayerReport) -> str:
    if error is None:
        return ""
    if row.metrics and row.metrics.steps is not None:
        step = max(row.info.quantization.scales) if row.info and row.info.quantization else 1
        return f"{error / step:.3g}q"
    return f"{error:.3g}"


def _details(rows: list[LayerReport]) -> list[str]:
    lines = [""] * bool(rows)
    for row in rows:
        facts = [printable(row.note)] * bool(row.note)
        if (m := row.metrics) and m.mismatches:
            facts.append(f"{m.mismatches:,} of {m.size:,} differ")
            if m.worst_index is not None:
                facts.append(f"by up to {m.max_abs_error:.4g} at {list(m.worst_index)}")
            facts += [f"relative {m.relative_error:.3g}", f"cosine {m.cosine:.6f}"]
            facts += [f"{m.nan_mismatches:,} in NaN"] * bool(m.nan_mismatches)
            facts += [f"{m.inf_mismatches:,} in Inf"] * bool(m.inf_mismatches)
        lines.append(wrap(f"{_name(row)}: {', '.join(facts)}", "    "))
    return lines
