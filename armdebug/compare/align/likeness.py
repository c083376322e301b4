"""How like a record is to what the model computes from the records before it."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

from armdebug.compare.metrics import measure
from armdebug.compare.replay.estimate import Estimate, rounded
from armdebug.compare.replay.operation import Operation
from armdebug.compare.replay.precision import read_stored, real
from armdebug.compare.replay.replay import Replay
from armdebug.dumps.record import Record
from armdebug.graph.network import Layer, Network, Slot
from workloads.errors import Error
from workloads.tensor import Array, DataType

#: In decibels of signal over error. Eight bits give about 45, and unrelated tensors about 0.
CLOSE = 20
#: Runtimes dump in order of depth, so the right record is among the first few that are left. The
#: limit keeps the time linear where no layer has a name.
WINDOW = 64


def likeness(record: Record, slot: Slot | None, expected: Array) -> float:
    """In decibels. `slot` gives the record's quantization."""
    try:
        values = real(read_stored(record).reshape(expected.shape), slot and slot.info)
    except Error:
        return -math.inf
    metrics = measure(expected, values)
    return 0 if metrics.nan_mismatches else metrics.sqnr


def nearest(records: Sequence[Record], slot: Slot | None, expected: Array) -> tuple[Record, float]:
    """The record most like `expected`, and its likeness."""
    best = records[0], -math.inf
    for record in records[:WINDOW]:
        best = max(best, (record, likeness(record, slot, expected)), key=lambda pair: pair[1])
        if best[1] == math.inf:
            break
    return best


class Replayer:
    """Replays tensors of one inference. `supplied` are the inputs given apart from the dump."""

    def __init__(self, network: Network, supplied: Mapping[Slot, Estimate]):
        self.network, self.supplied = network, supplied

    def likenesses(
        self, records: dict[Slot, Record], wanted: Collection[Slot]
    ) -> dict[Slot, float]:
        """How like its replay each of the `wanted` records is. Those with no replay get 0."""
        return {
            slot: 0 if expected is None else likeness(records[slot], slot, expected)
            for slot, expected in self.replays(records, wanted)
        }

    def replays(
        self, records: dict[Slot, Record], wanted: Collection[Slot]
    ) -> Iterator[tuple[Slot, Array | None]]:
        """Each wanted tensor's replay, in order. The caller may add its record before going on."""
        if not wanted:
            return
        layers, last_readers = self._needed(records, wanted)
        values: dict[Slot, Estimate] = {}
        for layer in self.network.layers:
            results = self._replayed(layer, values) if layer in layers else {}
            for slot in layer.outputs:
                if slot in wanted:
                    yield slot, results.get(slot)
                if slot in last_readers:
                    known = dumped_values(records.get(slot), slot, results.get(slot))
                    values |= {} if known is None else {slot: Estimate(known)}
            for slot in filter(None, layer.inputs):
                if last_readers.get(slot) is layer:
                    values.pop(slot, None)

    def _needed(
        self, records: dict[Slot, Record], wanted: Collection[Slot]
    ) -> tuple[set[Layer], dict[Slot, Layer]]:
        """The layers to replay, and for each tensor that they read, the last of them to do so."""
        layers: set[Layer] = set()
        readers: dict[Slot, Layer] = {}
        for layer in reversed(self.network.layers):
            if any(s in wanted or (s in readers and s not in records) for s in layer.outputs):
                layers.add(layer)
                for slot in filter(None, layer.inputs):
                    readers.setdefault(slot, layer)
        return layers, readers

    def _replayed(self, layer: Layer, values: dict[Slot, Estimate]) -> dict[Slot, Array]:
        if layer.is_constant:
            return {layer.outputs[0]: real(layer.values(), layer.outputs[0].info)}
        operation = Operation.of(layer)
        if layer.operator.family and (inputs := operation.gather(values)) is not None:
            with suppress(Error):
                results = zip(layer.outputs, Replay(operation, inputs).results, strict=True)
                return {s: rounded(x.values, s.info, DataType.FLOAT32) for s, x in results}
        return {s: self.supplied[s].values for s in layer.outputs if s in self.supplied}


def dumped_values(record: Record | None, slot: Slot, otherwise: Array | None) -> Array | None:
    """A record's real values in the shape of `slot`, or if it has none such, `otherwise`."""
    if record and math.prod(record.shape) == slot.info.size:
        with suppress(Error):
            return real(read_stored(record).reshape(slot.info.shape), slot.info)
    return otherwise
