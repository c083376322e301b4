"""Sharing work out over an executor. The results do not depend on who does it."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

from armdebug.accuracy.study import Study
from armdebug.compare.sources import Progress

Result = TypeVar("Result")

#: Pieces that wait at the executor. More would hold more of the data in memory.
_AHEAD = 64
#: What one piece of work should cost, in multiplications: about a tenth of a second.
_PIECE_COST = 2e9


class Workers:
    def __init__(self, study: Study, executor: Executor | None, progress: Progress):
        self._study, self._executor, self._progress = study, executor, progress

    def map(
        self,
        work: Callable[..., Result],
        count: int,
        item: Callable[[int], object],
        *arguments: Any,
        runs: float,
    ) -> Iterator[Result]:
        """`work(study, items, *arguments)` on pieces of `count` items, in order.

        `runs` is about how often one item makes it run the network.
        """
        size = max(int(_PIECE_COST / (self._study.cost * runs)), 1)
        pieces = [range(start, min(start + size, count)) for start in range(0, count, size)]
        jobs = ((self._study, list(map(item, piece)), *arguments) for piece in pieces)
        results = self._results(work, jobs)
        return (next(results) for _ in self._progress(pieces, len))

    def _results(self, work: Callable[..., Result], jobs: Iterator[Any]) -> Iterator[Result]:
        if self._executor is None:
            yield from (work(*job) for job in jobs)
            return
        waiting: deque[Future[Result]] = deque()
        try:
            for job in jobs:
                waiting.append(self._executor.submit(work, *job))
                if len(waiting) == _AHEAD:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            for future in waiting:
                future.cancel()
