"""Running a network on our own backends."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

from armdebug.dumps.record import Provenance
from armdebug.graph.backends import assign_backends
from armdebug.graph.borrowed import lender
from armdebug.graph.debug import DEBUG, insert_debug_layers
from armdebug.graph.fitting import fitted_to_inputs, follows_values
from armdebug.graph.fp16 import reduce_to_float16
from armdebug.graph.fusion import fuse_activations
from armdebug.graph.memory import make_tensors, share_memory
from armdebug.graph.network import Layer, Network
from armdebug.run.deliveries import Deliveries
from armdebug.runtimes.executor import DebugTarget, Executor, origin_of, require_selected
from workloads.errors import Error
from workloads.ops.debug import DebugDescriptor
from workloads.profiling import current_event, scope
from workloads.reference.debug import RefDebugWorkload
from workloads.tensor import Array, Tensor
from workloads.workload import Turn, Workload, workload_class


class Runtime(Executor):
    """A network, optimized and loaded. Each layer runs on the first of `backends` that takes it.

    With `fp16`, float32 layers run in float16. See `Executor` for the other options.
    """

    def __init__(
        self,
        network: Network,
        backends: str | Sequence[str] = ("CpuRef",),
        debug: DebugTarget | None = None,
        *,
        fp16: bool = False,
        **options: Any,
    ):
        self.backends = tuple(backends.split(",") if isinstance(backends, str) else backends)
        self._fp16 = fp16
        self._deliveries = Deliveries()
        self._constants: dict[Hashable, Tensor] = {}
        super().__init__(network, debug, **options)

    def _prepare(self, dumping: bool) -> Provenance:
        self._is_dumping = dumping
        #: The network as it runs, but for its Debug layers.
        self.optimized = self.network
        if not follows_values(self.network):  # or else it waits for the first inputs
            self._optimize(self.network)
        return Provenance(backends=self.backends, fp16=self._fp16)

    def _fit(self, inputs: list[Array]) -> None:
        network = fitted_to_inputs(self.network, inputs)
        if network is not self.network:
            stateful = (x.name for x in network.layers if x.operator.carried(x.descriptor))
            if self._inference and (name := next(stateful, None)) is not None:
                raise Error(f"layer {name!r} keeps a state, so the shapes cannot change")
            self._optimize(network)
            self.network = network

    def _optimize(self, network: Network) -> None:
        with scope("optimize_measurements"):
            network = reduce_to_float16(network) if self._fp16 else network
            network = assign_backends(network, self.backends, is_quiet=bool(self._inference))
            self.optimized = network = fuse_activations(network)
            if self._is_dumping:
                require_selected(network, self._globs)
                network = insert_debug_layers(network, self._wanted)
        with scope("loaded_network_measurements"):
            self._load(network)

    def _load(self, network: Network) -> None:
        tensors = make_tensors(network, self._constants)
        self._inputs = [tensors[slot] for slot in network.inputs.values()]
        self._outputs = [tensors[slot] for slot in network.outputs.values()]
        layers = [layer for layer in network.layers if layer.operator.family]
        workloads = [self._workload(layer, tensors) for layer in layers]
        if uses_opencl := any(workload.backend == "GpuAcc" for workload in workloads):
            from workloads.cl.fusion import fuse, join  # CpuRef alone need not wait for OpenCL

            workloads = fuse(workloads, self._outputs)
        expiring = share_memory(network, tensors, workloads)
        for workload in workloads:
            workload.build()
        #: A profiler times each workload, so it gets the turns that are not joined.
        self._turns: list[Turn] = list(zip(workloads, expiring, strict=True))
        self._joined_turns = join(self._turns) if uses_opencl else self._turns

    def _workload(self, layer: Layer, tensors: dict[Any, Tensor]) -> Workload[Any]:
        inputs = [slot and tensors[slot] for slot in layer.inputs]
        outputs = [tensors[slot] for slot in layer.outputs]
        if layer.operator is DEBUG:
            return self._debug_workload(layer, outputs)
        workload = workload_class(layer.backend or "", layer.operator)
        assert workload
        return workload(inputs, outputs, layer.descriptor, name=layer.name, build=False)

    def _debug_workload(self, layer: Layer, tensors: list[Tensor]) -> RefDebugWorkload:
        descriptor = layer.descriptor
        assert isinstance(descriptor, DebugDescriptor)
        slot = self.optimized.layers[descriptor.guid].outputs[descriptor.slot]
        origin = origin_of(slot, lender(slot.layer.descriptor) or slot.layer.backend or "")
        deliver = partial(self._dump, slot, descriptor.guid, origin)

        def sink(_: DebugDescriptor, tensor: Tensor) -> None:
            self._deliveries.add(tensor.fetch(), deliver)

        return RefDebugWorkload(tensors, tensors, descriptor, sink, name=layer.name)

    def _infer(self, inputs: list[Array]) -> list[Array]:
        with scope("inference_measurements"):
            with scope("PrepareInputs"):
                for tensor, array in zip(self._inputs, inputs, strict=True):
                    tensor.data = array
            with scope("Execute"), self._deliveries:
                for workload, expiring in (
                    self._turns if current_event.get() else self._joined_turns
                ):
                    workload.execute()
                    for tensor in expiring:
                        tensor.release()
            with scope("PrepareOutputs"):
                return [tensor.data.copy() for tensor in self._outputs]
