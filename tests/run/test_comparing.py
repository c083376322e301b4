"""`run -A`, `-B` and `-C`, `check --repro` and `demo`."""

import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import armdebug
from tests.support import shared_model
from tests.support.oracles import armnn_dump, litert_outputs, random_inputs
from tests.support.tflite import ModelBuilder, edited, small_convnet, without_bias


@pytest.fixture(params=["float32", "int8"])
def model(request, tmp_path, monkeypatch):
    """A model in the working directory, with `x.npy` beside it."""
    monkeypatch.chdir(tmp_path)
    path = small_convnet(tmp_path / "model.tflite", request.param)
    np.save("x.npy", random_inputs(armdebug.load_network(path))[0])
    return path


def test_a_compares_every_layer_with_litert(cli, model):
    result = cli("run", "-m", model, "-d", "x.npy", "-N", "-A")
    assert result.status == 0
    assert int(re.search(r"\((\d+) of", result.out)[1]) >= 8


def test_b_compares_with_another_backend(cli, model, opencl):
    result = cli("run", "-m", model, "-d", "x.npy", "-N", "-c", "GpuAcc", "-B", "CpuRef")
    assert result.status == 0
    assert int(re.search(r"\((\d+) of", result.out)[1]) >= 8


def test_c_compares_with_output_files(cli, model, tmp_path):
    flags = "run", "-m", model, "-d", "x.npy", "-N"
    assert cli(*flags, "-w", "y.txt").status == 0
    assert cli(*flags, "-C", "y.txt").status == 0
    label, values = (tmp_path / "y.txt").read_text().split(" : ")
    (tmp_path / "y.txt").write_text(f"{label} : {' '.join(reversed(values.split()))} ")
    assert cli(*flags, "-C", "y.txt").status == 1


def test_c_takes_the_dump_that_was_there_before_the_run(cli, model):
    flags = "-d", "x.npy", "-N", "--dump-dir", "dump"
    assert cli("run", "-m", edited(model, without_bias(1)), *flags).status == 0
    assert cli("run", "-m", model, *flags, "-C", "dump").status == 1


def only_operator(path):
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    (operator,) = model.subgraphs[0].operators
    return operator


@pytest.mark.parametrize("index", [1, 5], ids=["depthwise", "fully connected"])
def test_the_bug_report_runs_on_litert_and_arm_nn(cli, model, tmp_path, index):
    log = armnn_dump(edited(model, without_bias(index)), [np.load("x.npy")], tmp_path)
    assert cli("check", "-m", model, log, "--repro", "bug").status == 1
    one_layer = tmp_path / "bug" / "model.tflite"
    x, expected, actual = (np.load(f"bug/{n}.npy") for n in ("input_0", "expected", "actual"))
    assert only_operator(one_layer).builtinOptions.fusedActivationFunction == 0
    assert not np.allclose(actual, expected, atol=1 if x.dtype == np.int8 else 0.01)
    close = {"atol": 1} if x.dtype == np.int8 else {"atol": 1e-5, "rtol": 1e-5}
    assert np.allclose(litert_outputs(one_layer, [x])[0], expected, **close)
    *_, last = armdebug.load(armnn_dump(one_layer, [x], tmp_path))
    assert np.allclose(last.data, expected, **close)
    assert "bias" in (tmp_path / "bug" / "README.md").read_text()


def test_the_bug_reports_commands_work(cli, model, tmp_path, monkeypatch):
    faulty = edited(model, without_bias(1))
    assert (
        cli("run", "-m", faulty, "-T", "tflite", "-d", "x.npy", "--dump-dir", "device").status == 0
    )
    assert cli("convert", "device", "device.log").status == 0
    lines = (tmp_path / "device.log").read_text().splitlines(keepends=True)
    (tmp_path / "device.log").write_text("".join(x for x in lines if "Constant:" not in x))
    assert cli("check", "-m", model, "device.log", "--repro", "bug").status == 1
    monkeypatch.chdir("bug")
    assert only_operator(tmp_path / "bug/model.tflite").builtinOptions.fusedActivationFunction
    readme = (tmp_path / "bug/README.md").read_text()
    execute = re.search(r"ExecuteNetwork (.*)", readme)[1].replace("GpuAcc", "CpuRef")
    assert cli("run", *execute.split()).status == 0
    assert cli(*re.search(r"armdebug (check .*)", readme)[1].split()).status == 0


def test_a_bug_report_overwrites_nothing(cli, model, tmp_path):
    (tmp_path / "bug").mkdir()
    (tmp_path / "bug" / "README.md").write_text("mine")
    assert cli("run", "-m", model, "-F").status == 0
    result = cli("check", "-m", model, "--repro", "bug")
    assert (result.status, result.out) == (2, "")
    assert (tmp_path / "bug" / "README.md").read_text() == "mine"


def test_converted_weights_go_into_the_bug_report(cli, tmp_path):
    model = shared_model("face_detection_front")
    network, records = armdebug.load_network(model), []
    armdebug.Runtime(network, debug=records.append).run(random_inputs(network))
    cut = next(n for n, record in enumerate(records) if record.name.startswith("Conv2D"))
    wrong = records[cut].data + 1
    records[cut] = armdebug.Record(records[cut].name, 0, 0, 0, wrong.shape, lambda: wrong)
    armdebug.write_repro(armdebug.check(network, records[: cut + 1]), tmp_path / "bug")
    x, expected = (np.load(tmp_path / f"bug/{name}.npy") for name in ("input_0", "expected"))
    assert np.allclose(litert_outputs(tmp_path / "bug/model.tflite", [x])[0], expected, atol=1e-5)


def test_the_demo_finds_its_fault(cli, tmp_path):
    result = cli("demo", "--dump-dir", tmp_path / "demo")
    assert result.status == 0
    assert re.search(r"depthwise_2 is at fault.*`dilation` is ignored", result.out, re.DOTALL)
    assert cli("diff", tmp_path / "demo/reference", tmp_path / "demo/device").status == 1


def test_a_borrowed_operator_whose_shape_depends_on_values_is_judged(cli, tmp_path):
    m = ModelBuilder()
    outputs = [m.tensor((1,)), m.tensor((4,), "int32")]
    distinct = m.operator("UNIQUE", [m.input((4,))], outputs, "UniqueOptions")
    m.operator("EXP", [distinct], [m.tensor((1,))])
    np.save(tmp_path / "x.npy", np.float32([1, 2, 2, 3]))
    model = m.save(tmp_path / "m.tflite")
    assert cli("run", "-m", model, "-d", tmp_path / "x.npy", "-T", "tflite", "-F").status == 0
    result = cli("check", "-m", model)
    assert (result.status, "4 of 4 tensors" in result.out) == (0, True)
