"""Layers with state."""

from typing import Any

import numpy as np

from armdebug.audit import models
from armdebug.audit.drawing import Draw
from armdebug.audit.oracles import onnx_node
from armdebug.audit.recipes import Built, Direct, Options
from armdebug.audit.samples import Recipe, case
from armdebug.formats.sketch import Operand
from workloads.tensor import Array, Shape


def model_kind(draw: Draw) -> str:
    return "quantized" if draw.is_quantized else "float"


def _shape(draw: Draw, rank: int) -> Shape:
    batch, steps = (draw.size(3, 8), draw.size(4, 32)) if rank == 3 else (draw.size(3, 64), 1)
    return *(batch, steps)[: rank - 1], draw.size(9, 256)


# The oracle's quantized results are rounded too, so they may be a whole step from ours.
@case("UnidirectionalSequenceLstm", kinds="float32 qint8", roundings=2)
def sequence(draw: Draw) -> Recipe:
    return Built(models.lstm(draw.rng, model_kind(draw), _shape(draw, 3), draw.size(9, 256)))


@case("Lstm", kinds="float32")
@case("QLstm", roundings=2)
def step(draw: Draw) -> Recipe:
    features = draw.choice([], ["cifg", "peephole"])
    return Built(
        models.lstm(draw.rng, model_kind(draw), _shape(draw, 2), draw.size(9, 256), features)
    )


@case("QuantizedLstm", roundings=2)
def basic(draw: Draw) -> Recipe:
    batch, depth = _shape(draw, 2)
    model = models.basic_lstm(draw.rng, "quantized", batch, depth, draw.size(9, 256))
    return Built(model, model.graph.operators[0].outputs[:1])


@case("RNN", kinds="float32")
def rnn(draw: Draw) -> Recipe:
    options: Options = {"fusedActivationFunction": models.ACTIVATIONS.TANH}
    return Built(models.rnn(draw.rng, "float", _shape(draw, 3), draw.size(9, 256), **options))


@case("Svdf", kinds="float32 qint8", roundings=2)
def svdf(draw: Draw) -> Recipe:
    sizes = draw.size(5, 512), draw.size(3, 1), draw.size(4, 16)
    return Built(models.svdf(draw.rng, model_kind(draw), _shape(draw, 2), *sizes))


def _state(draw: Draw, *shape: int) -> Operand:
    """Quantized state is rounded at each step, which no oracle here does: this one is float."""
    return draw.tensor(shape, -1, 1, kind="float32" if draw.is_quantized else None)


def _weights(draw: Draw, rows: int, columns: int) -> Operand:
    """Small enough for no quantized gate to saturate."""
    return draw.tensor((rows, columns), -2 / columns, 2 / columns, constant=True)


@case("RNN", "Lstm", "UnidirectionalSequenceLstm")
def any_type(draw: Draw) -> Recipe:
    (steps, batch, depth), units = _shape(draw, 3), draw.size(9, 256)
    kind, gates = ("RNN", 1) if draw.case.operator == "RNN" else ("LSTM", 4)
    states = [_state(draw, batch, units) for _ in range(1 + (kind == "LSTM"))]
    weights = [_weights(draw, gates * units, columns) for columns in (depth, units)]
    bias, reverse = draw.tensor((gates * units,), -1, 1, constant=True), draw.flag()
    options: Options = {"hidden_size": units, "direction": "reverse" if reverse else "forward"}

    def oracle(x: Array, *others: Array) -> Any:
        *initial, w, r, b = (array[None] for array in others)
        node = onnx_node(kind, outputs=1 + len(states), **options)
        result, *last = node(x, w, r, np.hstack([b, 0 * b]), None, *initial)
        scratch = [np.zeros(0)] if draw.case.operator == "Lstm" else []
        return [*scratch, *(state[0] for state in last), result[:, 0]]

    inputs = [draw.tensor((steps, batch, depth), -1, 1), *states, *weights, bias]
    fields: Options = {"gates": "iofc"} if kind == "LSTM" else {}
    return Direct(inputs, oracle, time_major=True, reverse=reverse, **fields)


@case("Svdf")
def svdf_in_any_type(draw: Draw) -> Recipe:
    (batch, depth), units, memory = _shape(draw, 2), draw.size(5, 256), draw.size(4, 16)
    state = draw.tensor((batch, 2 * units * memory), kind="float32")

    def oracle(x: Array, state: Array, weights: Array, time_weights: Array) -> Any:
        state = np.dstack([state.reshape(batch, -1, memory)[..., 1:], x @ weights.T])
        result = (state * time_weights).reshape(batch, units, -1).sum(axis=2)
        return [state.reshape(batch, -1), result]

    weights = [_weights(draw, 2 * units, columns) for columns in (depth, memory)]
    return Direct([draw.tensor((batch, depth)), state, *weights], oracle, rank=2)
