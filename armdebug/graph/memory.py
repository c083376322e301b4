"""Giving each slot a tensor, and reusing the room of those that nothing will read again."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from armdebug.graph.constants import KEPT_BYTES
from armdebug.graph.debug import DEBUG
from armdebug.graph.network import Network, Slot
from workloads.tensor import Block, Tensor
from workloads.workload import Workload


def make_tensors(network: Network, constants: dict[Hashable, Tensor]) -> dict[Slot, Tensor]:
    """`constants` holds the tensors of an earlier network for the same model, and then of this one.

    A constant that both have keeps its tensor, with all that workloads have prepared from it.
    """
    tensors: dict[Slot, Tensor] = {}
    earlier = constants.copy()
    constants.clear()
    for layer in network.layers:
        for slot in layer.outputs:
            if layer.operator is DEBUG and layer.inputs[0]:
                tensors[slot] = tensors[layer.inputs[0]]  # passed on, not copied
            elif layer.is_constant:
                key = _identity(slot)
                tensors[slot] = constants[key] = earlier.get(key) or _constant(slot)
            else:
                tensors[slot] = Tensor(slot.info)
    return tensors


class KeptConstants:
    """The tensors of a model's constants, up to `room` bytes of them, for all its networks."""

    def __init__(self, room: float = math.inf):
        self._room = room
        self._tensors: dict[Hashable, Tensor] = {}

    def get(self, slot: Slot) -> Tensor | None:
        """None for a slot that is not a constant, or that there is no room for."""
        if not slot.layer.is_constant:
            return None
        key, size = _identity(slot), 4 * slot.info.size  # as it is when it is decoded
        if key not in self._tensors and size <= self._room:
            self._tensors[key] = _constant(slot)
            self._room -= size
        return self._tensors.get(key)


def _identity(constant: Slot) -> Hashable:
    """Equal for one constant in two networks. A small one is known by its bytes."""
    layer = constant.layer
    assert layer.recipe
    is_small = constant.info.nbytes <= KEPT_BYTES
    return layer.name, constant.info, layer.values().tobytes() if is_small else layer.recipe.key


def _constant(slot: Slot) -> Tensor:
    tensor = Tensor(slot.info, constant=True)
    tensor.data = slot.layer.values()
    return tensor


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
