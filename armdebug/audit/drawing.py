"""Seeded shapes, parameters and tensors for the cases."""

import zlib

import numpy as np

from armdebug.formats.sketch import Operand
from workloads import DataType, Domain, Quantization, TensorInfo

BYTES = "quint8 qint8"
QUANTIZED = f"{BYTES} qint16"
FLOATS = "float32 float16 bfloat16"
REALS = f"{FLOATS} {QUANTIZED}"
INTEGERS = "uint8 int8 int16 int32 int64"
NUMBERS = f"{REALS} {INTEGERS}"

#: About a million elements at each rank, for the benchmark.
LARGE = [(), (2**20,), (1024, 1024), (64, 128, 128), (1, 128, 128, 64), (1, 16, 32, 32, 64)]


def kind_of(domain, dtype):
    """A kind is the name of a data type, after a "q" if it is quantized."""
    return "q" * (domain is Domain.QUANTIZED) + dtype.value


def covering(shape, kind, low, high, rng):
    """An info of `kind` whose quantization, if any, holds the real range with room to spare."""
    dtype = DataType.of(kind.removeprefix("q"))
    if not kind.startswith("q"):
        return TensorInfo(shape, dtype)
    low, high, (first, last) = min(low, 0), max(high, 1e-3), dtype.limits
    if dtype is DataType.INT16:  # symmetric, as TFLite wants it
        return TensorInfo(shape, dtype, Quantization(max(-low, high) / last * rng.uniform(1, 1.3)))
    scale = (high - low) / (last - first) * rng.uniform(1.01, 1.3)
    return TensorInfo(shape, dtype, Quantization(scale, first - round(low / scale)))


class Draw:
    """Makes the choices of one sample of a case, whose data is of one `kind`.

    A `large` one is for the benchmark. A `plain` one has no scalars, no negative or repeated axes,
    and no operands of different ranks: Arm NN 20.08 fails on these, and may crash.
    """

    def __init__(self, case, kind, seed=0, large=False, plain=False):
        self.case, self.kind, self.large, self.plain = case, kind, large, plain
        self.rng = np.random.default_rng([zlib.crc32(f"{case.name} {kind}".encode()), seed])
        self.is_quantized = kind.startswith("q")
        self.is_real = self.is_quantized or "float" in kind

    def integer(self, low, high):
        """Both ends are included."""
        return int(self.rng.integers(low, high + 1))

    def integers(self, count, low, high):
        return [self.integer(low, high) for _ in range(count)]

    def number(self, low, high):
        return float(np.float32(self.rng.uniform(low, high)))

    def choice(self, *options):
        return options[self.rng.integers(len(options))]

    def flag(self):
        return self.choice(False, True)

    def size(self, small, large):
        """Up to `small`, or in the benchmark `large`."""
        return large if self.large else self.integer(1, small)

    def shape(self, fewest=0, most=None):
        """A shape whose rank is within these bounds. With one bound but 0, it is that rank."""
        most = most or fewest or 5
        if self.large:
            return LARGE[min(max(fewest, 4), most)]
        rank = self.integer(max(fewest, self.plain), most)
        return tuple(self.choice(1, 2, 3, 4, 5, *[9, 17] * (rank < 4)) for _ in range(rank))

    def broadcastable(self, shape):
        """The shape itself, or one with leading axes dropped and others of size 1."""
        if self.flag():
            return shape
        dropped = 0 if self.plain else self.integer(0, len(shape))
        return tuple(self.choice(1, size) for size in shape[dropped:])

    def axis(self, rank):
        return self.integer(0 if self.plain else -rank, rank - 1)

    def axes(self, rank):
        """At least one, if there are any, in any order and from either end."""
        chosen = self.rng.permutation(rank)[: self.integer(1, max(rank - self.large, 1))]
        return [int(axis) - rank * (self.flag() and not self.plain) for axis in chosen]

    def tensor(self, shape, low=None, high=None, *, kind=None, like=None, constant=False):
        """Data from `low` to `high`: by default -4 to 4, or all that integers can hold.

        It has the quantization of `like`, if that is given.
        """
        kind = kind or self.kind
        info = like.info.with_shape(shape) if like else None
        if kind == "bool":
            values = self.rng.integers(0, 2, shape)
        elif kind.startswith("q") or "float" in kind:
            low, high = -4 if low is None else low, 4 if high is None else high
            info = info or covering(shape, kind, low, high, self.rng)
            values = self._stored(self.rng.uniform(low, high, shape), info)
        else:
            first, last = self._integer_limits(kind)
            low = first if low is None else max(first, np.ceil(low))
            values = self.rng.integers(low, last if high is None else high, shape, endpoint=True)
        info = info or TensorInfo(shape, kind)
        return Operand(np.asarray(values).astype(info.dtype.numpy), info, constant)

    def given(self, array):
        """An input, such as indices or a condition, whose type is not the one under test."""
        array = np.asarray(array)
        return Operand(array, TensorInfo(array.shape, array.dtype), is_data=False)

    def indices(self, shape, sizes, negative=False):
        values = self.rng.integers(-np.asarray(sizes) * negative, sizes, shape)
        return self.given(np.asarray(values, self.choice(np.int32, np.int64)))

    def weights(self, shape, channel_axis=0):
        """For a layer of this kind: int8 ones have a scale for each channel."""
        if self.kind not in ("qint8", "qint16"):
            return self.tensor(shape, -1, 1, constant=True)
        scales = self.rng.uniform(0.002, 0.01, shape[channel_axis])
        info = TensorInfo(shape, "int8", Quantization(scales, 0, channel_axis))
        return Operand(self.rng.integers(-127, 128, shape, np.int8), info, constant=True)

    def bias(self, channels, x, weights):
        if not self.is_quantized:
            return self.tensor((channels,), constant=True)
        scales = np.multiply(x.info.quantization.scales[0], weights.info.quantization.scales)
        dtype = "int64" if self.kind == "qint16" else "int32"
        info = TensorInfo((channels,), dtype, Quantization(scales, 0, 0))
        stored = self._stored(self.rng.uniform(-4, 4, channels), info).astype(dtype)
        return Operand(stored, info, constant=True)

    def _integer_limits(self, kind):
        """What both the kind and the oracle's stand-in for it hold."""
        whole = self.case.whole
        limits = (-11, 11) if whole == "float32" else DataType.of(whole).limits
        first, last = DataType.of(kind).limits
        return max(first, limits[0]), min(last, limits[1])

    @staticmethod
    def _stored(values, info):
        if info.quantization is None:
            return values
        scales, offsets = info.quantization.arrays(info.rank)
        return np.clip(np.rint(values / scales) + offsets, *info.dtype.limits)
