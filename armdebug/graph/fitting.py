"""Fitting a network to one inference. Its shapes are fixed, so other shapes take a new reading."""

from collections.abc import Collection, Sequence

from armdebug.graph.network import Inference, Network, Node, Slot
from armdebug.graph.open_shapes import OpenShape
from workloads.tensor import Array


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
