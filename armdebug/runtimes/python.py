"""Runtimes that have a Python API. One function, which is copied to the device, runs each."""

import inspect
import io
import json
import re
import sys
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from pprint import pformat
from typing import Any

import numpy as np

from armdebug.graph.network import Slot
from armdebug.runtimes import driver
from armdebug.runtimes.dialect import Dialect
from armdebug.runtimes.driver import Session as Session
from armdebug.runtimes.interface import Runner
from armdebug.runtimes.jobs import Finished, Job, Outcome, by_slot, dump_of, tensor_name
from armdebug.runtimes.target import Target, TargetError
from armdebug.runtimes.trip import Step, Trip
from workloads.tensor import Array

#: Runs one inference: from an array for each input, to an array for each output.
Infer = Callable[[list[Array]], Sequence[Array]]

_MAPPED_BYTES = 1 << 24  # larger results stay on disk until they are read
_REPRODUCER = """\
{source}

if __name__ == "__main__":
    from pathlib import Path
    from types import SimpleNamespace

    import numpy as np

    settings = {fields}
    session = SimpleNamespace(model=Path("{model}").read_bytes(), **settings)
    inputs = [np.load(f"input_{{number}}.npy") for number in range(len(session.inputs))]
    expected = np.load("expected.npy")
    output = np.reshape({load}(session)(inputs)[0], expected.shape)
    np.save("output.npy", output)
    print("The largest difference from expected.npy is", abs(np.float64(output) - expected).max())
"""


@dataclass(kw_only=True)
class PythonRunner(Runner):
    name: str
    title: str
    formats: Sequence[str]
    #: The modules that the device must have. The first one's package tells the version.
    modules: Sequence[str]
    #: Loads a model. Only its source goes to the device, so it imports what it needs itself.
    load: Callable[[Session], Infer]
    #: The functions that `load` calls, which go with it.
    helpers: Sequence[Callable[..., Any]] = ()
    #: Runs on this machine first, and may change the session's model or add to its options.
    prepare: Callable[[Session, Job], None] | None = None
    #: What `pip install` takes, for a device that lacks the modules.
    requirement: str = ""
    #: A pattern for the line that it prints about its hardware. The first group is the name.
    hardware: str = ""
    #: Where its correct kernels are coarser than ours, and whatever else a comparison must know.
    dialect: Dialect | None = None
    float16_dialect: Dialect | None = None
    has_backends: bool = False
    has_fp16: bool = False

    def session(self, job: Job, target: Target, model: bytes | None = None) -> Session:
        """What `load` needs for a job. `model` replaces the job's file."""
        inputs = [_described(slot) for slot in job.network.inputs.values()]
        outputs = [_described(slot) for slot in job.results]
        session = Session(model or job.content(), inputs, outputs, [*target.backends], target.fp16)
        if self.prepare:
            self.prepare(session, job)
        return session

    def run(self, trip: Trip, jobs: Sequence[Job]) -> list[Outcome]:
        for number, job in enumerate(jobs):
            fields, inputs = vars(self.session(job, trip.target)), io.BytesIO()
            for array in (array for arrays in job.inputs for array in arrays):
                np.save(inputs, array)
            trip.send(f"{number}/model", fields.pop("model"))
            trip.send(f"{number}/inputs", inputs.getvalue())
            described = {"session": fields, "inferences": len(job.inputs)}
            trip.send(f"{number}/job.json", json.dumps(described).encode())
        version = self._drive(trip, len(jobs))
        steps = (trip.step(str(number)) for number in range(len(jobs)))
        return [
            step.failure() or _read(step, job, trip.target, version + self._hardware(step))
            for step, job in zip(steps, jobs, strict=True)
        ]

    def version(self, trip: Trip) -> str:
        return self._drive(trip, 0)

    def reproducer(self, job: Job, target: Target) -> tuple[list[str], str]:
        fields = vars(self.session(job, target))
        del fields["model"]
        script = _REPRODUCER.format(
            source=self._source(),
            model=job.model.path.name,
            fields=pformat(fields, sort_dicts=False),
            load=self.load.__name__,
        )
        job.model.path.with_name("reproduce.py").write_text(script, "utf-8")
        return ["python3", "reproduce.py"], "output.npy"

    def _source(self) -> str:
        sources = (textwrap.dedent(inspect.getsource(f)) for f in (self.load, *self.helpers))
        return "\n\n".join(["from __future__ import annotations\n", *sources])

    def _hardware(self, step: Step) -> str:
        found = self.hardware and re.search(self.hardware, step.tail())
        return f" on {found[1]}" if found else ""

    def _drive(self, trip: Trip, jobs: int) -> str:
        """Make the trip, and return the runtime's version."""
        target = trip.target
        trip.send("runtime.py", self._source().encode())
        plan = {"modules": self.modules, "load": self.load.__name__, "jobs": jobs}
        trip.send(
            "plan.json",
            json.dumps(plan | {"timeout": target.timeout, "seconds": trip.seconds}).encode(),
        )
        script = trip.send("driver.py", Path(driver.__file__).read_bytes())
        python = "python3" if target.on else sys.executable
        trip.add_step("driver", [python, script], target.timeout * (jobs + 1) + 60)
        trip.go()
        step = trip.step("driver")
        version, failure = step.folder / "version", step.failure()
        if failure and not version.exists():
            advice = f" (pip install {self.requirement})" if self.requirement else ""
            raise TargetError(f"{target.device} lacks {self.title}{advice}: {failure.last_words}")
        if failure:
            raise TargetError(f"{target.device}: {failure.last_words or failure.kind}")
        return f"{self.title} {version.read_text()}".strip()


def _described(slot: Slot) -> dict[str, Any]:
    return {
        "name": tensor_name(slot),
        "shape": slot.info.shape,
        "dtype": slot.info.dtype.numpy.name,
    }


def _read(step: Step, job: Job, target: Target, version: str) -> Finished:
    found, path = json.loads((step.folder / "index.json").read_text()), step.folder / "values"
    is_large = path.stat().st_size > _MAPPED_BYTES
    stored = np.memmap(path, mode="r") if is_large else np.fromfile(path, np.uint8)
    results = [
        [np.ndarray(shape, dtype, stored, offset) for offset, dtype, shape in entries]
        for entries in found["index"]
    ]
    values = by_slot(job.results, results)
    return Finished(job, values, dump_of(job, target, values), found["fell_back"], version)
