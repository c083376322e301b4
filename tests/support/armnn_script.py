"""Debian's Python runs this: `armnn_script.py JOBS.json` dumps models with the real Arm NN.

Each job has "model", "inputs" (`.npy` paths, for one inference after another), "log" and "fp16".
A job that Arm NN refuses leaves its reason in `<log>.error`.
"""

import ctypes
import json
import os
import sys
from pathlib import Path

import numpy as np
import pyarmnn


def dump(model, inputs, log, fp16):
    parser = pyarmnn.ITfLiteParser()
    network = parser.CreateNetworkFromBinaryFile(model)
    sources = [
        parser.GetNetworkInputBindingInfo(0, n) for n in parser.GetSubgraphInputTensorNames(0)
    ]
    sinks = [
        parser.GetNetworkOutputBindingInfo(0, n) for n in parser.GetSubgraphOutputTensorNames(0)
    ]
    runtime = pyarmnn.IRuntime(pyarmnn.CreationOptions())
    options = pyarmnn.OptimizerOptions()
    options.m_Debug, options.m_ReduceFp32ToFp16 = True, fp16
    backends = [pyarmnn.BackendId("CpuRef")]
    optimized = pyarmnn.Optimize(network, backends, runtime.GetDeviceSpec(), options)[0]
    loaded = runtime.LoadNetwork(optimized)[0]
    arrays = [np.load(path) for path in inputs]
    with Path(log).open("wb") as file:
        os.dup2(file.fileno(), 1)
        while arrays:
            batch, arrays = arrays[: len(sources)], arrays[len(sources) :]
            tensors = pyarmnn.make_input_tensors(sources, batch)
            runtime.EnqueueWorkload(loaded, tensors, pyarmnn.make_output_tensors(sinks))
        ctypes.CDLL(None).fflush(None)
        os.dup2(2, 1)


for job in json.loads(Path(sys.argv[1]).read_text()):
    try:
        dump(**job)
    except (RuntimeError, ValueError, TypeError) as error:
        Path(f"{job['log']}.error").write_text(str(error))
