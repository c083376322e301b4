"""A file to read at any offset, whatever form it came in."""

import codecs
import gzip
import os
import stat
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from functools import partial
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from typing import cast

from armdebug.dumps.problems import DamageError, DumpError, Problem

MAX_UNPACKED_BYTES = 64 << 30
_CHUNK = 1 << 20


class Source:
    """An open file. Pipes, gzip and UTF-16 are first copied to a temporary file of plain bytes."""

    def __init__(self, path: Path):
        self.label = "standard input" if path == Path("-") else str(path)
        self.problems: list[Problem] = []
        if path == Path("-"):
            if sys.stdin.isatty():
                raise DumpError("standard input is a terminal: pipe a dump into it, or name one")
            self._spool(_chunks(cast(BufferedIOBase, sys.stdin.buffer)))
        else:
            with path.open("rb") as file:
                if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    self._adopt(file.fileno())
                else:
                    self._spool(_chunks(file))
        if self.starts_with(b"\x1f\x8b"):
            with self.reader() as file:
                self._spool(self._unpacked(file))
        if self.starts_with(codecs.BOM_UTF16_LE):  # PowerShell's `>`
            with self.reader() as file:
                self._spool(map(str.encode, codecs.iterdecode(_chunks(file), "utf-16", "replace")))

    def starts_with(self, prefix: bytes) -> bool:
        return os.pread(self.descriptor, len(prefix), 0) == prefix

    def reader(self) -> BufferedReader:
        """A file object at the start. All of them share one position."""
        os.lseek(self.descriptor, 0, os.SEEK_SET)
        return os.fdopen(os.dup(self.descriptor), "rb")

    def check_unchanged(self) -> None:
        """Refuse a file that was written anew. One that only grew is a log still running."""
        now = os.fstat(self.descriptor)
        if now.st_mtime_ns != self._modified and now.st_size <= self.size:
            raise DamageError("the file was written again after it was opened")

    def _adopt(self, descriptor: int) -> None:
        self.descriptor = os.dup(descriptor)
        weakref.finalize(self, os.close, self.descriptor)
        status = os.fstat(descriptor)
        self.size, self._modified = status.st_size, status.st_mtime_ns

    def _spool(self, chunks: Iterator[bytes]) -> None:
        with tempfile.TemporaryFile() as file:
            for chunk in chunks:
                file.write(chunk)
                if file.tell() > MAX_UNPACKED_BYTES:
                    limit = f"{MAX_UNPACKED_BYTES >> 30} GiB"
                    raise DumpError(f"{self.label}: over the limit of {limit}: save it unpacked")
            file.flush()
            self._adopt(file.fileno())

    def _unpacked(self, file: BufferedIOBase) -> Iterator[bytes]:
        try:
            yield from _chunks(gzip.GzipFile(fileobj=file))
        except (EOFError, gzip.BadGzipFile, zlib.error):
            self.problems.append(Problem(f"{self.label}: the gzip file is cut off or damaged"))


def _chunks(file: BufferedIOBase) -> Iterator[bytes]:
    return iter(partial(file.read1, _CHUNK), b"")
