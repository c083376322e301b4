"""Seeded shapes, parameters and tensors for the cases."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt

from armdebug.formats.sketch import Operand, Sketch
from workloads.tensor import Array, DataType, Quantization, Shape, TensorInfo

Option = TypeVar("Option")

BYTES = "quint8 qint8"
QUANTIZED = f"{BYTES} qint16"
FLOATS = "float32 float16 bfloat16"
REALS = f"{FLOATS} {QUANTIZED}"
INTEGERS = "uint8 int8 int16 int32 int64"
NUMBERS = f"{REALS} {INTEGERS}"

#: About a million elements at each rank, for the benchmark.
LARGE = [(), (2**20,), (1024, 1024), (64, 128, 128), (1, 128, 128, 64), (1, 16, 32, 32, 64)]


def is_real(kind: str) -> bool:
    return kind.startswith("q") or "float" in kind


@np.errstate(all="ignore")
def stored_values(values: Array, info: TensorInfo) -> Array:
    """Real values, rounded to a tensor's type."""
    if info.quantization:
        scales, offsets = info.quantization.arrays(info.rank)
        values = np.clip(np.rint(values / scales) + offsets, *info.dtype.limits)
    return np.asarray(values).astype(info.dtype.numpy)


@dataclass(frozen=True)
class Subject:
    """What a draw needs to know of its case."""

    name: str
    operator: str
    #: The type in which the oracle gets plain integers.
    whole: str = field(default="int64", kw_only=True)
    #: Whether it may have several operators, so that only `check` can say how near is right.
    compound: bool = field(default=False, kw_only=True)


