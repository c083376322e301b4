"""An audit as JSON, and as a page."""

import json
from dataclasses import asdict

from armdebug.reports.audit.report import MARKS, AuditReport, shown_result
from armdebug.reports.conditions import kind_name


def to_json(report: AuditReport) -> str:
    content = {
        "target": report.target,
        "version": report.version,
        "seed": report.seed,
        "seconds": round(report.seconds, 1),
        "headline": report.headline,
        "defects": [asdict(defect) for defect in report.defects],
        "totals": report.totals,
        "operators": report.operators,
        "warnings": report.warnings,
    }
    return json.dumps(content, indent=1, default=str)


def to_html(report: AuditReport) -> str:
    from armdebug.reports.html.shell import load_template

    return load_template("audit.html").render(
        report=report, marks=MARKS, shown_result=shown_result, kind_name=kind_name, library=[]
    )
