"""Cutting a quantized network into blocks, which reports call layers.

A block is what a user thinks of as one layer: a convolution, say, with its ReLU and the rounding of
its result. It reads tensors that have float partners, and gives one.
"""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from armdebug.accuracy.grids import UNBOUNDED, Grid, grid_of, is_same
from armdebug.graph.counterparts import Counterparts
from armdebug.graph.evaluation import is_known
from armdebug.graph.network import INPUT, Layer, Slot
from armdebug.graph.real import (
    Bounds,
    RealLayer,
    Values,
    clamp_bounds,
    is_converter,
    is_real,
    reading_layers,
    variables,
    weights_of,
    working_layers,
)
from workloads.ops.traits import Trait
from workloads.tensor import Array


@dataclass(eq=False)
class Block:
    #: The layer that names it.
    main: Layer
    #: The tensors that it reads, each the output of a block, with their float partners.
    inputs: dict[Slot, Slot]
    output: Slot
    partner: Slot
    #: The layers that compute `result`, which is then clamped and stored.
    body: list[RealLayer]
    result: Slot
    clamp: Bounds
    grid: Grid | None
    #: `clamp`, and any that the float network has and this block leaves to its range.
    float_clamp: Bounds
    #: The float layers that do its work, unless those read other tensors than it does.
    twin: list[Layer] | None
    #: What the real values that it reads have been rounded to.
    input_grids: list[Grid | None] = field(default_factory=list)
    #: Whether it only moves values that are rounded already.
    is_lossless: bool = False

    def compute(self, values: Mapping[Slot, Array]) -> Array:
        """The result, neither clamped nor rounded. `values` holds the block's inputs."""
        if not self.body:
            return values[self.result]
        *inner, last = self.body
        if inner:
            values = {slot: values[slot] for slot in self.inputs}
            for layer in inner:
                for slot, result in zip(layer.layer.outputs, layer(values), strict=True):
                    values[slot] = store(result, grid_of(slot))
        return last(values)[self.result.index]

    def compute_from_floats(self, floats: Values) -> Array:
        """As `compute`, from the float network's tensors, and so free of earlier blocks' errors."""
        return self.compute({slot: floats[partner] for slot, partner in self.inputs.items()})

    def store(self, result: Array) -> Array:
        return store(result, self.grid, self.clamp)

    @cached_property
    def weighted(self) -> Layer | None:
        """Its convolution or matrix product."""
        return next((step.layer for step in self.body if weights_of(step.layer)), None)

    @cached_property
    def is_dynamic(self) -> bool:
        """Whether it quantizes its input as it runs."""
        return any(step.layer.operator.name == "DynamicQuantizeLinear" for step in self.body)

    @cached_property
    def computes_as_twin(self) -> bool:
        """Whether its result, on the same inputs, is the float network's."""
        if self.twin is None:
            return False
        ours = [step.layer for step in self.body]
        theirs = [layer for layer in self.twin if not clamp_bounds(layer)]
        return len(ours) == len(theirs) <= 1 and all(
            (a.operator, a.descriptor) == (b.operator, b.descriptor)
            and not any(slot and is_known(slot) for slot in a.inputs)
            for a, b in zip(ours, theirs, strict=True)
        )


def store(values: Array, grid: Grid | None, clamp: Bounds = UNBOUNDED) -> Array:
    if grid:
        return grid.store(values, clamp)
    return values if clamp == UNBOUNDED else np.asarray(values.clip(*clamp))


def cut_into_blocks(pairs: Counterparts) -> list[Block]:
    """In an order in which they can run."""
    cutter = _Cutter(pairs)
    blocks = [cutter.block(slot) for slot in cutter.ends]
    held: dict[Slot, Grid | None] = {}
    for block in blocks:
        grids = [held[slot] for slot in block.inputs if slot in held and is_real(slot)]
        block.input_grids = grids
        fits = grids and all(is_same(grid, block.grid or grids[0]) for grid in grids)
        block.is_lossless = bool(fits) and all(_only_moves(step.layer) for step in block.body)
        held[block.output] = grids[0] if block.is_lossless else block.grid
    return blocks


