"""Layers with state: LSTM, RNN and SVDF.

State is an input and an output like any other, and the result is the last output. Between time
steps, quantized state is rounded to its steps and float state stays in float32.
"""

from dataclasses import dataclass
from functools import wraps
from typing import Any

from workloads.errors import require
from workloads.ops.activation import IDENTITY, ActivationDescriptor
from workloads.ops.operator import Descriptor, operator, require_rank, require_shapes
from workloads.tensor import Array, DataType, Domain, Quantization, TensorInfo

NORM_EPSILON = 1e-8
_FUNCTIONS = ("TanH", "Sigmoid", "ReLu", "BoundedReLu", "Linear")
_TANH = ActivationDescriptor("TanH")
_GATE_SCALE = 2**-12  # of the 16-bit numbers that a quantized LSTM's activations take


@dataclass(frozen=True)
class RecurrentDescriptor(Descriptor):
    function: ActivationDescriptor = _TANH
    #: Whether executions after the first start from the state that the last one left.
    keep_state: bool = False


@dataclass(frozen=True)
class RnnDescriptor(RecurrentDescriptor):
    """An input is [batch, features] for one step, or [batch, time, features] for a sequence."""

    #: Whether a sequence is [time, batch, features] instead.
    time_major: bool = False
    #: Whether time runs from the last index to the first.
    reverse: bool = False
    #: The limit on the size of what goes into an activation. Here and below, 0 is no limit.
    gate_clip: float = 0.0

    def by_step(self, x: Array) -> Array:
        """A view of an input or a result as [step, batch, features]."""
        steps = x[None] if x.ndim == 2 else x if self.time_major else x.swapaxes(0, 1)
        return steps[::-1] if self.reverse else steps

    def gate_limit(self, input: TensorInfo) -> float:
        return self.gate_clip


@dataclass(frozen=True)
class LstmDescriptor(RnnDescriptor):
    #: The order in which weights and biases stack the input, forget, cell and output gates.
    #: With no "i", the input gate is one minus the forget gate (CIFG).
    gates: str = "ifco"
    cell_clip: float = 0.0
    projection_clip: float = 0.0
    #: For each gate of a quantized layer, the scale of the 16-bit sum that layer norm takes.
    intermediate_scales: tuple[float, ...] = ()
    #: How a quantized layer holds what goes into the projection, in 8 bits.
    hidden: Quantization | None = None

    def sum_limits(self, input: TensorInfo) -> list[float]:
        """Where each gate's sum saturates, after each product. A uint8 layer has only one."""
        saturates = input.quantization and input.dtype is not DataType.UINT8
        scales = self.intermediate_scales or (_GATE_SCALE,) * len(self.gates)
        return [2**15 * scale if saturates else 0.0 for scale in scales]

    def gate_limit(self, input: TensorInfo) -> float:
        return self.gate_clip or (2**15 * _GATE_SCALE if input.quantization else 0.0)


@dataclass(frozen=True)
class SvdfDescriptor(RecurrentDescriptor):
    function: ActivationDescriptor = IDENTITY
    #: How many filters are summed into each output.
    rank: int = 1


def _batch(d: RnnDescriptor, input: TensorInfo) -> int:
    require(
        input.rank in (2, 3) and input.shape[-1],
        f"input must have 2 or 3 axes and some features, got {list(input.shape)}",
    )
    require(
        d.function.function in _FUNCTIONS,
        f"function must be one of {', '.join(_FUNCTIONS)}, got {d.function.function}",
    )
    require(d.gate_clip >= 0, "gate_clip must not be negative")
    return input.shape[1 if d.time_major and input.rank == 3 else 0]


_WEIGHTS = ("weights", "recurrent_weights", "bias", "peephole", "norm_weights")
_LSTM: dict[str, Any] = {"descriptor": LstmDescriptor, "per_axis": _WEIGHTS}


@operator("RNN", descriptor=RnnDescriptor, per_axis=_WEIGHTS, state=((1, 0),))
def rnn(
    d: RnnDescriptor,
    input: TensorInfo,
    state: TensorInfo,
    weights: TensorInfo,
    recurrent_weights: TensorInfo,
    bias: TensorInfo | None = None,
) -> list[TensorInfo]:
    """`state = function(weights @ input + recurrent_weights @ state + bias)` at each step."""
    require_rank(2, state=state)
    batch, units = _batch(d, input), state.shape[1]
    require_shapes(
        state=(state, (batch, units)),
        weights=(weights, (units, input.shape[-1])),
        recurrent_weights=(recurrent_weights, (units, units)),
        bias=(bias, (units,)),
    )
    return [state, state.with_shape((*input.shape[:-1], units))]


