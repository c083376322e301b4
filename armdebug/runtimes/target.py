"""Where a model runs, and on what."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from workloads.errors import Error, InvalidArgumentError, require

#: How many seconds one run of a model may take before it counts as hung.
TIMEOUT = 600

_SSH = re.compile(
    r"ssh://(?:(?P<user>[^-\s][^\s]*)@)?"
    r"(?:(?P<host>\w[\w.+-]*)|\[(?P<address>[\w:.%]+)\])(?::(?P<port>\d{1,5}))?/?"
)
_ADB = re.compile(r"adb(?::(?P<serial>\S+))?")


class TargetError(Error):
    """A device that cannot be reached or used, or a runtime that cannot run a model."""


class TargetOptions(TypedDict, total=False):
    """The keywords that name a target in a Python function. `Target` says what each is."""

    runtime: str | None
    backends: str | Sequence[str]
    on: str | None
    via: str | None
    fp16: bool
    timeout: int


@dataclass(frozen=True, init=False)
class Target:
    runtime: str | None
    backends: tuple[str, ...]
    on: str | None
    via: str | None
    fp16: bool
    timeout: int

    def __init__(
        self,
        runtime: str | None = None,
        backends: str | Sequence[str] = (),
        on: str | None = None,
        via: str | None = None,
        fp16: bool = False,
        timeout: int = TIMEOUT,
    ):
        """Name a `runtime`, or give a command in `via`.

        :param runtime: As `-T` names it. With `via`, the runtime that the command uses.
        :param backends: Arm NN's backends or ONNX Runtime's providers, by preference.
        :param on: "ssh://[USER@]HOST[:PORT]" or "adb[:SERIAL]". The default is this machine.
        :param via: A command that runs `{model}` on `{inputs}` and saves to the folder `{outputs}`.
        :param fp16: Whether float32 layers may run in float16.
        :param timeout: The seconds after which one run of a model counts as hung.
        """
        backends = tuple(backends.split(",") if isinstance(backends, str) else backends)
        vars(self).update(
            runtime=runtime, backends=backends, on=on, via=via, fp16=fp16, timeout=int(timeout)
        )
        require(runtime or via, "name a runtime with -T, or a command with --via")
        require(self.timeout > 0, "--timeout must be a second or more")
        self.shell("")
        if via:
            require(not backends, "-c means nothing with --via: give it in the command")
            for needed in ("{model}", "{outputs}"):
                is_there = any(needed in word for word in self.command)
                require(is_there, f"--via {via!r} lacks {needed}")

    @property
    def command(self) -> list[str]:
        """The words of `via`."""
        try:
            return shlex.split(self.via or "")
        except ValueError as error:
            raise InvalidArgumentError(f"--via {self.via!r}: {str(error).lower()}") from None

    @property
    def device(self) -> str:
        return self.on or "this machine"

    def shell(self, script: str) -> list[str]:
        """The command that runs one line of `sh` on the device, joined to our standard streams."""
        words = ["sh", "-c", script]
        if self.on is None:
            return words
        if ssh := _SSH.fullmatch(self.on):
            # Without ServerAliveInterval, ssh waits for hours on a board that has frozen.
            command = ["ssh", "-T", "-o", "ServerAliveInterval=30"]
            if ssh["user"]:
                command += ["-l", ssh["user"]]
            if ssh["port"]:
                command += ["-p", ssh["port"]]
            return [*command, ssh["host"] or ssh["address"], shlex.join(words)]
        if adb := _ADB.fullmatch(self.on):
            serial = ["-s", adb["serial"]] if adb["serial"] else []
            return ["adb", *serial, "shell", "-T", shlex.join(words)]
        raise InvalidArgumentError(
            f"--on takes ssh://[USER@]HOST[:PORT] or adb[:SERIAL], not {self.on!r}"
        )

    def flags(self) -> list[str]:
        """The words that name this target on the command line."""
        given = {"-T": self.runtime, "-c": ",".join(self.backends)}
        given |= {"--via": self.via, "--on": self.on}
        words = [word for flag, value in given.items() if value for word in (flag, value)]
        return [*words, "--fp16-turbo-mode"] if self.fp16 else words

    @property
    def name(self) -> str:
        """The runtime and its backends, or the command's program."""
        name = Path(self.command[0]).name if self.via else self.runtime or ""
        return f"{name} ({','.join(self.backends)})" if self.backends else name

    def __str__(self) -> str:
        return f"{self.name} on {self.on}" if self.on else self.name
