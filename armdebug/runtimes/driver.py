"""Runs jobs on a runtime that has a Python API. A copy of this file goes to the device.

So it imports only NumPy and the standard library, and works on Python 3.7. The runtime's own
`load` function comes with it, in `runtime.py`.
"""

from __future__ import annotations

import json
import os
import signal
import sys
import time
import traceback
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

_SIGNALLED = 128


@dataclass
class Session:
    """What a runtime's `load` function is given. It may set `fell_back`."""

    #: The model file.
    model: bytes
    #: The `name`, `shape` and `dtype` of each input and output, in order.
    inputs: list[dict[str, Any]]
    outputs: list[dict[str, Any]]
    #: The values of `-c` and `--fp16-turbo-mode`.
    backends: list[str] = field(default_factory=list)
    fp16: bool = False
    #: Whatever the runner's `prepare` added for its `load`.
    options: dict[str, Any] = field(default_factory=dict)
    #: Whether some layer runs elsewhere than on the backend asked for.
    fell_back: bool | None = None


def run_job(load: Any, source: Path, results: Path) -> None:
    """Leave every output's bytes in `values`, and what they are in `index.json`."""
    job = json.loads((source / "job.json").read_text())
    session = Session((source / "model").read_bytes(), **job["session"])
    infer, index = load(session), []
    with (source / "inputs").open("rb") as inputs, (results / "values").open("wb") as values:
        for _ in range(job["inferences"]):
            entries = []
            for output in infer([np.load(inputs) for _ in session.inputs]):
                array = np.asarray(output)
                entries.append([values.tell(), array.dtype.name, array.shape])
                values.write(array.tobytes() + bytes(-array.nbytes % 16))
            index.append(entries)
    found = {"index": index, "fell_back": session.fell_back}
    (results / "index.json").write_text(json.dumps(found))


def run_apart(load: Any, source: Path, results: Path, seconds: int) -> None:
    """Run a job in a child, which has the runtime imported already and may crash or hang."""
    child = os.fork()
    if not child:
        try:
            log = os.open(results / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
            os.dup2(log, 1)
            os.dup2(log, 2)
            signal.alarm(seconds)
            run_job(load, source, results)
            os._exit(0)
        except BaseException as error:
            text = traceback.format_exception_only(type(error), error)[-1]
            print("Error:", *text.split(": ", 1)[-1].split(), flush=True)
        finally:
            os._exit(1)
    _, status = os.waitpid(child, 0)
    code = _SIGNALLED + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    (results / "status").write_text("hung" if code == _SIGNALLED + signal.SIGALRM else str(code))


def main() -> None:
    folder = Path(__file__).parent
    plan = json.loads((folder / "plan.json").read_text())
    for name in plan["modules"]:
        import_module(name)
    package = sys.modules[plan["modules"][0].partition(".")[0]]
    (folder / "out/driver/version").write_text(getattr(package, "__version__", ""))
    functions: dict[str, Any] = {}
    exec((folder / "runtime.py").read_text("utf-8"), functions)
    began = time.monotonic()
    for job in map(str, range(plan["jobs"])):
        results = folder / "out" / job
        results.mkdir()
        if 0 < plan["seconds"] < time.monotonic() - began:
            (results / "log").touch()
            (results / "status").write_text("skipped")
        else:
            run_apart(functions[plan["load"]], folder / job, results, plan["timeout"])


if __name__ == "__main__":
    main()
