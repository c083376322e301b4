"""The audit itself: explore until the time is nearly up, then shrink what failed."""

import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from armdebug.audit.defects import Defect, find_defects
from armdebug.audit.inference import Witness
from armdebug.audit.judging import References, judge
from armdebug.audit.shrinking import specimens_near
from armdebug.audit.specimens import Result, Specimen, Trial, Workshop
from armdebug.audit.streams import Stream, take_turns
from armdebug.audit.subjects import Subject
from armdebug.runtimes.jobs import Failed, Failure, Finished, Job, Outcome

#: The specimens in the first trip, and in any trip.
_FIRST_TRIP, _LARGEST_TRIP = 6, 400
#: A trip is planned to take this share of all the time, but no more seconds than this.
_TRIP_SHARE, _LONGEST_TRIP = 1 / 8, 30
#: Shrinking a defect is expected to take so many specimens, and all of it at most this share.
_SHRINKING_SPECIMENS, _SHRINKING_SHARE = 60, 0.35
#: The most specimens in one round of shrinking a defect, and the rounds with no gain that end it.
_ROUND, _IDLE_ROUNDS = 18, 3
#: It is a gain to get down to this share of the elements.
_GAIN = 0.7
#: Unless a timeout is given, a specimen has hung after so many times the usual, or so many seconds.
_PATIENCE, _LEAST_TIMEOUT, _FIRST_TIMEOUT = 10, 4, 10


@dataclass
class Findings:
    #: For each operator and kind of data, how its specimens ended.
    results: dict[tuple[str, str], Counter[Result]] = field(default_factory=dict)
    defects: list[Defect] = field(default_factory=list)
    #: A few of the failures that no second reference confirmed, by operator.
    unconfirmed: dict[str, list[Trial]] = field(default_factory=dict)
    #: The runtime's name and version, if it tells them.
    version: str = ""
    #: What the runtime said when it last refused a model.
    refusal: str = ""
    seconds: float = 0
    allowed_seconds: float = 0

    def count(self, *results: Result) -> int:
        """How many specimens ended so, or with no result given, how many were run."""
        return sum(cell[result] for cell in self.results.values() for result in results or cell)


