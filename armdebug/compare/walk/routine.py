"""Judging later inferences by the steps that served an earlier one, side by side.

A walk decides much for each layer: whether it was fused, what it read, in what precision it ran.
Once one inference has passed, those decisions are a routine, and what is left is arithmetic. An
inference in which anything is not as usual gets a walk of its own.
"""

from __future__ import annotations

import operator
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from armdebug.compare.findings import Unjudged
from armdebug.compare.replay.estimate import Estimate
from armdebug.compare.replay.judgement import Judgement, QuickTest, judge, judge_copy
from armdebug.compare.replay.operation import Kernel, Operation
from armdebug.compare.replay.precision import FLOAT16_MAX
from armdebug.compare.replay.replay import Replay
from armdebug.compare.report import LayerReport, Metrics, Status
from armdebug.compare.walk.drift import drifted, total_error
from armdebug.compare.walk.inference import Reading, Walk
from armdebug.compare.walk.reuse import FixedTensor
from armdebug.dumps.record import Record
from armdebug.graph.network import INPUT, Network, Slot
from workloads.errors import Error
from workloads.ops import Trait
from workloads.parallel import spread
from workloads.tensor import Array, DataType

#: So many inferences are judged at a time. Only their figures wait in memory, and their outputs.
_AHEAD = 32
#: Threads take turns at the interpreter, so they gain nothing on tensors smaller than this.
_LEAST_FOR_THREADS = 8192


class Figures(NamedTuple):
    """What became of one tensor in one inference."""

    own: Judgement | None = None
    total: Metrics | None = None
    #: For an output of the network, its values in a whole run on CpuRef and in the dump.
    output: tuple[Array, Array] | None = None


@dataclass
class Stop:
    """One tensor of the routine, as it was in the inference that passed."""

    slot: Slot
    #: None for a constant that the dump lacks, which gets no row.
    row: LayerReport | None
    figures: Figures
    record: Record | None
    fixed: FixedTensor | None = None
    operation: Operation | None = None
    kernel: Kernel | None = None
    test: QuickTest | None = None
    #: The tensors that nothing reads after this one.
    expired: list[Slot] = field(default_factory=list)


class _UnusualError(Exception):
    """This inference needs a walk."""


class Recorder:
    """Notes the steps of one walk, for as long as they can serve as a routine."""

    def __init__(self, walk: Walk):
        self._walk = walk
        self._stops: list[Stop] = []
        self._is_usual = walk.prepares_next and not walk.run.dump.problems

    def note(self, reading: Reading, row: LayerReport | None, figures: Figures) -> None:
        """Call this for each reading, before the walk moves on to the next layer."""
        if not self._is_usual:
            return
        walk, slot, own = self._walk, reading.ref.slot, figures.own
        stop = Stop(slot, row, figures, reading.ref.record)
        self._stops.append(stop)
        if slot is slot.layer.outputs[-1]:
            stop.expired = walk.expired
        is_right = not own.is_fault if own else stop.record is None
        if reading.ref.is_copy or not is_right or (row and row.has_nan):
            self._is_usual = False
        elif fixed := walk.reuse.fixed.get(slot.layer):
            stop.fixed = fixed[slot.index]
            self._is_usual = stop.fixed.value is not None
        elif operation := walk.operations.get(slot):
            self._is_usual = _is_plain(operation, stop)
            stop.operation, stop.kernel = operation, walk.reuse.kernel_of(operation)
        else:
            self._is_usual = slot.layer.operator is INPUT

    def routine(self) -> Routine | None:
        """Call this once the walk has been through every layer."""
        walk = self._walk
        if self._is_usual and not (walk.unexplained or walk.alignment.strays):
            return Routine(walk, self._stops)
        return None


def _is_plain(operation: Operation, stop: Stop) -> bool:
    """Whether the planner would decide the same in any inference, and there is no gap."""
    if operation.precision is not DataType.FLOAT32 or operation.is_hybrid:
        return False
    if stop.record:
        return not operation.operator.stateful
    infos = (*operation.layer.input_infos, *operation.layer.output_infos)
    types = {info and (info.dtype, info.quantization) for info in infos}
    return operation.has(Trait.PICKS) and len(infos) == 2 and len(types) == 1