class Draw:
    """Makes the choices of one sample of a case, whose data is of one `kind`.

    A `large` one is for the benchmark. A `plain` one has no scalars, no negative or repeated axes,
    and no operands of different ranks: Arm NN 20.08 fails on these, and may crash.
    """

    #: Whether this is an audit's draw, which has more variety and no undefined values.
    varied = False

    def __init__(
        self, case: Subject, kind: str, seed: int = 0, large: bool = False, plain: bool = False
    ):
        self.case, self.kind, self.large, self.plain = case, kind, large, plain
        self.rng = np.random.default_rng([zlib.crc32(f"{case.name} {kind}".encode()), seed])
        self.is_quantized = kind.startswith("q")
        self.is_real = is_real(kind)
        #: The model so far: a sketch of each operator, and the outputs. Both have unrounded values.
        self.links: list[tuple[Sketch, list[Array]]] = []
        self.outputs: dict[Operand, Array] = {}

    def integer(self, low: int, high: int) -> int:
        """Both ends are included."""
        return int(self.rng.integers(low, high + 1))

    def integers(self, count: int, low: int, high: int) -> list[int]:
        return [self.integer(low, high) for _ in range(count)]

    def number(self, low: float, high: float) -> float:
        return float(np.float32(self.rng.uniform(low, high)))

    def choice(self, *options: Option) -> Option:
        """Give the simplest first: a failure shrinks towards it."""
        return options[self.integer(0, len(options) - 1)]

    def flag(self) -> bool:
        return self.choice(False, True)

    def permutation(self, count: int) -> list[int]:
        return [int(place) for place in self.rng.permutation(count)]

    def size(self, small: int, large: int) -> int:
        """Up to `small`, or in the benchmark `large`."""
        return large if self.large else self.integer(1, small)

    def shape(self, fewest: int = 0, most: int | None = None) -> Shape:
        """A shape whose rank is within these bounds. With one bound but 0, it is that rank."""
        most = most or fewest or 5
        if self.large:
            return LARGE[min(max(fewest, 4), most)]
        rank = self.integer(max(fewest, self.plain), most)
        return tuple(self._length(rank) for _ in range(rank))

    def _length(self, rank: int) -> int:
        return self.choice(1, 2, 3, 4, 5, 9, 17) if rank < 4 else self.integer(1, 5)

    def broadcastable(self, shape: Shape) -> Shape:
        """The shape itself, or one with leading axes dropped and others of size 1."""
        if self.flag():
            return shape
        dropped = 0 if self.plain else self.integer(0, len(shape))
        return tuple(self.choice(1, size) for size in shape[dropped:])

    def axis(self, rank: int) -> int:
        return self.integer(0 if self.plain else -rank, rank - 1)

    def axes(self, rank: int) -> list[int]:
        """At least one, if there are any, in any order and from either end."""
        chosen = self.permutation(rank)[: self.integer(1, max(rank - self.large, 1))]
        return [axis - rank if self.flag() and not self.plain else axis for axis in chosen]

    def tensor(
        self,
        shape: Sequence[int],
        low: float | None = None,
        high: float | None = None,
        *,
        kind: str | None = None,
        like: Operand | None = None,
        constant: bool = False,
    ) -> Operand:
        """Data from `low` to `high`: by default -4 to 4, or all that integers can hold.

        It has the quantization of `like`, if that is given.
        """
        kind, shape = kind or self.kind, tuple(shape)
        info = like.info.with_shape(shape) if like else None
        values: Array
        if kind == "bool":
            values = self.rng.integers(0, 2, shape)
        elif is_real(kind):
            if low is None and high is None:
                low, high = self._usual_range(info)
            low, high = -4 if low is None else low, 4 if high is None else high
            info = info or self._covering(shape, kind, low, high)
            values = self._reals(shape, low, high)
        else:
            first, last = self._integer_limits(kind)
            first = first if low is None else max(first, int(np.ceil(low)))
            last = last if high is None else int(high)
            values = self.rng.integers(first, last, shape, endpoint=True)
        info = info or TensorInfo(shape, kind)
        return Operand(stored_values(values, info), info, constant)

    def given(self, values: npt.ArrayLike) -> Operand:
        """An input, such as indices or a condition, whose type is not the one under test."""
        array = np.asarray(values)
        return Operand(array, TensorInfo(array.shape, array.dtype), is_data=False)

    def indices(self, shape: Sequence[int], sizes: Any, negative: bool = False) -> Operand:
        values = self.rng.integers(-np.asarray(sizes) * negative, sizes, tuple(shape))
        return self.given(np.asarray(values, self.choice("int32", "int64")))

    def weights(self, shape: Shape, channel_axis: int = 0) -> Operand:
        """For a layer of this kind: int8 ones have a scale for each channel."""
        if self.kind not in ("qint8", "qint16"):
            return self.tensor(shape, -1, 1, constant=True)
        scales = self._weight_scales(shape[channel_axis])
        info = TensorInfo(shape, "int8", Quantization(scales, 0, channel_axis))
        return Operand(self.rng.integers(-127, 128, shape, np.int8), info, constant=True)

    def bias(self, channels: int, x: Operand, weights: Operand) -> Operand:
        if not (x.info.quantization and weights.info.quantization):
            return self.tensor((channels,), constant=True)
        scales = np.multiply(x.info.quantization.scales[0], weights.info.quantization.scales)
        dtype = "int64" if self.kind == "qint16" else "int32"
        info = TensorInfo((channels,), dtype, Quantization(scales, 0, 0))
        values = self.rng.uniform(-4, 4, channels) * self._bias_share(x)
        return Operand(stored_values(values, info), info, constant=True)

    def output_info(self, shape: Shape, kind: str, low: float, high: float) -> TensorInfo:
        """The info of a result whose values lie from `low` to `high`."""
        return self._covering(shape, kind, low, high)

    def _covering(self, shape: Shape, kind: str, low: float, high: float) -> TensorInfo:
        """An info whose quantization, if any, holds the real range with room to spare."""
        dtype = DataType.of(kind.removeprefix("q"))
        if not kind.startswith("q"):
            return TensorInfo(shape, dtype)
        low, high, (first, last) = min(low, 0), max(high, 1e-3), dtype.limits
        if dtype is DataType.INT16:  # symmetric, as TFLite wants it
            scale = max(-low, high) / last * self.rng.uniform(1, 1.3)
            return TensorInfo(shape, dtype, Quantization(scale))
        scale = (high - low) / (last - first) * self.rng.uniform(1.01, 1.3)
        return TensorInfo(shape, dtype, Quantization(scale, first - round(low / scale)))

    def _usual_range(self, like: TensorInfo | None) -> tuple[float, float]:
        return -4, 4

    def _reals(self, shape: Shape, low: float, high: float) -> Array:
        return self.rng.uniform(low, high, shape)

    def _weight_scales(self, channels: int) -> Array:
        return self.rng.uniform(0.002, 0.01, channels)

    def _bias_share(self, x: Operand) -> float:
        return 1

    def _integer_limits(self, kind: str) -> tuple[int, int]:
        """What both the kind and the oracle's stand-in for it hold."""
        whole = self.case.whole
        limits = (-11, 11) if whole == "float32" else DataType.of(whole).limits
        first, last = DataType.of(kind).limits
        return max(first, limits[0]), min(last, limits[1])
