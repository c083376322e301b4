"""How importers say no."""

from collections.abc import Callable, Collection, Mapping, Sequence

from workloads.errors import Error, require
from workloads.tensor import Shape

#: Given the names of a model's inputs, finds what shapes it can for them. See also `DumpedShapes`.
ShapeFinder = Callable[[Sequence[str]], Mapping[str, Shape]]
#: Input shapes in place of the model's own, by name or in order, or a way to fill open ones.
Shapes = Mapping[str, Shape] | Sequence[Shape] | ShapeFinder


class ModelError(Error):
    """A model file that is damaged, or holds what cannot be run."""


class Refusals:
    """The operators of a model that cannot be run, gathered so that all are listed at once."""

    def __init__(self) -> None:
        self._reasons: dict[str, str] = {}
        #: Said after the list, where the cause may lie outside the operators.
        self.remark = ""

    def add(self, kind: str, reason: str = "") -> None:
        self._reasons.setdefault(kind, reason)

    def __bool__(self) -> bool:
        return bool(self._reasons)

    def __str__(self) -> str:
        listed = (f"{kind} ({why})" if why else kind for kind, why in self._reasons.items())
        return f"unsupported operators: {', '.join(listed)}{self.remark}"


def chosen_shapes(
    names: Sequence[str], shapes: Shapes, left_open: Collection[str] = ()
) -> list[Shape | None]:
    """For each of a model's inputs, the shape that the user gave it, if any."""
    if callable(shapes):
        found = shapes(names) if left_open else {}
        return [found.get(name) if name in left_open else None for name in names]
    if isinstance(shapes, Mapping):
        require(shapes.keys() <= set(names), f"shapes for {list(shapes)}, but inputs are {names}")
        return [shapes.get(name) for name in names]
    require(len(shapes) in (0, len(names)), f"{len(shapes)} shapes for the inputs {names}")
    return list(shapes) or [None] * len(names)
