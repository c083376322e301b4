"""What is true of a layer, in terms that say when a runtime's defect shows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from enum import Enum, auto
from typing import Any

from armdebug.graph.network import Layer, Network
from workloads.ops import Kind
from workloads.ops.traits import Trait
from workloads.tensor import DataType, Domain, TensorInfo

_VECTOR = 4


class Fact(Enum):
    """Those that do not say otherwise are of the layer's main input. The plainest come first."""

    #: A kind of data, such as "qint8".
    TYPE = auto()
    #: The operator of the model file, such as "PADV2".
    FORM = auto()
    RANK = auto()
    #: The function of its fused activation, or "" for none.
    ACTIVATION = auto()
    #: The forms of the operators before and after it, or "" for none.
    AFTER = auto()
    BEFORE = auto()
    IS_OUTPUT_AND_READ = auto()
    PER_CHANNEL = auto()
    #: Which input is broadcast: "first", "second", "both" or "".
    BROADCAST = auto()
    RANKS_DIFFER = auto()
    #: Which input is a constant, in the same words.
    CONSTANT = auto()
    #: Of the axes that it reduces, pads, joins along and so on.
    AXIS_COUNT = auto()
    ON_LAST_AXIS = auto()
    ON_EARLIER_AXIS = auto()
    ON_FIRST_AXIS = auto()
    OUTPUT_TYPE = auto()
    REQUANTIZES = auto()
    HAS_ZERO_POINT = auto()
    BATCH = auto()
    WHOLE_VECTORS = auto()
    WHOLE_OUTPUT_VECTORS = auto()
    INPUT_COUNT = auto()
    OUTPUT_RANK = auto()
    CHANNELS = auto()
    OUTPUT_CHANNELS = auto()
    #: The input's scale over the output's, rounded down to a power of two.
    SCALE_RATIO = auto()
    #: The largest of the inputs' scales, rounded so too.
    SCALE = auto()
    ELEMENTS = auto()
    #: The largest size of a value that the model is fed. Only an audit knows it.
    LARGEST_INPUT = auto()


class Aspect(Enum):
    VALUE = auto()
    #: Whether a float is other than its default.
    IS_SET = auto()
    #: These are of an option that has a number for each axis.
    LARGEST = auto()
    HAS_NEGATIVE = auto()
    HAS_ZERO = auto()
    HAS_REPEAT = auto()
    IS_UNEVEN = auto()


@dataclass(frozen=True)
class Option:
    """A field of the layer's descriptor."""

    name: str
    aspect: Aspect = Aspect.VALUE


Facts = dict[Fact | Option, Any]


def kind_of(domain: Domain, dtype: DataType) -> str:
    """A kind is the name of a data type, after a "q" if it is quantized."""
    return f"q{dtype}" if domain is Domain.QUANTIZED else dtype.value


def power_below(value: float) -> float:
    return float(2 ** math.floor(math.log2(value))) if 0 < value < math.inf else 0.0


def facts_of(network: Network, layer: Layer) -> Facts:
    """A fact that makes no sense for the layer is left out."""
    inputs = [slot.info for slot in layer.inputs if slot]
    output = layer.outputs[0].info
    principal = layer.inputs[layer.operator.principal] if layer.inputs else None
    main = principal.info if principal else output
    facts: Facts = {
        Fact.TYPE: kind_of(main.domain, main.dtype),
        Fact.FORM: layer.node.kind if layer.node else layer.operator.name,
        Fact.RANK: main.rank,
        Fact.OUTPUT_TYPE: kind_of(output.domain, output.dtype),
        Fact.OUTPUT_RANK: output.rank,
        Fact.INPUT_COUNT: len(inputs),
        Fact.ELEMENTS: main.size,
        Fact.BATCH: main.shape[0] if main.rank > 1 else 1,
        Fact.CHANNELS: _channels(main),
        Fact.OUTPUT_CHANNELS: _channels(output),
        Fact.WHOLE_VECTORS: _channels(main) % _VECTOR == 0,
        Fact.WHOLE_OUTPUT_VECTORS: _channels(output) % _VECTOR == 0,
    }
    facts |= _neighbours(network, layer) | _operands(layer) | _scales(inputs, main, output)
    return facts | _axes(layer, main, output) | dict(_options(layer.descriptor))


def _channels(info: TensorInfo) -> int:
    return info.shape[-1] if info.rank else 1


