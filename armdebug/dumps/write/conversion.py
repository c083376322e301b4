"""Writing a dump in another form."""

import gzip
import sys
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

from armdebug.dumps import manifest
from armdebug.dumps.dump import Dump
from armdebug.dumps.filenames import FileNames
from armdebug.dumps.npy import npy_pieces
from armdebug.dumps.problems import DamagedRecordError, DumpError, Problem
from armdebug.dumps.record import Provenance, Record
from armdebug.dumps.text.copies import copy_name
from armdebug.dumps.write.sinks import FolderSink, text_pieces

LOG_SUFFIXES = (".log", ".txt", ".gz")
#: Whoever names one of these expects a file, and not a folder.
_OTHER_FILES = (".npy", ".numpy", ".json", ".csv", ".zip")


class Conversion:
    """Copies the records that can be read, and notes in the copy those that cannot."""

    def __init__(self, dump: Dump, records: Iterable[Record]):
        self._records = records
        # A run that stopped early is among the problems already.
        self._provenance: Provenance | None = dump.provenance and replace(
            dump.provenance, inferences=None
        )
        self._inferences = dump.inferences
        self.problems: list[Problem] = list(dump.problems)
        self.count = 0

    def write(self, target: Path, format: str) -> None:
        """The target's name gives its form. `format` is that of the files in a folder."""
        suffix = target.suffix.lower()
        if target == Path("-"):
            self._to_log(sys.stdout.buffer)
        elif target.is_dir() or suffix not in (".npz", *LOG_SUFFIXES, *_OTHER_FILES):
            self._to_folder(target, format)
        elif suffix in _OTHER_FILES:
            raise DumpError(
                f"{target}: name an .npz, a log ({', '.join(LOG_SUFFIXES)}) or a folder"
            )
        else:
            with _new_file(target) as file:
                if suffix == ".npz":
                    self._to_npz(file)
                elif suffix == ".gz":
                    with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=4) as packed:
                        self._to_log(packed)
                else:
                    self._to_log(file)

    def _readable(self) -> Iterator[Record]:
        """Each record with its values at hand, until the next one is asked for."""
        for record in self._records:
            try:
                values = record.read()
            except DamagedRecordError as error:
                self.problems.append(error.problem)
                continue
            self.count += 1
            yield replace(record, read=values.view)

    def _to_log(self, file: IO[bytes] | gzip.GzipFile) -> None:
        for record in self._readable():
            if record.accelerated:  # a log has no other way to say so
                record = replace(record, name=copy_name(record.name, record.slot), slot=0)
            file.writelines(text_pieces(record, record.data))

    def _to_folder(self, path: Path, format: str) -> None:
        with FolderSink(path, self._provenance, format) as sink:
            for record in self._readable():
                sink.write(record)
            sink.finish(self._inferences, self.problems)

    def _to_npz(self, file: IO[bytes]) -> None:
        names, lines = FileNames(".npy"), [manifest.header_line(self._provenance)]
        with zipfile.ZipFile(file, "w") as archive:
            for record in self._readable():
                name = names.choose(record)
                with archive.open(name, "w", force_zip64=True) as member:
                    member.writelines(npy_pieces(record.data))
                lines.append(manifest.entry_line(record, record.data, name))
            lines.append(manifest.finished_line(self._inferences, self.problems))
            archive.writestr(manifest.FILE, b"".join(lines))


@contextmanager
def _new_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that replaces none, and is removed unless it is written to the end."""
    try:
        file = path.open("xb")
    except FileExistsError:
        raise DumpError(f"{path} exists: remove it, or choose another name") from None
    try:
        with file:
            yield file
    except BaseException as error:
        path.unlink()
        if isinstance(error, OSError):
            raise DumpError(f"{path}: {error.strerror}") from error
        raise
