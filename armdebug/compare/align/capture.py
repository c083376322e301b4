"""A dump beside its model: whether it is of that model at all, and in what precision it ran."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from itertools import islice

from armdebug.compare.align.absences import Absences, is_armnn_folder
from armdebug.compare.align.alignment import Alignment, align, align_outputs
from armdebug.compare.align.directory import Directory
from armdebug.compare.align.matching import settle
from armdebug.compare.findings import Damaged, Finding, RanInFloat16
from armdebug.compare.replay.estimate import Estimate
from armdebug.compare.replay.precision import (
    fits_float16,
    is_whole,
    read_stored,
    real,
    signs_of_float16,
)
from armdebug.dumps.dump import Dump
from armdebug.dumps.problems import DamagedRecordError, DumpError
from armdebug.dumps.record import Record
from armdebug.graph.network import CONSTANT, INPUT, Network, Slot
from armdebug.runtimes.armnn import names
from workloads.ops import Kind
from workloads.tensor import Array, DataType, Domain

_WITNESSES = 3  # tensors that are read ahead, to learn what kind of run this was
_FEW = 4096
_LAST_BITS = 6


class OtherModelError(DumpError):
    """A dump that its supposed model did not make."""

    def __init__(self, message: str, dump: Dump):
        super().__init__(message)
        self.dump = dump


class OtherTypeError(OtherModelError):
    """A quantized run of a float model, or the reverse."""


class Capture:
    """`inputs` are those of each inference, for a dump that may lack them."""

    def __init__(
        self,
        directory: Directory,
        dump: Dump,
        inputs: Sequence[Sequence[Array]] = (),
        globs: Sequence[str] = (),
    ):
        self.directory, self.dump, self._inputs = directory, dump, inputs
        self._globs = globs
        self.absences = Absences(directory, dump, globs)
        self.findings: list[Finding] = list(map(Damaged, dump.problems))
        self._records: list[list[Record]] = [[] for _ in range(max(dump.inferences, 1))]
        for record in dump:
            self._records[record.inference].append(record)
        count = len(directory.network.outputs)
        if (
            dump.outputs_only
            and dump.inferences == 1
            and len(dump) > count
            and not len(dump) % count
        ):
            # `-w` goes round the outputs, and `.npy` files do not name them.
            self._records = [list(dump.records[n : n + count]) for n in range(0, len(dump), count)]
        self.inferences = len(self._records)
        is_named = all(record.name in directory.network.outputs for record in dump)
        if dump.outputs_only and not is_named and len(dump) % count:
            outputs = list(directory.network.outputs)
            raise DumpError(f"{dump.path}: expected a file for each of the outputs {outputs}")
        self._first = self._align(0)
        self._require_same_layers()
        self._require_same_types()
        self.is_float16 = self._ran_in_float16()
        if self.is_float16:
            self.findings.append(RanInFloat16(dump.path))

    def refitted(self, network: Network) -> "Capture":
        """The same run, for later inferences that have the shapes of `network`."""
        if network is self.directory.network:
            return self
        other = copy(self)
        other.directory = Directory(network)
        other.absences = Absences(other.directory, self.dump, self._globs)
        return other

    def aligned(self, inference: int) -> Alignment:
        return self._align(inference) if inference else self._first

    def supplied(self, inference: int) -> dict[Slot, Estimate]:
        """The inputs go round, as in ExecuteNetwork. Arm NN's folder holds the last inference."""
        if not self._inputs:
            return {}
        is_last = self.inferences == 1 and is_armnn_folder(self.dump)
        arrays = self._inputs[-1 if is_last else inference % len(self._inputs)]
        pairs = zip(self.directory.network.inputs.values(), arrays, strict=True)
        return {slot: Estimate(real(array, slot.info)) for slot, array in pairs}

    def refusal(self, reason: str, kind: type[OtherModelError] = OtherModelError) -> DumpError:
        model = self.directory.network.model
        name = model.path.name if model else "this network"
        return kind(f"{self.dump.path} is a dump of another model than {name}: {reason}", self.dump)

    def _align(self, inference: int) -> Alignment:
        if self.dump.outputs_only:
            return align_outputs(self.directory, self._records[inference])
        alignment = align(self.directory, self.absences, self._records[inference])
        if alignment.pools:
            settle(alignment, self.directory.network, self.absences, self.supplied(inference))
        return alignment

    def _require_same_layers(self) -> None:
        held = {s: r for s, r in self._first.records.items() if s.layer.operator is not CONSTANT}
        misshapen = [s for s, r in held.items() if math.prod(r.shape) != s.info.size]
        strays = [r for r in self._first.strays if not names.is_constant(r.name)]
        strays = [record for record in strays if not names.is_helper(record.name)]
        misfits = len(misshapen) + len(strays)
        is_input = any(slot.layer.operator is INPUT for slot in misshapen)
        if not is_input and 3 * misfits <= len(held) + len(strays) + (misfits == 1 < len(held)):
            return
        if misshapen:
            slot, shapes = misshapen[0], (held[misshapen[0]].shape, misshapen[0].info.shape)
            reason = "layer {!r} has shape {}, not {}".format(slot.layer.name, *map(list, shapes))
        else:
            reason = f"nothing in the model fits {strays[0].name!r}, {list(strays[0].shape)}"
        more = f" ({misfits} of its {len(held) + len(strays)} tensors do not fit)" * (misfits > 1)
        raise self.refusal(reason + more)

    def _require_same_types(self) -> None:
        slots = (slot for slot in self.directory.slots if slot.layer.operator is not CONSTANT)
        misfits = [(witness[0], _is_other_type(*witness)) for witness in self._witnesses(slots)]
        wrong = [slot for slot, is_other in misfits if is_other]
        if any(slot.layer.operator is INPUT for slot in wrong) or 2 * len(wrong) > len(misfits) > 1:
            reason = f"layer {wrong[0].layer.name!r} does not hold {wrong[0].info.dtype} values"
            raise self.refusal(reason, OtherTypeError)

    def _ran_in_float16(self) -> bool:
        provenance = self.dump.provenance
        if (provenance and provenance.fp16) or any(
            names.AFTER.fullmatch(record.name) or record.name.startswith("convert_fp16_to_fp32-")
            for record in self._records[0]
        ):
            return True
        floats, sums, slots = [], [], self.directory.slots
        results = [s for s in slots if s.layer.operator.family and s.info.dtype is DataType.FLOAT32]
        # What a layer only moves may be an input that happens to be made of float16 values.
        results.sort(key=lambda slot: slot.layer.operator.kind is Kind.MOVE)
        for slot, record, values in self._witnesses(results):
            runs = [values]
            # A few outputs of one inference may all be round numbers.
            for other in self.dump.named(record.name)[1:_WITNESSES] * (values.size < _FEW):
                with suppress(DamagedRecordError):
                    runs += [read_stored(other)] * (other.shape == record.shape)
            floats += runs
            sums += runs * (slot.layer.operator.kind is Kind.SUM)
        if not all(map(fits_float16, floats)):
            return False
        if any(map(signs_of_float16, floats)):
            return True
        # Cancellation clears a sum's last bits. In float32, only round inputs give round sums.
        inputs = (values for *_, values in self._witnesses(self.directory.network.inputs.values()))
        has_signs = any(signs_of_float16(values, _LAST_BITS) for values in sums)
        return has_signs and sum(x.size for x in sums) > 1 and not any(map(fits_float16, inputs))

    def _witnesses(self, slots: Iterable[Slot]) -> list[tuple[Slot, Record, Array]]:
        """The first few of these tensors that the dump holds."""

        def readable() -> Iterator[tuple[Slot, Record, Array]]:
            for slot in slots:
                if record := self._first.records.get(slot):
                    with suppress(DamagedRecordError):
                        yield slot, record, read_stored(record)

        return list(islice(readable(), _WITNESSES))


def _is_other_type(slot: Slot, record: Record, values: Array) -> bool:
    info = slot.info
    if record.info and record.origin:
        return record.info.dtype is not info.dtype and not (
            record.info.dtype.is_float and info.dtype.is_float
        )
    if info.domain is Domain.FLOAT:
        weights = [s.layer.values() for s in slot.layer.inputs if s and s.layer.is_constant]
        has_fractions = not all(map(is_whole, weights)) and slot.layer.operator.kind is Kind.SUM
        is_bytes = values.size > 8 and -128 <= values.min() < values.max() <= 255
        return bool(has_fractions and is_bytes and is_whole(values))
    if info.domain is not Domain.QUANTIZED or not values.size:
        return False
    low, high = info.dtype.limits
    return not (is_whole(values) and low <= values.min() and values.max() <= high)
