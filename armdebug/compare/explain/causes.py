"""Why a tensor is wrong, as data. `reports/causes.py` has a sentence for each mistake."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from armdebug.compare.explain.where import Region


class Mistake(Enum):
    """Each subclass is a family, whose members are ways to say much the same thing."""


class Option(Mistake):
    """The subject is a field of the descriptor."""

    IGNORED = auto()
    WRONG = auto()
    OTHER_OPERATOR = auto()
    PADDING_IN_MAXIMUM = auto()
    PADDING_STORED_ZERO = auto()
    PADDING_MODE = auto()
    VALUE_UNQUANTIZED = auto()
    VALUE_QUANTIZED_TWICE = auto()
    AXIS_OF_ONE = auto()
    FIRST_GROUP = auto()
    GROUPS_INTERLEAVED = auto()


class Activation(Mistake):
    IGNORED = auto()
    WRONG = auto()
    FUSED_IGNORED = auto()
    FUSED_WRONG = auto()
    EXTRA = auto()
    OPTION_IGNORED = auto()
    OPTION_WRONG = auto()
    PARAMETER = auto()
    FUSED_PARAMETER = auto()


class Bias(Mistake):
    MISSING = auto()
    DOUBLED = auto()
    CONSTANT_ZEROED = auto()


class Operand(Mistake):
    IGNORED = auto()
    TAKEN_AS = auto()
    SWAPPED = auto()
    REORDERED = auto()
    REPEATED = auto()
    ONE_ELEMENT = auto()
    INDICES_MISREAD = auto()
    STATE_LOST = auto()


class Broadcast(Mistake):
    FIRST_VALUE = auto()
    ONE_LANE = auto()
    WRONG_AXIS = auto()
    NONE = auto()


class Scale(Mistake):
    FIRST = auto()
    LAST = auto()
    LARGEST = auto()
    SMALLEST = auto()
    OUTPUT_AS_INPUT = auto()
    INPUT_AS_OTHER = auto()
    WRONG_AXIS = auto()


class ZeroPoint(Mistake):
    """The subject is an input."""

    IGNORED = auto()
    WRONG = auto()
    OPERAND_IGNORED = auto()
    NOT_REQUANTIZED = auto()
    HYBRID_IGNORED = auto()


class Packing(Mistake):
    """Of codes that are narrower than a byte."""

    REVERSED = auto()
    SIGN = auto()
    MIDDLE_ZERO_POINT = auto()


class Block(Mistake):
    """A block of weights has the wrong scale."""

    FIRST = auto()
    LAST = auto()
    PREVIOUS = auto()
    NEXT = auto()
    REVERSED = auto()
    DOUBLED = auto()
    TRANSPOSED = auto()
    FIRST_ROW = auto()
    OTHER_ROW = auto()
    ONE = auto()
    SWAPPED = auto()


class Mask(Mistake):
    IGNORED = auto()
    CAUSAL_IGNORED = auto()
    ALL_IGNORED = auto()
    INVERTED = auto()
    FIRST_SAMPLE = auto()
    FROM_FIRST_KEY = auto()
    SHIFTED = auto()


class Attention(Mistake):
    HEADS_IN_TURN = auto()


class Rounding(Mistake):
    TOWARD_ZERO = auto()
    DOWN = auto()
    TOWARD_STORED_ZERO = auto()
    UP = auto()


class InputRounding(Mistake):
    """For a layer that makes whole numbers of floats."""

    NEAREST = auto()
    DOWN = auto()
    TOWARD_ZERO = auto()
    TIES_AWAY = auto()
    TIES_UP = auto()


class Saturation(Mistake):
    WRAPS = auto()
    WRAPS_ABOVE = auto()
    SATURATES = auto()
    ZEROES = auto()
    ZEROES_ABOVE = auto()


class Offset(Mistake):
    CONSTANT = auto()
    ZERO_POINT_IGNORED = auto()
    ZERO_POINT_WRONG = auto()


class Gain(Mistake):
    OUTPUT = auto()
    OUTPUT_SCALE = auto()
    INPUT = auto()
    INPUT_OR_WEIGHTS = auto()


class Layout(Mistake):
    WRITES = auto()
    READS = auto()
    RUNS = auto()
    WEIGHTS = auto()
    WEIGHTS_FLIPPED = auto()


class Places(Mistake):
    """Right values lie in wrong places. The subject is "output", or the name of an input."""

    SHIFTED = auto()
    ROTATED = auto()
    REVERSED = auto()
    TRANSPOSED = auto()
    INTERLEAVED = auto()
    IN_BLOCKS = auto()
    STRIDE = auto()
    STEP = auto()
    REPEATED = auto()
    PERMUTED = auto()


class Lanes(Mistake):
    """`used` is a count or a position of values, and `right` is the axis that they lie along."""

    EXTRA_ZEROS = auto()
    EXTRA_REPEATS = auto()
    EXTRA_NEXT = auto()
    TAIL_DROPPED = auto()
    SHORT_ROWS = auto()
    TAPS_DROPPED = auto()


class Type(Mistake):
    READ_AS = auto()
    WRITTEN_AS = auto()
    RUN_AS = auto()
    NARROWED = auto()


class Memory(Mistake):
    UNWRITTEN = auto()
    LAST_INFERENCE = auto()
    OPERAND = auto()
    OTHER_TENSOR = auto()
    STRAY = auto()
    STATE_NOT_CLEARED = auto()


class Gap(Mistake):
    BLANK = auto()


class Overflow(Mistake):
    """A number does not fit the type that holds it, which is `Cause.used`."""

    RESULT = auto()
    RESULT_CLAMPED = auto()
    STALLED_SUM = auto()
    SUM = auto()
    WRAPPED_SUM = auto()
    SATURATED_SUM = auto()
    DIFFERENCE = auto()
    PARTIAL_RESULTS = auto()
    SQUARES = auto()
    PRODUCT = auto()
    EXPONENTIALS = auto()
    UNSHIFTED_EXPONENTIALS = auto()


class Input(Mistake):
    """What goes wrong follows from the input's values."""

    #: The kernel is right: the replay makes the same NaN or Inf.
    OUTSIDE_DOMAIN = auto()
    NON_FINITE_IN_RANGE = auto()
    CONSTANT_IN_RANGE = auto()
    WRONG_IN_RANGE = auto()
    FUNCTION = auto()
    SMALL_RESULTS = auto()


@dataclass(frozen=True)
class Cause:
    """A mistake with its particulars. It is hashable, comparable and picklable."""

    #: A plug-in gives a phrase of its own, such as "it drops the last tap".
    mistake: Mistake | str
    #: The option or the input that it concerns.
    subject: str = ""
    #: What the device used or made, and what it should have.
    used: Any = None
    right: Any = None
    #: The part of the tensor in which the mistake is made, if the rest is right.
    within: Region | None = None
    #: A second mistake that goes with it.
    also: Cause | None = None
    #: Other causes that give the same values, so that the dump cannot tell them apart.
    rivals: tuple[Cause, ...] = ()

    @property
    def kind(self) -> Hashable:
        """Equal for layers that have one defect, whatever their shapes and numbers."""
        return self.mistake, self.subject

    @property
    def family(self) -> Hashable:
        """Of causes that give the same values, only one of each family is worth saying."""
        if isinstance(self.mistake, Option | ZeroPoint):
            return type(self.mistake), self.subject
        return type(self.mistake) if isinstance(self.mistake, Mistake) else self.mistake
