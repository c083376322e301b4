"""`run`, `check` and `instrument` on the runtimes of this machine."""

import os
import runpy
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from onnx import helper, numpy_helper

import armdebug
from armdebug.runtimes.jobs import Failure, Job
from armdebug.runtimes.runner import run_jobs, runtime_version
from tests.runtimes.buried import Net, buried
from tests.support import ROOT, need
from tests.support.tflite import edited, without_bias

HAS_MICRO = find_spec("tflite_micro")


@pytest.mark.parametrize("runtime", ["tflite", "xnnpack", "tflite-micro"])
def test_a_healthy_runtime_passes(runtime, tmp_path):
    need(runtime != "tflite-micro" or HAS_MICRO, "TFLite Micro")
    model, data = buried(tmp_path, dtype="int8", blocks=1)
    report = armdebug.check(model, inputs=data, runtime=runtime)
    assert (report.passed, report.compared) == (True, 7)


def test_run_dumps_a_runtimes_tensors_for_check(cli, small, tmp_path):
    model, data = small
    words = "-m", model, "-d", *data, "-T", "xnnpack", "-N", "-I", 2, "--dump-format", "npy"
    assert cli("run", *words, "-F", "-w", tmp_path / "y.npy").status == 0
    dump = armdebug.load()
    assert (dump.provenance.executor, dump.inferences, len(dump)) == ("xnnpack", 2, 26)
    [golden] = armdebug.run(model, data, runtime="tflite")
    assert np.allclose(np.load(tmp_path / "y.npy"), *golden.values(), atol=1e-5)
    assert cli("check").status == 0


def test_run_dumps_arm_nns_tensors_for_check(board, cli, small):
    assert cli("run", "-m", small[0], "-d", *small[1], "-T", "armnn", "-N", "-F").status == 0
    assert "fused-Conv2D:0:0:RELU-into-Conv2D:0:0" in armdebug.load()
    assert cli("check").status == 0


def test_a_model_goes_to_a_target_with_the_shapes_asked_for(small):
    need(HAS_MICRO, "TFLite Micro")
    x = np.random.default_rng(0).normal(size=(1, 5, 6, 8)).astype("f")
    report = armdebug.check(small[0], inputs=x, shapes=[x.shape], runtime="tflite-micro")
    assert (report.passed, report.layers[-1].shape) == (True, x.shape)


def quantized_onnx(folder):
    """Six convolutions, each between a Dequantize and a Quantize, which ONNX Runtime fuses."""
    rng, nodes = np.random.default_rng(0), []
    constants = {"s": np.float32(0.03), "z": np.int8(0), "ws": np.float32(0.004)}
    for n in range(6):
        constants[f"w{n}"] = rng.integers(-60, 60, (8, 8, 3, 3), np.int8)
        nodes += [
            helper.make_node("QuantizeLinear", [f"x{n}", "s", "z"], [f"q{n}"]),
            helper.make_node("DequantizeLinear", [f"q{n}", "s", "z"], [f"d{n}"]),
            helper.make_node("DequantizeLinear", [f"w{n}", "ws", "z"], [f"dw{n}"]),
            helper.make_node("Conv", [f"d{n}", f"dw{n}"], [f"x{n + 1}"], pads=[1] * 4),
        ]
    ends = ([helper.make_tensor_value_info(x, 1, ["n", 8, 32, 32])] for x in ("x0", "x6"))
    initializers = [numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()]
    graph = helper.make_graph(nodes, "net", *ends, initializers)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 19)])
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "x.npy", np.float32(rng.normal(size=(1, 8, 32, 32))))
    return folder / "model.onnx", folder / "x.npy"


def test_onnx_runtime_passes_with_its_optimizations(cli, tmp_path):
    model, data = quantized_onnx(tmp_path)
    assert cli("check", "-m", model, "-d", data, "-T", "onnxruntime", "-c", "CPU").status == 0
    result = cli("check", "-m", model, "-d", data, "-T", "onnxruntime", "-c", "Abacus")
    assert (result.status, "it has no provider Abacus" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("save", "inputs"),
    [
        ("npz", "{inputs}"),
        ("bin", "{raw_inputs[0]}"),
        ("one-bin", "{raw_inputs}"),
        ("txt", "{text_inputs}"),
    ],
)
def test_via_takes_what_an_app_saves(small, app, save, inputs):
    via = app(f"--no-bias 4 --save {save}", inputs)
    report = armdebug.check(small[0], inputs=small[1], via=via)
    assert [fault.name for fault in report.faults] == ["Conv2D:0:4"]


def test_via_takes_a_whole_dump(board, small):
    via = "sh -c 'ExecuteNetwork -c CpuAcc -m {model} -d {text_inputs} -p > {outputs}/log'"
    [outputs], [golden] = (armdebug.run(*small, **how) for how in ({"via": via}, {}))
    assert np.allclose(*outputs.values(), *golden.values(), atol=1e-4)


