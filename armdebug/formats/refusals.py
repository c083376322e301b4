"""How a reader refuses a model."""

from collections.abc import Callable, Mapping, Sequence

from workloads.errors import Error
from workloads.tensor import Shape

#: Given the names of a model's inputs, finds what shapes it can for them.
ShapeFinder = Callable[[Sequence[str]], Mapping[str, Shape]]
#: Input shapes in place of the model's own, by name or in order, or a way to fill open ones.
Shapes = Mapping[str, Shape] | Sequence[Shape] | ShapeFinder


class SampleShape(tuple[int, ...]):
    """The shape of the array in a data file, which may have a first axis of samples.

    `shape` is None for a file that has none to tell, such as a picture. With `one_sample`, a first
    axis that the model leaves open becomes 1.
    """

    is_known: bool
    one_sample: bool

    def __new__(cls, shape: Shape | None, one_sample: bool = False) -> "SampleShape":
        self = super().__new__(cls, shape or ())
        self.is_known, self.one_sample = shape is not None, one_sample
        return self

    def of_input(self, declared: Sequence[int | None] | None) -> Shape | None:
        """The shape of an input that is `declared` so, with None for each open size."""
        if not declared:
            return tuple(self) if self.is_known else None
        if not self.is_known:
            sizes = tuple(size for size in declared[1:] if isinstance(size, int))
            return (1, *sizes) if 0 < len(sizes) == len(declared) - 1 else None
        if len(self) == len(declared) + 1:
            return self[1:]
        if len(self) == len(declared) - 1 > 0:
            return 1, *self
        if len(self) == len(declared) > 1 and (self.one_sample or declared[0] == 1):
            return declared[0] if isinstance(declared[0], int) else 1, *self[1:]
        return tuple(self)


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
