"""One dumped tensor, and what is known of the run that dumped it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from workloads.tensor import Array, Shape, TensorInfo


@dataclass(frozen=True)
class Origin:
    """What Arm NN's text does not say about the layer behind a record."""

    operator: str
    backend: str
    #: The name and slot of each input.
    inputs: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True)
class Provenance:
    """How a dump was made."""

    #: "armdebug", "tflite" or "onnxruntime".
    executor: str = "armdebug"
    backends: tuple[str, ...] = ()
    model_path: str | None = None
    model_sha256: str | None = None
    subgraph: int = 0
    fp16: bool = False
    #: The globs that limited what was dumped.
    layers: tuple[str, ...] = ()
    #: How many inferences were planned, where that was known ahead.
    inferences: int | None = None


@dataclass(frozen=True, eq=False)
class Record:
    """One output slot of one layer, in one inference."""

    name: str
    slot: int
    inference: int
    guid: int
    shape: Shape
    #: Gives the values without keeping them, for one pass over a large dump.
    read: Callable[[], Array] = field(repr=False)
    #: The dtype and quantization, where the dump tells them.
    info: TensorInfo | None = None
    origin: Origin | None = None

    @cached_property
    def data(self) -> Array:
        """The stored values, parsed on first use."""
        return self.read()
