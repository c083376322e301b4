"""One dumped tensor, and what is known of the run that dumped it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import numpy.typing as npt

from workloads.errors import require
from workloads.tensor import Array, DataType, Shape, TensorInfo

MAX_RECORDS = 2_000_000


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
    #: False where the values came through six printed digits that may have lost something.
    exact: bool = True
    #: How far each value may be off besides, where it was printed with a fixed number of decimals.
    slack: float = 0.0
    #: Of the raw bytes when they were dumped, so it sees what the six digits do not.
    checksum: str | None = None
    #: Whether Arm NN's text shows that the layer ran on an accelerator, such as CpuAcc or GpuAcc.
    accelerated: bool = False
    #: Whether the values are a file's bytes, to which only the model can give a type and a shape.
    is_raw: bool = False

    @cached_property
    def data(self) -> Array:
        """The stored values, parsed on first use. Text of unknown dtype gives float32."""
        return self.read()

    def read_as(self, dtype: npt.DTypeLike) -> Array:
        """The stored values in a dtype that the caller knows, say from the model."""
        return as_stored(self.read(), DataType.of(dtype))


def as_stored(values: Array, dtype: DataType) -> Array:
    """Values in the type that they were printed from. Integers must fit it without change."""
    with np.errstate(invalid="ignore", over="ignore"):
        stored = values.astype(dtype.numpy, copy=False)
    if stored is not values and not dtype.is_float:
        require(np.array_equal(stored, values), f"it holds values that are not {dtype}")
    return stored


def survives_text(values: Array) -> bool:
    """Whether six digits are sure to give these values back."""
    if values.dtype.itemsize <= 2 or values.size == 0:
        return True
    return values.dtype.kind in "iu" and -(10**6) <= values.min() <= values.max() <= 10**6


def raw_bytes(values: Array) -> memoryview:
    """The bytes of the values, in row-major order."""
    return np.ravel(values).view(np.uint8).data


def checksum(values: Array) -> str:
    import xxhash

    return xxhash.xxh3_64_hexdigest(raw_bytes(values))
