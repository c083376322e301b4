"""What Arm NN does to a network after its parser or a delegate has built it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from armdebug.dumps.dump import Dump
from armdebug.dumps.record import Record
from armdebug.graph.index import NetworkIndex
from armdebug.graph.network import Layer, Slot
from armdebug.runtimes.armnn import names
from armdebug.runtimes.armnn.kernels import accelerated_leeway
from armdebug.runtimes.dialect import Absence, Candidates, Dialect, Leeway, Name, Role, slots_at
from workloads.ops import Kind, Trait
from workloads.ops.reduction import ReduceDescriptor

#: The operators that the optimizer moves a transpose up over.
_PASSED = ("Activation", "Addition", "Multiplication", "Floor", "FakeQuantization")


class ArmNnNames(Dialect):
    """The names that the optimizer gives. A subclass says what the layers were called before."""

    def layers(self, index: NetworkIndex, name: str) -> list[Layer]:
        """The layers that a name may stand for, which the optimizer has not changed."""
        return index.named(name)

    def parse(self, name: str) -> Name:
        return names.parse(name)

    def candidates(self, index: NetworkIndex, name: str, slot: int) -> Candidates:
        if layers := self._unfolded_layers(index, name):
            found = slots_at(layers, slot)
            return Candidates((*found, *_transposed_constants(index, found)))
        if not name:
            return Candidates(slots_at(index.network.layers, slot), is_anonymous=True)
        if name in index.tensors:
            return Candidates((index.tensors[name],))
        if name == names.PADDED_POOLING:
            poolings = (_pooling_after(index, padded) for padded in index.slots)
            return Candidates(slots_at([x for x in poolings if x], slot), is_anonymous=True)
        if names.parse(name).role is Role.STAGE:
            reduced = (s for s in index.slots if isinstance(s.layer.descriptor, ReduceDescriptor))
            return Candidates(tuple(reduced), is_anonymous=True)
        return Candidates(self.copied(index, self.parse(name).layer), is_copy=True)

    def copied(self, index: NetworkIndex, name: str) -> tuple[Slot, ...]:
        """The tensors that a converter or a reshape of Arm NN's own may have been given."""
        network = index.network
        if after := names.AFTER.fullmatch(name):
            sources = slots_at(self._unfolded_layers(index, after["layer"]), int(after["index"]))
            return sources if after["layer"] else (*sources, *network.inputs.values())
        before = next(filter(None, (pattern.fullmatch(name) for pattern in names.BEFORE)), None)
        if not before:
            return ()
        reader, place = before["layer"], before["index"]
        if reader in network.outputs:
            return (network.outputs[reader],)
        chosen = slice(None) if place is None else slice(int(place), int(place) + 1)
        parsed = self.parse(reader)  # a convolution reads what the Pad folded into it would have
        layers = [x for part in parsed.parts or [parsed.base] for x in self.layers(index, part)]
        sources = tuple(slot for layer in layers for slot in layer.inputs[chosen] if slot)
        return sources if reader else (*sources, *network.outputs.values())

    def _unfolded_layers(self, index: NetworkIndex, name: str) -> list[Layer]:
        return self.layers(index, name) or self.layers(index, names.parse(name).layer)


