"""Layers as functions of real numbers, whatever their tensors store.

Every array here has a first axis of samples, before the tensor's own axes. A small network spends
less time in its layers than between them, unless they take several samples at once.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from armdebug.graph.evaluation import is_known, known_value
from armdebug.graph.network import INPUT, STAND_IN, Layer, Network, Slot
from workloads.ops import Kind
from workloads.ops.activation import ActivationDescriptor, ActivationFunction
from workloads.ops.normalization import SoftmaxDescriptor
from workloads.ops.reduction import ReduceDescriptor
from workloads.ops.traits import Trait
from workloads.reference.coding import decode, encode
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array, Domain, Tensor, TensorInfo
from workloads.workload import workload_class

#: Real values as float32, and plain integers as they are.
Values = dict[Slot, Array]
Bounds = tuple[float, float]

_CONVERTERS = (
    *("Quantize", "QuantizeLinear", "Dequantize"),
    *("ConvertFp32ToFp16", "ConvertFp16ToFp32", "Copy"),
)


class RealLayer:
    """One layer on CpuRef, with its constants decoded. Its results are not rounded."""

    def __init__(self, layer: Layer, constants: Mapping[int, Array] | None = None):
        """`constants` take the place of the layer's own, by position."""
        self.layer = layer
        self.constants = {
            position: real_constant(slot)
            for position, slot in enumerate(layer.inputs)
            if slot and is_known(slot)
        } | dict(constants or {})
        self._arguments = [self.constants.get(n) for n in range(len(layer.inputs))]
        self._variables = [
            (n, slot) for n, slot in enumerate(layer.inputs) if slot and n not in self.constants
        ]
        self._bounds = clamp_bounds(layer)
        self._takes_stacks = _takes_stacks(layer)
        self._workloads: dict[int, RefWorkload[Any] | None] = {}

    def __call__(self, values: Mapping[Slot, Array]) -> list[Array]:
        stacks = [values[slot] for _, slot in self._variables]
        count = len(stacks[0]) if stacks else 1
        if self._bounds:  # unlike CpuRef, this keeps the order of the memory
            return [stacks[0].clip(*self._bounds)]
        if self.layer.operator.name == "Reshape":
            return [stacks[0].reshape(count, *self.layer.outputs[0].info.shape)]
        if count == 1:
            return [y[None] for y in self._evaluate([x[0, ...] for x in stacks], 1)]
        if self._takes_stacks:
            results = self._evaluate([x.reshape(-1, *x.shape[2:]) for x in stacks], count)
            return [y.reshape(count, -1, *y.shape[1:]) for y in results]
        each = (self._evaluate([x[n, ...] for x in stacks], 1) for n in range(count))
        return [np.stack(results) for results in zip(*each, strict=True)]

    def run(self, values: Values) -> None:
        """Add the layer's results to `values`."""
        values.update(zip(self.layer.outputs, self(values), strict=True))

    def _evaluate(self, arrays: list[Array], count: int) -> list[Array]:
        """For `count` samples, joined along their tensors' first axis."""
        if count not in self._workloads:
            self._workloads[count] = self._workload(count)
        if (workload := self._workloads[count]) is None:
            return [np.zeros(info.shape, np.float32) for info in self.layer.output_infos]
        arguments = self._arguments.copy()
        for (position, _), array in zip(self._variables, arrays, strict=True):
            arguments[position] = array
        return list(map(_typed, workload.evaluate(*arguments), self.layer.outputs))

    def _workload(self, count: int) -> RefWorkload[Any] | None:
        """None for a layer that cannot be run."""
        layer = self.layer
        kind = None if layer.operator is STAND_IN else workload_class("CpuRef", layer.operator)
        if kind is None or not issubclass(kind, RefWorkload):
            return None

        def tensor(slot: Slot) -> Tensor:
            shape = slot.info.shape
            if count == 1 or is_known(slot):
                return Tensor(slot.info)
            return Tensor(slot.info.with_shape((count * shape[0], *shape[1:])))

        inputs = [slot and tensor(slot) for slot in layer.inputs]
        return kind(inputs, list(map(tensor, layer.outputs)), layer.descriptor, name=layer.name)


