"""Spoiling one layer of a quantized model's file, as a bad calibration or a bad converter would.

Each function gives how the name of the spoiled layer ends. Tensors that must share a scale keep
sharing it, and the next layers' biases are rescaled, so that nothing but that layer is wrong.
"""

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from onnx import numpy_helper

from armdebug.formats.tflite.writing import packed

KINDS = "range", "zero point", "channel"
_OPERATORS = schema.BuiltinOperator
_WEIGHTED = _OPERATORS.CONV_2D, _OPERATORS.DEPTHWISE_CONV_2D, _OPERATORS.FULLY_CONNECTED
_SHARING = _OPERATORS.AVERAGE_POOL_2D, _OPERATORS.RESHAPE


def _new_scale_and_offset(kind, rng, offset, dtype):
    """A factor on the scale, and the zero point."""
    if kind == "range":
        return float(np.exp(rng.choice([-1, 1]) * rng.uniform(np.log(2), np.log(30)))), offset
    limits = np.iinfo(dtype)
    return 1.0, int(rng.integers(limits.min, limits.max + 1))


def _spoil_channel(weights, axis, rng):
    """One channel is zeroed, negated, amplified or cut to two bits."""
    spoiled = np.moveaxis(weights.astype(np.int32), axis, 0)
    channel = rng.choice(np.flatnonzero(spoiled.reshape(len(spoiled), -1).any(axis=1)))
    values = spoiled[channel]
    spoiled[channel] = [0 * values, -values, 4 * values, values // 64 * 64][rng.integers(4)]
    return np.moveaxis(spoiled, 0, axis).clip(-127, 127).astype(np.int8)


def spoil_tflite(source, path, kind, rng):
    model = schema.ModelT.InitFromPackedBuf(source.read_bytes(), 0)
    graph = model.subgraphs[0]
    codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in model.operatorCodes]
    kinds = [codes[operator.opcodeIndex] for operator in graph.operators]
    wanted = _WEIGHTED if kind == "channel" else (*_WEIGHTED, _OPERATORS.ADD)
    index = rng.choice([n for n, each in enumerate(kinds) if each in wanted])
    operator = graph.operators[index]
    if kind == "channel":
        tensor = graph.tensors[operator.inputs[1]]
        weights = model.buffers[tensor.buffer].data.view(np.int8).reshape(tensor.shape)
        axis = 3 if kinds[index] == _OPERATORS.DEPTHWISE_CONV_2D else 0
        model.buffers[tensor.buffer].data = (
            _spoil_channel(weights, axis, rng).ravel().view(np.uint8)
        )
    else:
        old = graph.tensors[operator.outputs[0]].quantization
        factor, offset = _new_scale_and_offset(kind, rng, old.zeroPoint[0], np.int8)
        changed = {operator.outputs[0]}
        for reader, each in zip(graph.operators, kinds, strict=True):
            if reader.inputs[0] in changed and each in _SHARING:
                changed.add(reader.outputs[0])
            elif reader.inputs[0] in changed and each in _WEIGHTED:
                bias = graph.tensors[reader.inputs[2]]
                bias.quantization.scale = bias.quantization.scale * factor
                steps = model.buffers[bias.buffer].data.view(np.int32)
                model.buffers[bias.buffer].data = _rescaled(steps, factor).view(np.uint8)
        for tensor in changed:
            new = graph.tensors[tensor].quantization
            new.scale, new.zeroPoint = new.scale * factor, np.array([offset])
    path.write_bytes(packed(model))
    return f":0:{index}"


def _rescaled(steps, factor):
    return np.rint(steps / factor).clip(-(2**31), 2**31 - 1).astype(np.int32)


def spoil_onnx(source, path, kind, rng):
    """In either form."""
    model = onnx.load(source)
    nodes, constants = model.graph.node, {each.name: each for each in model.graph.initializer}
    writers = {output: node for node in nodes for output in node.output}
    readers = {node.input[0]: node for node in nodes}

    def change(name, function):
        values = numpy_helper.to_array(constants[name])
        constants[name].CopyFrom(
            numpy_helper.from_array(np.asarray(function(values), values.dtype), name)
        )

    wanted = ["Conv", "Gemm", "QLinearConv", "QGemm"]
    wanted += [] if kind == "channel" else ["Add", "QLinearAdd"]
    node = nodes[rng.choice([n for n, node in enumerate(nodes) if node.op_type in wanted])]
    is_fused = node.op_type.startswith("Q")
    if kind == "channel":
        weights = node.input[3] if is_fused else writers[node.input[1]].input[0]
        change(weights, lambda values: _spoil_channel(values, 0, rng))
    else:
        start = 7 if node.op_type == "QGemm" else 6
        scale, zero = (
            node.input[start : start + 2] if is_fused else readers[node.output[0]].input[1:]
        )
        old = numpy_helper.to_array(constants[zero])
        factor, offset = _new_scale_and_offset(kind, rng, old, old.dtype)
        change(scale, lambda value: value * factor)
        change(zero, lambda _: offset)
        for reader in nodes:
            if reader.op_type in ("QLinearConv", "QGemm") and reader.input[1] == scale:
                bias = reader.input[6 if reader.op_type == "QGemm" else 8]
                change(bias, lambda steps: _rescaled(steps, factor))
    onnx.save(model, path)
    return node.name
