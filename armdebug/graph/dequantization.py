"""A stand-in for the float model that a quantized TFLite one was made from."""

import re
from collections.abc import Sequence
from functools import partial

from armdebug.graph.constants import Recipe
from armdebug.graph.network import Layer, Network, Slot
from armdebug.graph.real import is_converter, real_constant
from workloads.tensor import TensorInfo

#: A layer's name ends in its subgraph and its operator's index, and perhaps an activation.
_INDEX = re.compile(r"(?<=:)\d+(?=(:[A-Z]\w*)?$)")


def dequantized(network: Network) -> Network:
    """Float layers with the rounded weights, named as if no converter had stood among them."""
    dropped = 0

    def rewrite(result: Network, layer: Layer, inputs: list[Slot | None]) -> Sequence[Slot]:
        nonlocal dropped
        if is_converter(layer) and inputs[0]:
            dropped += 1
            return [inputs[0]]
        if layer.is_constant and (slot := layer.outputs[0]).info.quantization:
            recipe = Recipe(partial(real_constant, slot))
            return [result.constant_from(recipe, TensorInfo(slot.info.shape), name=layer.name)]
        name = layer.name
        if layer.node:
            name = _INDEX.sub(str(layer.node.index - dropped), name)
        twin = result.copy(layer, inputs, name=name)
        for slot in twin.outputs:
            if slot.info.quantization:
                slot.info = TensorInfo(slot.info.shape)
        return twin.outputs

    return network.rewritten(rewrite)
