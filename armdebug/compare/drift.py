"""A whole run on CpuRef beside the dump, to show how far the two have drifted apart."""

from contextlib import suppress

from armdebug.compare.metrics import measure
from armdebug.compare.precision import prints_as, real, step_of
from armdebug.compare.report import Metrics
from armdebug.compare.walk import Visit
from armdebug.graph.evaluation import run_layer
from armdebug.graph.network import Layer, Network, Slot
from workloads.errors import Error
from workloads.reference.coding import encode
from workloads.tensor import Array


class Drift:
    """It takes the dump's values only where it has none: at inputs, and after what cannot run."""

    def __init__(self, network: Network):
        self._network = network
        self._state: dict[Slot, Array] = {}
        self.restart()

    def restart(self) -> None:
        """Begin the next inference."""
        self._stored: dict[Slot, Array] = {}
        self._readers = self._network.readers()

    def run(self, layer: Layer, visits: list[Visit]) -> None:
        stored = self._stored
        if layer.data is not None:
            stored[layer.outputs[0]] = layer.data
        elif layer.operator.family and all(slot in stored for slot in layer.inputs if slot):
            with suppress(Error):
                stored |= zip(layer.outputs, self._results(layer, visits), strict=True)
        for visit in visits:
            slot = visit.place.slot
            if slot not in stored and (known := visit.dumped or visit.place.walk.declared(slot)):
                stored[slot] = encode(known.values, slot.info)
        for slot in filter(None, layer.inputs):
            self._readers[slot] -= 1
            if not self._readers[slot]:
                stored.pop(slot, None)

    def total(self, visit: Visit) -> Metrics | None:
        slot = visit.place.slot
        if visit.dumped is None or slot not in self._stored:
            return None
        expected = real(self._stored[slot], slot.info)
        is_text_of = visit.dumped.printed and prints_as(expected, visit.dumped.values)
        return measure(
            expected, expected if is_text_of else visit.dumped.values, step_of(slot.info)
        )

    def _results(self, layer: Layer, visits: list[Visit]) -> list[Array]:
        arrays = [slot and self._stored[slot] for slot in layer.inputs]
        carried = layer.operator.carried(layer.descriptor)
        step = visits[0].place.walk.steps.get(layer.outputs[0]) if carried else None
        if step and step.state:
            for index, slot in carried.items():
                arrays[index] = self._state.get(layer.outputs[slot])
        results = run_layer(layer, arrays)
        self._state |= {layer.outputs[slot]: results[slot] for slot in carried.values()}
        return results
