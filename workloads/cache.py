"""Compiled code, kept on disk. Without it, or where it is damaged, a start is only slower."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

_DIGEST_SIZE = hashlib.sha256().digest_size


class CacheEntry:
    """The file for `key`, whose `repr` must cover all that the code depends on.

    Damaged machine code would crash the process, so each file starts with a digest of the rest.
    """

    def __init__(self, folder: str | Path, key: object):
        name = hashlib.sha256(repr(key).encode()).hexdigest()
        self.path = user_cache_path("armdebug") / folder / name

    def load(self) -> bytes | None:
        try:
            content = self.path.read_bytes()
        except OSError:
            return None
        digest, code = content[:_DIGEST_SIZE], content[_DIGEST_SIZE:]
        return code if hashlib.sha256(code).digest() == digest else None

    def save(self, code: bytes) -> None:
        with suppress(OSError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            partial = self.path.with_suffix(f".{os.getpid()}")
            partial.write_bytes(hashlib.sha256(code).digest() + code)
            partial.replace(self.path)
