"""What `check` and `diff` keep as they walk a model: rows, faults, and what is worth a remark."""

from dataclasses import dataclass
from statistics import median

from armdebug.compare import names
from armdebug.compare.capture import Capture
from armdebug.compare.explanation import explain
from armdebug.compare.judgement import Finding, peak
from armdebug.compare.precision import FLOAT16_MAX, is_finite
from armdebug.compare.report import Culprit, LayerReport, Metrics, Status, Verdict
from armdebug.compare.walk import Place, Visit, Walk
from armdebug.compare.where import locate_non_finite, spelled
from armdebug.compare.wording import listed
from armdebug.graph.network import CONSTANT, INPUT, Layer, Slot
from workloads.ops import Kind
from workloads.tensor import DataType

#: A layer amplifies if its error is this many times its inputs', and large enough to matter.
_GAIN, _STEPS, _SHARE = 8, 8, 0.01
#: In decibels: below this, a tensor has little to do with its replay.
_UNRELATED = 6


@dataclass(frozen=True)
class _Fault:
    place: Place
    finding: Finding
    row: LayerReport
    #: Whether an earlier fault reaches its inputs.
    is_downstream: bool


@dataclass(frozen=True)
class _Error:
    """The total error that a tensor passes on, and the layer where most of it began."""

    origin: str
    metrics: Metrics


class Ledger:
    def __init__(self) -> None:
        self.rows: list[LayerReport] = []
        self.warnings: list[str] = []
        #: The inputs that are not the same on both sides.
        self.differing_inputs: list[LayerReport] = []
        self._amplification: tuple[float, str] = (0, "")
        self._faults: list[_Fault] = []
        self._tainted: set[Slot] = set()
        self._errors: dict[Slot, _Error] = {}
        self._overflows: dict[str, float] = {}
        self._has_non_finite = False

    def enter(self, layer: Layer) -> None:
        """Pass on what the layer inherits, whether it was dumped or not."""
        sources = [slot for slot in layer.inputs if slot]
        if any(slot in self._tainted for slot in sources):
            self._tainted.update(layer.outputs)
        if errors := [self._errors[slot] for slot in sources if slot in self._errors]:
            worst = max(errors, key=lambda error: error.metrics.relative_error)
            self._errors |= dict.fromkeys(layer.outputs, worst)

    def end_inference(self) -> None:
        self._tainted = {slot for slot in self._tainted if slot.layer.operator.stateful}
        self._errors.clear()

    def is_tainted(self, slot: Slot) -> bool:
        return slot in self._tainted

    def inherits_error(self, slot: Slot) -> bool:
        return slot in self._errors

    def add(
        self, row: LayerReport, place: Place, own: Finding | None, total: Metrics | None
    ) -> None:
        self.rows.append(row)
        if own and own.is_fault:
            if place.slot.layer.operator is INPUT and not place.is_copy:
                self.differing_inputs.append(row)
            else:
                self._faults.append(_Fault(place, own, row, self.is_tainted(place.slot)))
            self._tainted.add(place.slot)
        if total and not place.is_copy:
            self._follow_rounding(row, place.slot, total)

    def watch(self, visit: Visit) -> None:
        """Note the first NaN or Inf that comes from outside, and what float16 could not hold."""
        slot, walk = visit.place.slot, visit.place.walk
        known = visit.dumped or walk.values.get(slot)
        if known is None or slot.info.dtype is not DataType.FLOAT32 or visit.place.is_copy:
            return
        if not walk.capture.is_float16 and (size := peak(known.values)) > FLOAT16_MAX:
            self._overflows[slot.layer.name] = max(size, self._overflows.get(slot.layer.name, 0))
        if (
            slot.layer.operator is INPUT
            and not self._has_non_finite
            and not is_finite(known.values)
        ):
            self._has_non_finite = True
            where, _ = locate_non_finite(known.values, walk.inference)
            self.warnings.append(f"Input {slot.layer.name} already holds NaN or Inf. {where}")

    def conclude(self) -> tuple[Verdict, Culprit | None]:
        if self._overflows:
            sizes = [f"{name} ({spelled(size)})" for name, size in self._overflows.items()]
            self.warnings.append(f"In float16 these layers would overflow: {listed(sizes, 200)}.")
        if self.differing_inputs:
            return Verdict.INPUTS_DIFFER, None
        if not self._faults:
            self.warnings += filter(None, [self._amplification[1]])
            is_same = all(row.status in (Status.IDENTICAL, Status.MISSING) for row in self.rows)
            return Verdict.IDENTICAL if is_same else Verdict.ROUNDING, None
        fault = self._chosen()
        culprit = explain(fault.place, fault.finding, fault.row)
        if culprit.cause is None:
            self._require_same_weights(fault.place.walk.capture)
        return Verdict.NON_FINITE if fault.finding.is_non_finite else Verdict.DIFFERENT, culprit

    def side_of_fault(self) -> Capture:
        return self._chosen().place.walk.capture

    def _chosen(self) -> _Fault:
        """The first NaN or Inf, unless a correct layer made it of what an earlier fault gave it."""
        non_finite = [fault for fault in self._faults if fault.finding.is_non_finite]
        for fault in non_finite:
            if not fault.is_downstream or fault.finding.status is Status.DIFFERENT:
                return fault
        for fault in non_finite[:1]:
            self.warnings.append(f"Further on, {fault.row.name} makes NaN or Inf of its input.")
        return self._faults[0]

    def _follow_rounding(self, row: LayerReport, slot: Slot, total: Metrics) -> None:
        inherited = self._errors.pop(slot, None)
        if not total.max_abs_error:
            return
        is_new = inherited is None or (row.own_error or 0) * 2 > total.max_abs_error
        origin = row.name if is_new or inherited is None else inherited.origin
        self._errors[slot] = _Error(origin, total)
        if inherited is None or is_new:
            return
        before = inherited.metrics
        if total.steps and before.steps:
            gain, is_large = total.steps / before.steps, total.steps >= _STEPS
            sizes = f"{before.steps:g} to {total.steps:g} steps"
        else:
            gain = total.relative_error / before.relative_error
            is_large = total.relative_error >= _SHARE
            sizes = f"{before.relative_error:.2%} to {total.relative_error:.2%} of the range"
        if is_large and gain >= max(_GAIN, self._amplification[0]):
            sentence = f"Rounding in {origin} is amplified by {row.name}, from {sizes}."
            self._amplification = gain, sentence

    def _require_same_weights(self, capture: Capture) -> None:
        """A model of the same shape with other weights is wrong everywhere, not in one place."""
        faults = {f.row: f for f in self._faults if f.place.walk.capture is capture}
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
                    f"none of its {len(weighted)} weighted layers fits the weights"
                )


