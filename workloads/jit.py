"""Numba, set up so that a process whose loops are all cached starts fast."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


def _load_overload(cache: Any, signature: object, context: object) -> object:
    """Numba's own first imports all of its compiler, which takes as long as importing Numba."""
    rtsys.initialize(context)
    return cache._load_overload(signature, context)


_QuickCache = type("_QuickCache", (FunctionCache,), {"load_overload": _load_overload})


def jit(function: Callable[..., Any]) -> Any:
    dispatcher = numba.njit(function, nogil=True, error_model="numpy")
    dispatcher._cache = _QuickCache(function)
    return dispatcher
