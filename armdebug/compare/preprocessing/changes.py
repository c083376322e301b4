"""What can happen to an input on its way to a network. `reports/inputs.py` puts each in words."""

from dataclasses import dataclass
from enum import Enum, auto


class Mistake(Enum):
    """The changes that have nothing to add to their kind."""

    CHANNELS_REVERSED = auto()
    #: One channel after another, where the model takes one pixel after another; and the reverse.
    PLANAR = auto()
    INTERLEAVED = auto()
    #: Four channels were read as three.
    ALPHA_CHANNEL = auto()
    #: Unsigned bytes were read as signed ones, or the reverse.
    SIGNED_BYTES = auto()
    MIRRORED = auto()
    FLIPPED = auto()
    TRANSPOSED = auto()
    #: Nothing but the way in which the picture was resized, which is no fault.
    OTHER_FILTER = auto()


@dataclass(frozen=True)
class Rotated:
    #: Clockwise.
    degrees: int


@dataclass(frozen=True)
class RowStride:
    #: In values: how far apart rows were taken to be, and how far apart they were.
    assumed: int
    actual: int


@dataclass(frozen=True)
class Cropped:
    #: The left, top, right and bottom of the part that is left, as shares of the whole.
    box: tuple[float, float, float, float]
    #: Whether it is the expected input that is a part of the dump's.
    is_expected: bool = False


@dataclass(frozen=True)
class Letterboxed:
    #: The bars' thickness in pixels: left, top, right and bottom.
    bars: tuple[int, int, int, int]
    #: Whether it is the expected input that has them.
    is_expected: bool = False


@dataclass(frozen=True)
class Rescaled:
    """`actual = gain * expected + offset`, with one number for all channels or one for each."""

    gains: tuple[float, ...]
    offsets: tuple[float, ...]
    #: For a photograph, the mean and the standard deviation that give the dump's values.
    scaling: tuple[tuple[float, ...], tuple[float, ...]] | None = None


@dataclass(frozen=True)
class SignedShift:
    #: 128 or -128: in steps, or for floats in their own units.
    amount: int


@dataclass(frozen=True)
class Constant:
    value: float


Change = Mistake | Rotated | RowStride | Cropped | Letterboxed | Rescaled | SignedShift | Constant
