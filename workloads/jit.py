"""Numba, with our own cache in the place of its one.

Numba's cache goes stale when a helper in another file changes, fails where it cannot be written or
is damaged, and imports the whole compiler just to load a loop. Replacing it takes internals of
Numba, so `pyproject.toml` caps the version and `tests/workloads/test_jit.py` tries them.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from workloads.cache import CacheEntry

_IMPORT = re.compile(rb"^(?:from|import) ([\w.]+)", re.MULTILINE)


def jit(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = numba.njit(
        function,
        nogil=True,
        error_model="numpy",
        no_cfunc_wrapper=True,
        **options,
    )
    dispatcher._cache = _LoopCache(function)
    return dispatcher


class _LoopCache:
    """The calls that Numba's dispatcher makes of a cache."""

    def __init__(self, function: Callable[..., Any]):
        # Now, while the files still hold the code that was imported.
        self._function = function.__qualname__, _sources_digest(function.__module__)

    def load_overload(self, signature: object, context: Any) -> object:
        if code := self._entry(signature, context.codegen()).load():
            rtsys.initialize(context)
            return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: object, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # addresses hold only in this process
            self._entry(signature, compiled.codegen).save(dumps(compiled._reduce()))

    def _entry(self, signature: object, codegen: Any) -> CacheEntry:
        compiler = sys.version, numba.__version__, codegen.magic_tuple(), numba.config.BOUNDSCHECK
        folder = Path(numba.config.CACHE_DIR).absolute() if numba.config.CACHE_DIR else "loops"
        return CacheEntry(folder, (self._function, str(signature), compiler))


@cache
def _sources_digest(module: str) -> str:
    """Covers `module`, and all that it imports from its own package and from `workloads`."""
    packages = module.partition(".")[0], "workloads"
    digest, names = hashlib.sha256(), [module]
    for name in names:
        source = Path(sys.modules[name].__file__ or "").read_bytes()
        digest.update(source)
        for imported in map(bytes.decode, _IMPORT.findall(source)):
            is_ours = imported.partition(".")[0] in packages and imported in sys.modules
            if is_ours and imported not in names:
                names.append(imported)
    return digest.hexdigest()
