"""One node of an ONNX file, as the rows of the operator table see it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from onnx import checker, defs, helper

from armdebug.formats.onnx.file import array_of, domain_of
from armdebug.formats.onnx.graph import Graph, Value
from armdebug.graph.evaluation import known_value
from armdebug.graph.network import Layer, Node, Slot
from workloads.errors import require
from workloads.tensor import Array, Quantization, Shape, TensorInfo

#: Adds a node's layers, and returns its outputs. Those that the node does not name may be left off.
Row = Callable[["Operation"], Value | Sequence[Value | None]]

#: Operators that ONNX Runtime's optimizer writes into models older than their operator set.
_EARLY = {"LayerNormalization": 17}
#: Those that it writes in ONNX's own domain, which does not have them.
_UNLISTED = ("SimplifiedLayerNormalization",)


class Operation:
    """`op["axis"]` is an attribute, or its default in the model's operator set, or `None`."""

    def __init__(
        self, graph: Graph, proto: onnx.NodeProto, name: str, node: Node, opsets: dict[str, int]
    ):
        self.graph, self.proto, self.name, self.node = graph, proto, name, node
        self.opsets = opsets
        self.version = opsets.get(domain_of(proto), 0)
        self._given = {attribute.name: attribute for attribute in proto.attribute}
        self._read: set[str] = set()

    @cached_property
    def schema(self) -> defs.OpSchema | None:
        version = min(max(self.version, _EARLY.get(self.proto.op_type, 0)), 2**31 - 1)
        key = self.proto.op_type, version, domain_of(self.proto)
        return defs.get_schema(*key) if defs.has(*key) else None

    def build(self, row: Row) -> list[Value | None]:
        """The value of each output. An attribute that `row` passes over is refused, not ignored."""
        self._check_against_schema()
        built = row(self)
        values = list(built) if isinstance(built, Sequence) else [built]
        for name in self._given.keys() - self._read:
            known = self.schema and self.schema.attributes.get(name)
            is_default = known and _decoded(known.default_value) == self[name]
            require(is_default, f"its attribute {name} is not supported")
        values += [None] * (len(self.proto.output) - len(values))
        for position, name in enumerate(self.proto.output):
            is_given = not name or values[position] is not None
            require(is_given, f"its output {position} is not supported")
        return values[: len(self.proto.output)]

    def _check_against_schema(self) -> None:
        if domain_of(self.proto) or self.proto.op_type in _UNLISTED:
            return
        require(self.schema, f"it is not in operator set {self.version}")
        assert self.schema
        context = checker.C.CheckerContext()
        context.ir_version = onnx.IR_VERSION
        context.opset_imports = {self.proto.domain: self.schema.since_version}
        try:
            # The checker cannot see the tensors that a subgraph takes from outside.
            if not any(attribute.HasField("g") for attribute in self.proto.attribute):
                checker.check_node(self.proto, context)
        except checker.ValidationError as error:
            # The checker refuses deprecated operators, but they can still be run.
            require(self.schema.deprecated, str(error).partition("\n")[0].rstrip("."))

    def __getitem__(self, name: str) -> Any:
        known = self.schema and self.schema.attributes.get(name)
        return self.attribute(name, _decoded(known.default_value) if known else None)

    def attribute(self, name: str, default: Any) -> Any:
        self._read.add(name)
        return _decoded(self._given[name]) if name in self._given else default

    def ignore(self, *names: str) -> None:
        """Pass over attributes that make no difference here."""
        self._read.update(names)

    def choice(self, name: str, choices: Mapping[Any, Any]) -> Any:
        """What `choices` holds for the attribute's value."""
        require(self[name] in choices, f"its {name} {self[name]!r} is not supported")
        return choices[self[name]]

    def wants(self, position: int) -> bool:
        """Whether the node names this output."""
        return any(self.proto.output[position : position + 1])

    def has(self, position: int) -> bool:
        return any(self.proto.input[position : position + 1])

    def argument(self, position: int) -> Value:
        require(self.has(position), f"input {position} is missing")
        return self.graph.value(self.proto.input[position])

    def shape(self, position: int) -> Shape:
        value = self._outline(position)
        return value.info.shape if isinstance(value, Slot) else value.shape

    def dtype(self, position: int) -> np.dtype[Any]:
        value = self._outline(position)
        return value.info.dtype.numpy if isinstance(value, Slot) else value.dtype

    def _outline(self, position: int) -> Value:
        """As `argument`, but for its shape and type alone, so that no weights are unpacked."""
        name = self.proto.input[position] if self.has(position) else ""
        is_stored = self.graph.file.stored_bytes(name) is not None
        return self.graph.file.outline(name) if is_stored else self.argument(position)

    def input(self, position: int, quantization: Quantization | None = None) -> Slot:
        """An input, whose integers are plain unless the node gives them a `quantization`."""
        value = self.argument(position)
        if not isinstance(value, Slot):
            return self.graph.constant(self.proto.input[position], value, quantization)
        if quantization and self.graph.declare(value, quantization):
            return value
        return self.reinterpreted(value, quantization)

    def reinterpreted(self, slot: Slot, quantization: Quantization | None) -> Slot:
        if slot.info.quantization == quantization:
            return slot
        return self.add("Reinterpret", slot, like=[replace(slot.info, quantization=quantization)])

    def moved(self, position: int) -> Slot:
        """An input whose values are only moved, so that it can keep its scale if it has one."""
        value = self.argument(position)
        quantization = value.info.quantization if isinstance(value, Slot) else None
        keeps = quantization and quantization.axis is None
        return self.input(position, quantization if keeps else None)

    def optional(self, position: int) -> Slot | None:
        return self.input(position) if self.has(position) else None

    @property
    def inputs(self) -> list[Slot]:
        return [self.input(position) for position in range(len(self.proto.input))]

    def known(self, position: int) -> Array | None:
        """An input's values, if they follow from constants and shapes alone."""
        value = self.argument(position)
        return known_value(value) if isinstance(value, Slot) else value

    def value(self, position: int) -> Array:
        """An input that becomes part of a descriptor, which fits the network to its values."""
        value = self.argument(position)
        return self.graph.request.value(value) if isinstance(value, Slot) else value

    def parameter(self, name: str, position: int, default: Any = None) -> Any:
        """What early operator sets give as an attribute and later ones as an input."""
        if self.has(position):
            return self.value(position).tolist()
        return default if self[name] is None else self[name]

    def integers(self, name: str, position: int) -> tuple[int, ...] | None:
        """A `parameter` that holds integers, if the node has it."""
        if (given := self.parameter(name, position)) is None:
            return None
        values = np.ravel(given)
        require(values.dtype.kind == "i" or not values.size, f"its {name} must be integers")
        return tuple(values.tolist())

    def constant(self, values: Any, dtype: Any = None) -> Slot:
        """A Constant that the model lacks."""
        return self.graph.draft.constant(np.asarray(values, dtype), name=self.name)

    def add(self, operator: str, *inputs: Slot | float | None, **options: Any) -> Slot:
        return self.add_layer(operator, *inputs, **options).outputs[0]

    def add_layer(self, operator: str, *inputs: Slot | float | None, **options: Any) -> Layer:
        """Add a layer. A number among the inputs is a Constant of the last slot's type."""
        infos: list[TensorInfo] = [x.info for x in inputs if isinstance(x, Slot)]
        slots = [
            x if x is None or isinstance(x, Slot) else self.constant(x, infos[-1].dtype.numpy)
            for x in inputs
        ]
        name = f"{self.name}:{operator}"
        layer = self.graph.draft.add_layer(operator, *slots, name=name, **options)
        layer.node = self.node
        self.graph.added(layer)
        return layer

    def reshaped(self, slot: Slot, shape: Sequence[int]) -> Slot:
        return slot if slot.info.shape == tuple(shape) else self.add("Reshape", slot, shape=shape)


def _decoded(attribute: onnx.AttributeProto) -> Any:
    def plain(value: Any) -> Any:
        if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
            return array_of(value)
        if isinstance(value, list):
            return tuple(map(plain, value))
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    return plain(helper.get_attribute_value(attribute))
