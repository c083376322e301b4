"""A dump on its way from the form in which it was saved to the model's own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto

from armdebug.dumps.dump import Dump
from armdebug.dumps.record import Record
from armdebug.graph.network import Network, Slot
from workloads.tensor import Array, TensorInfo


class Assumption(Enum):
    """What was worked out from the model, as the files do not say it."""

    CHANGED_NAMES = auto()
    TENSOR_INDICES = auto()
    OPERATOR_INDICES = auto()
    OUTPUT_POSITIONS = auto()
    OUTPUT_SIZES = auto()
    JOINED_OUTPUTS = auto()
    RAW_BYTES = auto()
    RAW_FLOAT16 = auto()
    REAL_VALUES = auto()
    CHANNELS_FIRST = auto()
    CHANNELS_LAST = auto()


class UnreadableError(Exception):
    """No reading of the files fits the model, or two do."""


class Saved:
    def __init__(self, dump: Dump, network: Network, taps: Sequence[Slot]):
        self.dump, self.network = dump, network
        self.records = list(dump.records)
        #: The model's tensor for each record of which that is known.
        self.slots: dict[Record, Slot] = {}
        self.assumptions: list[Assumption] = []
        self._output_names = {slot: name for name, slot in network.outputs.items()}
        outputs = list(network.outputs.values())
        #: What a runtime gives, in order: for the model as it is, and once it is instrumented.
        self.output_lists = [outputs, [*outputs, *taps]] if taps else [outputs]

    def known(self) -> Iterator[tuple[Record, Slot]]:
        return ((record, self.slots[record]) for record in self.records if record in self.slots)

    def replace(self, changed: dict[Record, Record]) -> None:
        self.records = [changed.get(record, record) for record in self.records]
        for old, new in changed.items():
            if old in self.slots:
                self.slots[new] = self.slots.pop(old)

    def renamed(self, record: Record, slot: Slot, inference: int | None = None) -> Record:
        """The record under the model's name for its tensor."""
        name = self._output_names.get(slot) or name_of(slot)
        index = slot.index if name == slot.layer.name else 0
        inference = record.inference if inference is None else inference
        return replace(record, name=name, slot=index, inference=inference)

    def as_dump(self) -> Dump:
        """One that holds no tensor between the inputs and the outputs is a dump of outputs."""
        dump, outputs = self.dump, set(self.network.outputs.values())
        slots = {self.slots.get(record) for record in self.records}
        has_inner = any(s not in outputs and s.layer.inputs for s in filter(None, slots))
        ends = {*self.network.outputs, *self.network.inputs}
        is_ends = slots >= outputs and all(record.name in ends for record in self.records)
        # Debug layers print every tensor, so a log that holds only these has lost the others.
        is_log = any(record.guid for record in self.records)
        outputs_only = not has_inner and (dump.outputs_only or (is_ends and not is_log))
        if self.records == list(dump.records) and outputs_only == dump.outputs_only:
            return dump
        return dump.with_records(self.records, outputs_only=outputs_only)


def name_of(slot: Slot) -> str:
    return slot.tensor[1] if slot.tensor else slot.layer.name


def converted(record: Record, info: TensorInfo, convert: Callable[[Array], Array]) -> Record:
    """A record whose values are those of `record` after `convert`, which gives an `info`."""
    return replace(
        record, shape=info.shape, info=info, is_raw=False, read=lambda: convert(record.read())
    )
