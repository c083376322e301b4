"""The inputs of many inferences, read one inference at a time."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import overload

from armdebug.run.data.sources import Dumped, InMemory, Source
from workloads.errors import require
from workloads.tensor import Array


class Column:
    """All the samples of one input, from its sources in turn."""

    def __init__(self, sources: Iterable[Source]):
        self.sources = list(sources)
        self._starts = [0, *accumulate(source.count for source in self.sources)]

    def __len__(self) -> int:
        return self._starts[-1]

    def place(self, index: int) -> tuple[Source, int]:
        """The source of a sample, and its index there."""
        position = bisect_right(self._starts, index) - 1
        return self.sources[position], index - self._starts[position]


class Sample:
    """The inputs of one inference, not yet read. It is small, and can be sent to a process."""

    def __init__(self, places: Sequence[tuple[Source, int]]):
        self.places = list(places)

    def read(self) -> list[Array]:
        return [source.read(index) for source, index in self.places]

    def __getstate__(self) -> dict[str, object]:
        """A file goes by its name. Of what is held in memory or open, only this sample goes."""
        places = [
            (InMemory(source.label, source.target, source.values(index)), 0)
            if isinstance(source, InMemory | Dumped)
            else (source, index)
            for source, index in self.places
        ]
        return {"places": places}


class DataSet(Sequence[list[Array]]):
    """For each inference, an array for each of the network's inputs. None is kept in memory."""

    def __init__(self, columns: Sequence[Iterable[Source]]):
        self.columns = [Column(sources) for sources in columns]
        counts = ", ".join(f"{len(c):,} from {c.sources[0].label} on" for c in self.columns)
        require(
            len(set(map(len, self.columns))) < 2,
            f"the inputs need as many samples each, but have {counts}",
        )

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 1

    @overload
    def __getitem__(self, index: int) -> list[Array]: ...
    @overload
    def __getitem__(self, index: slice) -> list[list[Array]]: ...
    def __getitem__(self, index: int | slice) -> list[Array] | list[list[Array]]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        return self.sample(index).read()

    def sample(self, index: int) -> Sample:
        index = range(len(self))[index]
        return Sample([column.place(index) for column in self.columns])

    def label(self, index: int) -> str:
        """How a user would find an inference's first input: its file, and its place there."""
        if not self.columns:
            return "no input"
        source, place = self.sample(index).places[0]
        return f"{source.label}[{place}]" if source.count > 1 else source.label