def _neighbours(network: Network, layer: Layer) -> Facts:
    own = [x for x in network.layers if x is layer or (x.node and x.node == layer.node)]
    fused = [x for x in own[own.index(layer) + 1 :] if Trait.ACTIVATES in x.operator.traits]
    sources = [slot.layer for x in own for slot in x.inputs if slot and slot.layer.inputs]
    readers = [x for x in network.layers if any(slot and slot.layer in own for slot in x.inputs)]
    after = next((x.node.kind for x in sources if x.node and x not in own), "")
    before = next((x.node.kind for x in readers if x.node and x not in own), "")
    is_output = any(slot.layer in own for slot in network.outputs.values())
    descriptor: Any = fused[0].descriptor if fused else None
    return {
        Fact.ACTIVATION: descriptor.function.value if descriptor else "",
        Fact.AFTER: after,
        Fact.BEFORE: before,
        Fact.IS_OUTPUT_AND_READ: is_output and bool(before),
    }


def _operands(layer: Layer) -> Facts:
    first, second, *_ = *layer.inputs, None, None
    if not (first and second):
        return {}
    facts: Facts = {Fact.CONSTANT: _which(first.layer.is_constant, second.layer.is_constant)}
    if layer.operator.kind is Kind.POINTWISE:
        size = layer.outputs[0].info.size
        facts[Fact.BROADCAST] = _which(first.info.size != size, second.info.size != size)
    return facts | {Fact.RANKS_DIFFER: first.info.rank != second.info.rank}


def _which(first: bool, second: bool) -> str:
    if first:
        return "both" if second else "first"
    return "second" if second else ""


def _scales(inputs: list[TensorInfo], main: TensorInfo, output: TensorInfo) -> Facts:
    quantizations = [info.quantization for info in (*inputs, output) if info.quantization]
    facts: Facts = {
        Fact.PER_CHANNEL: any(q.axis is not None for q in quantizations),
        Fact.HAS_ZERO_POINT: bool(quantizations and any(quantizations[0].offsets)),
    }
    if scales := [max(info.quantization.scales) for info in inputs if info.quantization]:
        facts[Fact.SCALE] = power_below(max(scales))
    if main.quantization and output.quantization:
        facts[Fact.REQUANTIZES] = main.quantization != output.quantization
        ratio = max(main.quantization.scales) / max(output.quantization.scales)
        facts[Fact.SCALE_RATIO] = power_below(ratio)
    return facts


def _axes(layer: Layer, main: TensorInfo, output: TensorInfo) -> Facts:
    """The axes that its options name, or else those whose lengths it changes."""
    named = getattr(layer.descriptor, "axes", getattr(layer.descriptor, "axis", None))
    rank = max(main.rank, output.rank, 1)
    if named is not None:
        axes = {axis % rank for axis in _flat(named)}
    elif main.rank == output.rank:
        axes = {axis for axis in range(main.rank) if main.shape[axis] != output.shape[axis]}
    else:
        return {}
    return {
        Fact.AXIS_COUNT: len(axes),
        Fact.ON_FIRST_AXIS: 0 in axes,
        Fact.ON_LAST_AXIS: rank - 1 in axes,
        Fact.ON_EARLIER_AXIS: bool(axes - {rank - 1}),
    }


def _options(descriptor: Any) -> Iterator[tuple[Option, Any]]:
    for field in fields(descriptor):
        name, value = field.name, getattr(descriptor, field.name)
        if name in ("axis", "axes"):
            axes = _flat(value)
            yield Option(name, Aspect.HAS_NEGATIVE), min(axes, default=0) < 0
            yield Option(name, Aspect.HAS_REPEAT), len(set(axes)) < len(axes)
        elif isinstance(value, Enum):
            yield Option(name), value.value
        elif isinstance(value, float) or field.type in (float, "float"):
            yield Option(name, Aspect.IS_SET), value != field.default
        elif isinstance(value, int | str):
            yield Option(name), value
        elif isinstance(value, tuple) and (numbers := _flat(value)):
            yield Option(name, Aspect.HAS_NEGATIVE), min(numbers) < 0
            yield Option(name, Aspect.HAS_ZERO), 0 in numbers
            yield Option(name, Aspect.IS_UNEVEN), len(set(numbers)) > 1
            yield Option(name, Aspect.LARGEST), max(map(abs, numbers))


def _flat(value: Any) -> list[int]:
    if isinstance(value, tuple):
        return [number for part in value for number in _flat(part)]
    return [value] if isinstance(value, int) else []
