"""Expected values from outside our code: the real Arm NN and LiteRT."""

import json
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from armdebug.audit.oracles import litert_outputs as litert_outputs
from armdebug.audit.oracles import random_inputs as random_inputs
from tests.support import need

DEBIAN_PYTHON = Path("/usr/bin/python3")


class ArmNNRefusal(Exception):
    pass


@cache
def has_armnn():
    probe = [DEBIAN_PYTHON, "-c", "import pyarmnn"]
    return DEBIAN_PYTHON.exists() and not subprocess.run(probe, capture_output=True).returncode


def armnn_dumps(jobs, folder, fp16=False):
    """For each `(model path, input arrays)`, the path of Arm NN's log, or an `ArmNNRefusal`.

    All the jobs run in one process. More arrays than a model has inputs make more inferences.
    """
    need(has_armnn(), "Arm NN (python3-pyarmnn)")
    script = DEBIAN_PYTHON, Path(__file__).with_name("armnn_script.py")

    def run(plan):
        subprocess.run([*script, plan], check=True, capture_output=True)

    return run_batch(run, jobs, Path(folder), "armnn", fp16=fp16)


def run_batch(run, jobs, parent, prefix, **settings):
    """Write the jobs to a new folder, call `run` with their plan, and give each log or refusal."""
    parent.mkdir(parents=True, exist_ok=True)
    folder, described = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)), []
    for number, (model, arrays) in enumerate(jobs):
        inputs = [str(folder / f"{number}.{index}.npy") for index in range(len(arrays))]
        for path, array in zip(inputs, arrays, strict=True):
            np.save(path, array)
        log = str(folder / f"{number}.log")
        described.append({"model": str(model), "inputs": inputs, "log": log, **settings})
    (folder / "jobs.json").write_text(json.dumps(described))
    run(folder / "jobs.json")
    errors = [Path(f"{job['log']}.error") for job in described]
    return [ArmNNRefusal(e.read_text()) if e.exists() else e.with_suffix("") for e in errors]


def armnn_dump(model, arrays, folder, fp16=False):
    (log,) = armnn_dumps([(model, arrays)], folder, fp16)
    if isinstance(log, ArmNNRefusal):
        raise log
    return log


def record_lines(text):
    """The records in a log's bytes, without their guids, which no two programs share."""
    return re.findall(rb'^\{ "layerGuid": \d+, (.*)$', text, re.MULTILINE)
