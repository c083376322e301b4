"""Operators cut out of a TFLite model, as a model of their own."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from armdebug.formats.storage import content_of
from armdebug.formats.tflite.file import TfLiteFile, integers
from armdebug.formats.tflite.writing import standalone
from armdebug.graph.evaluation import known_value
from armdebug.graph.fitting import parameters_of
from armdebug.graph.network import Network, Node, Slot
from workloads.tensor import Array


def excerpt(network: Network, nodes: Collection[Node], output: Slot) -> tuple[bytes, list[Slot]]:
    """A model of these operators alone that gives `output`, and the slots that are its inputs."""
    assert network.model
    path = network.model.path
    file = TfLiteFile(content_of(path), network.model.subgraph, path)
    indices = sorted({index for node in nodes for index in (*node.sources, node.index)})
    last = file.operators[indices[-1]]
    if output.tensor is None and hasattr(last.builtinOptions, "fusedActivationFunction"):
        last.builtinOptions.fusedActivationFunction = schema.ActivationFunctionType.NONE
    wanted = output.tensor[0] if output.tensor else integers(last.outputs)[0]
    slots = {s.tensor[0]: s for layer in network.layers for s in layer.outputs if s.tensor}
    part = Part(file, slots, indices, parameters_of(network, nodes))
    return part.model([wanted]), part.inputs


class Part:
    """The operators of `file` at `indices`, as a subgraph of their own.

    `slots` give the tensors their shapes. Those that are known, or in `values`, become constants.
    """

    def __init__(
        self,
        file: TfLiteFile,
        slots: Mapping[int, Slot],
        indices: Iterable[int],
        values: Mapping[Slot, Array],
    ):
        self._file, self._slots, self._values = file, slots, values
        self.graph = schema.SubGraphT()
        self.graph.operators, self.graph.tensors, self.graph.inputs = [], [], []
        self.inputs: list[Slot] = []
        #: The new index of each tensor. An absent input is -1 in both models.
        self._places = {-1: -1}
        self._data: dict[int, Array] = {}
        for index in indices:
            self._add(copy(file.operators[index]))

    def model(self, outputs: Iterable[int]) -> bytes:
        """The file, with these tensors of the original as its outputs."""
        self.graph.outputs = [self._places[tensor] for tensor in outputs]
        return standalone(self._file, self.graph, self._data)

    def _add(self, operator: Any) -> None:
        operator.inputs = [self._place(t, is_read=True) for t in integers(operator.inputs)]
        operator.outputs = [self._place(t) for t in integers(operator.outputs)]
        operator.intermediates = [self._place(t) for t in integers(operator.intermediates)]
        self.graph.operators.append(operator)

    def _place(self, index: int, *, is_read: bool = False) -> int:
        if index in self._places:
            return self._places[index]
        self._places[index] = place = len(self.graph.tensors)
        self.graph.tensors.append(tensor := copy(self._file.tensor(index)))
        is_computed = not len(self._file.buffer(index)) and not tensor.isVariable
        if is_computed and (slot := self._slots.get(index)):
            tensor.shape, tensor.shapeSignature = slot.info.shape, None
            if is_read:
                self._feed(place, slot)
        if blocks := self._file.blocks(index):  # its scales and zero points are tensors too
            tensor.quantization = copy(tensor.quantization)
            tensor.quantization.details = details = copy(blocks)
            details.scales, details.zeroPoints = map(
                self._place, (blocks.scales, blocks.zeroPoints)
            )
        return place

    def _feed(self, place: int, slot: Slot) -> None:
        known = self._values[slot] if slot in self._values else known_value(slot)
        if known is None:
            self.graph.inputs.append(place)
            self.inputs.append(slot)
        else:
            self._data[place] = np.frombuffer(known.tobytes(), np.uint8)
