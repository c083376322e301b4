"""The pass that fuses an activation into the layer before it, as Arm NN does on GpuAcc."""

from collections.abc import Sequence
from dataclasses import replace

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


def _fuse(source: Slot, layer: Layer) -> Layer | None:
    """One layer that does the work of `layer` and of the one before it, if there is such a one."""
    base, activation = source.layer, layer.descriptor
    if not (
        isinstance(activation, ActivationDescriptor)
        and isinstance(base.descriptor, Fusable)
        and base.descriptor.activation is None
        and base.backend == layer.backend == "GpuAcc"
        and layer.output_infos == [source.info]
        # Only a clamp gives the same steps with and without rounding before it.
        and (source.info.quantization is None or activation.function in _CLAMPS)
    ):
        return None
    both = replace(
        base,
        name=f"fused-{layer.name}-into-{base.name}",
        descriptor=replace(base.descriptor, activation=activation),
        outputs=layer.outputs,
    )
    return both if support(both, "GpuAcc") else None
