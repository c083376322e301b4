"""The Debug workload: hands its tensor to a sink and passes it on unchanged."""

from collections.abc import Callable, Sequence

from workloads.errors import require
from workloads.ops.debug import DebugDescriptor
from workloads.tensor import Tensor, TensorInfo
from workloads.workload import Workload

DebugSink = Callable[[DebugDescriptor, Tensor], object]


class RefDebugWorkload(Workload[DebugDescriptor], operator="Debug"):
    """The output may be the input's own handle, and then nothing is copied."""

    backend = "CpuRef"

    def __init__(
        self,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        descriptor: DebugDescriptor | None = None,
        sink: DebugSink | None = None,
        *,
        name: str | None = None,
    ):
        super().__init__(inputs, outputs, descriptor, name=name)
        self._input, self._sink = inputs[0], sink

    @classmethod
    def check(
        cls,
        inputs: Sequence[TensorInfo | None],
        outputs: Sequence[TensorInfo],
        descriptor: DebugDescriptor,
    ) -> None:
        require(outputs[0] == inputs[0], f"Debug: output must be {inputs[0]}, got {outputs[0]}")

    def run(self) -> None:
        if self._sink:
            self._sink(self.descriptor, self._input)
        if self.outputs[0] is not self._input:
            self.outputs[0].data = self._input.data
