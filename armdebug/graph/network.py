"""A network: layers in an order in which they can run, and the builder that adds them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, final

import numpy as np
import numpy.typing as npt

from armdebug.graph.constants import Recipe
from armdebug.graph.open_shapes import OpenShape
from workloads.errors import Error, require
from workloads.ops import OPERATORS, Descriptor, Operator
from workloads.tensor import Array, DataType, Domain, Quantization, Shape, TensorInfo

MAX_LAYERS = 200_000

# These have no rule to apply and no workload, so they are not in the registry.
INPUT = Operator("Input", "", lambda _: [], Descriptor, Domain.ANY)
CONSTANT = Operator("Constant", "", lambda _: [], Descriptor, Domain.ANY)
#: Holds the place of an operator that nothing here can run, or not before its shapes are known.
STAND_IN = Operator("StandIn", "", lambda _: [], Descriptor, Domain.ANY)


@dataclass(frozen=True)
class Model:
    """The file that a network was read from."""

    path: Path
    sha256: str
    #: "tflite" or "onnx".
    format: str
    subgraph: int = 0


@dataclass(frozen=True)
class Node:
    """The operator of the model file that a layer stands for, or is part of."""

    index: int
    #: Such as "CONV_2D".
    kind: str
    #: Whether the file gave a float layer quantized weights, which the importer dequantized.
    hybrid: bool = False
    #: Whether it comes after a shape that depends on an inference's values, and so no runtime
    #: can work it out ahead.
    varies: bool = False
    #: The name that a StandIn for it has, and for each slot of that the index of its tensor.
    name: str = ""
    outputs: tuple[int, ...] = ()
    #: The earlier operators that its layer runs too, as it reads tensors of types that we lack.
    sources: tuple[int, ...] = ()


@final
@dataclass(eq=False)
class Slot:
    """One output of a layer."""

    layer: Layer = field(repr=False)
    index: int
    info: TensorInfo
    #: The index and name of the tensor in the model file that holds the same values, if one does.
    tensor: tuple[int, str] | None = None

    @property
    def stand_in_key(self) -> tuple[str, int] | None:
        """The name and slot under which a run dumps this tensor if its node is a StandIn there."""
        node = self.layer.node
        if node and self.tensor and self.tensor[0] in node.outputs:
            return node.name, node.outputs.index(self.tensor[0])
        return None


@dataclass(eq=False)
class Layer:
    name: str
    operator: Operator
    descriptor: Descriptor = field(default_factory=Descriptor)
    inputs: tuple[Slot | None, ...] = field(default=(), repr=False)
    outputs: tuple[Slot, ...] = ()
    #: How to get a Constant's values.
    recipe: Recipe | None = field(default=None, repr=False)
    node: Node | None = None
    #: Where the layer runs, once a backend has been assigned.
    backend: str | None = None

    @property
    def is_constant(self) -> bool:
        return self.recipe is not None

    @property
    def data(self) -> Array | None:
        """As `values`, but None for a layer that is not a Constant."""
        return self.values() if self.is_constant else None

    def values(self) -> Array:
        """A Constant's stored values, read-only. Asking for them may read or compute them."""
        assert self.recipe
        return self.recipe.values()

    @property
    def input_infos(self) -> list[TensorInfo | None]:
        return [slot and slot.info for slot in self.inputs]

    @property
    def output_infos(self) -> list[TensorInfo]:
        return [slot.info for slot in self.outputs]


@dataclass(frozen=True)
class Inference:
    """What is known of one inference: its inputs, and if it has run already, its dump."""

    #: The shapes of the network's inputs, in order.
    shapes: Sequence[Shape]
    #: Gives a slot's stored values, if they are at hand. None where shapes are all that is wanted.
    values: Callable[[Slot], Array | None] | None = None
    #: Gives the shape that the dump has for a layer's name and a slot's index. None without a dump.
    dumped_shape: Callable[[str, int], Shape | None] | None = None


@dataclass
class Fit:
    """What a network's shapes rest on, apart from the shapes of its inputs."""

    #: Reads the model again.
    reread: Callable[[Inference], Network]
    #: The inputs whose shapes the model leaves open, by their place.
    open_inputs: Mapping[int, OpenShape]
    #: The values that gave later layers their shapes or parameters, by layer's name and slot.
    #: They are None where they were not at hand, and those later layers are StandIns.
    values: dict[tuple[str, int], Array | None] = field(default_factory=dict)
    #: What the dump gave as the shapes of StandIns, by name and slot.
    shapes: dict[tuple[str, int], Shape | None] = field(default_factory=dict)

    @property
    def is_fixed(self) -> bool:
        """Whether every inference has the same shapes."""
        return not (self.open_inputs or self.values or self.shapes)


