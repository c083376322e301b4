"""A Constant's values, which are made only when they are needed."""

import mmap
import weakref
from collections.abc import Callable, Hashable

import numpy as np

from workloads.tensor import Array

#: Values up to this size are kept once they are made. Larger ones would add up to a whole model.
KEPT_BYTES = 2**16


class Recipe:
    """Makes a constant's stored values. Large ones are kept only while something else holds them.

    Recipes with the same `key` make the same values, even in two readings of one model.
    """

    def __init__(self, make: Callable[[], Array], key: Hashable = None):
        self._make = make
        self.key = object() if key is None else key
        self._kept: Callable[[], Array | None] = lambda: None

    @classmethod
    def of(cls, values: Array, key: Hashable = None) -> "Recipe":
        """For values that are at hand. They are copied if the caller could still change them."""
        held = _read_only(np.array(values, order="C")) if values.flags.writeable else values
        if key is None and held.nbytes <= KEPT_BYTES:
            key = held.tobytes()
        return cls(lambda: held, key)

    def values(self) -> Array:
        """As a read-only array, which is contiguous and aligned."""
        if (values := self._kept()) is not None:
            return values
        source = self._make()
        made = _read_only(np.require(source, requirements=["C", "A"]).view())
        if made.nbytes <= KEPT_BYTES:
            self._kept = lambda: made
            return made
        self._kept = weakref.ref(made)
        if np.may_share_memory(source, made):
            weakref.finalize(made, _release, source).atexit = False
        else:
            _release(source)
        return made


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


def _release(values: Array) -> None:
    """If the values lie in a mapped file, let their pages go. Any later use reads them again."""
    if (owner := _map_of(values)) is not None:
        origin = np.frombuffer(owner, np.uint8).ctypes.data
        start, end = (address - origin for address in np.lib.array_utils.byte_bounds(values))
        start -= start % mmap.PAGESIZE
        owner.madvise(mmap.MADV_DONTNEED, start, end - start)


def _read_only(values: Array) -> Array:
    values.flags.writeable = False
    return values
