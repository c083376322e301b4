"""The operator registry, and the validation that all operators share."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, TypeVar

from workloads.errors import InvalidArgumentError, require
from workloads.ops.traits import Trait
from workloads.tensor import DataType, Domain, Shape, TensorInfo

Rule = TypeVar("Rule", bound=Callable[..., TensorInfo | Sequence[TensorInfo]])

OPERATORS: dict[str, Operator] = {}

#: The types that data usually has. Only biases are quantized in more than 16 bits.
USUAL_TYPES = [
    (domain, DataType(name))
    for domain, names in {
        Domain.FLOAT: "float32 float16 bfloat16",
        Domain.QUANTIZED: "uint8 int8 int16",
        Domain.INTEGER: "uint8 int8 int16 int32 int64",
        Domain.BOOLEAN: "bool",
    }.items()
    for name in names.split()
]


@dataclass(frozen=True)
class Descriptor:
    """An operator's parameters. Each field's default is neutral, such as a stride of 1.

    Lists may be given for tuples, and an enum's value for the enum.
    """

    def __post_init__(self) -> None:
        for field in fields(self):
            value = _frozen(getattr(self, field.name))
            if isinstance(field.default, Enum):
                choices = {member.value: member for member in type(field.default)}
                if value not in choices:
                    raise InvalidArgumentError(
                        f"{field.name} must be one of {', '.join(choices)}, got {value!r}"
                    )
                value = choices[value]
            object.__setattr__(self, field.name, value)

    @property
    def traits(self) -> Trait:
        """The traits that an operator has only with these parameters."""
        return Trait.NONE


def _frozen(value: object) -> object:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


class Kind(Enum):
    """How outputs depend on inputs, which says how rounding errors can grow."""

    MOVE = auto()  #: each output is one of the input values, or a constant
    POINTWISE = auto()  #: each output is a function of the inputs at its own index
    SUM = auto()  #: each output is a sum of inputs or of their products, perhaps scaled
    OTHER = auto()


@dataclass(frozen=True, eq=False)
class Operator:
    """A row of the registry.

    `rule(descriptor, *inputs)` refuses bad arguments and returns the outputs' infos. Its signature
    gives the inputs' names, and says which are optional and whether more may follow.
    """

    name: str
    family: str
    rule: Callable[..., TensorInfo | Sequence[TensorInfo]]
    descriptor: Callable[..., Any]
    #: The domains of the principal input.
    takes: Domain = Domain.REAL
    kind: Kind = Kind.OTHER
    #: The domains that the caller may choose for the outputs, where the rule does not decide.
    gives: Domain | None = None
    #: The inputs and outputs that may have a scale per channel.
    per_axis: tuple[str, ...] = ()
    #: For each input that holds state, its index and the slot of the output with the next state.
    state: tuple[tuple[int, int], ...] = ()
    #: The input that holds the data, where a condition or indices come before it.
    principal: int = 0
    #: The data types of the principal input, if not all those of its domains.
    only: tuple[DataType, ...] = ()
    #: What is true of it whatever its parameters.
    traits: Trait = Trait.NONE

    def traits_with(self, descriptor: Descriptor) -> Trait:
        """All that is true of the operator when it has the parameters in `descriptor`."""
        implied = Trait.PICKS if self.kind is Kind.MOVE else Trait.NONE
        return self.traits | descriptor.traits | implied

    @property
    def stateful(self) -> bool:
        """Whether an execution can depend on the ones before it."""
        return bool(self.state)

    def carried(self, descriptor: Any) -> dict[int, int]:
        """The inputs that only the first execution reads, and the slots that later ones take."""
        return dict(self.state) if self.state and descriptor.keep_state else {}

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.rule).parameters.values())[1:]

    @property
    def types(self) -> list[tuple[Domain, DataType]]:
        """Those of `USUAL_TYPES` that the principal input, or else the output, may have."""
        return [
            (domain, dtype)
            for domain, dtype in USUAL_TYPES
            if domain in self.takes and dtype in (self.only or DataType)
        ]

    def describe(self, parameters: Mapping[str, Any], base: Descriptor | None = None) -> Any:
        """A descriptor with these fields. The others are as in `base`, or else the defaults."""
        try:
            return replace(base, **parameters) if base else self.descriptor(**parameters)
        except TypeError as error:
            raise InvalidArgumentError(str(error)) from None

    def input_names(self, count: int) -> list[str]:
        names = [p.name for p in self._parameters if p.kind is not p.VAR_POSITIONAL]
        return (names + [f"input{n + 1}" for n in range(len(names), count)])[:count]

    def output_names(self, count: int) -> list[str]:
        return ["output"] if count == 1 else [f"output{n + 1}" for n in range(count)]

    def infer(self, inputs: Sequence[TensorInfo | None], descriptor: object) -> list[TensorInfo]:
        """The outputs for these inputs. Quantization, where there is any, follows the input."""
        try:
            self._check_inputs(inputs, descriptor)
            outputs = self.rule(descriptor, *inputs)
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"{self.name}: {error}") from None
        return [outputs] if isinstance(outputs, TensorInfo) else list(outputs)

    def check(
        self, inputs: Sequence[TensorInfo | None], outputs: Sequence[TensorInfo], descriptor: object
    ) -> None:
        """Refuse a wrong count, dtype, shape or quantization of inputs or outputs."""
        inferred = self.infer(inputs, descriptor)
        try:
            self._check_outputs(outputs, inferred)
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"{self.name}: {error}") from None

    def _check_inputs(self, inputs: Sequence[TensorInfo | None], descriptor: object) -> None:
        require(
            type(descriptor) is self.descriptor,
            f"expected a {self.descriptor.__name__}, got {type(descriptor).__name__}",
        )
        named = [p for p in self._parameters if p.kind is not p.VAR_POSITIONAL]
        variadic = len(named) < len(self._parameters)
        optional = {p.name for p in named if p.default is None}
        fewest = 1 if variadic and not named else len(named) - len(optional)
        if len(inputs) < fewest or (len(inputs) > len(named) and not variadic):
            most = " or more" if variadic else f" to {len(named)}" if optional else ""
            raise InvalidArgumentError(f"expected {fewest}{most} inputs, got {len(inputs)}")
        names = self.input_names(len(inputs))
        for name, info in zip(names, inputs, strict=True):
            if info is None:
                require(name in optional, f"{name} is missing")
            else:
                self._check_quantization(name, info)
        if inputs and (principal := inputs[self.principal]):
            name, dtype = names[self.principal], principal.dtype
            require_domain(name, principal, self.takes)
            if self.only and dtype not in self.only:
                raise InvalidArgumentError(f"{name} must be {' or '.join(self.only)}, got {dtype}")

    def _check_outputs(self, outputs: Sequence[TensorInfo], inferred: list[TensorInfo]) -> None:
        count = len(inferred)
        require(len(outputs) == count, f"expected {count} outputs, got {len(outputs)}")
        for name, info, expected in zip(self.output_names(count), outputs, inferred, strict=True):
            self._check_quantization(name, info)
            if self.gives is not None:
                require_domain(name, info, self.gives)
            elif (info.dtype, info.domain) != (expected.dtype, expected.domain):
                raise InvalidArgumentError(f"{name} must be {_type(expected)}, got {_type(info)}")
            if info.shape != expected.shape:
                raise InvalidArgumentError(
                    f"{name} must have shape {list(expected.shape)}, got {list(info.shape)}"
                )

    def _check_quantization(self, name: str, info: TensorInfo) -> None:
        if info.quantization and info.quantization.axis is not None:
            require(name in self.per_axis, f"{name} must have one scale, not one per channel")

    def __repr__(self) -> str:
        return f"<Operator {self.name}>"


def operator(
    *names: str, descriptor: type[Descriptor] = Descriptor, **traits: Any
) -> Callable[[Rule], Rule]:
    """Register the decorated rule as each operator named. `traits` are `Operator`'s fields."""

    def register(rule: Rule) -> Rule:
        family = rule.__module__.rpartition(".")[2]
        for name in names:
            require(name not in OPERATORS, f"there is an operator {name!r} already")
            OPERATORS[name] = Operator(name, family, rule, descriptor, **traits)
        return rule

    return register


