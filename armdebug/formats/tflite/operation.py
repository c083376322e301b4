"""One operator of a TFLite file, as the rows of the operator table see it."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from armdebug.formats.dumped import DumpedShapes
from armdebug.formats.tflite.file import TfLiteFile, integers, names_of
from armdebug.graph.evaluation import known_value
from armdebug.graph.network import STAND_IN, Layer, Network, Node, Slot
from workloads.errors import InvalidArgumentError, require
from workloads.ops.activation import ActivationDescriptor, ActivationFunction
from workloads.tensor import Array, DataType, Domain, Quantization, Shape, TensorInfo

#: The activations that an operator can name in its options, which are also operators.
ACTIVATIONS = {
    "RELU": ActivationDescriptor("ReLu"),
    "RELU6": ActivationDescriptor("BoundedReLu", 6, 0),
    "RELU_N1_TO_1": ActivationDescriptor("BoundedReLu", 1, -1),
    "TANH": ActivationDescriptor("TanH"),
}
_ACTIVATION_NAMES = names_of(schema.ActivationFunctionType)


@dataclass(frozen=True)
class Row:
    """How to import one kind of operator."""

    #: Starts the names of its layers.
    prefix: str
    #: Adds the layers, and returns the slots for the operator's outputs.
    build: Callable[[Operation], Slot | Sequence[Slot]]
    #: The class of its options in the schema, whose defaults hold if the file gives none.
    options: str | None = None


class Graph:
    """The network so far, and the slot that holds each tensor of the file."""

    def __init__(self, file: TfLiteFile, network: Network, dumped: DumpedShapes):
        self.file, self.network, self.dumped = file, network, dumped
        self._slots: dict[int, Slot] = {}

    def add_input(self, tensor: int, shape: Shape | None) -> None:
        info, name = self.file.info(tensor), self.file.name(tensor)
        shape = info.shape if shape is None else shape
        self.bind(tensor, self.network.input(name, shape, info.dtype, info.quantization))

    def bind(self, tensor: int, slot: Slot) -> None:
        self._slots[tensor] = slot
        slot.tensor = tensor, self.file.name(tensor)

    def is_constant(self, tensor: int) -> bool:
        """Whether the tensor is one of the file's constants that no layer has read yet."""
        return tensor not in self._slots

    def slot(self, tensor: int) -> Slot:
        if self.is_constant(tensor):
            self.bind(tensor, self.constant(tensor, self.file.values(tensor)))
        return self._slots[tensor]

    def info(self, tensor: int) -> TensorInfo:
        return self.file.info(tensor) if self.is_constant(tensor) else self._slots[tensor].info

    def constant(self, tensor: int, values: Array, info: TensorInfo | None = None) -> Slot:
        """A Constant named after `tensor`, whose values may have been converted to `info`."""
        quantization = (info or self.file.info(tensor)).quantization
        return self.network.constant(
            values, quantization, name=f"Constant:{self.file.name(tensor)}"
        )

    def value(self, tensor: int) -> Array | None:
        """The stored values, if they are known before the network runs."""
        if self.is_constant(tensor):
            return self.file.values(tensor)
        return known_value(self._slots[tensor])


