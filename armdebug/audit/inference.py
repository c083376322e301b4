"""Finding the condition that tells the specimens that failed from those that passed."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from armdebug.graph.conditions import Between, Clause, Condition, OneOf, is_met
from armdebug.graph.facts import Aspect, Fact, Facts, Option

#: How much a clause must tell, as a G statistic: 4 is a chance of 1 in 20, and 11 of 1 in 1,000.
#: A fact with many values fits by chance more easily, and so must tell more.
_PLAIN, _DETAIL, _MEASURE = 4, 9, 14
#: What a clause must tell besides, if it leaves some of the failures out.
_PARTIAL = 4
_MEASURES = (
    Fact.CHANNELS,
    Fact.OUTPUT_CHANNELS,
    Fact.SCALE_RATIO,
    Fact.SCALE,
    Fact.ELEMENTS,
    Fact.LARGEST_INPUT,
)
_MOST_CLAUSES = 4


class Witness(NamedTuple):
    facts: Facts
    #: Under 1 for a specimen that was made to be like another, and so tells less that is new.
    weight: float = 1


def infer_condition(failed: Sequence[Witness], passed: Sequence[Witness], whole: bool) -> Condition:
    """Add the clause that tells most, until none tells enough.

    With `whole`, every failure must meet the condition. Without, it may be that of a part of them.
    """
    clauses: list[Clause] = []
    while len(clauses) < _MOST_CLAUSES:
        met = [[x for x in group if is_met(tuple(clauses), x.facts)] for group in (failed, passed)]
        scored = [
            (_worth(clause, met[0], met[1], whole), clause)
            for clause in _clauses([x.facts for x in met[0]], whole)
        ]
        worth, best = max(scored, key=lambda pair: pair[0], default=(0, None))
        if best is None or worth <= 0:
            break
        clauses.append(best)
    for clause in list(clauses):  # a later clause may have made it needless
        others = tuple(other for other in clauses if other != clause)
        met = [[x for x in group if is_met(others, x.facts)] for group in (failed, passed)]
        if _worth(clause, met[0], met[1], whole) <= 0:
            clauses.remove(clause)
    return tuple(sorted(clauses, key=lambda clause: _place(clause.fact)))


def _clauses(failed: Sequence[Facts], whole: bool) -> Iterator[Clause]:
    for fact in dict.fromkeys(fact for facts in failed for fact in facts):
        values = sorted({facts[fact] for facts in failed if fact in facts}, key=_order)
        is_number = not any(isinstance(value, bool | str) for value in values)
        if not _is_measure(fact):
            yield from (OneOf(fact, (value,)) for value in values)
        if is_number:
            few = values[:: len(values) // 8 + 1]
            yield from (Between(fact, low=value) for value in few)
            yield from (Between(fact, high=value) for value in dict.fromkeys([*few, values[-1]]))
        elif len(values) > 1 and (whole or fact is not Fact.FORM):  # each form has its own kernel
            yield OneOf(fact, tuple(values))
            if "" in values:
                yield OneOf(fact, tuple(filter(None, values)))


def _worth(
    clause: Clause, failed: Sequence[Witness], passed: Sequence[Witness], whole: bool
) -> float:
    """How much more it tells than it must."""
    kept, missed = _weights(clause, failed)
    let_in, kept_out = _weights(clause, passed)
    if kept * kept_out <= let_in * missed or (whole and missed):
        return 0
    before = _surprise(kept + missed, let_in + kept_out)
    after = _surprise(kept, let_in) + _surprise(missed, kept_out)
    needed = _needed(clause.fact) + (_PARTIAL if missed else 0)
    return 2 * (before - after) - needed - _place(clause.fact) / 100


def _weights(clause: Clause, witnesses: Sequence[Witness]) -> tuple[float, float]:
    """Of those for which the clause holds, and of the others."""
    totals = [0.0, 0.0]
    for facts, weight in witnesses:
        totals[clause.holds(facts)] += weight
    return totals[True], totals[False]


def _surprise(failures: float, passes: float) -> float:
    """The entropy of all these outcomes together, in nats."""
    total = failures + passes
    return -sum(count * math.log(count / total) for count in (failures, passes) if count)


def _needed(fact: Fact | Option) -> float:
    if _is_measure(fact):
        return _MEASURE
    return _PLAIN if _place(fact) <= Fact.ON_FIRST_AXIS.value else _DETAIL


def _is_measure(fact: Fact | Option) -> bool:
    if isinstance(fact, Option):
        return fact.aspect is Aspect.LARGEST and fact.name in ("shape", "sizes", "begin", "end")
    return fact in _MEASURES


def _place(fact: Fact | Option) -> float:
    """Of facts that tell as much, the plainest is chosen. Options come after the rank."""
    if isinstance(fact, Fact):
        return fact.value
    is_detail = fact.aspect in (Aspect.IS_UNEVEN, Aspect.HAS_ZERO)
    return Fact.BATCH.value if is_detail else Fact.RANK.value + 0.5


def _order(value: object) -> tuple[float, str]:
    return (float(value), "") if isinstance(value, int | float) else (0, str(value))
