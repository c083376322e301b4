"""Finding the cause of a fault: the hypothesis whose replay gives the dumped values."""

import logging
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from armdebug.compare.explain.causes import (
    Bias,
    Cause,
    Memory,
    Option,
    Overflow,
    Rounding,
    Saturation,
    ZeroPoint,
)
from armdebug.compare.explain.fitting import Fit, fitted
from armdebug.compare.explain.hypotheses import FITTED, STAGES, Source
from armdebug.compare.explain.hypotheses.memory import filled
from armdebug.compare.explain.signs import cause_by_signs
from armdebug.compare.explain.suspect import Hypothesis, Suspect
from armdebug.compare.explain.symptom import Symptom, blanks, is_blank, thinned
from armdebug.compare.explain.where import InputRange, Region
from armdebug.compare.replay.operation import Operation
from armdebug.compare.replay.patterns import NEARLY
from armdebug.compare.replay.replay import Replay
from armdebug.compare.walk.span import Span
from workloads.errors import Error
from workloads.ops import Trait
from workloads.tensor import Array, Domain

#: Each layer of a gap adds its hypotheses, and each of those replays the whole gap. This bounds
#: the time, which grows as the square of the length.
LONGEST_GAP = 8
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
#: If more causes than this give the same values, a list of them helps nobody.
MOST_CAUSES = 3
#: What a nonsensical descriptor can make a kernel raise.
_NONSENSE = (Error, ValueError, IndexError, TypeError, ZeroDivisionError, OverflowError)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Match:
    suspect: Suspect
    cause: Cause
    #: The sum of the squared errors that are left.
    left: float
    #: Whether it predicts every element.
    is_whole: bool


class Inquiry:
    """A wrong tensor, and the span of layers that made it."""

    def __init__(self, span: Span, symptom: Symptom):
        self._span, self._symptom, self._index = span, symptom, span.slot.index

    def cause(self, hints: Collection[Cause] = ()) -> tuple[Cause | None, Operation | None]:
        """The cause, and the layer in which it lies if that is certain.

        `hints` are the causes of other layers' faults. Their kinds are tried first.
        """
        nodes = {layer.node for layer in self._span.layers}
        if len(self._span.operations) > LONGEST_GAP and (len(nodes) > 1 or None in nodes):
            return None, None
        kinds = {cause.kind for hint in hints for cause in (hint, *hint.rivals)}
        matches = self._search(kinds) if kinds else []
        if not any(match.is_whole for match in matches):
            matches = self._search(None)
        if not matches:
            return self._by_signs()
        # That an option is ignored is likelier than that it has some other value.
        matches = sorted(self._closest(matches), key=lambda x: x.cause.mistake is Option.WRONG)
        if len({match.cause.family for match in matches}) > MOST_CAUSES:
            matches = [match for match in matches if match.cause.mistake is Option.IGNORED]
        causes: dict[Hashable, Cause] = {}
        for match in matches:
            causes.setdefault(match.cause.family, match.cause)
        if not 0 < len(causes) <= MOST_CAUSES:
            return None, None
        first, *rivals = causes.values()
        operations = {match.suspect.operation for match in matches}
        blamed = operations.pop() if len(operations) == 1 else None
        return replace(first, rivals=tuple(rivals)), blamed

    def _by_signs(self) -> tuple[Cause | None, Operation | None]:
        """In a gap, the signs could as well come from an earlier layer."""
        if not all(map(_is_exact, self._span.operations[:-1])):
            return None, None
        return cause_by_signs(self._symptom), None

    def _search(self, kinds: set[Hashable] | None) -> list[_Match]:
        """The first stage's matches that predict every element, or else that predict a part."""
        parts: list[_Match] = []
        for stage in STAGES:
            matches = list(self._matches(stage, kinds))
            if wholes := [match for match in matches if match.is_whole]:
                if stage is not FITTED and all(_may_be_fitted(x.cause) for x in wholes):
                    wholes += [match for match in self._matches(FITTED, kinds) if match.is_whole]
                best = min(match.left for match in wholes)
                return [match for match in parts if 2 * match.left < best] or wholes
            parts = parts or matches
        return parts

    def _closest(self, matches: list[_Match]) -> list[_Match]:
        """Those that leave about as little error as the best does."""
        step, total = self._symptom.step, self._symptom.squared_error
        # Two ways to compute one thing may round a few elements differently.
        flips = 0 if step is None else min(4 * step.max() ** 2, 1e-3 * total)
        best = min((match.left for match in matches), default=0)
        return [match for match in matches if match.left <= 1.1 * best + max(1e-6 * total, flips)]

    @cached_property
    def _replays(self) -> dict[Operation, Replay]:
        """The correct replay of each layer, the last first. Of a long node, only its end."""
        return {x: self._span.replay(x) for x in reversed(self._span.operations[-LONGEST_GAP:])}

    def _matches(self, stage: Iterable[Source], kinds: set[Hashable] | None) -> Iterator[_Match]:
        for replay in self._replays.values():
            suspect = Suspect(replay, self._symptom, self._span.last)
            for candidate in _candidates(stage, suspect):
                if kinds is None or candidate.cause.kind in kinds:
                    with suppress(*_NONSENSE):
                        if match := self._match(suspect, candidate):
                            yield match

    def _match(self, suspect: Suspect, candidate: Hypothesis | Fit) -> _Match | None:
        """A cause must take away most of the error, and leave every element within rounding."""
        symptom, run = self._symptom, partial(self._run, suspect.operation)
        hypothesis = fitted(candidate, symptom, run) if isinstance(candidate, Fit) else candidate
        if hypothesis is None or (self._is_blank and not _can_blank(hypothesis.cause, suspect)):
            return None
        values = run(hypothesis.operation)
        if hypothesis.twin:
            hypothesis = replace(hypothesis, covers=self._unmoved(suspect, hypothesis))
        places, covers = self._telling_places(hypothesis), hypothesis.covers
        if not symptom.is_halved(values, thinned(places)):
            return None
        replay = self._span.replay(swap=(suspect.operation, hypothesis.operation), bounded=True)
        is_gap_poisoned = suspect.symptom is None and not replay.has_finite_inputs
        if is_gap_poisoned and symptom.should_be_finite:  # a NaN lets any later value pass
            return None
        agrees = symptom.agrees_with(replay.bounded[self._index])
        if covers is not None:
            agrees |= ~covers
        cause, cost = hypothesis.cause, hypothesis.cost
        if not agrees.all():
            regions = (x for x in symptom.regions if agrees[x[1]].all())
            within, inside = next(regions, (None, None))
            if within is None or inside is None or covers is not None:
                return None
            if not _suits_region(cause, within, symptom.actual[inside]):
                return None
            cause, cost, covers = replace(cause, within=within), cost + CONFINED_BITS, inside
        elif isinstance(cause.mistake, Rounding) and len(places) >= LEAST_MISROUNDED:
            cost = -LEAST_BITS
        if covers is not None:
            values = np.where(covers, values, symptom.unrounded)
        left, bits = symptom.left(values), symptom.bits(values, covers)
        if min(bits, hypothesis.most_bits) < LEAST_BITS + cost or left > symptom.squared_error:
            return None
        if symptom.is_subtle and 4 * left > symptom.squared_error:  # to agree proves nothing here
            return None
        is_whole = covers is None or bool(covers.all())
        return _Match(suspect, cause, left, is_whole) if self._holds_in_gap(left, bits) else None

    def _run(self, operation: Operation, changed: Operation) -> Array:
        """The unrounded values of the wrong tensor, if `changed` runs in place of `operation`."""
        if operation is self._span.last and _has_same_kernel(operation, changed):
            replay = self._replays[operation].ending_as(changed)
        else:
            replay = self._span.replay(swap=(operation, changed))
        return replay.results[self._index].values

    def _unmoved(self, suspect: Suspect, hypothesis: Hypothesis) -> Array:
        """The elements that do not depend on what stray memory holds."""
        assert hypothesis.twin
        one, other = (
            self._run(suspect.operation, replace(operation, activation=None))
            for operation in (hypothesis.operation, hypothesis.twin)
        )
        return np.asarray(one == other)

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
    def _is_blank(self) -> bool:
        return is_blank(self._symptom.actual, self._symptom.info)

    def _holds_in_gap(self, left: float, bits: float) -> bool:
        """A gap's wide tolerance proves little, and an unseen layer may just have given nothing."""
        if all(map(_is_exact, self._span.operations[:-1])):
            return True
        is_close = left <= GAP_SHARE * self._symptom.squared_error and bits >= GAP_BITS
        return is_close and 2 * left < self._left_by_blank

    @cached_property
    def _left_by_blank(self) -> float:
        """The least squared error that is left if a layer of the gap never wrote its output."""
        lefts = [np.inf]
        for operation in self._span.operations[:-1]:
            for blank in blanks(operation.outputs[0].info):
                blanked = replace(operation, last=partial(filled, blank))
                with suppress(*_NONSENSE):
                    lefts.append(self._symptom.left(self._run(operation, blanked)))
        return min(lefts)


