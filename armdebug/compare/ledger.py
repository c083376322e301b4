"""What `check` and `diff` keep as they walk a model: the rows, and the faults among them."""

from dataclasses import dataclass
from statistics import median

from armdebug.compare.align.capture import Capture
from armdebug.compare.explain.explanation import explain
from armdebug.compare.remarks import Spread
from armdebug.compare.replay.judgement import Judgement
from armdebug.compare.report import Culprit, LayerReport, Metrics, Status, Verdict
from armdebug.compare.walk.inference import Reading, TensorRef
from armdebug.compare.walk.span import read_actual
from armdebug.graph.network import CONSTANT, INPUT, Layer, Slot
from armdebug.runtimes.armnn import names
from workloads.ops import Kind

#: In decibels: below this, a tensor has little to do with its replay.
_UNRELATED = 4


@dataclass(frozen=True)
class _Fault:
    ref: TensorRef
    judgement: Judgement
    row: LayerReport
    #: Whether an earlier fault reaches its inputs.
    is_downstream: bool


class Ledger:
    def __init__(self) -> None:
        self.rows: list[LayerReport] = []
        self.warnings: list[str] = []
        #: The inputs that are not the same on both sides.
        self.differing_inputs: list[LayerReport] = []
        self.spread = Spread()
        self._faults: list[_Fault] = []
        self._tainted: set[Slot] = set()

    def enter(self, layer: Layer) -> None:
        """Pass on what the layer inherits, whether it was dumped or not."""
        sources = [slot for slot in layer.inputs if slot]
        if any(slot in self._tainted for slot in sources):
            self._tainted.update(layer.outputs)
        self.spread.enter(sources, layer.outputs)

    def end_inference(self) -> None:
        self._tainted = {slot for slot in self._tainted if slot.layer.operator.stateful}
        self.spread.end_inference()

    def is_tainted(self, slot: Slot) -> bool:
        return slot in self._tainted

    def add(
        self, row: LayerReport, ref: TensorRef, own: Judgement | None, total: Metrics | None
    ) -> None:
        self.rows.append(row)
        if own and own.is_fault:
            if ref.slot.layer.operator is INPUT and not ref.is_copy:
                self.differing_inputs.append(row)
            else:
                self._faults.append(_Fault(ref, own, row, self.is_tainted(ref.slot)))
            self._tainted.add(ref.slot)
        if total and not ref.is_copy:
            self.spread.add(row, ref.slot, total)

    def conclude(self) -> tuple[Verdict, Culprit | None]:
        if self.differing_inputs:
            return Verdict.INPUTS_DIFFER, None
        if not self._faults:
            self.warnings += self.spread.remarks()
            is_same = all(row.status in (Status.IDENTICAL, Status.MISSING) for row in self.rows)
            return Verdict.IDENTICAL if is_same else Verdict.ROUNDING, None
        fault = self._chosen()
        culprit = explain(fault.ref, fault.judgement, fault.row)
        if fault is not self._faults[0]:
            self.warnings.append(f"Before that, {self._faults[0].row.name} is wrong too.")
        values = read_actual(fault.ref) if fault.judgement.metrics else None
        # No weights give a tensor that holds one value all over.
        if culprit.cause is None and values is not None and values.min() < values.max():
            self._require_same_weights(fault.ref.walk.capture)
        return Verdict.NON_FINITE if fault.judgement.is_non_finite else Verdict.DIFFERENT, culprit

    def ref_of_fault(self) -> TensorRef:
        return self._chosen().ref

    def _chosen(self) -> _Fault:
        """The first NaN or Inf, unless a correct layer made it of what an earlier fault gave it."""
        non_finite = [fault for fault in self._faults if fault.judgement.is_non_finite]
        for fault in non_finite:
            if not fault.is_downstream or fault.judgement.status is Status.DIFFERENT:
                return fault
        for fault in non_finite[:1]:
            self.warnings.append(f"Further on, {fault.row.name} makes NaN or Inf of its input.")
        return self._faults[0]

    def _require_same_weights(self, capture: Capture) -> None:
        """A model of the same shape with other weights is wrong everywhere, not in one place."""
        faults = {f.row: f for f in self._faults if f.ref.walk.capture is capture}
        rows = [row for row in self.rows if row.layer and row.metrics and not row.inference]
        constants = [row for row in rows if _is_weights(row)]
        changed = [row for row in constants if row in faults]
        if len(changed) > 1 and 2 * len(changed) > len(constants):
            raise capture.refusal(f"{len(changed)} of its {len(constants)} constants differ")
        weighted = [row for row in rows if _is_weighted(row)]
        if len(weighted) > 2 and all(row in faults for row in weighted):
            likeness = median(row.metrics.sqnr for row in weighted if row.metrics)
            if likeness < _UNRELATED:
                raise capture.refusal(
                    f"all {len(weighted)} weighted layers are far off, as other weights make them"
                )


def _is_weights(row: LayerReport) -> bool:
    return bool(row.layer and row.layer.operator is CONSTANT and not names.is_helper(row.name))


def _is_weighted(row: LayerReport) -> bool:
    layer = row.layer
    if layer is None or layer.operator.kind is not Kind.SUM:
        return False
    return any(slot and slot.layer.operator is CONSTANT for slot in layer.inputs)


def blank_row(reading: Reading) -> LayerReport:
    """A row for the visit's tensor that says nothing yet of its errors."""
    ref = reading.ref
    slot, record, operation = ref.slot, ref.record, ref.walk.operations.get(ref.slot)
    name = record.name if ref.is_copy and record else slot.layer.name
    layer = None if ref.is_copy else operation.layer if operation else slot.layer
    sources = [source for source in layer.inputs if source] if layer else [slot]
    return LayerReport(
        name=name,
        slot=0 if ref.is_copy else slot.index,
        inference=ref.walk.inference,
        status=Status.MISSING,
        shape=slot.info.shape,
        info=slot.info,
        note=reading.note,
        dumped_as=record.name if record and record.name != name else None,
        inputs=tuple((source.layer.name, source.index) for source in sources),
        layer=layer,
        tensor=slot,
    )
