"""What `accuracy` finds, as data. `reports/accuracy/` puts it into words.

A signal-to-noise ratio is in decibels. It is infinite where there is no error, and minus infinity
where a number was lost.
"""

from dataclasses import dataclass, field

from armdebug.graph.real import Bounds
from workloads.tensor import Shape


@dataclass(frozen=True)
class OutputAccuracy:
    name: str
    sqnr_db: float
    max_abs_error: float
    #: The share of rows whose top class is the float model's, if the output has classes.
    top1_agreement: float | None


@dataclass(frozen=True)
class WorstInput:
    #: Its place in the data, from 0, and its file.
    position: int
    label: str
    sqnr_db: float
    #: The top class in the float model and in the other, if the first output is one vector.
    classes: tuple[int, int] | None


@dataclass(frozen=True)
class Histogram:
    """Equal bins from `low` to `high`."""

    low: float
    high: float
    counts: tuple[int, ...]


@dataclass(frozen=True)
class LayerAccuracy:
    """One layer, with any activation that follows it and the rounding of its result."""

    #: In the quantized model, and in the float one.
    name: str
    float_name: str
    operator: str
    shape: Shape
    #: The outputs' ratio if only this layer were quantized, and that noise as a share of all.
    harm_sqnr_db: float
    harm_share: float
    #: How many inputs the harm was measured on.
    trials: int
    #: The ratio at this layer if its inputs were right, and that ratio for each part of its error.
    own_sqnr_db: float
    weights_sqnr_db: float
    rounding_sqnr_db: float
    clipping_sqnr_db: float
    #: The ratio at this layer, with the errors of all that come before it.
    total_sqnr_db: float
    clipped_share: float
    #: What it can store, if it rounds, and the share of that which the float values span.
    range: Bounds | None
    range_used: float | None
    #: The least and the greatest float value.
    values: Bounds
    histogram: Histogram = field(repr=False)


@dataclass(frozen=True)
class RangeTooNarrow:
    pass


@dataclass(frozen=True)
class RangeShifted:
    """The zero point is wrong: values are lost at one end, and the other end is spare."""


@dataclass(frozen=True)
class RangeTooWide:
    pass


@dataclass(frozen=True)
class RareValues:
    """A few values stretch the range, and the rest get few steps."""

    #: Where 99.9% of the values lie.
    usual: Bounds


@dataclass(frozen=True)
class OutlierChannel:
    """One scale serves all channels, and the widest sets it."""

    #: Whether they are the weights' channels. Otherwise they are the result's.
    of_weights: bool
    channel: int
    #: How many times as wide as the median channel it is.
    ratio: float


@dataclass(frozen=True)
class WrongWeights:
    """They are further from the float weights than rounding takes them."""

    #: The channel with most of the error, if there is one.
    channel: int | None


@dataclass(frozen=True)
class WrongBias:
    channel: int
    expected: float
    actual: float
    #: Whether it is at the limit of its integers.
    saturates: bool


@dataclass(frozen=True)
class Overflow:
    """Values are beyond float16."""

    of_weights: bool


@dataclass(frozen=True)
class Underflow:
    """Values are so small that float16 keeps few of their bits."""


@dataclass(frozen=True)
class CoarseWeights:
    """Nothing is amiss, but the outputs are sensitive to the weights' rounding."""

    #: Whether the rounding of an input that is quantized as it runs is part of it.
    is_dynamic: bool


@dataclass(frozen=True)
class CoarseValues:
    """Nothing is amiss, but the outputs are sensitive to the result's rounding."""

    bits: int


Cause = (
    RangeTooNarrow
    | RangeShifted
    | RangeTooWide
    | RareValues
    | OutlierChannel
    | WrongWeights
    | WrongBias
    | Overflow
    | Underflow
    | CoarseWeights
    | CoarseValues
)


@dataclass(frozen=True)
class SetRange:
    range: Bounds
    #: The float model's tensors that must take it, as they share one scale.
    tensors: tuple[str, ...]


@dataclass(frozen=True)
class QuantizePerChannel:
    """Quantize the weights again from the float ones, with a scale for each channel."""


@dataclass(frozen=True)
class KeepInFloat:
    #: The layer, and those that read it if its result must not be rounded for them either.
    layers: tuple[str, ...]


Remedy = SetRange | QuantizePerChannel | KeepInFloat


@dataclass(frozen=True)
class Diagnosis:
    layer: LayerAccuracy
    cause: Cause
    #: None if nothing that was tried helps.
    remedy: Remedy | None
    #: What the remedy was measured to add to the outputs' ratio.
    gain_db: float


@dataclass(frozen=True)
class FloatNode:
    """An operator of the float model's file."""

    #: Empty if the file gives it none.
    name: str
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class FloatPlan:
    """The layers that are worth keeping in float, if nothing else is changed."""

    layers: tuple[str, ...]
    nodes: tuple[FloatNode, ...]
    #: The model's inputs that only those read.
    inputs: tuple[str, ...]
    gain_db: float


@dataclass(frozen=True)
class Scheme:
    """How a model was quantized, as far as its tensors tell."""

    #: None where activations stay in float.
    activation_bits: int | None
    weight_bits: int
    is_per_channel: bool
    #: Whether some layers quantize their inputs as they run, in ways that we do not follow.
    is_hybrid: bool


@dataclass(frozen=True)
class Accuracy:
    float_model: str
    #: None where the float model was run in float16.
    quantized_model: str | None
    #: "tflite" or "onnx", if the models came from files.
    format: str | None
    scheme: Scheme
    #: How many inputs there were, and on how many of them the gains were measured.
    inputs: int
    trials: int
    #: Over all the outputs, each counting for as much.
    sqnr_db: float
    outputs: list[OutputAccuracy]
    worst_inputs: list[WorstInput]
    #: In the model's order.
    layers: list[LayerAccuracy]
    #: The most harmful first.
    diagnoses: list[Diagnosis]
    #: What all their remedies bring together.
    combined_gain_db: float
    keep_in_float: FloatPlan
