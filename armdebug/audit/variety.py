"""The audit's draws: awkward sizes, values and scales, and choices that can be made again."""

import random
from collections.abc import Sequence

import numpy as np

from armdebug.audit.drawing import Draw
from armdebug.audit.samples import Case
from armdebug.formats.sketch import Operand
from workloads.ops import OPERATORS, Kind
from workloads.tensor import Array, Shape, TensorInfo

#: Lengths on either side of the widths of vectors and tiles, where kernels have a tail.
_AWKWARD = (7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65)
#: How many lengths of one sample may be awkward, which keeps it small.
_MOST_AWKWARD = 2
#: Ranges of data, which also give zero points in the middle, off it and at both ends.
_RANGES = ((-4, 4), (-1, 7), (0, 6), (-6, 2), (-5, 0))
_MAGNITUDES = (1, 1, 1, 1, 1 / 64, 8, 64)
#: What a result's range is multiplied by. Under 1 it saturates.
_HEADROOMS = (1, 1, 1, 0.5, 4)
#: Integers that overflow nothing in arithmetic, which would be undefined.
_SMALL_INTEGERS = {"uint8": (0, 11), "int8": (-11, 11)}


class VariedDraw(Draw):
    """Notes each choice in `choices`, as a number that is 0 for the simplest.

    Those in `script` are made first, so that a sample can be drawn again with one of them changed.
    """

    varied = True

    def __init__(self, case: Case, kind: str, seed: int, script: Sequence[int] = ()):
        super().__init__(case, kind, seed)
        self.choices: list[int] = []
        self._script = script
        self._chooser = random.Random(f"{case.name} {kind} {seed}")
        self._awkward = 0

    def integer(self, low: int, high: int) -> int:
        place, span = len(self.choices), int(high - low)
        if place < len(self._script):
            self.choices.append(min(self._script[place], span))
        else:
            self.choices.append(self._chooser.randint(0, span))
        return int(low) + self.choices[-1]

    def permutation(self, count: int) -> list[int]:
        left = list(range(count))
        return [left.pop(self.integer(0, len(left) - 1)) for _ in range(count)]

    def axis(self, rank: int) -> int:
        axis = self.integer(0, rank - 1)
        return self.choice(axis, axis, axis - rank)

    def axes(self, rank: int) -> list[int]:
        """Half of the time they are as converters write them: in order, and from the front."""
        count = self.integer(1, max(rank, 1))
        chosen, is_tidy = self.permutation(rank)[:count], not self.flag()
        return sorted(chosen) if is_tidy else [self.choice(n, n - rank) for n in chosen]

    def shape(self, fewest: int = 0, most: int | None = None) -> Shape:
        """Ranks of 2 to 4 come most often, and half of all images are alone in their batch."""
        most = most or fewest or 5
        rank = self.choice(*(n for n in (0, 1, 2, 2, 3, 3, 4, 4, 4, 4, 5) if fewest <= n <= most))
        batch = [self.choice(1, 1, 2, 3)] if rank > 3 else []
        lengths = [self.size(5, max(_AWKWARD)) for _ in range(rank - len(batch))]
        return *batch, *reversed(lengths)

    def size(self, small: int, large: int) -> int:
        awkward = [length for length in _AWKWARD if small < length <= large + 1]
        # One choice, so that a lower one is a shorter length. Two in three are not awkward.
        usual = sorted(list(range(1, small + 1)) * max(2 * len(awkward) // small, 1))
        length = self.choice(*usual, *awkward)
        if length > small:
            self._awkward += 1
        return length if self._awkward <= _MOST_AWKWARD else (length - 1) % small + 1

    def output_info(self, shape: Shape, kind: str, low: float, high: float) -> TensorInfo:
        if not kind.startswith("q"):
            return super().output_info(shape, kind, low, high)
        if self.flag():  # room below zero, so that a ReLU is more than the clamp of the type
            low = min(low, -high / 2)
        headroom = self.choice(*_HEADROOMS)
        return super().output_info(shape, kind, low * headroom, high * headroom)

    def _usual_range(self, like: TensorInfo | None) -> tuple[float, float]:
        if like and (q := like.quantization):
            low, high = ((limit - q.offsets[0]) * q.scales[0] for limit in like.dtype.limits)
            return low, high
        (low, high), magnitude = self.choice(*_RANGES), self.choice(*_MAGNITUDES)
        return low * magnitude, high * magnitude

    def _reals(self, shape: Shape, low: float, high: float) -> Array:
        """A quarter of tensors hold the range's ends and multiples of a half: ties and zeros."""
        values = np.asarray(super()._reals(shape, low, high))
        if self.choice(False, False, False, True):
            rounded = np.clip(np.rint(values * 2.5) / 2, low, high) + 0.0  # no negative zero
            values = np.where(self.rng.random(shape) < 0.5, rounded, values)
        return values

    def _weight_scales(self, channels: int) -> Array:
        scales = super()._weight_scales(channels)
        return self.choice(scales[:1], scales, scales * 2.0 ** self.rng.integers(-4, 2, channels))

    def _bias_share(self, x: Operand) -> float:
        return float(np.abs(x.real).max(initial=0)) / 4

    def _integer_limits(self, kind: str) -> tuple[int, int]:
        first, last = super()._integer_limits(kind)
        if OPERATORS[self.case.operator].kind is Kind.MOVE and self.flag():
            return first, last
        low, high = _SMALL_INTEGERS.get(kind, (-100, 100))
        return max(first, low), min(last, high)