def require_domain(name: str, info: TensorInfo, domains: Domain) -> None:
    if info.domain not in domains:
        wanted = " or ".join(str(domain.name).lower() for domain in domains)
        raise InvalidArgumentError(f"{name} must be {wanted}, got {_type(info)}")


def require_rank(rank: int, **tensors: TensorInfo) -> None:
    for name, info in tensors.items():
        require(info.rank == rank, f"{name} must have {rank} axes, got {list(info.shape)}")


def require_shapes(**tensors: tuple[TensorInfo | None, Shape]) -> None:
    """Each tensor that is present must hold real numbers, in the shape beside it."""
    for name, (info, shape) in tensors.items():
        if info:
            require_domain(name, info, Domain.REAL)
            require(info.shape == shape, f"{name} must have shape {list(shape)}, got {info}")


def require_same_type(*tensors: TensorInfo) -> None:
    types = list(dict.fromkeys(map(_type, tensors)))
    require(len(types) == 1, f"inputs must have one type, got {' and '.join(types)}")


def axis_of(info: TensorInfo, axis: int) -> int:
    """`axis` counted from the front, where a negative one counts from the back."""
    require(-info.rank <= axis < info.rank, f"shape {list(info.shape)} has no axis {axis}")
    return axis % info.rank


def _type(info: TensorInfo) -> str:
    return f"quantized {info.dtype}" if info.quantization else str(info.dtype)
