"""The layers between one tensor and the dumped tensors before it, to be replayed at will."""

from typing import final

from armdebug.compare.replay.estimate import Estimate, rounded
from armdebug.compare.replay.step import Step
from armdebug.compare.replay.trial import Trial
from armdebug.compare.report import Evidence
from armdebug.compare.walk.inference import Place
from armdebug.graph.network import Layer, Slot
from workloads.reference.coding import encode
from workloads.tensor import Array, DataType


@final
class Stretch:
    """One step, or more where the dump has a gap. It reads its inputs from the dump anew."""

    def __init__(self, place: Place):
        self.place, self.slot, walk = place, place.slot, place.walk
        self.last = walk.steps[self.slot]
        self.known: dict[Slot, Estimate] = {}
        found, pending = {self.last}, [self.last]
        while pending:
            for slot in filter(None, pending.pop().layer.inputs):
                if known := self.known.get(slot) or walk.recall(slot):
                    self.known[slot] = known
                elif walk.steps[slot] not in found:
                    found.add(walk.steps[slot])
                    pending.append(walk.steps[slot])
        self.steps = [step for step in dict.fromkeys(walk.steps.values()) if step in found]

    @property
    def layers(self) -> tuple[Layer, ...]:
        return tuple(layer for step in self.steps for layer in step.layers)

    def trial(
        self,
        until: Step | None = None,
        swap: tuple[Step, Step] | None = None,
        bounded: bool = False,
    ) -> Trial:
        """The last step's trial, or that of `until`. `swap` is a step and what runs instead."""
        values = dict(self.known)
        for step in self.steps:
            inputs = step.gather(values)
            assert inputs is not None
            trial = Trial(swap[1] if swap and swap[0] is step else step, inputs)
            if step is (until or self.last):
                break
            results = trial.bounded if bounded else trial.results
            for slot, result in zip(step.outputs, results, strict=True):
                values.setdefault(slot, result.stored(slot.info, step.precision))
        return trial

    def expected(self) -> Array:
        result = self.trial().results[self.slot.index]
        return rounded(result.values, self.slot.info, self.last.precision)

    def evidence(self) -> Evidence:
        dumped = self.place.walk.recall(self.slot)
        expected, info = self.expected(), self.slot.info
        states = {self.last.layer.inputs[i]: state for i, state in self.last.state.items()}
        inputs = {
            slot: encode(states.get(slot, x).values, slot.info) for slot, x in self.known.items()
        }
        actual = encode(dumped.values if dumped else expected, info)
        is_half = self.last.precision is DataType.FLOAT16
        return Evidence(self.layers, inputs, self.slot, encode(expected, info), actual, is_half)


def is_replayed(place: Place) -> bool:
    return not place.is_copy and place.slot in place.walk.steps


def read_actual(place: Place) -> Array:
    dumped = place.record and place.walk.read(place.slot, place.record)
    return dumped.values if dumped else read_expected(place)


def read_expected(place: Place) -> Array:
    """What the layer should have made of the dump's inputs to it."""
    slot, walk = place.slot, place.walk
    if is_replayed(place):
        return Stretch(place).expected()
    known = (None if place.is_copy else walk.declared(slot)) or walk.recall(slot)
    return known.values if known else read_expected(Place(walk, slot, None))
