"""Going through one inference of a dump, layer by layer, with only the live tensors in memory."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from armdebug.compare.align.alignment import fits
from armdebug.compare.align.run import DumpedRun
from armdebug.compare.findings import (
    Damaged,
    Finding,
    Remark,
    ReplayFailed,
    UndefinedScales,
    Unjudged,
)
from armdebug.compare.replay.allowances import is_undefined
from armdebug.compare.replay.estimate import Estimate
from armdebug.compare.replay.judgement import Judgement, judge, judge_copy
from armdebug.compare.replay.operation import Inputs, Operation
from armdebug.compare.replay.precision import (
    is_finite,
    is_printed,
    read_stored,
    real,
    to_float16,
)
from armdebug.compare.replay.replay import Replay
from armdebug.compare.report import Status
from armdebug.compare.walk.planning import Planner
from armdebug.compare.walk.reuse import FixedTensor, Reuse
from armdebug.dumps.problems import DamagedRecordError
from armdebug.dumps.record import Record
from armdebug.graph.evaluation import is_random
from armdebug.graph.network import CONSTANT, INPUT, STAND_IN, Layer, Slot
from armdebug.runtimes.dialect import Absence
from workloads.errors import Error
from workloads.ops import Kind, Trait
from workloads.reference.workload import decoded
from workloads.tensor import Array, DataType


@dataclass(frozen=True)
class TensorRef:
    """One tensor of one walk. It holds no values, and so may be kept."""

    walk: Walk
    slot: Slot
    record: Record | None
    #: Whether the record comes from a layer that the model lacks.
    is_copy: bool = False


@dataclass(frozen=True)
class Reading:
    ref: TensorRef
    #: The record's real values, if it could be read.
    dumped: Estimate | None = None
    #: Replays the layer, until the walk moves on. It gives None for a tensor that is absent.
    judge: Callable[[], Judgement | Unjudged | None] = field(default=lambda: None)
    #: Why there is nothing to judge.
    reason: Finding | None = None

    @property
    def is_listed(self) -> bool:
        """Whether the tensor counts. A constant does only if the device printed it."""
        ref, layer = self.ref, self.ref.slot.layer
        was_dumped = ref.record or ref.walk.run.absences.is_damaged(layer)
        return layer.operator is not CONSTANT or bool(was_dumped)


class Walk:
    """Call `visit` for each layer in turn. `earlier` is the walk of the inference before."""

    def __init__(self, run: DumpedRun, inference: int, earlier: Walk | None = None):
        self.run, self.inference = run, inference
        self.alignment = run.aligned(inference)
        self.reuse: Reuse = earlier.reuse if earlier and earlier.run is run else Reuse(run.index)
        #: Whether kernels and constants are kept for the next inference.
        self.prepares_next = self.reuse.fits_memory and inference + 1 < run.inferences
        #: Whether each fixed tensor so far has been as in the inference before.
        self._is_as_before = True
        self._last_visited: tuple[Layer, ...] = ()
        self.planner = Planner(run, self.alignment, earlier.state if earlier else {})
        #: What was run to get each tensor that can be replayed.
        self.operations: dict[Slot, Operation] = {}
        #: The outputs that the next inference starts from.
        self.state: dict[Slot, Estimate] = {}
        self.values: dict[Slot, Estimate] = {}
        self.unexplained: list[Slot] = []
        #: What the last visit read or made for the last time.
        self.expired: list[Slot] = []
        #: The replayed tensors that stand for rounding which the dump does not show.
        self._in_gap: set[Slot] = set()
        #: Those of them that follow a choice, as of an ArgMax, which that rounding may have turned.
        self._unsure: set[Slot] = set()

    @cached_property
    def supplied(self) -> dict[Slot, Estimate]:
        """The inputs that were given apart from the dump."""
        return self.run.supplied(self.inference)

    @cached_property
    def _readers(self) -> dict[Slot, int]:
        """How many layers have yet to read each tensor."""
        index = self.run.index
        return {slot: len(index.readers.get(slot, ())) for slot in index.slots}

    def release(self) -> None:
        """Let go of all that can be had again. Rows keep their walk for as long as they last."""
        self.values.clear()
        for name in ("supplied", "_readers"):
            vars(self).pop(name, None)

    def visit(self, layer: Layer) -> list[Reading]:
        self.expired = []
        if self.planner.is_fused_away(layer):
            return []
        layers = self.planner.layers_of(layer)
        if not self.prepares_next:
            self.reuse.forget(self._last_visited)
            self._last_visited = layers
        sources = [slot for slot in layers[0].inputs if slot]
        readings = self._fixed(layers) if layer in self.run.index.fixed else self._readings(layers)
        for slot in layer.outputs:
            readings += [self._copy(slot, record) for record in self.alignment.copies.get(slot, ())]
        for slot in sources:
            self._readers[slot] -= 1
        for slot in (*sources, *layer.outputs):
            if not self._readers[slot]:
                self.values.pop(slot, None)
                self.expired.append(slot)
        return readings

    def is_after_gap(self, slot: Slot) -> bool:
        """Whether the layer that makes `slot` read a tensor that the dump lacks."""
        operation = self.operations.get(slot)
        return operation is not None and not self._in_gap.isdisjoint(operation.layer.inputs)

    def recall(self, slot: Slot) -> Estimate | None:
        """A tensor that needs no replay: from the dump, the model or the inputs given."""
        dumped = self._read(slot)
        if slot.layer.is_constant:
            return self._trusted(slot, dumped)[0]
        copies = () if slot in self.operations else self.alignment.copies.get(slot, ())
        return dumped or self.declared(slot) or next((self.read(slot, r) for r in copies), None)

    def declared(self, slot: Slot) -> Estimate | None:
        """A constant as the model has it, or an input as it was given."""
        if kept := self.run.constants.get(slot):
            return Estimate(decoded(kept))
        data = slot.layer.data
        return self.supplied.get(slot) if data is None else Estimate(real(data, slot.info))

    def read(self, slot: Slot, record: Record) -> Estimate | None:
        """A record's real values in the tensor's shape, unless it is damaged or misshapen."""
        if not fits(record.shape, slot):
            return None
        try:
            stored = read_stored(record).reshape(slot.info.shape)
        except DamagedRecordError as error:
            self.run.findings.append(Damaged(error.problem))
            return None
        values, printed = real(stored, slot.info), is_printed(record, slot.info)
        return self.planner.sharpened(Estimate(values, printed, slack=record.slack), slot.info)

    def _readings(self, layers: tuple[Layer, ...]) -> list[Reading]:
        layer = layers[-1]
        dumped = [self._read(slot) for slot in layer.outputs]
        if layer.operator is CONSTANT:
            return [self._constant(layer.outputs[0], dumped[0])]
        if layer.operator in (INPUT, STAND_IN):
            return list(map(self._given, layer.outputs, dumped))
        if is_random(layer):
            return list(map(self._drawn, layer.outputs, dumped))
        return self._computed(self.planner.operation(layers, dumped, self.values), dumped)

    def _fixed(self, layers: tuple[Layer, ...]) -> list[Reading]:
        """A layer that depends on constants alone is judged again only if its records change."""
        layer = layers[-1]
        known = self.reuse.fixed.get(layer) if self._is_as_before else None
        if not (known or self.prepares_next):
            return self._readings(layers)
        refs = list(map(self._ref, layer.outputs))
        try:
            stored = [ref.record.read() if ref.record else None for ref in refs]
        except DamagedRecordError:
            self._is_as_before = False
            self.reuse.fixed.clear()
            return self._readings(layers)
        if not (known and all(map(FixedTensor.is_same, known, stored))):
            self._is_as_before = False
            known = self.reuse.fixed[layer] = list(map(self._kept, self._readings(layers), stored))
        for slot, tensor in zip(layer.outputs, known, strict=True):
            if tensor.value:
                self.values[slot] = tensor.value
            if tensor.operation:
                self.operations[slot] = tensor.operation
        pairs = zip(refs, known, strict=True)
        return [Reading(ref, x.dumped, x.judge, x.reason) for ref, x in pairs]

    def _kept(self, reading: Reading, stored: Array | None) -> FixedTensor:
        slot, outcome = reading.ref.slot, reading.judge()
        value, operation = self.values.get(slot), self.operations.get(slot)
        dumped = reading.dumped
        if dumped and value and dumped is not value and np.array_equal(dumped.values, value.values):
            dumped = replace(dumped, values=value.values)  # one array will do for both
        return FixedTensor(stored, dumped, lambda: outcome, reading.reason, value, operation)

    def _read(self, slot: Slot) -> Estimate | None:
        record = self.alignment.records.get(slot)
        return self.read(slot, record) if record else None

    def _ref(self, slot: Slot) -> TensorRef:
        return TensorRef(self, slot, self.alignment.records.get(slot))

    def _trusted(self, slot: Slot, dumped: Estimate | None) -> tuple[Estimate, Judgement | None]:
        """The model's constant has all its digits. It stands unless the dump's really differs."""
        own = self.declared(slot)
        assert own
        if dumped is None:
            return own, None
        precision = self.planner.precision([slot.info], [dumped])
        judgement = judge_copy(own, dumped, slot.info, precision)
        if judgement.is_fault and self.planner.leeway([slot.layer]).float16_weights:
            halves = own.map(to_float16)
            if not judge_copy(halves, dumped, slot.info, precision).is_fault:
                self.run.findings.append(Remark.FLOAT16_WEIGHTS)
                return halves, judge_copy(own, dumped, slot.info, DataType.FLOAT16)
        return dumped if judgement.is_fault or precision is DataType.FLOAT16 else own, judgement

    def _constant(self, slot: Slot, dumped: Estimate | None) -> Reading:
        self.values[slot], judgement = self._trusted(slot, dumped)
        if dumped is None:
            return self._absent(slot)
        return Reading(self._ref(slot), dumped, lambda: judgement)

    def _given(self, slot: Slot, dumped: Estimate | None) -> Reading:
        """An input, or the output of an operator that we cannot run."""
        own = self.declared(slot)
        if known := dumped or own:
            self.values[slot] = known
        if dumped is None:
            return Reading(self._ref(slot), reason=Absence.GIVEN) if own else self._absent(slot)
        if slot.layer.operator is INPUT:
            judgement = judge_copy(own or dumped, dumped, slot.info, DataType.FLOAT32)
            if own and not slot.info.dtype.is_float and judgement.status is Status.IDENTICAL:
                self.values[slot] = own  # it has the digits that text cuts off large integers
            return Reading(self._ref(slot), dumped, lambda: judgement)
        sources = [self.values.get(source) for source in slot.layer.inputs if source]
        if not is_finite(dumped.values) and all(x and is_finite(x.values) for x in sources):
            return Reading(self._ref(slot), dumped, lambda: _NON_FINITE)
        return Reading(self._ref(slot), dumped, judge=lambda: Unjudged.UNSUPPORTED)

    def _drawn(self, slot: Slot, dumped: Estimate | None) -> Reading:
        """Random numbers are whatever the dump says, and later layers are judged from those."""
        if dumped is None:
            return self._absent(slot)
        self.values[slot] = dumped
        judgement = judge_copy(dumped, dumped, slot.info, DataType.FLOAT32)
        return Reading(self._ref(slot), dumped, lambda: judgement, Remark.RANDOM)

    def _computed(self, operation: Operation, dumped: list[Estimate | None]) -> list[Reading]:
        inputs = operation.gather(self.values)
        if inputs is not None:
            self.operations |= dict.fromkeys(operation.outputs, operation)

        made: list[Replay | None] = []

        def replay() -> Replay | None:
            if not made:
                made.append(None if inputs is None else self._replay(operation, inputs))
            return made[0]

        readings = [self._output(operation, replay, *pair) for pair in enumerate(dumped)]
        for index in operation.operator.carried(operation.descriptor).values():
            if operation.outputs[index] in self.values:
                self.state[operation.outputs[index]] = self.values[operation.outputs[index]]
        if inputs is None:
            return [
                replace(r, judge=lambda: Unjudged.LACKS_INPUT) if r.dumped else r for r in readings
            ]
        return readings

    def _replay(self, operation: Operation, inputs: Inputs) -> Replay | None:
        try:
            return self.reuse.replay(operation, inputs)
        except Error as error:
            self.run.findings.append(ReplayFailed(operation.layer.name, str(error)))
            return None

    def _output(
        self,
        operation: Operation,
        replay: Callable[[], Replay | None],
        index: int,
        dumped: Estimate | None,
    ) -> Reading:
        slot = operation.outputs[index]
        ref = self._ref(slot)
        sources = [source for source in operation.layer.inputs if source]
        is_after_gap = self.is_after_gap(slot)
        is_unsure = not self._unsure.isdisjoint(sources) or (
            operation.has(Trait.RANKS) and any(self._has_bounds(source) for source in sources)
        )
        # Without a recurrent layer's result, there is no telling whether its state lasted.
        if operation.operator.stateful and operation.observed is None and self.inference:
            is_unsure |= not self.run.dialect.keeps_state
        if dumped:
            self.values[slot] = dumped
            return Reading(
                ref, dumped, partial(self._judged, ref, replay, dumped, is_after_gap, is_unsure)
            )
        if is_unsure:
            self._unsure.add(slot)
        if replayed := replay():
            value = replayed.bounded[index].stored(slot.info, operation.precision)
            self.values[slot] = value
            if value.bounds and (is_after_gap or self._was_stored(slot)):
                self._in_gap.add(slot)
            if replayed.makes_non_finite(index, _surely(value)):
                return replace(self._absent(slot), judge=lambda: _NON_FINITE)
        return self._absent(slot)

    def _judged(
        self,
        ref: TensorRef,
        replay: Callable[[], Replay | None],
        dumped: Estimate,
        is_after_gap: bool,
        is_unsure: bool,
    ) -> Judgement | Unjudged:
        replayed, index = replay(), ref.slot.index
        if replayed is None:
            return Unjudged.UNSUPPORTED
        outcome = judge(replayed, index, dumped, is_after_gap)
        if _passes(outcome):
            if is_undefined(replayed.operation):
                self.run.findings.append(UndefinedScales(ref.slot.layer.name))
            return outcome
        for remark, inputs in self.planner.narrowed(replayed.operation, replayed.inputs):
            other = judge(Replay(replayed.operation, inputs), index, dumped, is_after_gap)
            if _passes(other):
                self.run.findings.append(remark)
                return other
        is_different = isinstance(outcome, Judgement) and outcome.status is Status.DIFFERENT
        return Unjudged.AFTER_GAP if is_unsure and is_different else outcome

    def _has_bounds(self, slot: Slot) -> bool:
        return slot in self.values and self.values[slot].bounds is not None

    def _was_stored(self, slot: Slot) -> bool:
        """Whether a fuller dump would hold this tensor. No dump shows the inside of a kernel."""
        is_inside_node = slot.layer.node is not None and slot.tensor is None
        is_inside = is_inside_node or slot.layer in self.alignment.fused
        return not is_inside and slot.layer not in self.run.index.fixed

    def _absent(self, slot: Slot) -> Reading:
        ref = self._ref(slot)
        if ref.record and slot.layer.operator is STAND_IN:  # its shape is only the file's guess
            return Reading(ref, judge=lambda: Unjudged.UNSUPPORTED)
        if ref.record and not fits(ref.record.shape, slot):
            return Reading(ref, judge=lambda: _MISSHAPEN)
        if ref.record:
            return Reading(ref, reason=Absence.DAMAGED)
        if slot.layer in self.alignment.fused:
            return Reading(ref, reason=Absence.FUSED)
        if not (excuse := self.run.absences.excuse(slot)):
            self.unexplained.append(slot)
        return Reading(ref, reason=excuse or Absence.UNEXPLAINED)

    def _copy(self, slot: Slot, record: Record) -> Reading:
        ref, source = TensorRef(self, slot, record, is_copy=True), self.values.get(slot)
        dumped = self.read(slot, record)
        if dumped is None:
            return Reading(ref, reason=Absence.DAMAGED)
        if source is None:
            self.values[slot] = dumped
            return Reading(ref, dumped, judge=lambda: Unjudged.LACKS_INPUT)
        judgement = judge_copy(source, dumped, slot.info, self.planner.copy_precision(record, slot))
        # A copy is what later layers were given. That of a dropped reshape also closes its gap.
        only_moves = slot not in self.alignment.records and slot.layer.operator.kind is Kind.MOVE
        if only_moves and self._in_gap.isdisjoint(slot.layer.inputs):
            self._in_gap.discard(slot)
            self.values[slot] = dumped
        elif judgement.is_fault:
            self.values[slot] = dumped
        return Reading(ref, dumped, lambda: judgement)


_NON_FINITE = Judgement(Status.DIFFERENT, None, math.inf, 0.0, is_non_finite=True)
_MISSHAPEN = Judgement(Status.DIFFERENT, None, math.inf, 0.0)


def _passes(outcome: Judgement | Unjudged) -> bool:
    return isinstance(outcome, Judgement) and not outcome.is_fault


def _surely(value: Estimate) -> Array:
    """A tensor that was not dumped, with NaN or Inf only where no rounding could avoid them."""
    if is_finite(value.values):
        return value.values
    versions = value.draws or value.bounds or (value.values,)
    return np.where(np.any([np.isfinite(x) for x in versions], axis=0), 0, value.values)
