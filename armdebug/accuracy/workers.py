"""Sharing work out over an executor. The results do not depend on who does it."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypeVar

from armdebug.accuracy.study import Study
from armdebug.compare.sources import Progress
from workloads.parallel import thread_count, work_alone

Result = TypeVar("Result")

#: Pieces that wait at the executor. More would hold more of the data in memory.
_AHEAD = 64
#: What one piece of work should cost, in multiplications: about 30 ms.
_PIECE_COST = 1e9
#: More would only wait for the interpreter's lock.
_MOST_THREADS = 4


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
        stack = self._study.stack_size
        size = max(int(_PIECE_COST / (self._study.cost * runs * stack)), 1) * stack
        pieces = [range(start, min(start + size, count)) for start in range(0, count, size)]
        jobs = ((self._study, list(map(item, piece)), *arguments) for piece in pieces)
        with closing(self._results(work, jobs, len(pieces))) as results:
            for _ in self._progress(pieces, len):
                yield next(results)

    def _results(
        self, work: Callable[..., Result], jobs: Iterator[Any], count: int
    ) -> Generator[Result, None, None]:
        if self._executor:
            yield from _in_order(self._executor, work, jobs, _AHEAD)
        elif not self._suits_threads(count):
            yield from (work(*job) for job in jobs)
        else:
            threads = min(thread_count(), _MOST_THREADS)
            with ThreadPoolExecutor(threads, initializer=work_alone) as executor:
                yield from _in_order(executor, work, jobs, 2 * threads)

    def _suits_threads(self, pieces: int) -> bool:
        """Whole pieces keep a few cores busier than layers that are shared out among them do."""
        has_large_layers = self._study.cost > _PIECE_COST
        return min(thread_count(), pieces) > 1 and not (
            has_large_layers and thread_count() > min(pieces, _MOST_THREADS)
        )


def _in_order(
    executor: Executor, work: Callable[..., Result], jobs: Iterator[Any], ahead: int
) -> Iterator[Result]:
    waiting: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            waiting.append(executor.submit(work, *job))
            if len(waiting) == ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
