"""What each runtime must provide, for models to be run on it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from armdebug.graph.network import Network, Slot
from armdebug.runtimes.dialect import Dialect
from armdebug.runtimes.jobs import Job, Outcome
from armdebug.runtimes.target import Target
from armdebug.runtimes.trip import Trip


class Runner(ABC):
    """How to run models on one runtime. Most are a `PythonRunner`."""

    #: The value of `-T`, and the runtime's name for people.
    name: str
    title: str
    #: The kinds of model file that it reads.
    formats: Sequence[str]
    #: What is known of its dumps, where their records do not tell.
    dialect: Dialect | None = None
    #: The same for a run in float16, if that is another.
    float16_dialect: Dialect | None = None
    #: Whether `-c` and `--fp16-turbo-mode` mean anything to it.
    has_backends: bool = False
    has_fp16: bool = False

    def has_debug_layers(self, network: Network) -> bool:
        """Whether any taps make it dump every tensor of this network by itself, as Arm NN does."""
        return False

    def needs_copy(self, slot: Slot) -> bool:
        """Whether only a copy of this tensor is sure to hold the values that its readers get."""
        return False

    def tapped(self, job: Job, taps: Sequence[Slot]) -> Job:
        """The job that dumps these tensors too."""
        return replace(job, taps=taps, copied=[slot for slot in taps if self.needs_copy(slot)])

    @abstractmethod
    def run(self, trip: Trip, jobs: Sequence[Job]) -> list[Outcome]:
        """Add the jobs' files and steps to `trip`, make it `go`, and read what came of each."""

    @abstractmethod
    def version(self, trip: Trip) -> str:
        """The runtime's name and version on the trip's device."""

    @abstractmethod
    def reproducer(self, job: Job, target: Target) -> tuple[list[str], str]:
        """A command that runs a bug report's job with no armdebug, and the result that it leaves.

        It runs in the model's folder, which holds `input_0.npy`, `input_0.txt` and so on. What else
        it needs is written there.
        """
