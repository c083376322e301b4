"""Expected values from outside our code: the real Arm NN and LiteRT."""

import json
import re
import subprocess
from functools import cache
from pathlib import Path

import numpy as np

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
    folder = Path(folder, f"armnn{len(list(Path(folder).glob('armnn*')))}")
    folder.mkdir(parents=True)
    described = []
    for number, (model, arrays) in enumerate(jobs):
        inputs = [str(folder / f"{number}.{index}.npy") for index in range(len(arrays))]
        for path, array in zip(inputs, arrays, strict=True):
            np.save(path, array)
        log = str(folder / f"{number}.log")
        described.append({"model": str(model), "inputs": inputs, "log": log, "fp16": fp16})
    (folder / "jobs.json").write_text(json.dumps(described))
    command = [DEBIAN_PYTHON, Path(__file__).with_name("armnn_script.py"), folder / "jobs.json"]
    subprocess.run(command, check=True, capture_output=True)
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


def litert_outputs(model, *inferences, kernels="BUILTIN_REF"):
    """What LiteRT's reference kernels give for the last of the lists of inputs, run in turn."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(str(model), experimental_op_resolver_type=OpResolverType[kernels])
    interpreter.allocate_tensors()
    for arrays in inferences:
        for details, array in zip(interpreter.get_input_details(), arrays, strict=True):
            interpreter.set_tensor(details["index"], array)
        interpreter.invoke()
    return [
        interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()
    ]


def random_inputs(network, seed=0):
    """Floats in [0, 1) and integers over all their range, for each of the network's inputs."""
    rng = np.random.default_rng(seed)
    infos = [slot.info for slot in network.inputs.values()]
    return [
        rng.random(info.shape).astype(info.dtype.numpy)
        if info.dtype.is_float
        else rng.integers(*info.dtype.limits, info.shape, info.dtype.numpy, endpoint=True)
        for info in infos
    ]
