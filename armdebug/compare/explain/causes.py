"""Finding the cause of a fault: the hypothesis whose replay gives the dumped values."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from armdebug.compare.explain.hypotheses import hypotheses
from armdebug.compare.explain.hypotheses.fitting import families, fit
from armdebug.compare.explain.hypotheses.hypothesis import (
    BIAS,
    OPERATOR,
    ROUNDING,
    SATURATION,
    ZERO_POINT,
    Hypothesis,
)
from armdebug.compare.replay.allowances import only_copies
from armdebug.compare.replay.estimate import Estimate, rounded, saturated
from armdebug.compare.replay.judgement import NEARLY, excess, forgiven
from armdebug.compare.replay.operation import Operation
from armdebug.compare.replay.precision import PRINTED, UNIT, is_finite, step_of, stored_zero
from armdebug.compare.walk.span import Span
from workloads.errors import Error
from workloads.tensor import Array, Domain, TensorInfo

#: Across a longer gap, too many faults would look alike.
_MOST_OPERATIONS = 8
#: Among dozens of hypotheses, one that predicts fewer bits of the errors may be right by chance.
_LEAST_BITS = 7
#: Across a gap it takes more bits, and the squared error must shrink this many times.
_GAP_BITS, _GAP_FIT = 32, 100
#: If more faults than this give the same values, the dump does not tell the cause.
_MOST_CAUSES = 3
#: What a nonsensical descriptor can make a kernel raise.
_NONSENSE = (Error, ValueError, IndexError, TypeError, ZeroDivisionError)


@dataclass(frozen=True)
class Cause:
    sentence: str
    #: Where it lies, if that is certain.
    operation: Operation | None


@dataclass(frozen=True)
class _Match:
    operation: Operation
    hypothesis: Hypothesis
    #: The sum of the squared errors that are left.
    left: float


class Inquiry:
    """A wrong tensor, and the stretch of layers that made it."""

    def __init__(self, span: Span, dumped: Estimate):
        self._span, self._info, self._index = span, span.slot.info, span.slot.index
        self._precision = span.last.precision
        replay = span.replay(bounded=True)
        self._is_finite = replay.has_finite_inputs and is_finite(replay.results[self._index].values)
        right = replay.bounded[self._index]
        self.expected = rounded(right.values, self._info, self._precision)
        self._dumped = forgiven(replay, self._index, dumped, self.expected)
        self._ratios = excess(right, self._dumped, self._info, self._precision)
        if not (self._ratios > 1).any():  # an approximation that truncates
            self._ratios = 2.0 * (self._dumped.values != self.expected)
        self.wrong: Array = self._ratios > 1
        self._errors = self._residual(right.values)
        self._squared_error = self._left(right.values)

    def cause(self) -> Cause | None:
        operations = self._span.operations[::-1]
        if len(operations) > _MOST_OPERATIONS:
            return None
        matches = [
            m for operation in operations for m in self._matches(operation, self._plain(operation))
        ]
        # An ignored zero point can be an offset, and a sibling operator a gain, as Sum is of Mean.
        has_rivals = (m.hypothesis.family.startswith((ZERO_POINT, OPERATOR)) for m in matches)
        if all(has_rivals) and self._can_fit():
            matches += [
                m
                for operation in operations
                for m in self._matches(operation, self._fitted(operation))
            ]
        if not matches:
            return None
        best = min(match.left for match in matches)
        # Two fits of one number may round a few elements differently.
        size = step_of(self._info)
        flips = 0 if size is None else min(4 * size.max() ** 2, 1e-3 * self._squared_error)
        close = 1.1 * best + max(1e-6 * self._squared_error, flips)
        matches = [match for match in matches if match.left <= close]
        sentences: dict[str, str] = {}
        for match in matches:
            sentences.setdefault(match.hypothesis.family, match.hypothesis.sentence)
        if len(sentences) > _MOST_CAUSES:
            return None
        places = {match.operation for match in matches}
        sentence = "; or, to the same effect, ".join(sentences.values())
        return Cause(sentence, places.pop() if len(places) == 1 else None)

    def _plain(self, operation: Operation) -> Iterator[Hypothesis]:
        inputs, is_dead = self._span.replay(operation).inputs, self._is_dead()
        is_idle = any(given and not given.values.any() for given in inputs[:1])
        telling = (SATURATION, BIAS) if is_idle else (SATURATION,)  # zeros in leave only the bias
        return (h for h in hypotheses(operation, inputs) if h.family in telling or not is_dead)

    def _fitted(self, operation: Operation) -> Iterator[Hypothesis]:
        def residual(changed: Operation) -> Array:
            replay = self._span.replay(swap=(operation, changed))
            return self._residual(replay.results[self._index].values)

        for family in families(
            operation, float(np.median(np.abs(self._errors[self.wrong.ravel()])))
        ):
            with suppress(*_NONSENSE):
                if hypothesis := fit(family, residual):
                    yield hypothesis

    def _matches(self, operation: Operation, candidates: Iterable[Hypothesis]) -> Iterator[_Match]:
        for hypothesis in candidates:
            with suppress(*_NONSENSE):
                if (left := self._reproduces(operation, hypothesis)) is not None:
                    yield _Match(operation, hypothesis, left)

    def _reproduces(self, operation: Operation, hypothesis: Hypothesis) -> float | None:
        """It must take away most of the error, and leave every element within rounding."""
        swap, is_rule = (operation, hypothesis.operation), hypothesis.family == ROUNDING
        wrong = self._misrounded if is_rule else self.wrong.ravel()
        replay = self._span.replay(swap=swap)
        values = replay.results[self._index].values
        residual = self._residual(values)
        before, after = self._errors[wrong], residual[wrong]
        if 4 * (after @ after) > before @ before:
            return None
        # A NaN leaves no residual, and loosens the bounds after it, but explains nothing.
        if self._is_finite and not (replay.has_finite_inputs and is_finite(values)):
            return None
        left, bits = self._left(values), self._bits(residual[self.wrong.ravel()])
        is_chance = not is_rule and bits < _LEAST_BITS
        if is_chance or left > self._squared_error or not self._holds_in_gap(left, bits):
            return None
        bounded = self._span.replay(swap=swap, bounded=True).bounded[self._index]
        ratios = excess(bounded, self._dumped, self._info, self._precision)
        return left if ratios.max() <= 1 else None

    @cached_property
    def _misrounded(self) -> Array:
        """The test of a rounding rule. A kernel may fall just short of a whole number, or not."""
        step = step_of(self._info)
        if step is None:
            return self.wrong.ravel()
        steps = np.abs(self._errors.reshape(self._info.shape)) / step
        cut = (self._dumped.values != self.expected) & (np.abs(steps - 1) > NEARLY)
        return np.ravel(cut if cut.any() else self.wrong)

    def _holds_in_gap(self, left: float, bits: float) -> bool:
        """A gap's wide tolerance proves little, and an unseen layer may just have given nothing."""
        if all(map(only_copies, self._span.operations[:-1])):
            return True
        is_close = _GAP_FIT * left <= self._squared_error and bits >= _GAP_BITS
        return is_close and 2 * left < self._left_by_blank

    @cached_property
    def _left_by_blank(self) -> float:
        """The least squared error that is left if a layer of the gap never wrote its output."""
        lefts = [np.inf]
        for operation in self._span.operations[:-1]:
            for blank in _blanks(operation.outputs[0].info):
                filled = replace(operation, last=partial(_filled, blank))
                with suppress(*_NONSENSE):
                    replay = self._span.replay(swap=(operation, filled))
                    lefts.append(self._left(replay.results[self._index].values))
        return min(lefts)

    def _left(self, values: Array) -> float:
        """The sum of the squared errors against this result, once stored. Ties go either way."""
        errors = self._residual(rounded(values, self._info, self._precision))
        if (step := step_of(self._info)) is not None:
            errors = errors[np.abs(self._residual(values)) > (0.5 + NEARLY) * step.min()]
        return float(np.square(errors).sum())

    def _bits(self, left: Array) -> float:
        """How many bits of the wrong elements' errors are predicted, if this much is left."""
        errors, operation = np.abs(self._errors[self.wrong.ravel()]), step_of(self._info)
        if self._info.domain is Domain.FLOAT:
            grain = np.abs(self._dumped.values[self.wrong]) * (PRINTED + UNIT[self._precision])
        else:
            grain = np.array(1.0 if operation is None else operation.max())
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
        return any(np.allclose(actual, blank, rtol=1e-6, atol=0) for blank in _blanks(self._info))


def _blanks(info: TensorInfo) -> list[Array]:
    """The real values that a tensor may hold all over if nothing was written to it."""
    zero = np.zeros((), np.float32)
    return (
        [zero, stored_zero(info), saturated(zero - np.inf, info)] if info.quantization else [zero]
    )


def _filled(blank: Array, estimate: Estimate) -> Estimate:
    return estimate.map(lambda y: np.full_like(y, blank))
