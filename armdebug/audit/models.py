"""One-operator TFLite models of the layers with state, and of DetectionPostProcess.

A `kind` is "float", "hybrid" (int8 weights in a float layer) or "quantized".
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from numpy.random import Generator

from armdebug.formats.tflite.builder import ModelBuilder, Scaling
from workloads.tensor import Shape

ACTIVATIONS = schema.ActivationFunctionType
INPUT, OUTPUT, CELL, HIDDEN = (1 / 64, -3), (1 / 128, 5), (2**-11, 0), (1 / 128, 0)


class Recurrent(ModelBuilder):
    def __init__(self, rng: Generator, kind: str):
        super().__init__()
        self.rng, self.kind = rng, kind

    def real(self, shape: Shape, q: Scaling, dtype: str = "int8") -> tuple[Any, ...]:
        """The arguments for a tensor that is quantized if the layer is."""
        return (shape, dtype, q) if self.kind == "quantized" else (shape,)

    def variable(self, *arguments: Any) -> int:
        index = self.tensor(*arguments)
        self.graph.tensors[index].isVariable = True
        return index

    def weights(self, shape: Shape, dtype: str = "int8") -> tuple[int, Any]:
        """A constant, and its scale."""
        size = self.rng.uniform(0.8, 1.6) / np.sqrt(shape[-1] if shape[1:] else 2)
        values = self.rng.uniform(-size, size, shape)
        if self.kind == "float":
            return self.constant(np.array(values, np.float32)), None
        dtype = dtype if self.kind == "quantized" else "int8"
        scale = size / np.iinfo(dtype).max
        return self.constant(np.rint(values / scale).astype(dtype), (scale, 0)), scale

    def bias(self, count: int, *scales: float) -> int:
        values = self.rng.uniform(-0.5, 0.5, count)
        if self.kind != "quantized":
            return self.constant(np.array(values, np.float32))
        return self.constant(np.array(values / np.prod(scales), np.int32), (np.prod(scales), 0))


def lstm(
    rng: Generator,
    kind: str,
    shape: Shape,
    units: int,
    features: Sequence[str] = (),
    **options: Any,
) -> Recurrent:
    """LSTM for an input of 2 axes. `features` are among cifg, peephole, projection and norm."""
    m, inputs = Recurrent(rng, kind), [-1] * 24
    batch = shape[1] if options.get("timeMajor") else shape[0]
    # LiteRT's quantized peephole runs over the output's width where it means the cells'.
    misread = kind == "quantized" and "peephole" in features
    width = units + 3 if "projection" in features and not misread else units
    inputs[0] = m.input(*m.real(shape, INPUT))
    for gate in range("cifg" in features, 4):
        inputs[1 + gate], scale = m.weights((units, shape[-1]))
        inputs[5 + gate], _ = m.weights((units, width))
        if "peephole" in features and gate != 2:
            inputs[9 + min(gate, 2)], _ = m.weights((units,), "int16")
        scales = scale, INPUT[0]
        if "norm" in features:
            norm = m.weights((units,), "int16") if kind == "quantized" else (m.bias(units), None)
            inputs[20 + gate], scales = norm[0], (norm[1], 2**-10)
        inputs[12 + gate] = m.bias(units, *scales)
    if "projection" in features:
        inputs[16], scale = m.weights((width, units))
        inputs[17] = m.bias(width, scale, HIDDEN[0])
    inputs[18] = m.variable(*m.real((batch, width), OUTPUT))
    inputs[19] = m.variable(*m.real((batch, units), CELL, "int16"))
    output = m.tensor(*m.real((*shape[:-1], width), OUTPUT))
    names = ("LSTM", "LSTMOptions")
    if len(shape) == 3:
        names = ("UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTMOptions")
    options.setdefault("fusedActivationFunction", ACTIVATIONS.TANH)
    m.operator(names[0], inputs, [output], names[1], **options)
    if kind == "quantized":
        sums = [m.tensor((0,), "int16", (2**-12, 0)) for _ in range(4)]
        hidden = m.tensor((0,), "int8", HIDDEN if "projection" in features else OUTPUT)
        m.graph.operators[-1].intermediates = [*sums, hidden]
    return m


def basic_lstm(rng: Generator, kind: str, batch: int, depth: int, units: int) -> Recurrent:
    """The LSTM with one matrix, whose quantized form is uint8 with fixed scales."""
    m, state, cell = Recurrent(rng, kind), (1 / 128, 128), (2**-11, 0)
    matrix = rng.integers(0, 256, (4 * units, depth + units), np.uint8)
    weights = m.constant(
        *(
            (matrix, (0.01, 120))
            if kind == "quantized"
            else (np.array(matrix / 128 - 1, np.float32),)
        )
    )
    x = m.input(*m.real((batch, depth), state, "uint8"))
    states = [m.real((batch, units), state, "uint8"), m.real((batch, units), cell, "int16")]
    scratch = [
        m.real((batch, depth + units), state, "uint8"),
        m.real((batch, 4 * units), (2**-12, 0), "int16"),
    ]
    inputs = [
        x,
        m.variable(*states[0]),
        weights,
        m.bias(4 * units, 0.01, state[0]),
        m.variable(*states[1]),
    ]
    outputs = [m.tensor(*arguments) for arguments in states + scratch]
    options = {
        "kernelType": schema.LSTMKernelType.BASIC,
        "fusedActivationFunction": ACTIVATIONS.TANH,
    }
    m.operator("LSTM", inputs, outputs, "LSTMOptions", version=2, **options)
    return m


def rnn(rng: Generator, kind: str, shape: Shape, units: int, **options: Any) -> Recurrent:
    m = Recurrent(rng, kind)
    batch = shape[1] if options.get("timeMajor") else shape[0]
    weights = [m.weights((units, depth))[0] for depth in (shape[-1], units)]
    inputs = [m.input(shape), *weights, m.bias(units), m.variable((batch, units))]
    names = (
        ("UNIDIRECTIONAL_SEQUENCE_RNN", "SequenceRNNOptions")
        if shape[2:]
        else ("RNN", "RNNOptions")
    )
    m.operator(names[0], inputs, [m.tensor((*shape[:-1], units))], names[1], **options)
    return m


def svdf(rng: Generator, kind: str, shape: Shape, units: int, rank: int, memory: int) -> Recurrent:
    m, filters = Recurrent(rng, kind), units * rank
    (weights, _), (time_weights, scale) = (
        m.weights((filters, shape[1])),
        m.weights((filters, memory), "int16"),
    )
    state = m.variable(*m.real((shape[0], filters * memory), CELL, "int16"))
    inputs = [
        m.input(*m.real(shape, INPUT)),
        weights,
        time_weights,
        m.bias(units, scale, CELL[0]),
        state,
    ]
    output = m.tensor(*m.real((shape[0], units), (1 / 64, -100)))
    m.operator(
        "SVDF", inputs, [output], "SVDFOptions", rank=rank, fusedActivationFunction=ACTIVATIONS.RELU
    )
    return m


def detection(
    rng: Generator,
    kind: str,
    count: int,
    classes: int,
    background: int = 1,
    fields: int = 4,
    **options: Any,
) -> Recurrent:
    m = Recurrent(rng, kind)
    anchors = np.hstack([rng.uniform(0, 1, (count, 2)), rng.uniform(0.2, 0.6, (count, 2))])
    stored = (
        (np.array(anchors * 255, np.uint8), (1 / 255, 0))
        if kind == "quantized"
        else (np.array(anchors, np.float32),)
    )
    inputs = [
        m.input(*m.real((1, count, fields), (1 / 32, 120), "uint8")),
        m.input(*m.real((1, count, classes + background), (1 / 256, 0), "uint8")),
        m.constant(*stored),
    ]
    m.operator("TFLite_Detection_PostProcess", inputs, [m.tensor(()) for _ in range(4)])
    options = {
        "num_classes": classes,
        "max_detections": 10,
        "max_classes_per_detection": 1,
        "nms_score_threshold": 0.3,
        "nms_iou_threshold": 0.3,
        "y_scale": 10.0,
        "x_scale": 8.0,
        "h_scale": 5.0,
        "w_scale": 4.0,
        **options,
    }
    m.graph.operators[-1].customOptions = np.frombuffer(flexbuffers.Dumps(options), np.uint8)
    return m
