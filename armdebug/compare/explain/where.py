"""Which elements of a tensor are wrong, as data. `reports/causes.py` makes the sentences."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from workloads.tensor import Shape

#: NaN is held as text, since a float NaN would make two equal findings unequal.
Number = float | Literal["NaN"]


def number(value: float) -> Number:
    return "NaN" if math.isnan(value) else float(value)


class Role(Enum):
    """What the positions along an axis are."""

    BATCH_ITEM = auto()
    ROW = auto()
    COLUMN = auto()
    CHANNEL = auto()
    UNKNOWN = auto()
    #: All elements, in the order in which they lie in memory.
    ELEMENT = auto()


@dataclass(frozen=True)
class Axis:
    role: Role
    size: int
    #: For `Role.ELEMENT`, that of the flattened tensor.
    index: int = 0


@dataclass(frozen=True)
class Band:
    """Some positions along one axis."""

    axis: Axis
    positions: range | tuple[int, ...]
    #: If it is not 0, the positions repeat at this distance, as the lanes of a vector do.
    period: int = 0


@dataclass(frozen=True)
class Border:
    rows: Axis
    columns: Axis
    width: int


#: The elements that lie in every one of these parts.
Pattern = tuple[Band | Border, ...]


@dataclass(frozen=True)
class InputRange:
    """The elements whose input lies from `low` to `high`. An end that is open is None."""

    operand: str
    low: float | None
    high: float | None
    #: Whether the ends bound the input's size, whatever its sign.
    is_size: bool = False


Region = Pattern | InputRange


@dataclass(frozen=True)
class WrongValues:
    count: int
    size: int
    #: The worst element, and its values as the dump would print them.
    index: Shape
    actual: Number
    expected: Number
    #: Empty where the wrong elements are all of them, or are scattered.
    pattern: Pattern = ()
    #: Whether the whole tensor holds one value.
    is_uniform: bool = False
    #: False where no replay shows which of two runs is right.
    is_certain: bool = True
    #: For a constant that is not the model's: which input it is, and of which layer.
    constant: tuple[str, str] | None = None


@dataclass(frozen=True)
class NonFinite:
    count: int
    size: int
    #: The first NaN or Inf.
    index: Shape
    actual: Number
    inference: int
    pattern: Pattern = ()
    #: The right result there, if it is finite and no cause gives it.
    expected: float | None = None


@dataclass(frozen=True)
class WrongShape:
    actual: Shape
    expected: Shape
    index: None = None


Where = WrongValues | NonFinite | WrongShape
