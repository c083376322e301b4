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
from armdebug.runtimes.dialect import Dialect
from armdebug.runtimes.jobs import (
    Failed,
    Failure,
    Finished,
    Job,
    Outcome,
    by_slot,
    dump_of,
    last_words,
    shaped,
)
from armdebug.runtimes.loading import load
from armdebug.runtimes.runner import Runner
from armdebug.runtimes.target import Target
from armdebug.runtimes.trip import Step, Trip
from workloads.errors import Error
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
    "{inputs}": ("npy", as_npy),
    "{raw_inputs}": ("raw", lambda array: array.tobytes()),
    "{text_inputs}": ("txt", as_text),
}
_PLACEHOLDER = re.compile("|".join(map(re.escape, ["{model}", "{outputs}", *_INPUTS])))


class OnceEach(Dialect):
    """The dialect of a command, which starts anew for each inference."""

    name = "via"
    keeps_state = False


class CommandRunner(Runner):
    """Runs the command once for each inference. `runtime` is the one that it uses, if known."""

    def __init__(self, target: Target, runtime: Runner | None):
        self.name, self.title = "via", Path(target.command[0]).name
        self.formats = runtime.formats if runtime else FORMATS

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
    command, files = target.command, {"{model}": [model], "{outputs}": [outputs]}
    for placeholder, (suffix, encode) in _INPUTS.items():
        if any(placeholder in word for word in command):
            files[placeholder] = [
                save(f"input_{number}.{suffix}", encode(array))
                for number, array in enumerate(arrays)
            ]

    def filled(word: str, npy: Sequence[str]) -> str:
        paths = files | {"{inputs}": list(npy)}
        return _PLACEHOLDER.sub(lambda found: ",".join(paths[found[0]]), word)

    words = []
    for word in command:
        if "{inputs}" in word:
            words += [filled(word, [path]) for path in files["{inputs}"]]
        else:
            words.append(filled(word, []))
    return words


def _read(trip: Trip, number: int, job: Job, content: bytes) -> Outcome:
    network, results = _as_run(job, content), []
    for inference in range(len(job.inputs)):
        step = trip.step(f"{number}.{inference}")
        if failure := step.failure():
            return failure
        try:
            results.append(_results(step, network, job))
        except Error as error:
            cause = str(error).replace(str(step.outputs), "{outputs}")
            printed = last_words(step.tail())
            return Failed(Failure.REFUSED, f"{cause}; it printed: {printed}" if printed else cause)
    values = by_slot(job.results, results)
    return Finished(job, values, dump_of(job, trip.target, values))


def _as_run(job: Job, content: bytes) -> Network:
    """The network whose outputs the command saved."""
    if not job.taps:
        return job.network
    with tempfile.NamedTemporaryFile(suffix=f".{job.model.format}") as file:
        Path(file.name).write_bytes(content)
        shapes = [slot.info.shape for slot in job.network.inputs.values()]
        subgraph = job.model.subgraph
        return load_network(file.name, shapes=shapes, subgraph=subgraph, parse_unsupported=True)


def _results(step: Step, network: Network, job: Job) -> list[Array]:
    if not any(step.outputs.iterdir()):
        raise DumpError("it left nothing in {outputs}")
    dump, _ = interpret(load(step.outputs, network), network)
    if dump.problems:
        raise DumpError(str(dump.problems[0]))
    return [
        shaped(_record(dump, network, name, slot).read_as(slot.info.dtype), wanted)
        for (name, slot), wanted in zip(network.outputs.items(), job.results, strict=True)
    ]


def _record(dump: Dump, network: Network, name: str, slot: Slot) -> Record:
    if (slot.layer.name, slot.index) in dump:
        return dump.record(slot.layer.name, slot.index)
    if name in dump:
        return dump.record(name)
    if dump.outputs_only and len(dump) == len(network.outputs):
        return dump[list(network.outputs).index(name)]
    raise DumpError(f"{dump.path} lacks the output {name!r}")
