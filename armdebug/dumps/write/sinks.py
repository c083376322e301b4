"""Where records go: standard output, a folder or a callable."""

import errno
import os
import sys
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from io import BufferedWriter, FileIO
from pathlib import Path
from typing import Self

from armdebug.dumps import manifest
from armdebug.dumps.filenames import FileNames
from armdebug.dumps.folder import claim
from armdebug.dumps.folder import default_folder as default_folder
from armdebug.dumps.npy import npy_pieces
from armdebug.dumps.problems import DumpError, Problem
from armdebug.dumps.record import Provenance, Record
from workloads.errors import require
from workloads.ops.debug import DebugDescriptor
from workloads.tensor import Array, Tensor

SUFFIXES = {"text": ".numpy", "npy": ".npy"}
Target = str | os.PathLike[str] | Callable[[Record], object]
Pieces = Iterable[bytes | memoryview]

_BAD_NAME = (errno.EINVAL, errno.EILSEQ, errno.ENAMETOOLONG, errno.EEXIST, errno.ENOENT)


class Sink(ABC):
    """Takes the records of one inference after another."""

    def __init__(self) -> None:
        self._calls: Counter[DebugDescriptor] = Counter()

    @abstractmethod
    def write(self, record: Record) -> None:
        """Take a record. Its values must not change afterwards."""

    def end_inference(self) -> None:
        """Return once all that was written is out, and mark it as a whole inference."""
        self.close()

    def close(self) -> None:
        """Put out what is still waiting, as when a run stops on an error."""
        return

    def __call__(self, descriptor: DebugDescriptor, tensor: Tensor) -> None:
        """Serve a Debug workload that runs with no graph: each execution is an inference."""
        values, info, inference = tensor.data, tensor.info, self._calls[descriptor]
        self._calls[descriptor] += 1
        name, slot, guid = descriptor.layer_name, descriptor.slot, descriptor.guid
        self.write(Record(name, slot, inference, guid, info.shape, lambda: values, info))
        self.end_inference()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_sink(target: Target, provenance: Provenance | None = None, format: str = "text") -> Sink:
    """The sink for "stdout", a folder, or a callable that gets each record."""
    require(format in SUFFIXES, f"the dump format is {' or '.join(SUFFIXES)}, not {format!r}")
    if isinstance(target, Sink):
        return target
    if callable(target):
        return CallbackSink(target)
    if target == "stdout":
        require(format == "text", f"the {format} format needs a folder")
        return stdout_sink()
    require(isinstance(target, str | os.PathLike) and target, f"cannot dump to {target!r}")
    return FolderSink(Path(target), provenance, format)


def stdout_sink() -> Sink:
    """A sink that prints Arm NN's text."""
    return StdoutSink()


def text_pieces(record: Record, values: Array) -> Pieces:
    from armdebug.dumps.text.formatting import (
        record_pieces,  # Numba: the other formats need not wait for it
    )

    return record_pieces(values, record.guid, record.name, record.slot)


class CallbackSink(Sink):
    def __init__(self, callback: Callable[[Record], object]):
        super().__init__()
        self._callback = callback

    def write(self, record: Record) -> None:
        self._callback(record)


class StdoutSink(Sink):
    """Prints on the caller's thread, so that records never mix with what else it prints."""

    def write(self, record: Record) -> None:
        pieces = text_pieces(record, record.read())
        sys.stdout.flush()
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.writelines(pieces)
        else:  # a notebook's, or a StringIO
            sys.stdout.write(b"".join(pieces).decode())

    def close(self) -> None:
        sys.stdout.flush()


class FolderSink(Sink):
    """A file for each record, printed and written while the next layers run."""

    _MAX_WAITING_FILES, _MAX_WAITING_BYTES = 32, 64 << 20
    _WORTH_A_THREAD = 20_000  # values

    def __init__(self, path: Path, provenance: Provenance | None, format: str):
        super().__init__()
        self._format, self._names = format, FileNames(SUFFIXES[format])
        try:
            self._folder = claim(path, manifest.header_line(provenance))
        except OSError as error:
            raise DumpError(f"{path}: cannot dump there: {error.strerror}") from error
        self._manifest: BufferedWriter | None = None
        self._inferences = 0
        self._unfinished: set[int] = set()
        self._writers: ThreadPoolExecutor | None = None
        self._waiting: deque[tuple[Future[None], int]] = deque()

    def write(self, record: Record) -> None:
        values = record.read()
        pieces = npy_pieces(values) if self._format == "npy" else text_pieces(record, values)
        self._unfinished.add(record.inference)
        with self._naming_the_folder():
            file = self._create(record, values)
            if values.size < self._WORTH_A_THREAD:
                _fill(file, [b"".join(pieces)])
                return
            self._writers = self._writers or ThreadPoolExecutor(2, "armdebug-dump")
            self._waiting.append((self._writers.submit(_fill, file, pieces), values.nbytes))
            while self._waiting and (self._waiting[0][0].done() or self._is_behind()):
                self._waiting.popleft()[0].result()

    def end_inference(self) -> None:
        *abandoned, last = sorted(self._unfinished) or [self._inferences]
        problems = [
            Problem(f"{self._folder.path}: inference {each} stopped on an error", inference=each)
            for each in abandoned
        ]
        self.finish(last + 1, problems)

    def finish(self, inferences: int, problems: Iterable[Problem] = ()) -> None:
        """Mark that many inferences as whole, but for `problems`."""
        with self._naming_the_folder():
            self._drain()
            self._append(manifest.finished_line(inferences, problems))
        self._inferences, self._unfinished = inferences, set()
        self.close()

    def close(self) -> None:
        """Nothing stays open, as Python's users never close a Runtime. A later write goes on."""
        file, self._manifest = self._manifest, None
        with self._naming_the_folder(), file or nullcontext():
            self._drain()

    def _drain(self) -> None:
        if self._writers:
            self._writers.shutdown()
        waiting, self._waiting, self._writers = self._waiting, deque(), None
        for future, _ in waiting:
            future.result()

    def _is_behind(self) -> bool:
        return (
            len(self._waiting) > self._MAX_WAITING_FILES
            or sum(size for _, size in self._waiting) > self._MAX_WAITING_BYTES
        )

    def _create(self, record: Record, values: Array) -> FileIO:
        """A new, empty file for the record, entered in the manifest."""
        file = None
        try:
            with suppress(UnicodeEncodeError):
                file = self._folder.open(self._names.choose(record), "x")
        except OSError as error:
            if error.errno not in _BAD_NAME:
                raise
        file = file or self._folder.open(self._names.choose(record, portable=True), "x")
        self._append(manifest.entry_line(record, values, str(file.name)))
        return file

    def _append(self, line: bytes) -> None:
        self._manifest = self._manifest or BufferedWriter(self._folder.open(manifest.FILE, "a"))
        self._manifest.write(line)
        self._manifest.flush()

    @contextmanager
    def _naming_the_folder(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"{self._folder.path}: {error.strerror}; the dump is incomplete"
            raise DumpError(message) from error


def _fill(file: FileIO, pieces: Pieces) -> None:
    with BufferedWriter(file) as writer:
        writer.writelines(pieces)
