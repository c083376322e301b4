"""The runtimes that `-T` names, and the one call that runs models on them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from importlib import import_module

from armdebug.dumps.dump import Dump
from armdebug.dumps.record import Provenance
from armdebug.graph.network import Network, Slot
from armdebug.plugins import load_plugins
from armdebug.runtimes.dialect import Dialect
from armdebug.runtimes.jobs import Failed, Failure, Finished, Job, Outcome
from armdebug.runtimes.target import Target, TargetError
from armdebug.runtimes.trip import Trip, open_trip
from workloads.errors import InvalidArgumentError, require

#: The module of this package that registers each of our runtimes when it is imported.
_HOMES = {
    "armnn": "armnn.runner",
    "tflite": "litert",
    "xnnpack": "litert",
    "litert-gpu": "litert",
    "tflite-micro": "tflite_micro",
    "onnxruntime": "onnxruntime",
}
_RUNNERS: dict[str, "Runner"] = {}


class Runner(ABC):
    """How to run models on one runtime. Most are a `PythonRunner`."""

    #: The value of `-T`, and the runtime's name for people.
    name: str
    title: str
    #: The kinds of model file that it reads.
    formats: Sequence[str]
    #: What is known of its dumps, where their records do not tell.
    dialect: Dialect | None = None
    #: Whether `-c` and `--fp16-turbo-mode` mean anything to it.
    has_backends: bool = False
    has_fp16: bool = False

    def has_debug_layers(self, network: Network) -> bool:
        """Whether any taps make it dump every tensor of this network by itself, as Arm NN does."""
        return False

    def needs_copy(self, slot: Slot) -> bool:
        """Whether only a copy of this tensor is sure to hold the values that its readers get."""
        return False

    def tapped(self, job: Job, taps: Sequence[Slot]) -> Job:
        """The job that dumps these tensors too."""
        return replace(job, taps=taps, copied=[slot for slot in taps if self.needs_copy(slot)])

    @abstractmethod
    def run(self, trip: Trip, jobs: Sequence[Job]) -> list[Outcome]:
        """Add the jobs' files and steps to `trip`, make it `go`, and read what came of each."""

    @abstractmethod
    def version(self, trip: Trip) -> str:
        """The runtime's name and version on the trip's device."""

    @abstractmethod
    def reproducer(self, job: Job, target: Target) -> tuple[list[str], str]:
        """A command that runs a bug report's job with no armdebug, and the result that it leaves.

        It runs in the model's folder, which holds `input_0.npy`, `input_0.txt` and so on. What else
        it needs is written there.
        """


def register_runtime(runner: Runner) -> None:
    """Make `runner.name` a value of `-T`. Call this from a plug-in's module."""
    require(runner.name not in _RUNNERS, f"there is a runtime {runner.name!r} already")
    _RUNNERS[runner.name] = runner


def is_runtime(name: str) -> bool:
    return name in _HOMES or name in _RUNNERS


def runner_named(name: str) -> Runner:
    if name in _HOMES:
        import_module(f"armdebug.runtimes.{_HOMES[name]}")
    else:
        load_plugins()
    if name not in _RUNNERS:
        known = ", ".join(dict.fromkeys([*_HOMES, *_RUNNERS]))
        raise InvalidArgumentError(f"there is no runtime {name!r}: -T takes {known}")
    return _RUNNERS[name]


def runner_of(target: Target) -> Runner:
    """The runner for a target, or a refusal of options that mean nothing to it."""
    if target.via:
        from armdebug.runtimes.command import CommandRunner

        return CommandRunner(target, runner_named(target.runtime) if target.runtime else None)
    runner = runner_named(target.runtime or "")
    require(runner.has_backends or not target.backends, f"-T {runner.name} takes no -c")
    require(runner.has_fp16 or not target.fp16, f"-T {runner.name} has no float16 mode")
    return runner


def run_jobs(target: Target, jobs: Sequence[Job], seconds: int = 0) -> list[Outcome]:
    """Run every job in one trip to the device, each in a process of its own.

    A job that fails costs no other. A lost connection or a missing runtime is a `TargetError`.
    With `seconds`, the jobs that have not started by then are skipped.
    """
    runner = runner_of(target)
    for job in jobs:
        require(job.network.model, f"{runner.title} runs model files, and this network has none")
        kinds = " and ".join(f".{kind}" for kind in runner.formats)
        message = f"{job.model.path}: {runner.title} runs only {kinds} files"
        require(job.model.format in runner.formats, message)
    if not jobs:
        return []
    with open_trip(target) as trip:
        trip.seconds = seconds
        return runner.run(trip, jobs)


def runtime_version(target: Target) -> str:
    """Such as "LiteRT 2.5.1". It takes a trip; each `Finished` job tells it too."""
    runner = runner_of(target)
    with open_trip(target) as trip:
        return runner.version(trip)


def made_on(target: Target, dump: Dump) -> Dump:
    """A dump that the user says is of this target, and that is then read in its dialect."""
    runner_of(target)
    if dump.provenance or not target.runtime or not runner_named(target.runtime).dialect:
        return dump
    labelled = copy(dump)
    labelled.provenance = Provenance(target.runtime, target.backends, fp16=target.fp16)
    return labelled


def finished(outcome: Outcome, job: Job, target: Target) -> Finished:
    """The outcome of a job that had to work, or a `TargetError` that says how it failed."""
    if not isinstance(outcome, Failed):
        return outcome
    what = {
        Failure.REFUSED: "cannot run it",
        Failure.CRASHED: f"crashed with {outcome.signal}" if outcome.signal else "crashed",
        Failure.HUNG: f"hung, and was stopped after {target.timeout} s (see --timeout)",
    }[outcome.kind]
    where = f" on {target.on}" if target.on else ""
    words = f": {outcome.last_words}" if outcome.last_words else ""
    raise TargetError(f"{job.model.path}: {runner_of(target).title}{where} {what}{words}")
