"""The ONNX models of the tests: written as text, shipped in the `onnx` package, or downloaded."""

import math
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper, parser
from onnxruntime import quantization

from armdebug.formats.onnx.writing import type_proto
from tests.support import need

SHIPPED = Path(onnx.__file__).parent / "backend/test/data/light"
IMAGE_MODELS = ("resnet50", "densenet121", "inception_v1", "inception_v2", "shufflenet")
TEXT_MODELS = ("model", "model_quantized")


def parsed(graph, opset=17, **constants):
    """A model from the text of its graph, after the graph's name."""
    imports = f'"" : {opset}, "com.microsoft" : 1, "custom" : 1'
    model = parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> test {graph}")
    for name, values in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
    return model


def saved(path, graph, opset=17, **constants):
    onnx.save(parsed(graph, opset, **constants), path)
    return path


def one_node(path, kind, arrays, outputs, domain="com.microsoft", **attributes):
    """A model and its inputs, which are the first array and any others of int32 or int64.

    `outputs` is their count, or says for each whether it is wanted.
    """
    wanted = [True] * outputs if isinstance(outputs, int) else outputs
    names = ["" if x is None else f"x{n}" for n, x in enumerate(arrays)]
    given = {name: x for name, x in zip(names, arrays, strict=True) if name}
    inputs = {
        name: np.array(x, order="C")
        for name, x in given.items()
        if x.dtype.kind == "i" or (name == "x0" and x.dtype.kind == "f")
    }
    results = [f"y{n}" if is_wanted else "" for n, is_wanted in enumerate(wanted)]
    graph = helper.make_graph(
        [helper.make_node(kind, names, results, "node", domain=domain, **attributes)],
        "test",
        [helper.make_value_info(name, type_proto(x)) for name, x in inputs.items()],
        [onnx.ValueInfoProto(name=name) for name in results if name],
        [numpy_helper.from_array(x, name) for name, x in given.items() if name not in inputs],
    )
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path, inputs


def normal(*shape, seed=0, scale=1.0):
    return np.asarray(np.random.default_rng([seed, *shape]).normal(0, scale, shape), np.float32)


def onnxruntime_outputs(path, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options).run(None, inputs)


def small_convnet(path, dilation=2, bias=True):
    """Takes `x`, float32 [N, 3, 12, 12]. Its arguments are the ways to plant a fault."""
    pads = [dilation] * 4
    graph = f"""(float[N, 3, 12, 12] x) => (float[N, 5] y) {{
        ["stem"] a = Conv <pads = [1, 1, 1, 1]> (x, w1, b1)
        ["stem/relu"] b = Relu (a)
        ["depthwise"] c = Conv <group = 8, dilations = {[dilation] * 2}, pads = {pads}> (b, w2)
        ["pointwise"] d = Conv (c, w3 {", b3" * bias})
        ["sum"] e = Add (b, d)
        ["pool"] f = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (e)
        ["gate"] g = Sigmoid (f)
        ["gated"] h = Mul (f, g)
        ["join"] i = Concat <axis = 1> (f, h)
        ["mean"] j = GlobalAveragePool (i)
        ["flat"] k = Flatten (j)
        ["dense"] l = Gemm <transB = 1> (k, w4, b4)
        ["softmax"] y = Softmax (l)
    }}"""
    shapes = {"w1": (8, 3, 3, 3), "w2": (8, 1, 3, 3), "w3": (8, 8, 1, 1), "w4": (5, 16)}
    shapes |= {"b1": (8,), "b3": (8,), "b4": (5,)}
    weights = {name: normal(*shape, scale=0.3) for name, shape in shapes.items()}
    return saved(path, graph, **weights)


class _Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self._samples = ({"x": normal(2, 3, 12, 12, seed=seed)} for seed in range(4))

    def get_next(self):
        return next(self._samples, None)


def quantized_convnet(folder, form):
    """As ONNX Runtime's quantizer writes it. Weights of 7 bits cannot saturate its AVX2 sums."""
    source, path = small_convnet(folder / "float.onnx"), folder / f"{form}.onnx"
    if form == "dynamic":
        quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType.QUInt8)
    else:
        quantization.quantize_static(
            source,
            path,
            _Samples(),
            quant_format=quantization.QuantFormat[form],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,
        )
    return path


def image_model(name, folder):
    """A shipped graph, with seeded weights in place of its constant ones, and an input for it."""
    model, rng = onnx.load(SHIPPED / f"light_{name}.onnx"), np.random.default_rng(0)
    graph, given = model.graph, {tensor.name: tensor for tensor in model.graph.initializer}
    factors = {n.input[k] for n in graph.node if n.op_type == "BatchNormalization" for k in (1, 4)}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape, (output,) = tuple(numpy_helper.to_array(given[node.input[0]])), node.output
        if len(shape) > 1:
            values = rng.standard_normal(shape, np.float32) / math.sqrt(math.prod(shape[1:]))
        else:
            values = rng.uniform(*((0.7, 1.3) if output in factors else (-0.5, 1)), shape)
        graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), output))
        graph.node.remove(node)
    model.ir_version = 4  # the first in which weights need not be inputs
    onnx.save(model, path := Path(folder, f"{name}.onnx"))
    (image,) = (value.name for value in graph.input if value.name not in given)
    return path, {image: normal(1, 3, 224, 224)}


def text_model(name, tokens=16):
    """all-MiniLM-L6-v2, and two sentences of seeded tokens, the second of them padded."""
    from huggingface_hub import hf_hub_download

    try:
        path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx"))
    except OSError:
        need(False, "Xenova/all-MiniLM-L6-v2")
    mask = np.arange(tokens) < np.array([[tokens], [tokens * 2 // 3]])
    words = np.random.default_rng(0).integers(1000, 30000, mask.shape) * mask
    inputs = {"input_ids": words, "attention_mask": mask, "token_type_ids": 0 * words}
    return path, {name: values.astype(np.int64) for name, values in inputs.items()}


def saved_inputs(inputs, folder):
    """The value of `-d`."""
    paths = [Path(folder, f"input{number}.npy") for number in range(len(inputs))]
    for path, values in zip(paths, inputs.values(), strict=True):
        np.save(path, values)
    return ",".join(map(str, paths))
