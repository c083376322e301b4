"""One `check` names the layer for each fault that LiteRT's GPU accelerator and Arm NN have."""

import re
import runpy
import shlex
import subprocess
import sys
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

import armdebug
from tests.runtimes import buried as models
from tests.runtimes.buried import buried
from tests.support import ROOT, need


@pytest.fixture
def gpu():
    need(Path("/usr/lib/chromium/vk_swiftshader_icd.json").exists(), "Chromium's Vulkan driver")


def faults(files, runtime, backends=()):
    report = armdebug.check(files[0], inputs=files[1], runtime=runtime, backends=backends)
    assert report.passed or report.faults
    return [fault.name for fault in report.faults]


@pytest.mark.parametrize(
    ("middle", "blamed"),
    [
        (models.padded_at_rank_3, ["Pad:0:28"]),
        (models.output_that_is_read, ["Add:0:28"]),
    ],
)
def test_faults_of_the_gpu_accelerator(gpu, tmp_path, middle, blamed):
    files = buried(tmp_path, middle)
    assert faults(files, "litert-gpu") == blamed


@pytest.mark.parametrize("middle", [models.summed_add, models.conv_with_separate_bias])
def test_what_taps_alone_do_to_the_gpu_accelerator_is_no_fault(gpu, tmp_path, middle):
    model, data = buried(tmp_path, middle, blocks=1)
    report = armdebug.check(model, inputs=data, runtime="litert-gpu")
    assert report.passed
    assert "Only under taps" in report.warnings[0]


def test_the_gpu_accelerators_quantized_taps_are_what_their_readers_got(gpu, tmp_path):
    """Taps that are not copied differ at a few near ties, so this takes a large image."""
    net = models.Net("int8", size=384)
    net.q = 0.0171, -37
    assert not faults(net.save(tmp_path, net.conv(net.conv(net.x, 1), 1)), "litert-gpu")


def test_webgpu_may_be_coarse_in_sin_and_cos(gpu, tmp_path):
    """An app's files do not say what made them, so there it takes `runtime` to allow for that."""
    model, data = buried(tmp_path, models.waves, blocks=1)
    assert not faults((model, data), "litert-gpu")
    armdebug.instrument(model, tmp_path / "tapped.tflite")
    [outputs] = armdebug.run(tmp_path / "tapped.tflite", data, runtime="litert-gpu")
    (tmp_path / "out.bin").write_bytes(b"".join(array.tobytes() for array in outputs.values()))
    assert armdebug.check(model, tmp_path / "out.bin", data).culprit.name == "Sin:0:3"
    assert armdebug.check(model, tmp_path / "out.bin", data, runtime="litert-gpu").passed


@pytest.mark.parametrize(
    ("dtype", "backends", "blamed"),
    [
        (
            "float32",
            "CpuAcc,CpuRef",
            {
                models.dequantized_by_channel: "Dequantize:0:29",
                models.transposed_with_relu: "TransposeConv:0:31",
                models.aligned_nearest_resize: "Resize:NEARESTNEIGHBOR:0:32",
                models.half_pixel_resize: "Resize:BILINEAR:0:33",
            },
        ),
        (
            "int8",
            "CpuAcc",
            {models.mean_of_three_axes: "Mean:0:27", models.padded_with_a_value: "PadV2:0:29"},
        ),
        ("float32", "CpuRef", {models.grouped: "Conv2D:0:27"}),
    ],
)
def test_faults_of_arm_nn(board, tmp_path, dtype, backends, blamed):
    def middle(net, x):
        return reduce(lambda x, layers: layers(net, x), blamed, x)

    assert faults(buried(tmp_path, middle, dtype), "armnn", backends) == list(blamed.values())


def test_arm_nn_is_tapped_where_its_debug_layers_fail(board, tmp_path):
    def with_booleans(net, x):
        net.m.operator("GREATER", [x, net.conv(x)], [net.m.tensor(net.shape(x), "bool")])
        return models.transposed_with_relu(net, x)

    assert faults(buried(tmp_path, with_booleans, blocks=1), "armnn") == ["TransposeConv:0:5"]


def test_the_examples_fault_and_its_bug_report(gpu, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples/upsampler.py")
    bug = tmp_path / "bug"
    words = "-m", "upsampler.tflite", "-d", "image.npy", "-T", "litert-gpu"
    result = cli("check", *words, "--repro", bug)
    shown = (ROOT / "README.md").read_text().split(" ".join(words) + "\n")[1].split("```")[0]
    assert "TransposeConv:0:30 is at fault" in shown
    assert result.out.startswith(shown)
    assert "e-38" not in result.out  # the room that a clipped value has
    assert result.status == 1
    assert "shows the fault on the target" in result.err
    assert "    python3 reproduce.py\n" in (bug / "README.md").read_text()
    assert "armdebug" not in (bug / "reproduce.py").read_text()
    subprocess.run([sys.executable, "-I", "reproduce.py"], cwd=bug, check=True, capture_output=True)
    output, expected = np.load(bug / "output.npy"), np.load(bug / "expected.npy")
    assert output.min() < 0 == expected.min()


def test_a_bug_report_says_when_its_model_alone_is_right(app, cli, small, tmp_path, monkeypatch):
    model, data = small
    assert cli("run", "-m", model, "-d", *data, "-N", "-F", "--via", app("--no-bias 4")).status == 0
    result = cli(
        "check",
        "-m",
        model,
        tmp_path / "temp/ArmNNIntermediateLayerOutputs",
        "--via",
        app(),
        "--repro",
        tmp_path / "bug",
    )
    assert result.status == 1
    assert "does not show the fault" in result.err
    monkeypatch.chdir(tmp_path / "bug")
    readme = Path("README.md").read_text()
    subprocess.run(shlex.split(re.search(r"    (.*app\.py.*)", readme)[1]), check=True)
    assert cli(*re.search(r"armdebug (check .*)", readme)[1].split()).status == 0
