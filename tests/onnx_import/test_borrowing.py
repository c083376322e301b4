"""Nodes that ONNX Runtime runs for us, random ones, and shapes that follow from values."""

from dataclasses import replace

import numpy as np
import pytest

import armdebug
from armdebug.runtimes.onnxruntime import OnnxRuntimeRunner
from tests.onnx_import.models import normal, onnxruntime_outputs, saved, saved_inputs

HEALTHY = ("identical", "rounding")
GRAPHS = {
    "the long tail": '(float[2, 3, 3] x) => (float[2] y) { ["odd"] a = Det (x)  y = Neg (a) }',
    "a branch": """(float[2, 3, 3] x) => (float[2, 3, 3] y) {
        s = ReduceSum <keepdims = 0> (x)  z = Constant <value = float {0}> ()  c = Less (s, z)
        ["odd"] a = If (c) <then_branch = t () => (float[2, 3, 3] p) { p = Exp (x) },
                            else_branch = e () => (float[2, 3, 3] q) { q = Abs (x) }>
        y = Neg (a)
    }""",
    "a loop": """(float[2, 3, 3] x) => (float[2, 3, 3] y) {
        n = Constant <value = int64 {3}> ()
        ["odd"] a = Loop (n, "", x) <body = b (int64 i, bool go, float[2, 3, 3] v)
            => (bool on, float[2, 3, 3] w) { on = Identity (go)  w = MatMul (v, x) }>
        y = Neg (a)
    }""",
    "sequences": """(float[2, 3, 3] x) => (float[4, 3, 3] y) {
        e = Exp (x)  s = SequenceConstruct (x, e)
        ["odd"] a = ConcatFromSequence <axis = 0> (s)  y = Neg (a)
    }""",
    "float64": """(float[2, 3, 3] x) => (float[2, 3, 3] y) {
        d = Cast <to = 11> (x)  m = Mul (d, d)  ["odd"] a = Cast <to = 1> (m)  y = Neg (a)
    }""",
    "an open shape": """(float[2, 3, 3] x) => (float[N] y) {
        r = Round (x)  ["odd"] a = Unique (r)  y = Neg (a)
    }""",
}
#: As a voice does, it draws durations and then makes that many frames.
VOICE = """(float[1, N] x) => (float[1, M] y) {
    ["noise"] n = RandomNormalLike (x)  ["sum"] d = Add (x, n)  e = Exp (d)  c = Ceil (e)
    total = ReduceSum <keepdims = 0> (c)  ["frames"] t = Range (zero, total, one)
    ["wave"] w = Sin (t)  s = Shape (w)  ["ones"] o = ConstantOfShape <value = float[1] {1}> (s)
    a = Add (w, o)  y = Unsqueeze (a, axes)
}"""


def golden(path, *inferences):
    records, shapes = [], [x.shape for x in inferences[0]]
    network = armdebug.load_network(path, shapes=shapes, parse_unsupported=True)
    runner = OnnxRuntimeRunner(network, records.append)
    for inputs in inferences:
        runner.run(inputs)
    return records


def spoiled(records, name):
    return [replace(r, read=lambda r=r: r.data * 1.01) if r.name == name else r for r in records]


@pytest.mark.parametrize("name", GRAPHS)
def test_onnxruntime_runs_and_replays_what_we_lack(name, tmp_path, caplog):
    path, inferences = (
        saved(tmp_path / "m.onnx", GRAPHS[name]),
        [[normal(2, 3, 3)], [-2 * normal(2, 3, 3)]],
    )
    runtime = armdebug.Runtime(armdebug.load_network(path))
    for (x,) in inferences:
        expected = onnxruntime_outputs(path, {"x": x})[0]
        np.testing.assert_allclose(runtime.run([x])["y"], expected, 1e-6, strict=True)
    assert caplog.text.count("ONNX Runtime runs layer 'odd'") == 1
    records = golden(path, *inferences)
    report = armdebug.check(path, records)
    assert report.verdict in HEALTHY
    assert all(row.status.is_compared for row in report.layers)
    assert "ONNX Runtime replayed the layers that we have no workload for: odd." in report.warnings
    report = armdebug.check(path, spoiled(records, "odd"))
    assert (report.culprit.name, report.culprit.inferences) == ("odd", (0, 1))
    armdebug.write_repro(report, tmp_path / "repro")


def test_a_borrowed_layer_runs_between_others_on_any_backend(backend, cli, tmp_path):
    path, x = saved(tmp_path / "m.onnx", GRAPHS["the long tail"]), normal(2, 3, 3)
    flags = "-d", saved_inputs({"x": x}, tmp_path), "-c", backend, "--fp16-turbo-mode"
    assert (
        cli(
            "run", "-m", path, *flags, "-w", tmp_path / "y.npy", "--dump-dir", tmp_path / "d"
        ).status
        == 0
    )
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), -np.linalg.det(x), 0.01)
    assert armdebug.load(tmp_path / "d").record("odd").origin.backend == "ONNX Runtime"
    assert armdebug.check(path, tmp_path / "d").verdict in HEALTHY


def test_what_nothing_can_run_leaves_the_verdict_open(tmp_path):
    graph = (
        '(float[2] x) => (float[2] y) <float[2] a> { ["odd"] a = custom.Mystery (x)  y = Neg (a) }'
    )
    tensors = {"x": normal(2), "odd": normal(2, seed=1), "y": -normal(2, seed=1)}
    assert armdebug.check(saved(tmp_path / "m.onnx", graph), tensors).verdict == "inconclusive"


@pytest.fixture
def voice(tmp_path):
    return saved(tmp_path / "voice.onnx", VOICE, zero=np.float32(0), one=np.float32(1), axes=[0])


def test_random_numbers_are_taken_from_the_dump(voice):
    inferences = [normal(1, 40)], [normal(1, 40)], [normal(1, 9)]
    records = golden(voice, *inferences)
    report = armdebug.check(voice, records)
    assert report.verdict in HEALTHY
    assert all(row.status.is_compared for row in report.layers)
    assert report.warnings == ["Random, and so taken from the dump as they are: noise."]
    assert armdebug.check(voice, spoiled(records, "noise")).culprit.name == "sum"
    for name in ("frames", "wave", "ones"):
        assert armdebug.check(voice, spoiled(records, name)).culprit.name == name


def test_two_runs_may_draw_other_numbers(voice):
    ours, x = [], normal(1, 40)
    network = armdebug.load_network(voice, shapes=[x.shape])
    (y,) = armdebug.Runtime(network, debug=ours.append).run([x]).values()
    np.testing.assert_allclose(y[0], np.sin(np.arange(y.size)) + 1, atol=1e-6)
    assert armdebug.check(voice, ours).verdict == "identical"
    theirs = golden(voice, [x])
    assert ours[-1].shape != theirs[-1].shape
    assert armdebug.diff(theirs, ours, voice).verdict == "rounding"
    assert armdebug.diff(theirs, spoiled(ours, "wave"), voice).culprit.name == "wave"


def test_a_target_gives_the_tensors_whose_shapes_are_open(voice):
    report = armdebug.check(voice, inputs=[normal(1, 40)], shapes=[(1, 40)], runtime="onnxruntime")
    assert report.verdict in HEALTHY
    assert all(row.status.is_compared for row in report.layers)