class Network:
    """Build one by adding layers; shapes are inferred, and mistakes refused, as you go.

    >>> network = Network()
    >>> x = network.input("x", (1, 4))
    >>> network.output("y", network.add("Subtraction", x, np.ones(4, np.float32)))
    """

    def __init__(self, model: Model | None = None):
        self.model = model
        self.layers: list[Layer] = []
        self.inputs: dict[str, Slot] = {}
        self.outputs: dict[str, Slot] = {}
        #: For a network that was read from a file: how to get one for other shapes.
        self.fit: Fit | None = None

    def input(
        self,
        name: str,
        shape: Shape,
        dtype: npt.DTypeLike = "float32",
        quantization: Quantization | None = None,
    ) -> Slot:
        info = TensorInfo(shape, dtype, quantization)
        return self.append(Layer(name, INPUT), [info]).outputs[0]

    def constant(
        self, values: Array, quantization: Quantization | None = None, *, name: str | None = None
    ) -> Slot:
        """A Constant that holds `values`, which are the stored integers if it is quantized."""
        data = np.asarray(values)
        info = TensorInfo(data.shape, data.dtype, quantization)
        return self.constant_from(Recipe.of(data), info, name=name)

    def constant_from(self, recipe: Recipe, info: TensorInfo, *, name: str | None = None) -> Slot:
        """A Constant whose values `recipe` makes when they are needed."""
        layer = Layer(self._name(name, CONSTANT), CONSTANT, recipe=recipe)
        return self.append(layer, [info]).outputs[0]

    def add(self, operator: str, *inputs: Slot | Array | None, **options: Any) -> Slot:
        """Add a layer and return its first output. Takes what `add_layer` takes."""
        return self.add_layer(operator, *inputs, **options).outputs[0]

    def add_layer(
        self,
        operator: str,
        *inputs: Slot | Array | None,
        name: str | None = None,
        descriptor: Descriptor | None = None,
        dtype: npt.DTypeLike | None = None,
        quantization: Quantization | None = None,
        like: Sequence[TensorInfo] = (),
        **parameters: Any,
    ) -> Layer:
        """Add a layer, whose `outputs` are its slots. Arrays among the inputs become Constants.

        Give a `descriptor`, or its fields as keywords. Outputs take the input's `dtype` and
        `quantization` unless the operator or these arguments say otherwise; `like` gives both
        for each output in turn.
        """
        require(operator in OPERATORS, f"there is no operator {operator!r}: see `armdebug ops`")
        require(operator != "Debug", "Debug layers are added by `Runtime(debug=...)`")
        row = OPERATORS[operator]
        slots = tuple(x if x is None or isinstance(x, Slot) else self.constant(x) for x in inputs)
        layer = Layer(self._name(name, row), row, inputs=slots)
        try:
            layer.descriptor = row.describe(parameters, descriptor)
            inferred = row.infer(layer.input_infos, layer.descriptor)
            outputs = [_retyped(info, dtype, quantization) for info in inferred]
            for index, info in enumerate(like[: len(outputs)]):
                outputs[index] = TensorInfo(outputs[index].shape, info.dtype, info.quantization)
            row.check(layer.input_infos, outputs, layer.descriptor)
        except Error as error:
            error.layer = layer.name
            raise
        return self.append(layer, outputs)

    def output(self, name: str, slot: Slot) -> None:
        self.outputs[_free(name, self.outputs)] = slot

    def append(self, layer: Layer, outputs: Sequence[TensorInfo]) -> Layer:
        """Add a layer that is known to be valid, giving it slots with these infos."""
        require(len(self.layers) < MAX_LAYERS, f"over the limit of {MAX_LAYERS:,} layers")
        layer.outputs = tuple(Slot(layer, index, info) for index, info in enumerate(outputs))
        if layer.operator is INPUT:
            self.inputs[_free(layer.name, self.inputs)] = layer.outputs[0]
        self.layers.append(layer)
        return layer

    def copy(self, layer: Layer, inputs: Sequence[Slot | None], **changes: Any) -> Layer:
        """Add a layer like one of another network, but fed by `inputs`."""
        twin = self.append(replace(layer, inputs=tuple(inputs), **changes), layer.output_infos)
        for slot, original in zip(twin.outputs, layer.outputs, strict=True):
            slot.tensor = original.tensor
        return twin

    def rewritten(self, rewrite: Rewrite) -> Network:
        """A new network, made by `rewrite(new network, layer, its inputs there)` for each layer.

        `rewrite` adds what takes the layer's place, and returns the slots for its outputs.
        """
        result = Network(self.model)
        moved: dict[Slot, Slot] = {}
        for layer in self.layers:
            outputs = rewrite(result, layer, [slot and moved[slot] for slot in layer.inputs])
            moved.update(zip(layer.outputs, outputs, strict=True))
        result.outputs = {name: moved[slot] for name, slot in self.outputs.items()}
        return result

    def readers(self) -> Counter[Slot]:
        """How often each slot is read, by layers and as an output."""
        read = [slot for layer in self.layers for slot in layer.inputs if slot]
        return Counter([*read, *self.outputs.values()])

    def _name(self, name: str | None, operator: Operator) -> str:
        return f"{operator.name}:{len(self.layers)}" if name is None else name


Rewrite = Callable[[Network, Layer, list[Slot | None]], Sequence[Slot]]


def _free(name: str, taken: dict[str, Slot]) -> str:
    """`name`, or if an earlier input or output has it, `name#<position>`."""
    return _free(f"{name}#{len(taken)}", taken) if name in taken else name


def _retyped(
    info: TensorInfo, dtype: npt.DTypeLike | None, quantization: Quantization | None
) -> TensorInfo:
    stored = info.dtype if dtype is None else DataType.of(dtype)
    inherited = info.quantization if stored is info.dtype else None
    return TensorInfo(info.shape, stored, quantization or inherited)
