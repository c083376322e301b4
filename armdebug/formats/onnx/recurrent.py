"""RNN and LSTM: a layer for each direction."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from armdebug.formats.onnx.operation import Operation, Row
from armdebug.graph.network import Slot
from workloads.errors import require
from workloads.ops.activation import ActivationDescriptor

_REVERSED = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_FUNCTIONS = {"Tanh": "TanH", "Relu": "ReLu", "Sigmoid": "Sigmoid"}


def rnn(op: Operation) -> Sequence[Slot | None]:
    def direction(index: int, fields: dict[str, Any]) -> Sequence[Slot]:
        (name,) = _activations(op, index, ("Tanh",))
        inputs = op.input(0), _state(op, 5, index), *_weights(op, index)
        return op.add_layer("RNN", *inputs, function=_function(name), **fields).outputs

    return _directions(op, direction)


def lstm(op: Operation) -> Sequence[Slot | None]:
    def direction(index: int, fields: dict[str, Any]) -> Sequence[Slot]:
        gate, name, output = _activations(op, index, ("Sigmoid", "Tanh", "Tanh"))
        require(
            gate == "Sigmoid" and name == output,
            f"its activations {gate}, {name}, {output} are not supported",
        )
        states = _state(op, 5, index), _state(op, 6, index)
        peephole = _part(op, 7, index) if op.has(7) else None
        inputs = op.input(0), *states, *_weights(op, index), peephole
        fields |= {"gates": "iofc", "function": _function(name)}
        return op.add_layer("UnidirectionalSequenceLstm", *inputs, **fields).outputs

    return _directions(op, direction)


def _directions(
    op: Operation, direction: Callable[[int, dict[str, Any]], Sequence[Slot]]
) -> list[Slot | None]:
    """The result and then the states, each with the directions stacked."""
    require(len(op.shape(0)) == len(op.shape(2)) == 3, "its input and weights must have 3 axes")
    batch_first = int(bool(op["layout"]))
    whole = not op.has(4) or np.all(op.value(4) == op.shape(0)[batch_first])
    require(whole, "sequences shorter than the input are not supported")
    op.ignore("hidden_size")  # the weights have that size
    fields = {"time_major": not batch_first, "gate_clip": op["clip"] or 0.0}
    *states, results = zip(
        *(
            direction(index, fields | {"reverse": reverse})
            for index, reverse in enumerate(op.choice("direction", _REVERSED))
        ),
        strict=True,
    )
    axes = [batch_first + 1, *[batch_first] * len(states)]  # the result has time before them
    return [
        op.add("Stack", *slots, axis=axes[n]) if op.wants(n) else None
        for n, slots in enumerate([results, *states])
    ]


def _activations(op: Operation, index: int, usual: tuple[str, ...]) -> tuple[str, ...]:
    names: tuple[str, ...] = op.attribute("activations", usual * 2)
    require(len(names) >= (index + 1) * len(usual), "it names too few activations")
    return names[index * len(usual) :][: len(usual)]


def _function(name: str) -> ActivationDescriptor:
    require(name in _FUNCTIONS, f"its activation {name} is not supported")
    return ActivationDescriptor(_FUNCTIONS[name])


def _weights(op: Operation, index: int) -> tuple[Slot, Slot, Slot | None]:
    """ONNX has a bias for the input and another for the state."""
    bias = None
    if op.has(3):
        bias = op.add("ReduceSum", op.reshaped(_part(op, 3, index), (2, -1)), axes=(0,))
    return _part(op, 1, index), _part(op, 2, index), bias


def _state(op: Operation, position: int, index: int) -> Slot:
    batch_first = int(bool(op["layout"]))
    if op.has(position):
        return _part(op, position, index, batch_first)
    return op.constant(np.zeros((op.shape(0)[1 - batch_first], op.shape(2)[2])), op.dtype(0))


def _part(op: Operation, position: int, index: int, axis: int = 0) -> Slot:
    """One direction's part of an input."""
    shape = op.shape(position)
    require(len(shape) > axis and index < shape[axis], f"input {position} lacks a direction")
    return op.add("Gather", op.input(position), op.constant(index, np.int32), axis=axis)


ROWS: dict[str, Row] = {"RNN": rnn, "LSTM": lstm}
