"""Golden runs: a model on the runtime that defines its meaning, in this process."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from armdebug.dumps.record import Provenance
from armdebug.graph.fitting import fitted
from armdebug.graph.memory import KeptConstants
from armdebug.graph.network import INPUT, Inference
from armdebug.runtimes.executor import Executor, origin_of
from armdebug.runtimes.jobs import Job, shaped
from armdebug.runtimes.python import PythonRunner, Session
from armdebug.runtimes.target import Target, TargetError
from workloads.errors import Error, InvalidArgumentError
from workloads.tensor import Array


class GoldenRunner(Executor):
    """Dumps each slot that stands for a tensor of the model file."""

    runner: ClassVar[PythonRunner]

    @abstractmethod
    def _session(self, job: Job, target: Target) -> Session:
        """What the runner's `load` needs to compute exactly what the model says."""

    def _prepare(self, dumping: bool) -> Provenance:
        model, runner = self.network.model, self.runner
        if model is None or model.format not in runner.formats:
            where = f"{model.path}: " if model else ""
            raise InvalidArgumentError(
                f"{where}{runner.title} runs only .{runner.formats[0]} files"
            )
        self._path = model.path
        self._is_dumping = dumping
        self._constants = KeptConstants()  # so that the records of all inferences share them
        self._results: list[tuple[int, str] | None] = []
        self._load()
        return Provenance(executor=runner.name)

    def _fit(self, inputs: list[Array]) -> None:
        network = fitted(self.network, Inference([array.shape for array in inputs]))
        if network is not self.network:
            self.network = network
            self._load()

    def _load(self) -> None:
        """Choose what to dump. The runtime loads the model again only if that has changed."""
        network, runner = self.network, self.runner
        self._dumped = [
            (guid, slot)
            for guid, layer in enumerate(network.layers)
            for slot in layer.outputs
            if self._is_dumping and self._wanted(layer.name) and (slot.tensor or layer.is_constant)
        ]
        outputs = set(network.outputs.values())
        computed = (s for _, s in self._dumped if not s.layer.is_constant and s not in outputs)
        self._job = Job(network, (), [s for s in computed if s.layer.operator is not INPUT])
        results = [slot.tensor for slot in self._job.results]
        if results != self._results:
            with self._refusals():
                self._run = runner.load(self._session(self._job, Target(runner.name)))
            self._results = results

    def _infer(self, inputs: list[Array]) -> list[Array]:
        slots = [*self.network.inputs.values(), *self._job.results]
        with self._refusals():
            arrays = [*inputs, *self._run(inputs)]
        values = {slot: shaped(array, slot) for slot, array in zip(slots, arrays, strict=True)}
        for guid, slot in self._dumped:
            constant = self._constants.get(slot)
            data = constant.data if constant else values[slot]
            self._dump(slot, guid, origin_of(slot, self.runner.title), data)
        return [values[slot].copy() for slot in self.network.outputs.values()]

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        try:
            yield
        except (Error, ImportError, MemoryError):
            raise
        except Exception as error:  # ONNX Runtime's exceptions share no other base
            words = " ".join(str(error).split())
            raise TargetError(f"{self._path}: {self.runner.title} cannot run it: {words}") from None
