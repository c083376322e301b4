"""Known defects in words: for a layer that sets one off, and as the tables of docs/defects.md."""

from collections.abc import Iterator, Sequence

from armdebug.reports.conditions import conditions_phrase
from armdebug.reports.words import listed
from armdebug.runtimes.known import KnownDefect


def known_sentence(defect: KnownDefect) -> str:
    runtime = defect.runtime
    if defect.backends:
        runtime += f" on {listed(defect.backends)}"
    return f"{runtime} has a known defect in {_title(defect)}. {defect.effect}"


def defect_tables(defects: Sequence[KnownDefect]) -> Iterator[str]:
    """Lines of Markdown, with a section for each version of each runtime."""
    for runtime in dict.fromkeys(defect.runtime for defect in defects):
        yield from (f"## {runtime}", "")
        yield "| Operator and condition | What happens | Instead |"
        yield "|---|---|---|"
        for defect in defects:
            if defect.runtime == runtime:
                where = f"{listed(defect.backends)}: " if defect.backends else ""
                yield f"| {where}{_title(defect)} | {defect.effect} | {defect.remedy} |"
        yield ""


def _title(defect: KnownDefect) -> str:
    operators = listed(defect.operators.split(), 12)
    return ", ".join(filter(None, [operators, conditions_phrase([defect.condition])]))
