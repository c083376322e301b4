"""Names, folding, open shapes and refusals."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import armdebug
from armdebug.formats.onnx.excerpt import excerpt
from armdebug.runtimes.onnxruntime import OnnxRuntimeRunner
from tests.onnx_import.models import (
    normal,
    onnxruntime_outputs,
    parsed,
    saved,
    saved_inputs,
    small_convnet,
)
from tests.support import ROOT


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.onnx"


def names(network):
    return [layer.name for layer in network.layers]


def refusal(path, **options):
    with pytest.raises(armdebug.Error) as caught:
        armdebug.load_network(path, **options)
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value)


def test_each_node_is_one_layer_of_its_name(path):
    network = armdebug.load_network(small_convnet(path), shapes=[(2, 3, 12, 12)])
    layers = [layer for layer in network.layers if layer.node]
    nodes = onnx.load(path).graph.node
    assert [(a.name, a.outputs[0].tensor[1]) for a in layers] == [
        (node.name, node.output[0]) for node in nodes
    ]
    assert layers[0].outputs[0].info.shape == (2, 8, 12, 12)


def test_empty_and_repeated_names_are_told_apart(path):
    graph = """(float[2] x) => (float[2] y) {
        a = Neg (x)  ["same"] b = Neg (a)  ["same"] c = Neg (b)  ["x"] y = Identity (c)
    }"""
    assert names(armdebug.load_network(saved(path, graph))) == [
        "x",
        "Neg:0",
        "same",
        "same#2",
        "x#2",
    ]


def test_the_last_of_a_nodes_layers_has_its_name(path):
    graph = '(float[2] x) => (float[2] y) { ["all"] y = Sum (x, x, x, x) }'
    network = armdebug.load_network(saved(path, graph))
    assert names(network) == ["x", "all:Addition", "all:Addition#2", "all"]
    assert [bool(layer.outputs[0].tensor) for layer in network.layers] == [True, False, False, True]


def test_shape_arithmetic_leaves_no_layers(path):
    graph = """(float[B, T, 6] x) => (float[B, T, 2, 3] y, int64 count) {
        shape = Shape (x)
        outer = Slice (shape, zero, two)
        heads = Concat <axis = 0> (outer, two, rest)
        ["split"] y = Reshape (x, heads)
        count = ReduceProd <keepdims = 0> (outer)
    }"""
    network = armdebug.load_network(
        saved(path, graph, zero=[0], two=[2], rest=[-1]), shapes={"x": (4, 5, 6)}
    )
    assert names(network) == ["x", "split", "Constant:count"]
    outputs = armdebug.Runtime(network).run([normal(4, 5, 6)])
    assert outputs["y"].shape == (4, 5, 2, 3)
    assert outputs["count"] == 20


def test_nodes_may_be_out_of_order(path):
    graph = '(float[2] x) => (float[2] y) { ["late"] y = Neg (a)  ["early"] a = Abs (x) }'
    assert names(armdebug.load_network(saved(path, graph))) == ["x", "early", "late"]


def test_a_models_own_functions_are_inlined(path):
    graph = """(float[3] x) => (float[3] y) { a = custom.twice (x)  y = custom.twice (a) }
        <domain: "custom", opset_import: ["" : 17]> twice (v) => (w) { w = Add (v, v) }"""
    network, x = armdebug.load_network(saved(path, graph)), normal(3)
    for runner in (armdebug.Runtime, OnnxRuntimeRunner):
        records = []
        runner(network, debug=records.append).run([x])
        np.testing.assert_array_equal([record.data for record in records], [x, 2 * x, 4 * x])


def test_a_function_that_calls_itself_is_refused(path):
    graph = """(float[3] x) => (float[3] y) { y = custom.again (x) }
        <domain: "custom", opset_import: ["custom" : 1]> again (v) => (w) {
            w = custom.again (v)
        }"""
    assert "nest over" in refusal(saved(path, graph))


def test_open_shapes_come_from_flags_files_or_a_dump(cli, path, tmp_path):
    saved(path, "(float[N, 2] a, float[N, 1] b, float c) => (float[N, 2] y) { y = Sum (a, b, c) }")
    files = saved_inputs({"a": normal(3, 2), "b": normal(3, 1), "c": normal()}, tmp_path)
    turned = ",".join(reversed(files.split(",")))
    ways = [
        ("-s", "3,2:3,1:1"),
        ("-d", turned, "-i", "c,b,a"),
        ("-d", f"{files},{files}", "--dump-dir", tmp_path / "dump"),
        ("-d", tmp_path / "dump"),
    ]
    for flags in ways:
        result = cli("run", "-m", path, *flags, "-w", tmp_path / "y.npy", "-I", 1)
        assert result.status == 0, result.err
        assert np.load(tmp_path / "y.npy").shape == (3, 2)
        (tmp_path / "y.npy").unlink()


def test_shapes_that_are_missing_or_do_not_fit(cli, path, tmp_path):
    assert "input 'x' leaves its shape open, [N, 3, 12, 12]" in refusal(small_convnet(path))
    result = cli("run", "-m", path, "-d", saved_inputs({"x": normal(1, 12, 12, 3)}, tmp_path))
    assert result.status == 2
    assert "must have shape [N, 3, 12, 12], got [1, 12, 12, 3]" in result.err


UNSUPPORTED = """(float[2, 2] x) => (float[2, 2] y, double[2, 2] e) {
    a = Det (x)  b = custom.Enigma (x)  ["wide"] e = Cast <to = 11> (x)  y = custom.Mystery (x)
}"""


def test_all_that_nothing_can_run_is_listed_at_once(path):
    assert refusal(saved(path, UNSUPPORTED)).partition("unsupported operators: ")[2] == (
        "custom.Enigma, Cast (node 'wide': the type float64 is not supported), custom.Mystery"
    )


@pytest.mark.parametrize(
    ("declared", "word"), [("string[2]", "string"), ("seq(float)", "sequence")]
)
def test_inputs_of_other_types_are_refused_by_name(path, declared, word):
    saved(path, f"({declared} x) => ({declared} y) {{ y = Identity (x) }}")
    assert refusal(path).endswith(f"input 'x': the type {word} is not supported")


def test_an_attribute_is_never_passed_over(path):
    graph = "(float[2] x) => (float[2] y) { y = com.microsoft.Gelu <fast = 1> (x) }"
    assert "its attribute fast is not supported" in refusal(saved(path, graph))


def test_stand_ins_get_shapes_and_are_dumped_by_onnxruntime(path):
    graph = """(float[2, 3, 3] x) => (float[2] y, int64[3, M] z) {
        ["det"] a = Det (x)  ["neg"] y = Neg (a)  ["find"] b = NonZero (x)  ["after"] z = Abs (b)
    }"""
    network, x = armdebug.load_network(saved(path, graph), parse_unsupported=True), normal(2, 3, 3)
    kinds = [layer.operator.name for layer in network.layers]
    assert kinds == ["Input", "Borrowed", "Neg", "StandIn", "StandIn"]
    records = []
    OnnxRuntimeRunner(network, debug=records.append).run([x])
    assert [record.shape for record in records] == [(2, 3, 3), (2,), (2,), (3, 18), (3, 18)]
    np.testing.assert_allclose(records[2].data, -np.linalg.det(x), rtol=1e-5)


def test_check_goes_on_past_types_that_we_lack(cli, path, tmp_path):
    graph = """(float[N, 3] x) => (float[N, 3] y) {
        a = Cast <to = 11> (x)  b = Mul (a, a)  c = Cast <to = 1> (b)  ["last"] y = Sigmoid (c)
    }"""
    flags = "-d", saved_inputs({"x": normal(2, 3)}, tmp_path), "--dump-dir", tmp_path / "dump"
    assert cli("run", "-m", saved(path, graph), "-T", "onnxruntime", *flags).status == 0
    assert [record.name for record in armdebug.load(tmp_path / "dump")] == ["x", "Cast:2", "last"]
    report = armdebug.check(path, tmp_path / "dump")
    assert report.exit_status() == 0
    assert report.layers[-1].status in ("identical", "rounding")
    assert cli("ls", tmp_path / "dump", "-m", path).status == 0


def test_onnxruntimes_refusal_is_one_line(cli, path):
    saved(path, "(float[2] x) => (float[2] y) { y = custom.Mystery (x) }")
    result = cli("run", "-m", path, "-T", "onnxruntime")
    assert result.status == 2
    assert "ONNX Runtime cannot run it" in result.err.splitlines()[-1]


def test_each_node_can_be_cut_out_and_run(path, tmp_path):
    network, records = armdebug.load_network(small_convnet(path), shapes=[(2, 3, 12, 12)]), []
    OnnxRuntimeRunner(network, debug=records.append).run([normal(2, 3, 12, 12)])
    slots = [layer.outputs[0] for layer in network.layers]
    tensors = {slot: record.data for slot, record in zip(slots, records, strict=True)}
    for layer in filter(lambda layer: layer.node, network.layers):
        content, inputs = excerpt(network, [layer.node], layer.outputs[0])
        onnx.checker.check_model(content, full_check=True)
        (output,) = onnxruntime_outputs(content, {s.tensor[1]: tensors[s] for s in inputs})
        np.testing.assert_array_equal(output, tensors[layer.outputs[0]])


def test_constants_may_be_sparse_or_of_other_types(path):
    model = parsed(
        "(float[2, 2] x) => (float[2, 2] y) { k = Cast <to = 1> (wide)  y = Sum (x, k, few) }",
        wide=np.float64(0.5),
    )
    parts = np.float32([7]), np.int64([[1, 0]])
    values, places = (onnx.numpy_helper.from_array(part, "few") for part in parts)
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, places, [2, 2]))
    onnx.save(model, path)
    outputs = armdebug.Runtime(armdebug.load_network(path)).run([np.zeros((2, 2), np.float32)])
    assert outputs["y"].tolist() == [[0.5, 0.5], [7.5, 0.5]]


def test_huge_computed_constants_are_refused_before_they_are_made(path):
    graph = "(float[1] x) => (float[N] y) { a = ConstantOfShape (size)  y = Add (a, x) }"
    assert "limit of 4 GiB" in refusal(saved(path, graph, size=[2 * 10**9]))


def test_without_the_extra_one_line_says_how_to_get_it(path):
    program = "import sys; sys.modules['onnx'] = None; from armdebug.cli import script; script()"
    command = [sys.executable, "-c", program, "run", "-m", small_convnet(path)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert line.endswith("pip install onnx onnxruntime")
