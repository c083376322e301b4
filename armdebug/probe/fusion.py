"""Finding the few tensors whose taps change a model's outputs, as they keep layers from fusing."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import replace

from armdebug.graph.network import Network, Slot
from armdebug.probe.outputs import distance
from armdebug.runtimes.batches import Batch
from armdebug.runtimes.jobs import Finished
from armdebug.runtimes.runner import run_jobs
from armdebug.runtimes.target import Target

_MOST_TRIED_SINGLY = 16


class Narrowing:
    """Takes taps away from a tapped run, until its outputs move as those of the plain run did."""

    def __init__(self, target: Target, plain: Finished, tapped: Batch):
        self._target, self._tapped = target, tapped
        self._far = distance(plain, tapped.result) / 2
        self._taps = list(tapped.job.taps)
        self._runs: dict[frozenset[Slot], Finished | None] = {
            frozenset(): tapped.result,
            frozenset(self._taps): plain,
        }

    def smallest_group(self) -> list[Slot]:
        """The tensors that must stay untapped. It takes about 2·log2(taps) runs."""
        taps = self._taps
        end = bisect_left(range(len(taps)), True, key=lambda n: self._moves(taps[:n]))
        # Most fusions span one tensor or two, so the search for the start begins near the end.
        size = 1
        while size < end and not self._moves(taps[end - size : end]):
            size *= 2
        sizes = range(size // 2 + 1, min(size, end))
        size = sizes.start + bisect_left(
            sizes, True, key=lambda n: self._moves(taps[end - n : end])
        )
        group = taps[max(end - size, 0) : end]
        if len(group) <= _MOST_TRIED_SINGLY:  # other branches lie in between
            for slot in group[1:-1]:
                if self._moves(rest := [other for other in group if other is not slot]):
                    group = rest
        return group

    def without(self, untapped: Collection[Slot]) -> Batch | None:
        """The tapped run again, but for these taps. None if it fails."""
        key, job = frozenset(untapped), self._tapped.job
        taps = [slot for slot in self._taps if slot not in key]
        job = replace(job, taps=taps, copied=[slot for slot in taps if slot in job.copied])
        if key not in self._runs:
            [outcome] = run_jobs(self._target, [job])
            self._runs[key] = outcome if isinstance(outcome, Finished) else None
        result = self._runs[key]
        return Batch(result, self._tapped.own) if result else None

    def _moves(self, untapped: Sequence[Slot]) -> bool:
        batch = self.without(untapped)
        return batch is not None and distance(batch.result, self._tapped.result) >= self._far


def layers_around(network: Network, group: Collection[Slot]) -> tuple[str, ...]:
    """The names of the layers that write or read these tensors."""
    tensors = set(group)
    touching = (x for x in network.layers if not tensors.isdisjoint((*x.inputs, *x.outputs)))
    return tuple(layer.name for layer in touching)
