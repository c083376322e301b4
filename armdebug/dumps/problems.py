"""What can be wrong with a dump."""

from dataclasses import dataclass

from workloads.errors import Error


@dataclass(frozen=True)
class Problem:
    """Something that a dump lost. The rest of it is usable, but it proves nothing sound."""

    #: A whole sentence, with the file, the line and the layer where they are known.
    message: str
    name: str | None = None
    slot: int = 0
    inference: int = 0

    def __str__(self) -> str:
        return self.message


class DumpError(Error):
    """A dump that cannot be opened or written."""


class DamagedRecordError(DumpError):
    """One record whose values cannot be read."""

    def __init__(self, problem: Problem):
        super().__init__(problem)
        self.problem = problem


class UnknownLayerError(DumpError, KeyError):
    """A name, slot or inference that a dump does not hold."""

    def __str__(self) -> str:
        return str(self.args[0])  # a KeyError would quote it


class DamageError(Exception):
    """Why bytes are not a tensor. Whoever knows the layer makes a `Problem` of it."""
