"""A model's bytes: its own file, and the files in its folder that hold its weights."""

import hashlib
import mmap
from pathlib import Path

import numpy as np

from armdebug.formats.refusals import ModelError
from workloads.errors import require
from workloads.tensor import Array

MAX_MODEL_BYTES = 16 * 2**30
#: Smaller files are read whole, so that a network outlives a change to its file.
MAPPED_BYTES = 16 * 2**20

_TOO_LARGE = f"over the limit of {MAX_MODEL_BYTES // 2**30} GiB for a model"

Content = bytes | mmap.mmap


def content_of(path: Path) -> Content:
    """A file's bytes. A large file is mapped, and so takes no memory until it is read."""
    size = path.stat().st_size
    require(size <= MAX_MODEL_BYTES, _TOO_LARGE)
    if size < MAPPED_BYTES:
        return path.read_bytes()
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def sha256_of(path: Path, content: Content) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with path.open("rb") as file:  # through the map, the whole file would come into memory
        return hashlib.file_digest(file, "sha256").hexdigest()


class ExternalFiles:
    """The files that a model names. They must be in its folder."""

    def __init__(self, model_path: Path | None):
        self._model_path = model_path
        self._files: dict[str, Array] = {}
        self._total = 0

    def part(self, location: str, offset: int | str = 0, length: int | str | None = None) -> Array:
        """The bytes of the file at `location`: `length` of them from `offset` on, or the rest."""
        try:
            if location not in self._files:
                self._files[location] = np.frombuffer(content_of(self._path(location)), np.uint8)
            whole, start = self._files[location], int(offset)
            end = len(whole) if length is None else start + int(length)
            require(0 <= start <= end <= len(whole), f"it is cut off, at {len(whole):,} bytes")
            self._total += end - start
            require(self._total <= MAX_MODEL_BYTES, _TOO_LARGE)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise ModelError(f"external data {location!r}: {reason}") from None
        return whole[start:end]

    def _path(self, location: str) -> Path:
        require(self._model_path, "the model has no folder to hold it")
        assert self._model_path
        folder, relative = self._model_path.parent, Path(location)
        path = (folder / relative).resolve()
        # Caches of downloads make the model and its data links to neighbours in another folder.
        is_neighbour = path.parent == self._model_path.resolve().parent
        is_near = path.is_relative_to(folder.resolve()) or is_neighbour
        require(
            is_near and not relative.anchor and ".." not in relative.parts,
            "it must be a relative path that stays in the model's folder",
        )
        require(path.is_file(), "there is no such file in the model's folder")
        return path
