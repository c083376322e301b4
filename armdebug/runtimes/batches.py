"""Tapping in batches, on a device that has too little memory or too few outputs for all at once."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from armdebug.graph.network import Slot
from armdebug.runtimes.jobs import Failed, Finished, Job, Outcome, dump_of
from armdebug.runtimes.runner import finished, run_jobs
from armdebug.runtimes.target import Target


@dataclass(frozen=True)
class Batch:
    result: Finished
    #: The tensors that it was run for. Its other taps are what their layers read.
    own: Collection[Slot]

    @property
    def job(self) -> Job:
        return self.result.job


def tap_in_batches(target: Target, job: Job, outcome: Outcome) -> list[Batch]:
    """The batches that hold a job's tensors. `outcome` is what came of the whole job.

    A tensor that fails even alone is in none of them.
    """
    if isinstance(outcome, Finished):
        return [Batch(outcome, set(job.results))]
    order = {layer: place for place, layer in enumerate(job.network.layers)}
    pending = sorted(dict.fromkeys(job.results), key=lambda slot: order[slot.layer])
    batches, size, too_many = [], len(pending) // 2, len(pending)
    while pending:
        own = pending[: max(size, 1)]
        batch = _run(target, job, own, with_sources(own, job.taps))
        if batch is None and len(own) > 1:
            size, too_many = len(own) // 2, len(own)
            continue
        if batch is None and with_sources(own, job.taps) != own:
            batch = _run(target, job, own, [slot for slot in own if slot in job.taps])
        elif batch and 2 * size < too_many:
            size *= 2
        if batch:
            batches.append(batch)
        else:
            too_many = len(pending)  # this tensor was the trouble, and not their number
        del pending[: len(own)]
    if not batches:
        finished(outcome, job, target)
    return batches


def with_sources(slots: Iterable[Slot], taps: Sequence[Slot]) -> list[Slot]:
    """Those of `taps` that are among `slots`, or that `slots` are computed from directly."""
    at_hand, found = set(taps), set(slots)
    pending = list(found)
    while pending:
        for source in filter(None, pending.pop().layer.inputs):
            if source not in found and source not in at_hand:
                pending.append(source)
            found.add(source)
    return [slot for slot in taps if slot in found]


def _run(target: Target, job: Job, own: list[Slot], taps: list[Slot]) -> Batch | None:
    """Each in a trip of its own, as a device's disk may be what is too small."""
    part = replace(job, taps=taps, copied=[slot for slot in taps if slot in job.copied])
    [outcome] = run_jobs(target, [part])
    return None if isinstance(outcome, Failed) else Batch(outcome, set(own))


def merged(job: Job, target: Target, batches: Sequence[Batch]) -> Finished:
    """One result that holds each tensor as its own batch gave it."""
    if len(batches) == 1:
        return batches[0].result
    values = {slot: batch.result.values[slot] for batch in batches for slot in batch.job.results}
    values |= {slot: batch.result.values[slot] for batch in batches for slot in batch.own}
    return replace(batches[-1].result, job=job, values=values, dump=dump_of(job, target, values))
