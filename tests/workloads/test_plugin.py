"""The example plug-in, installed by an entry point and used through the command line."""

import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from flatbuffers import flexbuffers
from onnx import helper

import armdebug
from tests.support import ROOT
from tests.support.tflite import ModelBuilder
from workloads import InvalidArgumentError, operator

X = np.linspace(-8, 8, 64, dtype=np.float32).reshape(1, 64)


def tflite_model(path, **options):
    m = ModelBuilder()
    x = m.operator("NEG", [m.input(X.shape, name="x")], [m.tensor(X.shape)])
    m.operator("Softcap", [x], [m.tensor(X.shape, name="y")])
    m.graph.operators[-1].customOptions = list(flexbuffers.Dumps(options))
    return m.save(path.with_suffix(".tflite"))


def onnx_model(path, **options):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, X.shape) for name in "xy")
    nodes = [
        helper.make_node("Neg", ["x"], ["negated"]),
        helper.make_node("Softcap", ["negated"], ["y"], domain="com.example", **options),
    ]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.example", 1)]
    model = helper.make_model(helper.make_graph(nodes, "g", [x], [y]), opset_imports=opsets)
    onnx.save(model, path.with_suffix(".onnx"))
    return path.with_suffix(".onnx")


@pytest.fixture
def command(tmp_path):
    """Runs `armdebug` where a package has the example and a broken plug-in as entry points."""
    package = tmp_path / "mine-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: mine\nVersion: 1\n")
    entries = "[armdebug.plugins]\nbroken = no_such_module\nsoftcap = custom_operator\n"
    (package / "entry_points.txt").write_text(entries)
    np.save(tmp_path / "x.npy", X)
    path = os.pathsep.join(map(str, (ROOT, ROOT / "examples", tmp_path, *sys.path)))

    def run(*words):
        words = [sys.executable, "-m", "armdebug", *map(str, words)]
        environment = {**os.environ, "PYTHONPATH": path}
        return subprocess.run(words, capture_output=True, text=True, cwd=tmp_path, env=environment)

    return run


@pytest.mark.parametrize("write", [tflite_model, onnx_model])
def test_run_runs_a_custom_operator_and_check_judges_it(write, command, tmp_path):
    model, other = write(tmp_path / "a", cap=3.0), write(tmp_path / "b", cap=4.0)
    (tmp_path / "log").write_text(command("run", "-m", model, "-d", "x.npy", "-p").stdout)
    *_, last = armdebug.load(tmp_path / "log")
    np.testing.assert_allclose(last.data, 3 * np.tanh(-X.astype(float) / 3), rtol=1e-5)
    assert command("check", "-m", model, "log").returncode == 0
    assert command("check", "-m", other, "log", "--json", "report.json").returncode == 1
    assert json.loads((tmp_path / "report.json").read_text())["culprit"]["name"] == last.name


def test_trouble_is_one_line_each(command, tmp_path):
    result = command("run", "-m", tflite_model(tmp_path / "a", cup=3.0))
    broken, refusal = result.stderr.splitlines()
    assert "plug-in broken (no_such_module) failed to load: ModuleNotFoundError" in broken
    assert "Softcap (operator 1: " in refusal
    assert "'cup'" in refusal
    assert result.returncode == 2


def test_names_that_are_taken_or_unknown_are_refused(monkeypatch):
    monkeypatch.setattr("armdebug.formats.custom.CUSTOM_OPERATORS", {"Plus": "Addition"})
    with pytest.raises(InvalidArgumentError, match="already read as Addition"):
        armdebug.register_custom_operator("Plus", "Subtraction")
    armdebug.register_custom_operator("Plus", "Subtraction", replace=True)
    with pytest.raises(InvalidArgumentError, match="no operator 'Adition'"):
        armdebug.register_custom_operator("Other", "Adition")
    with pytest.raises(InvalidArgumentError, match="an operator 'Addition' already"):
        operator("Addition")(lambda descriptor, input: input)
