"""Finding the cause of a fault: the hypothesis whose replay gives the dumped values."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from armdebug.compare.estimate import Estimate, rounded, saturated
from armdebug.compare.fitting import families, fit
from armdebug.compare.hypotheses import (
    BIAS,
    ROUNDING,
    SATURATION,
    ZERO_POINT,
    Hypothesis,
    hypotheses,
)
from armdebug.compare.judgement import excess, forgiven
from armdebug.compare.precision import PRINTED, UNIT, is_finite, step_of
from armdebug.compare.step import Step
from armdebug.compare.stretch import Stretch
from workloads.errors import Error
from workloads.ops import Kind
from workloads.tensor import Array, Domain

#: Across a longer gap, too many faults would look alike.
_MOST_STEPS = 8
#: Among dozens of hypotheses, one that predicts fewer bits of the errors may be right by chance.
_LEAST_BITS = 7
#: Across a gap it takes more bits, and the squared error must shrink this many times.
_GAP_BITS, _GAP_FIT = 32, 100
_MOSTLY = 0.9
#: If more faults than this give the same values, the dump does not tell the cause.
_MOST_CAUSES = 3
#: What a nonsensical descriptor can make a kernel raise.
_NONSENSE = (Error, ValueError, IndexError, TypeError, ZeroDivisionError)


@dataclass(frozen=True)
class Cause:
    sentence: str
    #: Where it lies, if that is certain.
    step: Step | None


@dataclass(frozen=True)
class _Match:
    step: Step
    hypothesis: Hypothesis
    #: The sum of the squared errors that are left.
    left: float


class Inquiry:
    """A wrong tensor, and the stretch of layers that made it."""

    def __init__(self, stretch: Stretch, dumped: Estimate):
        self._stretch, self._info, self._index = stretch, stretch.slot.info, stretch.slot.index
        self._precision = stretch.last.precision
        trial = stretch.trial(bounded=True)
        self._is_finite = trial.has_finite_inputs and is_finite(trial.results[self._index].values)
        right = trial.bounded[self._index]
        self.expected = rounded(right.values, self._info, self._precision)
        self._dumped = forgiven(trial, self._index, dumped, self.expected)
        self._ratios = excess(right, self._dumped, self._info, self._precision)
        if not (self._ratios > 1).any():  # an approximation that truncates
            self._ratios = 2.0 * (self._dumped.values != self.expected)
        self.wrong: Array = self._ratios > 1
        self._errors = self._residual(right.values)
        self._squared_error = float(np.square(self._residual(self.expected)).sum())

    def cause(self) -> Cause | None:
        steps = self._stretch.steps[::-1]
        if len(steps) > _MOST_STEPS:
            return None
        matches = [m for step in steps for m in self._matches(step, self._plain(step))]
        # An ignored zero point is nearly an offset, so one that is not exact has rivals.
        has_rivals = (match.hypothesis.family.startswith(ZERO_POINT) for match in matches)
        if all(has_rivals) and all(match.left for match in matches) and self._can_fit():
            matches += [m for step in steps for m in self._matches(step, self._fitted(step))]
        if not matches:
            return None
        best = min(match.left for match in matches)
        close = 1.1 * best + 1e-6 * self._squared_error
        matches = [match for match in matches if match.left <= close]
        sentences: dict[str, str] = {}
        for match in matches:
            sentences.setdefault(match.hypothesis.family, match.hypothesis.sentence)
        if len(sentences) > _MOST_CAUSES:
            return None
        places = {match.step for match in matches}
        sentence = "; or, to the same effect, ".join(sentences.values())
        return Cause(sentence, places.pop() if len(places) == 1 else None)

    def _plain(self, step: Step) -> Iterator[Hypothesis]:
        inputs, is_dead = self._stretch.trial(step).inputs, self._is_dead()
        is_idle = any(given and not given.values.any() for given in inputs[:1])
        telling = (SATURATION, BIAS) if is_idle else (SATURATION,)  # zeros in leave only the bias
        return (h for h in hypotheses(step, inputs) if h.family in telling or not is_dead)

    def _fitted(self, step: Step) -> Iterator[Hypothesis]:
        def residual(changed: Step) -> Array:
            trial = self._stretch.trial(swap=(step, changed))
            return self._residual(trial.results[self._index].values)

        for family in families(step, float(np.median(np.abs(self._errors[self.wrong.ravel()])))):
            with suppress(*_NONSENSE):
                if hypothesis := fit(family, residual):
                    yield hypothesis

    def _matches(self, step: Step, candidates: Iterable[Hypothesis]) -> Iterator[_Match]:
        for hypothesis in candidates:
            with suppress(*_NONSENSE):
                if (left := self._reproduces(step, hypothesis)) is not None:
                    yield _Match(step, hypothesis, left)

    def _reproduces(self, step: Step, hypothesis: Hypothesis) -> float | None:
        """It must take away most of the error, and leave every element within rounding."""
        swap, wrong = (step, hypothesis.step), self.wrong.ravel()
        trial = self._stretch.trial(swap=swap)
        values = trial.results[self._index].values
        before, after = self._errors[wrong], self._residual(values)[wrong]
        if 4 * (after @ after) > before @ before:
            return None
        # A NaN leaves no residual, and loosens the bounds after it, but explains nothing.
        if self._is_finite and not (trial.has_finite_inputs and is_finite(values)):
            return None
        stored = rounded(values, self._info, self._precision)
        left = float(np.square(self._residual(stored)).sum())
        is_chance = hypothesis.family != ROUNDING and self._bits(after) < _LEAST_BITS
        if is_chance or left > self._squared_error or not self._holds_in_gap(swap, left, after):
            return None
        bounded = self._stretch.trial(swap=swap, bounded=True).bounded[self._index]
        ratios = excess(bounded, self._dumped, self._info, self._precision)
        return left if ratios.max() <= 1 else None

    def _holds_in_gap(self, swap: tuple[Step, Step], left: float, after: Array) -> bool:
        """A gap's wide tolerance proves little, and an unseen layer may just have given nothing."""
        if all(step.operator.kind is Kind.MOVE for step in self._stretch.steps[:-1]):
            return True
        if _GAP_FIT * left > self._squared_error or self._bits(after) < _GAP_BITS:
            return False
        step = swap[0]
        result = self._stretch.trial(step, swap).results[0].values
        held = rounded(result, step.outputs[0].info, step.precision)
        return bool(held.size and (held == held.min()).mean() < _MOSTLY)

    def _bits(self, left: Array) -> float:
        """How many bits of the wrong elements' errors are predicted, if this much is left."""
        errors, step = np.abs(self._errors[self.wrong.ravel()]), step_of(self._info)
        if self._info.domain is Domain.FLOAT:
            grain = np.abs(self._dumped.values[self.wrong]) * (PRINTED + UNIT[self._precision])
        else:
            grain = np.array(1.0 if step is None else step.max())
        left = np.fmax(np.fmax(grain, 2 * np.abs(left)), errors * 2.0**-20)
        return float(np.log2(np.fmax(2 * errors / left, 1)).sum())

    def _residual(self, values: Array) -> Array:
        with np.errstate(invalid="ignore"):
            errors = np.subtract(self._dumped.values, saturated(values, self._info), dtype=float)
        return np.nan_to_num(errors.ravel(), posinf=0, neginf=0, copy=False)

    def _can_fit(self) -> bool:
        """Any one error is some gain or offset. The others are the test of it."""
        actual = self._dumped.values
        pairs = np.stack([actual[self.wrong], self.expected[self.wrong]]).astype(float)
        distinct = np.unique(pairs[:, :4096], axis=1, return_index=True)[1]
        bits = np.sort(np.log2(2 * np.minimum(self._ratios[self.wrong][distinct], 2.0**20)))
        return bool(bits[:-1].sum() >= _LEAST_BITS and actual.min() != actual.max())

    def _is_dead(self) -> bool:
        """An output that was never written looks like many faults, and is none of them."""
        actual = self._dumped.values
        floor = saturated(np.full(1, -np.inf, np.float32), self._info).min()
        is_stored_zero = (
            self._info.quantization
            and not (
                np.rint(actual / self._info.quantization.scales[0])
                + self._info.quantization.offsets[0]
            ).any()
        )
        return bool(not actual.any() or (actual == floor).all() or is_stored_zero)
