"""A model to run on a target, and what came of it."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from itertools import product
from pathlib import Path

from armdebug.dumps.dump import Dump
from armdebug.dumps.record import Provenance, Record, survives_text
from armdebug.dumps.saved.tensors import Assumption
from armdebug.formats.format import format_named
from armdebug.graph.index import NetworkIndex
from armdebug.graph.mapped import detached
from armdebug.graph.network import INPUT, Model, Network, Slot
from armdebug.runtimes.executor import origin_of, selected, with_model
from armdebug.runtimes.target import Target
from workloads.tensor import Array

Values = Mapping[Slot, Sequence[Array]]

_TROUBLE = re.compile(r"error|fatal|fail|abort|denied|no space|not found|what\(\)", re.IGNORECASE)
_CHATTER = re.compile(r"INFO: |WARNING: |Info: |Debug: |[IW]\d{4} ")
_LAST_LINES, _LONGEST = 3, 600


@dataclass(frozen=True)
class Job:
    #: Read from a file, which is what runs.
    network: Network
    #: For each inference, an array for each input.
    inputs: Sequence[Sequence[Array]]
    #: The tensors wanted beside the outputs, from `tappable`. With none, the model runs as it is.
    taps: Sequence[Slot] = ()
    #: Those of the taps that are read through a copy, and not made outputs themselves.
    copied: Collection[Slot] = ()

    @property
    def model(self) -> Model:
        assert self.network.model
        return self.network.model

    @property
    def results(self) -> list[Slot]:
        """The outputs of the model that runs."""
        return [*self.network.outputs.values(), *self.taps]

    def content(self) -> bytes:
        """The model file, with the taps among its outputs."""
        return format_named(self.model.format).instrument(self.network, self.taps, self.copied)


@dataclass(frozen=True)
class Finished:
    job: Job = field(repr=False)
    #: The outputs and taps, each with an array for each inference. Arm NN's taps are in its dump.
    values: Values = field(repr=False)
    #: For `check`: the inputs, taps and outputs. For Arm NN with taps, what `-p` printed.
    dump: Dump
    #: Whether some layer ran elsewhere than on the backend asked for. None if that is unknown.
    fell_back: bool | None = None
    #: The runtime's name and version, and the GPU's name where it tells one.
    version: str = ""
    #: What was assumed in reading the files of a command.
    assumptions: Sequence[Assumption] = ()

    @property
    def outputs(self) -> list[list[Array]]:
        """For each inference, an array for each output."""
        slots, count = self.job.network.outputs.values(), len(self.job.inputs)
        return [[self.values[slot][inference] for slot in slots] for inference in range(count)]


class Failure(StrEnum):
    #: The runtime said that it cannot run the model.
    REFUSED = "refused"
    CRASHED = "crashed"
    HUNG = "hung"
    #: It was not started, as the trip's time was up.
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Failed:
    kind: Failure
    #: The end of what the runtime printed, on one line.
    last_words: str
    #: For a crash, the signal that ended it.
    signal: str = ""


Outcome = Finished | Failed


def tappable(network: Network, globs: Sequence[str] = ()) -> list[Slot]:
    """The tensors that a model computes and does not output, of the layers that `globs` select."""
    # A runtime works out the fixed layers ahead, and many insist on doing so.
    fixed = NetworkIndex(network).fixed
    ends = {slot.tensor for slot in (*network.inputs.values(), *network.outputs.values())}
    layers = (x for x in network.layers if x not in fixed and selected(x.name, globs))
    # A tensor that is empty with these shapes need not be so in every inference.
    may_grow = network.fit and not network.fit.is_fixed
    found = {s.tensor: s for layer in layers for s in layer.outputs if s.info.size or may_grow}
    return [slot for tensor, slot in found.items() if tensor and tensor not in ends]


def provenance_of(target: Target, network: Network) -> Provenance:
    """A command loses a recurrent layer's state, whichever runtime it uses."""
    loses_state = target.via and any(layer.operator.stateful for layer in network.layers)
    executor = "via" if loses_state or not target.runtime else target.runtime
    how = Provenance(executor, target.backends, fp16=target.fp16)
    return with_model(how, network)


def by_slot(slots: Sequence[Slot], inferences: Sequence[Sequence[Array]]) -> Values:
    """Turn an array for each slot in each inference into the arrays of each slot."""
    return {
        slot: [shaped(arrays[n], slot) for arrays in inferences] for n, slot in enumerate(slots)
    }


def dump_of(job: Job, target: Target, values: Values, exact: bool = True) -> Dump:
    """A dump of the inputs and `values`, which are not `exact` if they came through six digits."""
    network, records = job.network, []
    values = {**values, **by_slot(list(network.inputs.values()), job.inputs)}
    dumped = [
        (guid, slot, origin_of(slot, target.name))
        for guid, layer in enumerate(network.layers)
        for slot in layer.outputs
        if slot in values
    ]
    for inference, (guid, slot, origin) in product(range(len(job.inputs)), dumped):
        array = values[slot][inference]
        place = slot.layer.name, slot.index, inference, guid
        is_exact = exact or slot.layer.operator is INPUT or bool(survives_text(array))
        info = slot.info.with_shape(array.shape)
        read = partial(detached, array)
        records.append(Record(*place, array.shape, read, info, origin, is_exact))
    return Dump(records, Path(target.name), provenance_of(target, network))


def tensor_name(slot: Slot) -> str:
    """What the model file calls a slot's tensor."""
    return slot.tensor[1] if slot.tensor else slot.layer.name


def shaped(array: Array, slot: Slot) -> Array:
    """In the slot's shape, unless that is only what the file declares for a StandIn."""
    is_flattened = array.size == slot.info.size and slot.layer.operator is not INPUT
    return array.reshape(slot.info.shape) if is_flattened else array


def last_words(log: str) -> str:
    """The last lines that tell of trouble, or else the last lines."""
    lines = [" ".join(line.split()) for line in log.splitlines() if line.strip()]
    trouble = (line for line in lines if _TROUBLE.search(line) and not _CHATTER.match(line))
    lines = list(dict.fromkeys(trouble)) or lines
    words = " | ".join(lines[-_LAST_LINES:])
    return words if len(words) <= _LONGEST else f"...{words[-_LONGEST:]}"
