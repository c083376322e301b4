"""The pass that gives each layer the first backend that can run it."""

import logging
from collections.abc import Sequence

from armdebug.graph.borrowed import lender
from armdebug.graph.network import CONSTANT, INPUT, Layer, Network, Slot
from workloads.errors import InvalidArgumentError, require
from workloads.workload import BACKENDS, Support, workload_class

log = logging.getLogger(__name__)


def support(layer: Layer, backend: str) -> Support:
    workload = workload_class(backend, layer.operator) if layer.operator.family else None
    if workload is None:
        return Support(f"it has no {layer.node.kind if layer.node else layer.operator.name}")
    return workload.validate(layer.input_infos, layer.output_infos, layer.descriptor)


def assign_backends(
    network: Network, backends: Sequence[str], *, is_quiet: bool = False
) -> Network:
    """Refuse, all at once, the layers that nothing can run.

    Unless it `is_quiet`, it says where layers fall back and why, and which are borrowed.
    """
    require(
        backends and set(backends) <= BACKENDS.keys(),
        f"backends must be among {', '.join(BACKENDS)}, got {', '.join(backends) or 'none'}",
    )
    fallbacks: dict[tuple[str, str | None], list[str]] = {}
    borrowed: dict[tuple[str, str], list[str]] = {}

    def assign(result: Network, layer: Layer, inputs: list[Slot | None]) -> Sequence[Slot]:
        if layer.operator in (INPUT, CONSTANT):
            return result.copy(layer, inputs, backend=backends[0]).outputs
        if runtime := lender(layer.descriptor):
            borrowed.setdefault((runtime, layer.node.kind if layer.node else ""), []).append(
                layer.name
            )
            return result.copy(layer, inputs, backend="CpuRef").outputs
        backend, refusals = _choose(layer, backends)
        if refusals:
            fallbacks.setdefault((refusals, backend), []).append(layer.name)
        return result.copy(layer, inputs, backend=backend).outputs

    assigned = network.rewritten(assign)
    if refused := [f"{_some(names)}: {why}" for (why, to), names in fallbacks.items() if not to]:
        raise InvalidArgumentError(f"cannot run {'; nor '.join(refused)}")
    if is_quiet:
        return assigned
    for (runtime, kind), names in borrowed.items():
        log.warning("%s runs %s, as we have no workload for that %s", runtime, _some(names), kind)
    mixed = len({layer.backend for layer in assigned.layers if layer.inputs}) > 1
    copies = ", with tensors copied across" if mixed else ""
    for (why, backend), names in fallbacks.items():
        log.warning("falling back to %s for %s%s: %s", backend, _some(names), copies, why)
    return assigned


def _choose(layer: Layer, backends: Sequence[str]) -> tuple[str | None, str]:
    """The first backend that takes the layer, and why those before it do not."""
    refusals: list[str] = []
    for backend in backends:
        if answer := support(layer, backend):
            return backend, ", and ".join(refusals)
        refusals.append(f"{backend} refuses ({answer.reason})")
    return None, ", and ".join(refusals)


def _some(names: list[str]) -> str:
    return f"layer {names[0]!r}" + (f" and {len(names) - 1} more" if names[1:] else "")
