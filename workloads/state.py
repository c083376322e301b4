"""State that lasts from one execution to the next, on either backend."""

from collections.abc import Sequence

from workloads.errors import require
from workloads.tensor import Tensor, TensorInfo
from workloads.workload import D, Workload


class Stateful(Workload[D]):
    """A backend computes a pure function, and then copies outputs to the `held` tensors."""

    @classmethod
    def check(
        cls, inputs: Sequence[TensorInfo | None], outputs: Sequence[TensorInfo], descriptor: D
    ) -> None:
        super().check(inputs, outputs, descriptor)
        for index, slot in cls.operator.state:
            before, after = inputs[index], outputs[slot]
            require(before == after, f"state must stay {before}, got {after}")

    def configure(self) -> None:
        carried = self.operator.carried(self.descriptor)
        own = {index: Tensor(self.input_info(index)) for index in carried}
        #: The tensors that stand in for the state inputs, each with the output that it follows.
        self.held = {own[index]: self.outputs[slot] for index, slot in carried.items()}
        self._initial = {own[index]: self.inputs[index] for index in carried}
        self.inputs = tuple(own.get(index, tensor) for index, tensor in enumerate(self.inputs))
        super().configure()

    def tensors(self) -> list[Tensor]:
        return [*super().tensors(), *filter(None, self._initial.values())]

    def execute(self) -> None:
        while self._initial:
            tensor, given = self._initial.popitem()
            assert given
            tensor.data = given.data
        super().execute()