def _takes_stacks(layer: Layer) -> bool:
    """Whether the layer treats each index of its tensors' first axis alone."""
    sources, output = variables(layer), layer.output_infos[0]
    infos = [output, *(slot.info for slot in sources)]
    if not all(info.rank > 1 and info.size and _has_one_scale(info) for info in infos):
        return False
    if layer.operator.kind is Kind.POINTWISE:
        constants = [slot.info for slot in layer.inputs if slot and slot not in sources]
        return all((x.rank, x.shape[0]) == (output.rank, output.shape[0]) for x in infos) and all(
            x.rank < output.rank or x.shape[0] == 1 for x in constants
        )
    if isinstance(d := layer.descriptor, SoftmaxDescriptor):
        return d.axis % output.rank != 0
    if isinstance(d, ReduceDescriptor):
        return bool(d.axes) and all(axis % infos[1].rank for axis in d.axes or ())
    weights = weights_of(layer)
    is_product = weights and (
        weights.info.rank == 2 < output.rank or "MatMul" not in layer.operator.name
    )
    is_batched = is_product or Trait.POOLS in layer.operator.traits
    return bool(is_batched) and sources == [layer.inputs[0]]


def _has_one_scale(info: TensorInfo) -> bool:
    return not info.quantization or info.quantization.axis is None


def _typed(result: Array, slot: Slot) -> Array:
    if is_real(slot):
        return result.astype(np.float32, copy=False)
    whole = np.rint(result) if result.dtype.kind == "f" else result
    return encode(np.asarray(whole), slot.info)


def rounded(values: Array, info: TensorInfo) -> Array:
    """The real values that a tensor holds once these are stored in it."""
    if _has_one_scale(info):
        return decode(encode(values, info), info)
    return np.stack([decode(encode(sample, info), info) for sample in values])


def real_constant(slot: Slot) -> Array:
    values = known_value(slot)
    assert values is not None
    return decode(values, slot.info)


def is_real(slot: Slot) -> bool:
    return slot.info.domain in Domain.REAL


def variables(layer: Layer) -> list[Slot]:
    """The inputs that depend on the network's."""
    return [slot for slot in layer.inputs if slot and not is_known(slot)]


def working_layers(network: Network) -> list[Layer]:
    """The inputs, and the layers on the way from them to the outputs."""
    needed = {slot.layer for slot in network.outputs.values() if not is_known(slot)}
    for layer in reversed(network.layers):
        if layer in needed:
            needed.update(slot.layer for slot in variables(layer))
    return [layer for layer in network.layers if layer in needed or layer.operator is INPUT]


def reading_layers(layers: list[Layer]) -> dict[Slot, list[Layer]]:
    """For each output of `layers`, those of them that read it."""
    readers: dict[Slot, list[Layer]] = {slot: [] for layer in layers for slot in layer.outputs}
    for layer in layers:
        for slot in dict.fromkeys(variables(layer)):
            readers[slot].append(layer)
    return readers


def is_quantized(network: Network) -> bool:
    """Whether it computes in integers. Bytes that it only takes in and converts do not count."""
    for layer in working_layers(network):
        reads_integers = any(slot.info.quantization for slot in variables(layer))
        is_at_input = is_converter(layer) and layer.inputs[0] in network.inputs.values()
        if (reads_integers and not is_at_input) or layer.operator.name == "DynamicQuantizeLinear":
            return True
    return False


def is_converter(layer: Layer) -> bool:
    """Whether the layer keeps each real value, and changes only how it is stored."""
    if layer.operator.name == "Cast":
        return all(
            info and info.dtype.is_float for info in (*layer.input_infos, *layer.output_infos)
        )
    return layer.operator.name in _CONVERTERS


def clamp_bounds(layer: Layer) -> Bounds | None:
    """For a ReLU, a ReLU6 and the like: what it clamps values to."""
    d = layer.descriptor
    if not isinstance(d, ActivationDescriptor):
        return None
    if d.function is ActivationFunction.RELU:
        return 0.0, math.inf
    is_bounded = d.function in (ActivationFunction.BOUNDED_RELU, ActivationFunction.CLIP)
    return (d.b, d.a) if is_bounded else None


def weights_of(layer: Layer) -> Slot | None:
    """For a convolution or a matrix product: its second factor, if that is constant."""
    if layer.operator.kind is not Kind.SUM or len(layer.inputs) < 2:
        return None
    weights = layer.inputs[1]
    is_product = Trait.MULTIPLIES in layer.operator.traits or layer.operator.name == "MatMulInteger"
    return weights if is_product and weights and is_known(weights) else None
