"""Several inferences on their way through a routine, with each tensor as one stack of them all."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from armdebug.compare.findings import Unjudged
from armdebug.compare.replay.allowances import is_weighted
from armdebug.compare.replay.estimate import Estimate, rounded
from armdebug.compare.replay.judgement import Judgement, QuickTest, judge, judge_copy
from armdebug.compare.replay.operation import Inputs, Kernel, Operation
from armdebug.compare.replay.precision import FLOAT16_MAX, is_printed, prints_as, read_stored, real
from armdebug.compare.replay.replay import Replay
from armdebug.compare.report import LayerReport, Metrics, Status
from armdebug.compare.walk.drift import total_error
from armdebug.compare.walk.inference import Walk
from armdebug.compare.walk.reuse import FixedTensor
from armdebug.dumps.record import Record
from armdebug.graph.network import Slot
from workloads.errors import Error
from workloads.ops import Kind, Trait
from workloads.reference.functions import activate
from workloads.tensor import Array, DataType


class Figures(NamedTuple):
    """What became of one tensor in one inference."""

    own: Judgement | None = None
    total: Metrics | None = None
    #: For an output of the network, its values in a whole run on CpuRef and in the dump.
    output: tuple[Array, Array] | None = None


@dataclass
class Stop:
    """One tensor of a routine, as it was in the inference that passed."""

    slot: Slot
    #: None for a constant that the dump lacks, which gets no row.
    row: LayerReport | None
    figures: Figures
    record: Record | None
    fixed: FixedTensor | None = None
    operation: Operation | None = None
    #: The tensors that nothing reads after this one.
    expired: list[Slot] = field(default_factory=list)
    #: The kernel for one inference. Then, from the first batch on, that for a batch and the test.
    kernel: Kernel | None = None
    batch_kernel: Kernel | None = None
    test: QuickTest | None = None


class Batch:
    """Call `figures` for each stop in turn. `reading` is held while a record is read."""

    def __init__(self, walks: Sequence[Walk], reading: threading.Lock):
        self._walks, self._reading = walks, reading
        #: The inferences that need a walk. Their figures mean nothing.
        self.unusual: set[Walk] = set()
        #: The live tensors as the dump has them, and as a whole run on CpuRef has them.
        self._dumped: dict[Slot, Estimate] = {}
        self._drifted: dict[Slot, Estimate] = {}
        #: Those that are the same in each inference, and so are no stacks.
        self._fixed: set[Slot] = set()
        #: The current layer's unrounded results, from the dumped and from the drifted inputs.
        self._own: list[Array] = []
        self._whole: list[Array] = []

    def figures(self, stop: Stop) -> list[Figures]:
        """What became of the stop's tensor in each inference."""
        slot = stop.slot
        if stop.fixed:
            figures = self._constant(stop, stop.fixed)
        else:
            dumped = self._read(slot, stop.record) if stop.record else None
            if stop.operation:
                figures = self._computed(stop, stop.operation, dumped)
            else:
                figures = self._given(slot, dumped)
            if dumped and self._walks[0].run.index.is_output(slot):
                pairs = zip(figures, self._drifted[slot].values, dumped.values, strict=True)
                figures = [x._replace(output=(np.asarray(a), np.asarray(b))) for x, a, b in pairs]
        for expired in stop.expired:
            self._dumped.pop(expired, None)
            self._drifted.pop(expired, None)
        return figures

    def _read(self, slot: Slot, usual: Record) -> Estimate:
        with self._reading:
            stored = np.array([read_stored(walk.alignment.records[slot]) for walk in self._walks])
        values = real(stored.reshape(len(stored), *slot.info.shape), slot.info)
        return Estimate(values, is_printed(usual, slot.info))

    def _constant(self, stop: Stop, fixed: FixedTensor) -> list[Figures]:
        assert fixed.value
        self._fixed.add(stop.slot)
        self._dumped[stop.slot] = self._drifted[stop.slot] = fixed.value
        if stop.record:
            with self._reading:
                for walk in self._walks:
                    if not fixed.is_same(walk.alignment.records[stop.slot].read()):
                        self.unusual.add(walk)
        return [stop.figures] * len(self._walks)

    def _given(self, slot: Slot, dumped: Estimate | None) -> list[Figures]:
        with self._reading:
            supplied = [walk.supplied.get(slot) for walk in self._walks]
        if dumped is None:
            if given := [x.values for x in supplied if x]:
                self._dumped[slot] = self._drifted[slot] = Estimate(np.array(given))
                for walk, values in zip(self._walks, given, strict=True):
                    self._require_ordinary(walk, slot, values)
            return [Figures()] * len(self._walks)
        self._dumped[slot] = self._drifted[slot] = dumped
        figures = []
        for number, walk in enumerate(self._walks):
            one = _one_of(dumped, number)
            self._require_ordinary(walk, slot, one.values)
            own = judge_copy(supplied[number] or one, one, slot.info, DataType.FLOAT32)
            if own.is_fault:
                self.unusual.add(walk)
            figures.append(Figures(own, total_error(one.values, one, slot.info)))
        return figures

    def _computed(self, stop: Stop, operation: Operation, dumped: Estimate | None) -> list[Figures]:
        slot, sources = stop.slot, [source for source in operation.layer.inputs if source]
        if not slot.index:
            self._own = self._whole = self._results(stop, operation, self._dumped)
            if any(self._dumped[source] is not self._drifted[source] for source in sources):
                self._whole = self._results(stop, operation, self._drifted)
        is_agreed = self._whole is self._own
        if dumped is None:  # the layer only moves values
            self._dumped[slot] = Estimate(self._own[0], self._dumped[sources[0]].printed)
            self._drifted[slot] = self._dumped[slot] if is_agreed else Estimate(self._whole[0])
            return [Figures()] * len(self._walks)
        self._dumped[slot] = dumped
        owns = self._judged(stop, operation, dumped)
        is_exact = all(own and own.status is Status.IDENTICAL for own in owns)
        if is_agreed and is_exact and not dumped.printed:
            self._drifted[slot] = dumped
            return [Figures(own, own.metrics if own else None) for own in owns]
        return list(map(Figures, owns, self._totals(slot, operation, dumped)))

    def _judged(self, stop: Stop, operation: Operation, dumped: Estimate) -> list[Judgement | None]:
        index, owns = stop.slot.index, []
        if stop.test is None:
            inputs = [source and self._dumped[source] for source in operation.layer.inputs]
            stop.test = QuickTest(operation, index, inputs, dumped)
        expected = np.empty(dumped.values.shape, np.float32) if dumped.printed else None
        scans = operation.scan(index, self._own[index], dumped.values, stop.test.share, expected)
        for number, scan in enumerate(scans):
            own = None
            if scan:
                is_text = expected is not None and prints_as(
                    expected[number], dumped.values[number]
                )
                own = stop.test.judge(scan, is_text, most=FLOAT16_MAX)
            owns.append(own or self._closely_judged(stop, operation, number))
        return owns

    def _closely_judged(self, stop: Stop, operation: Operation, number: int) -> Judgement | None:
        walk, dumped = self._walks[number], _one_of(self._dumped[stop.slot], number)
        self._require_ordinary(walk, stop.slot, dumped.values)
        if walk in self.unusual:
            return None
        replay = Replay(operation, self._inputs(operation, self._dumped, number), stop.kernel)
        outcome = judge(replay, stop.slot.index, dumped)
        if isinstance(outcome, Unjudged) or outcome.is_fault:
            self.unusual.add(walk)
            return None
        return outcome

    def _totals(self, slot: Slot, operation: Operation, dumped: Estimate) -> list[Metrics | None]:
        results = self._whole[slot.index]
        expected = np.empty(results.shape, np.float32)
        scans = operation.scan(slot.index, results, dumped.values, stored=expected)
        if not all(scans):
            if operation.activation:
                results = activate(results, operation.activation)
            expected = rounded(results, slot.info, DataType.FLOAT32)
        self._drifted[slot] = Estimate(expected)
        return [
            scan.metrics
            if scan and not dumped.printed
            else total_error(expected[n, ...], _one_of(dumped, n), slot.info, scan and scan.metrics)
            for n, scan in enumerate(scans)
        ]

    def _results(
        self, stop: Stop, operation: Operation, values: dict[Slot, Estimate]
    ) -> list[Array]:
        """A stack of unrounded results for each output, from one run if that is possible."""
        count, sources = len(self._walks), operation.layer.inputs
        if count > 1 and stop.test is None and self._keeps_apart(operation):
            inputs = [x and self._joined(x, values[x]) for x in sources]
            with suppress(Error):  # a constant does not broadcast over the batch
                stop.batch_kernel = stop.batch_kernel or Kernel(operation, inputs, count)
        if stop.batch_kernel:
            results = stop.batch_kernel([x and self._joined(x, values[x]).values for x in sources])
            pairs = zip(results, operation.layer.output_infos, strict=True)
            return [result.reshape(count, *info.shape) for result, info in pairs]
        assert stop.kernel
        each = (self._inputs(operation, values, number) for number in range(count))
        runs = [stop.kernel([x and x.values for x in inputs]) for inputs in each]
        return [
            np.array(stack) if count > 1 else stack[0][None] for stack in zip(*runs, strict=True)
        ]

    def _keeps_apart(self, operation: Operation) -> bool:
        """Whether inputs joined along their first axis give results that are joined likewise."""
        output, sources = operation.outputs[0].info, operation.layer.inputs
        varying = [slot for slot in sources if slot and slot not in self._fixed]
        if not all(info.rank > 1 for info in (output, *(slot.info for slot in varying))):
            return False
        if operation.operator.kind is Kind.POINTWISE:
            return all(
                (x.info.rank, x.info.shape[0]) == (output.rank, output.shape[0]) for x in varying
            )
        has_rows = is_weighted(operation) or operation.has(Trait.POOLS)
        return has_rows and varying == [sources[0]] and varying[0].info.shape[0] == output.shape[0]

    def _joined(self, slot: Slot, tensor: Estimate) -> Estimate:
        if slot in self._fixed:
            return tensor
        shape = slot.info.shape
        return Estimate(tensor.values.reshape(len(self._walks) * shape[0], *shape[1:]))

    def _inputs(self, operation: Operation, values: dict[Slot, Estimate], number: int) -> Inputs:
        return [
            slot and (values[slot] if slot in self._fixed else _one_of(values[slot], number))
            for slot in operation.layer.inputs
        ]

    def _require_ordinary(self, walk: Walk, slot: Slot, values: Array) -> None:
        """NaN, Inf and values beyond float16 each call for a note."""
        if slot.info.dtype.is_float and not np.abs(values).max(initial=0) <= FLOAT16_MAX:
            self.unusual.add(walk)


def _one_of(stack: Estimate, number: int) -> Estimate:
    return Estimate(stack.values[number, ...], stack.printed)