@operator("UnidirectionalSequenceLstm", state=((1, 0), (2, 1)), **_LSTM)
@operator("QLstm", takes=Domain.QUANTIZED, only=(DataType.INT8,), state=((1, 0), (2, 1)), **_LSTM)
def lstm(
    d: LstmDescriptor,
    input: TensorInfo,
    output_state: TensorInfo,
    cell_state: TensorInfo,
    weights: TensorInfo,
    recurrent_weights: TensorInfo,
    bias: TensorInfo | None = None,
    peephole: TensorInfo | None = None,
    norm_weights: TensorInfo | None = None,
    projection: TensorInfo | None = None,
    projection_bias: TensorInfo | None = None,
) -> list[TensorInfo]:
    """Each gate has a block of rows in the weights, but for the cell gate in `peephole`."""
    require(
        sorted(d.gates) in (list("cfio"), list("cfo")),
        f"gates must be an order of 'ifco' or of 'fco', got {d.gates!r}",
    )
    require(
        len(d.intermediate_scales) in (0, len(d.gates)),
        f"intermediate_scales needs {len(d.gates)} entries, got {d.intermediate_scales}",
    )
    require(min(d.cell_clip, d.projection_clip) >= 0, "a clip must not be negative")
    require(projection or not projection_bias, "projection_bias needs a projection")
    require_rank(2, output_state=output_state, cell_state=cell_state)
    batch, units = _batch(d, input), cell_state.shape[1]
    rows, width = len(d.gates) * units, output_state.shape[1] if projection else units
    require_shapes(
        output_state=(output_state, (batch, width)),
        cell_state=(cell_state, (batch, units)),
        weights=(weights, (rows, input.shape[-1])),
        recurrent_weights=(recurrent_weights, (rows, width)),
        bias=(bias, (rows,)),
        peephole=(peephole, (rows - units,)),
        norm_weights=(norm_weights, (rows,)),
        projection=(projection, (width, units)),
        projection_bias=(projection_bias, (width,)),
    )
    return [output_state, cell_state, output_state.with_shape((*input.shape[:-1], width))]


@operator("Lstm", state=((1, 1), (2, 2)), **_LSTM)
@wraps(lstm)
def lstm_with_scratch(d: LstmDescriptor, input: TensorInfo, *others: Any) -> list[TensorInfo]:
    # Slot 0 is Arm NN's scratch buffer, whose values each backend chooses. Ours is empty.
    return [input.with_shape((0,)), *lstm(d, input, *others)]


@operator(
    "QuantizedLstm", takes=Domain.QUANTIZED, only=(DataType.UINT8,), state=((1, 1), (2, 0)), **_LSTM
)
@wraps(lstm)
def lstm_step(d: LstmDescriptor, input: TensorInfo, *others: Any) -> list[TensorInfo]:
    # The result of a single step is also the output state, so that needs no slot of its own.
    require_rank(2, input=input)
    return lstm(d, input, *others)[1:]


@operator("Svdf", descriptor=SvdfDescriptor, per_axis=("weights", "bias"), state=((1, 0),))
def svdf(
    d: SvdfDescriptor,
    input: TensorInfo,
    state: TensorInfo,
    weights: TensorInfo,
    time_weights: TensorInfo,
    bias: TensorInfo | None = None,
) -> list[TensorInfo]:
    """Each filter remembers its last responses to the input, oldest first, and weighs them."""
    require_rank(2, input=input, time_weights=time_weights)
    (batch, depth), (filters, memory) = input.shape, time_weights.shape
    require(
        d.rank > 0 and filters % d.rank == 0 and memory and depth,
        f"time_weights {list(time_weights.shape)} do not fit rank {d.rank}, or are empty",
    )
    require_shapes(
        state=(state, (batch, filters * memory)),
        weights=(weights, (filters, depth)),
        time_weights=(time_weights, (filters, memory)),
        bias=(bias, (filters // d.rank,)),
    )
    return [state, input.with_shape((batch, filters // d.rank))]
