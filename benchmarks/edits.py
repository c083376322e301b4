"""Faults to plant in a model's file, so that a real runtime runs them.

An edit takes a layer's operator in the file and a random generator, and says whether it suited.
"""

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from onnx import helper, numpy_helper

from armdebug.formats.tflite.writing import packed

#: For each edit, the words that its diagnosis must hold, or None if no hypothesis covers it.
CAUSES = {
    "bias_zeroed": "bias",
    "bias_shifted": "offset|zero point",
    "dilated": "dilation",
    "activation_dropped": "activation",
    "first_scale": "one scale",
    "weights_zero_point": "zero point",
    "weights_scaled": "gain",
    "weights_jittered": None,
    "one_weight": None,
    "filter_zeroed": None,
    "softmax_beta": "beta|gain",
    "other_operator": "algorithm|in place of|activation",
}
_TYPES = {"UINT8": "u1", "INT8": "i1", "INT32": "i4", "FLOAT32": "f4", "FLOAT16": "f2"}
_DTYPES = {getattr(schema.TensorType, name): dtype for name, dtype in _TYPES.items()}
_OTHER_OPERATORS = {"Add": "Sub", "MaxPool": "AveragePool", "Sigmoid": "HardSigmoid"}


def edited(network, plan, rng):
    """The bytes of the network's file with each `(layer, edit)` made, or None if one cannot be."""
    content = network.model.path.read_bytes()
    if network.model.format == "onnx":
        model, edit, write = onnx.load_from_string(content), _edit_onnx, _serialized
    else:
        model, edit, write = schema.ModelT.InitFromPackedBuf(content), _edit_tflite, packed
    return write(model) if all(edit(model, layer, kind, rng) for layer, kind in plan) else None


def _serialized(model):
    return model.SerializeToString()


def _is_weighted(layer):
    return "weights" in layer.operator.input_names(2)


def _edit_weights(weights, kind, rng, channel, zero=0):
    """Change an array of weights in place. `channel` indexes those of the second output."""
    is_float = weights.dtype.kind == "f"
    if kind == "weights_scaled" and is_float:
        weights *= weights.dtype.type(1 + 10 ** rng.uniform(-2.5, -0.3))
    elif kind == "weights_jittered":
        weights[...] = np.where(rng.random(weights.shape) < 0.05, weights.flat[0], weights)
    elif kind == "one_weight":
        place = rng.integers(weights.size)
        step = np.abs(weights).max() / 8 if is_float else 1
        weights.flat[place] = float(weights.flat[place]) + (
            step if weights.flat[place] < 1 else -step
        )
    elif kind == "filter_zeroed" and weights[channel].size < weights.size:
        weights[channel] = zero
    else:
        return False
    return True


def _edit_tflite(model, layer, kind, rng):
    graph = model.subgraphs[0]
    operator = graph.operators[layer.node.index]
    options = operator.builtinOptions
    if kind == "softmax_beta" and layer.operator.name == "Softmax":
        options.beta *= rng.uniform(0.3, 0.95)
    elif kind == "activation_dropped" and getattr(options, "fusedActivationFunction", 0):
        options.fusedActivationFunction = 0
    elif kind == "dilated" and _is_weighted(layer) and getattr(options, "padding", 1) == 0:
        options.dilationHFactor = options.dilationWFactor = 2
    else:
        return _is_weighted(layer) and _edit_tflite_constants(model, operator, kind, rng)
    return True


def _edit_tflite_constants(model, operator, kind, rng):
    graph = model.subgraphs[0]
    source, *constants = (graph.tensors[index] for index in operator.inputs)
    buffers = [model.buffers[tensor.buffer] for tensor in constants]
    if len(constants) < 2 or min(operator.inputs) < 0 or any(b.data is None for b in buffers):
        return False
    for buffer in buffers:
        buffer.data = buffer.data.copy()
    weights, bias = (
        buffer.data.view(_DTYPES[tensor.type]).reshape(tensor.shape)
        for buffer, tensor in zip(buffers, constants, strict=True)
    )
    q, is_quantized = constants[0].quantization, bias.dtype.kind == "i"
    if kind == "bias_zeroed":
        bias[...] = 0
    elif kind == "bias_shifted" and is_quantized:  # as an output's zero point that is off
        step = graph.tensors[operator.outputs[0]].quantization.scale
        shift = rng.choice([-2, -1, 1, 3]) * step / (source.quantization.scale * q.scale)
        if np.abs(shift).max() > 2**24:
            return False
        bias += np.rint(shift).astype(np.int32)
    elif kind == "first_scale" and is_quantized and len(q.scale) > 1:
        for each in (q, constants[1].quantization):
            each.scale = np.full_like(each.scale, each.scale[0])
    elif kind == "weights_zero_point" and weights.dtype == np.uint8:
        q.zeroPoint = np.clip(q.zeroPoint + rng.integers(1, 6), 0, 255)
    else:
        channel = np.s_[..., 1:2] if len(weights) == 1 else np.s_[1:2]
        zero = 0 if weights.dtype.kind == "f" else q.zeroPoint[0]
        return _edit_weights(weights, kind, rng, channel, zero)
    return True


def _edit_onnx(model, layer, kind, rng):
    node = model.graph.node[layer.node.index]
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    if kind == "other_operator" and node.op_type in _OTHER_OPERATORS:
        node.op_type = _OTHER_OPERATORS[node.op_type]
    elif kind == "activation_dropped" and node.op_type == "Relu":
        node.op_type = "Identity"
    elif not (_is_weighted(layer) and node.input[1] in constants):
        return False
    elif kind == "bias_zeroed" and len(node.input) > 2:
        del node.input[2]
    elif kind == "dilated" and constants[node.input[1]].dims[2:] == [3, 3]:
        kept = [x for x in node.attribute if x.name not in ("dilations", "pads")]
        del node.attribute[:]
        changed = helper.make_attribute("dilations", [3, 3]), helper.make_attribute("pads", [3] * 4)
        node.attribute.extend([*kept, *changed])
    else:
        weights = numpy_helper.to_array(constants[node.input[1]]).copy()
        if not _edit_weights(weights, kind, rng, np.s_[1:2]):
            return False
        constants[node.input[1]].CopyFrom(numpy_helper.from_array(weights, node.input[1]))
    return True
