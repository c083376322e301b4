"""One model and its inputs on one target: run it with some taps, and judge the result."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from armdebug.compare.check import check
from armdebug.compare.report import Comparison, Verdict
from armdebug.compare.sources import Progress
from armdebug.dumps.dump import Dump
from armdebug.graph.network import Slot
from armdebug.runtimes.batches import Batch, merged, tap_in_batches
from armdebug.runtimes.dialect import Absence
from armdebug.runtimes.executor import selected
from armdebug.runtimes.jobs import Finished, Job, Outcome, dump_of
from armdebug.runtimes.runner import run_jobs
from armdebug.runtimes.target import Target

#: The worst first.
_VERDICTS = (
    Verdict.INPUTS_DIFFER,
    Verdict.NON_FINITE,
    Verdict.DIFFERENT,
    Verdict.INCONCLUSIVE,
    Verdict.ROUNDING,
    Verdict.IDENTICAL,
)


@dataclass(frozen=True)
class Bench:
    target: Target
    #: The model as it is, and its inputs.
    job: Job
    #: The user's `--layers`.
    globs: Sequence[str]
    progress: Progress

    def look(self, taps: Sequence[Slot], copied: Collection[Slot] = ()) -> "Look":
        """Run with these taps, in batches if need be."""
        job = replace(self.job, taps=taps, copied=copied)
        return self.look_at(job, *run_jobs(self.target, [job]))

    def look_at(self, job: Job, outcome: Outcome) -> "Look":
        return Look(self, job, tap_in_batches(self.target, job, outcome))

    def judge(self, result: Finished, unjudged: Collection[Slot] = ()) -> Comparison:
        """The tensors that `result` lacks were not tapped, which is no flaw in it."""
        dump, inputs = result.dump, None
        if dump.provenance:
            dump = Dump(dump.records, dump.path, replace(dump.provenance, layers=("!*",)))
        else:  # the runtime's own dump, which shows the inputs that it really read
            inputs = self.job.inputs
        globs = [*self.globs, *(f"!{slot.layer.name}" for slot in unjudged)]
        comparison = check(self.job.network, dump, inputs, layers=globs, progress=self.progress)
        for row in comparison.layers:
            if Absence.LEFT_OUT in row.findings and selected(row.name, self.globs):
                row.findings = (Absence.UNTAPPED,)
        return comparison


@dataclass(frozen=True)
class Look:
    """What one set of taps showed."""

    bench: Bench
    job: Job
    batches: list[Batch]

    @cached_property
    def comparison(self) -> Comparison:
        """Batches are one dump if they agree. Otherwise their taps changed what was fused."""
        bench, whole = self.bench, merged(self.job, self.bench.target, self.batches)
        if all(_agrees(batch.result, whole) for batch in self.batches):
            return bench.judge(whole)
        return _joined(self.batches, [self.judge(batch) for batch in self.batches])

    def judge(self, batch: Batch) -> Comparison:
        others = [slot for slot in batch.job.results if slot not in batch.own]
        return self.bench.judge(batch.result, others)

    def judged_apart(self, slots: Collection[Slot]) -> Comparison:
        """The comparison in which the readers of `slots` are replayed from the layers before."""
        whole = merged(self.job, self.bench.target, self.batches)
        values = {slot: arrays for slot, arrays in whole.values.items() if slot not in slots}
        rest = replace(whole, values=values, dump=dump_of(self.job, self.bench.target, values))
        parts = [Batch(whole, slots), Batch(rest, values.keys())]
        return _joined(parts, [self.judge(parts[0]), self.bench.judge(rest)])

    @property
    def faulty(self) -> list[Slot]:
        return [fault.row.tensor for fault in self.comparison.faults if fault.row.tensor]


def _agrees(part: Finished, whole: Finished) -> bool:
    return all(
        np.array_equal(array, other, equal_nan=True)
        for slot, arrays in part.values.items()
        for array, other in zip(arrays, whole.values[slot], strict=True)
    )


def _joined(batches: Sequence[Batch], parts: Sequence[Comparison]) -> Comparison:
    """One comparison, with each tensor's row from the batch that was run for it."""
    worst = min(parts, key=lambda part: _VERDICTS.index(part.verdict))
    rows = {(row.inference, row.tensor): row for row in worst.layers}
    for batch, part in zip(batches, parts, strict=True):
        rows |= {(r.inference, r.tensor): r for r in part.layers if r.tensor in batch.own}
    kept = set(rows.values())
    return replace(
        worst,
        layers=list(rows.values()),
        faults=[fault for part in parts for fault in part.faults],
        outputs=[output for part in parts for output in part.outputs if output.row in kept],
        findings=[finding for part in parts for finding in part.findings],
    )
