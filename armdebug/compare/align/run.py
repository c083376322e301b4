"""A dump beside its model: each inference's alignment, and whether it is of that model at all."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from armdebug.compare.align.absences import Absences
from armdebug.compare.align.alignment import Alignment, fits
from armdebug.compare.align.by_name import align_by_name
from armdebug.compare.align.by_value import (
    align_outputs,
    find_skipped_activations,
    order_unnamed_inputs,
    resolve_ambiguities,
)
from armdebug.compare.align.likeness import Replayer
from armdebug.compare.align.transposes import undo_moved_transposes
from armdebug.compare.align.types import looks_like_float16, slot_of_other_type
from armdebug.compare.findings import Accelerated, Assumed, Damaged, Finding, RanInFloat16
from armdebug.compare.replay.estimate import Estimate
from armdebug.compare.replay.precision import real
from armdebug.dumps.dump import Dump
from armdebug.dumps.problems import DumpError
from armdebug.dumps.record import Record
from armdebug.dumps.saved import interpret
from armdebug.graph.index import NetworkIndex
from armdebug.graph.memory import KeptConstants
from armdebug.graph.network import INPUT, Layer, Network, Slot
from armdebug.runtimes.dialect import Role
from armdebug.runtimes.dialects import dialect_of
from armdebug.runtimes.jobs import tappable
from armdebug.runtimes.runner import made_on
from armdebug.runtimes.target import Target
from workloads.tensor import Array, DataType

#: A dump is of another model if more than one tensor, and more than this share, fit nothing.
MOST_MISFITS = 1 / 3
#: In bytes. With their packed copies they take twice that, so the rest are packed each time.
_KEPT_WEIGHTS = 2**29


class OtherModelError(DumpError):
    """A dump that its supposed model did not make."""

    def __init__(self, message: str, dump: Dump):
        super().__init__(message)
        #: As it was given, before the model told how to read it.
        self.dump = dump


class OtherTypeError(OtherModelError):
    """A quantized run of a float model, or the reverse."""


class DumpedRun:
    """`inputs` are those of each inference, for a dump that may lack them.

    `target` is what the user says made the dump.
    """

    def __init__(
        self,
        index: NetworkIndex,
        dump: Dump,
        inputs: Sequence[Sequence[Array]] = (),
        globs: Sequence[str] = (),
        target: Target | None = None,
    ):
        network, self._given = index.network, dump
        first = dict(zip(network.inputs.values(), inputs[0], strict=True)) if inputs else {}
        dump, assumptions = interpret(dump, network, first, tappable(network))
        if target:
            dump = made_on(target, dump)
        self.index, self.dump, self._inputs = index, dump, inputs
        self._globs = globs
        self.dialect = dialect_of(dump, index)
        #: Later inferences use the weights as the first one packed them.
        self.constants = KeptConstants(_KEPT_WEIGHTS if dump.inferences > 1 else 0)
        self.absences = Absences(index, self.dialect, dump, globs)
        self.findings: list[Finding] = list(map(Damaged, dump.problems))
        self.findings += (Assumed(dump.path, assumption) for assumption in assumptions)
        self._records = self._by_inference()
        self.inferences = len(self._records)
        self._last: tuple[NetworkIndex, object, dict[Slot, int], set[Layer]] | None = None
        self._first = self._align(0)
        self._require_same_layers()
        if slot := slot_of_other_type(self._first.records, index):
            reason = f"layer {slot.layer.name!r} does not hold {slot.info.dtype} values"
            raise self.refusal(reason, OtherTypeError)
        self.is_float16 = self._ran_in_float16()
        if self.is_float16:
            self.findings.append(RanInFloat16(dump.path))

    def refitted(self, network: Network) -> "DumpedRun":
        """The same run, for later inferences that have the shapes of `network`."""
        if network is self.index.network:
            return self
        other = copy(self)
        other.index = NetworkIndex(network)
        other.absences = Absences(other.index, self.dialect, self.dump, self._globs)
        return other

    def aligned(self, inference: int) -> Alignment:
        return self._align(inference) if inference else self._first

    def input_number(self, inference: int) -> int:
        """The inputs are used in turn. A folder with a file for each name has had the last."""
        is_last = self.inferences == 1 and self.dump.one_per_name
        return -1 if is_last else inference % len(self._inputs)

    def supplied(self, inference: int) -> dict[Slot, Estimate]:
        if not self._inputs:
            return {}
        arrays = self._inputs[self.input_number(inference)]
        pairs = zip(self.index.network.inputs.values(), arrays, strict=True)
        return {slot: Estimate(real(array, slot.info)) for slot, array in pairs}

    def refusal(self, reason: str, kind: type[OtherModelError] = OtherModelError) -> DumpError:
        model = self.index.network.model
        name = model.path.name if model else "this network"
        return kind(
            f"{self.dump.path} is a dump of another model than {name}: {reason}", self._given
        )

    def _by_inference(self) -> list[list[Record]]:
        dump, outputs = self.dump, list(self.index.network.outputs)
        names = {*outputs, *self.index.network.inputs}
        if dump.outputs_only and any(record.name not in names for record in dump):
            # Files that do not name their outputs hold them in turn.
            if len(dump) % len(outputs):
                raise DumpError(f"{dump.path}: expected a file for each of the outputs {outputs}")
            starts = range(0, len(dump), len(outputs))
            return [list(dump.records[start : start + len(outputs)]) for start in starts]
        records: list[list[Record]] = [[] for _ in range(max(dump.inferences, 1))]
        for record in dump:
            records[record.inference].append(record)
        return records

    def _align(self, inference: int) -> Alignment:
        index, dialect, absences = self.index, self.dialect, self.absences
        records = dialect.restore(self._records[inference], index)
        replayer = Replayer(index.network, self.supplied(inference))
        if self.dump.outputs_only:
            return align_outputs(records, replayer, dialect.sorts_outputs)
        alignment = self._align_by_name(records)
        undo_moved_transposes(alignment, index, dialect, absences, replayer)
        if alignment.ambiguities:
            resolve_ambiguities(alignment, replayer, absences)
            order_unnamed_inputs(alignment, replayer, index, records)
        find_skipped_activations(alignment, replayer, index, absences)
        for slot, copies in alignment.copies.items():  # a copy may be any reshape
            copies[:] = [replace(record, shape=slot.info.shape) for record in copies]
        # Nothing in the model stands for these, and the layer after them is judged across them.
        alignment.strays = [r for r in alignment.strays if self._role(r) is not Role.STAGE]
        return alignment

    def _align_by_name(self, records: list[Record]) -> Alignment:
        """Most inferences have the names and shapes of the one before, and so its alignment."""
        keys = [(record.name, record.slot, record.shape) for record in records]
        if self._last and self._last[:2] == (self.index, keys):
            *_, places, fused = self._last
            return Alignment({slot: records[n] for slot, n in places.items()}, fused=set(fused))
        alignment = align_by_name(records, self.index, self.dialect, self.absences)
        if not (alignment.copies or alignment.strays or alignment.ambiguities):
            numbers = {record: number for number, record in enumerate(records)}
            places = {slot: numbers[record] for slot, record in alignment.records.items()}
            self._last = self.index, keys, places, set(alignment.fused)
        return alignment

    def _role(self, record: Record) -> Role:
        return self.dialect.parse(record.name).role

    def _require_same_layers(self) -> None:
        held = {s: r for s, r in self._first.records.items() if not s.layer.is_constant}
        misshapen = [slot for slot, record in held.items() if not fits(record.shape, slot)]
        strays = [
            r for r in self._first.strays if self._role(r) not in (Role.CONSTANT, Role.HELPER)
        ]
        misfits, count = len(misshapen) + len(strays), len(held) + len(strays)
        is_input = any(slot.layer.operator is INPUT for slot in misshapen)
        if not is_input and (misfits <= MOST_MISFITS * count or (misfits == 1 and len(held) > 1)):
            return
        if misshapen:
            slot, shapes = misshapen[0], (held[misshapen[0]].shape, misshapen[0].info.shape)
            reason = "layer {!r} has shape {}, not {}".format(slot.layer.name, *map(list, shapes))
        else:
            reason = f"nothing in the model fits {strays[0].name!r}, {list(strays[0].shape)}"
        if misfits > 1:
            reason += f" ({misfits} of its {count} tensors do not fit)"
        raise self.refusal(reason)

    def _ran_in_float16(self) -> bool:
        if self.dump.provenance and self.dump.provenance.fp16:
            return True
        precisions = {self.dialect.parse(record.name).precision for record in self._records[0]}
        return DataType.FLOAT16 in precisions or looks_like_float16(
            self._first.records, self.index, self.dump
        )

    def acceleration(self) -> Accelerated:
        """Which layers ran on an accelerator, for a dump that tells."""
        held = self._first.records
        ran = {s.layer: held[s].accelerated for s in self.index.slots if s in held}
        layers = [layer for layer in ran if layer.operator is not INPUT and not layer.is_constant]
        fell_back = tuple(x.name or x.operator.name for x in layers if not ran[x])
        return Accelerated(len(layers) - len(fell_back), fell_back)
