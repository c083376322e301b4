"""State that lasts from one execution to the next, on either backend."""

from collections.abc import Sequence

from workloads.errors import require
from workloads.tensor import Tensor, TensorInfo
from workloads.workload import D, Workload


class Stateful(Workload[D]):
    """Feeds the state outputs back, so that what a backend computes stays a pure function."""

    @classmethod
    def check(
        cls, inputs: Sequence[TensorInfo | None], outputs: Sequence[TensorInfo], descriptor: D
    ) -> None:
        super().check(inputs, outputs, descriptor)
        for index, slot in cls.operator.state:
            before, after = inputs[index], outputs[slot]
            require(before == after, f"state must stay {before}, got {after}")

    def configure(self) -> None:
        self._carried = self.operator.carried(self.descriptor)
        self._initial = {index: self.inputs[index] for index in self._carried}
        self._held = {index: Tensor(self.input_info(index)) for index in self._carried}
        self.inputs = tuple(self._held.get(n, tensor) for n, tensor in enumerate(self.inputs))
        super().configure()

    def execute(self) -> None:
        while self._initial:
            index, tensor = self._initial.popitem()
            assert tensor
            self._held[index].data = tensor.data
        super().execute()
        for index, slot in self._carried.items():
            self._held[index].data = self.outputs[slot].data
