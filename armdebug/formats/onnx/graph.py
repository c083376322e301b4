"""The network while it is being read, and the folding of what is known before it runs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import onnx

from armdebug.formats.dumped import DumpedShapes
from armdebug.formats.onnx.file import OnnxFile, array_of
from armdebug.formats.refusals import ModelError
from armdebug.graph.evaluation import known_value
from armdebug.graph.network import CONSTANT, INPUT, Layer, Network, Slot
from workloads.errors import InvalidArgumentError
from workloads.tensor import Array, Quantization

MAX_FOLDED_BYTES = 4 * 2**30

#: A tensor of the model. A constant stays an array until a layer reads it, and may have any type.
Value = Slot | Array

#: Layers that only move their first input's values, and so can carry any quantization.
_CARRIERS = ("Gather", "Reshape", "Transpose")


class Graph:
    """A draft of the network, in which shape arithmetic still has layers."""

    def __init__(self, file: OnnxFile, dumped: DumpedShapes):
        self.file, self.dumped = file, dumped
        self.draft = Network()
        #: The outputs of StandIns that no `TensorInfo` describes, with what is known of them.
        self.opaque: dict[Slot, onnx.TypeProto] = {}
        #: Whether some shape is only what the dump had, and so was not known ahead of that run.
        self.has_dumped_shapes = False
        #: The inputs whose values a node wanted ahead of time.
        self.wanted_inputs: set[str] = set()
        self._values: dict[str, Value] = {}
        self._constants: dict[tuple[str, Quantization | None], Slot] = {}
        self._readers: Counter[Slot] = Counter()
        self._names: Counter[str] = Counter()
        self._folded_bytes = 0

    def free_name(self, name: str) -> str:
        """Claim `name` for a layer, or if it is taken `name#2`, `name#3` and so on."""
        self._names[name] += 1
        return name if self._names[name] == 1 else self.free_name(f"{name}#{self._names[name]}")

    def value(self, name: str) -> Value:
        if name not in self._values:
            if name not in self.file.initializers:
                raise ModelError(f"the model is damaged: tensor {name!r} is never written")
            try:
                self._values[name] = array_of(self.file.initializers[name])
            except InvalidArgumentError as error:
                raise ModelError(f"tensor {name!r}: {error}") from None
        return self._values[name]

    def bind(self, name: str, value: Value, *, dumpable: bool = True) -> None:
        if name in self._values:
            raise ModelError(f"the model is damaged: tensor {name!r} is written twice")
        self._values[name] = value
        if isinstance(value, Slot) and dumpable:
            value.tensor = len(self._values), name

    def constant(self, name: str, values: Array, quantization: Quantization | None = None) -> Slot:
        """The Constant for the tensor `name`, which all its readers share."""
        if (name, quantization) not in self._constants:
            slot = self.draft.constant(values, quantization, name=name)
            self._constants[name, quantization] = slot
        return self._constants[name, quantization]

    def added(self, layer: Layer) -> None:
        """Take note of a new layer of the draft."""
        self._readers.update(filter(None, layer.inputs))
        if all(known_value(slot) is not None for slot in layer.inputs if slot):
            self._folded_bytes += sum(info.nbytes for info in layer.output_infos)
            if self._folded_bytes > MAX_FOLDED_BYTES:
                limit = MAX_FOLDED_BYTES // 2**30
                raise ModelError(f"over the limit of {limit} GiB for computed constants")

    def declare(self, slot: Slot, quantization: Quantization) -> bool:
        """Give plain integers the quantization that their first reader names, if it is not late.

        ONNX puts scales on operators and we put them on tensors, so this saves a layer.
        """
        chain = [slot]
        while chain[-1].layer.operator.name in _CARRIERS and (source := chain[-1].layer.inputs[0]):
            chain.append(source)
        possible = (
            chain[-1].layer.operator in (INPUT, CONSTANT)
            and slot.info.quantization is None
            and (quantization.axis is None or len(chain) == 1)
            and all(self._readers[link] == (link is not slot) for link in chain)
        )
        if possible:
            self._constants.pop((chain[-1].layer.name, None), None)
            for link in chain:
                link.info = replace(link.info, quantization=quantization)
        return possible

    def want(self, slot: Slot) -> None:
        """Note the inputs that `slot` depends on."""
        layers = {slot.layer}
        for layer in reversed(self.draft.layers):
            if layer in layers:
                layers.update(source.layer for source in layer.inputs if source)
        self.wanted_inputs |= {layer.name for layer in layers if layer.operator is INPUT}

    def finish(self, network: Network) -> None:
        """Copy the layers that have work to do. What they read of the others becomes Constants."""
        moved: dict[Slot, Slot] = {}

        def move(slot: Slot) -> Slot:
            if slot not in moved:
                values = known_value(slot)
                assert values is not None
                tensor = slot.tensor[1] if slot.tensor else slot.layer.name
                name = self.free_name(f"Constant:{tensor}")
                moved[slot] = network.constant(values, slot.info.quantization, name=name)
            return moved[slot]

        for layer in self._working():
            twin = network.copy(layer, [slot and move(slot) for slot in layer.inputs])
            moved.update(zip(layer.outputs, twin.outputs, strict=True))
        for output in self.file.model.graph.output:
            value = self.value(output.name)
            slot = value if isinstance(value, Slot) else self.constant(output.name, value)
            network.output(output.name, move(slot))

    def _working(self) -> Iterator[Layer]:
        return (layer for layer in self.draft.layers if known_value(layer.outputs[0]) is None)
