"""Compiled loops, and spreading them over the cores."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_WORK_PER_THREAD = 150_000  # simple operations: fewer take less time than waking a thread
_pool = ThreadPoolExecutor(_CORES, thread_name_prefix="armdebug")
_threads = _CORES
_this_thread = threading.local()


def compiled(function: Function) -> Function:
    """Compile with Numba on first call, cache on disk, and run without the GIL."""
    from workloads.jit import jit  # `spread` and `set_threads` need not wait for Numba

    return cast(Function, jit(function))


def compiled_helper(function: Function) -> Function:
    """As `compiled`, for a function that only compiled code calls. It compiles sooner."""
    from workloads.jit import jit

    return cast(Function, jit(function, no_cpython_wrapper=True))


def compiled_loosely(function: Function) -> Function:
    """As `compiled`, but sums may be made in any order. It is for statistics, never for results."""
    from workloads.jit import jit

    return cast(Function, jit(function, fastmath={"reassoc"}))


def set_threads(count: int) -> None:
    """Use at most `count` threads; 0 means one for each core. Results do not depend on it."""
    global _threads
    _threads = count or _CORES


def thread_count() -> int:
    """How many threads the calling one may spread its loops over."""
    return 1 if hasattr(_this_thread, "works_alone") else _threads


def work_alone() -> None:
    """Keep this thread's loops to itself, as other threads have work for the other cores."""
    _this_thread.works_alone = True


def spread(loop: Callable[..., object], count: int, *arguments: object, cost: int = 1) -> None:
    """Call `loop(start, stop, *arguments)` on pieces of `range(count)`, side by side.

    `cost` is about how many simple operations one item takes.
    """
    pieces = min(_threads, count, count * cost // _WORK_PER_THREAD)
    if pieces <= 1 or thread_count() == 1:
        loop(0, count, *arguments)
        return
    first, *rest = pairwise(count * piece // pieces for piece in range(pieces + 1))
    futures = [_pool.submit(loop, *bounds, *arguments) for bounds in rest]
    loop(*first, *arguments)
    for bounds, future in zip(rest, futures, strict=True):
        # Run here each piece that no thread has begun. Waiting for it could hang: in a nested
        # call every thread may be busy, and a forked child has no threads.
        if future.cancel():
            loop(*bounds, *arguments)
        else:
            future.result()
