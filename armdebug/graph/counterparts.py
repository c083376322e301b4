"""Pairing the tensors of a quantized network with those of the float one that it was made from.

Converters rename, reorder and fuse, so names tell little. We follow both graphs from their inputs.
The candidates for a tensor are the float tensors of its shape that lie just past its inputs'
partners. Where there are several, as after a fusion or among sibling layers, a made-up input
decides. Each layer gets that input's float values, so a bad layer does not mislead the next.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from armdebug.graph.evaluation import is_known
from armdebug.graph.network import INPUT, Layer, Network, Slot
from armdebug.graph.ranges import real_range
from armdebug.graph.real import (
    Bounds,
    RealLayer,
    Values,
    clamp_bounds,
    is_converter,
    is_real,
    reading_layers,
    real_constant,
    rounded,
    variables,
    weights_of,
    working_layers,
)
from workloads.errors import Error
from workloads.ops import Kind
from workloads.tensor import Array

#: The most float layers that one layer is taken to stand for. A spelled-out GELU has nine.
_REACH = 16
#: Distances: unrelated tensors are about 0.6 apart, and those that 8 bits round about 0.01.
_NEAR, _SAME = 0.25, 1e-4
_COMPARED_VALUES = 4096
#: The share of weights that keep their sign. By chance it is a half.
_SAME_SIGNS = 0.8


class OtherNetworkError(Error):
    """Two models that are not of one network."""


@dataclass
class Counterparts:
    floats: Network
    quantized: Network
    #: For a tensor of the quantized network, the float tensor that it stands for.
    partners: dict[Slot, Slot] = field(default_factory=dict)
    #: The tensors whose partner comes after a ReLU that the converter left to their range.
    implied_clamps: dict[Slot, Bounds] = field(default_factory=dict)
    #: For each of the float network's outputs, the quantized network's.
    outputs: dict[str, Slot] = field(default_factory=dict)


def find_counterparts(floats: Network, quantized: Network) -> Counterparts:
    """Raises `OtherNetworkError` unless the two have one structure and one set of weights."""
    return _Search(floats, quantized).run()


class _Origin(NamedTuple):
    """How a tensor follows from paired ones."""

    #: The float partners of those.
    roots: frozenset[Slot]
    #: The most layers with weights on a way from them.
    products: int = 0


class _Search:
    def __init__(self, floats: Network, quantized: Network):
        self.found = Counterparts(floats, quantized)
        self._float_layers, self._layers = working_layers(floats), working_layers(quantized)
        self._readers = reading_layers(self._float_layers) | reading_layers(self._layers)
        self._values: Values = {}
        self._origins: dict[Slot, _Origin] = {}
        #: For each float tensor with a partner, whether the two compute the same.
        self._agrees: dict[Slot, bool] = {}

    @np.errstate(all="ignore")
    def run(self) -> Counterparts:
        found, rng = self.found, np.random.default_rng(0)
        for slot, partner in self._inputs():
            self._values[partner] = self._made_up(slot, rng)[None]
            self._adopt(slot, partner, True)
        for layer in self._float_layers:
            if layer.operator is not INPUT:
                RealLayer(layer).run(self._values)
        for layer in self._layers:
            if layer.operator is not INPUT:
                self._visit(layer)
        self._require_same_weights()
        self._pair_outputs()
        return found

    def _inputs(self) -> list[tuple[Slot, Slot]]:
        """By name, or else in order among those of one shape."""
        ours, theirs = self.found.quantized.inputs, self.found.floats.inputs
        shapes = [[list(slot.info.shape) for slot in side.values()] for side in (theirs, ours)]
        if sorted(shapes[0]) != sorted(shapes[1]):
            raise self._refusal(f"their inputs have the shapes {shapes[0]} and {shapes[1]}")
        free, pairs = dict(theirs), []
        for name, slot in sorted(ours.items(), key=lambda item: item[0] not in theirs):
            fitting = [n for n, other in free.items() if other.info.shape == slot.info.shape]
            chosen = max(fitting, key=lambda n: (n == name, n in name))
            pairs.append((slot, free.pop(chosen)))
        return pairs

    def _made_up(self, slot: Slot, rng: np.random.Generator) -> Array:
        """Values over the range that the quantized network expects. Indices and masks are 1."""
        if not is_real(slot):
            return np.ones(slot.info.shape, slot.info.dtype.numpy)
        stored = [slot, *(r.outputs[0] for r in self._readers[slot] if is_converter(r))]
        low, high = next((real_range(s.info) for s in stored if s.info.quantization), (-1, 1))
        return rng.uniform(low, high, slot.info.shape).astype(np.float32)

    def _visit(self, layer: Layer) -> None:
        sources, partners = variables(layer), self.found.partners
        if is_converter(layer) and sources[0] in partners:
            self._adopt(layer.outputs[0], partners[sources[0]], self._agrees[partners[sources[0]]])
            return
        origins = [self._origins[source] for source in sources]
        origin = _Origin(
            frozenset().union(*(origin.roots for origin in origins)),
            max((origin.products for origin in origins), default=0) + bool(weights_of(layer)),
        )
        for slot, values in zip(layer.outputs, RealLayer(layer)(self._values), strict=True):
            self._origins[slot], self._values[slot] = origin, rounded(values, slot.info)
            if choice := self._choose(slot, values):
                self._pair(slot, *choice)

    def _choose(self, slot: Slot, values: Array) -> tuple[Slot, bool] | None:
        """The partner, and whether the two compute the same."""
        candidates = self._candidates(slot)
        distances = {other: _distance(values, self._values[other]) for other in candidates}
        alike = [other for other in candidates if self._is_alike(slot, other)]
        least = min(distances.values(), default=1)
        if least < _NEAR and is_real(slot):
            return next(
                c for c in (*alike, *candidates) if distances[c] <= 1.1 * least + _SAME
            ), True
        if not alike:
            return None
        # The layer is in the right place, and computes something else.
        partner = max(alike, key=lambda other: (_shared_signs(slot, other), -distances[other]))
        agrees = distances[partner] < _NEAR or _shared_signs(slot, partner) > _SAME_SIGNS
        following = self._sole_reader(partner)
        if following and following.operator.name == "BatchNormalization":
            is_kept = any(layer.operator is following.operator for layer in self._next_work(slot))
            partner = partner if is_kept else following.outputs[0]
        return partner, agrees

    def _candidates(self, slot: Slot) -> list[Slot]:
        """The nearest first. As many layers with weights lie on the way to them as to `slot`."""
        origin = self._origins[slot]
        roots = sorted(origin.roots, key=lambda root: (root.layer.name, root.index))
        queue, seen, found = deque((root, 0, 0) for root in roots), set(), []
        while queue:
            other, products, depth = queue.popleft()
            if (other, products) in seen or products > origin.products:
                continue
            seen.add((other, products))
            fits = other.info.shape == slot.info.shape and is_real(other) == is_real(slot)
            adds_clamp = depth and clamp_bounds(other.layer) and weights_of(slot.layer)
            if fits and products == origin.products and not adds_clamp:
                found.append(other)
            for reader in self._readers[other] if depth < _REACH else ():
                passed = products + bool(weights_of(reader))
                queue.extend((output, passed, depth + 1) for output in reader.outputs)
        return found

    def _is_alike(self, slot: Slot, other: Slot) -> bool:
        """Whether both come from one operator, which works on the same tensors."""
        if slot.layer.operator is not other.layer.operator or slot.index != other.index:
            return False
        shapes = [w and w.info.shape for w in map(weights_of, (slot.layer, other.layer))]
        roots, reached = self._origins[slot].roots, set()
        pending = variables(other.layer)
        while pending:
            if (source := pending.pop()) not in reached:
                reached.add(source)
                if source not in roots and source not in self._agrees:
                    pending += variables(source.layer)
        return shapes[0] == shapes[1] and {s for s in reached if s in self._agrees} == roots

    def _pair(self, slot: Slot, partner: Slot, agrees: bool) -> None:
        partners = self.found.partners
        for source in variables(slot.layer):
            if partners.get(source) is partner and self._may_go_on(source):
                del partners[source]
        clamp = self._sole_reader(partner)
        bounds = clamp and clamp_bounds(clamp)
        if clamp and bounds and self._is_left_to_the_range(slot):
            self.found.implied_clamps[slot] = bounds
            self._agrees[partner], partner = agrees, clamp.outputs[0]
        if self._may_go_on(slot):
            partners[slot] = partner
            self._agrees.setdefault(partner, agrees)
        else:
            self._adopt(slot, partner, agrees)

    def _adopt(self, slot: Slot, partner: Slot, agrees: bool) -> None:
        self.found.partners[slot] = partner
        self._agrees.setdefault(partner, agrees)
        self._origins[slot] = _Origin(frozenset([partner]))
        self._values[slot] = self._values[partner]

    def _may_go_on(self, slot: Slot) -> bool:
        """Whether the next layer may complete a product, as by adding a small bias."""
        reader = self._sole_reader(slot)
        return bool(
            reader
            and self._origins[slot].products
            and not weights_of(slot.layer)
            and slot.info.dtype.is_float
            and reader.operator.kind is Kind.POINTWISE
            and len(reader.inputs) == 2
            and len(variables(reader)) == 1
        )

    def _is_left_to_the_range(self, slot: Slot) -> bool:
        converted = (r.outputs[0] for r in self._readers[slot] if is_converter(r))
        is_quantized = any(each.info.quantization for each in (slot, *converted))
        return is_quantized and not any(map(clamp_bounds, self._next_work(slot)))

    def _next_work(self, slot: Slot) -> list[Layer]:
        """The layers that read a tensor, through any converters."""
        found, pending = [], list(self._readers[slot])
        while pending:
            reader = pending.pop()
            if is_converter(reader):
                pending += self._readers[reader.outputs[0]]
            else:
                found.append(reader)
        return found

    def _sole_reader(self, slot: Slot) -> Layer | None:
        networks = self.found.floats, self.found.quantized
        is_output = any(slot in network.outputs.values() for network in networks)
        return self._readers[slot][0] if len(self._readers[slot]) == 1 and not is_output else None

    def _require_same_weights(self) -> None:
        """A layer is judged by the first paired tensor that it leads to."""
        verdicts: dict[Layer, bool] = {}
        for layer in reversed(self._float_layers):
            paired = [self._agrees[slot] for slot in layer.outputs if slot in self._agrees]
            later = [verdicts[r] for slot in layer.outputs for r in self._readers[slot]]
            verdicts[layer] = any(paired or later)
        weighted = [layer for layer in self._float_layers if weights_of(layer)]
        others = [layer for layer in weighted if not verdicts[layer]]
        if 2 * len(others) > len(weighted):
            raise self._refusal(
                f"{len(others)} of {len(weighted)} layers with weights have no counterpart, "
                f"or one with other weights, from {others[0].name!r} on"
            )

    def _pair_outputs(self) -> None:
        found = self.found
        offered = {
            _unconverted(found.partners.get(s, s)): s for s in found.quantized.outputs.values()
        }
        for name, slot in found.floats.outputs.items():
            if is_known(slot):
                continue
            if _unconverted(slot) not in offered:
                lost = next(
                    (
                        layer
                        for layer in reversed(self._float_layers)
                        if layer.outputs[0] in self._agrees
                    ),
                )
                raise self._refusal(
                    f"output {name!r} has no counterpart, as they part after {lost.name!r}"
                )
            found.outputs[name] = offered[_unconverted(slot)]

    def _refusal(self, reason: str) -> OtherNetworkError:
        models = self.found.floats.model, self.found.quantized.model
        first, second = (model.path if model else "a network" for model in models)
        return OtherNetworkError(f"{first} and {second} are not of one network: {reason}")


def _unconverted(slot: Slot) -> Slot:
    while is_converter(slot.layer) and slot.layer.inputs[0]:
        slot = slot.layer.inputs[0]
    return slot


def _distance(ours: Array, theirs: Array) -> float:
    """From 0 to 1. Each value counts for as much, so that one wild channel hides no other."""
    stride = ours.size // _COMPARED_VALUES | 1
    a, b = (np.nan_to_num(x.ravel()[::stride].astype(np.float64)) for x in (ours, theirs))
    sizes = np.abs(a) + np.abs(b)
    is_used = sizes > 0
    return float(np.mean(np.abs(a - b)[is_used] / sizes[is_used])) if is_used.any() else 0


def _shared_signs(slot: Slot, other: Slot) -> float:
    """The share of two alike layers' weights that have one sign. No scale can change it."""
    ours, theirs = weights_of(slot.layer), weights_of(other.layer)
    if not (ours and theirs):
        return 0
    signs = np.sign(real_constant(ours)) * np.sign(real_constant(theirs))
    return int(np.count_nonzero(signs > 0)) / max(int(np.count_nonzero(signs)), 1)
