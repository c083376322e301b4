"""Judging later inferences by the decisions that served an earlier one.

A walk decides much for each layer: whether it was fused, what it read, in what precision it ran.
Once one inference has passed, those decisions are a routine, and what is left is arithmetic. An
inference in which anything is not as usual gets a walk of its own.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from operator import attrgetter

import numpy as np

from armdebug.compare.replay.operation import Operation
from armdebug.compare.report import LayerReport
from armdebug.compare.walk.batch import Batch, Figures, Stop
from armdebug.compare.walk.inference import Reading, Walk
from armdebug.graph.network import INPUT, Network, Slot
from workloads.errors import Error
from workloads.ops import Trait
from workloads.parallel import spread
from workloads.tensor import DataType

#: Inferences are judged in batches whose largest tensor has about this many values. Smaller
#: batches spend their time in Python, and larger ones wait for memory.
_BATCH_VALUES, _LARGEST_BATCH = 2**20, 32
#: So many batches are judged side by side. Only their figures and outputs then wait in memory.
_AHEAD = 16


class Recorder:
    """Notes the stops of one walk, for as long as they can serve as a routine."""

    def __init__(self, walk: Walk):
        self._walk = walk
        self._stops: list[Stop] = []
        self._is_usual = walk.prepares_next and not walk.run.dump.problems

    def note(self, reading: Reading, row: LayerReport | None, figures: Figures) -> None:
        """Call this for each reading, before the walk moves on to the next layer."""
        if not self._is_usual:
            return
        walk, slot, record = self._walk, reading.ref.slot, reading.ref.record
        stop = Stop(slot, row, figures, record)
        self._stops.append(stop)
        if slot is slot.layer.outputs[-1]:
            stop.expired = walk.expired
        is_right = not figures.own.is_fault if figures.own else record is None
        if reading.ref.is_copy or not is_right or (row and row.has_nan):
            self._is_usual = False
        elif fixed := walk.reuse.fixed.get(slot.layer):
            stop.fixed = fixed[slot.index]
            self._is_usual = stop.fixed.value is not None
        elif not _can_stack(slot) or (record and record.slack):
            self._is_usual = False
        elif operation := walk.operations.get(slot):
            stop.operation, stop.kernel = operation, walk.reuse.kernel_of(operation)
            has_no_gap = record is not None or _only_moves(operation)
            self._is_usual = stop.kernel is not None and _is_plain(operation) and has_no_gap
        else:
            self._is_usual = slot.layer.operator is INPUT

    def routine(self) -> Routine | None:
        """Call this once the walk has been through every layer."""
        walk = self._walk
        if self._is_usual and not (walk.unexplained or walk.alignment.strays):
            return Routine(walk, self._stops)
        return None


def _can_stack(slot: Slot) -> bool:
    """Whether the tensors of several inferences can be decoded as one."""
    quantization, dtype = slot.info.quantization, slot.info.dtype
    has_one_scale = quantization is None or quantization.axis is None
    return has_one_scale and (dtype is DataType.FLOAT32 or not dtype.is_float)


def _is_plain(operation: Operation) -> bool:
    """Whether the planner would decide the same in any inference that passes."""
    is_precise = operation.precision is DataType.FLOAT32 and not operation.is_hybrid
    return is_precise and not operation.operator.stateful


def _only_moves(operation: Operation) -> bool:
    """Whether the layer leaves no gap if the dump lacks it, as is so of a reshape."""
    infos = (*operation.layer.input_infos, *operation.layer.output_infos)
    types = {info and (info.dtype, info.quantization) for info in infos}
    return operation.has(Trait.PICKS) and len(infos) == 2 and len(types) == 1


class Routine:
    """Judges the inferences after that of `walk`, whose tensors were `stops`."""

    def __init__(self, walk: Walk, stops: list[Stop]):
        self.stops, self._walk = stops, walk
        self._results: dict[int, tuple[Walk, list[Figures]]] = {}
        self._tried: set[int] = set()
        #: A record's reader may be the user's own, and need not expect threads.
        self._reading = threading.Lock()
        sizes = [stop.slot.info.size for stop in stops if not stop.fixed]
        most = min(max(_BATCH_VALUES // max([1, *sizes]), 1), _LARGEST_BATCH)
        # An even number of batches of one size keeps two threads busy to the end.
        left = walk.run.inferences - walk.inference - 1
        batches = 2 * math.ceil(left / (2 * most))
        self._batch = math.ceil(left / batches)
        self._cost = self._batch * sum(sizes)

    def judge(
        self, inference: int, networks: Sequence[Network]
    ) -> tuple[Walk, list[Figures]] | None:
        """The figures of each stop, or None if `inference` needs a walk.

        `networks` has that of each inference. Those that follow are judged at the same time.
        """
        if inference not in self._tried:
            run, ahead = self._walk.run, range(inference, len(networks))[: _AHEAD * self._batch]
            self._tried = set(takewhile(lambda n: networks[n] is run.index.network, ahead))
            walks = [Walk(run, number, self._walk) for number in sorted(self._tried)]
            walks = list(filter(self._is_aligned_alike, walks))
            batches = [walks[n : n + self._batch] for n in range(0, len(walks), self._batch)]
            spread(self._judge_each, len(batches), batches, cost=self._cost)
        return self._results.pop(inference, None)

    def _is_aligned_alike(self, walk: Walk) -> bool:
        alignment, usual = walk.alignment, self._walk.alignment.records
        if alignment.copies or alignment.strays or alignment.records.keys() != usual.keys():
            return False
        return all(_form(record) == _form(usual[s]) for s, record in alignment.records.items())

    def _judge_each(self, start: int, stop: int, batches: list[list[Walk]]) -> None:
        for walks in batches[start:stop]:
            # A short batch repeats its last inference, so that the same kernels serve.
            batch = Batch(walks + walks[-1:] * (self._batch - len(walks)), self._reading)
            with suppress(Error), np.errstate(all="ignore"):
                by_inference = zip(*map(batch.figures, self.stops), strict=True)
                for walk, figures in zip(walks, by_inference, strict=False):
                    if walk not in batch.unusual:
                        self._results[walk.inference] = walk, list(figures)
            for walk in walks:
                walk.operations = self._walk.operations
                walk.release()


#: What must be the same in a record for the routine to read and judge it as before.
_form = attrgetter("shape", "exact", "slack", "accelerated")
