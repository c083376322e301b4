"""A whole run on CpuRef beside the dump, to show how far the two have drifted apart."""

from dataclasses import replace

import numpy as np

from armdebug.compare.metrics import measure, no_error
from armdebug.compare.replay.estimate import Estimate, rounded
from armdebug.compare.replay.judgement import Judgement
from armdebug.compare.replay.operation import Operation
from armdebug.compare.replay.precision import prints_as, step_of
from armdebug.compare.report import Metrics, Status
from armdebug.compare.walk.inference import Reading, Walk
from armdebug.graph.network import Slot
from workloads.errors import Error
from workloads.tensor import Array, DataType, TensorInfo

Judged = tuple[Reading, Judgement | None]


class Drift:
    """It takes the dump's values at inputs, after what cannot run, and while the two agree."""

    def __init__(self, walk: Walk, earlier: "Drift | None"):
        self._walk = walk
        self._state: dict[Slot, Estimate] = earlier._state if earlier else {}
        self._values: dict[Slot, Estimate] = {}
        #: The tensors that are the same in this run and in the walk.
        self._agreed: set[Slot] = set()
        #: The network's outputs in this run, as far as it has come.
        self.outputs: dict[Slot, Array] = {}

    def follow(
        self, readings: list[Reading], judgements: list[Judgement | None]
    ) -> list[Metrics | None]:
        """Run the layer of these readings, and give the total error of each."""
        own = [pair for pair in zip(readings, judgements, strict=True) if not pair[0].ref.is_copy]
        operation = self._walk.operations.get(own[0][0].ref.slot) if own else None
        measured = {}
        if operation and not self._agrees(operation, own):
            measured = self._run(operation, [reading for reading, _ in own])
        for reading, judgement in own:
            self._adopt(reading, judgement)
        totals = [self._total(reading, measured) for reading in readings]
        for slot in self._walk.expired:
            self._values.pop(slot, None)
        return totals

    def _agrees(self, operation: Operation, own: list[Judged]) -> bool:
        """Whether the walk's values are just what this run would compute."""
        is_plain = operation.precision is DataType.FLOAT32 and not operation.operator.stateful
        if not (is_plain and self._agreed.issuperset(filter(None, operation.layer.inputs))):
            return False
        return all(
            judgement and judgement.status is Status.IDENTICAL and not reading.dumped.printed
            if reading.dumped
            else reading.ref.slot in self._walk.values
            for reading, judgement in own
        )

    def _adopt(self, reading: Reading, judgement: Judgement | None) -> None:
        slot, walk = reading.ref.slot, self._walk
        if slot not in self._values:
            known = walk.values.get(slot) or reading.dumped
            if slot.layer.is_constant and judgement and known is reading.dumped:
                known = walk.declared(slot)  # the dump's constant is not quite the model's
            else:
                self._agreed.add(slot)
            if known is None:
                return
            self._values[slot] = known
        if walk.run.index.is_output(slot):
            self.outputs[slot] = self._values[slot].values

    def _run(self, operation: Operation, readings: list[Reading]) -> dict[Slot, Metrics]:
        """Compute the layer's outputs. Gives the errors of those that were measured on the way."""
        carried = operation.operator.carried(operation.descriptor)
        if operation.operator.stateful or operation.precision is not DataType.FLOAT32:
            slots = {index: operation.outputs[carried[index]] for index in operation.state}
            state = {i: self._state[slot] for i, slot in slots.items() if slot in self._state}
            operation = replace(operation, precision=DataType.FLOAT32, state=state, observed=None)
        inputs, measured = operation.gather(self._values), {}
        if inputs is None:
            return {}
        try:
            replay = self._walk.reuse.replay(operation, inputs)
        except Error:  # the walk reports it
            return {}
        for reading in readings:
            slot = reading.ref.slot
            if found := reading.dumped and replay.scan(slot.index, reading.dumped.values):
                values, measured[slot] = found[0], found[1].metrics
            else:
                values = rounded(replay.results[slot.index].values, slot.info, DataType.FLOAT32)
            self._values[slot] = Estimate(values)
        for index in carried.values():
            self._state[operation.outputs[index]] = self._values[operation.outputs[index]]
        return measured

    def _total(self, reading: Reading, measured: dict[Slot, Metrics]) -> Metrics | None:
        slot, expected = reading.ref.slot, self._values.get(reading.ref.slot)
        if reading.dumped is None or expected is None:
            return None
        known = None if reading.ref.is_copy else measured.get(slot)
        return total_error(expected.values, reading.dumped, slot.info, known)


def total_error(
    expected: Array, dumped: Estimate, info: TensorInfo, measured: Metrics | None = None
) -> Metrics:
    """How far the dump is from `expected`, beyond its digits. It may have been `measured`."""
    if expected is dumped.values or (dumped.printed and prints_as(expected, dumped.values)):
        return no_error(info.size, step_of(info))
    if measured is None and np.array_equal(expected, dumped.values):
        return no_error(info.size, step_of(info))
    return measured or measure(expected, dumped.values, step_of(info))