def test_instrument_keeps_a_model_whole_and_extends_its_signature(cli, tmp_path):
    net = Net()
    last = net.blocks(net.x, 1)
    ends = [schema.TensorMapT("x", net.x)], [schema.TensorMapT("y", last)]
    net.m.model.signatureDefs = [schema.SignatureDefT(*ends, "serve")]
    model, data = net.save(tmp_path, last)
    out, x = tmp_path / "tapped.tflite", np.load(data[0])
    result = cli("instrument", model, out, "--layers", "Conv2D:0:1")
    assert (result.status, len(result.out.splitlines())) == (0, 3)
    outputs = Interpreter(str(out)).get_signature_runner()(x=x)
    assert list(outputs) == ["t6", "y"]
    assert np.allclose(outputs["y"], x + outputs["t6"])
    changed = np.flatnonzero(
        np.fromfile(model, "u1") != np.fromfile(out, "u1", model.stat().st_size)
    )
    assert len(changed) <= 8  # two offsets
    assert armdebug.check(out, inputs=data, runtime="xnnpack").passed


def test_instrument_gives_a_valid_onnx_model(tmp_path):
    model, _ = quantized_onnx(tmp_path)
    slots = armdebug.instrument(model, tmp_path / "tapped.onnx", shapes=[(1, 8, 32, 32)])
    tapped = onnx.load(tmp_path / "tapped.onnx")
    onnx.checker.check_model(tapped)
    assert [output.name for output in tapped.graph.output] == [slot.tensor[1] for slot in slots]
    assert len(slots) == 18


def load_unruly(session):
    import os
    import time

    def infer(arrays):
        mood = int(arrays[0].flat[0])
        print("mood", mood, flush=True)
        [lambda: 0, os.abort, lambda: time.sleep(99), lambda: int("many")][mood]()
        return arrays

    return infer


def test_a_job_that_fails_costs_no_other(small):
    runner = {"title": "Unruly", "formats": ["tflite"], "modules": ["numpy"], "load": load_unruly}
    armdebug.register_runtime(armdebug.PythonRunner(name="unruly", **runner))
    network, target = armdebug.load_network(small[0]), armdebug.Target("unruly", timeout=2)
    jobs = [Job(network, [[np.full((1, 8, 8, 8), mood, np.float32)]]) for mood in (1, 2, 3, 0)]
    crashed, hung, refused, fine = run_jobs(target, jobs)
    assert (crashed.kind, crashed.signal, crashed.last_words) == ("crashed", "SIGABRT", "mood 1")
    assert (hung.kind, hung.last_words) == (Failure.HUNG, "mood 2")
    assert (refused.kind, "'many'" in refused.last_words) == (Failure.REFUSED, True)
    assert not fine.outputs[0][0].any()
    assert fine.version == runtime_version(target) == f"Unruly {np.__version__}"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("check -m M -T xnnpack", "give a model with -m and inputs with -d"),
        ("check -m M -d X -T tensorrt", "there is no runtime 'tensorrt'"),
        ("check -m M -d X -T xnnpack -c GpuAcc", "takes no -c"),
        ("check -m M -d X -T tflite-micro --fp16", "has no float16 mode"),
        ("check -m M -d X -T onnxruntime", "runs only .onnx files"),
        ("check -m M -d X -T xnnpack --layers nope", "no layer's name matches nope"),
        ("check -m M -d X --via app", "lacks {model}"),
        ("check -m M -d X --via 'app", "no closing quotation"),
        ("run -m M -d X --on adb", "name a runtime"),
        ("instrument M M", "it is one of the inputs"),
        ("instrument M X", "must end in .tflite"),
    ],
)
def test_bad_words_get_one_line(cli, small, words, message):
    result = cli(*({"M": small[0], "X": small[1][0]}.get(word, word) for word in words.split()))
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert message in result.err


def test_executenetworks_flags_are_taken(cli, small):
    flags = "-g -j out -k in -u 150 --timeline-profiling --file-format binary -T delegate"
    switches = "--print-intermediate-layers=true --fp16-turbo-mode=false --enable-fast-math=true"
    result = cli("run", "-m", small[0], "-d", *small[1], *flags.split(), *switches.split())
    assert result.status == 0
    assert "layerGuid" in result.out
    assert "convert_fp32_to_fp16" not in result.out


def test_a_reader_that_leaves_costs_neither_the_verdict_nor_the_files(cli, small, tmp_path):
    model, data = small
    out = tmp_path / "fault.txt"
    assert cli("run", "-m", edited(model, without_bias(4)), "-d", *data, "-w", out).status == 0
    reading, writing = os.pipe()
    os.close(reading)
    words = ["run", "-m", model, "-d", *data, "-p", "-C", out, "-w", tmp_path / "y.txt"]
    done = subprocess.run([sys.executable, "-m", "armdebug", *words], stdout=writing, cwd=ROOT)
    os.close(writing)
    assert done.returncode == 1
    assert (tmp_path / "y.txt").stat().st_size


def test_a_plug_in_adds_a_runtime(capfd):
    runpy.run_path(ROOT / "examples/own_runtime.py", run_name="__main__")
    assert "(3 of 3 tensors compared). The model ran on ONNX's reference" in capfd.readouterr().out
