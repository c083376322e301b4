"""Finding the cause of a fault: the hypothesis whose replay gives the dumped values."""

import logging
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from armdebug.compare.explain.causes import (
    Cause,
    Memory,
    Option,
    ZeroPoint,
)
from armdebug.compare.explain.fitting import Fit
from armdebug.compare.explain.hypotheses import COMMON, FITTED, MISPLACED, RARE, STAGES, Source
from armdebug.compare.explain.proof import NONSENSE, Match, Prover
from armdebug.compare.explain.signs import cause_by_signs
from armdebug.compare.explain.suspect import Hypothesis, Suspect
from armdebug.compare.explain.symptom import Symptom
from armdebug.compare.replay.operation import Operation
from armdebug.compare.walk.span import Span

#: Each layer of a gap adds its hypotheses, and each of those replays the whole gap. This bounds
#: the time, which grows as the square of the length.
LONGEST_GAP = 8
#: With the rare faults, a layer has up to four times as many hypotheses.
RARE_BITS = 2
#: If more causes than this give the same values, a list of them helps nobody.
MOST_CAUSES = 3
#: Of causes that give the same values, blank memory is the likeliest, and an option with some
#: other value is less likely than one that is ignored.
_ORDER: dict[Hashable, int] = {Memory.UNWRITTEN: -1, Option.WRONG: 1}

log = logging.getLogger(__name__)


def find_cause(
    span: Span, symptom: Symptom, hints: Collection[Cause] = ()
) -> tuple[Cause | None, Operation | None]:
    """The cause of a wrong tensor, and the layer of its span in which it lies if that is certain.

    `hints` are the causes of other layers' faults. Their kinds are tried first.
    """
    nodes = {layer.node for layer in span.layers}
    if len(span.operations) > LONGEST_GAP and (len(nodes) > 1 or None in nodes):
        return None, None
    prover, operations = Prover(span, symptom), span.operations[-LONGEST_GAP:]  # a long node's end
    suspects = [Suspect(span.replay(x), symptom, span.last) for x in reversed(operations)]
    kinds = {cause.kind for hint in hints for cause in (hint, *hint.rivals)}
    matches = _search(prover, suspects, kinds) if kinds else []
    if not any(match.is_whole for match in matches):
        matches = _search(prover, suspects, None)
    if matches:
        return _conclusion(_closest(matches, symptom))
    # In a gap, the signs could as well come from an earlier layer.
    return None if prover.has_gap else cause_by_signs(symptom), None


def _search(prover: Prover, suspects: list[Suspect], kinds: set[Hashable] | None) -> list[Match]:
    """The first stage's matches that predict every element, or else that predict a part."""

    def matches_of(stage: Iterable[Source]) -> Iterator[Match]:
        for suspect in suspects:
            for candidate in _candidates(stage, suspect):
                if kinds is None or candidate.cause.kind in kinds:
                    with suppress(*NONSENSE):
                        if match := prover.match(suspect, candidate):
                            yield match

    if prover.is_blank:  # it favours no cause over another, so all that give it are named
        return [match for stage in (COMMON, RARE, MISPLACED) for match in matches_of(stage)]
    parts: list[Match] = []
    for stage in STAGES:
        matches = list(matches_of(stage))
        if wholes := [match for match in matches if match.is_whole]:
            if stage is not FITTED and all(_may_be_fitted(x.cause) for x in wholes):
                wholes += [match for match in matches_of(FITTED) if match.is_whole]
            best = min(match.left for match in wholes)
            return [match for match in parts if 2 * match.left < best] or wholes
        parts += [x for x in matches if not parts or x.cause.mistake is Memory.UNWRITTEN]
    return parts


def _candidates(stage: Iterable[Source], suspect: Suspect) -> Iterator[Hypothesis | Fit]:
    for source in stage:
        try:
            for candidate in source(suspect):
                if stage is RARE and isinstance(candidate, Hypothesis):
                    yield replace(candidate, cost=candidate.cost + RARE_BITS)
                else:
                    yield candidate
        except NONSENSE as error:
            log.debug("%r does not suit %s: %r", source, suspect.operation.layer.name, error)


def _may_be_fitted(cause: Cause) -> bool:
    """An ignored zero point can be an offset, and a sum in place of a mean is a gain."""
    return isinstance(cause.mistake, ZeroPoint) or cause.mistake is Option.OTHER_OPERATOR


def _closest(matches: list[Match], symptom: Symptom) -> list[Match]:
    """Those that leave about as little error as the best does."""
    # Two ways to compute one thing differ in their last digits, and so may round a few elements
    # differently. That moves what is left by a tenth, or by a sliver of the error explained.
    slack = 1e-6 * symptom.squared_error
    if symptom.step is not None:
        slack = max(slack, min(4 * symptom.step.max() ** 2, 1e-3 * symptom.squared_error))
    best = min(match.left for match in matches)
    return [match for match in matches if match.left <= 1.1 * best + slack]


def _conclusion(matches: list[Match]) -> tuple[Cause | None, Operation | None]:
    """The likeliest cause, with the others as its rivals."""
    matches = sorted(matches, key=lambda match: _ORDER.get(match.cause.mistake, 0))
    if len({match.cause.family for match in matches}) > MOST_CAUSES:
        matches = [match for match in matches if match.cause.mistake is Option.IGNORED]
    causes: dict[Hashable, Cause] = {}
    for match in matches:
        causes.setdefault(match.cause.family, match.cause)
    if not 0 < len(causes) <= MOST_CAUSES:
        return None, None
    first, *rivals = causes.values()
    operations = {match.suspect.operation for match in matches}
    return replace(first, rivals=(*rivals, *first.rivals)), operations.pop() if len(
        operations
    ) == 1 else None
