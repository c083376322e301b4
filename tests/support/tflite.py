"""Writing small `.tflite` models, with no help from the code under test."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
RELU, RELU6 = schema.ActivationFunctionType.RELU, schema.ActivationFunctionType.RELU6


class ModelBuilder:
    """Tensors are indices. `q` is `(scale, zero point)` or `(scales, zero points, axis)`."""

    def __init__(self):
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs, self.graph.outputs = [], []
        self.model = schema.ModelT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []

    def tensor(self, shape, dtype="float32", q=None, name=None):
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.graph.tensors)}" if name is None else name
        tensor.shape = [int(size) for size in shape]
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        if q:
            tensor.quantization = parameters = schema.QuantizationParametersT()
            parameters.scale = np.ravel(q[0]).tolist()
            parameters.zeroPoint = np.broadcast_to(q[1], len(parameters.scale)).tolist()
            parameters.quantizedDimension = q[2] if len(q) > 2 else 0
        tensor.buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, shape, dtype="float32", q=None, name=None):
        self.graph.inputs.append(self.tensor(shape, dtype, q, name))
        return self.graph.inputs[-1]

    def constant(self, values, q=None, name=None):
        index = self.tensor(values.shape, values.dtype, q, name)
        self.model.buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
        return index

    def operator(self, kind, inputs, outputs, options=None, version=1, **fields):
        """Add an operator and return its first output. A kind not in the schema is custom."""
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode, code.version = min(code.builtinCode, 127), version
        if code.builtinCode == schema.BuiltinOperator.CUSTOM:
            code.customCode = kind
        operator = schema.OperatorT()
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs, operator.outputs = list(inputs), list(outputs)
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = getattr(schema, f"{options}T")()
            for field, value in fields.items():
                assert hasattr(operator.builtinOptions, field), f"{options} has no {field}"
                setattr(operator.builtinOptions, field, value)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return outputs[0]

    def save(self, path, outputs=None):
        """Write the model, whose outputs default to those of the last operator."""
        self.graph.outputs = list(outputs or self.graph.operators[-1].outputs)
        path.write_bytes(packed(self.model))
        return path


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def edited(path, change):
    """A copy of the model, as a faulty device might run it."""
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    change(model, model.subgraphs[0])
    path.with_name("faulty.tflite").write_bytes(packed(model))
    return path.with_name("faulty.tflite")


def without_bias(index):
    def change(model, graph):
        bias = model.buffers[graph.tensors[graph.operators[index].inputs[2]].buffer]
        bias.data = np.zeros_like(bias.data)

    return change


def small_convnet(path, dtype="float32", seed=0):
    """Conv and ReLU, depthwise and ReLU6, Add, average pool, FullyConnected and Softmax."""
    rng = np.random.default_rng(seed)
    quantized = dtype != "float32"
    middle = 128 if dtype == "uint8" else 0
    m = ModelBuilder()

    def q(scale, offset=0):
        return (scale, middle + offset) if quantized else None

    def parameters(shape, channels, input_scale):
        if not quantized:
            weights, bias = rng.normal(0, 0.3, shape), rng.normal(0, 0.3, channels)
            return m.constant(np.float32(weights)), m.constant(np.float32(bias))
        weights = (rng.integers(-100, 101, shape) + middle).astype(dtype)
        bias = rng.integers(-3000, 3000, channels, dtype=np.int32)
        return m.constant(weights, q(0.005)), m.constant(bias, (input_scale * 0.005, 0))

    def layer(kind, inputs, shape, quantization, options, **fields):
        return m.operator(kind, inputs, [m.tensor(shape, dtype, quantization)], options, **fields)

    image, unit = (1, 8, 8, 8), {"strideH": 1, "strideW": 1}
    x = m.input((1, 8, 8, 3), dtype, q(0.01), name="image")
    inputs = [x, *parameters((8, 3, 3, 3), 8, 0.01)]
    a = layer(
        "CONV_2D",
        inputs,
        image,
        q(0.02, -128),
        "Conv2DOptions",
        fusedActivationFunction=RELU,
        **unit,
    )
    inputs = [a, *parameters((1, 3, 3, 8), 8, 0.02)]
    fields = {"fusedActivationFunction": RELU6, "depthMultiplier": 1, **unit}
    b = layer("DEPTHWISE_CONV_2D", inputs, image, q(0.02, -128), "DepthwiseConv2DOptions", **fields)
    y = layer("ADD", [a, b], image, q(0.03, -128), "AddOptions")
    fields = {"filterHeight": 4, "filterWidth": 4, "strideH": 4, "strideW": 4}
    y = layer("AVERAGE_POOL_2D", [y], (1, 2, 2, 8), q(0.03, -128), "Pool2DOptions", **fields)
    y = layer("RESHAPE", [y], (1, 32), q(0.03, -128), "ReshapeOptions", newShape=[1, 32])
    inputs = [y, *parameters((5, 32), 5, 0.03)]
    y = layer("FULLY_CONNECTED", inputs, (1, 5), q(0.05), "FullyConnectedOptions")
    layer("SOFTMAX", [y], (1, 5), q(1 / 256, -128), "SoftmaxOptions", beta=1.0)
    return m.save(path)
