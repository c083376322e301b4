"""Pairing the records of two dumps by their names alone, where there is no model."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from armdebug.compare.align.absences import is_left_out, lost_in_folder
from armdebug.compare.align.likeness import nearest
from armdebug.compare.replay.precision import read_stored
from armdebug.dumps.dump import Dump
from armdebug.dumps.record import Record
from armdebug.graph.network import CONSTANT, INPUT
from armdebug.runtimes.dialect import Absence, Dialect, Name, Role
from workloads.errors import Error
from workloads.ops import OPERATORS, Trait

_USUAL_INPUT_NAMES = re.compile(r"input|^(x|in|image|data)[_:]?\d*$", re.IGNORECASE)


@dataclass(frozen=True)
class Pair:
    """The two dumps' records of one tensor. One of them may be absent."""

    a: Record | None
    b: Record | None
    #: The more telling of their names.
    name: Name
    is_input: bool = False
    #: Why one dump may lack it.
    excuse: Absence | None = None
    #: The name and slot of each tensor that its layer read, if a dump tells.
    sources: tuple[tuple[str, int], ...] = ()

    @property
    def records(self) -> list[Record]:
        return [record for record in (self.a, self.b) if record]


class Side:
    """One inference of one dump."""

    def __init__(self, dump: Dump, dialect: Dialect, records: Sequence[Record]):
        self.dump, self._dialect = dump, dialect
        self.records = dialect.restore(records, None)
        self.names = {record: dialect.parse(record.name) for record in self.records}
        self.inputs = self._inputs()
        #: The names and slots that the dialect found to mean nothing.
        self.ignored = set(map(_place, records)) - set(map(_place, self.records))

    def sources(self, record: Record | None) -> tuple[tuple[str, int], ...]:
        inputs = record.origin.inputs if record and record.origin else ()
        return tuple((self._dialect.parse(name).layer, slot) for name, slot in inputs)

    def _inputs(self) -> list[Record]:
        if self.dump.outputs_only or any(record.origin for record in self.records):
            return [r for r in self.records if r.origin and r.origin.operator == INPUT.name]
        if (inputs := self._dialect.inputs(self.records)) is not None:
            return inputs
        layers = [r for r in self.records if self.names[r].role not in (Role.CONSTANT, Role.HELPER)]
        is_log = self.dump.ordered and len(layers) > 1 and not layers[0].exact
        return [
            r for r in layers if _USUAL_INPUT_NAMES.search(r.name) or (is_log and r is layers[0])
        ]


def pair_up(a: Side, b: Side, globs: Sequence[str]) -> list[Pair]:
    """The records of one inference, in order of execution as far as either side tells it."""
    partners = _partners(a, b)
    if b.dump.ordered and not a.dump.ordered:
        reverse = {y: x for x, y in partners.items()}
        ordered = [(x, y) for y, x in _merged(b.records, a.records, reverse)]
    else:
        ordered = _merged(a.records, b.records, partners)
    names, inputs = a.names | b.names, {*a.inputs, *b.inputs}
    excuses = _Excuses(names, [*partners, *partners.values()], globs)
    pairs = []
    for x, y in ordered:
        held = [record for record in (x, y) if record]
        name = max((names[record] for record in held), key=lambda n: (len(n.parts), bool(n.layer)))
        excuse = None if x and y else excuses.of(held[0], b if x else a)
        sources = a.sources(x) or b.sources(y)
        pairs.append(Pair(x, y, name, not inputs.isdisjoint(held), excuse, sources))
    return pairs


