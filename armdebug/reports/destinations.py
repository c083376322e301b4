"""Files that results are written to: refused before the work, and replaced whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from workloads.errors import Error, require


def require_writable(paths: Iterable[Path], sources: Iterable[Path]) -> None:
    """Refuse a path that cannot be written, or that is a source, lies in one, or comes twice."""
    taken = {_identity(source): "it is one of the inputs" for source in sources}
    for path in paths:
        if _is_stream(path):
            continue
        folder = _real(path).parent
        require(not path.is_dir(), f"{path}: it is a folder: name a file")
        require(folder.is_dir(), f"{path}: there is no folder {folder}")
        require(_identity(path) not in taken, f"{path}: {taken.get(_identity(path))}")
        require(_identity(folder) not in taken, f"{path}: it would lie among a dump's own files")
        require(os.access(path, os.W_OK) or not path.exists(), f"{path}: it is read-only")
        draft = _draft(path)
        try:
            draft.touch(exist_ok=False)
            draft.unlink()
        except OSError as error:
            raise Error(f"{path}: cannot write a file there: {error.strerror}") from error
        taken[_identity(path)] = "it is named for two results"


def write_whole(path: Path, content: bytes) -> None:
    """If this fails, as on a full disk, the file that was there stays."""
    if _is_stream(path):
        path.write_bytes(content)
        return
    draft = _draft(path)
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(content)
        draft.replace(_real(path))
    except OSError as error:
        raise Error(f"{path}: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises on a loop of links


def _identity(path: Path) -> tuple[int, int] | Path:
    """What all the names of one file share."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else _real(path)


def _draft(path: Path) -> Path:
    return _real(path).with_name(f".armdebug-{secrets.token_hex(8)}")
