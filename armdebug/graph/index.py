"""Looking up a network's layers and tensors: by name, by operator of the file, and by reader."""

from collections import defaultdict

from armdebug.graph.network import INPUT, STAND_IN, Layer, Network, Slot
from workloads.ops import Trait


class NetworkIndex:
    def __init__(self, network: Network):
        self.network = network
        self.slots = [slot for layer in network.layers for slot in layer.outputs]
        #: By the names that the model file gives them.
        self.tensors = {slot.tensor[1]: slot for slot in self.slots if slot.tensor}
        self.tensors |= network.outputs
        #: By the name and slot that they had while their operator was a StandIn.
        self.stand_ins = {key: slot for slot in self.slots if (key := slot.stand_in_key)}
        #: The constants, and the layers that depend on nothing else.
        self.fixed: set[Layer] = set()
        self.readers: defaultdict[Slot, list[Layer]] = defaultdict(list)
        self._named: defaultdict[str, list[Layer]] = defaultdict(list)
        self._nodes: defaultdict[int, list[Layer]] = defaultdict(list)
        self._outputs = set(network.outputs.values())
        for layer in network.layers:
            self._named[layer.name].append(layer)
            if layer.node:
                self._nodes[layer.node.index].append(layer)
            sources = [slot for slot in layer.inputs if slot]
            for slot in sources:
                self.readers[slot].append(layer)
            traits = layer.operator.traits_with(layer.descriptor)
            is_given = layer.operator in (INPUT, STAND_IN) or (layer.node and layer.node.varies)
            can_vary = is_given or layer.operator.stateful or Trait.RANDOM in traits
            if not can_vary and all(slot.layer in self.fixed for slot in sources):
                self.fixed.add(layer)

    def named(self, name: str) -> list[Layer]:
        return self._named.get(name, [])

    def of_node(self, node: int) -> list[Layer]:
        """The layers that stand for the operator at this index in the model file."""
        return self._nodes.get(node, [])

    def is_output(self, slot: Slot) -> bool:
        return slot in self._outputs

    def is_read(self, slot: Slot) -> bool:
        """Whether a layer reads the tensor, or the caller does."""
        return slot in self._outputs or bool(self.readers.get(slot))

    def sole_reader(self, slot: Slot) -> Layer | None:
        """The one layer that reads a tensor which is not an output, if there is only one."""
        readers = self.readers.get(slot, ())
        return readers[0] if len(readers) == 1 and slot not in self._outputs else None
