"""What is audited: another runtime, or our own backends."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version

from armdebug.dumps.record import Provenance
from armdebug.run.executors import is_ours
from armdebug.run.runtime import Runtime
from armdebug.runtimes.jobs import Failed, Failure, Finished, Job, Outcome, by_slot, dump_of
from armdebug.runtimes.runner import run_jobs, runner_of
from armdebug.runtimes.target import Target
from workloads.errors import InvalidArgumentError, require
from workloads.workload import BACKENDS


class Subject(ABC):
    #: The kinds of model file that it reads. Empty if it also runs networks that have no file.
    formats: Sequence[str] = ()

    def __init__(self, target: Target):
        self.target = target

    @abstractmethod
    def run(self, jobs: Sequence[Job], timeout: int, seconds: float) -> list[Outcome]:
        """The outcomes of the first jobs: as many as can be started within `seconds`."""


class OtherRuntime(Subject):
    def __init__(self, target: Target):
        super().__init__(target)
        self.formats = runner_of(target).formats

    def run(self, jobs: Sequence[Job], timeout: int, seconds: float) -> list[Outcome]:
        outcomes = run_jobs(replace(self.target, timeout=timeout), jobs, math.ceil(seconds))
        return [x for x in outcomes if not (isinstance(x, Failed) and x.kind is Failure.SKIPPED)]


class OwnBackends(Subject):
    def __init__(self, target: Target):
        super().__init__(target)
        known = ", ".join(BACKENDS)
        require(target.backends, f"name a runtime with -T, or one of our backends with -c: {known}")
        for backend in target.backends:
            require(
                backend in BACKENDS,
                f"we have no backend {backend}, only {known}: name its runtime with -T",
            )

    def run(self, jobs: Sequence[Job], timeout: int, seconds: float) -> list[Outcome]:
        end, outcomes = time.monotonic() + seconds, []
        for job in jobs:
            outcomes.append(self._run(job))
            if time.monotonic() > end:
                break
        return outcomes

    def _run(self, job: Job) -> Outcome:
        target = self.target
        try:
            runtime = Runtime(job.network, target.backends, fp16=target.fp16)
            results = [list(runtime.run(inputs).values()) for inputs in job.inputs]
        except InvalidArgumentError as error:
            return Failed(Failure.REFUSED, str(error))
        except Exception as error:  # whatever else goes wrong in a backend is a finding
            return Failed(Failure.CRASHED, f"{type(error).__name__}: {error}")
        fell_back = any(layer.backend != target.backends[0] for layer in runtime.optimized.layers)
        values = by_slot(job.results, results)
        return Finished(
            job, values, dump_of(job, _as_dumped(target), values), fell_back, self._version
        )

    @cached_property
    def _version(self) -> str:
        return f"armdebug {version('armdebug')}"


def subject_of(target: Target) -> Subject:
    return OwnBackends(target) if is_ours(target) else OtherRuntime(target)


def _as_dumped(target: Target) -> Target:
    """The target under the name that our own dumps have in their manifests."""
    return replace(target, runtime=Provenance().executor)
