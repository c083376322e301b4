"""Merging the failures of one operator into defects, each with the condition that sets it off."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from armdebug.audit.inference import Witness, infer_condition
from armdebug.audit.specimens import Result, Trial
from armdebug.graph.conditions import Condition, is_met
from armdebug.graph.facts import Fact, Facts

#: It takes so many failures to tell a defect from another of the same operator.
_SOLID = 3
#: A smaller output shows too little of what went wrong.
_FEWEST_OUTPUTS = 6


@dataclass(eq=False)
class Defect:
    failures: list[Trial] = field(repr=False)
    #: It shows where any of these is met.
    conditions: list[Condition]
    #: How many specimens met them and passed.
    passes: int = 0

    @property
    def operator(self) -> str:
        return self.failures[0].specimen.operator

    @property
    def result(self) -> Result:
        return self.failures[0].result

    def is_met(self, facts: Facts) -> bool:
        return any(is_met(condition, facts) for condition in self.conditions)

    @property
    def typical(self) -> list[Trial]:
        """The failures that meet the conditions."""
        return [trial for trial in self.failures if self.is_met(trial.specimen.facts)]

    @property
    def cause(self) -> Hashable:
        """The commonest one, unless it is found so seldom that it may fit by chance."""
        causes = Counter(trial.cause for trial in self.typical if trial.cause)
        cause, count = max(causes.items(), key=lambda item: item[1], default=(None, 0))
        return cause if 4 * count >= len(self.typical) else None

    @property
    def example(self) -> Trial:
        """The smallest failure that shows the cause."""
        cause = self.cause

        def size(trial: Trial) -> tuple[object, ...]:
            specimen = trial.specimen
            outputs = sum(slot.info.size for slot in specimen.sample.network.outputs.values())
            is_faint = trial.result is Result.WRONG and outputs < _FEWEST_OUTPUTS
            choices = sum(specimen.origin.choices) if specimen.origin else 0
            return trial.cause != cause, is_faint, specimen.elements, choices

        return min(self.typical, key=size)

    @property
    def is_solid(self) -> bool:
        count = len(self.typical)
        return all(self.conditions) and count >= max(_SOLID, self.passes)


def find_defects(failures: Sequence[Trial], passed: Sequence[Witness]) -> list[Defect]:
    """`failures` are of one operator, and `passed` stands for its specimens that passed."""
    defects: list[Defect] = []
    for result in dict.fromkeys(trial.result for trial in failures):
        groups = _split([trial for trial in failures if trial.result is result], passed)
        defects += (_merged(alike, passed) for alike in _alike(groups))
    return defects


def _split(failures: list[Trial], passed: Sequence[Witness]) -> list[Defect]:
    """Take out the failures that one condition covers, until none is left."""
    groups = []
    while failures:
        condition = infer_condition([x.specimen.witness for x in failures], passed, whole=False)
        met = [trial for trial in failures if is_met(condition, trial.specimen.facts)]
        groups.append(_defect(met, [condition], passed))
        failures = [trial for trial in failures if not is_met(condition, trial.specimen.facts)]
    return groups


def _alike(groups: list[Defect]) -> list[list[Defect]]:
    """Groups are of one defect unless the evidence tells them apart."""
    sets: list[list[Defect]] = []
    for group in sorted(groups, key=lambda group: not group.is_solid):
        homes = [members for members in sets if not _are_distinct(members[0], group)]
        homes.sort(key=lambda members: members[0].cause != group.cause)
        if homes:
            homes[0].append(group)
        else:
            sets.append([group])
    return sets


def _are_distinct(a: Defect, b: Defect) -> bool:
    if not (a.is_solid and b.is_solid):
        return False
    if a.cause and b.cause:
        return a.cause != b.cause
    forms_a, forms_b = ({trial.specimen.facts[Fact.FORM] for trial in x.failures} for x in (a, b))
    if forms_a.isdisjoint(forms_b) and (a.cause or b.cause):
        return True
    facts_a, facts_b = ({clause.fact for clause in x.conditions[0]} for x in (a, b))
    return facts_a & facts_b <= {Fact.TYPE} and facts_a != facts_b


def _merged(groups: list[Defect], passed: Sequence[Witness]) -> Defect:
    """One condition for them all, unless those of the solid groups are much sharper."""
    failures = [trial for group in groups for trial in group.failures]
    condition = infer_condition([x.specimen.witness for x in failures], passed, whole=True)
    whole = _defect(failures, [condition], passed)
    apart = _defect(failures, [group.conditions[0] for group in groups if group.is_solid], passed)
    is_sharper = whole.passes - apart.passes > len(failures) / 4
    return apart if is_sharper and 3 * len(apart.typical) >= 2 * len(failures) else whole


def _defect(
    failures: list[Trial], conditions: list[Condition], passed: Sequence[Witness]
) -> Defect:
    defect = Defect(failures, conditions)
    defect.passes = sum(defect.is_met(witness.facts) for witness in passed)
    return defect
