"""Going through one inference of a dump, layer by layer, with only the live tensors in memory."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from armdebug.compare.align.capture import Capture
from armdebug.compare.replay.allowances import chooses
from armdebug.compare.replay.estimate import Estimate
from armdebug.compare.replay.judgement import Finding, judge, judge_copy
from armdebug.compare.replay.precision import is_finite, is_printed, read_stored, real
from armdebug.compare.replay.step import Step
from armdebug.compare.replay.trial import Trial
from armdebug.compare.report import Status
from armdebug.compare.walk.planning import Planner
from armdebug.dumps.problems import DamagedRecordError
from armdebug.dumps.record import Record
from armdebug.graph.network import CONSTANT, INPUT, STAND_IN, Layer, Slot
from workloads.errors import Error
from workloads.tensor import DataType

#: Starts the note on a tensor that is in the dump, but that no replay can vouch for.
UNCHECKED = "unchecked: "


@dataclass(frozen=True)
class Place:
    """One tensor of one walk. It holds no values, and so may be kept."""

    walk: Walk
    slot: Slot
    record: Record | None
    #: Whether the record comes from a layer that the model lacks.
    is_copy: bool = False


@dataclass(frozen=True)
class Visit:
    place: Place
    #: The record's real values, if it could be read.
    dumped: Estimate | None = None
    #: Replays the layer, until the walk moves on. None from it means that it cannot be replayed.
    judge: Callable[[], Finding | None] = field(default=lambda: None)
    #: Why there is nothing to judge.
    note: str = ""

    @property
    def is_listed(self) -> bool:
        """Whether the tensor counts. A constant does only if the device printed it."""
        place, layer = self.place, self.place.slot.layer
        was_dumped = place.record or place.walk.capture.absences.is_damaged(layer)
        return layer.operator is not CONSTANT or bool(was_dumped)


class Walk:
    """Call `visit` for each layer in turn. `earlier` is the walk of the inference before."""

    def __init__(self, capture: Capture, inference: int, earlier: Walk | None = None):
        self.capture, self.inference = capture, inference
        self.alignment = capture.aligned(inference)
        self.supplied = capture.supplied(inference)
        self.planner = Planner(capture, self.alignment, earlier.state if earlier else {})
        #: What was run to get each tensor that can be replayed.
        self.steps: dict[Slot, Step] = {}
        #: The outputs that the next inference starts from.
        self.state: dict[Slot, Estimate] = {}
        self.values: dict[Slot, Estimate] = {}
        self.unexplained: list[Slot] = []
        #: What the last visit read or made for the last time.
        self.expired: list[Slot] = []
        self._unsure: set[Slot] = set()
        self._readers = capture.directory.network.readers()
        self._readers.subtract(capture.directory.network.outputs.values())

    def visit(self, layer: Layer) -> list[Visit]:
        self.expired = []
        if self.planner.is_fused_away(layer):
            return []
        layers = self.planner.layers_of(layer)
        dumped = [self._read(slot) for slot in layer.outputs]
        if layer.operator is CONSTANT:
            visits = [self._constant(layer.outputs[0], dumped[0])]
        elif layer.operator in (INPUT, STAND_IN):
            visits = list(map(self._given, layer.outputs, dumped))
        else:
            visits = self._computed(self.planner.step(layers, dumped, self.values), dumped)
        for slot in layer.outputs:
            visits += [self._copy(slot, record) for record in self.alignment.copies.get(slot, ())]
        for slot in filter(None, layers[0].inputs):
            self._readers[slot] -= 1
        for slot in filter(None, (*layers[0].inputs, *layer.outputs)):
            if not self._readers[slot]:
                self.values.pop(slot, None)
                self.expired.append(slot)
        return visits

    def recall(self, slot: Slot) -> Estimate | None:
        """A tensor that needs no replay: from the dump, the model or the inputs given."""
        dumped = self._read(slot)
        if slot.layer.data is not None:
            return self._trusted(slot, dumped)[0]
        copies = () if slot in self.steps else self.alignment.copies.get(slot, ())
        return dumped or self.declared(slot) or next((self.read(slot, r) for r in copies), None)

    def declared(self, slot: Slot) -> Estimate | None:
        """A constant as the model has it, or an input as it was given."""
        data = slot.layer.data
        return self.supplied.get(slot) if data is None else Estimate(real(data, slot.info))

    def read(self, slot: Slot, record: Record) -> Estimate | None:
        """A record's real values in the tensor's shape, unless it is damaged or of another size."""
        if math.prod(record.shape) != slot.info.size:
            return None
        try:
            stored = read_stored(record).reshape(slot.info.shape)
        except DamagedRecordError as error:
            self.capture.problems.append(str(error))
            return None
        return self.planner.sharpened(
            Estimate(real(stored, slot.info), is_printed(record, slot.info)), slot.info
        )

    def _read(self, slot: Slot) -> Estimate | None:
        record = self.alignment.records.get(slot)
        return self.read(slot, record) if record else None

    def _place(self, slot: Slot) -> Place:
        return Place(self, slot, self.alignment.records.get(slot))

    def _trusted(self, slot: Slot, dumped: Estimate | None) -> tuple[Estimate, Finding | None]:
        """The model's constant has all its digits. It stands unless the dump's really differs."""
        own = self.declared(slot)
        assert own
        if dumped is None:
            return own, None
        precision = self.planner.precision([slot.info], [dumped])
        finding = judge_copy(own, dumped, slot.info, precision)
        return dumped if finding.is_fault or precision is DataType.FLOAT16 else own, finding

    def _constant(self, slot: Slot, dumped: Estimate | None) -> Visit:
        self.values[slot], finding = self._trusted(slot, dumped)
        if dumped is None:
            return self._absent(slot)
        return Visit(self._place(slot), dumped, lambda: finding)

    def _given(self, slot: Slot, dumped: Estimate | None) -> Visit:
        """An input, or the output of an operator that we cannot run."""
        own = self.declared(slot)
        if known := dumped or own:
            self.values[slot] = known
        if dumped is None:
            return Visit(self._place(slot), note="given apart") if own else self._absent(slot)
        if slot.layer.operator is INPUT:
            finding = judge_copy(own or dumped, dumped, slot.info, DataType.FLOAT32)
            return Visit(self._place(slot), dumped, lambda: finding)
        sources = [self.values.get(source) for source in slot.layer.inputs if source]
        if not is_finite(dumped.values) and all(x and is_finite(x.values) for x in sources):
            return Visit(self._place(slot), dumped, lambda: _NON_FINITE)
        return Visit(self._place(slot), dumped, note=f"{UNCHECKED}its operator is not supported")

    def _computed(self, step: Step, dumped: list[Estimate | None]) -> list[Visit]:
        inputs = step.gather(self.values)
        if inputs is not None:
            self.steps |= dict.fromkeys(step.outputs, step)

        @cache
        def trial() -> Trial | None:
            try:
                return None if inputs is None else Trial(step, inputs)
            except Error as error:
                self.capture.problems.append(f"{step.layer.name!r} cannot be replayed: {error}")
                return None

        visits = [self._output(step, trial, *pair) for pair in enumerate(dumped)]
        for index in step.operator.carried(step.descriptor).values():
            if step.outputs[index] in self.values:
                self.state[step.outputs[index]] = self.values[step.outputs[index]]
        if inputs is None:
            note = f"{UNCHECKED}the dump lacks its input"
            return [replace(visit, note=note) if visit.dumped else visit for visit in visits]
        return visits

    def _output(
        self, step: Step, trial: Callable[[], Trial | None], index: int, dumped: Estimate | None
    ) -> Visit:
        slot = step.outputs[index]
        place = self._place(slot)
        if dumped:
            self.values[slot] = dumped
            return Visit(
                place, dumped, partial(_judged, trial, index, dumped, self._is_unsure(step))
            )
        if self._is_unsure(step):
            self._unsure.add(slot)
        if replayed := trial():
            self.values[slot] = value = replayed.bounded[index].stored(slot.info, step.precision)
            if replayed.has_finite_inputs and _is_surely_non_finite(value):
                return replace(self._absent(slot), judge=lambda: _NON_FINITE)
        return self._absent(slot)

    def _is_unsure(self, step: Step) -> bool:
        """Whether rounding in a gap may have turned a choice, as of an ArgMax, the other way."""
        sources = [slot for slot in step.layer.inputs if slot]
        is_doubted = any(slot in self.values and self.values[slot].bounds for slot in sources)
        return (is_doubted and chooses(step)) or not self._unsure.isdisjoint(sources)

    def _absent(self, slot: Slot) -> Visit:
        place = self._place(slot)
        if place.record and slot.layer.operator is STAND_IN:  # its shape is only the file's guess
            return Visit(place, note=f"{UNCHECKED}its operator is not supported")
        if place.record and math.prod(place.record.shape) != slot.info.size:
            return Visit(place, judge=lambda: _MISSHAPEN, note="its shape is wrong")
        if place.record:
            return Visit(place, note="its record is damaged")
        if slot.layer in self.alignment.absorbed:
            return Visit(place, note="made part of another layer")
        if not (excuse := self.capture.absences.excuse(slot)):
            self.unexplained.append(slot)
        return Visit(place, note=excuse or "not in the dump")

    def _copy(self, slot: Slot, record: Record) -> Visit:
        place, source = Place(self, slot, record, is_copy=True), self.values.get(slot)
        dumped = self.read(slot, record)
        if dumped is None:
            return Visit(place, note="its record is damaged")
        if source is None:
            self.values[slot] = dumped
            return Visit(place, dumped, note=f"{UNCHECKED}the dump lacks its input")
        finding = judge_copy(source, dumped, slot.info, self.planner.copy_precision(record, slot))
        if finding.is_fault:  # it is what later layers were given
            self.values[slot] = dumped
        return Visit(place, dumped, lambda: finding)


_NON_FINITE = Finding(Status.DIFFERENT, None, math.inf, 0.0, is_non_finite=True)
_MISSHAPEN = Finding(Status.DIFFERENT, None, math.inf, 0.0)


def _judged(
    trial: Callable[[], Trial | None], index: int, dumped: Estimate, is_unsure: bool
) -> Finding | None:
    replayed = trial()
    finding = replayed and judge(replayed, index, dumped)
    return None if is_unsure and finding and finding.status is Status.DIFFERENT else finding


def _is_surely_non_finite(value: Estimate) -> bool:
    """Whether a tensor that was not dumped has NaN or Inf however the device rounded."""
    if is_finite(value.values):
        return False
    versions = (value.values, *(value.draws or value.bounds or ()))
    return bool(np.all([~np.isfinite(x) for x in versions], 0).any())
