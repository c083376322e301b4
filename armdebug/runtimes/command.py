"""`--via`: any command that runs a model and saves its outputs."""

import io
import re
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from armdebug.dumps.dump import Dump
from armdebug.dumps.problems import DumpError
from armdebug.dumps.record import Record
from armdebug.dumps.saved import interpret
from armdebug.formats import load_network
from armdebug.formats.format import FORMATS
from armdebug.graph.network import Network, Slot
from armdebug.runtimes.armnn import names
from armdebug.runtimes.dialect import Dialect
from armdebug.runtimes.interface import Runner
from armdebug.runtimes.jobs import (
    Failed,
    Failure,
    Finished,
    Job,
    Outcome,
    by_slot,
    dump_of,
    last_words,
)
from armdebug.runtimes.loading import load
from armdebug.runtimes.target import Target
from armdebug.runtimes.trip import Trip
from workloads.errors import Error, require
from workloads.tensor import Array


def as_npy(array: Array) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def as_text(array: Array) -> bytes:
    """One value to a line. Nine digits give any float32 back."""
    each = "%d\n" if array.dtype.kind in "biu" else "%.9g\n"
    return ((each * array.size) % tuple(array.ravel().tolist())).encode()


#: For each placeholder, the suffix and the content of an input's file.
_INPUTS: dict[str, tuple[str, Callable[[Array], bytes]]] = {
    "inputs": ("npy", as_npy),
    "raw_inputs": ("raw", lambda array: array.tobytes()),
    "text_inputs": ("txt", as_text),
}
#: One of those, `{model}` or `{outputs}`. `{raw_inputs[1]}` is the second input's file alone.
_PLACEHOLDER = re.compile(r"\{(model|outputs|(?:raw_|text_)?inputs)(?:\[(\d+)\])?\}")


class OnceEach(Dialect):
    """The dialect of a command, which starts anew for each inference."""

    name = "via"
    keeps_state = False


class CommandRunner(Runner):
    """Runs the command once for each inference. `runtime` is the one that it uses, if known."""

    def __init__(self, target: Target, runtime: Runner | None):
        self.name, self.title = "via", target.name
        self.formats = runtime.formats if runtime else FORMATS
        self._runtime = runtime

    def needs_copy(self, slot: Slot) -> bool:
        return self._runtime is not None and self._runtime.needs_copy(slot)

    def run(self, trip: Trip, jobs: Sequence[Job]) -> list[Outcome]:
        contents = [job.content() for job in jobs]
        for number, (job, content) in enumerate(zip(jobs, contents, strict=True)):
            model = trip.send(f"{number}/model.{job.model.format}", content)
            for inference, arrays in enumerate(job.inputs):
                name = f"{number}.{inference}"
                send = partial(_send, trip, name)
                trip.add_step(name, _command(trip.target, model, arrays, send, trip.outputs(name)))
        trip.go()
        return [
            _read(trip, number, job, content)
            for number, (job, content) in enumerate(zip(jobs, contents, strict=True))
        ]

    def version(self, trip: Trip) -> str:
        return ""

    def reproducer(self, job: Job, target: Target) -> tuple[list[str], str]:
        def save(name: str, content: bytes) -> str:
            job.model.path.with_name(name).write_bytes(content)
            return name

        job.model.path.with_name("outputs").mkdir()
        return _command(target, job.model.path.name, job.inputs[0], save, "outputs"), "outputs"


def _send(trip: Trip, folder: str, name: str, content: bytes) -> str:
    return trip.send(f"{folder}/{name}", content)


def _command(
    target: Target,
    model: str,
    arrays: Sequence[Array],
    save: Callable[[str, bytes], str],
    outputs: str,
) -> list[str]:
    """The words of `--via`, filled in. `save` takes a file's name and bytes, and gives its path."""
    files = {"model": [model], "outputs": [outputs]}
    for kind in {found[1] for found in _PLACEHOLDER.finditer(target.via or "")} - files.keys():
        suffix, encode = _INPUTS[kind]
        files[kind] = [save(f"input_{n}.{suffix}", encode(array)) for n, array in enumerate(arrays)]

    def paths(found: re.Match[str]) -> str:
        kind, place = found.groups()
        if place is None:
            return ",".join(files[kind])
        require(int(place) < len(files[kind]), f"--via has {found[0]}, but there is no such file")
        return files[kind][int(place)]

    words = []
    for word in target.command:
        if "{inputs}" in word:
            words += [word.replace("{inputs}", f"{{inputs[{n}]}}") for n in range(len(arrays))]
        else:
            words.append(word)
    return [_PLACEHOLDER.sub(paths, word) for word in words]


def _read(trip: Trip, number: int, job: Job, content: bytes) -> Outcome:
    network, results, assumptions = _as_run(job, content), [], []
    for inference, arrays in enumerate(job.inputs):
        step = trip.step(f"{number}.{inference}")
        if failure := step.failure():
            return failure
        try:
            require(any(step.outputs.iterdir()), "it left nothing in {outputs}")
            inputs = dict(zip(network.inputs.values(), arrays, strict=True))
            dump, assumed = interpret(load(step.outputs, network), network, inputs)
            records = _outputs(dump, network)
            pairs = zip(records, job.results, strict=True)
            results.append([record.read_as(slot.info.dtype) for record, slot in pairs])
        except Error as error:
            cause = str(error).replace(str(step.outputs), "{outputs}")
            printed = last_words(step.tail())
            return Failed(Failure.REFUSED, f"{cause}; it printed: {printed}" if printed else cause)
        assumptions += assumed
    values, is_exact = by_slot(job.results, results), all(record.exact for record in records)
    dump = dump_of(job, trip.target, values, is_exact)
    return Finished(job, values, dump, assumptions=tuple(dict.fromkeys(assumptions)))


def _as_run(job: Job, content: bytes) -> Network:
    """The network whose outputs the command saved."""
    if not job.taps:
        return job.network
    with tempfile.NamedTemporaryFile(suffix=f".{job.model.format}") as file:
        Path(file.name).write_bytes(content)
        shapes = [slot.info.shape for slot in job.network.inputs.values()]
        subgraph = job.model.subgraph
        return load_network(file.name, shapes=shapes, subgraph=subgraph, parse_unsupported=True)


def _outputs(dump: Dump, network: Network) -> list[Record]:
    """The record of each output, named as its tensor or its layer, or else in the same place."""
    if dump.problems:
        raise DumpError(str(dump.problems[0]))
    by_layer = {(names.parse(record.name).layer, record.slot): record for record in dump}
    found = {
        name: dump.record(name) if name in dump else by_layer.get((slot.layer.name, slot.index))
        for name, slot in network.outputs.items()
    }
    lacking = [name for name, record in found.items() if record is None]
    if len(lacking) == len(found) == len(dump) and dump.outputs_only:
        return list(dump)
    if lacking:
        raise DumpError(f"{dump.path} lacks the output {lacking[0]!r}")
    return [record for record in found.values() if record]
