"""Keeping the pages of a mapped file out of memory, once its arrays have been used."""

import mmap

import numpy as np

from workloads.tensor import Array


def detached(values: Array) -> Array:
    """The values, but copied if they lie in a mapped file, none of which then stays in memory."""
    if (owner := _map_of(values)) is None:
        return values
    copy = np.array(values)
    owner.madvise(mmap.MADV_DONTNEED)
    return copy


def _map_of(values: Array) -> mmap.mmap | None:
    owner: object = values
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    # A map that can be written to is the caller's, and its pages may hold changes.
    if isinstance(owner, mmap.mmap) and memoryview(owner).readonly and hasattr(owner, "madvise"):
        return owner
    return None


def release(values: Array) -> None:
    """If the values lie in a mapped file, let their pages go. Any later use reads them again."""
    if (owner := _map_of(values)) is not None:
        origin = np.frombuffer(owner, np.uint8).ctypes.data
        start, end = (address - origin for address in np.lib.array_utils.byte_bounds(values))
        start -= start % mmap.PAGESIZE
        owner.madvise(mmap.MADV_DONTNEED, start, end - start)
