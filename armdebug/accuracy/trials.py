"""Experiments: running networks that are partly quantized, to see what reaches the outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from armdebug.accuracy.blocks import Block, store
from armdebug.accuracy.grids import Steps
from armdebug.accuracy.study import Study
from armdebug.accuracy.survey import errors_of, squares
from armdebug.accuracy.weights import by_channel, levels, requantized
from armdebug.graph.network import Slot
from armdebug.graph.real import RealLayer, Values, variables
from armdebug.run.data.dataset import Sample
from workloads.tensor import Array

_BYTE = Steps(1, 0, 255, ties_to_even=True)


class Part(Enum):
    """Of a block's own error."""

    ALL = auto()
    WEIGHTS = auto()
    ROUNDING = auto()
    CLIPPING = auto()


@dataclass(frozen=True)
class Alone:
    """The float network, but for the error of one block, which goes by its position."""

    block: int
    part: Part = Part.ALL


@dataclass(frozen=True)
class Mended:
    """The quantized network with some blocks changed. With none, it is as it came."""

    #: These compute in float. Their results are still rounded, unless all their readers do too.
    floats: frozenset[int] = frozenset()
    #: These have their weights quantized anew, with a scale for each channel.
    requantized: frozenset[int] = frozenset()
    grids: tuple[tuple[int, Steps], ...] = ()

    def __or__(self, other: "Mended") -> "Mended":
        return Mended(
            self.floats | other.floats,
            self.requantized | other.requantized,
            self.grids + other.grids,
        )


Variant = Alone | Mended


@np.errstate(all="ignore")
def noises(study: Study, samples: Sequence[Sample], variants: Sequence[Variant]) -> Array:
    """The sum of squared errors, as [sample, variant, output]."""
    laboratory = _Laboratory(study)
    found: list[Array] = []
    for floats in study.float_runs(samples):
        rights = [floats[slot] for slot, _ in study.outputs.values()]
        by_variant = [
            [squares(errors) for errors in map(errors_of, rights, outputs)]
            for outputs in laboratory.outputs(floats, variants)
        ]
        found.append(np.moveaxis(np.array(by_variant), -1, 0))
    return np.concatenate(found)


def run_twin(layers: Sequence[RealLayer], block: Block, values: Values) -> Array:
    """The result of float layers that stand for a block. `values` holds the float tensors read."""
    values = {partner: values[partner] for partner in block.inputs.values()}
    for layer in layers:
        layer.run(values)
    return values[block.partner]


def requantized_twin(block: Block, *, per_channel: bool = True) -> list[RealLayer]:
    assert block.twin and block.weighted
    count = levels(by_channel(block.weighted))
    return [requantized(layer, count, per_channel=per_channel) for layer in block.twin]


def run_requantized(layers: Sequence[RealLayer], block: Block, values: Values) -> Array:
    """As `run_twin`, with the rounding that a dynamic block gives its input."""
    if block.is_dynamic:
        read = {partner: values[partner] for partner in block.inputs.values()}
        values = {
            slot: np.stack([_BYTE.spanning(x.min(), x.max()).store(x) for x in stack])
            for slot, stack in read.items()
        }
    return run_twin(layers, block, values)


class _Laboratory:
    def __init__(self, study: Study):
        self._study = study
        self._positions = {block: position for position, block in enumerate(study.blocks)}
        self._sources = {layer: set(variables(layer)) for layer in study.float_layers}
        self._requantized: dict[Block, list[RealLayer]] = {}

    def outputs(self, floats: Values, variants: Sequence[Variant]) -> Iterator[list[Array]]:
        usual = self._study.quantized_inputs(floats)
        if any(isinstance(variant, Mended) for variant in variants):
            for block in self._study.blocks:
                usual[block.output] = block.store(block.compute(usual))
        for variant in variants:
            if isinstance(variant, Alone):
                yield self._alone(floats, variant)
            else:
                yield self._mended(self._study.quantized_inputs(floats), usual, variant)

    def _alone(self, floats: Values, variant: Alone) -> list[Array]:
        block = self._study.blocks[variant.block]
        values, changed = floats.copy(), {block.partner}
        values[block.partner] = _with_error(block, floats, variant.part)
        for layer, sources in self._sources.items():
            if not changed.isdisjoint(sources):
                self._study.float_layers[layer].run(values)
                changed.update(layer.outputs)
        return [values[slot] for slot, _ in self._study.outputs.values()]

    def _mended(self, inputs: Values, usual: Values, variant: Mended) -> list[Array]:
        """`usual` holds the tensors of the quantized network, which stand until a change."""
        values, grids = usual | inputs, dict(variant.grids)
        changed: set[Slot] = set()
        for position, block in enumerate(self._study.blocks):
            is_mended = position in variant.floats | variant.requantized | grids.keys()
            if not is_mended and changed.isdisjoint(block.inputs) and block.output not in inputs:
                values[block.output] = usual[block.output]
                continue
            grid = grids.get(position, block.grid)
            readers = {self._positions[reader] for reader in self._study.readers[block]}
            if variant.floats >= {position, *readers}:
                grid = None
            result = self._result(block, position, values, variant)
            values[block.output] = store(result, grid, block.clamp)
            if is_mended or block.output not in inputs:
                changed.add(block.output)
        return [values[slot] for _, slot in self._study.outputs.values()]

    def _result(self, block: Block, position: int, values: Values, variant: Mended) -> Array:
        if position not in variant.floats | variant.requantized:
            return block.compute(values)
        read = {partner: values[slot] for slot, partner in block.inputs.items()}
        if position in variant.floats:
            layers = [self._study.float_layers[layer] for layer in block.twin or ()]
            return run_twin(layers, block, read)
        if block not in self._requantized:
            self._requantized[block] = requantized_twin(block)
        return run_requantized(self._requantized[block], block, read)


def _with_error(block: Block, floats: Values, part: Part) -> Array:
    result = block.compute_from_floats(floats)
    if part is Part.ALL:
        return block.store(result)
    unrounded = store(result, None, block.float_clamp)
    if part is Part.WEIGHTS:
        return unrounded
    right, errors = floats[block.partner], block.store(result) - unrounded
    is_rounding = np.abs(errors) <= (block.grid.largest_rounding if block.grid else 0)
    is_wanted = is_rounding if part is Part.ROUNDING else ~is_rounding
    return np.where(is_wanted, right + errors, right).astype(right.dtype)
