"""Dump folders: claiming one for a run, and keeping the earlier dumps beside it."""

import fcntl
import logging
import os
import re
import stat
import tempfile
import weakref
from contextlib import suppress
from io import FileIO
from pathlib import Path

from armdebug.dumps import manifest
from armdebug.dumps.problems import DumpError

_log = logging.getLogger(__name__)
_RECORD_START = b'{ "layerGuid": '
_PRIVATE = 0o700
#: For a folder of tensors that someone saved. The limits end a walk through a whole disk.
_MOST_FILES, _DEEPEST = 200_000, 32


class Folder:
    """An open folder. It stays the same folder when a later run renames it."""

    is_ordered = False

    def __init__(self, path: Path):
        self.path = path
        self.descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        weakref.finalize(self, os.close, self.descriptor)

    def names(self) -> list[str]:
        with os.scandir(self.descriptor) as entries:
            return sorted(entry.name for entry in entries)

    def files(self) -> list[str]:
        """With those of its folders, as a tensor's name with a `/` makes them."""
        names = self.names()
        if any(name == manifest.FILE or name.endswith(".numpy") for name in names):
            return names
        found: list[str] = []
        for folder, inner, files, _ in os.fwalk(dir_fd=self.descriptor):
            found += (os.path.normpath(f"{folder}/{file}") for file in files)
            inner[:] = [name for name in inner if not name.startswith(".")]
            if len(found) > _MOST_FILES or folder.count("/") > _DEEPEST:
                limits = f"{_MOST_FILES:,} files or {_DEEPEST} levels"
                raise DumpError(f"{self.path}: over the limit of {limits}: name the dump's folder")
        return sorted(found)

    def size(self, name: str) -> int:
        return os.stat(name, dir_fd=self.descriptor).st_size

    def open(self, name: str, mode: str = "r") -> FileIO:
        """Open a regular file of this folder, unbuffered."""

        def opener(name: str, flags: int) -> int:
            # Without O_NONBLOCK, opening a pipe would wait for ever.
            return os.open(name, flags | os.O_NONBLOCK, 0o666, dir_fd=self.descriptor)

        file = FileIO(name, mode, opener=opener)
        if mode == "r" and not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            file.close()
            raise OSError(0, "Not a regular file", name)
        return file


def default_folder() -> Path:
    """Where Arm NN's `-F` writes, and so do we."""
    return Path(tempfile.gettempdir(), "ArmNNIntermediateLayerOutputs")


def require_own(path: Path) -> None:
    """Refuse what another user may have planted in the shared temporary directory."""
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        raise DumpError(f"{path} is a symbolic link: remove it, or name another folder")
    if status.st_uid != os.geteuid():
        raise DumpError(f"{path} belongs to another user: name another folder")


def last_two_runs(folder: Path | None = None) -> tuple[Path, Path]:
    """The two newest dumps in a folder, by default that of `-F`. The older comes first."""
    path = folder or default_folder()
    runs = [run for run in (*_siblings(path).values(), path) if run.is_dir()]
    if len(runs) < 2:
        raise DumpError(f"{path}: no two runs to compare: name two dumps, or use `run -F` twice")
    if folder is None:
        require_own(runs[-2])
        require_own(runs[-1])
    return runs[-2], runs[-1]


def claim(path: Path, header: bytes) -> Folder:
    """Make `path` a new dump whose manifest begins with `header`. An earlier dump moves aside."""
    is_shared = Path(os.path.normpath(path.absolute())) == default_folder()
    path = default_folder() if is_shared else Path(os.path.realpath(path))
    mode = _PRIVATE if is_shared else 0o777
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with suppress(FileExistsError):
            path.mkdir(mode)
        folder = _lock(path, is_shared)
        if folder is None:
            continue
        try:
            if not folder.names():
                with folder.open(manifest.FILE, "x") as file:
                    file.write(header)
                return folder
            mode = stat.S_IMODE(path.stat().st_mode)  # a private folder stays private
            _set_aside(folder)
        finally:
            fcntl.flock(folder.descriptor, fcntl.LOCK_UN)


def _lock(path: Path, is_shared: bool) -> Folder | None:
    """Open and lock the folder, or return None if another run moved it first."""
    with suppress(FileNotFoundError):
        if is_shared:
            require_own(path)
        folder = Folder(path)
        fcntl.flock(folder.descriptor, fcntl.LOCK_EX)
        if os.path.samestat(os.fstat(folder.descriptor), path.lstat()):
            if is_shared:
                os.fchmod(folder.descriptor, _PRIVATE)
            return folder
    return None


def _set_aside(folder: Folder) -> None:
    path = folder.path
    if (stranger := _first_stranger(folder)) is not None:
        raise DumpError(
            f"{path} holds {stranger!r}, which is no part of a dump: name another folder"
        )
    earlier = _siblings(path)
    target = path.with_name(f"{path.name}.{max(earlier, default=0) + 1}")
    try:
        path.rename(target)
    except OSError as error:
        raise DumpError(f"{path}: cannot move the earlier dump aside: {error.strerror}") from None
    kept = [sibling for sibling in (*earlier.values(), target) if sibling.is_dir()]
    total = f"{len(kept)} earlier dumps take" if len(kept) > 1 else "it takes"
    megabytes = sum(map(_size, kept)) / 1e6
    amount = f"{megabytes:,.1f} MB" if megabytes >= 1 else f"{megabytes * 1e3:.1f} kB"
    _log.warning("moved the last dump to %s; %s %s", target, total, amount)


def _first_stranger(folder: Folder) -> str | None:
    """The first file that neither we nor Arm NN wrote."""
    names, listed = folder.names(), set()
    if manifest.FILE in names:
        with folder.open(manifest.FILE) as file:
            text = file.readall()
        # A full disk may have cut even the header.
        start = manifest.header_line(None).partition(b",")[0]
        if start.startswith(text[: len(start)]):
            entries = manifest.read_manifest(text, str(folder.path)).entries
            listed = {manifest.FILE, *(name for name, _ in entries)}
    return next(
        (name for name in names if name not in listed and not _is_record(folder, name)), None
    )


def _is_record(folder: Folder, name: str) -> bool:
    """Whether a file begins as a record does. A run that was killed may leave an empty one."""
    if name.endswith((".numpy", ".npy")):
        with suppress(OSError), folder.open(name) as file:
            return _RECORD_START.startswith(file.read(len(_RECORD_START)))
    return False


def _siblings(path: Path) -> dict[int, Path]:
    """All that is named `<path>.N`, by rising N."""
    pattern = re.compile(re.escape(path.name) + r"\.([1-9][0-9]*)")
    found = ((pattern.fullmatch(other.name), other) for other in path.parent.iterdir())
    return dict(sorted((int(match[1]), other) for match, other in found if match))


def _size(path: Path) -> int:
    with suppress(OSError), os.scandir(path) as entries:
        return sum(entry.stat(follow_symlinks=False).st_size for entry in entries)
    return 0
