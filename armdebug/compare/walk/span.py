"""The layers between one tensor and the dumped tensors before it, to be replayed at will."""

from dataclasses import replace
from typing import final

from armdebug.compare.replay.estimate import Estimate, rounded
from armdebug.compare.replay.operation import Operation
from armdebug.compare.replay.replay import Replay
from armdebug.compare.report import Evidence
from armdebug.compare.walk.inference import TensorRef
from armdebug.graph.network import Layer, Slot
from workloads.reference.coding import encode
from workloads.tensor import Array, DataType


@final
class Span:
    """One operation, or more where the dump has a gap. It reads its inputs from the dump anew."""

    def __init__(self, ref: TensorRef):
        self.ref, self.slot, walk = ref, ref.slot, ref.walk
        self.last = walk.operations[self.slot]
        self.known: dict[Slot, Estimate] = {}
        self._unchanged: dict[tuple[Operation, bool], Replay] = {}
        found, pending = {self.last}, [self.last]
        while pending:
            for slot in filter(None, pending.pop().layer.inputs):
                if known := self.known.get(slot) or walk.recall(slot):
                    self.known[slot] = known
                elif walk.operations[slot] not in found:
                    found.add(walk.operations[slot])
                    pending.append(walk.operations[slot])
        self.operations = [
            operation for operation in dict.fromkeys(walk.operations.values()) if operation in found
        ]

    @property
    def layers(self) -> tuple[Layer, ...]:
        return tuple(layer for operation in self.operations for layer in operation.layers)

    def replay(
        self,
        until: Operation | None = None,
        swap: tuple[Operation, Operation] | None = None,
        bounded: bool = False,
    ) -> Replay:
        """The replay of the last operation, or of `until`.

        `swap` is an operation and what runs instead. `bounded` carries the bounds through a gap.
        """
        values, is_changed = dict(self.known), False
        for operation in self.operations:
            run = swap[1] if swap and swap[0] is operation else operation
            is_changed |= run is not operation
            if is_changed:
                replay = self._replayed(run, values, like=operation)
            elif (operation, bounded) in self._unchanged:
                replay = self._unchanged[operation, bounded]
            else:
                replay = self._unchanged[operation, bounded] = self._replayed(run, values, run)
            if operation is (until or self.last):
                break
            results = replay.bounded if bounded else replay.results
            for slot, result in zip(operation.outputs, results, strict=True):
                values.setdefault(slot, result.stored(slot.info, operation.precision))
        return replay

    def _replayed(
        self, operation: Operation, values: dict[Slot, Estimate], like: Operation
    ) -> Replay:
        """An operation that differs from `like` only in its values shares its kernel."""
        inputs = operation.gather(values)
        assert inputs is not None
        usual = self._unchanged.get((like, False))
        is_alike = _configuration(operation) == _configuration(like)
        if like.constants and operation.before:  # that kernel would not read the changed inputs
            is_alike = False
        return Replay(operation, inputs, usual.kernel if usual and is_alike else None)

    def expected(self) -> Array:
        result = self.replay().results[self.slot.index]
        return rounded(result.values, self.slot.info, self.last.precision)

    def evidence(self) -> Evidence:
        dumped = self.ref.walk.recall(self.slot)
        expected, info = self.expected(), self.slot.info
        states = {self.last.layer.inputs[i]: state for i, state in self.last.state.items()}
        inputs = {
            slot: encode(states.get(slot, x).values, slot.info) for slot, x in self.known.items()
        }
        actual = encode(dumped.values if dumped else expected, info)
        is_half = self.last.precision is DataType.FLOAT16
        values, how = (encode(expected, info), actual), self.ref.walk.run.dump.provenance
        return Evidence(self.layers, inputs, self.slot, *values, is_half, how)


def _configuration(operation: Operation) -> tuple[object, ...]:
    """What a kernel is made from, beside the shapes of its inputs."""
    return operation.layers, operation.operator, operation.descriptor, id(operation.observed)


def is_replayed(ref: TensorRef) -> bool:
    return not ref.is_copy and ref.slot in ref.walk.operations


def read_actual(ref: TensorRef) -> Array:
    dumped = ref.record and ref.walk.read(ref.slot, ref.record)
    return dumped.values if dumped else read_expected(ref)


def read_expected(ref: TensorRef) -> Array:
    """What the layer should have made of the dump's inputs to it."""
    slot, walk = ref.slot, ref.walk
    if is_replayed(ref):
        return Span(ref).expected()
    known = (None if ref.is_copy else walk.declared(slot)) or walk.recall(slot)
    return known.values if known else read_expected(replace(ref, record=None, is_copy=False))
