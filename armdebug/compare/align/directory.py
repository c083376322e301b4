"""Which tensors of a model a record's name can stand for, under each of Arm NN's schemes."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from armdebug.graph.network import CONSTANT, Layer, Network, Slot
from armdebug.runtimes.armnn import names
from workloads.ops.reduction import ReduceDescriptor

TRANSPOSES = ("Transpose", "Permute")
_HOISTED = ("Activation", "Addition", "Multiplication", "Floor", "FakeQuantization")
_CONSTANT_INPUTS = {"ConstantFilter": slice(1, 2), "ConstantBias": slice(2, 3)}


@dataclass(frozen=True)
class Meaning:
    slots: tuple[Slot, ...] = ()
    #: Whether the record comes from a layer that the model lacks, which only passes values on.
    is_copy: bool = False
    #: Whether the name says nothing, so that shapes and values must.
    is_anonymous: bool = False


class Directory:
    def __init__(self, network: Network):
        self.network = network
        self.slots = [slot for layer in network.layers for slot in layer.outputs]
        self.readers: defaultdict[Slot, list[Layer]] = defaultdict(list)
        self._named: defaultdict[str, list[Layer]] = defaultdict(list)
        self._nodes: defaultdict[int, list[Layer]] = defaultdict(list)
        for layer in network.layers:
            self._named[layer.name].append(layer)
            if layer.node:
                self._nodes[layer.node.index].append(layer)
            for slot in filter(None, layer.inputs):
                self.readers[slot].append(layer)
        self._tensors = {slot.tensor[1]: slot for slot in self.slots if slot.tensor}
        self._tensors |= network.outputs
        self._stand_ins = {key: slot for slot in self.slots if (key := slot.stand_in_key)}
        self._outputs = set(network.outputs.values())

    def meaning(self, name: str, slot: int) -> Meaning:
        if not name:
            return Meaning(tuple(s for s in self.slots if s.index == slot), is_anonymous=True)
        if (name, slot) in self._stand_ins and not _outputs(self._named.get(name, ()), slot):
            return Meaning((self._stand_ins[name, slot],))
        if layers := self.layers(name):
            # Arm NN 20.08 gives a FullyConnected's name to the reshape before it, too.
            found = _outputs([*self._named.get(f"Reshape_for:{name}", ()), *layers], slot)
            return Meaning((*found, *self._converted_constants(found)))
        if name in self._tensors:
            return Meaning((self._tensors[name],))
        if names.REDUCE_STAGE.fullmatch(name):
            reduced = (s for s in self.slots if isinstance(s.layer.descriptor, ReduceDescriptor))
            return Meaning(tuple(reduced), is_anonymous=True)
        return Meaning(self._copied(name), is_copy=True)

    def layers(self, name: str) -> list[Layer]:
        """The layers whose outputs a record of this name may hold."""
        if name in self._named:
            return self._named[name]
        if (output := names.unfold(name).output) != name:
            return self.layers(output)
        if parsed := names.PARSER.fullmatch(name):
            return self._from_parser(parsed["base"], int(parsed["node"]), parsed["activation"])
        if parsed := names.DELEGATE.fullmatch(name):
            return self._from_delegate(parsed["kind"], self._nodes.get(int(parsed["node"]), []))
        return []

    def is_delegates(self, name: str) -> bool:
        return name not in self._named and bool(names.DELEGATE.fullmatch(name))

    def parts(self, name: str) -> list[Layer]:
        """All the layers that the optimizer made into the one of this name."""
        every = () if name in self._named else names.unfold(name).every
        return [layer for part in every if part != name for layer in self.layers(part)]

    def sole_reader(self, slot: Slot) -> Layer | None:
        readers = self.readers.get(slot, ())
        return readers[0] if len(readers) == 1 and slot not in self._outputs else None

    def is_read(self, slot: Slot) -> bool:
        return slot in self._outputs or bool(self.readers.get(slot))

    def hoisted_over(self, transpose: Layer) -> list[Layer]:
        """The layers that Arm NN moves a transpose up over: it goes on while nothing else reads."""
        passed, pending = [transpose], [transpose]
        while pending:
            for slot in filter(None, pending.pop().inputs):
                is_free = slot not in self._outputs and set(self.readers[slot]) <= set(passed)
                if is_free and slot.layer.operator.name in _HOISTED and slot.layer not in passed:
                    passed.append(slot.layer)
                    pending.append(slot.layer)
        return passed[1:]

    def _from_parser(self, base: str, index: int, activation: str | None) -> list[Layer]:
        """Names that differ between releases."""
        layers = self._nodes.get(index, [])
        if activation and base in self._named:
            return [layer for layer in layers[1:] if layer.operator.name == "Activation"]
        is_floor_div = base.startswith("Div:") and not activation
        return [x for x in layers if is_floor_div and x.node and x.node.kind == "FLOOR_DIV"]

    def _from_delegate(self, kind: str, layers: list[Layer]) -> list[Layer]:
        if kind.startswith("Constant"):
            chosen = _CONSTANT_INPUTS.get(kind, slice(None))
            sources = (slot.layer for layer in layers for slot in layer.inputs[chosen] if slot)
            return [source for source in sources if source.operator is CONSTANT]
        wanted = {"Activation"} if kind in names.DELEGATE_ACTIVATIONS else {kind}
        if matching := [layer for layer in layers if layer.operator.name in wanted]:
            return matching
        if kind == "Reshape" or kind in names.DELEGATE_ACTIVATIONS:
            return []
        working = [x for x in layers if x.operator.name not in ("Activation", "Reshape")]
        return working or layers

    def _converted_constants(self, slots: Iterable[Slot]) -> list[Slot]:
        """Arm NN transposes a constant ahead of time, and dumps that under the constant's name."""
        readers = (self.sole_reader(slot) for slot in slots if slot.layer.operator is CONSTANT)
        return [r.outputs[0] for r in readers if r and r.operator.name in TRANSPOSES]

    def _copied(self, name: str) -> tuple[Slot, ...]:
        """The tensors that a converter or a reshape of Arm NN's own may have been given."""
        if after := names.AFTER.fullmatch(name):
            source = after["layer"]
            inputs = tuple(self.network.inputs.values())
            return _outputs(self.layers(source), int(after["index"])) if source else inputs
        for pattern in names.BEFORE:
            if before := pattern.fullmatch(name):
                return self._inputs_of(before["layer"], before["index"])
        if (parsed := names.DELEGATE.fullmatch(name)) and parsed["kind"] == "Reshape":
            layers = self._nodes.get(int(parsed["node"]), [])
            return tuple(s for layer in layers for s in (*layer.inputs, *layer.outputs) if s)
        if (parsed := names.PARSER.fullmatch(name)) and parsed["activation"]:
            return _outputs(self._named.get(parsed["base"], ()), 0)  # one that the model lacks
        return ()

    def _inputs_of(self, reader: str, index: str | None) -> tuple[Slot, ...]:
        if reader in self.network.outputs:
            return (self.network.outputs[reader],)
        if not reader:
            return tuple(self.network.outputs.values())
        chosen = slice(None) if index is None else slice(int(index), int(index) + 1)
        layers = self.layers(names.unfold(reader).base)
        return tuple(slot for layer in layers for slot in layer.inputs[chosen] if slot)


def _outputs(layers: Iterable[Layer], index: int) -> tuple[Slot, ...]:
    return tuple(layer.outputs[index] for layer in layers if 0 <= index < len(layer.outputs))