class ArmNn(ArmNnNames):
    """The real Arm NN, whose optimizer and kernels do more than ours."""

    def restore(self, records: Sequence[Record], index: NetworkIndex | None) -> list[Record]:
        # An LSTM's result is in slot 2. No backend writes the two before it.
        lstms = {r.name for r in records if r.slot == 2 and (not r.name or "Lstm:" in r.name)}
        kept = [r for r in records if not (r.name in lstms and r.slot < 2)]
        with_two_slots = {record.name for record in kept if record.slot == 1}
        return [_named_by_slot(r) if r.name in with_two_slots else r for r in kept]

    def drops(self, index: NetworkIndex, slot: Slot) -> Absence | None:
        operator = slot.layer.operator
        if Trait.TRANSPOSES in operator.traits and _can_vanish(index, slot.layer):
            return Absence.OPTIMIZED
        if _pooling_after(index, slot):
            return Absence.FUSED
        readers = index.readers.get(slot, ())
        if operator.name == "BroadcastTo" and not index.is_output(slot):
            return Absence.OPTIMIZED if all(map(_broadcasts, readers)) else None
        return None

    def dumps_instead(self, index: NetworkIndex, slot: Slot) -> Slot | None:
        layer, reader = slot.layer, index.sole_reader(slot)
        if not (layer.node and reader and reader.node):
            return None
        if layer.node.kind == "TRANSPOSE_CONV" and reader.node == layer.node:
            return reader.outputs[0]  # its fused activation is never run
        sources = [source for source in (*layer.inputs, *reader.inputs) if source]
        has_constants = sum(source.layer.is_constant for source in sources) == 2
        if (layer.node.kind, reader.node.kind) == ("MatMul", "Add") and has_constants:
            return reader.outputs[0]  # the ONNX parser makes one layer of the two
        return None

    def moves_over(self, index: NetworkIndex, transpose: Layer) -> list[Layer]:
        """The optimizer goes on upwards for as long as nothing else reads a tensor."""
        passed, pending = [transpose], [transpose]
        while pending:
            for slot in filter(None, pending.pop().inputs):
                is_free = not index.is_output(slot) and set(index.readers[slot]) <= set(passed)
                if is_free and slot.layer.operator.name in _PASSED and slot.layer not in passed:
                    passed.append(slot.layer)
                    pending.append(slot.layer)
        return passed[1:]

    def backends(self, dump: Dump, record: Record | None) -> Sequence[str]:
        if _ran_on_cpuref(record) and not dump.outputs_only:
            return ["CpuRef"]
        named = super().backends(dump, record)
        if record and record.accelerated:
            return [backend for backend in named or ("CpuAcc", "GpuAcc") if backend != "CpuRef"]
        return named

    def leeway(self, layer: Layer, record: Record | None) -> Leeway:
        return Leeway() if _ran_on_cpuref(record) else accelerated_leeway(layer)


def _ran_on_cpuref(record: Record | None) -> bool:
    """Only a Debug layer's record can show that."""
    return record is not None and not (record.accelerated or record.origin)


def _named_by_slot(record: Record) -> Record:
    """Where others read its first sum too, a fused Add, Mul and Add has that in slot 0."""
    chain = names.ADD_MUL_ADD.fullmatch(record.name)
    if not chain:
        return record
    return replace(record, slot=0) if record.slot else replace(record, name=chain[1])


def _transposed_constants(index: NetworkIndex, slots: Sequence[Slot]) -> list[Slot]:
    """Arm NN transposes a constant ahead of time, and dumps that under the constant's name."""
    readers = (index.sole_reader(slot) for slot in slots if slot.layer.is_constant)
    return [r.outputs[0] for r in readers if r and Trait.TRANSPOSES in r.operator.traits]


def _pooling_after(index: NetworkIndex, slot: Slot) -> Layer | None:
    """The pooling that alone reads `slot`, if that is a Pad's result."""
    reader = index.sole_reader(slot) if slot.layer.operator.name == "Pad" else None
    return reader if reader and reader.operator.name == "Pooling2d" else None


def _can_vanish(index: NetworkIndex, transpose: Layer) -> bool:
    """Whether it may be a mere reshape, or cancel or repeat another transpose."""
    descriptor: Any = transpose.descriptor
    (source,) = filter(None, transpose.input_infos)
    if descriptor.view(np.empty(source.shape, np.uint8)).flags.c_contiguous:
        return True
    others = (x for x in index.network.layers if x is not transpose and x not in index.fixed)
    return any(Trait.TRANSPOSES in other.operator.traits for other in others)


def _broadcasts(layer: Layer) -> bool:
    return layer.operator.kind is Kind.POINTWISE and len(layer.inputs) == 2
