"""The audit itself: probe until the time is nearly up, then shrink what failed."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from armdebug.audit.defects import Defect, find_defects
from armdebug.audit.judging import References, judge
from armdebug.audit.probes import Probe, Result, Trial, Workshop
from armdebug.audit.shrinking import probes_near
from armdebug.audit.streams import Stream, take_turns
from armdebug.audit.subjects import Subject
from armdebug.graph.facts import Facts
from armdebug.runtimes.jobs import Failed, Finished

#: The probes in the first trip, and in any trip.
_FIRST_TRIP, _LARGEST_TRIP = 6, 400
#: A trip is planned to take this share of all the time, but no more seconds than this.
_TRIP_SHARE, _LONGEST_TRIP = 1 / 8, 30
#: Shrinking a defect is expected to take so many probes, and all of it at most this share.
_SHRINKING_PROBES, _SHRINKING_SHARE = 60, 0.35
#: The most probes in one round of shrinking a defect, and the rounds with no gain that end it.
_ROUND, _IDLE_ROUNDS = 18, 3


@dataclass
class Findings:
    #: For each operator and kind of data, how its probes ended.
    results: dict[tuple[str, str], Counter[Result]] = field(default_factory=dict)
    defects: list[Defect] = field(default_factory=list)
    #: A few of the failures that no second reference confirmed, by operator.
    unconfirmed: dict[str, list[Trial]] = field(default_factory=dict)
    #: The runtime's name and version, if it tells them.
    version: str = ""
    #: What the runtime said when it last refused a model.
    refusal: str = ""
    seconds: float = 0

    def count(self, *results: Result) -> int:
        """How many probes ended so, or with no result given, how many were run."""
        return sum(cell[result] for cell in self.results.values() for result in results or cell)


class Search:
    def __init__(
        self,
        subject: Subject,
        streams: Sequence[Stream],
        workshop: Workshop,
        *,
        seconds: float,
        timeout: int,
        seed: int,
    ):
        self._subject, self._streams, self._workshop = subject, streams, workshop
        self._seconds, self._timeout, self._rng = seconds, timeout, random.Random(seed)
        self._references = References(subject.target)
        self._started = time.monotonic()
        self.findings = Findings({(x.operator, x.kind): Counter() for x in streams})
        self._operators = {stream.operator for stream in streams}
        self._passed: dict[str, list[Facts]] = defaultdict(list)
        self._failures: dict[str, list[Trial]] = defaultdict(list)
        self._defects: dict[str, list[Defect]] = {}
        #: How many rounds of shrinking have started from each failure.
        self._rounds: Counter[Trial] = Counter()
        #: The seconds that one probe takes, all in, and how many the last trip had.
        self._pace, self._trip_size = 0.0, 0

    def run(self, watch: Callable[[Findings], None]) -> Findings:
        """`watch` is shown the findings so far, after each trip."""
        while self._left > self._pace or not self._trip_size:
            began, before = time.monotonic(), self.findings.count()
            unshrunk = [x for x in self._all_defects() if self._is_unshrunk(x)]
            needed = len(unshrunk) * _SHRINKING_PROBES * self._pace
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
        """How many probes the next trip should have."""
        if not self._trip_size:
            return _FIRST_TRIP
        seconds = min(seconds, max(self._seconds * _TRIP_SHARE, 8 * self._pace), _LONGEST_TRIP)
        return max(min(int(seconds / self._pace), _LARGEST_TRIP), 1)

    def _explore(self, seconds: float) -> None:
        count = self._affordable(seconds)
        streams: dict[Probe, Stream] = {}
        while len(streams) <= count // 2 and (self._left > 0 or not streams):
            turns = take_turns(self._streams, count - len(streams))
            if not turns:
                break
            doubtful = [probe for stream, probe in turns if not stream.is_valid]
            refused = set(doubtful).difference(self._references.allowed(doubtful))
            for stream, probe in turns:
                if probe in refused:
                    stream.invalid += 1
                    probe.discard()
                else:
                    stream.is_valid, streams[probe] = True, stream
        for trial in self._try(list(streams)):
            if trial.probe in streams:
                streams[trial.probe].results[trial.result] += 1

    def _is_unshrunk(self, defect: Defect) -> bool:
        example = defect.example
        can_shrink = example.probe.origin and defect.result is not Result.HUNG
        return bool(can_shrink) and self._rounds[example] < _IDLE_ROUNDS

    def _shrink(self, defects: Sequence[Defect]) -> None:
        """One round. Where time is short, the defects that have had the fewest go first."""
        count = self._affordable(max(self._left / 2, 4 * self._pace))
        each = min(max(count // len(defects), 4), _ROUND)
        probes: list[Probe] = []
        waiting = sorted(defects, key=lambda defect: self._rounds[defect.example])
        for example in (defect.example for defect in waiting[: max(count // each, 1)]):
            self._rounds[example] += 1
            kinds = [example.probe.kind, *self._kinds_run(example.probe)]
            probes += probes_near(example.probe, each, kinds, self._workshop, self._rng)
        self._try(probes)

    def _kinds_run(self, probe: Probe) -> Iterator[str]:
        """The kinds of data in which the target has run the probe's case."""
        for kind in probe.origin.case.kinds if probe.origin else ():
            results = self.findings.results.get((probe.operator, kind), Counter())
            if results[Result.PASSED] or results[Result.WRONG]:
                yield kind

    def _try(self, probes: Sequence[Probe]) -> list[Trial]:
        """A chain that fails is blamed only if each of its operators passes alone."""
        trials = self._trials(probes, self._left)
        chains = [x for x in trials if x.result.is_failure and x.probe.sample.links]
        links = {chain: list(self._workshop.links(chain.probe)) for chain in chains}
        alone = self._trials([link for chain in chains for link in links[chain]], self._left)
        passed = {trial.probe for trial in alone if trial.result is Result.PASSED}
        for chain in chains:
            if not passed.issuperset(links[chain]):
                chain.result = Result.INCONCLUSIVE
        for trial in trials + alone:
            if trial.probe.operator in self._operators:
                self._note(trial)
        return trials

    def _trials(self, probes: Sequence[Probe], seconds: float) -> list[Trial]:
        outcomes = self._subject.run([x.job for x in probes], self._timeout, max(seconds, 1))
        for outcome in outcomes:
            if isinstance(outcome, Finished):
                self.findings.version = outcome.version
        trials = list(map(judge, probes, outcomes))
        self._references.confirm(trials)
        return trials

    def _note(self, trial: Trial) -> None:
        probe, findings = trial.probe, self.findings
        findings.results.setdefault((probe.operator, probe.kind), Counter())[trial.result] += 1
        self._defects.pop(probe.operator, None)
        if trial.result.is_failure:
            self._failures[probe.operator].append(trial)
        elif trial.result is Result.UNCONFIRMED:
            kept = findings.unconfirmed.setdefault(probe.operator, [])
            kept[:] = [*kept, trial][:8]
        else:
            if trial.result is Result.PASSED:
                self._passed[probe.operator].append(probe.facts)
            elif isinstance(trial.outcome, Failed):
                findings.refusal = trial.outcome.last_words
            probe.discard()

    def _all_defects(self) -> list[Defect]:
        for operator, failures in self._failures.items():
            if operator not in self._defects:
                self._defects[operator] = find_defects(failures, self._passed[operator])
        return [defect for name in sorted(self._defects) for defect in self._defects[name]]
