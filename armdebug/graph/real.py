"""Layers as functions of real numbers, whatever their tensors store."""

import math
from collections.abc import Mapping

import numpy as np

from armdebug.graph.evaluation import is_known, known_value
from armdebug.graph.network import INPUT, Layer, Network, Slot
from workloads.ops import Kind
from workloads.ops.activation import ActivationDescriptor, ActivationFunction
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
        self._is_real = all(is_real(slot) for slot in layer.outputs)
        self._bounds = clamp_bounds(layer)
        self._workload = _workload(layer)

    def __call__(self, values: Mapping[Slot, Array]) -> list[Array]:
        arguments = self._arguments.copy()
        for position, slot in self._variables:
            arguments[position] = values[slot]
        if self._bounds and arguments[0] is not None:  # unlike CpuRef, this keeps the memory layout
            return [np.asarray(arguments[0].clip(*self._bounds))]
        if self._workload is None:
            return [np.zeros(info.shape, np.float32) for info in self.layer.output_infos]
        results = self._workload.evaluate(*arguments)
        if self._is_real:
            return [result.astype(np.float32, copy=False) for result in results]
        return list(map(_typed, results, self.layer.outputs))

    def run(self, values: Values) -> None:
        """Add the layer's results to `values`."""
        values.update(zip(self.layer.outputs, self(values), strict=True))


def _workload(layer: Layer) -> RefWorkload | None:  # type: ignore[type-arg]
    """None for a layer that cannot be run."""
    kind = workload_class("CpuRef", layer.operator) if layer.operator.family else None
    if kind is None or not issubclass(kind, RefWorkload):
        return None
    inputs = [slot and Tensor(slot.info) for slot in layer.inputs]
    return kind(inputs, list(map(Tensor, layer.output_infos)), layer.descriptor, name=layer.name)


def _typed(result: Array, slot: Slot) -> Array:
    if is_real(slot):
        return result.astype(np.float32, copy=False)
    whole = np.rint(result) if result.dtype.kind == "f" else result
    return encode(np.asarray(whole), slot.info)


def rounded(values: Array, info: TensorInfo) -> Array:
    """The real values that a tensor holds once these are stored in it."""
    return decode(encode(values, info), info)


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
