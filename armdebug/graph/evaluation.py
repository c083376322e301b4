"""Running single layers on CpuRef, outside a runtime."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from armdebug.graph.network import INPUT, STAND_IN, Layer, Slot
from workloads.errors import InvalidArgumentError
from workloads.tensor import Array, Tensor
from workloads.workload import workload_class

_READ_ONLY_SHAPES = {"Shape", "Rank"}
_known: WeakKeyDictionary[Layer, list[Array] | None] = WeakKeyDictionary()


def run_layer(layer: Layer, arrays: Sequence[Array | None]) -> list[Array]:
    """The layer's stored outputs for these stored inputs. `None` stands for zeros."""
    inputs = [slot and Tensor(slot.info) for slot in layer.inputs]
    for tensor, array in zip(inputs, arrays, strict=True):
        if tensor and array is not None:
            tensor.data = array
    outputs = [Tensor(info) for info in layer.output_infos]
    workload = workload_class("CpuRef", layer.operator)
    if workload is None:
        raise InvalidArgumentError(f"CpuRef has no {layer.operator.name} workload")
    workload(inputs, outputs, layer.descriptor, name=layer.name).execute()
    return [tensor.data for tensor in outputs]


def known_value(slot: Slot) -> Array | None:
    """The slot's stored values, if they follow from constants and shapes alone."""
    pending = [slot.layer]
    while pending:  # not recursion: a chain of layers may be long
        layer = pending[-1]
        if unknown := [source.layer for source in _sources(layer) if source.layer not in _known]:
            pending += unknown
        elif pending.pop() not in _known:
            _known[layer] = _fold(layer)
    return _lookup(slot)


def _sources(layer: Layer) -> list[Slot]:
    """The inputs whose values matter."""
    return [] if layer.operator.name in _READ_ONLY_SHAPES else [s for s in layer.inputs if s]


def _lookup(slot: Slot) -> Array | None:
    values = _known.get(slot.layer)
    return None if values is None else values[slot.index]


def _fold(layer: Layer) -> list[Array] | None:
    if layer.is_constant:
        return [layer.values()]
    if layer.operator in (INPUT, STAND_IN) or layer.operator.stateful:
        return None
    if any(_lookup(source) is None for source in _sources(layer)):
        return None
    return run_layer(layer, [slot and _lookup(slot) for slot in layer.inputs])
