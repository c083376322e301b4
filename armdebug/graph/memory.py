"""Giving each slot a tensor, and reusing the room of those that nothing will read again."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from armdebug.graph.debug import DEBUG
from armdebug.graph.network import Network, Slot
from workloads.tensor import Block, Tensor
from workloads.workload import Workload


def make_tensors(network: Network) -> dict[Slot, Tensor]:
    tensors: dict[Slot, Tensor] = {}
    for layer in network.layers:
        for slot in layer.outputs:
            if layer.operator is DEBUG and layer.inputs[0]:
                tensors[slot] = tensors[layer.inputs[0]]  # passed on, not copied
            else:
                tensors[slot] = Tensor(slot.info, constant=layer.data is not None)
            if layer.data is not None:
                tensors[slot].data = layer.data
    return tensors


def share_memory(
    network: Network, tensors: dict[Slot, Tensor], workloads: Sequence[Workload[Any]]
) -> list[list[Tensor]]:
    """Hand a dead tensor's block to the next tensor within a factor of two of its size.

    Returns, for each workload, the tensors that are dead once it has run.
    """
    variables = {tensor for tensor in tensors.values() if not tensor.constant}
    uses = [[t for t in dict.fromkeys(w.tensors()) if t in variables] for w in workloads]
    last_use = {tensor: turn for turn, used in enumerate(uses) for tensor in used}
    for slot in network.outputs.values():
        last_use.pop(tensors[slot], None)
    placed = {tensors[slot] for slot in network.inputs.values()}
    free: defaultdict[int, list[Block]] = defaultdict(list)
    expiring = []
    for turn, used in enumerate(uses):
        for tensor in used:
            if tensor not in placed and (blocks := free[tensor.info.nbytes.bit_length()]):
                tensor.block = blocks.pop()
                tensor.block.nbytes = max(tensor.block.nbytes, tensor.info.nbytes)
            placed.add(tensor)
        expiring.append([tensor for tensor in used if last_use.get(tensor) == turn])
        for tensor in expiring[-1]:
            free[tensor.block.nbytes.bit_length()].append(tensor.block)
    return expiring
