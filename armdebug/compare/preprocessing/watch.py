"""What `check` and `diff` say of a run's inputs."""

from dataclasses import replace

import numpy as np

from armdebug.compare.findings import ConstantInput, Finding, NarrowInput, OtherInput
from armdebug.compare.replay.judgement import Judgement
from armdebug.compare.report import Comparison, LayerReport, Status
from armdebug.compare.walk.inference import Reading
from armdebug.graph.network import INPUT, Network, Slot
from armdebug.graph.ranges import real_range
from armdebug.graph.real import is_converter
from armdebug.run.data.dataset import DataSet
from workloads.tensor import Array, Domain, TensorInfo

#: An input that spans less than this share of its range has lost over three bits.
_LITTLE = 0.1
#: Fewer values may well be equal, or close.
_FEWEST_VALUES = 16


class InputWatch:
    """Says how a dump's inputs differ from those given, or with none given, if they look wrong."""

    def __init__(self, given: DataSet | None):
        self._given = given
        #: For each input, the first difference that matters, or else the first.
        self._differences: dict[str, OtherInput] = {}
        #: For each input, its least and greatest value in each inference, and what it can hold.
        self._spans: dict[str, list[tuple[float, float]]] = {}
        self._infos: dict[str, TensorInfo] = {}

    def review(self, reading: Reading, own: Judgement | None) -> Judgement | None:
        """The judgement of a tensor, which is no fault if it is an input resized in another way."""
        slot, walk = reading.ref.slot, reading.ref.walk
        if slot.layer.operator is not INPUT or reading.ref.is_copy or reading.dumped is None:
            return own
        name, values = slot.layer.name, reading.dumped.values
        if self._given is None:
            self._watch_span(slot, walk.run.index.network, values)
        known = self._differences.get(name)
        if not (own and own.is_fault and self._given) or (known and not known.is_harmless):
            return own
        from armdebug.compare.preprocessing.diagnosis import Photograph, diagnose  # loads Pillow

        place = list(walk.run.index.network.inputs.values()).index(slot)
        source, _ = self._given.sample(walk.run.input_number(walk.inference)).places[place]
        photograph = Photograph.of(source)
        changes = diagnose(walk.supplied[slot].values, values, slot.info, photograph)
        found = OtherInput(name, walk.inference, changes)
        if not (known and found.is_harmless):
            self._differences[name] = found
        return replace(own, status=Status.ROUNDING) if found.is_harmless else own

    def _watch_span(self, slot: Slot, network: Network, values: Array) -> None:
        name, is_bytes = slot.layer.name, slot.info.dtype.numpy.itemsize == 1
        is_data = slot.info.domain in Domain.REAL or (is_bytes and slot.info.rank > 2)
        if is_data and values.size >= _FEWEST_VALUES:
            self._spans.setdefault(name, []).append((float(values.min()), float(values.max())))
            if name not in self._infos:
                self._infos[name] = _as_quantized(slot, network)

    @property
    def findings(self) -> list[Finding]:
        """An input is noted only if it looks wrong in every inference, as a state starts at 0."""
        found: list[Finding] = list(self._differences.values())
        for name, spans in self._spans.items():
            span, info = (float(np.min(spans)), float(np.max(spans))), self._infos[name]
            if all(low == high for low, high in spans):
                found.append(ConstantInput(name, spans[0][0]))
            elif info.quantization:
                low, high = real_range(info)
                step = max(info.quantization.scales)
                if span[1] - span[0] < _LITTLE * (high - low):
                    found.append(NarrowInput(name, span, (low + step / 2, high - step / 2)))
        return found


def _as_quantized(slot: Slot, network: Network) -> TensorInfo:
    """A float input has a range too, if the model begins by quantizing it."""
    readers = (layer for layer in network.layers if slot in layer.inputs)
    results = (layer.output_infos[0] for layer in readers if is_converter(layer))
    return next((info for info in (slot.info, *results) if info.quantization), slot.info)


def with_input_changes(found: Comparison) -> Comparison:
    """For two runs whose inputs differ: how each does, in the first inference in which it does."""
    firsts: dict[str, LayerReport] = {}
    for row in found.differing_inputs:
        firsts.setdefault(row.name, row)
    notes = [note for row in firsts.values() if (note := _between_runs(row))]
    return replace(found, findings=[*found.findings, *notes])


def _between_runs(row: LayerReport) -> OtherInput | None:
    from armdebug.compare.preprocessing.diagnosis import diagnose  # it loads Pillow

    if not (row.read_expected and row.read_actual):
        return None
    changes = diagnose(row.read_expected(), row.read_actual(), row.info)
    return OtherInput(row.name, row.inference, changes)
