"""Real float models, photographs to feed them, and the real quantizers.

`ai-edge-quantizer` pins another LiteRT than the tests use, so it needs an environment of its own.
The photographs are those that scikit-image ships.
"""

import contextlib
import io
import logging
import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime import quantization
from PIL import Image

import armdebug

_PHOTOGRAPHS = "astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg"
#: For each model, its pictures' size and what their pixels are divided by.
MODELS = {"pretrainedResnet": (32, 1), "vww_96_float": (96, 255)}


def photographs():
    folder = Path(find_spec("skimage").submodule_search_locations[0], "data")
    return [Image.open(folder / name).convert("RGB") for name in _PHOTOGRAPHS]


def crops(count, size, seed=0):
    """Seeded square parts of the photographs, as [count, size, size, 3] pixels."""
    wholes = photographs()
    rng, parts = np.random.default_rng(seed), []
    for number in range(count):
        photograph = wholes[number % len(wholes)]
        side = int(min(photograph.size) * rng.uniform(0.4, 1))
        left, top = (int(rng.integers(0, extent - side + 1)) for extent in photograph.size)
        box = left, top, left + side, top + side
        parts.append(photograph.resize((size, size), Image.Resampling.BILINEAR, box))
    return np.array(parts)


def samples(name, suffix, count, seed=0):
    """[count, 1, ...] inputs for one of `MODELS`, in the layout of its format."""
    size, divisor = MODELS[name]
    pixels = crops(count, size, seed)[:, None].astype(np.float32) / divisor
    return np.ascontiguousarray(pixels.transpose(0, 1, 4, 2, 3)) if suffix == ".onnx" else pixels


def as_onnx(source, path):
    """A trained TFLite classifier, with its weights, as an ONNX model."""
    network = armdebug.load_network(source)
    nodes, weights = [], []
    for layer in (layer for layer in network.layers if layer.inputs):
        kind, attributes, order = _onnx_operator(layer)
        inputs = [slot.layer.name for slot in layer.inputs]
        for slot in (slot for slot in layer.inputs if slot.layer.is_constant):
            values = slot.layer.values()
            values = values.transpose(order) if values.ndim == 4 else values
            weights.append(numpy_helper.from_array(values, slot.layer.name))
        nodes.append(helper.make_node(kind, inputs, [layer.name], layer.name, **attributes))
    ((name, first),), (last,) = network.inputs.items(), network.outputs.values()
    batch, height, width, channels = first.info.shape
    x = helper.make_tensor_value_info(name, 1, (batch, channels, height, width))
    y = helper.make_tensor_value_info(last.layer.name, 1, last.info.shape)
    graph = helper.make_graph(nodes, source.stem, [x], [y], weights)
    imports = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=imports, ir_version=9), path)
    return path


def _onnx_operator(layer):
    """Its name, its attributes, and the order of its weights' axes."""
    name, d = layer.operator.name, layer.descriptor
    if name.endswith("Convolution2d"):
        attributes = {"strides": d.stride, "pads": np.transpose(d.padding).ravel().tolist()}
        if name.startswith("Depthwise"):
            return "Conv", {**attributes, "group": layer.inputs[0].info.shape[3]}, (3, 0, 1, 2)
        return "Conv", attributes, (0, 3, 1, 2)
    if name == "FullyConnected":
        return "Gemm", {"transB": 1}, None
    plain = {"Activation": "Relu", "Addition": "Add", "Pooling2d": "GlobalAveragePool"}
    return (plain | {"Reshape": "Flatten", "Softmax": "Softmax"})[name], {}, None


class Reader(quantization.CalibrationDataReader):
    def __init__(self, model, data):
        (name,) = armdebug.load_network(model).inputs
        self._samples = ({name: x} for x in data)

    def get_next(self):
        return next(self._samples, None)


def quantize_onnx(source, path, data, form="QDQ", ranges=None, mended=None, **options):
    """`ranges` are those of some tensors. The weights of the node `mended` go by channel."""
    logging.getLogger().setLevel(logging.ERROR)
    overrides = {
        tensor: [{"rmin": np.float32(low), "rmax": np.float32(high)}]
        for tensor, (low, high) in (ranges or {}).items()
    }
    for node in onnx.load(source).graph.node:
        if node.name == mended:
            overrides[node.input[1]] = [{"axis": 0, "symmetric": True}]
    options = {"per_channel": True, "quant_format": quantization.QuantFormat[form], **options}
    extra = {"TensorQuantOverrides": overrides}
    quantization.quantize_static(source, path, Reader(source, data), extra_options=extra, **options)
    return path


def signature_data(source, data):
    """The data as `ai-edge-quantizer` takes it."""
    from ai_edge_litert.interpreter import Interpreter

    ((key, signature),) = Interpreter(str(source)).get_signature_list().items()
    return {key: [{signature["inputs"][0]: x} for x in data]}


def with_signature(source, path):
    """`ai-edge-quantizer` runs a model by its signature, which old converters did not write."""
    from ai_edge_litert import schema_py_generated as schema

    from armdebug.formats.tflite.writing import packed

    model = schema.ModelT.InitFromPackedBuf(Path(source).read_bytes(), 0)
    signature, graph = schema.SignatureDefT(), model.subgraphs[0]
    signature.signatureKey = "serving_default"
    signature.inputs, signature.outputs = [schema.TensorMapT()], [schema.TensorMapT()]
    signature.inputs[0].name, signature.inputs[0].tensorIndex = "x", graph.inputs[0]
    signature.outputs[0].name, signature.outputs[0].tensorIndex = "y", graph.outputs[0]
    model.signatureDefs = [signature]
    path.write_bytes(packed(model))
    return path


def quantize_tflite(source, path, data, recipe=None, ranges=None, per_channel=True, mended=None):
    """By default, to int8. `ranges` and `mended` are as for `quantize_onnx`."""
    from ai_edge_quantizer import quantizer
    from ai_edge_quantizer import recipe as recipes

    usual = recipes.static_wi8_ai8()
    if not per_channel:
        usual[0]["op_config"]["weight_tensor_config"]["granularity"] = "TENSORWISE"
    for layer in armdebug.load_network(source).layers:
        if layer.name in (mended, f"{mended}:RELU") and (tensor := layer.outputs[0].tensor):
            usual.append(recipes.static_wi8_ai8()[0] | {"regex": f"^{re.escape(tensor[1])};$"})
    tool = quantizer.Quantizer(str(source), recipe or usual)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        calibration = tool.calibrate(signature_data(source, data), num_threads=1)
        for tensor, (low, high) in (ranges or {}).items():
            like = calibration[tensor]["min"]
            calibration[tensor] = {"min": np.full_like(like, low), "max": np.full_like(like, high)}
        result = tool.quantize(calibration, enable_progress_report=False)
    path.write_bytes(result.quantized_model)
    return path
