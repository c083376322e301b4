"""The board's Python runs this: `batch.py JOBS.json` dumps many models with the real Arm NN.

A job has "model", "inputs" (`.npy` paths, for one inference after another), "backends", "fp16",
"fast_math" and "log". One that fails leaves the reason in `<log>.error`, and no log.

QEMU takes longer to translate Arm NN's code than to run it, so one fork runs job after job. Where
Arm NN crashes, a new fork takes up that job again, as the one before may have spoiled memory.
"""

import ctypes
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarmnn


def optimizer_options(job):
    options = pyarmnn.OptimizerOptions()
    options.m_Debug, options.m_ReduceFp32ToFp16 = True, job["fp16"]
    if job["fast_math"]:
        backend = pyarmnn.BackendOptions(pyarmnn.BackendId(job["backends"][0]))
        backend.AddOption(pyarmnn.BackendOption("FastMathEnabled", True))
        options.m_ModelOptions = (backend,)
    return options


def dump(runtime, job):
    parser = pyarmnn.ITfLiteParser()
    network = parser.CreateNetworkFromBinaryFile(job["model"])
    sources = [
        parser.GetNetworkInputBindingInfo(0, n) for n in parser.GetSubgraphInputTensorNames(0)
    ]
    sinks = [
        parser.GetNetworkOutputBindingInfo(0, n) for n in parser.GetSubgraphOutputTensorNames(0)
    ]
    backends = [pyarmnn.BackendId(name) for name in job["backends"]]
    devices = runtime.GetDeviceSpec()
    optimized = pyarmnn.Optimize(network, backends, devices, optimizer_options(job))[0]
    loaded = runtime.LoadNetwork(optimized)[0]
    arrays = [np.load(path) for path in job["inputs"]]
    with Path(job["log"]).open("wb") as log:
        os.dup2(log.fileno(), 1)
    while True:
        batch, arrays = arrays[: len(sources)], arrays[len(sources) :]
        tensors = pyarmnn.make_input_tensors(sources, batch)
        runtime.EnqueueWorkload(loaded, tensors, pyarmnn.make_output_tensors(sinks))
        if not arrays:
            break
    runtime.UnloadNetwork(loaded)


def fail(job, reason):
    Path(job["log"]).unlink(missing_ok=True)
    Path(f"{job['log']}.error").write_text(reason)


def dump_all(jobs, progress):
    """Write a byte to the `progress` file for each job that is over."""
    runtime = pyarmnn.IRuntime(pyarmnn.CreationOptions())
    for job in jobs:
        try:
            dump(runtime, job)
        except Exception as refusal:
            fail(job, str(refusal))
        ctypes.CDLL(None).fflush(None)
        os.dup2(2, 1)
        os.write(progress, b".")


def dump_in_fork(jobs):
    """How many of the jobs were over before a crash."""
    with tempfile.TemporaryFile() as progress:
        if not os.fork():
            try:
                dump_all(jobs, progress.fileno())
            finally:
                os._exit(0)
        os.wait()
        return os.fstat(progress.fileno()).st_size


left = json.loads(Path(sys.argv[1]).read_text())
while left:
    done = dump_in_fork(left)
    if not done:
        fail(left[0], "Arm NN crashed")
    left = left[max(done, 1) :]
