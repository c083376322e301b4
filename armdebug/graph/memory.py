"""Giving each slot a tensor, and reusing the room of those that nothing will read again."""

from collections import defaultdict
from dataclasses import dataclass

from armdebug.graph.debug import DEBUG
from armdebug.graph.network import INPUT, Layer, Network, Slot
from workloads.tensor import Block, Tensor


@dataclass(frozen=True)
class MemoryPlan:
    tensors: dict[Slot, Tensor]
    #: For each layer, the tensors that are dead once it has run.
    expiring: dict[Layer, list[Tensor]]


def plan_memory(network: Network) -> MemoryPlan:
    tensors = _tensors(network)
    last_use = {
        tensors[slot]: layer
        for layer in network.layers
        for slot in (*layer.inputs, *layer.outputs)
        if slot and not tensors[slot].constant
    }
    for slot in network.outputs.values():
        last_use.pop(tensors[slot], None)
    expiring: dict[Layer, list[Tensor]] = {layer: [] for layer in network.layers}
    for tensor, layer in last_use.items():
        expiring[layer].append(tensor)
    plan = MemoryPlan(tensors, expiring)
    _share_blocks(network, plan)
    return plan


def _tensors(network: Network) -> dict[Slot, Tensor]:
    tensors: dict[Slot, Tensor] = {}
    for layer in network.layers:
        for slot in layer.outputs:
            if layer.operator is DEBUG and layer.inputs[0]:
                tensors[slot] = tensors[layer.inputs[0]]  # passed on, not copied
            else:
                tensors[slot] = Tensor(slot.info, constant=layer.is_constant)
            if layer.is_constant:
                tensors[slot].data = layer.values()
    return tensors


def _share_blocks(network: Network, plan: MemoryPlan) -> None:
    """Hand a dead tensor's block to the next tensor within a factor of two of its size."""
    free: defaultdict[int, list[Block]] = defaultdict(list)
    for layer in network.layers:
        if layer.operator not in (INPUT, DEBUG) and not layer.is_constant:
            for tensor in (plan.tensors[slot] for slot in layer.outputs):
                if blocks := free[tensor.info.nbytes.bit_length()]:
                    tensor.block = blocks.pop()
                    tensor.block.nbytes = max(tensor.block.nbytes, tensor.info.nbytes)
        for tensor in plan.expiring[layer]:
            free[tensor.block.nbytes.bit_length()].append(tensor.block)
