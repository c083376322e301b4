"""How importers say no."""

from collections.abc import Mapping, Sequence

from workloads.errors import Error, require
from workloads.tensor import Shape


class ModelError(Error):
    """A model file that is damaged, or holds what cannot be run."""


class Refusals:
    """The operators of a model that cannot be run, gathered so that all are listed at once."""

    def __init__(self) -> None:
        self._reasons: dict[str, str] = {}

    def add(self, kind: str, reason: str = "") -> None:
        self._reasons.setdefault(kind, reason)

    def __bool__(self) -> bool:
        return bool(self._reasons)

    def __str__(self) -> str:
        listed = (f"{kind} ({why})" if why else kind for kind, why in self._reasons.items())
        return f"unsupported operators: {', '.join(listed)}"


def chosen_shapes(
    names: Sequence[str], shapes: Mapping[str, Shape] | Sequence[Shape]
) -> list[Shape | None]:
    """For each of a model's inputs, the shape that the user gave it, if any."""
    if isinstance(shapes, Mapping):
        require(shapes.keys() <= set(names), f"shapes for {list(shapes)}, but inputs are {names}")
        return [shapes.get(name) for name in names]
    require(len(shapes) in (0, len(names)), f"{len(shapes)} shapes for the inputs {names}")
    return list(shapes) or [None] * len(names)
