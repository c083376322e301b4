"""Specimens that are a model's own layers, each fed many inputs."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from armdebug.audit.drawing import stored_values
from armdebug.audit.oracles import random_inputs
from armdebug.audit.samples import Sample
from armdebug.audit.specimens import Specimen, Workshop, main_layer
from armdebug.audit.streams import Stream
from armdebug.dumps.record import Record
from armdebug.formats import load_network
from armdebug.formats.format import format_named
from armdebug.graph.facts import Fact, facts_of
from armdebug.graph.network import Layer, Network, Node, Slot
from armdebug.run.runtime import Runtime
from armdebug.runtimes.jobs import tappable
from workloads.errors import Error
from workloads.tensor import Array, Domain


class WholeModel:
    def __init__(self, network: Network, seed: int):
        self.network, self.seed = network, seed

    @cached_property
    def activations(self) -> dict[Slot, Array]:
        """Each tensor of one run on random inputs, or of as much of it as can be run."""
        records: list[Record] = []
        inputs = random_inputs(self.network, self.seed)
        for array, slot in zip(inputs, self.network.inputs.values(), strict=True):
            if slot.info.domain is Domain.INTEGER:  # they may be indices, and most tables have two
                array %= 2
        try:
            Runtime(self.network, debug=records.append).run(inputs)
        except Error:
            records.clear()
        values = {(record.name, record.slot): record for record in records}
        return {
            slot: values[layer.name, slot.index].data.reshape(slot.info.shape)
            for layer in self.network.layers
            for slot in layer.outputs
            if (layer.name, slot.index) in values and not layer.is_constant
        }

    def streams(self, workshop: Workshop) -> Iterator[Stream]:
        """One for each tensor that an operator of the file computes."""
        layers: dict[Node | None, list[Layer]] = defaultdict(list)
        for layer in self.network.layers:
            layers[layer.node].append(layer)
        for slot in dict.fromkeys([*tappable(self.network), *self.network.outputs.values()]):
            if (node := slot.layer.node) and (main := main_layer(self.network, layers[node])):
                yield LayerStream(self, main, slot, workshop)


class LayerStream(Stream):
    """The first specimen has the inputs that the model gave the layer. Later ones range wider."""

    def __init__(self, model: WholeModel, layer: Layer, output: Slot, workshop: Workshop):
        super().__init__(layer.operator.name, facts_of(model.network, layer)[Fact.TYPE])
        self._model, self._layer, self._output, self._workshop = model, layer, output, workshop
        self._place = model.network.layers.index(layer)

    @cached_property
    def _excerpt(self) -> tuple[Network, list[Slot]]:
        network, node = self._model.network, self._layer.node
        assert network.model and node
        format = network.model.format
        content, slots = format_named(format).excerpt(network, [node], self._output)
        path = self._workshop.path(format)
        path.write_bytes(content)
        return load_network(path), slots

    def _make(self) -> Specimen | None:
        try:
            network, slots = self._excerpt
        except Error:
            return None
        rng = np.random.default_rng([self._model.seed, self._place, self.drawn])
        inputs = [self._input(slot, rng) for slot in slots]
        layer = main_layer(network)
        if not (layer and network.model and inputs):
            return None
        sample = Sample(network, inputs, [], network.model.path)
        return Specimen(sample, layer, self.kind, layer_name=self._layer.name)

    def _input(self, slot: Slot, rng: np.random.Generator) -> Array:
        info, usual = slot.info, self._model.activations.get(slot)
        if usual is None:
            usual = stored_values(rng.random(info.shape), info)
        if self.drawn == 1 or info.domain is Domain.INTEGER or not info.size:
            return usual
        if info.domain is Domain.BOOLEAN:
            return np.asarray(rng.random(info.shape) < 0.5)
        if info.domain is Domain.QUANTIZED:
            low, high = map(float, info.dtype.limits)
        else:
            gain = rng.choice([1, 1, 1 / 16, 4, 16])
            low, high = (float(end(np.nan_to_num(usual))) * gain for end in (np.min, np.max))
        styles = (
            lambda: rng.uniform(low, high, info.shape),
            lambda: rng.permutation(usual.ravel()).reshape(info.shape),
            lambda: np.where(
                rng.random(info.shape) < 0.2, rng.choice([low, high], info.shape), usual
            ),
        )
        values = styles[(self.drawn - 2) % len(styles)]()
        return np.asarray(np.rint(values) if info.quantization else values).astype(usual.dtype)
