import os
import tempfile
from typing import NamedTuple

import pytest
from hypothesis import settings

import workloads
from armdebug.cli import main
from tests.support import need
from tests.support.board import BIN, need_board

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs `armdebug` in this process, with a temporary directory of its own."""
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))

    def run(*words):
        capfd.readouterr()
        try:
            status = main([str(word) for word in words])
        except SystemExit as exit:
            status = exit.code
        return Result(status, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def opencl():
    info = workloads.TensorInfo((1,))
    need(workloads.ClSubtractionWorkload.validate([info, info], [info]), "an OpenCL driver")


@pytest.fixture(params=["CpuRef", "GpuAcc"])
def backend(request):
    if request.param == "GpuAcc":
        request.getfixturevalue("opencl")
    return request.param


@pytest.fixture
def board(monkeypatch):
    """Puts the emulated board's `ExecuteNetwork` on PATH."""
    need_board()
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
