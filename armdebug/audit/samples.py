"""The table of cases, and the samples that are drawn from them.

A case is a function from a `Draw` to a recipe. A sample is a network with its inputs, and the
outputs that an oracle expects.
"""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from armdebug.audit.drawing import Draw, Subject
from armdebug.formats.sketch import Sketch
from armdebug.graph.facts import kind_of
from armdebug.graph.network import Network
from workloads.ops import OPERATORS
from workloads.tensor import Array


@dataclass(eq=False)
class Sample:
    network: Network
    inputs: list[Array]
    #: The outputs' real values, not yet rounded to their types. Empty if no oracle gave them.
    expected: list[Array]
    #: The network as a file, and its twin in the wide types.
    model: Path | None = None
    twin: Path | None = None
    twin_inputs: list[Array] = field(default_factory=list)
    #: What the file was written from.
    sketch: Sketch | None = None
    #: For a chain, each of its operators alone, with what is expected of that.
    links: Sequence[tuple[Sketch, list[Array]]] = ()


class Recipe(Protocol):
    @property
    def format(self) -> str | None:
        """The kind of model file that it writes, if any."""

    def sample(self, draw: Draw, stem: Path) -> Sample:
        """`stem` is the path, less its suffix, of any file that is written."""


CaseFunction = Callable[[Draw], Recipe]


@dataclass(frozen=True)
class Case(Subject):
    function: CaseFunction
    #: The kinds of data to try. By default, all that the registry claims for the operator.
    kinds: tuple[str, ...]
    #: The kinds that LiteRT also runs as they are, and how many steps off its kernels may be.
    native: str = ""
    native_steps: float = 1
    #: How many roundings to the output's type the layers make.
    roundings: float = 1
    #: The kinds that its format gives no meaning, though a runtime may accept them.
    undefined: str = ""

    def sample(self, kind: str, folder: Path | str, seed: int = 0, **style: bool) -> Sample:
        """`style` is `large` or `plain`, as `Draw` takes them."""
        draw = Draw(self, kind, seed, **style)
        return self.function(draw).sample(draw, Path(folder, f"{self.name}.{kind}.{seed}"))


_CASES: dict[str, Case] = {}


def claimed_kinds(operator: str) -> tuple[str, ...]:
    return tuple(kind_of(*pair) for pair in OPERATORS[operator].types)


def add_case(
    name: str, operator: str, function: CaseFunction, kinds: str | None = None, **traits: Any
) -> None:
    assert name not in _CASES, name
    chosen = tuple(kinds.split()) if kinds else claimed_kinds(operator)
    _CASES[name] = Case(name, operator, function, chosen, **traits)


def case(*operators: str, **traits: Any) -> Callable[[CaseFunction], CaseFunction]:
    """Register the decorated function as a case of each operator. `traits` are `Case`'s fields."""

    def register(function: CaseFunction) -> CaseFunction:
        for operator in operators:
            add_case(f"{operator}-{function.__name__}", operator, function, **traits)
        return function

    return register


def all_cases(compound: bool = False) -> list[Case]:
    """The cases of one layer, and with `compound` the others too."""
    for module in pkgutil.iter_modules([str(Path(__file__).with_name("cases"))]):
        import_module(f"armdebug.audit.cases.{module.name}")
    return [case for case in _CASES.values() if compound or not case.compound]
