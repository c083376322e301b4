"""`check` on ONNX models: it passes ONNX Runtime's dumps of real ones, and finds planted faults."""

import json

import numpy as np
import onnx
import pytest

import armdebug
from armdebug.runtimes.onnxruntime import OnnxRuntimeRunner
from tests.onnx_import.models import (
    IMAGE_MODELS,
    TEXT_MODELS,
    image_model,
    normal,
    quantized_convnet,
    saved,
    saved_inputs,
    small_convnet,
    text_model,
)


def dumped(runner, network, inputs, *options):
    records = []
    runner(network, *options, debug=records.append).run(inputs)
    return records


def assert_passes(network, records):
    report = armdebug.check(network, records)
    assert report.verdict in ("identical", "rounding"), report.culprit
    assert report.exit_status() == 0


def real_model(name, folder):
    path, inputs = image_model(name, folder) if name in IMAGE_MODELS else text_model(name)
    return armdebug.load_network(path, shapes={key: x.shape for key, x in inputs.items()}), inputs


@pytest.mark.parametrize("name", IMAGE_MODELS + TEXT_MODELS)
def test_onnxruntimes_dumps_of_real_models_pass(name, tmp_path):
    network, inputs = real_model(name, tmp_path)
    golden = dumped(OnnxRuntimeRunner, network, inputs)
    assert len(golden) == sum(len(layer.outputs) for layer in network.layers)
    assert_passes(network, golden)
    (actual,) = armdebug.Runtime(network).run(inputs).values()
    expected = golden[-1].data
    # Where one value rounds to the next step, dynamic quantization carries that to all the others.
    share = 0.05 if name == "model_quantized" else 1e-4
    assert np.linalg.norm(actual - expected) < share * np.linalg.norm(expected)


@pytest.mark.parametrize("name", ["shufflenet", "model_quantized"])  # the benchmark does the rest
def test_gpuaccs_dumps_of_real_models_pass(name, tmp_path, opencl):
    network, inputs = real_model(name, tmp_path)
    assert_passes(network, dumped(armdebug.Runtime, network, inputs, "GpuAcc"))


@pytest.fixture
def check_dump_of(cli, tmp_path):
    """Dumps one model as text with ONNX Runtime, and checks that log against another."""

    def check(run, model, *flags):
        inputs = saved_inputs({"x": normal(2, 3, 12, 12)}, tmp_path)
        log, report = tmp_path / "dump.log", tmp_path / "report.json"
        log.write_text(cli("run", "-m", run, "-d", inputs, "-T", "onnxruntime", "-p").out)
        result = cli("check", "-m", model, log, "--json", report, *flags)
        assert result.status < 2, result.err
        return json.loads(report.read_text())

    return check


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_quantized_models_pass(check_dump_of, form, tmp_path):
    path = quantized_convnet(tmp_path, form)
    assert check_dump_of(path, path)["verdict"] in ("identical", "rounding")


@pytest.mark.parametrize(
    ("fault", "layer", "cause"),
    [({"dilation": 1}, "depthwise", "dilation"), ({"bias": False}, "pointwise", "bias")],
)
def test_a_planted_fault_is_found_and_explained(check_dump_of, tmp_path, fault, layer, cause):
    faulty, model = small_convnet(tmp_path / "a.onnx", **fault), small_convnet(tmp_path / "b.onnx")
    culprit = check_dump_of(faulty, model, "--repro", tmp_path / "repro")["culprit"]
    assert (culprit["name"], culprit["span"]) == (layer, [])
    assert cause in culprit["cause"]
    (excerpt,) = (tmp_path / "repro").glob("*.onnx")
    assert [node.name for node in onnx.load(excerpt).graph.node] == [layer]


def test_onnxruntime_rounds_each_float16_tensor(tmp_path):
    graph = "(float16[1] x) => (float16[1] y) { a = Add (x, big)  y = Sub (a, big) }"
    network = armdebug.load_network(saved(tmp_path / "m.onnx", graph, big=np.float16([2048])))
    assert OnnxRuntimeRunner(network).run([np.float16([0.5])])["y"] == 0


