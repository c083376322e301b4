"""Handing tensors to a sink in order, while a device goes on with the layers after them."""

from collections import deque
from collections.abc import Callable

from workloads.tensor import Array, Transfer

_BYTES_IN_FLIGHT = 64 << 20


class Deliveries:
    """Leaving a `with` block on it delivers the rest, even if a later layer has failed."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[Transfer, Callable[[Array], None]]] = deque()
        self._bytes = 0

    def add(self, transfer: Transfer, deliver: Callable[[Array], None]) -> None:
        if not self._waiting and transfer.has_arrived():
            deliver(transfer.wait())
            return
        self._waiting.append((transfer, deliver))
        self._bytes += transfer.array.nbytes
        while self._waiting and (
            self._bytes > _BYTES_IN_FLIGHT or self._waiting[0][0].has_arrived()
        ):
            self._deliver_next()

    def _deliver_next(self) -> None:
        transfer, deliver = self._waiting.popleft()
        self._bytes -= transfer.array.nbytes
        try:
            deliver(transfer.wait())
        except BaseException:  # what follows a lost tensor must not reach the sink
            self._waiting.clear()
            self._bytes = 0
            raise

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        while self._waiting:
            self._deliver_next()
