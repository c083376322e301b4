"""Files that hold files: an `.npz`, and a `.zip` or `.tar` of a dump."""

import posixpath
import shutil
import tarfile
import tempfile
import threading
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

from armdebug.dumps import manifest
from armdebug.dumps.problems import DamageError, DumpError
from armdebug.dumps.read.source import UNPACKING_ERRORS, Source, require_within_limit
from armdebug.dumps.record import MAX_RECORDS

_DAMAGE = (*UNPACKING_ERRORS, zipfile.BadZipFile, tarfile.TarError, RuntimeError, ValueError)
_ZIP_MAGIC, _TAR_MAGIC, _TAR_MAGIC_OFFSET = b"PK\x03\x04", b"ustar", 257
_MOST_DEFLATED = 1100  # what deflate can reach


def open_archive(source: Source, path: Path) -> "Archive | None":
    if source.is_raw:
        return None
    if source.starts_with(_ZIP_MAGIC):
        return Zip(source, path)
    return Tar(source, path) if source.starts_with(_TAR_MAGIC, _TAR_MAGIC_OFFSET) else None


class Archive(ABC):
    """Its regular files, without the folder that they all lie in. None is unpacked by its name."""

    #: Whether its members are in the order in which they were saved, as in an `.npz`.
    is_ordered = False

    def __init__(self, source: Source, path: Path, sizes: dict[str, int]):
        if len(sizes) > MAX_RECORDS:
            raise DumpError(f"{source.label}: over the limit of {MAX_RECORDS:,} files")
        require_within_limit(sum(sizes.values()), source.label)
        self.path, self._sizes = path, sizes
        self._members = {name: name for name in sizes}
        if not self.is_ordered:
            paths = {posixpath.normpath("/" + name.replace("\\", "/")): name for name in sizes}
            paths = {path: name for path, name in sorted(paths.items()) if not is_litter(path)}
            top = posixpath.commonpath(list(map(posixpath.dirname, paths)) or ["/"])
            self._members = {posixpath.relpath(path, top): name for path, name in paths.items()}

    def names(self) -> list[str]:
        return list(self._members)

    def size(self, name: str) -> int:
        return self._sizes[self._members[name]]

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """The arrays of an `.npz` are read where they lie. Text needs a file of its own."""
        try:
            with self._open(self._members[name]) as member:
                if self.is_ordered:
                    yield member
                    return
                with tempfile.TemporaryFile() as copy:
                    shutil.copyfileobj(member, copy)
                    copy.seek(0)
                    yield copy
        except DumpError:
            raise
        except _DAMAGE as error:
            raise DamageError(getattr(error, "strerror", None) or "it is damaged") from None

    @abstractmethod
    def _open(self, member: str) -> AbstractContextManager[IO[bytes]]: ...


class Zip(Archive):
    def __init__(self, source: Source, path: Path):
        suffix = path.suffix.lower()
        try:
            self._zip = zipfile.ZipFile(source.reader())
        except _DAMAGE:
            kind = ".zip" if suffix == ".zip" else ".npz"
            raise DumpError(f"{source.label}: the {kind} file is cut off or damaged") from None
        files = [entry for entry in self._zip.infolist() if not entry.is_dir()]
        is_arrays = all(x.filename.endswith((".npy", manifest.FILE)) for x in files)
        # In an .npz, a / is part of a tensor's name.
        self.is_ordered = suffix == ".npz" or (is_arrays and suffix != ".zip")
        super().__init__(source, path, {x.filename: _plausible_size(x, source) for x in files})

    def _open(self, member: str) -> IO[bytes]:
        return self._zip.open(member)


class Tar(Archive):
    def __init__(self, source: Source, path: Path):
        if source.problems:
            raise DumpError(source.problems[0])
        self._lock = threading.RLock()  # all members share one position in the file
        try:
            self._tar = tarfile.TarFile(fileobj=source.reader())
            self._files = {x.name: x for x in islice(self._tar, MAX_RECORDS + 1) if x.isfile()}
        except _DAMAGE:
            raise DumpError(f"{source.label}: the .tar file is cut off or damaged") from None
        super().__init__(source, path, {name: item.size for name, item in self._files.items()})

    @contextmanager
    def _open(self, member: str) -> Iterator[IO[bytes]]:
        with self._lock:
            file = self._tar.extractfile(self._files[member])
            assert file
            yield file


def is_litter(name: str) -> bool:
    """Whether macOS added this file beside those that were saved."""
    return posixpath.basename(name).startswith(("._", ".DS_Store"))


def _plausible_size(entry: zipfile.ZipInfo, source: Source) -> int:
    """What a member claims, as far as the file can hold that."""
    ratios = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: _MOST_DEFLATED}
    if entry.compress_type not in ratios:
        return entry.file_size
    return min(entry.file_size, min(entry.compress_size, source.size) * ratios[entry.compress_type])
