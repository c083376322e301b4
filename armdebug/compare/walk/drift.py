"""A whole run on CpuRef beside the dump, to show how far the two have drifted apart."""

from contextlib import suppress
from dataclasses import replace

from armdebug.compare.metrics import measure, no_error
from armdebug.compare.replay.estimate import Estimate, rounded
from armdebug.compare.replay.judgement import Judgement
from armdebug.compare.replay.operation import Operation
from armdebug.compare.replay.precision import prints_as, step_of
from armdebug.compare.replay.replay import Replay
from armdebug.compare.report import Metrics, Status
from armdebug.compare.walk.inference import Reading, Walk
from armdebug.graph.network import Slot
from workloads.errors import Error
from workloads.tensor import Array, DataType


class Drift:
    """It takes the dump's values at inputs, after what cannot run, and while the two agree."""

    def __init__(self, walk: Walk, earlier: "Drift | None"):
        self._walk = walk
        self._state: dict[Slot, Estimate] = earlier._state if earlier else {}
        self._values: dict[Slot, Estimate] = {}
        self._agreed: set[Slot] = set()
        self._output_slots = set(walk.run.index.network.outputs.values())
        #: The network's outputs in this run, as far as it has come.
        self.outputs: dict[Slot, Array] = {}

    def follow(
        self, readings: list[Reading], judgements: list[Judgement | None]
    ) -> list[Metrics | None]:
        """Run the layer of these visits, and give the total error of each."""
        own = [(v, f) for v, f in zip(readings, judgements, strict=True) if not v.ref.is_copy]
        operation = self._walk.operations.get(own[0][0].ref.slot) if own else None
        if operation and not (
            self._has_agreed_inputs(operation) and all(_is_exact(*pair) for pair in own)
        ):
            self._run(operation)
        for reading, judgement in own:
            self._adopt(reading, judgement)
        totals = list(map(self._total, readings))
        for slot in self._walk.expired:
            self._values.pop(slot, None)
        return totals

    def _adopt(self, reading: Reading, judgement: Judgement | None) -> None:
        slot = reading.ref.slot
        known = self._walk.values.get(slot) or reading.dumped
        if slot.layer.is_constant and judgement and known is reading.dumped:
            known = self._walk.declared(slot)  # the dump's constant is not quite the model's
        elif slot not in self._values:
            self._agreed.add(slot)
        if known:
            self._values.setdefault(slot, known)
        if slot in self._output_slots and slot in self._values:
            self.outputs[slot] = self._values[slot].values

    def _has_agreed_inputs(self, operation: Operation) -> bool:
        is_plain = operation.precision is DataType.FLOAT32 and not operation.operator.stateful
        return is_plain and self._agreed.issuperset(filter(None, operation.layer.inputs))

    def _run(self, operation: Operation) -> None:
        carried = operation.operator.carried(operation.descriptor)
        slots = {index: operation.outputs[carried[index]] for index in operation.state}
        state = {index: self._state[slot] for index, slot in slots.items() if slot in self._state}
        plain = replace(operation, precision=DataType.FLOAT32, state=state, observed=None)
        if (inputs := plain.gather(self._values)) is not None:
            with suppress(Error):
                for slot, result in zip(
                    operation.outputs, Replay(plain, inputs).results, strict=True
                ):
                    self._values[slot] = Estimate(
                        rounded(result.values, slot.info, plain.precision)
                    )
                self._state |= {
                    operation.outputs[i]: self._values[operation.outputs[i]]
                    for i in carried.values()
                }

    def _total(self, reading: Reading) -> Metrics | None:
        slot, dumped = reading.ref.slot, reading.dumped
        expected = self._values.get(slot)
        if dumped is None or expected is None:
            return None
        if expected is dumped or (dumped.printed and prints_as(expected.values, dumped.values)):
            return no_error(slot.info.size, step_of(slot.info))
        return measure(expected.values, dumped.values, step_of(slot.info))


def _is_exact(reading: Reading, judgement: Judgement | None) -> bool:
    """Whether the dump holds just what the replay gives, with no digit lost."""
    is_same = judgement and judgement.status is Status.IDENTICAL
    return bool(is_same and reading.dumped and not reading.dumped.printed)
