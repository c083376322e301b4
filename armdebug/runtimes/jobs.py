"""A model to run on a target, and what came of it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from armdebug.dumps.dump import Dump
from armdebug.dumps.record import Provenance, Record, survives_text
from armdebug.formats.format import format_named
from armdebug.graph.network import INPUT, Model, Network, Slot
from armdebug.runtimes.executor import origin_of, selected, with_model
from armdebug.runtimes.target import Target
from workloads.tensor import Array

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
    #: For each inference, an array for each output. Empty if the runtime could not save them.
    outputs: list[list[Array]] = field(repr=False)
    #: For `check`: the inputs, taps and outputs. For Arm NN with taps, what `-p` printed.
    dump: Dump
    #: Whether some layer ran elsewhere than on the backend asked for. None if that is unknown.
    fell_back: bool | None = None
    #: The runtime's name and version, and the GPU's name where it tells one.
    version: str = ""


class Failure(StrEnum):
    #: The runtime said that it cannot run the model.
    REFUSED = "refused"
    CRASHED = "crashed"
    HUNG = "hung"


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
    outputs = {slot.tensor for slot in network.outputs.values()}
    fixed = {layer for layer in network.layers if layer.is_constant}
    found: dict[tuple[int, str], Slot] = {}
    for layer in network.layers:
        sources = [slot.layer for slot in layer.inputs if slot]
        if layer.operator is INPUT:
            outputs.add(layer.outputs[0].tensor)
        elif layer in fixed or (sources and fixed.issuperset(sources)):
            fixed.add(layer)  # a runtime works these out ahead, and many insist on doing so
        elif selected(layer.name, globs):
            found |= {slot.tensor: slot for slot in layer.outputs if slot.tensor and slot.info.size}
    return [slot for tensor, slot in found.items() if tensor not in outputs]


def provenance_of(target: Target, network: Network) -> Provenance:
    how = Provenance(target.runtime or "via", target.backends, fp16=target.fp16)
    return with_model(how, network)


def dump_of(
    job: Job, target: Target, results: Sequence[Sequence[Array]], exact: bool = True
) -> Dump:
    """A dump of the inputs and of `results`, which hold `job.results` for each inference.

    They are not `exact` if they came through six printed digits.
    """
    network, records = job.network, []
    guids = {layer: guid for guid, layer in enumerate(network.layers)}
    for inference, (inputs, arrays) in enumerate(zip(job.inputs, results, strict=True)):
        values = dict(
            zip([*network.inputs.values(), *job.results], [*inputs, *arrays], strict=True)
        )
        for slot in sorted(values, key=lambda slot: (guids[slot.layer], slot.index)):
            array = shaped(values[slot], slot)
            place = slot.layer.name, slot.index, inference, guids[slot.layer]
            info, origin = slot.info.with_shape(array.shape), origin_of(slot, str(target))
            is_exact = exact or slot.layer.operator is INPUT or survives_text(array)
            records.append(Record(*place, array.shape, array.view, info, origin, bool(is_exact)))
    provenance = provenance_of(target, network)
    return Dump(records, Path(str(target)), provenance)


def shaped(array: Array, slot: Slot) -> Array:
    """In the slot's shape, unless that is only what the file declares for a StandIn."""
    return array.reshape(slot.info.shape) if array.size == slot.info.size else array


def last_words(log: str) -> str:
    """The last lines that tell of trouble, or else the last lines."""
    lines = [" ".join(line.split()) for line in log.splitlines() if line.strip()]
    trouble = (line for line in lines if _TROUBLE.search(line) and not _CHATTER.match(line))
    lines = list(dict.fromkeys(trouble)) or lines
    words = " | ".join(lines[-_LAST_LINES:])
    return words if len(words) <= _LONGEST else f"...{words[-_LONGEST:]}"
