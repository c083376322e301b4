"""The shapes that only a run can tell: those of operators that we cannot run ourselves."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from armdebug.formats.refusals import Shapes
from workloads.tensor import Shape


def slot_key(layer: str, slot: int) -> str:
    """Under this, a `ShapeFinder` gives a layer's output shape, beside those of the inputs."""
    return f"{layer}, slot {slot}"


class DumpedShapes:
    """Finding them may mean opening a dump, so it waits until one is wanted."""

    def __init__(self, shapes: Shapes, inputs: Sequence[str]):
        self._shapes, self._inputs = shapes, inputs

    def get(self, layer: str, slot: int = 0) -> Shape | None:
        return self._found.get(slot_key(layer, slot))

    @cached_property
    def _found(self) -> Mapping[str, Shape]:
        return self._shapes(self._inputs) if callable(self._shapes) else {}
