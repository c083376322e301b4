"""TFLite's operators with state, which they keep in variable tensors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from armdebug.formats.tflite.file import integers, names_of
from armdebug.formats.tflite.operation import ACTIVATIONS, Operation, Row
from armdebug.graph.network import Slot
from workloads.errors import require
from workloads.ops.activation import ActivationDescriptor
from workloads.tensor import Array, DataType, Domain, Quantization, TensorInfo

_FUNCTIONS = {"NONE": ActivationDescriptor("Linear"), **ACTIVATIONS}


def rnn(op: Operation) -> Slot:
    time_major = getattr(op.options, "timeMajor", False)
    weights = [_stacked(op, position) for position in (1, 2, 3)]
    return _add(op, "RNN", [4], weights, function=_function(op), time_major=time_major)


def svdf(op: Operation) -> Slot:
    weights = [_stacked(op, position) for position in (1, 2, 3)]
    # TFLite's quantized kernel asks for ReLU, and leaves it to the output's range to apply it.
    function = _FUNCTIONS["NONE"] if op.input(0).info.quantization else _function(op)
    return _add(op, "Svdf", [4], weights, function=function, rank=op.options.rank)


def sequence_lstm(op: Operation) -> Slot:
    return _lstm(op, "UnidirectionalSequenceLstm", name="", time_major=op.options.timeMajor)


def lstm(op: Operation) -> Slot | Sequence[Slot]:
    if op.options.kernelType == schema.LSTMKernelType.BASIC:
        return _basic_lstm(op)
    return _lstm(op, "QLstm" if op.info(0).dtype is DataType.INT8 else "Lstm", time_major=True)


def _lstm(op: Operation, operator: str, **fields: Any) -> Slot:
    require(not getattr(op.options, "diagonalRecurrentTensors", False), "its weights are diagonal")
    gates = "ifco" if op.has(1) else "fco"

    def per_gate(last: int, count: int = len(gates)) -> Slot | None:
        return _stacked(op, *range(last + 1 - count, last + 1))

    peephole, projection = per_gate(11, len(gates) - 1), [_stacked(op, 16), _stacked(op, 17)]
    weights = [per_gate(4), per_gate(8), per_gate(15), peephole, per_gate(23), *projection]
    inner = [op.graph.file.info(t).quantization for t in integers(op.operator.intermediates)]
    if op.input(0).info.quantization:
        require(len(inner) == 5, f"it has {len(inner)} intermediate tensors, not 5")
        fields["hidden"] = inner[4]
        if op.has(23):
            fields["intermediate_scales"] = [q.scales[0] for q in inner[4 - len(gates) : 4] if q]
    clips = {"cell_clip": op.options.cellClip, "projection_clip": op.options.projClip}
    if cell := op.info(19).quantization:  # its clip is a 16-bit number of steps
        clips["cell_clip"] = min(clips["cell_clip"], (2**15 - 1) * cell.scales[0])
    function = _function(op)
    return _add(op, operator, [18, 19], weights, gates=gates, function=function, **clips, **fields)


def _basic_lstm(op: Operation) -> Sequence[Slot]:
    """One matrix takes the input and the state side by side. The last two outputs are scratch."""
    x, matrix = op.input(0), op.value(2)
    require(x.info.rank == matrix.ndim == 2, "its input and weights must have 2 axes")
    parts = np.split(matrix, [x.info.shape[1]], axis=1)
    inputs = [x, _state(op, 1), _state(op, 4), *(op.graph.constant(op.tensor(2), p) for p in parts)]
    operator = "QuantizedLstm" if x.info.quantization else "Lstm"
    keep_state = op.graph.is_constant(op.tensor(4))
    layer = op.add_layer(
        operator, *inputs, op.input(3), gates="icfo", keep_state=keep_state, like=()
    )
    op.output_tensors = op.output_tensors[:2]
    return layer.outputs[-1], layer.outputs[-2]


def _add(
    op: Operation, operator: str, states: list[int], weights: list[Slot | None], **fields: Any
) -> Slot:
    """Add the layer, and return its result. `states` are positions among the inputs."""
    variables = [op.tensor(position) for position in states]
    keep_state = all(map(op.graph.is_constant, variables))
    inputs = [op.input(0), *(_state(op, position) for position in states), *weights]
    layer = op.add_layer(operator, *inputs, keep_state=keep_state, like=(), **fields)
    for index, slot in layer.operator.carried(layer.descriptor).items():
        op.graph.bind(variables[index - 1], layer.outputs[slot])
    result, declared = layer.outputs[-1], op.output_infos[0]
    result.info = declared.with_shape(result.info.shape)
    layer.operator.check(layer.input_infos, layer.output_infos, layer.descriptor)
    return result


def _state(op: Operation, position: int) -> Slot:
    """The state that the first inference starts from: zeros, unless the network is given it."""
    tensor = op.tensor(position)
    if not op.graph.is_constant(tensor):
        slot = op.input(position)
        require(not slot.layer.operator.stateful, "it shares its state with another operator")
        return slot
    info = op.graph.file.info(tensor)
    # TFLite starts an int8 state at its zero point, and any other at a stored 0.
    zero = info.quantization.offsets[0] if info.quantization and info.dtype is DataType.INT8 else 0
    return op.graph.constant(tensor, np.full(info.shape, zero, info.dtype.numpy))


def _stacked(op: Operation, *positions: int) -> Slot | None:
    """One Constant from those at `positions`, if any. A float layer gets them as floats."""
    if not any(map(op.has, positions)):
        return None
    tensors = [op.tensor(position) for position in positions]
    infos, parts = list(map(op.info, positions)), list(map(op.value, positions))
    require(
        len({(info.shape, info.dtype) for info in infos}) == 1
        and all(info.rank and info.domain in Domain.REAL for info in infos),
        f"inputs {list(positions)} must be float or quantized, and alike in shape and type",
    )
    if op.input(0).info.domain is Domain.FLOAT and infos[0].quantization:
        op.node = replace(op.node, hybrid=True)
        parts = [op.real_recipe(position, hybrid=True).values() for position in positions]
    name = f"Constant:{'+'.join(map(op.graph.file.name, tensors))}"
    stacked: Array = np.concatenate(parts)
    quantization = _by_row(infos) if stacked.dtype.kind in "iu" else None
    return op.graph.network.constant(stacked, quantization, name=name)


def _by_row(infos: list[TensorInfo]) -> Quantization | None:
    """The quantization of these tensors, stacked."""
    parts = [info.quantization for info in infos if info.quantization]
    if len(set(parts)) == 1 and (len(parts) == 1 or parts[0].axis is None):
        return parts[0]
    require(not any(part.axis for part in parts), "its weights have a scale for each column")
    rows = infos[0].shape[0]
    scales = [np.broadcast_to(part.scales, rows) for part in parts]
    return Quantization(scales, [np.broadcast_to(part.offsets, rows) for part in parts], axis=0)


def _function(op: Operation) -> ActivationDescriptor:
    name = names_of(schema.ActivationFunctionType).get(op.options.fusedActivationFunction)
    require(name in _FUNCTIONS, f"the activation is {name}")
    return _FUNCTIONS[str(name)]


ROWS = {
    "LSTM": Row("Lstm", lstm, "LSTMOptions"),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Row("", sequence_lstm, "UnidirectionalSequenceLSTMOptions"),
    "RNN": Row("Rnn", rnn, "RNNOptions"),
    "UNIDIRECTIONAL_SEQUENCE_RNN": Row("UnidirectionalSequenceRnn", rnn, "SequenceRNNOptions"),
    "SVDF": Row("Svdf", svdf, "SVDFOptions"),
}
