"""The life cycle of every workload: validate, configure, execute."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from workloads import log, profiling
from workloads.errors import BackendUnavailableError, Error, InvalidArgumentError, require
from workloads.ops import OPERATORS, Descriptor, Operator
from workloads.tensor import Tensor, TensorInfo

D = TypeVar("D", bound=Descriptor)

#: For each backend, the prefix of its classes' names and the package that holds them.
BACKENDS = {"CpuRef": ("Ref", "workloads.reference"), "GpuAcc": ("Cl", "workloads.cl")}

_classes: dict[tuple[str, str], type[Workload[Any]]] = {}
_guids = itertools.count()


@dataclass(frozen=True)
class Support:
    """The answer of `validate`: true if supported, else false with a `reason`."""

    reason: str = ""

    def __bool__(self) -> bool:
        return not self.reason


class Executable(Protocol):
    def execute(self) -> None: ...


#: Some work of an inference, and the tensors that are dead once it is done.
Turn = tuple[Executable, list[Tensor]]


class Workload(ABC, Generic[D]):
    """One operator on one backend, bound to its tensors.

    A subclass that names an operator is registered as that operator's workload on its backend:

        class ClSubtractionWorkload(Elementwise, operator="Subtraction"): ...

    If the backend has one already, that is refused, unless the subclass also says `replace=True`.
    """

    backend: ClassVar[str]
    operator: ClassVar[Operator]

    def __init_subclass__(
        cls, *, operator: str | Operator | None = None, replace: bool = False
    ) -> None:
        super().__init_subclass__()
        if operator is None:
            return
        if isinstance(operator, str):
            require(operator in OPERATORS, f"{cls.__name__}: there is no operator {operator!r}")
            operator = OPERATORS[operator]
        cls.operator = operator
        if (taken := workload_class(cls.backend, cls.operator)) and not replace:
            raise InvalidArgumentError(
                f"{cls.backend} already runs {operator.name} with "
                f"{taken.__module__}.{taken.__name__}: "
                f"give {cls.__name__} replace=True to take its place"
            )
        _classes[cls.backend, operator.name] = cls

    def __init__(
        self,
        inputs: Sequence[Tensor | None],
        outputs: Sequence[Tensor],
        descriptor: D | None = None,
        *,
        name: str | None = None,
        build: bool = True,
    ):
        """Validate and configure.

        `inputs` and `outputs` are in the operator's order; an absent optional input is `None`, or
        left off. `descriptor` holds the operator's parameters. `name` stands in errors and logs.
        With `build` false, the caller calls `build` once it has placed the tensors in memory.
        """
        self.inputs, self.outputs = tuple(inputs), tuple(outputs)
        self.input_infos = tuple(tensor and tensor.info for tensor in inputs)
        self.output_infos = tuple(tensor.info for tensor in outputs)
        self.descriptor: D = descriptor or self.operator.descriptor()
        self.name = type(self).__name__ if name is None else name
        self.guid = next(_guids)
        logged = log.Configuration(
            type(self).__name__,
            self.backend,
            self.name,
            self.operator,
            self.input_infos,
            self.output_infos,
            self.descriptor,
        )
        try:
            self._check_all(self.input_infos, self.output_infos, self.descriptor)
            log.log_parameters(logged)
            with profiling.scope(f"{type(self).__name__}_configure", layer=self.name):
                self.configure()
                if build:
                    self.build()
        except Error as error:
            error.layer = self.name
            raise
        log.log_instantiated(logged)

    @classmethod
    def validate(
        cls,
        inputs: Sequence[TensorInfo | None],
        outputs: Sequence[TensorInfo],
        descriptor: D | None = None,
    ) -> Support:
        """Whether these tensors can be run, and if not, why. It allocates nothing."""
        try:
            cls._check_all(inputs, outputs, descriptor or cls.operator.descriptor())
        except (InvalidArgumentError, BackendUnavailableError) as error:
            return Support(str(error))
        return Support()

    @classmethod
    def _check_all(
        cls, inputs: Sequence[TensorInfo | None], outputs: Sequence[TensorInfo], descriptor: D
    ) -> None:
        cls.operator.check(inputs, outputs, descriptor)
        cls.check(inputs, outputs, descriptor)

    def input_info(self, index: int) -> TensorInfo:
        """The info of an input that is known to be present."""
        info = self.input_infos[index]
        assert info
        return info

    def tensors(self) -> list[Tensor]:
        """The tensors that an execution reads or writes."""
        return [*filter(None, self.inputs), *self.outputs]

    def execute(self) -> None:
        """Compute the outputs from the inputs."""
        try:
            if profiling.current_event.get() is None:
                self.run()
            else:
                with profiling.scope(f"{type(self).__name__}_Execute", self.guid, self.name):
                    self.run()
        except Error as error:
            error.layer = self.name
            raise

    @classmethod
    def check(
        cls, inputs: Sequence[TensorInfo | None], outputs: Sequence[TensorInfo], descriptor: D
    ) -> None:
        """Refuse what the operator allows but this backend cannot do."""

    def configure(self) -> None:
        """Prepare all that does not change from one execution to the next."""

    def build(self) -> None:
        """Finish configuring, now that the tensors' places in a device's memory are settled."""

    @abstractmethod
    def run(self) -> None:
        """Do the work of one execution."""


def workload_class(backend: str, operator: Operator) -> type[Workload[Any]] | None:
    """The class that runs `operator` on `backend`, if any. Only its family is imported."""
    if (backend, operator.name) not in _classes:
        module = f"{BACKENDS[backend][1]}.{operator.family}"
        if find_spec(module):
            import_module(module)
    return _classes.get((backend, operator.name))