def test_onnxruntime_does_not_saturate_products_of_bytes(tmp_path):
    graph = "(uint8[1, 64] x) => (int32[1, 8] y) { y = MatMulInteger (x, w) }"
    path = saved(tmp_path / "m.onnx", graph, w=np.full((64, 8), 127, np.int8))
    outputs = OnnxRuntimeRunner(armdebug.load_network(path)).run([np.full((1, 64), 255, np.uint8)])
    assert (outputs["y"] == 64 * 127 * 255).all()


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(("gain", "culprit"), [(1, None), (2, "last")])
def test_dumps_in_the_form_of_armnns_parser(tmp_path, is_named, gain, culprit):
    """It names no constants, and merges a MatMul with its bias. Debian's build lacks it."""
    graph = """(float[2, 4] x) => (float[2, 4] y) {
        ["product"] a = MatMul (x, w)  ["bias"] b = Add (a, c)  ["last"] y = Tanh (b)
    }"""
    x, w, c = normal(2, 4), normal(4, 4), normal(4)
    tensors = [("", w), ("", c), ("product", x @ w + c), ("last", gain * np.tanh(x @ w + c))]
    lines = [("x", x), *((name * is_named, values) for name, values in tensors)]
    log = tmp_path / "device.log"
    log.write_bytes(b"".join(armdebug.format_record(values, 0, name, 0) for name, values in lines))
    report = armdebug.check(saved(tmp_path / "m.onnx", graph, w=w, c=c), log)
    assert (report.culprit and report.culprit.name) == culprit
    assert report.exit_status() == bool(culprit)


def with_open_shapes(path, function):
    graph = f"""(float[2, 3, 12, 12] x) => (float[4, N] y) {{
        ["places"] a = NonZero (x)  ["cast"] b = Cast <to = 1> (a)  ["shape"] s = Shape (b)
        ["ones"] c = ConstantOfShape <value = float[1] {{1}}> (s)
        ["sum"] d = Add (b, c)  ["last"] y = {function} (d)
    }}"""
    return saved(path, graph)


@pytest.mark.parametrize("run", ["Sqrt", "Log"])
def test_nodes_after_an_open_shape_are_checked(check_dump_of, tmp_path, run):
    model = with_open_shapes(tmp_path / "model.onnx", "Sqrt")
    repro = tmp_path / "repro"
    report = check_dump_of(with_open_shapes(tmp_path / "run.onnx", run), model, "--repro", repro)
    assert not {layer["status"] for layer in report["layers"]} & {"missing", "inconclusive"}
    assert (report["culprit"] or {}).get("name") == ("last" if run == "Log" else None)
    assert repro.exists() == (run == "Log")


def test_runs_may_differ_in_an_open_shape(cli, tmp_path):
    model = with_open_shapes(tmp_path / "model.onnx", "Sqrt")
    for name, low in (("a", -9), ("b", 0)):
        np.save(x := tmp_path / "x.npy", normal(2, 3, 12, 12).clip(low))
        cli("run", "-m", model, "-d", x, "-T", "onnxruntime", "--dump-dir", tmp_path / name)
    for given in (model, None):
        report = armdebug.diff(tmp_path / "a", tmp_path / "b", given)
        assert (report.verdict, bool(report.network)) == ("inputs-differ", True)


def test_a_piped_dump_gives_the_open_shapes(cli, tmp_path, monkeypatch):
    model, log = small_convnet(tmp_path / "m.onnx"), tmp_path / "dump.log"
    log.write_text(cli("run", "-m", model, "-s", "2,3,12,12", "-p").out)
    with log.open() as file:
        monkeypatch.setattr("sys.stdin", file)
        assert "2x3x12x12  float32" in cli("ls", "-", "-m", model).out


def test_shapes_that_do_not_go_together_are_named(cli, tmp_path):
    model = saved(tmp_path / "m.onnx", "(float[N] a, float[N] b) => (float[N] y) {y = Add (a, b)}")
    assert cli("run", "-m", model, "-s", "2:3").err.endswith("suit the model: a [2], b [3]\n")
