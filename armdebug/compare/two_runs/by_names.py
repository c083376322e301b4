"""`diff` with no model. It sees only total errors, so it can suspect a layer but not blame it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from armdebug.compare.align.pairs import Pair, Side, pair_up
from armdebug.compare.findings import (
    Damaged,
    Finding,
    LacksLayers,
    OnlyIn,
    Remark,
)
from armdebug.compare.report import Comparison, LayerReport, Output, Status, Verdict
from armdebug.compare.rows import grade, output_of, verdict_without_fault
from armdebug.compare.sources import Progress
from armdebug.compare.two_runs.bare_pair import compare_pair
from armdebug.compare.two_runs.difference import (
    paired_inferences,
)
from armdebug.compare.two_runs.suspects import find_suspect
from armdebug.dumps.dump import Dump
from armdebug.dumps.problems import DamagedRecordError, DumpError
from armdebug.dumps.record import Record
from armdebug.graph.network import CONSTANT
from armdebug.runtimes.dialect import Absence, Dialect, Role
from armdebug.runtimes.dialects import dialect_of
from workloads.tensor import Array

#: Only so many rows of equal tensors can read them again, for the page to draw. Holding the
#: records of all would take five times the memory.
_MOST_READABLE = 2_000
#: Two inferences with the same names in the same order are paired so many records at a time.
_PIECE = 2_000


def diff_by_names(
    a: Dump, b: Dump, globs: Sequence[str], findings: list[Finding], progress: Progress
) -> Comparison:
    dialects = {a: dialect_of(a), b: dialect_of(b)}
    inferences, doubts = paired_inferences(a, b)
    findings += [*map(Damaged, (*a.problems, *b.problems)), *doubts]
    tally = _Tally(a, b, findings)
    for number in progress(range(len(inferences)), lambda _: 1):
        numbers = zip((a, b), inferences[number], strict=True)
        sides = [() if n is None else dump.of_inference(n) for dump, n in numbers]
        for pair in _pairs((a, b), sides, dialects, globs):
            tally.add(pair, number, is_in_both_runs=all(sides))
        tally.end_inference()
    tally.require_one_model()
    rows = tally.rows + _lost_rows(dialects, tally.rows)
    findings += [LacksLayers(x.path, tuple(names)) for x, names in tally.lacking.items() if names]
    findings += dict.fromkeys(x for row in rows for x in row.findings if isinstance(x, Remark))
    inputs = [row for row in tally.differing if row.is_input]
    results = (r for r in rows if r.status.is_compared and not (r.is_input or r.is_constant))
    is_empty = not (tally.differing or any(results))
    suspect = None
    if inputs:
        verdict = Verdict.INPUTS_DIFFER
    elif tally.differing:
        verdict, suspect = Verdict.DIFFERENT, find_suspect(rows, tally.differing)
    else:
        verdict = Verdict.INCONCLUSIVE if is_empty else verdict_without_fault(rows, findings)
    return Comparison(
        command="diff",
        verdict=verdict,
        sources=(str(a.path), str(b.path)),
        layers=rows,
        faults=[suspect] if suspect else [],
        culprit=suspect,
        outputs=tally.outputs,
        differing_inputs=inputs,
        findings=findings,
        has_model=False,
        is_empty=is_empty,
    )


def _pairs(
    dumps: tuple[Dump, Dump],
    records: Sequence[Sequence[Record]],
    dialects: dict[Dump, Dialect],
    globs: Sequence[str],
) -> Iterator[Pair]:
    """Those of one inference."""
    count = max(map(len, records))
    is_long = len(records[0]) == len(records[1]) > _PIECE
    is_in_step = is_long and all(x.name == y.name for x, y in zip(*records, strict=True))
    size = _PIECE if is_in_step else max(count, 1)
    for start in range(0, count, size):
        a, b = (
            Side(dump, dialects[dump], list(side[start : start + size]))
            for dump, side in zip(dumps, records, strict=True)
        )
        if start:  # inputs come first
            a.inputs = b.inputs = []
        yield from pair_up(a, b, globs)


class _Tally:
    """The rows of two dumps, as their pairs come."""

    def __init__(self, a: Dump, b: Dump, findings: list[Finding]):
        self._a, self._b, self._findings = a, b, findings
        self.rows: list[LayerReport] = []
        self.differing: dict[LayerReport, Pair] = {}
        self.outputs: list[Output] = []
        #: The layers that each dump lacks for no good reason.
        self.lacking: dict[Dump, list[str]] = {a: [], b: []}
        self._shared = 0
        self._last: tuple[LayerReport, Array, Array] | None = None

    def add(self, pair: Pair, inference: int, is_in_both_runs: bool) -> None:
        last = self.rows[-1] if self.rows else None
        if last and last.name == pair.name.activates and Remark.REAL_VALUES in last.findings:
            # Before a ReLU, a quantized tensor is clipped by its range, and a float one is not.
            self.differing.pop(last, None)
            self.rows[-1] = replace(
                last, status=Status.FUSED, metrics=None, total=None, findings=(Absence.FUSED,)
            )
        self.rows.append(row := _row_of(pair, inference))
        if pair.a and pair.b:
            self._compare(row, pair)
            return
        holder, other = (self._a, self._b) if pair.a else (self._b, self._a)
        row.findings = (OnlyIn(holder.path), pair.excuse) if pair.excuse else (OnlyIn(holder.path),)
        grade(row, None, None)
        if pair.excuse is None and is_in_both_runs:
            self.lacking[other].append(row.name)
        if pair.name.moved:
            self._findings.append(Remark.TRANSPOSE_MOVED)

    def _compare(self, row: LayerReport, pair: Pair) -> None:
        self._shared += 1
        try:
            values = compare_pair(row, pair)
        except DamagedRecordError as error:
            self._findings.append(Damaged(error.problem))
            row.findings = (Absence.DAMAGED,)
            return
        self._last = (row, *values) if values else None
        if self._a.outputs_only or self._b.outputs_only:
            self.end_inference()
        if row.status is Status.DIFFERENT:
            self.differing[row] = pair
        elif len(self.rows) > _MOST_READABLE:
            row.read_expected = row.read_actual = None

    def end_inference(self) -> None:
        """With no model to say which it is, the last tensor is taken for the output."""
        if self._last:
            self.outputs.append(output_of(*self._last))
        self._last = None

    def require_one_model(self) -> None:
        if min(map(len, self.lacking.values())) > self._shared > 0:
            raise DumpError(
                f"{self._a.path} and {self._b.path} are dumps of different models: "
                f"they share only {self._shared} of {len(self.rows)} tensors"
            )


def _lost_rows(dialects: dict[Dump, Dialect], rows: list[LayerReport]) -> list[LayerReport]:
    """A record that is cut counts, even if the other dump has none like it."""
    cut = [(p, dialect) for dump, dialect in dialects.items() for p in dump.problems]
    held = {(row.name, row.slot, row.inference) for row in rows} if cut else set()
    lost = ((dialect.parse(p.name).layer, p.slot, p.inference) for p, dialect in cut if p.name)
    return [
        LayerReport(*place, Status.MISSING, (), findings=(Absence.DAMAGED,))
        for place in dict.fromkeys(lost)
        if place not in held
    ]


def _row_of(pair: Pair, inference: int) -> LayerReport:
    record, name = pair.records[0], pair.name.layer
    origin = next((r.origin for r in pair.records if r.origin), None)
    return LayerReport(
        name=name,
        slot=record.slot,
        inference=inference,
        status=Status.MISSING,
        shape=record.shape,
        info=next((r.info for r in pair.records if r.info), None),
        dumped_as=next((r.name for r in pair.records if r.name != name), None),
        operator=origin.operator if origin else "",
        base=pair.name.base if pair.name.base != name else None,
        is_input=pair.is_input,
        is_constant=origin.operator == CONSTANT.name if origin else pair.name.role is Role.CONSTANT,
        inputs=pair.sources,
    )
