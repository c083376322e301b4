"""What a tensor is: its data type, shape and quantization, and the handle to its values."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from enum import Flag, StrEnum, auto
from functools import cached_property
from typing import Any, Protocol, final

import numpy as np
import numpy.typing as npt

from workloads.errors import InvalidArgumentError, require

Array = npt.NDArray[Any]
Shape = tuple[int, ...]

MAX_RANK = 8
MAX_ELEMENTS = 2**31 - 1  # kernels index with 32-bit integers


class DataType(StrEnum):
    """How values are stored. Whether integers stand for real numbers is up to `Quantization`."""

    FLOAT32 = "float32"
    FLOAT16 = "float16"
    BFLOAT16 = "bfloat16"
    UINT8 = "uint8"
    INT8 = "int8"
    INT16 = "int16"
    INT32 = "int32"
    INT64 = "int64"
    BOOLEAN = "bool"

    @classmethod
    def of(cls, dtype: npt.DTypeLike) -> DataType:
        """The data type for a NumPy dtype or its name."""
        name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
        try:
            return cls(name)
        except ValueError:
            raise InvalidArgumentError(f"{name} is not one of {', '.join(cls)}") from None

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self is DataType.BFLOAT16:
            import ml_dtypes  # takes most of a second, so only on demand

            bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
            return bfloat16
        return np.dtype(self.value)

    @property
    def is_float(self) -> bool:
        return self in (DataType.FLOAT32, DataType.FLOAT16, DataType.BFLOAT16)

    @property
    def limits(self) -> tuple[int, int]:
        """The smallest and largest value of an integer type."""
        limits = np.iinfo(self.numpy)
        return limits.min, limits.max

    @property
    def armnn_name(self) -> str:
        return _ARMNN_NAMES[self]


_ARMNN_NAMES = {
    DataType.FLOAT32: "Float32",
    DataType.FLOAT16: "Float16",
    DataType.BFLOAT16: "BFloat16",
    DataType.UINT8: "QAsymmU8",
    DataType.INT8: "QAsymmS8",
    DataType.INT16: "QSymm16",
    DataType.INT32: "Signed32",
    DataType.INT64: "Signed64",
    DataType.BOOLEAN: "Boolean",
}


class Domain(Flag):
    """What stored values mean. Operators say which domains they take."""

    FLOAT = auto()
    QUANTIZED = auto()
    INTEGER = auto()
    BOOLEAN = auto()
    REAL = FLOAT | QUANTIZED
    NUMBER = REAL | INTEGER
    ANY = NUMBER | BOOLEAN


@dataclass(frozen=True, init=False)
class Quantization:
    """`real = (stored - offset) * scale`, with one pair per tensor or per index of `axis`."""

    scales: tuple[float, ...]
    offsets: tuple[int, ...]
    axis: int | None

    def __init__(self, scales: npt.ArrayLike, offsets: npt.ArrayLike = 0, axis: int | None = None):
        scale, offset = np.ravel(scales).astype(np.float32), np.ravel(offsets).astype(np.int64)
        require(  # converters give a channel whose weights are all zero the scale 0
            scale.size and scale.min() >= 0 and 0 < scale.max() < np.inf,
            "quantization scales must be positive and finite",
        )
        require(offset.size in (1, scale.size), f"{offset.size} offsets for {scale.size} scales")
        require(scale.size == 1 or axis is not None, "several scales need an axis")
        object.__setattr__(self, "scales", tuple(scale.tolist()))
        object.__setattr__(self, "offsets", tuple(offset.tolist()) * (scale.size // offset.size))
        object.__setattr__(self, "axis", axis if scale.size > 1 else None)

    def arrays(self, rank: int) -> tuple[Array, Array]:
        """The float32 scales and int32 offsets, shaped to broadcast over a tensor of `rank`."""
        shape = [-1 if axis == self.axis else 1 for axis in range(rank)]
        return (
            np.array(self.scales, np.float32).reshape(shape),
            np.array(self.offsets, np.int32).reshape(shape),
        )

    def __str__(self) -> str:
        if self.axis is None:
            return f"scale {self.scales[0]:g}, offset {self.offsets[0]}"
        return f"{len(self.scales)} scales along axis {self.axis}"


@final
@dataclass(frozen=True, init=False)
class TensorInfo:
    """All that is known of a tensor but its values."""

    shape: Shape
    dtype: DataType
    quantization: Quantization | None

    def __init__(
        self,
        shape: Shape | list[int],
        dtype: npt.DTypeLike = DataType.FLOAT32,
        quantization: Quantization | None = None,
    ):
        object.__setattr__(self, "shape", tuple(map(int, shape)))
        object.__setattr__(self, "dtype", DataType.of(dtype))
        object.__setattr__(self, "quantization", quantization)
        if self.rank > MAX_RANK or min(self.shape, default=0) < 0:
            raise InvalidArgumentError(f"{self} needs at most {MAX_RANK} axes, none negative")
        if math.prod(filter(None, self.shape)) > MAX_ELEMENTS:
            raise InvalidArgumentError(f"{self} is over the limit of {MAX_ELEMENTS:,} elements")
        if quantization is not None:
            self._check(quantization)

    def _check(self, quantization: Quantization) -> None:
        if self.dtype.is_float or self.dtype is DataType.BOOLEAN:
            raise InvalidArgumentError(f"{self.dtype} cannot be quantized")
        low, high = self.dtype.limits
        if not low <= min(quantization.offsets) <= max(quantization.offsets) <= high:
            raise InvalidArgumentError(f"{self} has an offset outside {low}..{high}")
        axis = quantization.axis
        if axis is not None and self.shape[axis : axis + 1] != (len(quantization.scales),):
            raise InvalidArgumentError(f"{self} needs one scale for each index of that axis")

    @property
    def rank(self) -> int:
        return len(self.shape)

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def nbytes(self) -> int:
        return self.size * self.dtype.numpy.itemsize

    @property
    def domain(self) -> Domain:
        if self.quantization is not None:
            return Domain.QUANTIZED
        if self.dtype.is_float:
            return Domain.FLOAT
        return Domain.BOOLEAN if self.dtype is DataType.BOOLEAN else Domain.INTEGER

    def with_shape(self, shape: Shape | list[int]) -> TensorInfo:
        return replace(self, shape=tuple(shape))

    def __str__(self) -> str:
        text = f"{self.dtype} {list(self.shape)}"
        return f"{text} ({self.quantization})" if self.quantization else text


@dataclass
class Transfer:
    """Values on their way to the host. This plain kind has arrived."""

    array: Array

    def has_arrived(self) -> bool:
        return True

    def wait(self) -> Array:
        return self.array


class DeviceMemory(Protocol):
    """What a backend with memory of its own puts behind a `Block`."""

    def fetch(self, info: TensorInfo) -> Transfer:
        """Start to copy the values that the work queued so far leaves here, into a new array."""


@dataclass(eq=False)
class Block:
    """Room on a device, allocated on first use. Tensors with disjoint lives may share one."""

    nbytes: int
    memory: DeviceMemory | None = None


@final
class Tensor:
    """A handle to values that live on the host, on a device or on both.

    Values cross only when the other side asks for them, so workloads of different backends can
    share a handle. Host arrays are replaced, never written to: whoever holds one may keep it.
    Workloads may read a `constant` tensor once, when they are configured.
    """

    def __init__(self, info: TensorInfo, *, constant: bool = False, block: Block | None = None):
        self.info = info
        self.constant = constant
        self.block = block or Block(info.nbytes)
        self.on_device = False
        #: What workloads made of a constant, such as packed weights, under keys of their own. The
        #: workloads for other shapes find it here.
        self.prepared: dict[Hashable, Any] = {}
        self._data: Array | None = None

    @classmethod
    def of(
        cls, array: Array, quantization: Quantization | None = None, *, constant: bool = False
    ) -> Tensor:
        """A tensor that holds a copy of `array`."""
        tensor = cls(TensorInfo(array.shape, array.dtype, quantization), constant=constant)
        tensor.data = np.array(array, order="C")
        return tensor

    @property
    def data(self) -> Array:
        """The stored values, as a read-only array. They are zeros until something writes them."""
        return self._hold(self.fetch().wait()) if self._data is None else self._data

    @data.setter
    def data(self, array: Array) -> None:
        if array.shape != self.info.shape or array.dtype != self.info.dtype.numpy:
            raise InvalidArgumentError(
                f"expected {self.info}, got {array.dtype} {list(array.shape)}"
            )
        self._hold(np.asarray(array, order="C").view())
        self.on_device = False

    def fetch(self) -> Transfer:
        """The values as they are now, with no wait for the device."""
        if self._data is not None:
            return Transfer(self._data)
        if self.on_device and self.block.memory:
            return self.block.memory.fetch(self.info)
        return Transfer(self._hold(np.zeros(self.info.shape, self.info.dtype.numpy)))

    def _hold(self, array: Array) -> Array:
        array.setflags(write=False)
        self._data = array
        return array

    def written_on_device(self) -> None:
        """Note that the device holds the newest values."""
        self._data = None
        self.on_device = True

    def release(self) -> None:
        """Drop the values, once nothing more will read them."""
        self._data = None
        self.on_device = False

    def __repr__(self) -> str:
        return f"<Tensor {self.info}>"
