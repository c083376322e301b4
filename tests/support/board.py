"""The emulated Arm board of `tests/board`, with the real Arm NN 23.08 and Compute Library."""

import os
import subprocess
from pathlib import Path

import numpy as np

from tests.support import ROOT, need
from tests.support.oracles import ArmNNRefusal, run_batch

RUN = ROOT / "tests/board/run"
#: Put this folder on PATH, and `ExecuteNetwork` is the board's.
BIN = ROOT / "tests/board/bin"
HOME = Path(os.environ.get("ARM_BOARD", Path.home() / ".cache/arm-board"))


def need_board():
    need((HOME / "built").exists(), "the board (tests/board/setup)")


def run_on_board(*words, cpu="neoverse-n1", gpu="unknown", **options):
    """Run one of the board's programs, and return its `CompletedProcess`.

    `cpu` is the core that QEMU emulates, and `gpu` the name by which the Compute Library picks its
    OpenCL kernels, such as "Mali-G710". `options` go to `subprocess.run`.
    """
    need_board()
    environment = options.pop("env", os.environ) | {"ARM_CPU": cpu, "ARM_GPU": gpu}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([RUN, *map(str, words)], env=environment, **options)


def execute_network(model, arrays, folder, *flags, backends="CpuAcc,CpuRef", **options):
    """Run ExecuteNetwork with these flags, and return the path of all that it printed.

    The arrays are saved as text in `folder`, which is also its temporary directory, so `-F` writes
    `folder/ArmNNIntermediateLayerOutputs`. `options` go to `run_on_board`.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    inputs = [folder / f"input{number}.txt" for number in range(len(arrays))]
    for path, array in zip(inputs, arrays, strict=True):
        np.savetxt(path, np.ravel(array), "%.9g")
    words = ["-m", model, "-c", backends, "-d", ",".join(map(str, inputs)), *flags]
    environment = os.environ | {"TMPDIR": str(folder)}
    with (folder / "device.log").open("wb") as log:
        options |= {"env": environment, "stdout": log}
        done = run_on_board("ExecuteNetwork", *words, **options)
    if done.returncode:
        last = (folder / "device.log").read_bytes()[-600:] + done.stderr[-600:]
        raise ArmNNRefusal(f"status {done.returncode}: {last.decode(errors='replace')}")
    return folder / "device.log"


def board_dumps(jobs, folder, backends="CpuAcc,CpuRef", fp16=False, fast_math=False, **options):
    """For each `(model path, input arrays)`, the path of Arm NN's log, or an `ArmNNRefusal`.

    The board starts once for all of them. More arrays than a model has inputs make more
    inferences. `options` go to `run_on_board`.
    """

    def run(plan):
        done = run_on_board("python3", ROOT / "tests/board/batch.py", plan, **options)
        assert not done.returncode, done.stderr.decode()

    settings = {"backends": backends.split(","), "fp16": fp16, "fast_math": fast_math}
    return run_batch(run, jobs, Path(folder), "board", **settings)
