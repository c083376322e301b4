"""`armdebug run`."""

import gzip
import json
import re
import subprocess
import sys

import numpy as np
import pytest

import armdebug
from tests.support import ROOT, shared_model
from tests.support.oracles import litert_outputs, random_inputs
from tests.support.tflite import RELU, ModelBuilder, small_convnet


@pytest.fixture
def model(tmp_path, monkeypatch):
    """`y = relu(x - [1, 1])`, in the working directory, with `x.txt` beside it."""
    monkeypatch.chdir(tmp_path)
    m = ModelBuilder()
    inputs = [m.input((1, 2), name="x"), m.constant(np.float32([1, 1]), name="one")]
    m.operator(
        "SUB", inputs, [m.tensor((1, 2), name="y")], "SubOptions", fusedActivationFunction=RELU
    )
    (tmp_path / "x.txt").write_text("0.5 3.25")
    return m.save(tmp_path / "model.tflite")


def test_outputs_are_printed_as_execute_network_prints_them(cli, model):
    assert cli("run", "-m", model, "-d", "x.txt") == (
        0,
        "===== Network Info =====\nInputs in order:\nx, [1,2], Float32\n"
        "Outputs in order:\ny, [1,2], Float32\n\ny: 0.000000 2.250000 \n",
        "",
    )


def test_with_p_and_n_stdout_holds_only_records(cli, model):
    result = cli("run", "-m", model, "-p", "-N", "-I", "2", "--log-level", "info")
    names = [json.loads(line)["layerName"] for line in result.out.splitlines()]
    assert names == ["x", "Constant:one", "Sub:0:0", "Sub:0:0:RELU"] * 2
    assert "inputs are zeros" in result.err
    header = (
        r"^ \[ComputeLibrary\]\[\d\d-\d\d-\d{4} \d\d:\d\d:\d\d\]\[INFO\]  RefSubtractionWorkload"
    )
    assert re.search(header, result.err, re.MULTILINE)


def test_f_writes_to_arm_nns_folder(cli, model, tmp_path):
    assert cli("run", "-m", model, "-d", "x.txt", "-F").status == 0
    file = tmp_path / "temp" / "ArmNNIntermediateLayerOutputs" / "Sub:0:0.numpy"
    assert json.loads(file.read_text())["data"] == [[-0.5, 2.25]]


def test_w_writes_text_or_npy(cli, model, tmp_path):
    assert cli("run", "-m", model, "-d", "x.txt", "-N", "-I", "2", "-w", "y.txt,y.npy").status == 0
    assert (tmp_path / "y.txt").read_text() == "y, Float32 : 0 2.25 "
    assert np.load("y.npy").tolist() == [[0, 2.25]]


def test_a_command_line_from_a_device_works(cli, model):
    flags = "-f tflite-binary --compute CpuAcc -i x -o y -y float -q -l --tuning-level 2"
    result = cli("run", "--model-path", model, "--input-tensor-data=x.txt", *flags.split())
    assert (result.status, result.out[-22:]) == (0, "y: 0.000000 2.250000 \n")
    assert "mean nothing here: --dequantize-output --quantize-input --model-format" in result.err
    assert "CpuAcc exists only on devices" in result.err


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("-m absent.tflite", "absent.tflite: No such file"),
        ("-m x.txt", "x.txt: not a TFLite model"),
        ("-d absent.npy", "absent.npy: No such file"),
        ("-c Gpu", "backends must be among CpuRef, GpuAcc, got Gpu"),
        ("-d x.txt -w x.txt", "x.txt: it is one of the inputs"),
        ("-w model.tflite", "model.tflite: it is one of the inputs"),
        ("-d x.txt,x.txt -w y.txt", "-w names 1 files"),
        ("-w absent/y.txt", "there is no folder"),
        ("-w -", "take files"),
        ("-B Gpu", "backends must be among"),
        ("-C absent.txt", "absent.txt: No such file"),
        ("-o z", r"outputs are \['y'\]"),
        ("-I 0", "a count from 1 up"),
        ("-x 3", "no subgraph 3"),
        ("-s 1,x", "shapes such as 1,2,3:4,5"),
        ("-s 2,3", r"input 'x' has shape \[1, 2\], but was given \[2, 3\], which fails at"),
        ("-T onnxruntime", "model.tflite: ONNX Runtime runs only .onnx files"),
        ("--layers Conv*", "no layer's name matches Conv"),
    ],
)
def test_trouble_is_one_line_and_nothing_runs(cli, model, tmp_path, flags, reason):
    inputs = [] if "-d" in flags else ["-d", "x.txt"]
    result = cli("run", "-m", model, *inputs, "--dump-dir", "dump", *flags.split())
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert re.search(reason, result.err)
    assert not (tmp_path / "dump").exists()


@pytest.mark.parametrize("flag", ["-w", "--trace"])
@pytest.mark.parametrize("name", ["other.tflite", "device.log"])
def test_no_result_replaces_a_model_or_a_dump(cli, model, tmp_path, flag, name):
    (tmp_path / name).write_bytes(content := bytes(armdebug.format_record(np.ones(1), 0, "x", 0)))
    result = cli("run", "-m", model, "-d", "x.txt", flag, name)
    assert (result.status, (tmp_path / name).read_bytes()) == (2, content)