class _Excuses:
    """Why one side may lack what the other holds. `paired` are the records that both have."""

    def __init__(self, names: dict[Record, Name], paired: Sequence[Record], globs: Sequence[str]):
        self._names, self._globs = names, globs
        self._paired = set(map(_place, paired))
        self._fused = {part for record in paired for part in names[record].parts}
        # Of an operator that ends in an activation, that is the only tensor sure to be dumped.
        ends = (names[record] for record in paired)
        self._activated = {n.node for n in ends if n.role is Role.ACTIVATION} - {None}
        self._has_stages = any(name.role is Role.STAGE for name in names.values())
        self._read = {name for r in names if r.origin for name, _ in r.origin.inputs}

    def of(self, record: Record, lacking: Side) -> Absence | None:
        name, dump = self._names[record], lacking.dump
        operator = record.origin.operator if record.origin else ""
        if name.role is Role.CONSTANT or operator == CONSTANT.name:
            return Absence.CONSTANT
        if record.name in self._fused or name.node in self._activated:
            return Absence.FUSED
        is_reshape = operator in OPERATORS and Trait.RESHAPES in OPERATORS[operator].traits
        is_staged = name.role is Role.REDUCTION and self._has_stages
        if is_reshape or is_staged or name.role in (Role.HELPER, Role.MOVE, Role.STAGE):
            return Absence.OPTIMIZED
        if _place(record) in lacking.ignored:
            return Absence.UNREAD
        if is_left_out(dump, record.name, self._globs):
            return Absence.LEFT_OUT
        if any(problem.name == record.name for problem in dump.problems):
            return Absence.DAMAGED
        if dump.outputs_only:
            return Absence.OUTPUTS_ONLY
        if lost := lost_in_folder(dump, record.name, bool(dump.named(record.name))):
            return lost
        # A runtime that we drive dumps the model's tensors, and none from inside an operator.
        is_driven = dump.provenance and dump.provenance.executor != "armdebug"
        is_second = name.node is not None and _place(record) in self._paired
        if is_second or (is_driven and record.name in self._read):
            return Absence.INSIDE_OPERATOR
        return None


def _place(record: Record) -> tuple[str, int]:
    return record.name, record.slot


def _partners(a: Side, b: Side) -> dict[Record, Record]:
    """For each record of `a` that has one, its partner in `b`."""
    layers = [{name.layer for name in side.names.values()} for side in (a, b)]
    shared, inputs = layers[0] & layers[1], {*a.inputs, *b.inputs}
    if a.dump.outputs_only and b.dump.outputs_only and layers[0] != layers[1]:
        return dict(zip(a.records, b.records, strict=False))
    # Inputs that a runtime left unnamed, or that a converter renamed, pair by their shapes.
    spare = [[record for record in side.inputs if record.name not in shared] for side in (a, b)]
    is_renamed = [record.shape for record in spare[0]] == [record.shape for record in spare[1]]
    renamed = {*spare[0], *spare[1]} if is_renamed else set()
    # Runtimes that name layers in different ways may still agree on the operators' indices.
    by_node = not any(n.node is not None and n.layer in shared for n in a.names.values())

    def key(record: Record, name: Name) -> Hashable:
        if record in renamed:
            return "", record.slot
        if by_node and name.node is not None and name.role is not Role.CONSTANT:
            return name.node, name.role is Role.ACTIVATION, record.slot
        return name.layer, record.slot

    groups: defaultdict[Hashable, tuple[list[Record], list[Record]]] = defaultdict(lambda: ([], []))
    for number, side in enumerate((a, b)):
        for record, name in side.names.items():
            groups[key(record, name)][number].append(record)
    return {x: y for left, right in groups.values() for x, y in _paired(left, right, inputs)}


def _paired(a: list[Record], b: list[Record], inputs: set[Record]) -> list[tuple[Record, Record]]:
    """Records of one name pair by size, then by their values. Inputs keep their order."""
    if len(a) == len(b) == 1:
        return [(a[0], b[0])]
    if len(a) > len(b):
        return [(x, y) for y, x in _paired(b, a, inputs)]
    pairs, left = [], list(b)
    for record in a:
        candidates = [other for other in left if math.prod(other.shape) == math.prod(record.shape)]
        if candidates:
            partner = candidates[0]
            if len(candidates) > 1 and record not in inputs:
                with suppress(Error):
                    partner, _ = nearest(candidates, None, read_stored(record))
            pairs.append((record, partner))
            left.remove(partner)
    return pairs


def _merged(
    first: Sequence[Record], second: Sequence[Record], partners: dict[Record, Record]
) -> list[tuple[Record | None, Record | None]]:
    """In the order of `first`, with what only `second` has just before what follows it there."""
    taken = set(partners.values())
    waiting: list[Record] = []
    before: dict[Record, list[Record]] = {}
    for record in second:
        if record in taken:
            before[record], waiting = waiting, []
        else:
            waiting.append(record)
    merged: list[tuple[Record | None, Record | None]] = []
    for record in first:
        partner = partners.get(record)
        merged += [(None, other) for other in (before[partner] if partner else ())]
        merged.append((record, partner))
    return merged + [(None, other) for other in waiting]
