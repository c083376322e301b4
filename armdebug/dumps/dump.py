"""A dump: its records in order of execution, and what it lost."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from armdebug.dumps.problems import Problem, UnknownLayerError
from armdebug.dumps.record import Provenance, Record

Key = str | tuple[str, int] | tuple[str, int, int]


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
    ):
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
        self._named: defaultdict[str, list[Record]] = defaultdict(list)
        for record in self.records:
            self._named[record.name].append(record)

    @property
    def inferences(self) -> int:
        return max((record.inference + 1 for record in self.records), default=0)

    def named(self, name: str) -> list[Record]:
        """Every record of that name, whatever its slot and inference."""
        return list(self._named.get(name, ()))

    def __getitem__(self, key: Key | int) -> Record:
        """A record by position, or by name, slot and inference: the lowest where not given."""
        if isinstance(key, int):
            return self.records[key]
        name, *numbers = (key,) if isinstance(key, str) else key
        return min(self.select(name, *numbers), key=lambda record: (record.inference, record.slot))

    def select(
        self, name: str, slot: int | None = None, inference: int | None = None
    ) -> list[Record]:
        """The records that fit, or an error that says what the dump holds instead."""
        records = self._matching(name, slot, inference)
        if not records:
            raise UnknownLayerError(self._explain_absence(name, slot, inference))
        return records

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
        return list(filter(_fits(slot, inference), self._named.get(name, ())))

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
        return [names[name] for name in dict.fromkeys(close + longer)][:3]


def _fits(slot: int | None, inference: int | None) -> Callable[[Record | Problem], bool]:
    return lambda item: slot in (None, item.slot) and inference in (None, item.inference)


def _span(numbers: set[int]) -> str:
    if len(numbers) > 2 and max(numbers) - min(numbers) < len(numbers):
        return f"{min(numbers)} to {max(numbers)}"
    return ", ".join(map(str, sorted(numbers)))
