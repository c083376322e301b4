"""Aligning two dumps by their names alone, where there is no model."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from armdebug.compare.align.absences import is_armnn_folder, left_out
from armdebug.compare.align.matching import nearest
from armdebug.compare.findings import Absence
from armdebug.compare.replay.precision import read_stored
from armdebug.dumps.dump import Dump
from armdebug.dumps.record import Record
from armdebug.runtimes.armnn import names
from workloads.errors import Error

_RESHAPES = re.compile(r"(Reshape|Squeeze|ExpandDims|Transpose):[\d:]+")
_INPUT_NAME = re.compile(r"input|^(x|in|image|data)[_:]?\d*$", re.IGNORECASE)


@dataclass(frozen=True)
class Pair:
    """One of the two may be absent."""

    a: Record | None
    b: Record | None
    is_input: bool = False

    @property
    def records(self) -> list[Record]:
        return [record for record in (self.a, self.b) if record]

    @property
    def parts(self) -> names.Parts:
        """The names that the more telling of the two gives."""
        unfolded = (names.unfold(record.name) for record in self.records)
        return max(unfolded, key=lambda parts: (len(parts.every), bool(parts.output)))


def pair_up(dumps: tuple[Dump, Dump], a: Sequence[Record], b: Sequence[Record]) -> list[Pair]:
    """The records of one inference, in order of execution as far as either side tells it."""
    inputs = {
        record for dump, side in zip(dumps, (a, b), strict=True) for record in _inputs(dump, side)
    }
    partners = _partners(dumps, a, b, inputs)
    if dumps[1].ordered and not dumps[0].ordered:
        ordered = [(y, x) for x, y in _merged(b, a, {y: x for x, y in partners.items()})]
    else:
        ordered = _merged(a, b, partners)
    return [Pair(x, y, x in inputs or y in inputs) for x, y in ordered]


class Excuses:
    """Why one dump may lack what the other holds, in one inference."""

    def __init__(self, pairs: Sequence[Pair], globs: Sequence[str]):
        self._globs = globs
        self._fused = {
            part for pair in pairs if len(pair.records) == 2 for part in pair.parts.every
        }
        both = [record for pair in pairs if len(pair.records) == 2 for record in pair.records]
        self._paired = {record.name for record in both}
        self._fused_nodes = {_node(name) for name in self._fused if _is_activation(name)}
        self._fused_nodes |= {_node(part) for part in self._fused - self._paired}
        self._fused_nodes.discard(None)
        self._has_stages = any(names.REDUCE_STAGE.fullmatch(pair.records[0].name) for pair in pairs)
        #: What a golden run leaves out is inside a node, and so is read by a layer that it has.
        self._read = {
            name for pair in pairs for r in pair.records if r.origin for name, _ in r.origin.inputs
        }

    def of(self, record: Record, lacking: Dump) -> Absence | str | None:
        name, operator = record.name, record.origin.operator if record.origin else ""
        if names.is_constant(name) or operator == "Constant":
            return "it is a constant"
        if name in self._fused or _node(name) in self._fused_nodes:
            return Absence.FUSED
        if (
            names.is_helper(name)
            or operator == "Reshape"
            or _RESHAPES.fullmatch(names.unfold(name).base)
        ):
            return "Arm NN adds and drops such layers"
        if self._has_stages and name.startswith(("Reduce:", "Mean:")):
            return "the Compute Library splits it into stages"
        if left_out(lacking, name, self._globs):
            return Absence.LEFT_OUT
        if any(problem.name == name for problem in lacking.problems):
            return Absence.DAMAGED
        if lacking.outputs_only:
            return "the other dump holds only outputs"
        if is_armnn_folder(lacking) and ("/" in name or name in self._paired):
            return "Arm NN's -F drops names with a /, and keeps one tensor of each name"
        is_golden = lacking.provenance and lacking.provenance.executor != "armdebug"
        is_second = name.startswith("FullyConnected:") and name in self._paired
        is_inner = is_second or (is_golden and name in self._read)
        return "it is inside one of the model's operators" if is_inner else None


def _partners(
    dumps: tuple[Dump, Dump], a: Sequence[Record], b: Sequence[Record], inputs: set[Record]
) -> dict[Record, Record]:
    if all(dump.outputs_only for dump in dumps) and {r.name for r in a} != {r.name for r in b}:
        return dict(zip(a, b, strict=False))
    schemes = [any(names.PARSER.fullmatch(record.name) for record in side) for side in (a, b)]
    shared = {record.name for record in a} & {record.name for record in b}
    spare = [[r for r in side if r in inputs and r.name not in shared] for side in (a, b)]
    is_renamed = [r.shape for r in spare[0]] == [r.shape for r in spare[1]]
    renamed = {record for side in spare for record in side if is_renamed}

    def key(record: Record) -> Hashable:
        output = names.unfold(record.name).output
        if record in renamed:
            return "", record.slot  # delegates leave inputs unnamed, and converters rename them
        if schemes[0] != schemes[1] and (node := _node(output)) is not None:
            return node, _is_activation(output), record.slot
        return output, record.slot

    groups: defaultdict[Hashable, tuple[list[Record], list[Record]]] = defaultdict(lambda: ([], []))
    for side, records in enumerate((a, b)):
        for record in records:
            groups[key(record)][side].append(record)
    return {x: y for left, right in groups.values() for x, y in _match(left, right, inputs)}


def _match(a: list[Record], b: list[Record], inputs: set[Record]) -> list[tuple[Record, Record]]:
    """Records of one name pair by size, then by their values. Inputs keep their order."""
    if len(a) == len(b) == 1:
        return [(a[0], b[0])]
    if len(a) > len(b):
        return [(x, y) for y, x in _match(b, a, inputs)]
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


def _inputs(dump: Dump, records: Sequence[Record]) -> list[Record]:
    """Arm NN's text does not say which they are, but it names all other layers by a pattern."""
    if dump.outputs_only or any(record.origin for record in records):
        return [r for r in records if r.origin and r.origin.operator == "Input"]
    plain = [r for r in records if not (names.is_constant(r.name) or names.is_helper(r.name))]
    free = {record for record in plain if _node(names.unfold(record.name).output) is None}
    if len(free) < len(plain):
        first = min(n for n, record in enumerate(plain) if record not in free)
        return [r for n, r in enumerate(plain) if r in free and (r.name or n < first)]
    is_log = dump.ordered and len(plain) > 1 and not plain[0].exact
    return [r for r in plain if _INPUT_NAME.search(r.name) or (is_log and r is plain[0])]


def _node(name: str) -> int | None:
    """The index of the operator, from the parser's name or a delegate's."""
    parsed = names.PARSER.fullmatch(name) or names.DELEGATE.fullmatch(name)
    return int(parsed["node"]) if parsed and not names.is_constant(name) else None


def _is_activation(name: str) -> bool:
    if parsed := names.PARSER.fullmatch(name):
        return bool(parsed["activation"]) or parsed["kind"].startswith("Activation:")
    return name.partition(":")[0] in names.DELEGATE_ACTIVATIONS
