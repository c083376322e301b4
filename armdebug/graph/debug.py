"""The pass that puts a Debug layer after every output slot, inputs and constants included."""

from collections.abc import Callable, Sequence

from armdebug.graph.network import Layer, Network, Slot
from workloads.ops import OPERATORS
from workloads.ops.debug import DebugDescriptor

DEBUG = OPERATORS["Debug"]


def insert_debug_layers(network: Network, wanted: Callable[[str], bool]) -> Network:
    """Follow each layer whose name is `wanted`. A layer's guid is its place in `network`."""
    guids = {layer: guid for guid, layer in enumerate(network.layers)}

    def follow(result: Network, slot: Slot, guid: int) -> Slot:
        name = slot.layer.name
        descriptor = DebugDescriptor(guid, name, slot.index)
        debug = Layer(f"DebugLayerAfter{name}_{slot.index}", DEBUG, descriptor, (slot,))
        debug.backend = "CpuRef"
        return result.append(debug, [slot.info]).outputs[0]

    def rewrite(result: Network, layer: Layer, inputs: list[Slot | None]) -> Sequence[Slot]:
        slots = result.copy(layer, inputs).outputs
        return [follow(result, s, guids[layer]) for s in slots] if wanted(layer.name) else slots

    return network.rewritten(rewrite)
