"""Where specimens come from, and whose turn it is."""

import heapq
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import product

from armdebug.audit.samples import Case
from armdebug.audit.specimens import Origin, Result, Specimen, Workshop
from armdebug.graph.facts import Fact

#: How often each kind of data has a turn. Those that devices mostly run have more.
_SHARES = {"float32": 6, "qint8": 6, "quint8": 3, "float16": 1.5, "int32": 1.5, "qint16": 1.5}
_OTHER_SHARE = 0.5
#: A specimen is the most novel of this many.
_CANDIDATES = 3
#: Facts with so many values that a new one is no news.
_COUNTS = (Fact.ELEMENTS, Fact.CHANNELS, Fact.OUTPUT_CHANNELS)
#: A stream ends if so many specimens were all invalid, were all unsupported, hung, or were drawn.
_MOST_INVALID, _MOST_UNSUPPORTED, _MOST_HUNG, _MOST_SPECIMENS = 4, 12, 2, 2000


class Stream(ABC):
    """Specimens of one operator on one kind of data. The seed fixes each one."""

    def __init__(self, operator: str, kind: str):
        self.operator, self.kind = operator, kind
        self.drawn = 0
        self.results: Counter[Result] = Counter()
        #: Whether the reference has run one of its models, which shows the type to be allowed.
        self.is_valid = False
        #: How many of its specimens were undefined, or refused by the reference.
        self.invalid = 0

    @abstractmethod
    def _make(self) -> Specimen | None:
        """The specimen numbered `drawn`, unless that one is undefined."""

    @property
    def share(self) -> float:
        return 1

    def next(self) -> Specimen | None:
        self.drawn += 1
        specimen = self._make()
        self.invalid += specimen is None
        return specimen

    @property
    def due(self) -> float:
        """The stream with the least goes next. Turns that told nothing new count for more."""
        results = self.results
        idle = results[Result.UNSUPPORTED] + results[Result.FELL_BACK]
        failures = sum(count for result, count in results.items() if result.is_failure)
        is_known = idle == results.total() or failures > 8
        return (
            (self.drawn + 2 * self.invalid) * (3 if is_known and results else 1) + 1
        ) / self.share

    @property
    def is_spent(self) -> bool:
        results = self.results
        idle = results[Result.UNSUPPORTED] + results[Result.FELL_BACK]
        return (
            (not self.is_valid and self.invalid >= _MOST_INVALID)
            or idle == results.total() >= _MOST_UNSUPPORTED
            or results[Result.HUNG] >= _MOST_HUNG
            or self.drawn >= _MOST_SPECIMENS
        )


class CaseStream(Stream):
    def __init__(self, case: Case, kind: str, seed: int, workshop: Workshop):
        super().__init__(case.operator, kind)
        self._case, self._seed, self._workshop = case, seed, workshop
        self._seen: Counter[Hashable] = Counter()
        self._choices = 0

    @property
    def share(self) -> float:
        """A case's first kind has the most. An operator with many options takes more."""
        kind = "float32" if self.kind == self._case.kinds[0] else self.kind
        weight = 1 if self._case.compound else min(max(self._choices / 8, 1), 4)
        return _SHARES.get(kind, _OTHER_SHARE) * weight

    def _make(self) -> Specimen | None:
        first = (self._seed * _MOST_SPECIMENS + self.drawn) * _CANDIDATES
        seeds = range(first, first + (_CANDIDATES if self._seen else 1))
        drawn = (self._workshop.draw(Origin(self._case, self.kind, seed)) for seed in seeds)
        candidates = sorted(filter(None, drawn), key=self._novelty)
        if not candidates:
            return None
        *others, best = candidates
        for specimen in others:
            specimen.discard()
        assert best.origin
        self._seen.update(_features(best))
        self._choices = max(self._choices, len(best.origin.choices))
        return best

    def _novelty(self, specimen: Specimen) -> float:
        return sum(1 / (1 + self._seen[feature]) ** 2 for feature in _features(specimen))


def _features(specimen: Specimen) -> list[Hashable]:
    """Each fact with the rank, as kernels are mostly chosen by that."""
    facts = specimen.facts
    plain = [(fact, value) for fact, value in facts.items() if fact not in _COUNTS]
    return list(product(plain, [None, facts[Fact.RANK]]))


def take_turns(streams: Iterable[Stream], count: int) -> Sequence[tuple[Stream, Specimen]]:
    """Up to `count` specimens, from the streams that are most due."""
    queue = [(stream.due, n, stream) for n, stream in enumerate(streams) if not stream.is_spent]
    heapq.heapify(queue)
    turns: list[tuple[Stream, Specimen]] = []
    while queue and len(turns) < count:
        _, number, stream = heapq.heappop(queue)
        if specimen := stream.next():
            turns.append((stream, specimen))
        if not stream.is_spent:
            heapq.heappush(queue, (stream.due, number, stream))
    return turns
