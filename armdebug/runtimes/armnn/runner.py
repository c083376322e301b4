"""Running a model on Arm NN, with the `ExecuteNetwork` on the device's PATH."""

import mmap
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from armdebug.dumps.dump import Dump
from armdebug.dumps.record import Record
from armdebug.graph.network import Network, Slot
from armdebug.runtimes.armnn import names
from armdebug.runtimes.command import as_text
from armdebug.runtimes.interface import Runner
from armdebug.runtimes.jobs import (
    Failed,
    Failure,
    Finished,
    Job,
    Outcome,
    Values,
    dump_of,
    last_words,
    shaped,
    tensor_name,
)
from armdebug.runtimes.loading import load
from armdebug.runtimes.runner import register_runtime
from armdebug.runtimes.target import Target
from armdebug.runtimes.trip import Step, Trip
from workloads.errors import Error, require
from workloads.tensor import DataType

BACKENDS = ("CpuAcc", "CpuRef")

_WRITABLE = (DataType.FLOAT32, DataType.INT32, DataType.INT8, DataType.UINT8)
_VERSION = re.compile(rb"ArmNN v([\d.]+)")
_FALLBACK = re.compile(rb"falling back to the next backend")
#: Records, and what Debian's build says of backends that it has yet to load.
_NOISE = re.compile(r'^.*("layerGuid"|contains invalid backend IDs).*$', re.MULTILINE)


class ArmNNRunner(Runner):
    name, title, formats = "armnn", "Arm NN", ("tflite", "onnx")
    has_backends = has_fp16 = True

    def has_debug_layers(self, network: Network) -> bool:
        return _uses_debug_layers(network)

    def tapped(self, job: Job, taps: Sequence[Slot]) -> Job:
        """Debug layers dump more than a model's tensors, so they are of use even with no taps."""
        if _uses_debug_layers(job.network):
            return replace(job, taps=taps or job.results)
        return replace(job, taps=[slot for slot in taps if slot.info.dtype in _WRITABLE])

    def run(self, trip: Trip, jobs: Sequence[Job]) -> list[Outcome]:
        for number, job in enumerate(jobs):
            trip.add_step(str(number), _step(trip, job, str(number)))
        trip.go()
        return [_read(trip, trip.step(str(number)), job) for number, job in enumerate(jobs)]

    def version(self, trip: Trip) -> str:
        """ExecuteNetwork says its version as it starts, before it finds that this is no model."""
        model = trip.send("empty.tflite", b"")
        trip.add_step("version", ["ExecuteNetwork", "-m", model, "-c", "CpuRef"])
        trip.go()
        return _version(trip.step("version"))

    def reproducer(self, job: Job, target: Target) -> tuple[list[str], str]:
        inputs = [f"input_{number}.txt" for number in range(len(job.network.inputs))]
        if not _output_files(job):
            return [*_command(target, job.model.path.name, inputs, []), "-p", "-N"], "LOG"
        return _command(target, job.model.path.name, inputs, ["output.txt"]), "output.txt"


def _uses_debug_layers(network: Network) -> bool:
    """In 23.08 they fail on some types. Such a model's tensors are made outputs instead."""
    if any(slot.info.dtype not in _WRITABLE for slot in network.outputs.values()):
        return True
    computed = (info for x in network.layers if not x.is_constant for info in x.output_infos)
    return all(info.dtype not in (DataType.BOOLEAN, DataType.INT64) for info in computed)


def _as_sent(job: Job) -> Job:
    """The job whose model and results are ExecuteNetwork's."""
    return replace(job, taps=(), copied=()) if _uses_debug_layers(job.network) else job


def _step(trip: Trip, job: Job, name: str) -> list[str]:
    """Inputs go as text, since releases before 2024 read nothing else."""
    model = trip.send(f"{name}/model.{job.model.format}", _as_sent(job).content())
    arrays = (array for arrays in job.inputs for array in arrays)
    inputs = [trip.send(f"{name}/{n}.txt", as_text(array)) for n, array in enumerate(arrays)]
    outputs = [f"{trip.outputs(name)}/{file}" for file in _output_files(job)]
    words = [*_command(trip.target, model, inputs, outputs), "-I", str(len(job.inputs))]
    if job.model.subgraph:
        words += ["-x", str(job.model.subgraph)]
    if not outputs:
        return [*words, "-p", "-N"]
    return [*words, "-p"] if job.taps and _uses_debug_layers(job.network) else words


def _output_files(job: Job) -> list[str]:
    """None if ExecuteNetwork cannot write some output. Then only a Debug layer can show it."""
    outputs = _as_sent(job).results
    if any(slot.info.dtype not in _WRITABLE for slot in outputs):
        return []
    return [f"{number}.txt" for number in range(len(outputs) * len(job.inputs))]


def _command(target: Target, model: str, inputs: list[str], outputs: list[str]) -> list[str]:
    words = ["ExecuteNetwork", "-m", model, "-c", ",".join(target.backends or BACKENDS)]
    if inputs:
        words += ["-d", ",".join(inputs)]
    if outputs:
        words += ["-w", ",".join(outputs)]
    return [*words, "--fp16-turbo-mode"] if target.fp16 else words


def _read(trip: Trip, step: Step, job: Job) -> Outcome:
    words = last_words(_NOISE.sub("", step.tail()))
    if failure := step.failure(words):
        return failure
    try:
        values = _outputs(step, job)
        if job.taps and _uses_debug_layers(job.network):
            log = load(step.log, job.network)
            dump = Dump(log.records, Path(trip.target.name), log.provenance, log.problems)
        else:
            dump = dump_of(job, trip.target, values, exact=False)
    except Error as error:  # ExecuteNetwork exits with 0 after some errors
        return Failed(Failure.REFUSED, words or str(error))
    # A backend that was not built in is passed over in silence.
    is_all_cpuref = dump.provenance is None and not dump.is_accelerated
    wants_cpuref = trip.target.backends[:1] == ("CpuRef",)
    fell_back = bool(_search(step, _FALLBACK)) or (is_all_cpuref and not wants_cpuref)
    return Finished(job, values, dump, fell_back, _version(step))


def _outputs(step: Step, job: Job) -> Values:
    """Each file of `-w` names its output."""
    outputs = _as_sent(job).results
    if files := _output_files(job):
        written = load(",".join(str(step.outputs / file) for file in files))
        records = {slot: written.select(tensor_name(slot)) for slot in outputs}
    else:
        log = load(step.log)
        records = {slot: _dumped(log, slot) for slot in outputs}
    require(
        all(len(found) == len(job.inputs) for found in records.values()), "an output is missing"
    )
    return {
        slot: [shaped(record.read_as(slot.info.dtype), slot) for record in found]
        for slot, found in records.items()
    }


def _dumped(log: Dump, slot: Slot) -> list[Record]:
    place = slot.layer.name, slot.index
    return [record for record in log if (names.parse(record.name).layer, record.slot) == place]


def _version(step: Step) -> str:
    found = _search(step, _VERSION)
    return f"Arm NN {found.decode().removeprefix('ArmNN ')}".strip()


def _search(step: Step, pattern: re.Pattern[bytes]) -> bytes:
    """The first match in a log, which may be larger than memory."""
    if not step.log.stat().st_size:
        return b""
    with step.log.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as log:
        found = pattern.search(log)
        return found[0] if found else b""


register_runtime(ArmNNRunner())
