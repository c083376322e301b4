"""Putting one hypothesis to the test: does its replay give the dump, and by more than chance?"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from armdebug.compare.explain.causes import (
    Bias,
    Cause,
    Gap,
    Memory,
    Operand,
    Option,
    Overflow,
    Rounding,
    Saturation,
)
from armdebug.compare.explain.fitting import Fit, fitted
from armdebug.compare.explain.hypotheses.memory import filled, may_be_unwritten
from armdebug.compare.explain.suspect import Hypothesis, Suspect
from armdebug.compare.explain.symptom import Symptom, blanks, is_blank, thinned
from armdebug.compare.explain.where import InputRange
from armdebug.compare.replay.operation import Operation
from armdebug.compare.replay.patterns import NEARLY
from armdebug.compare.replay.precision import is_finite
from armdebug.compare.walk.span import Span
from workloads.errors import Error
from workloads.ops import Trait
from workloads.tensor import Array, Domain

#: A layer has about 2**7 hypotheses, so one that predicts fewer bits may be right by chance.
LEAST_BITS = 7
#: A rounding rule can earn only a bit from each element. Noise is as small as its errors, and in
#: their direction, about one time in five, so this many leave the same odds as `LEAST_BITS`.
LEAST_MISROUNDED = 3
#: Twice as many bits again choose a region, and make up for the elements that it excuses.
CONFINED_BITS = 2 * LEAST_BITS
#: A gap's tolerance is wide, so there a cause must predict a float's worth of bits, and leave a
#: tenth of the error, which is a hundredth of its square.
GAP_BITS, GAP_SHARE = 32, 1 / 100
#: These can give zeros just as unwritten memory does, and are then named beside it.
_ZEROING = (Operand.REPEATED, Operand.TAKEN_AS)
#: What a nonsensical descriptor can make a kernel raise.
NONSENSE = (Error, ValueError, IndexError, TypeError, ZeroDivisionError, OverflowError)


@dataclass(frozen=True)
class Match:
    suspect: Suspect
    cause: Cause
    #: The sum of the squared errors that are left.
    left: float
    #: Whether it predicts every element.
    is_whole: bool


class Prover:
    """A wrong tensor, and the span of layers that made it."""

    def __init__(self, span: Span, symptom: Symptom):
        self._span, self._symptom, self._index = span, symptom, span.slot.index
        self._last = span.replay()
        #: Whether layers that were not dumped have rounded the last one's inputs.
        self.has_gap = not all(map(_is_exact, span.operations[:-1]))

    def match(self, suspect: Suspect, candidate: Hypothesis | Fit) -> Match | None:
        """The tests run from the cheapest to the dearest, and most hypotheses fail the first."""
        symptom, run = self._symptom, partial(self._run, suspect.operation)
        hypothesis = fitted(candidate, symptom, run) if isinstance(candidate, Fit) else candidate
        if hypothesis is None or (self.is_blank and not _can_blank(hypothesis.cause, suspect)):
            return None
        values = run(hypothesis.operation)
        if hypothesis.twin:
            hypothesis = self._clear_of_stray_memory(suspect, hypothesis)
        if not symptom.is_halved(values, thinned(self._telling_places(hypothesis))):
            return None
        if (hypothesis := self._where_it_holds(suspect, hypothesis)) is None:
            return None
        covers = hypothesis.covers
        if covers is not None:
            values = np.where(covers, values, symptom.unrounded)
        left, bits = symptom.left(values), min(symptom.bits(values, covers), hypothesis.most_bits)
        if not self._is_proved(hypothesis, left, bits):
            return None
        cause = hypothesis.cause
        if self._may_be_blank_gap(left):
            cause = replace(cause, rivals=(Cause(Gap.BLANK),))
        return Match(suspect, cause, left, covers is None or bool(covers.all()))

    def _where_it_holds(self, suspect: Suspect, hypothesis: Hypothesis) -> Hypothesis | None:
        """The hypothesis, if every element is within its tolerance, or every one in a region."""
        symptom = self._symptom
        replay = self._span.replay(swap=(suspect.operation, hypothesis.operation), bounded=True)
        # A NaN among the inputs lets any value pass, wherever the hypothesis has put it.
        if not replay.has_finite_inputs and (symptom.should_be_finite or replay.operation.before):
            return None
        agrees = symptom.agrees_with(replay.bounded[self._index])
        if hypothesis.covers is not None:
            return hypothesis if agrees[hypothesis.covers].all() else None
        if agrees.all():
            return hypothesis
        for region, inside in symptom.regions:
            cause = replace(hypothesis.cause, within=region)
            if agrees[inside].all() and _suits_region(cause, suspect, symptom, inside):
                cost = hypothesis.cost + CONFINED_BITS
                return replace(hypothesis, cause=cause, cost=cost, covers=inside)
        return None

    def _is_proved(self, hypothesis: Hypothesis, left: float, bits: float) -> bool:
        """Whether a hypothesis that leaves `left` and predicts `bits` is no accident."""
        symptom, cause = self._symptom, hypothesis.cause
        # Where the right result is within tolerance too, the hypothesis must fit far better.
        if left > (symptom.squared_error / 4 if symptom.is_subtle else symptom.squared_error):
            return False
        if self.has_gap and not holds_in_gap(bits, left / symptom.squared_error):
            return False
        if self._may_be_blank_gap(left) and cause.mistake is not Memory.OPERAND:
            return False
        if isinstance(cause.mistake, Rounding) and not cause.within:
            return len(self._misrounded) >= LEAST_MISROUNDED
        # That these inputs overflow, and just where the dump has NaN or Inf, is proof by itself.
        if isinstance(cause.mistake, Overflow) and not (cause.within or is_finite(symptom.actual)):
            return True
        return bits >= LEAST_BITS + hypothesis.cost

    def _run(self, operation: Operation, changed: Operation) -> Array:
        """The unrounded values of the wrong tensor, if `changed` runs in place of `operation`."""
        if operation is self._span.last and _has_same_kernel(operation, changed):
            replay = self._last.ending_as(changed)
        else:
            replay = self._span.replay(swap=(operation, changed))
        return replay.results[self._index].values

    def _clear_of_stray_memory(self, suspect: Suspect, hypothesis: Hypothesis) -> Hypothesis:
        """The hypothesis, confined to the elements that do not depend on what lies beyond."""
        assert hypothesis.twin
        one, other = (
            self._run(suspect.operation, replace(operation, activation=None))
            for operation in (hypothesis.operation, hypothesis.twin)
        )
        covers = np.asarray(one == other)
        cost = hypothesis.cost + (0 if covers.all() else CONFINED_BITS)
        return replace(hypothesis, covers=covers, cost=cost)

    def _telling_places(self, hypothesis: Hypothesis) -> Array:
        """The wrong elements on which a hypothesis is judged."""
        places = self._symptom.places
        if isinstance(hypothesis.cause.mistake, Rounding):
            return self._misrounded
        return places if hypothesis.covers is None else places[hypothesis.covers.take(places)]

    @cached_property
    def _misrounded(self) -> Array:
        """Where a fraction was lost. A kernel may fall just short of a whole number, or not."""
        symptom = self._symptom
        assert symptom.step is not None
        steps = np.abs(symptom.errors.reshape(symptom.info.shape)) / symptom.step
        is_cut = (symptom.actual != symptom.expected) & (np.abs(steps - 1) > NEARLY)
        return np.flatnonzero(is_cut) if is_cut.any() else symptom.places

    @cached_property
    def is_blank(self) -> bool:
        """Whether the whole tensor is 0, or at a limit of its type."""
        symptom = self._symptom
        is_highest = symptom.is_uniform and symptom.at_limits().all()
        return bool(is_highest) or is_blank(symptom.actual, symptom.info)

    def _may_be_blank_gap(self, left: float) -> bool:
        """Whether it fits about as well that a layer which was not dumped gave nothing."""
        return self.has_gap and 2 * left >= self._left_by_blank

    @cached_property
    def _left_by_blank(self) -> float:
        """The least squared error that is left if a layer of the gap never wrote its output."""
        lefts = [np.inf]
        for operation in self._span.operations[:-1]:
            for blank in blanks(operation.outputs[0].info):
                blanked = replace(operation, last=partial(filled, blank))
                with suppress(*NONSENSE):
                    lefts.append(self._symptom.left(self._run(operation, blanked)))
        return min(lefts)


def holds_in_gap(bits: float, share_left: float) -> bool:
    return bits >= GAP_BITS and share_left <= GAP_SHARE


def _has_same_kernel(operation: Operation, changed: Operation) -> bool:
    """Whether the two differ only in what is done to the kernel's result."""
    names = vars(operation).keys() - {"activation", "after", "last"}
    return all(getattr(operation, name) is getattr(changed, name) for name in names)