def _candidates(stage: Iterable[Source], suspect: Suspect) -> Iterator[Hypothesis | Fit]:
    for source in stage:
        try:
            yield from source(suspect)
        except _NONSENSE as error:
            log.debug("%r does not suit %s: %r", source, suspect.operation.layer.name, error)


def _has_same_kernel(operation: Operation, changed: Operation) -> bool:
    """Whether the two differ only in what is done to the kernel's result."""
    names = vars(operation).keys() - {"activation", "after", "last"}
    return all(getattr(operation, name) is getattr(changed, name) for name in names)


def _may_be_fitted(cause: Cause) -> bool:
    """An ignored zero point can be an offset, and a sum in place of a mean is a gain."""
    return isinstance(cause.mistake, ZeroPoint) or cause.mistake is Option.OTHER_OPERATOR


def _can_blank(cause: Cause, suspect: Suspect) -> bool:
    """Many faults can leave a tensor blank. Only these do so in a way that tells them apart."""
    is_idle = any(x is not None and not x.any() for x in suspect.inputs[:1])
    if isinstance(cause.mistake, Bias):
        return is_idle  # the bias is then all that the layer should give
    if isinstance(cause.mistake, Overflow):
        return suspect.output.dtype.is_float
    return isinstance(cause.mistake, Saturation) or cause.mistake is Memory.UNWRITTEN


def _suits_region(cause: Cause, region: Region, values: Array) -> bool:
    """Memory knows nothing of an input's value. Too many other faults leave a region uniform."""
    if isinstance(cause.mistake, Memory):
        return not isinstance(region, InputRange)
    return bool(values.min() != values.max())


def _is_exact(operation: Operation) -> bool:
    """Whether the layer rounds nothing, and so adds no doubt to a gap."""
    is_integer = all(slot.info.domain is Domain.INTEGER for slot in operation.outputs)
    is_plain = is_integer and operation.has(Trait.PLAIN)
    return is_plain or operation.has(Trait.PICKS | Trait.KEEPS_BYTES)
