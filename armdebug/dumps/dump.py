"""A dump: its records in order of execution, and what it lost."""

import difflib
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex, cast

from armdebug.dumps.problems import DumpError, Problem, UnknownLayerError
from armdebug.dumps.record import Provenance, Record
from workloads.errors import InvalidArgumentError
from workloads.tensor import Array, TensorInfo

if TYPE_CHECKING:
    from armdebug.graph.network import Network

Key = str | tuple[str, int] | tuple[str, int, int]

#: A record takes about a kilobyte. A log with more than these makes each anew when it is needed.
_MOST_KEPT = 50_000


class LazyRecords(Sequence[Record]):
    """`make(position)` gives each of `count` records."""

    def __init__(self, count: int, make: Callable[[int], Record]):
        self._count, self._make = count, make

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Record]:
        return map(self._make, range(self._count))

    def __getitem__(self, index: Any) -> Any:
        chosen = range(self._count)[index]
        if isinstance(chosen, int):
            return self._make(chosen)
        return LazyRecords(len(chosen), lambda position: self._make(chosen[position]))


class Dump:
    def __init__(
        self,
        records: Iterable[Record],
        path: Path,
        provenance: Provenance | None = None,
        problems: Iterable[Problem] = (),
        *,
        ordered: bool = True,
        outputs_only: bool = False,
        one_per_name: bool = False,
    ):
        self.records: Sequence[Record]
        if isinstance(records, LazyRecords) and len(records) > _MOST_KEPT:
            self.records = records
        else:
            self.records = tuple(records)
        self.path = path
        #: None unless armdebug wrote the dump.
        self.provenance = provenance
        #: What opening showed. Data that is wrong within shows when its record is read.
        self.problems = list(problems)
        #: False where the order was guessed from the names.
        self.ordered = ordered
        #: True for the files of ExecuteNetwork's `-w`.
        self.outputs_only = outputs_only
        #: True for the folder of Arm NN's `-F`, where a later tensor overwrites one of its name.
        self.one_per_name = one_per_name
        #: Whether Arm NN's text shows that some layer ran on an accelerator.
        self.is_accelerated = False
        self._by_inference: defaultdict[int, array[int]] = defaultdict(partial(array, "I"))
        for position, record in enumerate(self.records):
            self.is_accelerated |= record.accelerated
            self._by_inference[record.inference].append(position)
        self.inferences = max(self._by_inference, default=-1) + 1

    @cached_property
    def _named(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, record in enumerate(self.records):
            positions[record.name].append(position)
        return positions

    def of_inference(self, inference: int) -> Sequence[Record]:
        positions = self._by_inference.get(inference, ())
        return LazyRecords(len(positions), lambda number: self.records[positions[number]])

    def named(self, name: str) -> list[Record]:
        """Every record of that name, whatever its slot and inference."""
        return [self.records[position] for position in self._named.get(name, ())]

    def __getitem__(self, key: Key | SupportsIndex) -> Record:
        """A record by position, or by name, slot and inference: the lowest where not given."""
        if isinstance(key, str):
            return self.record(key)
        if isinstance(key, tuple | list):
            return self.record(*key)
        return self.records[cast(int, key)]

    def record(
        self, name: str, slot: int | None = None, inference: int | None = None, repeat: int = 0
    ) -> Record:
        """As `dump[name, slot, inference]`. `repeat` chooses among layers of one name."""
        inference, slot = min((r.inference, r.slot) for r in self.select(name, slot, inference))
        records = self.select(name, slot, inference)
        if not 0 <= repeat < len(records):
            repeats = _span(set(range(len(records))))
            raise UnknownLayerError(f"{self.path}: {name!r} has only repeat {repeats}")
        return records[repeat]

    def select(
        self, name: str, slot: int | None = None, inference: int | None = None
    ) -> list[Record]:
        """The records that fit, or an error that says what the dump holds instead."""
        records = self._matching(name, slot, inference)
        if not records:
            raise UnknownLayerError(self._explain_absence(name, slot, inference))
        return records

    def with_records(self, records: Iterable[Record], **changes: bool) -> "Dump":
        """A dump like this one but for its records, and for the constructor's keywords given."""
        form = {name: getattr(self, name) for name in ("ordered", "outputs_only", "one_per_name")}
        return Dump(records, self.path, self.provenance, self.problems, **form | changes)

    def described_by(self, network: "Network") -> "Dump":
        """This dump, with the network's info on text of the same name, slot and shape."""
        infos = {
            (layer.name, slot.index, slot.info.shape): slot.info
            for layer in network.layers
            for slot in layer.outputs
        }
        records = []
        for record in self.records:
            info = None if record.info else infos.get((record.name, record.slot, record.shape))
            records.append(_described(record, info, self.path) if info else record)
        return self.with_records(records)

    def __contains__(self, key: Key) -> bool:
        return bool(self._matching(key) if isinstance(key, str) else self._matching(*key))

    def __iter__(self) -> Iterator[Record]:
        return iter(self.records)

    def __len__(self) -> int:
        return len(self.records)

    def __repr__(self) -> str:
        return f"<Dump of {len(self)} records, {len(self.problems)} problems: {self.path}>"

    def _matching(
        self, name: str, slot: int | None = None, inference: int | None = None
    ) -> list[Record]:
        return list(filter(_fits(slot, inference), self.named(name)))

    def _explain_absence(self, name: str, slot: int | None, inference: int | None) -> str:
        for problem in filter(_fits(slot, inference), self.problems):
            if problem.name == name:
                return str(problem)
        if records := self.named(name):
            slots = _span({record.slot for record in records})
            inferences = _span({record.inference for record in records})
            return f"{self.path}: {name!r} has only slot {slots}, in inference {inferences}"
        names = ", ".join(map(repr, self._suggest(name)))
        advice = f"did you mean {names}?" if names else "`armdebug ls` lists them"
        return f"{self.path}: no layer is named {name!r}; {advice}"

    def _suggest(self, typed: str) -> list[str]:
        names, typed = {name.casefold(): name for name in self._named}, typed.casefold()
        close = difflib.get_close_matches(typed, names)
        longer = [name for name in names if typed and typed in name]
        return [names[name] for name in dict.fromkeys(longer + close)][:3]


def _described(record: Record, info: TensorInfo, path: Path) -> Record:
    def read() -> Array:
        try:
            return record.read_as(info.dtype)
        except InvalidArgumentError as error:
            raise DumpError(f"{path}: layer {record.name!r} is not the model's: {error}") from None

    return replace(record, info=info, read=read)


def _fits(slot: int | None, inference: int | None) -> Callable[[Record | Problem], bool]:
    return lambda item: slot in (None, item.slot) and inference in (None, item.inference)


def _span(numbers: set[int]) -> str:
    if len(numbers) > 2 and max(numbers) - min(numbers) < len(numbers):
        return f"{min(numbers)} to {max(numbers)}"
    return ", ".join(map(str, sorted(numbers)))
