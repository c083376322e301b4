"""Each form in which the board's ExecuteNetwork writes, and the manual's first page on it."""

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

import armdebug
from tests.armnn import models
from tests.support import ROOT
from tests.support.board import execute_network
from tests.support.oracles import random_inputs
from tests.support.tflite import small_convnet

FOLDER = "ArmNNIntermediateLayerOutputs"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A folder with a log, six files of `-w` and the `-F` folder, each of two inferences."""
    folder = tmp_path_factory.mktemp("runs")
    model, (x,) = models.branches(folder / "model.tflite")
    outputs = ",".join(str(folder / f"output{number}.txt") for number in range(6))
    execute_network(model, [-x, x], folder, "-F", "-I", "2")
    execute_network(model, [-x, x], folder, "-p", "-I", "2", "-w", outputs)
    return folder


@pytest.fixture
def inside(runs, monkeypatch):
    monkeypatch.chdir(runs)


def test_a_log_says_what_fell_back(inside, cli):
    said = "2 of 3 layers ran on an accelerator; Ceil:0:2 fell back to CpuRef."
    for result in (cli("check", "-m", "model.tflite", "device.log"), cli("ls", "device.log")):
        assert (result.status, said in " ".join(result.out.split())) == (0, True)
    assert re.search(r"^Split:0:1 +1 .* accelerator$", result.out, re.MULTILINE)
    assert re.search(r"^Ceil:0:2 .* CpuRef$", result.out, re.MULTILINE)
    assert not re.search(r"^in/x .* CpuRef$", result.out, re.MULTILINE)
    assert cli("show", "device.log", "Split:0:1", "--slot", "1").status == 0
    dump = armdebug.load("device.log")
    np.testing.assert_array_equal(dump["Split:0:1", 1, 1].data, dump["Add:0:0", 0, 1].data[:, 3:])


def test_a_folder_holds_the_last_inference_and_no_name_that_is_not_a_files(inside, cli):
    held = [(record.name, record.slot) for record in armdebug.load(FOLDER)]
    assert held == [("Add:0:0", 0), ("Split:0:1", 0), ("Split:0:1", 1), ("Ceil:0:2", 0)]
    result = cli("check", "-m", "model.tflite", FOLDER)
    assert (result.status, "-d" in result.out) == (2, True)
    assert cli("check", "-m", "model.tflite", FOLDER, "-d", "input0.txt,input1.txt").status == 0
    assert cli("check", "-m", "model.tflite", FOLDER, "-d", "input0.txt").status == 1
    for model in (None, "model.tflite"):
        assert armdebug.diff("device.log", FOLDER, model).verdict == "identical"


def test_output_files_are_in_alphabetical_order(inside, tmp_path):
    inputs, files = ["input0.txt", "input1.txt"], ",".join(f"output{n}.txt" for n in range(6))
    written = armdebug.load(files)
    assert [record.name for record in written] == ["a", "m", "z"] * 2
    assert armdebug.check("model.tflite", files, inputs).passed
    # Later releases also write `.npy` files, which do not name their outputs.
    outputs = armdebug.Runtime(armdebug.load_network("model.tflite")).run(-models.floats(2, 6))
    for number, name in enumerate("amz"):
        np.save(tmp_path / f"{number}.npy", outputs[name])
    for order, passes in (([0, 1, 2], True), ([2, 1, 0], True), ([1, 0, 2], False)):
        arrays = ",".join(str(tmp_path / f"{number}.npy") for number in order)
        assert armdebug.check("model.tflite", arrays, inputs[:1]).passed == passes


@pytest.mark.parametrize("flag", ["--fp16-turbo-mode", "--enable-fast-math"])
def test_options_for_floats_pass(flag, tmp_path):
    model = small_convnet(tmp_path / "model.tflite")
    inputs = random_inputs(armdebug.load_network(model))
    report = armdebug.check(model, execute_network(model, inputs, tmp_path, "-p", flag))
    assert report.passed, report
    assert any("float16" in note for note in report.warnings) == ("fp16" in flag)


def commands(text):
    """The lines of a page that start with ExecuteNetwork or armdebug."""
    return re.findall(r"^ *((?:ExecuteNetwork|armdebug) -?\w+ .*)$", text, re.MULTILINE)


def test_the_first_page_of_the_manual_finds_a_fault_that_shows_again(
    board, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    _, (x,) = models.transpose_conv(Path("model.tflite"))
    np.savetxt("input.txt", x.ravel())

    def follow(line):
        if line.startswith("ExecuteNetwork"):
            return subprocess.run(line, shell=True, check=True, capture_output=True)
        return cli(*shlex.split(line)[1:])

    for line in commands((ROOT / "docs/finding-a-fault.md").read_text()):
        result = follow(line.replace("DepthwiseConv2D:0:1", "TransposeConv:0:1"))
        if line.startswith("armdebug check"):
            assert (result.status, "TransposeConv:0:1" in result.out) == (1, True), line
            assert "activation is ignored" in " ".join(result.out.split())
    monkeypatch.chdir("bug")
    run, check = commands(Path("README.md").read_text())
    follow(run)
    np.testing.assert_allclose(
        armdebug.load("output.txt")[0].data, np.load("actual.npy").ravel(), atol=1e-4
    )
    result = follow(check)
    assert (result.status, "activation is ignored" in " ".join(result.out.split())) == (1, True)