class Routine:
    """Judges the inferences after that of `walk`, whose tensors were `stops`."""

    def __init__(self, walk: Walk, stops: list[Stop]):
        self.stops, self._walk = stops, walk
        self._results: dict[int, tuple[Walk, list[Figures]] | None] = {}
        #: A record's reader may be the user's own, and need not expect threads.
        self._reading = threading.Lock()
        sizes = [stop.slot.info.size for stop in stops if stop.operation]
        self._cost = sum(sizes) if sum(sizes) >= _LEAST_FOR_THREADS * len(sizes) else 0

    def judge(
        self, inference: int, networks: Sequence[Network]
    ) -> tuple[Walk, list[Figures]] | None:
        """The figures of each stop, or None if `inference` needs a walk.

        `networks` has that of each inference. Those that follow are judged at the same time.
        """
        if inference not in self._results:
            run, ahead = self._walk.run, range(inference, len(networks))[:_AHEAD]
            numbers = takewhile(lambda number: networks[number] is run.index.network, ahead)
            walks = [Walk(run, number, self._walk) for number in numbers]
            spread(self._judge_each, len(walks), walks, cost=self._cost)
        return self._results.pop(inference)

    def _judge_each(self, start: int, stop: int, walks: list[Walk]) -> None:
        for walk in walks[start:stop]:
            alignment, result = walk.alignment, None
            is_alike = alignment.records.keys() == self._walk.alignment.records.keys()
            if is_alike and not (alignment.copies or alignment.strays):
                with suppress(_UnusualError, Error), np.errstate(all="ignore"):
                    result = walk, list(map(_Round(walk, self._reading).figures, self.stops))
            walk.operations = self._walk.operations
            walk.release()
            self._results[walk.inference] = result


class _Round:
    """One inference on its way through a routine."""

    def __init__(self, walk: Walk, reading: threading.Lock):
        self._walk, self._records, self._reading = walk, walk.alignment.records, reading
        #: The live tensors as the dump has them, and as a whole run on CpuRef has them.
        self._dumped: dict[Slot, Estimate] = {}
        self._drifted: dict[Slot, Estimate] = {}
        #: The current layer, replayed from each of those.
        self._replays: list[Replay] = []

    def figures(self, stop: Stop) -> Figures:
        slot, record = stop.slot, self._records.get(stop.slot)
        stored = None
        if record and stop.record:
            if _form(record) != _form(stop.record):
                raise _UnusualError
            with self._reading:
                stored = record.read()
        if stop.fixed and stop.fixed.value:
            if not stop.fixed.is_same(stored):
                raise _UnusualError
            self._dumped[slot] = self._drifted[slot] = stop.fixed.value
            figures = stop.figures
        else:
            dumped = (
                self._walk.decoded(slot, record, stored) if record and stored is not None else None
            )
            if stop.operation:
                figures = self._computed(stop, stop.operation, dumped)
            else:
                figures = self._given(slot, dumped)
            if dumped and self._walk.run.index.is_output(slot):
                figures = figures._replace(output=(self._drifted[slot].values, dumped.values))
        for expired in stop.expired:
            self._dumped.pop(expired, None)
            self._drifted.pop(expired, None)
        return figures

    def _given(self, slot: Slot, dumped: Estimate | None) -> Figures:
        with self._reading:
            supplied = self._walk.supplied.get(slot)
        if known := dumped or supplied:
            _require_ordinary(slot, known)
            self._dumped[slot] = self._drifted[slot] = known
        if dumped is None:
            return Figures()
        own = judge_copy(supplied or dumped, dumped, slot.info, DataType.FLOAT32)
        if own.is_fault:
            raise _UnusualError
        return Figures(own, total_error(dumped.values, dumped, slot.info))

    def _computed(self, stop: Stop, operation: Operation, dumped: Estimate | None) -> Figures:
        slot = stop.slot
        if not slot.index:
            inputs = [source and self._dumped[source] for source in operation.layer.inputs]
            others = [source and self._drifted[source] for source in operation.layer.inputs]
            self._replays = [Replay(operation, inputs, stop.kernel)]
            if not all(map(operator.is_, inputs, others)):
                self._replays.append(Replay(operation, others, stop.kernel))
        replay, whole = self._replays[0], self._replays[-1]
        if dumped is None:  # the layer only moves values
            moved = Estimate(replay.results[0].values, any(x and x.printed for x in replay.inputs))
            self._dumped[slot] = moved
            self._drifted[slot] = moved if whole is replay else whole.results[0]
            return Figures()
        stop.test = stop.test or QuickTest(replay, slot.index, dumped)
        own: Judgement | Unjudged | None = stop.test.judge(replay, dumped, most=FLOAT16_MAX)
        if own is None:
            _require_ordinary(slot, dumped)
            own = judge(replay, slot.index, dumped)
        if isinstance(own, Unjudged) or own.is_fault:
            raise _UnusualError
        self._dumped[slot] = dumped
        if whole is replay and own.status is Status.IDENTICAL and not dumped.printed:
            self._drifted[slot] = dumped
            return Figures(own, own.metrics)
        values, measured = drifted(whole, slot, dumped)
        self._drifted[slot] = Estimate(values)
        return Figures(own, total_error(values, dumped, slot.info, measured))


#: What must be the same in a record for the routine to read and judge it as before.
_form = operator.attrgetter("shape", "exact", "accelerated")


def _require_ordinary(slot: Slot, tensor: Estimate) -> None:
    """NaN, Inf and values beyond float16 each call for a note."""
    if slot.info.dtype.is_float and not np.abs(tensor.values).max(initial=0) <= FLOAT16_MAX:
        raise _UnusualError
