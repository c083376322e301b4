"""The runtimes that `-T` names, and the one call that runs models on them."""

from collections.abc import Sequence
from copy import copy
from importlib import import_module

from armdebug.dumps.dump import Dump
from armdebug.dumps.record import Provenance
from armdebug.plugins import load_plugins
from armdebug.runtimes.command import CommandRunner
from armdebug.runtimes.interface import Runner
from armdebug.runtimes.jobs import Failed, Failure, Finished, Job, Outcome
from armdebug.runtimes.target import Target, TargetError
from armdebug.runtimes.trip import open_trip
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
_RUNNERS: dict[str, Runner] = {}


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
