"""From the words after `-d` to files, and reading those at any offset."""

import glob
import logging
import os
import re
import threading
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import IO

from armdebug.dumps.problems import DamageError
from workloads.errors import InvalidArgumentError, require

log = logging.getLogger(__name__)

PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".ppm", ".pgm")
RAW = (".bin", ".raw")
#: The kinds of file that are taken from a folder. Between kinds that are as many, the first wins.
_KINDS = (PICTURES, (".npy",), (".npz",), RAW, (".txt", ".csv", ".tsv"))
_OPEN_AT_ONCE = 16


@contextmanager
def naming(label: object) -> Iterator[None]:
    """Put a file's name before whatever goes wrong with it."""
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise InvalidArgumentError(f"{label}: it is cut off or damaged") from None
    except (InvalidArgumentError, DamageError) as error:
        raise InvalidArgumentError(f"{label}: {error}") from None
    except OSError as error:
        raise InvalidArgumentError(f"{label}: {error.strerror or error}") from None


def expand(word: str | PathLike[str]) -> list[Path]:
    """The files that a path, a folder or a glob stands for, in the order of their names."""
    files = candidates(word)
    if Path(word).is_dir():
        return _commonest_kind(Path(word), files)
    require(files, f"{word}: no file matches")
    return files


def candidates(word: str | PathLike[str]) -> list[Path]:
    """As `expand`, but with all of a folder's files and its subfolders', unless they are hidden."""
    path, files = Path(word), []
    if path.is_dir():
        for parent, folders, names in os.walk(path):
            folders[:] = [name for name in folders if not name.startswith(".")]
            files += [Path(parent, name) for name in names if not name.startswith(".")]
    elif os.path.lexists(path) or not re.search(r"[*?[]", str(word)):
        files = [path]
    else:
        matches = glob.glob(str(path.expanduser()), recursive=True)  # noqa: PTH207
        files = list(filter(Path.is_file, map(Path, matches)))
    return sorted(files, key=_natural)


def _commonest_kind(folder: Path, files: list[Path]) -> list[Path]:
    """Labels and notes often lie beside the data."""
    suffixes = Counter(file.suffix.lower() for file in files)
    kind = max(_KINDS, key=lambda kind: sum(suffixes[suffix] for suffix in kind))
    chosen = [file for file in files if file.suffix.lower() in kind]
    require(chosen, f"{folder}: it holds no pictures, and no .npy, .npz, .bin or .txt files")
    if others := sorted(set(files) - set(chosen)):
        more = f" and {len(others) - 1:,} more" if others[1:] else ""
        log.warning(
            "passing over %s%s, as most files there are %s", others[0], more, chosen[0].suffix
        )
    return chosen


def _natural(path: Path) -> list[str | int]:
    """So that 9.png comes before 10.png."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]


def by_input(groups: Sequence[list[Path]], names: Sequence[str]) -> list[list[Path]]:
    """The files of each input, from those of each word.

    A folder or a glob may stand for each input. Otherwise files go round the inputs, unless they
    are named for them and come in another order, as the shell and a folder give them.
    """
    count, files = len(names), [file for group in groups for file in group]
    if len(groups) == count:
        return list(groups)
    require(
        names and len(files) % count == 0,
        f"{_some(files)}: expected a file for each of the inputs {list(names)}",
    )
    rounds = [files[position::count] for position in range(count)]
    owners = {file: _owner(file, names) for file in files}
    named = [[file for file in files if owners[file] == name] for name in names]
    is_mixed = any(len({owners[file] for file in each}) > 1 for each in rounds)
    is_sorted = len(groups) < len(files)
    if (is_mixed or is_sorted) and all(len(each) * count == len(files) for each in named):
        return named
    return rounds


def _owner(file: Path, names: Sequence[str]) -> str | None:
    """The input that a file or its folder is named for."""
    text = f"{file.parent.name}/{file.stem}"
    found = [n for n in names if re.search(rf"(?<![A-Za-z]){re.escape(n)}(?![A-Za-z])", text)]
    return max(found, key=len, default=None)


def _some(files: Sequence[Path]) -> str:
    return (
        ", ".join(map(str, files)) if len(files) < 5 else f"{files[0]} and {len(files) - 1:,} more"
    )


@dataclass(frozen=True)
class DataFile:
    """A file, or a member of an `.npz`."""

    path: Path
    size: int
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.path}/{self.key}" if self.member else str(self.path)

    @property
    def key(self) -> str:
        return (self.member or "").removesuffix(".npy")

    @contextmanager
    def opened(self, offset: int = 0) -> Iterator[IO[bytes]]:
        if self.member is None:
            with self.path.open("rb") as file:
                file.seek(offset)
                yield file
        else:
            member = _open_members.get(self.path, self.member)
            member.seek(offset)
            yield member


def members(path: Path) -> list[DataFile]:
    """The arrays of an `.npz`."""
    with zipfile.ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if entry.filename.endswith(".npy")]
    return [DataFile(path, entry.file_size, entry.filename) for entry in entries]


class _OpenMembers(threading.local):
    """Seeking in a member means unpacking it up to there, so the last few read stay open."""

    def __init__(self) -> None:
        self._archive: tuple[object, zipfile.ZipFile] | None = None
        self._members: dict[object, IO[bytes]] = {}

    def get(self, path: Path, member: str) -> IO[bytes]:
        status = path.stat()
        # A forked process must not share its parent's place in the file.
        version = os.getpid(), status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size
        if (version, member) not in self._members:
            if self._archive is None or self._archive[0] != version:
                self._archive = version, zipfile.ZipFile(path)
            if len(self._members) == _OPEN_AT_ONCE:
                del self._members[next(iter(self._members))]
            self._members[version, member] = self._archive[1].open(member)
        return self._members[version, member]


_open_members = _OpenMembers()
