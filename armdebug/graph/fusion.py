"""The pass that fuses an activation into the layer before it, as Arm NN does on GpuAcc."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from armdebug.graph.backends import support
from armdebug.graph.network import Layer, Network, Slot
from workloads.ops.activation import ActivationDescriptor, ActivationFunction, Fusable

_CLAMPS = (ActivationFunction.RELU, ActivationFunction.BOUNDED_RELU)


def fuse_activations(network: Network) -> Network:
    readers = network.readers()
    fused: dict[Layer, Layer] = {}
    absorbed: set[Layer] = set()
    for layer in network.layers:
        source = next(iter(layer.inputs), None)
        if source and readers[source] == 1 and (both := _fuse(source, layer)):
            fused[source.layer] = both
            absorbed.add(layer)

    def rewrite(result: Network, layer: Layer, inputs: list[Slot | None]) -> Sequence[Slot]:
        if layer in absorbed:
            return [slot for slot in inputs if slot]
        return result.copy(fused.get(layer, layer), inputs).outputs

    return network.rewritten(rewrite) if fused else network


def can_fuse(source: Slot, layer: Layer) -> bool:
    """Whether `layer` is an activation that gives the same results if `source` is never stored."""
    base, activation = source.layer, layer.descriptor
    if not isinstance(activation, ActivationDescriptor) or layer.output_infos != [source.info]:
        return False
    # Only a clamp gives the same steps with and without rounding before it.
    if source.info.quantization and activation.function not in _CLAMPS:
        return False
    if isinstance(base.descriptor, Fusable):
        return base.descriptor.activation is None
    is_one_operator = base.node is not None and base.node == layer.node and source.tensor is None
    return is_one_operator and not isinstance(base.descriptor, ActivationDescriptor)


def _fuse(source: Slot, layer: Layer) -> Layer | None:
    """One layer that does the work of `layer` and of the one before it, if GpuAcc has one."""
    base = source.layer
    activation: Any = layer.descriptor
    is_on_gpu = base.backend == layer.backend == "GpuAcc"
    if not (is_on_gpu and isinstance(base.descriptor, Fusable) and can_fuse(source, layer)):
        return None
    both = replace(
        base,
        name=f"fused-{layer.name}-into-{base.name}",
        descriptor=replace(base.descriptor, activation=activation),
        outputs=layer.outputs,
    )
    return both if support(both, "GpuAcc") else None