class Search:
    def __init__(
        self,
        subject: Subject,
        streams: Sequence[Stream],
        workshop: Workshop,
        *,
        seconds: float,
        timeout: int | None,
        seed: int,
    ):
        self._subject, self._streams, self._workshop = subject, streams, workshop
        self._seconds, self._timeout, self._rng = seconds, timeout, random.Random(seed)
        self._references = References(subject.target)
        self._started = time.monotonic()
        self.findings = Findings({(x.operator, x.kind): Counter() for x in streams})
        self.findings.allowed_seconds = seconds
        self._operators = {stream.operator for stream in streams}
        self._passed: dict[str, list[Witness]] = defaultdict(list)
        self._failures: dict[str, list[Trial]] = defaultdict(list)
        self._defects: dict[str, list[Defect]] = {}
        #: For a failure, how many rounds of shrinking have brought no gain on it.
        self._rounds: Counter[Trial] = Counter()
        #: The seconds that one specimen takes, all in, and how many the last trip had.
        self._pace, self._trip_size = 0.0, 0
        self._least_timeout, self._has_hung = _LEAST_TIMEOUT, False

    def run(self, watch: Callable[[Findings], None]) -> Findings:
        """`watch` is shown the findings so far, after each trip."""
        while self._left > self._pace or not self._trip_size:
            began, before = time.monotonic(), self.findings.count()
            unshrunk = [x for x in self._all_defects() if self._is_unshrunk(x)]
            needed = len(unshrunk) * _SHRINKING_SPECIMENS * self._pace
            spare = self._left - min(needed, self._seconds * _SHRINKING_SHARE)
            has_streams = not all(stream.is_spent for stream in self._streams)
            if has_streams and (spare > 2 * self._pace or not unshrunk or not self._trip_size):
                self._explore(spare)
            elif unshrunk:
                self._shrink(unshrunk)
            else:
                break
            if done := self.findings.count() - before:
                self._pace, self._trip_size = (time.monotonic() - began) / done, done
            self.findings.defects = self._all_defects()
            self.findings.seconds = time.monotonic() - self._started
            watch(self.findings)
        return self.findings

    @property
    def _left(self) -> float:
        return self._seconds - (time.monotonic() - self._started)

    def _affordable(self, seconds: float) -> int:
        """How many specimens the next trip should have."""
        if not self._trip_size:
            return _FIRST_TRIP
        seconds = min(seconds, max(self._seconds * _TRIP_SHARE, 8 * self._pace), _LONGEST_TRIP)
        return max(min(int(seconds / self._pace), _LARGEST_TRIP), 1)

    def _explore(self, seconds: float) -> None:
        count = self._affordable(seconds)
        streams: dict[Specimen, Stream] = {}
        while len(streams) <= count // 2 and (self._left > 0 or not streams):
            turns = take_turns(self._streams, count - len(streams))
            if not turns:
                break
            doubtful = [specimen for stream, specimen in turns if not stream.is_valid]
            refused = set(doubtful).difference(self._references.allowed(doubtful))
            for stream, specimen in turns:
                if specimen in refused:
                    stream.invalid += 1
                    specimen.discard()
                else:
                    stream.is_valid, streams[specimen] = True, stream
        for trial in self._try(list(streams)):
            if trial.specimen in streams:
                streams[trial.specimen].results[trial.result] += 1

    def _is_unshrunk(self, defect: Defect) -> bool:
        example = defect.example
        can_shrink = example.specimen.origin and defect.result is not Result.HUNG
        return bool(can_shrink) and self._rounds[example] < _IDLE_ROUNDS

    def _shrink(self, defects: Sequence[Defect]) -> None:
        """One round. Where time is short, the defects that have had the fewest go first."""
        count = self._affordable(max(self._left / 2, 4 * self._pace))
        each = min(max(count // len(defects), 4), _ROUND)
        parents: dict[Specimen, Trial] = {}
        waiting = sorted(defects, key=lambda defect: self._rounds[defect.example])
        for example in (defect.example for defect in waiting[: max(count // each, 1)]):
            self._rounds[example] += 1
            kinds = [example.specimen.kind, *self._kinds_run(example.specimen)]
            near = specimens_near(example.specimen, each, kinds, self._workshop, self._rng)
            parents |= dict.fromkeys(near, example)
        for trial in self._try(list(parents)):
            parent = parents[trial.specimen]
            if (
                trial.result.is_failure
                and trial.specimen.elements > parent.specimen.elements * _GAIN
            ):
                self._rounds[trial] = self._rounds[parent]

    def _kinds_run(self, specimen: Specimen) -> Iterator[str]:
        """The kinds of data in which the target has run the specimen's case."""
        for kind in specimen.origin.case.kinds if specimen.origin else ():
            results = self.findings.results.get((specimen.operator, kind), Counter())
            if results[Result.PASSED] or results[Result.WRONG]:
                yield kind

    def _try(self, specimens: Sequence[Specimen]) -> list[Trial]:
        """A chain that fails is blamed only if each of its operators passes alone."""
        trials = self._trials(specimens)
        chains = [x for x in trials if x.result.is_failure and x.specimen.sample.links]
        links = {chain: list(self._workshop.links(chain.specimen)) for chain in chains}
        alone = self._trials([link for chain in chains for link in links[chain]])
        passed = {trial.specimen for trial in alone if trial.result is Result.PASSED}
        for chain in chains:
            if not passed.issuperset(links[chain]):
                chain.result = Result.INCONCLUSIVE
        for trial in trials + alone:
            if trial.specimen.operator in self._operators:
                self._note(trial)
        return trials

    def _outcomes(self, jobs: Sequence[Job]) -> list[Outcome]:
        """The first job that hangs gets twice the time, in case the target is only slow."""
        longest = max(self._seconds / 6, _FIRST_TIMEOUT)
        usual = min(_PATIENCE * self._pace, longest) if self._trip_size else longest
        timeout = self._timeout or math.ceil(max(usual, self._least_timeout))
        seconds = max(min(self._left, self._seconds * _TRIP_SHARE * 2), 1)
        outcomes = self._subject.run(jobs, timeout, seconds)
        first = next((n for n, outcome in enumerate(outcomes) if _is_hang(outcome)), None)
        if first is None or self._timeout or self._has_hung:
            return outcomes
        (again,) = self._subject.run([jobs[first]], 2 * timeout, 1)
        if _is_hang(again):
            self._has_hung = True
            return outcomes
        self._least_timeout = 4 * timeout
        return [*outcomes[:first], again]

    def _trials(self, specimens: Sequence[Specimen]) -> list[Trial]:
        """Of the first specimens: as many as there is time for."""
        outcomes = self._outcomes([specimen.job for specimen in specimens])
        for outcome in outcomes:
            if isinstance(outcome, Finished):
                self.findings.version = outcome.version
        trials = list(map(judge, specimens, outcomes))
        self._references.confirm(trials)
        return trials

    def _note(self, trial: Trial) -> None:
        specimen, findings = trial.specimen, self.findings
        findings.results.setdefault((specimen.operator, specimen.kind), Counter())[
            trial.result
        ] += 1
        self._defects.pop(specimen.operator, None)
        if trial.result.is_failure:
            self._failures[specimen.operator].append(trial)
        elif trial.result is Result.UNCONFIRMED:
            kept = findings.unconfirmed.setdefault(specimen.operator, [])
            kept[:] = [*kept, trial][:8]
        else:
            if trial.result is Result.PASSED:
                self._passed[specimen.operator].append(specimen.witness)
            elif isinstance(trial.outcome, Failed):
                findings.refusal = trial.outcome.last_words
            specimen.discard()

    def _all_defects(self) -> list[Defect]:
        for operator, failures in self._failures.items():
            if operator not in self._defects:
                self._defects[operator] = find_defects(failures, self._passed[operator])
        return [defect for name in sorted(self._defects) for defect in self._defects[name]]


def _is_hang(outcome: Outcome) -> bool:
    return isinstance(outcome, Failed) and outcome.kind is Failure.HUNG
