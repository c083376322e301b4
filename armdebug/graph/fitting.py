"""Fitting a network to one inference. Its shapes are fixed, so other shapes take a new reading."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from workloads.tensor import Array, Shape

if TYPE_CHECKING:
    from armdebug.graph.network import Network, Node, Slot


@dataclass(frozen=True)
class Inference:
    """What is known of one inference: its inputs, and if it has run already, its dump."""

    #: The shapes of the network's inputs, in order.
    shapes: Sequence[Shape]
    #: Gives a slot's stored values, if they are at hand. None where shapes are all that is wanted.
    values: Callable[[Slot], Array | None] | None = None
    #: Gives the shape that the dump has for a layer's name and a slot's index. None without a dump.
    dumped_shape: Callable[[str, int], Shape | None] | None = None


#: The axes of an image with its channels moved to the front, and to the back.
OTHER_LAYOUTS = (0, 3, 1, 2), (0, 2, 3, 1)


@dataclass(frozen=True)
class OpenShape:
    """What a model says of an input's shape, where it leaves some of that open."""

    #: None for each open size, or in place of them all if the rank is open too.
    sizes: tuple[int | None, ...] | None

    def takes(self, shape: Shape) -> bool:
        if self.sizes is None:
            return True
        pairs = zip(self.sizes, shape, strict=False)
        return len(self.sizes) == len(shape) and all(size in (None, n) for size, n in pairs)

    def for_saved(self, shape: Shape) -> Shape:
        """The input's shape, from that of a dumped copy, which may be flat or in another layout."""
        sizes, guesses = self.sizes or (), [shape]
        if len(shape) == 4:
            guesses += [tuple(shape[axis] for axis in axes) for axes in OTHER_LAYOUTS]
        elif len(shape) == 1 and sizes.count(None) == 1:
            rest, left = divmod(shape[0], math.prod(filter(None, sizes)))
            if not left:
                guesses.append(tuple(rest if size is None else size for size in sizes))
        return next(filter(self.takes, guesses), shape)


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


def fitted(network: Network, inference: Inference) -> Network:
    """The network with the shapes of `inference`. That is `network` itself, if it has them."""
    if (fit := network.fit) is None:
        return network
    has_shapes = list(inference.shapes) == [slot.info.shape for slot in network.inputs.values()]
    if dumped := inference.dumped_shape:
        has_shapes &= all(dumped(*key) == shape for key, shape in fit.shapes.items())
    return (
        network if has_shapes and not (fit.values and inference.values) else fit.reread(inference)
    )


def fitted_to_inputs(network: Network, inputs: Sequence[Array]) -> Network:
    """The network for an inference that is about to run on these arrays, one for each input."""
    by_tensor = {slot.tensor: x for slot, x in zip(network.inputs.values(), inputs, strict=True)}
    shapes = [array.shape for array in inputs]
    return fitted(
        network, Inference(shapes, lambda slot: slot.tensor and by_tensor.get(slot.tensor))
    )


def parameters_of(network: Network, nodes: Collection[Node]) -> dict[Slot, Array]:
    """The values that the network is fitted to, but for those that layers of `nodes` still read."""
    values = network.fit.values if network.fit else {}
    read = {slot for layer in network.layers if layer.node in nodes for slot in layer.inputs}
    slots = (slot for layer in network.layers for slot in layer.outputs if slot not in read)
    return {s: x for s in slots if (x := values.get((s.layer.name, s.index))) is not None}


def follows_values(network: Network) -> bool:
    """Whether some shape or parameter depends on the values of an inference."""
    return bool(network.fit and network.fit.values)


def open_shape(network: Network, name: str) -> OpenShape | None:
    """The shapes that the input of this name may have, if it may have several."""
    return network.fit.open_inputs.get(list(network.inputs).index(name)) if network.fit else None
