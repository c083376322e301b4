"""An audit's findings, put into words."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from armdebug.audit.defects import Defect
from armdebug.audit.search import Findings
from armdebug.audit.specimens import Result
from armdebug.graph.facts import kind_of
from armdebug.reports.causes import cause_sentence
from armdebug.reports.conditions import conditions_phrase
from armdebug.reports.terminal import fit
from armdebug.reports.where import where_sentence
from armdebug.reports.words import counted, listed
from armdebug.run.executors import is_ours
from armdebug.runtimes.jobs import Failed
from armdebug.runtimes.target import Target
from workloads.ops.operator import USUAL_TYPES

#: The mark for each result in the table. A cell shows the first of these that it has.
MARKS = {
    Result.WRONG: "X",
    Result.CRASHED: "!",
    Result.HUNG: "z",
    Result.IMPRECISE: "~",
    Result.PASSED: "ok",
    Result.UNCONFIRMED: "u",
    Result.INCONCLUSIVE: "?",
    Result.FELL_BACK: "fb",
    Result.UNSUPPORTED: "-",
}
_LAST_WORDS = 200
_KINDS = [kind_of(*pair) for pair in USUAL_TYPES]


@dataclass(frozen=True)
class DefectReport:
    #: As `armdebug ops` lists it.
    operator: str
    #: The backend that was asked for first, or else the runtime.
    backend: str
    #: "wrong", "crashed" or "hung".
    result: Result
    #: When it shows, such as "at rank 3, on any axis but the last". Empty if it needs nothing.
    condition: str
    #: For a wrong result, a sentence only if a replay with that fault gives the same values.
    cause: str | None
    #: The operator and the condition, and which elements of the reproducer's output are wrong.
    where: str
    #: The kinds of data in which it showed, such as "qint8".
    types: tuple[str, ...]
    #: How many cases failed, and how many that met the condition passed.
    failures: int
    passes: int
    confirmed_by: str
    #: With a model, the names of its layers that failed.
    layers: tuple[str, ...]
    #: A folder with a small model, its inputs, both outputs and a README.
    reproducer: Path | None = None

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [self.operator, self.condition]))

    @property
    def details(self) -> dict[str, str]:
        """What follows the title, by label."""
        cases = f"{self.failures:,} failed, and {self.passes:,} like them passed."
        details = {
            "Cause": self.cause or "None of the known faults reproduces these values.",
            "Where": self.where.removeprefix(f"{self.title}.").strip(),
            "Layers": listed(self.layers) if self.layers else "",
            "Cases": f"{cases} Confirmed by {self.confirmed_by}.",
        }
        return {label: text for label, text in details.items() if text}


@dataclass(frozen=True)
class AuditReport:
    #: The target, and the runtime's name and version if it tells them.
    target: str
    version: str
    seed: int
    seconds: float
    defects: list[DefectReport]
    #: For each operator and kind of data, how many cases ended in each way.
    operators: dict[str, dict[str, Counter[Result]]] = field(repr=False)
    warnings: list[str]

    @property
    def totals(self) -> Counter[Result]:
        return sum((cell for row in self.operators.values() for cell in row.values()), Counter())

    @property
    def kinds(self) -> list[str]:
        """Those in which any case was run."""
        tried = {kind for row in self.operators.values() for kind in row}
        return [*(kind for kind in _KINDS if kind in tried), *sorted(tried.difference(_KINDS))]

    @property
    def headline(self) -> str:
        cases = (
            f"{counted(self.totals.total(), 'case')} of {counted(len(self.operators), 'operator')}"
        )
        if self.defects:
            return f"{counted(len(self.defects), 'defect')} in {cases}."
        return f"No defect in {cases}." if self.passed else f"Nothing was judged, in {cases}."

    @property
    def tally(self) -> str:
        totals = self.totals
        return ", ".join(f"{totals[result]:,} {result}" for result in Result if totals[result])

    @property
    def passed(self) -> bool:
        return self.exit_status() == 0

    def exit_status(self) -> int:
        """0 if there is no defect, 1 if there is, and 2 if no case could be judged."""
        if self.defects:
            return 1
        return 0 if self.totals[Result.PASSED] else 2


def shown_result(cell: Counter[Result]) -> Result:
    return next(result for result in MARKS if cell[result])


def describe_audit(findings: Findings, target: Target, seed: int) -> AuditReport:
    operators: dict[str, dict[str, Counter[Result]]] = {}
    for (operator, kind), cell in sorted(findings.results.items()):
        if cell:
            operators.setdefault(operator, {})[kind] = cell
    name = f"our {','.join(target.backends)}" if is_ours(target) else target.via or str(target)
    defects = [_describe(defect, target) for defect in findings.defects]
    report = AuditReport(name, findings.version, seed, findings.seconds, defects, operators, [])
    return replace(report, warnings=_warnings(findings, report))


def _describe(defect: Defect, target: Target) -> DefectReport:
    example, condition = defect.example, conditions_phrase(defect.conditions)
    title = ", ".join(filter(None, [defect.operator, condition]))
    cause, where = None, f"{title}."
    if isinstance(example.outcome, Failed):
        cause = _failure_sentence(example.outcome, defect.result)
    elif example.fault:
        where += f" {where_sentence(example.fault.pattern)}"
        if defect.cause and example.fault.diagnosis:
            cause = cause_sentence(example.fault.diagnosis)
    specimens = [trial.specimen for trial in defect.failures]
    return DefectReport(
        operator=defect.operator,
        backend=target.backends[0] if target.backends else target.runtime or target.command[0],
        result=defect.result,
        condition=condition,
        cause=cause,
        where=where,
        types=tuple(sorted({specimen.kind for specimen in specimens})),
        failures=len(specimens),
        passes=defect.passes,
        confirmed_by=example.confirmed_by,
        layers=tuple(dict.fromkeys(x.layer_name for x in specimens if x.layer_name is not None)),
    )


def _failure_sentence(outcome: Failed, result: Result) -> str:
    if result is Result.HUNG:
        return "The runtime hung, and was stopped."
    crashed = (
        f"The runtime crashed with {outcome.signal}" if outcome.signal else "The runtime crashed"
    )
    return (
        f"{crashed}: {fit(outcome.last_words, _LAST_WORDS)}"
        if outcome.last_words
        else f"{crashed}."
    )


def _warnings(findings: Findings, report: AuditReport) -> list[str]:
    warnings = []
    if untried := sorted({name for name, _ in findings.results}.difference(report.operators)):
        warnings.append(
            f"No case of {listed(untried)} was run, for lack of time or of valid models."
        )
    if findings.unconfirmed:
        failures = counted(report.totals[Result.UNCONFIRMED], "failure")
        warnings.append(
            f"{failures} in {listed(findings.unconfirmed)} "
            "went uncounted, as the second reference does not agree with ours."
        )
    if report.exit_status() == 2 and findings.refusal:
        warnings.append(f"The runtime's last refusal: {findings.refusal}")
    return warnings
