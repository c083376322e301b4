"""A Constant's values, which are made only when they are needed."""

import weakref
from collections.abc import Callable, Hashable

import numpy as np

from armdebug.graph.mapped import release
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
            weakref.finalize(made, release, source).atexit = False
        else:
            release(source)
        return made


def _read_only(values: Array) -> Array:
    values.flags.writeable = False
    return values