class Operation:
    def __init__(self, graph: Graph, index: int):
        self.graph, self.index = graph, index
        self.operator = operator = graph.file.operators[index]
        self._number, self.kind = graph.file.code(operator)
        self.input_tensors, self.output_tensors = map(integers, (operator.inputs, operator.outputs))
        self.options: Any = None
        self.node = Node(index, self.kind)
        self._prefix = "StandIn"

    def read(self, row: Row | None) -> None:
        """Add the operator's layers, or with no row a StandIn."""
        slots = self._built(row) if row else self._stand_in()
        count = len(self.output_tensors)
        require(len(slots) == count, f"expected {len(slots)} outputs, got {count}")
        for tensor, slot in zip(self.output_tensors, slots, strict=True):
            self.graph.bind(tensor, slot)

    def _built(self, row: Row) -> Sequence[Slot]:
        self._prefix = row.prefix
        if row.options:
            kind = getattr(schema, f"{row.options}T")
            given = self.operator.builtinOptions or self.operator.builtinOptions2
            self.options = given if isinstance(given, kind) else kind()
        slots = row.build(self)
        return [slots] if isinstance(slots, Slot) else slots

    def _stand_in(self) -> Sequence[Slot]:
        # Constants are left out, and outputs of types that we lack: nothing here can use them.
        self.output_tensors = tuple(filter(self.graph.file.is_readable, self.output_tensors))
        if not self.output_tensors:
            return []
        tensors = [t for t in self.input_tensors if t >= 0 and not self.graph.is_constant(t)]
        layer = Layer(f"{self.name('StandIn')}:{self._number}", STAND_IN, node=self.node)
        layer.inputs = tuple(map(self.graph.slot, tensors))
        infos = self.output_infos
        for slot, info in enumerate(infos):  # the file has 1 for each size that is left open
            shape = self.graph.dumped.get(layer.name, slot)
            if shape is not None and math.prod(shape) != info.size:
                infos[slot] = info.with_shape(shape)
        return self.graph.network.append(layer, infos).outputs

    def name(self, prefix: str | None = None) -> str:
        assert self.graph.network.model
        return f"{prefix or self._prefix}:{self.graph.network.model.subgraph}:{self.index}"

    def has(self, position: int) -> bool:
        return position < len(self.input_tensors) and self.input_tensors[position] >= 0

    def tensor(self, position: int) -> int:
        require(self.has(position), f"input {position} is missing")
        return self.input_tensors[position]

    def input(self, position: int) -> Slot:
        return self.graph.slot(self.tensor(position))

    def optional(self, position: int) -> Slot | None:
        return self.input(position) if self.has(position) else None

    def info(self, position: int) -> TensorInfo:
        """An input's info. Unlike `input`, this adds no Constant."""
        return self.graph.info(self.tensor(position))

    @property
    def inputs(self) -> list[Slot]:
        return [self.input(position) for position in range(len(self.input_tensors))]

    @property
    def output_infos(self) -> list[TensorInfo]:
        require(self.output_tensors, "it has no outputs")
        return [self.graph.file.info(tensor) for tensor in self.output_tensors]

    def value(self, position: int) -> Array:
        """An input that becomes part of a descriptor, and so must be known now."""
        value = self.graph.value(self.tensor(position))
        if value is None:
            raise InvalidArgumentError(f"input {position} must not depend on the model's inputs")
        return value

    def integers(self, position: int) -> tuple[int, ...]:
        value = self.value(position)
        require(value.dtype.kind in "iu", f"input {position} must hold integers")
        return integers(value)

    def integer(self, position: int) -> int:
        require(self.info(position).size == 1, f"input {position} must hold one value")
        return self.integers(position)[0]

    def number(self, position: int) -> Any:
        """An input's one real value, or its plain integer or boolean."""
        require(self.info(position).size == 1, f"input {position} must hold one value")
        is_real = self.info(position).domain in Domain.REAL
        return (self.real_values(position) if is_real else self.value(position)).item()

    def real_values(self, position: int) -> Array:
        """A known input as float32."""
        info = self.info(position)
        require(info.domain in Domain.REAL, f"input {position} is {info}, with no quantization")
        values = self.value(position).astype(np.float32)
        if info.quantization:
            scales, offsets = info.quantization.arrays(info.rank)
            values -= offsets.astype(np.float32)
            with np.errstate(over="ignore"):
                values *= scales
        return values

    def hybrid_values(self, position: int) -> Array:
        """A float layer's quantized weights as float32. Old files label signed ones uint8."""
        info = self.info(position)
        if (
            info.dtype is DataType.UINT8
            and info.quantization
            and not any(info.quantization.offsets)
        ):
            return np.asarray(
                self.value(position).view(np.int8) * info.quantization.arrays(info.rank)[0]
            )
        return self.real_values(position)

    def converted_constant(
        self, position: int, values: Array, quantization: Quantization | None = None
    ) -> Slot:
        """A Constant with an input's name, which holds its values in another form."""
        info = TensorInfo(values.shape, values.dtype, quantization)
        return self.graph.constant(self.tensor(position), values, info)

    @contextmanager
    def custom_options(self) -> Iterator[Any]:
        """The map of a custom operator's options. Trouble in reading from it is a refusal."""
        try:
            yield flexbuffers.Loads(bytes(self.operator.customOptions))
        except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError, struct.error):
            raise InvalidArgumentError("its options are damaged or incomplete") from None

    def add(self, operator: str, *inputs: Slot | Array | None, **options: Any) -> Slot:
        return self.add_layer(operator, *inputs, **options).outputs[0]

    def add_layer(self, operator: str, *inputs: Slot | Array | None, **options: Any) -> Layer:
        """Add a layer with this operator's name and output types; `name` and `like` change them."""
        options = {"name": self.name(), "like": self.output_infos, **options}
        layer = self.graph.network.add_layer(operator, *inputs, **options)
        layer.node = self.node
        return layer

    def reshaped(self, slot: Slot, shape: Shape) -> Slot:
        """Reshape an input, in a layer named as Arm NN names such helpers."""
        return self.add("Reshape", slot, shape=shape, name=f"Reshape_for:{self.name()}", like=())

    def activated(self, slot: Slot) -> Slot:
        """Follow `slot` with the activation that the options name, if any."""
        name = _ACTIVATION_NAMES.get(self.options.fusedActivationFunction, "unknown")
        if name == "NONE":
            return slot
        require(name in ACTIVATIONS, f"the fused activation is {name}")
        layer_name = f"{slot.layer.name}:{name}"
        if slot.info.domain is Domain.INTEGER and name != "TANH":
            return self._clamped(slot, ACTIVATIONS[name], layer_name)
        return self.add("Activation", slot, descriptor=ACTIVATIONS[name], name=layer_name)

    def _clamped(self, slot: Slot, clamp: ActivationDescriptor, name: str) -> Slot:
        """Plain integers take no Activation, which would pass them through float32."""
        low, high = (np.array(int(n)).astype(slot.info.dtype.numpy) for n in (clamp.b, clamp.a))
        if clamp.function is ActivationFunction.BOUNDED_RELU:
            slot = self.add("Minimum", slot, high, name=f"{name}:Minimum")
        return self.add("Maximum", slot, low, name=name)


def plain(operator: str, op: Operation, **parameters: Any) -> Slot:
    """One layer that takes all of the operator's inputs."""
    return op.add(operator, *op.inputs, **parameters)
