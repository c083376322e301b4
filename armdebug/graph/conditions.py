"""Conditions on a layer's facts. `reports/conditions.py` puts them in words."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

from armdebug.graph.facts import Fact, Facts, Option


@dataclass(frozen=True)
class OneOf:
    fact: Fact | Option
    values: tuple[Hashable, ...]

    def holds(self, facts: Facts) -> bool:
        return self.fact in facts and facts[self.fact] in self.values


@dataclass(frozen=True)
class Between:
    """Both ends are included."""

    fact: Fact | Option
    low: float = -math.inf
    high: float = math.inf

    def holds(self, facts: Facts) -> bool:
        return self.fact in facts and self.low <= facts[self.fact] <= self.high


Clause = OneOf | Between
#: It is met if every clause holds, so one with none always is.
Condition = tuple[Clause, ...]


def one_of(fact: Fact | Option, *values: Hashable) -> OneOf:
    return OneOf(fact, values)


def is_met(condition: Condition, facts: Facts) -> bool:
    return all(clause.holds(facts) for clause in condition)


QUANTIZED = one_of(Fact.TYPE, "qint8", "quint8", "qint16")