def _is_weights(row: LayerReport) -> bool:
    return bool(row.layer and row.layer.operator is CONSTANT and not names.is_helper(row.name))


def _is_weighted(row: LayerReport) -> bool:
    layer = row.layer
    if layer is None or layer.operator.kind is not Kind.SUM:
        return False
    return any(slot and slot.layer.operator is CONSTANT for slot in layer.inputs)


def blank_row(visit: Visit) -> LayerReport:
    """A row for the visit's tensor that says nothing yet of its errors."""
    place = visit.place
    slot, record, step = place.slot, place.record, place.walk.steps.get(place.slot)
    name = record.name if place.is_copy and record else slot.layer.name
    layer = None if place.is_copy else step.layer if step else slot.layer
    sources = [source for source in layer.inputs if source] if layer else [slot]
    return LayerReport(
        name=name,
        slot=0 if place.is_copy else slot.index,
        inference=place.walk.inference,
        status=Status.MISSING,
        shape=slot.info.shape,
        info=slot.info,
        note=visit.note,
        dumped_as=record.name if record and record.name != name else None,
        inputs=tuple((source.layer.name, source.index) for source in sources),
        layer=layer,
        tensor=slot,
    )


def close_walk(walk: Walk) -> None:
    """Say what this inference lacks for no good reason, and what it holds for none."""
    capture, path = walk.capture, walk.capture.dump.path
    during = f" in inference {walk.inference}" * (capture.inferences > 1)
    inputs = [slot.layer.name for slot in walk.unexplained if slot.layer.operator is INPUT]
    others = [slot.layer.name for slot in walk.unexplained if slot.layer.operator is not INPUT]
    if inputs:
        capture.problems.append(
            f"{path} lacks the input {listed(inputs)}{during}: give it with -d."
        )
    if others:
        capture.problems.append(f"{path} has a gap: it lacks {listed(others)}{during}.")
    strays = [r.name for r in walk.alignment.strays if not names.is_constant(r.name)]
    if unknown := [name for name in strays if names.PARSER.fullmatch(name)]:
        capture.problems.append(
            f"{path} holds {listed(unknown)}, which the model has no place for."
        )
    if others := [name for name in strays if name not in unknown]:
        capture.warnings.append(f"Not in the model, and so not compared: {listed(others)}.")
    walk.values.clear()
