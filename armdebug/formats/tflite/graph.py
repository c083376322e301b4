"""The network while a TFLite subgraph is being read into it."""

from dataclasses import dataclass, field

from armdebug.formats.request import Request
from armdebug.formats.tflite.file import TfLiteFile
from armdebug.graph.constants import Recipe
from armdebug.graph.evaluation import is_known, recipe_for
from armdebug.graph.network import Network, Node, Slot
from workloads.tensor import Array, Shape, TensorInfo


@dataclass
class Graph:
    """The network so far, and the slot that holds each tensor of the subgraph."""

    file: TfLiteFile
    network: Network
    request: Request
    #: Inside a composite operator: what starts its layers' names, its node, and how deep it is.
    scope: str = ""
    composite: Node | None = None
    depth: int = 0
    #: Whether a StandIn waits for an inference's values. Shapes after it are the file's guesses.
    has_guessed_shapes: bool = False
    #: The tensors of types that we lack, such as complex numbers, and the operators that make each.
    foreign: dict[int, list[int]] = field(default_factory=dict)
    slots: dict[int, Slot] = field(default_factory=dict)

    def add_input(self, tensor: int, shape: Shape | None) -> None:
        info, name = self.file.info(tensor), self.file.name(tensor)
        shape = info.shape if shape is None else shape
        self.bind(tensor, self.network.input(name, shape, info.dtype, info.quantization))

    def bind(self, tensor: int, slot: Slot) -> None:
        self.slots[tensor] = slot
        if not self.composite:
            slot.tensor = tensor, self.file.name(tensor)

    def forget_layers(self, start: int) -> None:
        """Take out the layers from `start` on, which were added for an operator that is refused."""
        dropped = set(self.network.layers[start:])
        del self.network.layers[start:]
        self.slots = {t: slot for t, slot in self.slots.items() if slot.layer not in dropped}

    def is_constant(self, tensor: int) -> bool:
        """Whether the tensor is one of the file's constants that no layer has read yet."""
        return tensor not in self.slots

    def is_known(self, tensor: int) -> bool:
        """Whether the tensor's values are the same in every inference."""
        return self.is_constant(tensor) or is_known(self.slots[tensor])

    def slot(self, tensor: int) -> Slot:
        if self.is_constant(tensor):
            self.bind(tensor, self.constant_from(tensor, self.recipe(tensor), self.info(tensor)))
        return self.slots[tensor]

    def info(self, tensor: int) -> TensorInfo:
        return self.file.info(tensor) if self.is_constant(tensor) else self.slots[tensor].info

    def recipe(self, tensor: int) -> Recipe:
        """For a tensor that `is_known`."""
        if self.is_constant(tensor):
            return self.file.recipe(tensor)
        return recipe_for(self.slots[tensor])

    def constant(self, tensor: int, values: Array, info: TensorInfo | None = None) -> Slot:
        """A Constant named after `tensor`, whose values may have been converted to `info`."""
        quantization = (info or self.file.info(tensor)).quantization
        info = TensorInfo(values.shape, values.dtype, quantization)
        return self.constant_from(tensor, Recipe.of(values), info)

    def constant_from(self, tensor: int, recipe: Recipe, info: TensorInfo) -> Slot:
        name = f"Constant:{self.scope}{self.file.name(tensor)}"
        return self.network.constant_from(recipe, info, name=name)

    def value(self, tensor: int) -> Array:
        """The stored values. Asking for an inference's values fits the network to them."""
        if self.is_constant(tensor):
            return self.file.recipe(tensor).values()
        return self.request.value(self.slots[tensor])
