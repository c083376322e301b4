"""Two networks side by side, ready to run."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from armdebug.accuracy.blocks import Block, cut_into_blocks
from armdebug.formats import load_network
from armdebug.formats.format import format_named
from armdebug.graph.counterparts import find_counterparts
from armdebug.graph.fp16 import reduce_to_float16
from armdebug.graph.network import INPUT, Network, Slot
from armdebug.graph.real import (
    RealLayer,
    Values,
    is_quantized,
    weights_of,
    working_layers,
)
from armdebug.run.data.dataset import Sample
from workloads.errors import Error, require
from workloads.ops.window import DataLayout
from workloads.reference.coding import decode
from workloads.tensor import Shape

#: What it takes to start a layer and to pass over one value, in multiplications.
_LAYER_COST, _VALUE_COST = 300_000, 20
#: Tensors of more values than this no longer stay in the cache.
_STACKED_VALUES, _MOST_STACKED = 300_000, 16


class Study:
    """With no `quantized` network, that is the float one in float16."""

    def __init__(self, floats: Network, quantized: Network | None):
        require(
            not is_quantized(floats), f"{label(floats)} is quantized: name the float model first"
        )
        self.floats, self.quantized = floats, quantized
        self.pairs = find_counterparts(floats, quantized or reduce_to_float16(floats))
        self.blocks = cut_into_blocks(self.pairs)
        layers = [layer for layer in working_layers(floats) if layer.operator is not INPUT]
        self.float_layers = {layer: RealLayer(layer) for layer in layers}
        #: For each output, the float network's slot and the quantized one's.
        self.outputs = {
            name: (floats.outputs[name], slot) for name, slot in self.pairs.outputs.items()
        }
        require(self.outputs, f"{label(floats)}: no output depends on its inputs")

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process reads the models for itself, once."""
        files = [network and _ModelFile.of(network) for network in (self.floats, self.quantized)]
        return _reopened, tuple(files)

    def stacks(self, samples: Sequence[Sample]) -> Iterator[Values]:
        """The float network's inputs, for as many samples at a time as run well together."""
        for start in range(0, len(samples), self.stack_size):
            arrays = zip(
                *(sample.read() for sample in samples[start : start + self.stack_size]), strict=True
            )
            pairs = zip(self.floats.inputs.values(), arrays, strict=True)
            yield {slot: decode(np.stack(each), slot.info) for slot, each in pairs}

    def quantized_inputs(self, floats: Values) -> Values:
        """Not yet rounded, as that is the work of each input's block."""
        slots = self.pairs.quantized.inputs.values()
        return {slot: floats[self.pairs.partners[slot]] for slot in slots}

    def float_runs(self, samples: Sequence[Sample]) -> Iterator[Values]:
        """Every tensor of the float network, for each of `stacks`."""
        for values in self.stacks(samples):
            for layer in self.float_layers.values():
                layer.run(values)
            yield values

    def positions(self, blocks: Iterable[Block]) -> frozenset[int]:
        """Blocks go to other processes by their positions."""
        return frozenset(map(self.blocks.index, blocks))

    def class_axis(self, slot: Slot) -> int:
        """Where a tensor has its channels, or an output its classes, from the last axis."""
        model = self.floats.model
        is_planar = model and format_named(model.format).layout is DataLayout.NCHW
        return 1 - slot.info.rank if is_planar and slot.info.rank >= 4 else -1

    @cached_property
    def readers(self) -> dict[Block, list[Block]]:
        by_output = {block.output: block for block in self.blocks}
        readers: dict[Block, list[Block]] = {block: [] for block in self.blocks}
        for block in self.blocks:
            for slot in block.inputs:
                if by_output.get(slot, block) is not block:
                    readers[by_output[slot]].append(block)
        return readers

    @cached_property
    def stack_size(self) -> int:
        largest = max(block.output.info.size for block in self.blocks)
        return min(max(_STACKED_VALUES // max(largest, 1), 1), _MOST_STACKED)

    @cached_property
    def cost(self) -> float:
        """About how many multiplications one run of the float network is worth."""
        total = 0.0
        for layer in self.float_layers:
            weights, output = weights_of(layer), layer.outputs[0].info
            channels = output.shape[self.class_axis(layer.outputs[0])] if output.rank else 1
            terms = weights.info.size / max(channels, 1) if weights else 0
            total += _LAYER_COST / self.stack_size + output.size * (_VALUE_COST + terms)
        return total or 1


def label(network: Network) -> str:
    return str(network.model.path) if network.model else "the network"


@dataclass(frozen=True)
class _ModelFile:
    path: Path
    sha256: str
    subgraph: int
    shapes: tuple[Shape, ...]

    @classmethod
    def of(cls, network: Network) -> "_ModelFile":
        if network.model is None:
            raise Error("other processes can only run networks that were read from files")
        shapes = tuple(slot.info.shape for slot in network.inputs.values())
        return cls(
            network.model.path.absolute(), network.model.sha256, network.model.subgraph, shapes
        )

    def read(self) -> Network:
        network = load_network(self.path, shapes=self.shapes, subgraph=self.subgraph)
        is_same = network.model and network.model.sha256 == self.sha256
        require(is_same, f"{self.path}: a worker finds another model there")
        return network


@lru_cache(1)
def _reopened(floats: _ModelFile, quantized: _ModelFile | None) -> Study:
    return Study(floats.read(), quantized.read() if quantized else None)
