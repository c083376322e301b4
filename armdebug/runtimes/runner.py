"""What running a model file on another runtime comes down to."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

from armdebug.dumps.record import Provenance
from armdebug.graph.network import Model, Slot
from armdebug.runtimes.executor import Executor, origin_of
from workloads.errors import Error, InvalidArgumentError
from workloads.tensor import Array


class GoldenRunner(Executor):
    """Dumps each slot that stands for a tensor of the model file."""

    #: The value of `-T`, the runtime's name for people, and the format that it reads.
    executor: ClassVar[str]
    title: ClassVar[str]
    format: ClassVar[str]

    @abstractmethod
    def _load(self, model: Model, tensors: list[tuple[int, str]]) -> None:
        """Load the file, so that these of its tensors can be read after an inference."""

    @abstractmethod
    def _invoke(self, inputs: list[Array]) -> Callable[[tuple[int, str]], Array]:
        """Run once, and return a way to read the tensors."""

    def _prepare(self, dumping: bool) -> Provenance:
        model = self.network.model
        if model is None or model.format != self.format:
            where = f"{model.path}: " if model else ""
            raise InvalidArgumentError(f"{where}{self.title} runs only .{self.format} files")
        self._path = model.path
        self._dumped = [
            (guid, slot)
            for guid, layer in enumerate(self.network.layers)
            for slot in layer.outputs
            if dumping and self._wanted(layer.name) and (slot.tensor or layer.is_constant)
        ]
        read = [*(slot for _, slot in self._dumped), *self.network.outputs.values()]
        try:
            self._load(model, [s.tensor for s in read if s.tensor and not s.layer.is_constant])
        except (RuntimeError, ValueError) as error:
            raise self._refusal(error) from None
        return Provenance(executor=self.executor)

    def _infer(self, inputs: list[Array]) -> list[Array]:
        try:
            read = self._invoke(inputs)
        except (RuntimeError, ValueError) as error:
            raise self._refusal(error) from None

        def values(slot: Slot) -> Array:
            if slot.layer.is_constant:
                return slot.layer.values()
            assert slot.tensor
            array = read(slot.tensor)
            return array.reshape(slot.info.shape) if array.size == slot.info.size else array

        for guid, slot in self._dumped:
            self._dump(slot, guid, origin_of(slot, self.title), values(slot))
        return [values(slot).copy() for slot in self.network.outputs.values()]

    def _refusal(self, error: Exception) -> Error:
        return Error(f"{self._path}: {self.title} cannot run it: {' '.join(str(error).split())}")
