"""Operators cut out of a TFLite model, as a model of their own."""

from collections.abc import Collection
from copy import copy
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from armdebug.formats.tflite.file import TfLiteFile, integers
from armdebug.formats.tflite.writing import mend, own_buffer, packed
from armdebug.graph.evaluation import known_value
from armdebug.graph.network import Network, Node, Slot


def excerpt(network: Network, nodes: Collection[Node], output: Slot) -> tuple[bytes, list[Slot]]:
    """A model of these operators alone that gives `output`, and the slots that are its inputs."""
    assert network.model
    file = TfLiteFile(network.model.path.read_bytes(), network.model.subgraph)
    operators = [file.operators[index] for index in sorted(node.index for node in nodes)]
    last = operators[-1]
    if output.tensor is None and hasattr(last.builtinOptions, "fusedActivationFunction"):
        last.builtinOptions.fusedActivationFunction = schema.ActivationFunctionType.NONE
    wanted = output.tensor[0] if output.tensor else integers(last.outputs)[0]
    part = _Part(file, network)
    for operator in operators:
        part.add(operator)
    part.graph.outputs = [part.places[wanted]]
    return packed(part.model), part.inputs


class _Part:
    """A new model, which takes over the tensors of `file` as its operators name them."""

    def __init__(self, file: TfLiteFile, network: Network):
        self._file = file
        self._slots = {
            s.tensor[0]: s for layer in network.layers for s in layer.outputs if s.tensor
        }
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs = file.model.version, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph.operators, self.graph.tensors, self.graph.inputs = [], [], []
        #: The new index of each tensor. An absent input is -1 in both models.
        self.places = {-1: -1}
        self.inputs: list[Slot] = []

    def add(self, operator: Any) -> None:
        self.model.operatorCodes.append(self._file.model.operatorCodes[operator.opcodeIndex])
        operator.opcodeIndex = len(self.graph.operators)
        operator.inputs = [self._place(t, is_read=True) for t in integers(operator.inputs)]
        operator.outputs = [self._place(t) for t in integers(operator.outputs)]
        operator.intermediates = [self._place(t) for t in integers(operator.intermediates)]
        self.graph.operators.append(operator)

    def _place(self, index: int, *, is_read: bool = False) -> int:
        if index in self.places:
            return self.places[index]
        self.places[index] = place = len(self.graph.tensors)
        tensor, buffer = copy(self._file.tensor(index)), own_buffer(self._file, index)
        if (slot := self._slots.get(index)) and buffer.data is None and not tensor.isVariable:
            tensor.shape, tensor.shapeSignature = slot.info.shape, None
            if is_read and (known := known_value(slot)) is not None:
                buffer.data = np.frombuffer(known.tobytes(), np.uint8)
            elif is_read:
                self.graph.inputs.append(place)
                self.inputs.append(slot)
        mend(tensor)
        tensor.buffer = len(self.model.buffers)
        self.graph.tensors.append(tensor)
        self.model.buffers.append(buffer)
        return place
