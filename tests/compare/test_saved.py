"""Tensors as people save them. Each comes from LiteRT or ONNX Runtime, by their own interfaces."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import armdebug
from armdebug.formats.tflite.builder import ModelBuilder
from tests.onnx_import import models
from tests.support.oracles import random_inputs
from tests.support.tflite import edited, small_convnet, without_bias


def name_as_tensorflow_does(_, graph):
    for index, tensor in enumerate(graph.tensors):
        tensor.name = f"model/block {index};model/Relu:0"


def litert_tensors(model, inputs):
    """The details and the values of each tensor that is no constant."""
    interpreter = Interpreter(
        str(model),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    graph = schema.ModelT.InitFromPackedBuf(model.read_bytes()).subgraphs[0]
    for index, values in zip(graph.inputs, inputs, strict=True):
        interpreter.set_tensor(index, values)
    interpreter.invoke()
    details = {each["index"]: each for each in interpreter.get_tensor_details()}
    indices = [*graph.inputs, *(i for operator in graph.operators for i in operator.outputs)]
    return [(details[index], interpreter.get_tensor(index)) for index in indices]


@pytest.fixture(scope="module", params=["float32", "int8"])
def runs(request, tmp_path_factory):
    """A model, its inputs, and LiteRT's tensors with and without the second layer's bias."""
    folder = tmp_path_factory.mktemp("saved")
    named = edited(small_convnet(folder / "m.tflite", request.param), name_as_tensorflow_does)
    model = named.rename(folder / "named.tflite")
    inputs = random_inputs(armdebug.load_network(model))
    healthy = litert_tensors(model, inputs)
    return model, inputs, healthy, litert_tensors(edited(model, without_bias(1)), inputs)


def real(details, values):
    scale, offset = details["quantization"]
    return np.float32((values.astype(float) - offset) * scale) if scale else values


def nchw(_, values):
    return values.transpose(0, 3, 1, 2) if values.ndim == 4 else values


KEYS = {
    "safe name": (lambda x: re.sub(r"\W", "_", x["name"]), "made safe"),
    "numbered name": (lambda x: f"{x['index'] + 50:03}_{x['name'].replace('/', '.')}", "made safe"),
    "folders": (lambda x: x["name"], None),
    "index": (lambda x: f"tensor_{x['index']}", "indices of the model's tensors"),
    "bare index": (lambda x: str(x["index"]), "indices of the model's tensors"),
}
WRITERS = {
    ".npy": np.save,
    ".bin": lambda path, values: np.ascontiguousarray(values).tofile(path),
    ".txt": lambda path, values: np.savetxt(path, values.ravel(), "%g"),
}


def save(folder, tensors, key="index", suffix=".npy", change=lambda _, values: values):
    for details, values in tensors:
        path = folder / (KEYS[key][0](details) + suffix)
        path.parent.mkdir(parents=True, exist_ok=True)
        WRITERS[suffix](path, change(details, values))
    return folder


def assert_judged(runs, tmp_path, said, **form):
    model, _, healthy, faulty = runs
    report = armdebug.check(model, save(tmp_path / "healthy", healthy, **form))
    assert report.passed, report
    assert said is None or any(said in note for note in report.warnings)
    report = armdebug.check(model, save(tmp_path / "faulty", faulty, **form))
    assert [(x.name, "bias" in x.cause) for x in report.faults] == [("DepthwiseConv2D:0:1", True)]


@pytest.mark.parametrize("key", KEYS)
def test_keys(runs, tmp_path, key):
    assert_judged(runs, tmp_path, KEYS[key][1], key=key)


@pytest.mark.parametrize("suffix", WRITERS)
def test_real_values_and_the_other_layout(runs, tmp_path, suffix):
    is_quantized = runs[1][0].dtype == np.int8
    said = "as real values" if is_quantized else None
    assert_judged(runs, tmp_path / "real", said, suffix=suffix, change=real)
    assert_judged(runs, tmp_path / "nchw", "NCHW where", suffix=suffix, change=nchw)
    assert_judged(runs, tmp_path / "stored", None, suffix=suffix)


def test_one_tensor_in_the_other_layout_is_a_fault(runs):
    model, _, healthy, _ = runs
    arrays = {details["name"]: values for details, values in healthy}
    arrays[healthy[2][0]["name"]] = nchw(*healthy[2])
    assert armdebug.check(model, arrays).culprit.name == "DepthwiseConv2D:0:1"


def test_nhwc_for_an_onnx_model(tmp_path):
    path = models.small_convnet(tmp_path / "m.onnx")
    model = onnx.load(path)
    known = {output.name for output in model.graph.output}
    inner = [name for node in model.graph.node for name in node.output if name not in known]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    arrays = dict(
        zip(
            [x.name for x in session.get_inputs()],
            [models.normal(1, 3, 12, 12)],
            strict=True,
        )
    )
    arrays |= zip([x.name for x in session.get_outputs()], session.run(None, arrays), strict=True)
    moved = {name: x.transpose(0, 2, 3, 1) if x.ndim == 4 else x for name, x in arrays.items()}
    report = armdebug.check(path, moved)
    assert (report.passed, "NHWC where" in report.warnings[0]) == (True, True)


@pytest.mark.parametrize("suffix", WRITERS)
def test_the_first_values_alone_are_refused_as_that(runs, tmp_path, suffix, cli):
    model, _, healthy, _ = runs
    folder = save(tmp_path, healthy, "folders", suffix, lambda _, values: values.ravel()[:10])
    result = cli("check", "-m", model, folder)
    assert (result.status, "only the first" in result.err, result.err.count("\n")) == (2, True, 1)


@pytest.fixture
def two_outputs(tmp_path):
    m, scaling = ModelBuilder(), (0.25, 3)
    x = m.input((1, 6), "int8", scaling, name="x")
    outputs = [
        m.operator(kind, [x, x], [m.tensor((1, 6), "int8", scaling, name=name)])
        for kind, name in (("ADD", "a/b"), ("MAXIMUM", "a:b"))
    ]
    inputs = [np.int8([[-20, -3, 0, 9, 30, 50]])]
    model = m.save(tmp_path / "m.tflite", outputs)
    return model, inputs, litert_tensors(model, inputs)[1:]


@pytest.mark.parametrize("change", [real, lambda _, values: values])
@pytest.mark.parametrize("inferences", [1, 4])
def test_all_outputs_in_one_file(two_outputs, tmp_path, change, inferences):
    model, inputs, outputs = two_outputs
    path = tmp_path / "out.bin"
    path.write_bytes(b"".join(change(*output).tobytes() for output in outputs) * inferences)
    report = armdebug.check(model, path, inputs)
    assert (report.verdict, report.compared) == ("identical", 2 * inferences)
    path.write_bytes(b"".join(change(*output).tobytes() for output in outputs[::-1]))
    assert armdebug.check(model, path, inputs).verdict == "different"
    path.write_bytes(bytes(7))
    with pytest.raises(armdebug.Error, match=r"out\.bin: it has 7 bytes, but .* take 12"):
        armdebug.check(model, path, inputs)


def test_two_readings_are_refused(two_outputs):
    model, inputs, outputs = two_outputs
    (_, first), (_, second) = outputs
    with pytest.raises(armdebug.Error, match="'a_b' could be 'a/b' or 'a:b'"):
        armdebug.check(model, {"a_b": first}, inputs)
    with pytest.raises(armdebug.Error, match="indices or the outputs' positions"):
        armdebug.check(model, {0: first, 1: second}, inputs)
    with pytest.raises(armdebug.Error, match="stored integers or real values"):
        armdebug.check(model, {"a/b": np.ones((1, 6), "f"), "a:b": np.ones((1, 6), "f")}, inputs)
    assert armdebug.check(model, {"output_0": first, "output_1": second}, inputs).passed


def test_an_app_s_outputs_of_an_instrumented_model(runs, tmp_path):
    model, inputs, *_ = runs
    armdebug.instrument(edited(model, without_bias(1)), tmp_path / "tapped.tflite")
    interpreter = Interpreter(str(tmp_path / "tapped.tflite"))
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], inputs[0])
    interpreter.invoke()
    arrays = (interpreter.get_tensor(x["index"]) for x in interpreter.get_output_details())
    (tmp_path / "out.bin").write_bytes(b"".join(array.tobytes() for array in arrays))
    assert armdebug.check(model, tmp_path / "out.bin", inputs).culprit.name == "DepthwiseConv2D:0:1"


def test_ls_gives_raw_files_their_types(runs, tmp_path, cli):
    model, inputs, healthy, _ = runs
    result = cli("ls", save(tmp_path, healthy, suffix=".bin"), "-m", model)
    assert (result.status, result.out.count(str(inputs[0].dtype))) == (0, len(healthy))