def _can_blank(cause: Cause, suspect: Suspect) -> bool:
    """Many faults can leave a tensor blank. Only these do so in a way that tells them apart."""
    is_idle = any(x is not None and not x.any() for x in suspect.inputs[:1])
    if isinstance(cause.mistake, Bias):
        return is_idle  # the bias is then all that the layer should give
    if isinstance(cause.mistake, Overflow):
        return suspect.output.dtype.is_float
    if cause.mistake in _ZEROING:
        return may_be_unwritten(suspect)
    telling = (Memory.UNWRITTEN, Operand.INDICES_MISREAD, Option.AXIS_OF_ONE)
    return cause.mistake in (*Saturation, *telling)


def _suits_region(cause: Cause, suspect: Suspect, symptom: Symptom, inside: Array) -> bool:
    """Memory knows nothing of an input's value. Too many other faults leave a region uniform."""
    if isinstance(cause.mistake, Memory):
        return not isinstance(cause.within, InputRange)
    values = symptom.actual[inside]
    if cause.mistake in _ZEROING and is_blank(values, symptom.info):
        return not isinstance(cause.within, InputRange) and may_be_unwritten(suspect)
    if cause.mistake is Operand.TAKEN_AS:  # a channel that holds just its bias is telling
        return not symptom.at_limits()[inside].all()
    return bool(values.min() != values.max())


def _is_exact(operation: Operation) -> bool:
    """Whether the layer rounds nothing, and so adds no doubt to a gap."""
    is_integer = all(slot.info.domain is Domain.INTEGER for slot in operation.outputs)
    is_plain = is_integer and operation.has(Trait.PLAIN)
    return is_plain or operation.has(Trait.PICKS | Trait.KEEPS_BYTES)
