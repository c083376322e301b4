"""A wrong tensor beside its replay, and how much of its error a prediction takes away."""

import math
from functools import cached_property
from typing import final

import numpy as np

from armdebug.compare.explain.patterns import (
    CHANCE,
    FILLED,
    as_dumped,
    bounding_box,
    input_range,
    log_choices,
    mask,
    patterns,
)
from armdebug.compare.explain.where import InputRange, Number, Region
from armdebug.compare.replay.estimate import Estimate, excess, rounded, saturated
from armdebug.compare.replay.judgement import forgiven
from armdebug.compare.replay.patterns import NEARLY
from armdebug.compare.replay.precision import PRINTED, UNIT, is_finite, peak, step_of, stored_zero
from armdebug.compare.replay.replay import Replay
from armdebug.compare.walk.inference import TensorRef
from workloads.ops import Kind
from workloads.ops.window import DataLayout
from workloads.tensor import Array, Domain, Shape, TensorInfo

#: Quick tests look at this many elements. It sets their speed, and decides nothing alone.
SAMPLE = 2048
#: A range of values is named as a cause with no other proof, so it must be rarer than a pattern.
RANGE_CHANCE = CHANCE / 100
#: Six digits hold this many bits, so no element counts for more.
MOST_BITS = 20


@final
class Symptom:
    """`replay` is the correct one, with bounds. Values are real ones, in the tensor's shape."""

    def __init__(self, ref: TensorRef, replay: Replay, dumped: Estimate, layout: DataLayout):
        self.ref, self.info, self.layout = ref, ref.slot.info, layout
        self.operator = replay.operation.operator
        self.pointwise_inputs = pointwise_inputs(replay, self.info.shape)
        self.precision, self.step = replay.operation.precision, step_of(self.info)
        right = replay.bounded[ref.slot.index]
        self.unrounded = right.values
        self.expected = rounded(right.values, self.info, self.precision)
        self._dumped = forgiven(replay, ref.slot.index, dumped, self.expected)
        self.actual = self._dumped.values
        self.is_uniform = bool(self.actual.min() == self.actual.max())
        self.should_be_finite = replay.has_finite_inputs and is_finite(right.values)
        self.wrong: Array = self._excess(right) > 1
        #: Whether every element is within tolerance, and only the errors' pattern shows a fault.
        self.is_subtle = not self.wrong.any()
        if self.is_subtle:
            self.wrong = np.asarray(self.actual != self.expected)
        #: The flat indices of the wrong elements, and of a sample of them.
        self.places = np.flatnonzero(self.wrong)
        self.sample = thinned(self.places)
        self.errors = self.residual(right.values)
        self.squared_error = self.left(right.values)

    @cached_property
    def regions(self) -> list[tuple[Region, Array]]:
        """The parts of the tensor to which the fault may be confined, each with its mask."""
        found: list[tuple[Region, Array]] = [
            (pattern, mask(pattern, self.info.shape))
            for pattern in patterns(self.wrong, self.layout)
        ]
        if bad_inputs := self.bad_inputs(self.wrong):
            found.append((bad_inputs, self.wrong))
        box = bounding_box(self.wrong, self.layout)
        inside = mask(box, self.info.shape)
        if box and len(self.places) >= FILLED * np.count_nonzero(inside):
            found.append((box, inside))
        return found

    def bad_inputs(self, wrong: Array, chance: float = RANGE_CHANCE) -> InputRange | None:
        """The range of an input that marks out just these elements."""
        ranges = (input_range(wrong, x, name, chance) for name, x in self.pointwise_inputs.items())
        return next(filter(None, ranges), None)

    @cached_property
    def tamed(self) -> Array:
        """The dump, with NaN and wild values brought near enough to compute with."""
        reach = 2 * self._large_error
        return np.asarray(
            np.nan_to_num(self.actual.astype(np.float32), nan=reach).clip(-reach, reach)
        )

    @cached_property
    def nearness(self) -> float:
        """A quick and loose tolerance, as wide as any that a replay is likely to be given."""
        if self.step is not None:
            return 1.5 * float(self.step.max())
        return peak(self.expected) * 2.0**-9 if self.info.dtype.is_float else 0.5

    @cached_property
    def cost_of_fitting(self) -> float:
        """The bits that are no evidence for a number that was fitted to the dump.

        Any one error fixes such a number, and any large one takes a result to its type's limit.
        """
        is_spent = self.at_limits()
        is_spent.flat[np.where(is_spent.ravel(), 0, np.abs(self.errors)).argmax()] = True
        return self.bits(self.actual, is_spent)

    @cached_property
    def entropy(self) -> float:
        """How many bits it takes to pick one of the tensor's right values."""
        _, counts = np.unique(thinned(self.expected.ravel()), return_counts=True)
        return float(-(counts / counts.sum()) @ np.log2(counts / counts.sum()))

    @property
    def bits_of_moving(self) -> float:
        """The most evidence there can be that values were moved: each is one of the right ones."""
        return len(self.places) * self.entropy

    def at_limits(self) -> Array:
        """Where a quantized tensor holds its type's lowest or highest value."""
        if self.step is None:
            return np.zeros(self.info.shape, bool)
        low, high = (saturated(np.array(end), self.info) for end in (-np.inf, np.inf))
        return np.asarray(np.fmin(self.actual - low, high - self.actual) < self.step / 2)

    def is_near(self, places: Array, sources: Array) -> bool:
        """Whether the dump holds at `places` what belongs at `sources`, where those are not -1."""
        errors = np.subtract(self.tamed.take(places), self.expected.take(sources), dtype=float)
        is_near = np.abs(errors[sources >= 0]) <= self.nearness
        return bool(is_near.all()) and 4 * len(is_near) >= len(places)

    def as_dumped(self, value: float) -> Number:
        """A real value as the dump would print it in its first place."""
        values = np.broadcast_to(value, self.info.shape)
        return as_dumped(values, (0,) * self.info.rank, self.info)

    def residual(self, values: Array, places: Array | None = None) -> Array:
        """The dump less these unrounded values, flat: everywhere, or at some flat indices."""
        actual = self.actual.ravel() if places is None else self.actual.take(places)
        if places is not None and (self.step is None or self.step.size == 1):
            values = saturated(values.take(places), self.info).ravel()
        else:
            values = saturated(values, self.info).ravel()[slice(None) if places is None else places]
        errors: Array = np.subtract(actual, values, dtype=float)
        if not np.isfinite(errors).all():
            is_missed = self.should_be_finite & (np.isfinite(actual) != np.isfinite(values))
            errors = np.where(
                is_missed, self._large_error, np.nan_to_num(errors, posinf=0, neginf=0)
            )
        return errors

    def is_halved(self, values: Array, places: Array) -> bool:
        """Whether these values take away half of the error that storing does not account for."""
        slack = 0 if self.step is None else self.step.min() / 2
        before, after = (
            np.fmax(np.abs(errors) - slack, 0)
            for errors in (self.errors[places], self.residual(values, places))
        )
        return 4 * dot(after, after) < dot(before, before)

    def left(self, values: Array) -> float:
        """The sum of the squared errors against this result, once stored. Ties go either way."""
        errors = self.residual(rounded(values, self.info, self.precision))
        if self.step is not None:
            errors = errors[np.abs(self.residual(values)) > (0.5 + NEARLY) * self.step.min()]
        return dot(errors, errors)

    def bits(self, values: Array, covers: Array | None = None) -> float:
        """How many bits of the errors these unrounded values predict, within `covers`.

        An error of e might have been anything within ±e. To place it within ±r is log2(e/r) bits.
        """
        is_off = self.wrong if self.step is None else self.actual != self.expected
        places = np.flatnonzero(is_off if covers is None else is_off & covers)
        # NaN and Inf have no digits to predict, only places.
        is_number = np.isfinite(self.actual.take(places))
        choices = self.info.size if covers is None else int(np.count_nonzero(covers))
        of_places, places = (
            log_choices(choices, int(np.sum(~is_number))) / math.log(2),
            places[is_number],
        )
        errors = np.abs(self.residual(self.expected, places))
        left = np.abs(self.residual(rounded(values, self.info, self.precision), places))
        if self.info.domain is Domain.FLOAT:
            grain = np.abs(self.actual.take(places)) * (PRINTED + UNIT[self.precision])
        else:
            grain = np.array(1.0 if self.step is None else self.step.max())
        ratios = 2 * errors / np.fmax(grain, 2 * left)
        return of_places + float(np.log2(np.fmin(np.fmax(ratios, 1), 2.0**MOST_BITS)).sum())

    def agrees_with(self, prediction: Estimate) -> Array:
        """Where the dump is within the prediction's tolerance. Inf stands for NaN here."""
        stored = rounded(prediction.values, self.info, self.precision)
        are_non_finite = ~np.isfinite(stored) & ~np.isfinite(self.actual)
        return np.asarray((self._excess(prediction) <= 1) | are_non_finite)

    def _excess(self, estimate: Estimate) -> Array:
        return excess(estimate, self._dumped, self.info, self.precision)

    @cached_property
    def _large_error(self) -> float:
        """What a NaN or Inf in the place of a number counts as."""
        return peak(self.expected) + 1


def pointwise_inputs(replay: Replay, shape: Shape) -> dict[str, Array]:
    """If each output is a function of the inputs at its own index: those, by name."""
    operator = replay.operation.operator
    if operator.kind is not Kind.POINTWISE:
        return {}
    named = zip(operator.input_names(len(replay.inputs)), replay.inputs, strict=True)
    return {name: np.broadcast_to(x.values, shape) for name, x in named if x}


def blanks(info: TensorInfo) -> list[Array]:
    """What a tensor holds all over if nothing reaches it: 0, a stored 0, or its lowest value."""
    zero = np.zeros((), np.float32)
    if info.quantization is None:
        return [zero]
    return [zero, stored_zero(info), saturated(zero - np.inf, info)]


def is_blank(values: Array, info: TensorInfo) -> bool:
    return any(np.allclose(values, x.flat[0], rtol=PRINTED, atol=0) for x in blanks(info))


def dot(a: Array, b: Array) -> float:
    """Not `a @ b`, for which BLAS wakes its threads: that takes far longer than the sum."""
    return float(np.einsum("i,i", a, b))


def thinned(places: Array, count: int = SAMPLE) -> Array:
    """About `count` of the places. An odd stride visits every lane of a vector."""
    return places[:: len(places) // count | 1]