def _only_moves(layer: Layer) -> bool:
    """A Gather from a table moves values too, but the table's have been rounded."""
    has_table = any(slot and is_known(slot) and is_real(slot) for slot in layer.inputs)
    picks = layer.operator.traits_with(layer.descriptor) & (Trait.PICKS | Trait.TAKES_MAXIMUM)
    return bool(picks) and not has_table


class _Cutter:
    def __init__(self, pairs: Counterparts):
        self._pairs, layers = pairs, working_layers(pairs.quantized)
        self._readers = reading_layers(layers)
        self._order = {layer: n for n, layer in enumerate([*layers, *pairs.floats.layers])}
        self._outputs = set(pairs.outputs.values())
        #: The grid that a tensor's values lie on, from its own block.
        self._grids: dict[Slot, Grid | None] = {}
        #: The tensors that only a converter or a clamp of the same block reads.
        self._inner: set[Slot] = set()
        paired = [slot for layer in layers for slot in layer.outputs if slot in pairs.partners]
        for slot in paired:
            self._follow(slot)
        self.ends = dict.fromkeys(slot for slot in paired if slot not in self._inner)
        self._float_ends = {pairs.partners[slot] for slot in self.ends}

    def _follow(self, slot: Slot) -> None:
        grid = self._grids.setdefault(slot, grid_of(slot))
        readers = self._readers[slot]
        if len(readers) != 1 or slot in self._outputs:
            return
        output = readers[0].outputs[0]
        is_tail = is_converter(readers[0]) or clamp_bounds(readers[0])
        fits = not grid or not grid_of(output) or is_same(grid, grid_of(output))
        if is_tail and fits and output in self._pairs.partners:
            self._inner.add(slot)
            self._grids[output] = grid or grid_of(output)

    def block(self, output: Slot) -> Block:
        partners = self._pairs.partners
        tail = [output]
        while (source := next(iter(variables(tail[-1].layer)), None)) in self._inner and source:
            tail.append(source)
        clamp = _overlap(clamp_bounds(slot.layer) for slot in tail)
        float_clamp = _overlap([clamp, *map(self._pairs.implied_clamps.get, tail)])
        result, first = tail[-1], tail[-1].layer
        body: list[Layer]
        if first.operator is INPUT:
            body, inputs = [], [result]
        elif (is_converter(first) or clamp_bounds(first)) and source in self.ends and source:
            body, inputs, result = [], [source], source
        else:
            body, inputs = self._upstream(variables(first), self.ends)
            body.append(first)
        read = {slot: partners[slot] for slot in inputs}
        twin, needed = self._upstream(
            [partners[output]], self._float_ends - {partners[output]} | set(read.values())
        )
        return Block(
            main=next((layer for layer in body if weights_of(layer)), first),
            inputs=read,
            output=output,
            partner=partners[output],
            body=list(map(RealLayer, body)),
            result=result,
            clamp=clamp,
            grid=self._grids[output],
            float_clamp=float_clamp,
            twin=twin if set(needed) <= set(read.values()) else None,
        )

    def _upstream(
        self, slots: list[Slot], stops: Container[Slot]
    ) -> tuple[list[Layer], list[Slot]]:
        """The layers on the way from `stops` to `slots`, and those of the stops that are read."""
        layers: set[Layer] = set()
        reached: dict[Slot, None] = {}
        pending = slots[::-1]
        while pending:
            slot = pending.pop()
            if slot in stops or slot.layer.operator is INPUT:
                reached[slot] = None
            elif slot.layer not in layers:
                layers.add(slot.layer)
                pending += variables(slot.layer)[::-1]
        return sorted(layers, key=self._order.__getitem__), list(reached)


def _overlap(clamps: Iterable[Bounds | None]) -> Bounds:
    lows, highs = zip(UNBOUNDED, *filter(None, clamps), strict=True)
    return max(lows), min(highs)
