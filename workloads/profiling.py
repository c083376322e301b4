"""Nested, timed scopes, recorded only while a `Profiler` is active."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, Token
from dataclasses import dataclass, field


@dataclass
class KernelTime:
    """One launch on a device. Asking for `duration`, in microseconds, waits for it to end."""

    label: str
    duration: Callable[[], float]


@dataclass
class Event:
    """One pass through a scope. Times are in microseconds."""

    name: str
    guid: int | None = None
    layer: str | None = None
    start: float = 0.0
    duration: float = 0.0
    kernels: list[KernelTime] = field(default_factory=list)
    children: list[Event] = field(default_factory=list)

    def walk(self) -> Iterator[Event]:
        """The events inside this one, depth first."""
        for child in self.children:
            yield child
            yield from child.walk()


current_event: ContextVar[Event | None] = ContextVar("current_event", default=None)


class Profiler:
    """Records the scopes entered inside `with Profiler() as profiler:` under `profiler.root`."""

    def __init__(self) -> None:
        self.root = Event("ArmNN")
        self._tokens: list[Token[Event | None]] = []

    def __enter__(self) -> Profiler:
        self._tokens.append(current_event.set(self.root))
        return self

    def __exit__(self, *exception: object) -> None:
        current_event.reset(self._tokens.pop())


def scope(
    name: str, guid: int | None = None, layer: str | None = None
) -> AbstractContextManager[None]:
    """Time a block as an event inside the current one, if a profiler is active."""
    parent = current_event.get()
    return nullcontext() if parent is None else _timed(parent, Event(name, guid, layer))


@contextmanager
def _timed(parent: Event, event: Event) -> Iterator[None]:
    parent.children.append(event)
    token = current_event.set(event)
    event.start = time.perf_counter_ns() / 1000
    try:
        yield
    finally:
        event.duration = time.perf_counter_ns() / 1000 - event.start
        current_event.reset(token)
