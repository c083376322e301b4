"""The network for each inference of a dump. Their shapes may differ, as a decoder's cache grows."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress

from armdebug.dumps.dump import Dump
from armdebug.dumps.record import Record
from armdebug.graph.fitting import fitted, open_shape
from armdebug.graph.network import Inference, Layer, Network, Slot
from workloads.errors import Error
from workloads.tensor import Array, Shape

#: A layer's name, and how many layers before it have the same.
LayerKey = tuple[str, int]


def layer_keys(network: Network) -> dict[Layer, LayerKey]:
    """The keys by which the layers of two readings of one model go together."""
    counts: Counter[str] = Counter()
    keys = {}
    for layer in network.layers:
        keys[layer] = layer.name, counts[layer.name]
        counts[layer.name] += 1
    return keys


class Fitter:
    """`inputs` are those of each inference, for a dump that may lack them. They go round."""

    def __init__(self, dump: Dump, inputs: Sequence[Sequence[Array]] = ()):
        self._inputs = inputs
        self._records: defaultdict[int, dict[tuple[str, int], Record]] = defaultdict(dict)
        for record in dump:
            self._records[record.inference].setdefault((record.name, record.slot), record)

    def fit(self, network: Network, inference: int) -> Network:
        """`network`, or if this inference has other shapes, the model read again for them."""
        if network.fit is None or network.fit.is_fixed:
            return network
        records, given = self._records[inference], {}
        if self._inputs:
            arrays = self._inputs[inference % len(self._inputs)]
            given = {
                slot.tensor: x for slot, x in zip(network.inputs.values(), arrays, strict=True)
            }

        def input_shape(name: str, slot: Slot) -> Shape:
            found, allowed = (
                _record_of(slot, records) or given.get(slot.tensor),
                open_shape(network, name),
            )
            is_taken = found is not None and allowed and allowed.takes(found.shape)
            return found.shape if found is not None and is_taken else slot.info.shape

        def values(slot: Slot) -> Array | None:
            record = _record_of(slot, records)
            if record and math.prod(record.shape) == slot.info.size:
                with suppress(Error):  # the walk reports a damaged record
                    return record.read_as(slot.info.dtype).reshape(slot.info.shape)
            return given.get(slot.tensor)

        def dumped_shape(name: str, index: int) -> Shape | None:
            return records[name, index].shape if (name, index) in records else None

        shapes = [input_shape(name, slot) for name, slot in network.inputs.items()]
        return fitted(network, Inference(shapes, values, dumped_shape))

    def fit_each(self, first: Network, count: int) -> list[Network]:
        """A network for each of `count` inferences. `first` is the one for the first."""
        networks = [first]
        for inference in range(1, count):
            networks.append(self.fit(networks[-1], inference))
        return networks


def _record_of(slot: Slot, records: dict[tuple[str, int], Record]) -> Record | None:
    keys = [(slot.layer.name, slot.index), slot.stand_in_key]
    if slot.tensor:
        keys.append((slot.tensor[1], 0))
    return next((records[key] for key in keys if key and key in records), None)
