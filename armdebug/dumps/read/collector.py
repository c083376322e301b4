"""Making a dump's records and problems, whichever form it is read from.

`where` names a file, and maybe a line. `fields` are those of a `Record`, but for `read`.
"""

from collections.abc import Callable
from typing import Any

from armdebug.dumps.problems import DamagedRecordError, DamageError, Problem
from armdebug.dumps.record import Record, as_stored
from workloads.errors import InvalidArgumentError
from workloads.tensor import Array


class Collector:
    def __init__(self) -> None:
        self.records: list[Record] = []
        self.problems: list[Problem] = []

    def add(self, where: str, fields: dict[str, Any], read: Callable[[], Array]) -> None:
        self.records.append(record_of(where, fields, read))

    def lose(self, where: str, fields: dict[str, Any], reason: object) -> None:
        self.problems.append(problem_of(where, fields, reason))


def record_of(where: str, fields: dict[str, Any], read: Callable[[], Array]) -> Record:
    def read_or_explain() -> Array:
        try:
            values, info = read().reshape(fields["shape"]), fields.get("info")
            return as_stored(values, info.dtype) if info else values
        except (DamageError, InvalidArgumentError, OSError) as error:
            raise DamagedRecordError(problem_of(where, fields, error)) from None

    return Record(read=read_or_explain, **fields)


def problem_of(where: str, fields: dict[str, Any], reason: object) -> Problem:
    name, slot, inference = fields.get("name"), fields.get("slot", 0), fields.get("inference", 0)
    parts = [where] if name is None else [where, f"layer {name!r}"]
    if slot:
        parts.append(f"slot {slot}")
    if inference:
        parts.append(f"inference {inference}")
    cause = reason.strerror if isinstance(reason, OSError) else reason
    return Problem(f"{', '.join(parts)}: {cause}", name, slot, inference)
