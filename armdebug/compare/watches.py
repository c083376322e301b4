"""What shows only across layers or inferences: growing errors, large values, unequal results."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from armdebug.compare.findings import (
    Amplified,
    BeyondFloat16,
    Borrowed,
    Drawn,
    Finding,
    NonFiniteInput,
    Unrepeatable,
)
from armdebug.compare.metrics import index_of
from armdebug.compare.replay.precision import FLOAT16_MAX, alike, is_finite, peak
from armdebug.compare.report import LayerReport, Metrics
from armdebug.compare.walk.inference import Reading
from armdebug.dumps.record import checksum
from armdebug.graph.borrowed import lender
from armdebug.graph.evaluation import is_random
from armdebug.graph.network import INPUT, Network, Slot
from workloads.tensor import DataType

#: A layer amplifies an error that it makes this many times larger. That is worth a note from
#: eight steps on, or from a hundredth of a float tensor's range. No verdict depends on these.
_GAIN, _STEPS, _SHARE = 8, 8, 0.01


@dataclass(frozen=True)
class _Error:
    """The total error that a tensor passes on, and the layer where most of it began."""

    origin: str
    metrics: Metrics


class Growth:
    """Follows total errors along the network, to find the layer that amplifies them most."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self._errors: dict[Slot, _Error] = {}
        self._gain = float(_GAIN)

    def enter(self, sources: Sequence[Slot], outputs: Sequence[Slot]) -> None:
        if errors := [self._errors[slot] for slot in sources if slot in self._errors]:
            worst = max(errors, key=lambda error: error.metrics.relative_error)
            self._errors |= dict.fromkeys(outputs, worst)

    def reaches(self, slot: Slot) -> bool:
        return slot in self._errors

    def add(self, row: LayerReport, slot: Slot, total: Metrics) -> None:
        inherited = self._errors.pop(slot, None)
        if not total.max_abs_error:
            return
        if inherited is None or 2 * (row.own_error or 0) > total.max_abs_error:
            self._errors[slot] = _Error(row.name, total)
            return
        self._errors[slot], before = _Error(inherited.origin, total), inherited.metrics
        if total.steps and before.steps:
            sizes, in_steps = (before.steps, total.steps), True
        else:
            sizes, in_steps = (before.relative_error, total.relative_error), False
        gain = sizes[1] / sizes[0]
        if gain >= self._gain and sizes[1] >= (_STEPS if in_steps else _SHARE):
            self._gain = gain
            self.findings = [Amplified(inherited.origin, row.name, sizes, in_steps)]

    def end_inference(self) -> None:
        self._errors.clear()


class Extremes:
    """Notes the first NaN or Inf that comes from outside, and what float16 could not hold."""

    def __init__(self) -> None:
        self._peaks: dict[str, float] = {}
        self._non_finite: list[Finding] = []

    def watch(self, reading: Reading) -> None:
        slot, walk, name = reading.ref.slot, reading.ref.walk, reading.ref.slot.layer.name
        known = reading.dumped or walk.values.get(slot)
        if known is None or slot.info.dtype is not DataType.FLOAT32 or reading.ref.is_copy:
            return
        if not walk.run.is_float16 and (size := peak(known.values)) > FLOAT16_MAX:
            self._peaks[name] = max(size, self._peaks.get(name, 0))
        if slot.layer.operator is INPUT and not (self._non_finite or is_finite(known.values)):
            index = index_of(np.isfinite(known.values).argmin(), slot.info.shape)
            self._non_finite.append(NonFiniteInput(name, walk.inference, index))

    @property
    def findings(self) -> list[Finding]:
        if self._peaks:
            return [*self._non_finite, BeyondFloat16(tuple(self._peaks.items()))]
        return self._non_finite


def not_our_own(rows: Sequence[LayerReport]) -> list[Finding]:
    """Notes on the compared layers that no workload of ours replayed."""
    layers = [row.layer for row in rows if row.layer and row.status.is_compared]
    drawn = tuple(dict.fromkeys(layer.name for layer in layers if is_random(layer)))
    lenders = {x.name: name for x in layers if (name := lender(x.descriptor)) and not is_random(x)}
    notes: list[Finding] = [Drawn(drawn)] if drawn else []
    if lenders:  # a model has one reference runtime
        notes.append(Borrowed(next(iter(lenders.values())), tuple(lenders)))
    return notes


def unrepeatable(rows: Sequence[LayerReport], network: Network) -> list[Unrepeatable]:
    """The first layer that gives two results for equal inputs, in a network that has no state."""
    may_differ = any(layer.operator.stateful or is_random(layer) for layer in network.layers)
    if not rows or not rows[-1].inference or may_differ:
        return []
    inferences: defaultdict[int, list[LayerReport]] = defaultdict(list)
    for row in rows:
        if row.read_actual:
            inferences[row.inference].append(row)
    first_with: dict[tuple[str, ...], list[LayerReport]] = {}
    for later in inferences.values():
        given = (row.read_actual for row in later if row.layer and row.layer.operator is INPUT)
        inputs = tuple(checksum(read()) for read in given if read)
        earlier = first_with.setdefault(inputs, later)
        # Equal runs have equal errors, and those are at hand without reading a tensor again.
        if len(inputs) == len(network.inputs) and _errors(earlier) != _errors(later):
            return _first_difference(earlier, later)
    return []


def _errors(rows: Sequence[LayerReport]) -> list[tuple[float | None, float | None]]:
    return [(row.own_error, row.metrics and row.metrics.cosine) for row in rows]


def _first_difference(
    earlier: Sequence[LayerReport], later: Sequence[LayerReport]
) -> list[Unrepeatable]:
    for a, b in zip(earlier, later, strict=False):
        assert a.read_actual and b.read_actual
        if a.tensor is not b.tensor:
            break
        if not alike(a.read_actual(), b.read_actual()).all():
            return [Unrepeatable(a.name, (a.inference, b.inference))]
    return []