@pytest.mark.parametrize(
    "form",
    [
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: ("Info: noise\n" * 100_000 + text).encode(),
    ],
    ids=["utf-16", "gzip", "late"],
)
def test_a_log_is_known_in_every_form(cli, model, tmp_path, form):
    content = form(cli("run", "-m", model, "-d", "x.txt", "-p").out)
    (tmp_path / "device.log").write_bytes(content)
    assert cli("run", "-m", model, "-d", "device.log", "-F").out.endswith("2.250000 \n")
    assert cli("check", "-m", model, "--json", "device.log").status == 2
    assert (tmp_path / "device.log").read_bytes() == content


def test_all_unsupported_operators_are_listed_at_once(cli, tmp_path):
    m = ModelBuilder()
    x = m.input((2,))
    for kind in ("Frobnicate", "RELU", "WHILE", "Frobnicate"):
        x = m.operator(kind, [x], [m.tensor((2,))])
    result = cli("run", "-m", m.save(tmp_path / "m.tflite"))
    assert result.status == 2
    assert result.err.endswith("m.tflite: unsupported operators: Frobnicate, WHILE\n")


def test_a_model_for_an_npu_is_refused_clearly(cli):
    result = cli("run", "-m", shared_model("person_detect_vela"))
    assert result.status == 2
    assert "ethos-u (compiled for an NPU" in result.err


def test_the_profile_has_arm_nns_layout(cli, model, backend):
    result = cli("run", "-m", model, "-c", backend, "-d", "x.txt", "-e", "-N", "-I", "3")
    phases = json.loads(result.out)["ArmNN"]

    def only(parent, prefix):
        (child,) = [value for key, value in parent.items() if key.startswith(prefix)]
        return child

    prefix = "Cl" if backend == "GpuAcc" else "Ref"
    assert only(only(phases, "loaded_network_measurements_#"), f"{prefix}SubtractionWorkload_conf")
    execute = only(only(phases, "inference_measurements_#"), "Execute_#")
    event = only(execute, f"{prefix}SubtractionWorkload_Execute_#")
    assert event["type"] == "Event"
    assert event["GUID"].isdecimal()
    timer = only(event, "OpenClKernelTimer/0: " if backend == "GpuAcc" else "Wall clock time_#")
    assert (timer["type"], timer["unit"], len(timer["raw"])) == ("Measurement", "us", 3)
    assert min(timer["raw"]) > 0
    assert "Sub:0:0" in result.err


def test_layer_details_come_on_request(cli, model):
    result = cli("run", "-m", model, "-N", "--output-network-details-only")
    first = json.loads(result.out)["ArmNN"]["layer_details_#1"]
    assert first["Name"] == "Sub:0:0"
    assert first["Input 1"] == {"Shape": "[2]", "DataType": "Float32", "Num Dims": "1"}


def test_the_trace_nests_layers_in_their_inference(cli, model, tmp_path):
    assert cli("run", "-m", model, "--trace", "trace.json").status == 0
    events = {
        e["name"]: e for e in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    }
    inference, layer = events["inference_measurements"], events["Sub:0:0"]
    assert (
        inference["ts"]
        < layer["ts"]
        < layer["ts"] + layer["dur"]
        < inference["ts"] + inference["dur"]
    )


def test_v_writes_the_graph_with_names_as_text(cli, tmp_path):
    m = ModelBuilder()
    m.operator("RELU", [m.input((2,), name='a"];\\N\n')], [m.tensor((2,))])
    assert cli("run", "-m", m.save(tmp_path / "m.tflite"), "-v").status == 0
    graph = (tmp_path / "m.dot").read_text()
    assert r'layer0 [label="a\"];\\N\\n\nInput"];' in graph
    assert 'layer0 -> layer1 [label="float32 [2]"];' in graph


def test_a_golden_run_has_our_names_and_literts_values(cli, tmp_path):
    model = small_convnet(tmp_path / "m.tflite", "int8")
    inputs = random_inputs(armdebug.load_network(model))
    np.save(tmp_path / "x.npy", inputs[0])
    flags = "-T", "tflite", "-d", tmp_path / "x.npy", "--dump-dir", tmp_path / "golden"
    assert cli("run", "-m", model, *flags).status == 0
    dump = armdebug.load(tmp_path / "golden")
    names = [record.name for record in dump if not record.name.startswith("Constant")]
    assert names[:4] == ["image", "Conv2D:0:0:RELU", "DepthwiseConv2D:0:1:RELU6", "Add:0:2"]
    assert np.array_equal(dump["Softmax:0:6"].data, litert_outputs(model, inputs)[0])


def test_flags_that_cannot_take_effect_do_not_pass_in_silence(cli, model):
    assert "ignores -c and --fp16" in cli("run", "-m", model, "-T", "tflite", "-c", "GpuAcc").err
    assert cli("run", "-m", model, "-i", "z").status == 2


def test_in_python_a_missing_file_is_our_error(model):
    with pytest.raises(armdebug.Error, match="absent: No such file"):
        armdebug.load_network("absent")
    with pytest.raises(armdebug.Error, match="absent: No such file"):
        armdebug.check(model, [], "absent")


def test_a_golden_run_mends_what_litert_refuses(cli):
    assert cli("run", "-m", shared_model("person_detect"), "-T", "tflite").status == 0


def test_the_program_ends_quietly_when_its_reader_leaves(model):
    command = [sys.executable, "-m", "armdebug", "run", "-m", model, "-d", model.with_name("x.txt")]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": ROOT}
    with subprocess.Popen([*command, "-p", "-I", "100000"], **pipes) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
