"""One trip to a device: send files, run commands, fetch what they leave, and clean up.

All of it goes over one connection, as two tar streams, and this machine is a device like any other.
"""

import io
import shlex
import signal
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from shutil import copyfileobj
from typing import IO

from armdebug.runtimes.jobs import Failed, Failure, last_words
from armdebug.runtimes.target import Target, TargetError

#: Stands for the device's temporary folder in a step's words, which can hold no NUL of their own.
_FOLDER = "\0"
#: One line, as the user's login shell may be any shell. Android has no /tmp, and on a Linux
#: board adbd sets TMPDIR to Android's folder, which is not there.
_UNPACK = (
    'for t in "$TMPDIR" /data/local/tmp /tmp; do [ -w "$t" ] && break; done; '
    'd=$(mktemp -d "$t/armdebug.XXXXXXXX") || exit; '
    "trap 'rm -rf \"$d\"' EXIT; trap 'exit 1' HUP INT PIPE TERM; "
    'head -c {size} | tar xof - -C "$d" && sh "$d/trip.sh" "$d"'
)
#: What follows this line is the results. A login script may print anything before it.
_MARK = b"armdebug results\n"
_SIGNALLED = 128
_TAIL = 1 << 16
_PATIENCE = 10


@dataclass(frozen=True)
class Step:
    """What one command left."""

    folder: Path

    @property
    def log(self) -> Path:
        """All that it printed."""
        return self.folder / "log"

    @property
    def outputs(self) -> Path:
        return self.folder / "outputs"

    @property
    def status(self) -> str:
        """A number, "hung", "missing", or nothing if it never ran."""
        path = self.folder / "status"
        return path.read_text().strip() if path.exists() else ""

    def tail(self) -> str:
        if not self.log.exists():
            return ""
        with self.log.open("rb") as file:
            file.seek(max(self.log.stat().st_size - _TAIL, 0))
            return file.read().decode(errors="replace")

    def failure(self, words: str | None = None) -> Failed | None:
        """How it failed, if it did. `words` replace the last words of its log."""
        status = self.status
        if status == "0":
            return None
        words = last_words(self.tail()) if words is None else words
        if status == "hung":
            return Failed(Failure.HUNG, words)
        if status == "skipped":
            return Failed(Failure.SKIPPED, "")
        if not status.isdecimal():
            return Failed(Failure.CRASHED, words)
        if int(status) - _SIGNALLED in list(signal.Signals):
            return Failed(Failure.CRASHED, words, signal.Signals(int(status) - _SIGNALLED).name)
        return Failed(Failure.REFUSED, words or f"exit status {status}")


class Trip:
    """Add files and steps, `go`, and read each `step`. A path on the device is a plain word."""

    def __init__(self, target: Target, folder: Path, parcel: IO[bytes]):
        self.target, self.folder, self._parcel = target, folder, parcel
        self._archive = tarfile.TarFile(fileobj=parcel, mode="w", format=tarfile.USTAR_FORMAT)
        #: No job is started after so many seconds. With 0, all are.
        self.seconds = 0
        self._lines: list[str] = []
        self._programs: dict[str, str] = {}

    def send(self, name: str, content: bytes) -> str:
        """Add a file, and return its path on the device."""
        member = tarfile.TarInfo(name)
        member.size, member.mtime = len(content), 10**9  # tar complains of 1970, and of the future
        self._archive.addfile(member, io.BytesIO(content))
        return f"{_FOLDER}/{name}"

    def outputs(self, name: str) -> str:
        """The path on the device of an empty folder, whose files come back with the step `name`."""
        return f"{_FOLDER}/out/{name}/outputs"

    def add_step(self, name: str, words: Sequence[str], seconds: int | None = None) -> None:
        """Add a command. It counts as hung after `seconds`, or else after the target's timeout."""
        quoted = ('"$d"'.join(map(shlex.quote, word.split(_FOLDER))) for word in words)
        self._lines.append(f"step {name} {seconds or self.target.timeout} {' '.join(quoted)}\n")
        self._programs[name] = words[0]

    def step(self, name: str) -> Step:
        return Step(self.folder / name)

    def go(self) -> None:
        self.send(
            "steps.sh",
            "".join([f"limit={self.seconds}\n", *self._lines]).encode(errors="surrogateescape"),
        )
        self.send("trip.sh", Path(__file__).with_suffix(".sh").read_bytes())
        self._archive.close()
        command = self.target.shell(_UNPACK.format(size=self._parcel.tell()))
        self._parcel.seek(0)
        with tempfile.TemporaryFile() as errors:
            with _connection(command, errors) as (sending, receiving):
                with suppress(BrokenPipeError):  # its last words say why
                    copyfileobj(self._parcel, sending)
                    sending.flush()
                is_whole = self._receive(receiving)
            if not is_whole:
                errors.seek(0)
                words = last_words(errors.read().decode(errors="replace"))
                raise TargetError(f"{self.target.device}: {words or 'the connection was lost'}")
        for name, program in self._programs.items():
            if self.step(name).status == "missing":
                raise TargetError(f"{self.target.device} has no program {program!r} on its PATH")

    def _receive(self, stream: IO[bytes]) -> bool:
        if _MARK not in stream:
            return False
        try:
            with tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 20) as archive:
                archive.extractall(self.folder, filter="data")
        except tarfile.TarError:
            return False
        return all(self.step(name).status for name in self._programs)


@contextmanager
def open_trip(target: Target) -> Iterator[Trip]:
    """A trip, whose results last until the block ends."""
    with (
        tempfile.TemporaryDirectory(prefix="armdebug.") as folder,
        tempfile.TemporaryFile() as parcel,
    ):
        yield Trip(target, Path(folder), parcel)


@contextmanager
def _connection(command: list[str], errors: IO[bytes]) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """However the block ends, the device is told so, and gets the time to clean up."""
    try:
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
        )
    except FileNotFoundError:
        raise TargetError(f"{command[0]} is not installed on this machine") from None
    assert process.stdin and process.stdout
    try:
        yield process.stdin, process.stdout
    finally:
        with suppress(BrokenPipeError):
            process.stdin.close()
        process.stdout.close()
        try:
            process.wait(_PATIENCE)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
