"""One operator of a TFLite file, as the rows of the operator table see it."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from armdebug.formats.tflite.file import integers, names_of
from armdebug.formats.tflite.graph import Graph
from armdebug.graph.constants import Recipe
from armdebug.graph.network import STAND_IN, Layer, Node, Slot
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


class Operation:
    def __init__(self, graph: Graph, index: int):
        self.graph, self.index = graph, index
        self.operator = operator = graph.file.operators[index]
        number, self.kind = graph.file.code(operator)
        self.is_builtin = number != schema.BuiltinOperator.CUSTOM
        self.input_tensors, self.output_tensors = map(integers, (operator.inputs, operator.outputs))
        #: The outputs whose types we have.
        self.readable_outputs = tuple(filter(graph.file.is_readable, self.output_tensors))
        self.options: Any = None
        self._prefix = ""
        #: Arm NN's name for the layer of an operator that it does not know.
        self.stand_in_name = f"{self.name('StandIn')}:{number}"
        self.node = graph.composite or Node(
            index, self.kind, name=self.stand_in_name, outputs=self.readable_outputs
        )

    def read(self, row: Row) -> None:
        """Add the operator's layers."""
        self._prefix = row.prefix
        if row.options:
            kind = getattr(schema, f"{row.options}T")
            given = self.operator.builtinOptions or self.operator.builtinOptions2
            self.options = given if isinstance(given, kind) else kind()
        built = row.build(self)
        slots, count = [built] if isinstance(built, Slot) else built, len(self.output_tensors)
        require(len(slots) == count, f"expected {len(slots)} outputs, got {count}")
        for tensor, slot in zip(self.output_tensors, slots, strict=True):
            self.graph.bind(tensor, slot)

    def stand_in(self) -> None:
        """Add a StandIn. It leaves out constants, and tensors of types that we lack."""
        graph = self.graph
        if not self.readable_outputs:
            return
        inputs = tuple(graph.slots[t] for t in self.input_tensors if t in graph.slots)
        layer = Layer(self.stand_in_name, STAND_IN, inputs=inputs, node=self.node)
        infos = list(map(graph.file.info, self.readable_outputs))
        for index, info in enumerate(infos):  # the file has 1 for each size that is left open
            shape = graph.request.dumped_shape(layer.name, index)
            if shape is not None and math.prod(shape) != info.size:
                infos[index] = info.with_shape(shape)
        slots = graph.network.append(layer, infos).outputs
        for tensor, slot in zip(self.readable_outputs, slots, strict=True):
            graph.bind(tensor, slot)

    def name(self, prefix: str | None = None) -> str:
        return f"{self.graph.scope}{prefix or self._prefix}:{self.graph.file.number}:{self.index}"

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
        """An input that becomes part of a descriptor, which fits the network to its values."""
        return self.graph.value(self.tensor(position))

    def is_known(self, position: int) -> bool:
        return self.graph.is_known(self.tensor(position))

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
        """An input as float32."""
        return _real(self.value(position), self._real_info(position))

    def real_constant(self, position: int, dtype: DataType, *, hybrid: bool = False) -> Slot:
        """A Constant with a known input's values as floats of `dtype`. See `real_recipe`."""
        recipe, shape = self.real_recipe(position, dtype, hybrid=hybrid), self.info(position).shape
        return self.graph.constant_from(self.tensor(position), recipe, TensorInfo(shape, dtype))

    def real_recipe(
        self, position: int, dtype: DataType = DataType.FLOAT32, *, hybrid: bool = False
    ) -> Recipe:
        """Makes a known input's values as floats.

        `hybrid` is for a float layer's quantized weights. Old files label signed ones uint8.
        """
        require(self.is_known(position), f"input {position} must be a constant")
        info, stored = self._real_info(position), self.graph.recipe(self.tensor(position))
        has_offset = not info.quantization or any(info.quantization.offsets)
        if hybrid and info.dtype is DataType.UINT8 and not has_offset:
            info = replace(info, dtype=DataType.INT8)

        def make() -> Array:
            with np.errstate(over="ignore"):
                real = _real(stored.values().view(info.dtype.numpy), info)
                return real.astype(dtype.numpy, copy=False)

        return Recipe(make, (stored.key, info, dtype))

    def _real_info(self, position: int) -> TensorInfo:
        info = self.info(position)
        require(info.domain in Domain.REAL, f"input {position} is {info}, with no quantization")
        return info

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


def _real(stored: Array, info: TensorInfo) -> Array:
    values = stored.astype(np.float32)
    if info.quantization:
        scales, offsets = info.quantization.arrays(info.rank)
        values -= offsets.astype(np.float32)
        with np.errstate(over="ignore"):
            values *= scales
    return values


def plain(operator: str, op: Operation, **parameters: Any) -> Slot:
    """One layer that takes all of the operator's inputs."""
    return op.add(operator, *op.inputs, **parameters)
