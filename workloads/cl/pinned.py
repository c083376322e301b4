"""Host memory that a GPU can write at the full speed of the bus, while the host does other work.

A CPU gains too, as memory that is used again costs no page faults.
"""

from collections import defaultdict

import numpy as np
import pyopencl as cl

from workloads.tensor import Array

_SMALLEST = 1 << 16
_LIMIT = 1 << 28  # bytes in all, as pinned memory cannot be swapped out


class PinnedPool:
    """Pinning is slow, so each piece is used again once the last array on it is gone."""

    def __init__(self, context: cl.Context):
        self._queue = cl.CommandQueue(context)  # its own, so that pinning waits for no kernel
        self._free: defaultdict[int, list[Array]] = defaultdict(list)
        #: The bytes pinned so far.
        self.size = 0

    def take(self, nbytes: int) -> Array:
        """Uninitialised bytes: pinned, or past the limit, ordinary."""
        size = max(1 << (nbytes - 1).bit_length(), _SMALLEST)
        free = self._free[size]
        try:
            piece = free.pop()
        except IndexError:
            if size > _LIMIT // 4 or not self._make_room(size):
                return np.empty(nbytes, np.uint8)
            piece = self._pin(size)
        return np.asarray(_Loan(piece, free, nbytes))

    def _make_room(self, size: int) -> bool:
        """Let go of idle pieces of other sizes, until one of this size fits."""
        for free in list(self._free.values()):
            while free and self.size + size > _LIMIT:
                self.size -= free.pop().size
        return self.size + size <= _LIMIT

    def _pin(self, size: int) -> Array:
        buffer = cl.Buffer(self._queue.context, cl.mem_flags.ALLOC_HOST_PTR, size)
        access, byte = cl.map_flags.WRITE, np.dtype(np.uint8)
        piece: Array = cl.enqueue_map_buffer(self._queue, buffer, access, 0, (size,), byte)[0]
        self.size += size
        return piece


class _Loan:
    """The base of every array on a piece. Freeing the last returns the piece to the pool."""

    def __init__(self, piece: Array, home: list[Array], nbytes: int):
        self._piece, self._home = piece, home
        self.__array_struct__ = piece[:nbytes].__array_struct__

    def __del__(self) -> None:
        self._home.append(self._piece)
