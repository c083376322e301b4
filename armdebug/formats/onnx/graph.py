"""The network while it is being read, and the folding of what is known before it runs."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace

import onnx

from armdebug.formats.onnx.file import OnnxFile, reads
from armdebug.formats.refusals import ModelError
from armdebug.formats.request import Request
from armdebug.graph.constants import Recipe
from armdebug.graph.evaluation import is_known, recipe_for
from armdebug.graph.network import CONSTANT, INPUT, Layer, Network, Slot
from workloads.tensor import Array, Quantization, TensorInfo

MAX_FOLDED_BYTES = 4 * 2**30
#: Weights of 2 bits grow this much as float32. Constants that grow more count towards the limit.
_UNPACKING = 16

#: A tensor of the model. A constant stays an array until a layer reads it, and may have any type.
Value = Slot | Array

#: Layers that only move their first input's values, and so can carry any quantization.
_CARRIERS = ("Gather", "Reshape", "Transpose")


class Graph:
    """A draft of the network, in which shape arithmetic still has layers."""

    def __init__(self, file: OnnxFile, request: Request):
        self.file, self.request = file, request
        self.draft = Network()
        #: The outputs of StandIns that no `TensorInfo` describes, with what is known of them.
        self.opaque: dict[Slot, onnx.TypeProto] = {}
        #: The tensors of types that we lack, such as sequences, and the nodes that compute each.
        self.foreign: dict[str, list[onnx.NodeProto]] = {}
        #: The tensors that come after a shape which depends on an inference's values.
        self.varying: set[str] = set()
        #: The layers of such tensors that could be folded. They stay, as a run would dump them.
        self.unfolded: set[Layer] = set()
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
        return self._values[name] if name in self._values else self.file.array(name)

    def is_computed(self, name: str) -> bool:
        """Whether the tensor is an input or a node's output, and of a type that we have."""
        return name in self._values

    def is_opaque(self, name: str) -> bool:
        value = self._values.get(name)
        return isinstance(value, Slot) and value in self.opaque

    def is_folded(self, layer: Layer) -> bool:
        """Whether the network gets Constants in place of this layer."""
        return layer not in self.unfolded and is_known(layer.outputs[0])

    def slot(self, name: str) -> Slot:
        value = self.value(name)
        return value if isinstance(value, Slot) else self.constant(name, value)

    def bind(self, name: str, value: Value, *, dumpable: bool = True) -> None:
        if name in self._values:
            raise ModelError(f"the model is damaged: tensor {name!r} is written twice")
        self._values[name] = value
        if isinstance(value, Slot) and dumpable:
            value.tensor = self.file.tensor_numbers[name], name

    def constant(self, name: str, values: Array, quantization: Quantization | None = None) -> Slot:
        """The Constant for the tensor `name`, which all its readers share."""
        if (name, quantization) not in self._constants:
            key: Hashable = None if self.is_computed(name) else name
            info = TensorInfo(values.shape, values.dtype, quantization)
            slot = self.draft.constant_from(Recipe.of(values, key), info, name=name)
            self._constants[name, quantization] = slot
        return self._constants[name, quantization]

    def with_foreign_sources(self, node: onnx.NodeProto) -> list[onnx.NodeProto]:
        """`node`, after the nodes that compute those of its inputs whose types we lack."""
        sources = {id(n): n for name in reads(node) for n in self.foreign.get(name, ())}
        return [*sources.values(), node]

    def added(self, layer: Layer) -> None:
        """Take note of a new layer of the draft."""
        self._readers.update(filter(None, layer.inputs))
        size = sum(info.nbytes for info in layer.output_infos)
        has_grown = size > _UNPACKING * sum(info.nbytes for info in layer.input_infos if info)
        if has_grown and is_known(layer.outputs[0]):
            self._folded_bytes += size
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
            and not self._readers[slot]
            and all(self._readers[link] == 1 for link in chain[1:])
        )
        if possible:
            self._constants.pop((chain[-1].layer.name, None), None)
            for link in chain:
                link.info = replace(link.info, quantization=quantization)
        return possible

    def finish(self, network: Network) -> None:
        """Copy the layers that have work to do. What they read of the others becomes Constants."""
        moved: dict[Slot, Slot] = {}

        def move(slot: Slot) -> Slot:
            if slot not in moved:
                tensor = slot.tensor[1] if slot.tensor else slot.layer.name
                name = self.free_name(f"Constant:{tensor}")
                moved[slot] = network.constant_from(recipe_for(slot), slot.info, name=name)
            return moved[slot]

        for layer in self.draft.layers:
            if not self.is_folded(layer):
                twin = network.copy(layer, [slot and move(slot) for slot in layer.inputs])
                moved.update(zip(layer.outputs, twin.outputs, strict=True))
        for output in self.file.model.graph.output:
            slot = move(self.slot(output.name))
            if slot.layer.is_constant:  # other runtimes know an output by its tensor's name
                slot.tensor = self.file.tensor_numbers[output.name], output.name
            network.output(output.name, slot)
