"""A `Runtime` among threads, and across a fork."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import armdebug
from tests.support import ROOT


@pytest.mark.parametrize("backend", ["CpuRef", "GpuAcc"])
def test_threads_each_get_their_own_outputs(backend, opencl):
    network = armdebug.Network()
    x = network.input("x", (20_000,))
    for _ in range(6):
        x = network.add("Addition", x, x)
    network.output("y", x)
    runtime = armdebug.Runtime(network, backend)

    def is_right(number):
        return (runtime.run([np.full(20_000, number, np.float32)])["y"] == 64 * number).all()

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(is_right, range(400)))


def test_gpuacc_refuses_to_run_after_a_fork(opencl):
    program = """
import os, numpy as np, armdebug
network = armdebug.Network()
network.output("y", network.add("Neg", network.input("x", (4,))))
runtime, x = armdebug.Runtime(network, "GpuAcc"), [np.ones(4, "f")]
runtime.run(x)
if not os.fork():
    for attempt in (lambda: runtime, lambda: armdebug.Runtime(network, "GpuAcc")):
        try:
            attempt().run(x)
        except armdebug.Error as error:
            print(error, flush=True)
    print(armdebug.Runtime(network).run(x)["y"], flush=True)
    os._exit(0)
os.wait()
print(runtime.run(x)["y"])
"""
    command = [sys.executable, "-c", program]
    out = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=300).stdout
    assert (out.count("forked after OpenCL started"), out.count("[-1. -1. -1. -1.]")) == (2, 2)
