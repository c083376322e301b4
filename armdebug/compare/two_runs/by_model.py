"""`diff` with a model: both dumps are walked side by side, and replayed where they differ."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from armdebug.compare.align.absences import lost_in_folder
from armdebug.compare.align.run import DumpedRun
from armdebug.compare.findings import Advice, InputAssumed, OnlyIn, OtherShapes, Remark, SharedFault
from armdebug.compare.inferences import Fitter, layer_keys
from armdebug.compare.ledger import Ledger
from armdebug.compare.omissions import note_omissions
from armdebug.compare.replay.judgement import Judgement, nominal
from armdebug.compare.replay.precision import step_of
from armdebug.compare.report import Comparison, LayerReport, Metrics, Status
from armdebug.compare.rows import grade, judge_row, output_of, row_of
from armdebug.compare.sources import Progress, weight
from armdebug.compare.two_runs.difference import (
    beyond_rounding,
    difference,
    judge_alike,
    paired_inferences,
    tolerance_of,
)
from armdebug.compare.walk.inference import Reading, TensorRef, Walk
from armdebug.compare.walk.span import Span, is_replayed, read_actual
from armdebug.dumps.dump import Dump
from armdebug.graph.evaluation import is_random
from armdebug.graph.index import NetworkIndex
from armdebug.graph.network import INPUT, Layer, Network, Slot


def diff_by_model(
    network: Network, a: Dump, b: Dump, globs: Sequence[str], progress: Progress
) -> Comparison:
    fitters = [Fitter(dump) for dump in (a, b)]
    firsts = [fitter.fit(network, 0) for fitter in fitters]
    runs = [
        DumpedRun(NetworkIndex(first), x, globs=globs)
        for first, x in zip(firsts, (a, b), strict=True)
    ]
    networks = [
        fitter.fit_each(first, run.inferences)
        for fitter, first, run in zip(fitters, firsts, runs, strict=True)
    ]
    ledger = Ledger(firsts[1])
    inferences, ledger.findings = paired_inferences(a, b)
    sides = _Sides(ledger, globs)
    pairs = [
        _paired_layers(
            [None if n is None else each[n] for each, n in zip(networks, both, strict=True)]
        )
        for both in inferences
    ]
    items = [(number, pair) for number, each in enumerate(pairs) for pair in each]
    walks: list[Walk | None] = [None, None]
    for number, layers in progress(items, lambda item: weight((item[0], item[1][0] or item[1][1]))):
        if layers is pairs[number][0]:
            for side, inference in enumerate(inferences[number]):
                if inference is None:
                    walks[side] = None
                else:
                    runs[side] = runs[side].refitted(networks[side][inference])
                    ledger.begin(networks[side][inference])
                    walks[side] = Walk(runs[side], inference, walks[side])
            _share_inputs([walk for walk in walks if walk])
        for layer in dict.fromkeys(filter(None, layers)):
            ledger.enter(layer)
        for readings in _paired_readings(layers, walks):
            sides.add_row(readings, number)
        if layers is pairs[number][-1]:
            for walk in filter(None, walks):
                walk.unexplained = [s for s in walk.unexplained if not _was_dropped(walk, s)]
                note_omissions(walk)
            ledger.end_inference()
    found = ledger.conclude("diff", (str(a.path), str(b.path)), runs)
    if found.culprit and _rests_on_unseen_inputs(sides.blamed[found.culprit.row]):
        suspect = replace(
            found.culprit, certain=False, diagnosis=None, remedy=Advice.CHECK_EACH_DUMP
        )
        return replace(found, culprit=suspect, faults=[suspect])
    return found


def _paired_layers(networks: Sequence[Network | None]) -> list[list[Layer | None]]:
    """Each side's layers in their order, side by side. Other shapes may take other layers."""
    a, b = ({key: x for x, key in layer_keys(n).items()} if n else {} for n in networks)
    pairs: list[list[Layer | None]] = []
    waiting = deque(a)
    for key, layer in b.items():
        while key in a and waiting[0] != key:
            pairs.append([a.pop(waiting.popleft()), None])
        pairs.append([a.pop(waiting.popleft()) if key in a else None, layer])
    return pairs + [[layer, None] for layer in a.values()]


def _share_inputs(walks: list[Walk]) -> None:
    """A dump that lacks an input is taken to have had the other's."""
    for walk, other in zip(walks, walks[::-1], strict=True):
        inputs = (x.run.index.network.inputs.values() for x in (walk, other))
        for slot, twin in zip(*inputs, strict=True):
            is_lacking = slot not in walk.alignment.records and slot.info == twin.info
            if is_lacking and (lent := other.recall(twin)):
                walk.supplied[slot] = lent
                walk.run.findings.append(InputAssumed(walk.run.dump.path, slot.layer.name))
                if not (_was_dropped(walk, slot) or walk.run.absences.excuse(slot)):
                    walk.unexplained.append(slot)


def _was_dropped(walk: Walk, slot: Slot) -> bool:
    """Whether this is an input that a dump of its form cannot hold."""
    dump = walk.run.dump
    cannot = dump.outputs_only or lost_in_folder(dump, slot.layer.name, is_shared=False) is not None
    return cannot and slot.layer.operator is INPUT


def _rests_on_unseen_inputs(ref: TensorRef) -> bool:
    """Whether the runs may simply have been given other inputs."""
    if not is_replayed(ref):
        return bool(ref.slot.layer.operator.family) and not ref.is_copy
    return any(slot in ref.walk.supplied for slot in Span(ref).known)


def _paired_readings(
    layers: list[Layer | None], walks: list[Walk | None]
) -> Iterator[list[Reading]]:
    """For each tensor, the readings of the sides that have something to say of it."""
    paired: dict[object, list[Reading]] = {}
    for walk, layer in zip(walks, layers, strict=True):
        for reading in walk.visit(layer) if walk and layer else ():
            ref = reading.ref
            name = ref.record.name if ref.is_copy and ref.record else None
            paired.setdefault((ref.slot.index, name), []).append(reading)
    for readings in paired.values():
        if any(reading.is_listed for reading in readings):
            yield readings


class _Sides:
    """Makes one row of the two sides' readings of a tensor."""

    def __init__(self, ledger: Ledger, globs: Sequence[str]):
        self._ledger, self._globs = ledger, globs
        #: For each row that is wrong, the side on which it is.
        self.blamed: dict[LayerReport, TensorRef] = {}

    def add_row(self, readings: list[Reading], inference: int) -> None:
        held = [reading for reading in readings if reading.dumped]
        row = row_of(held[-1] if held else readings[-1])
        row.inference = inference
        if len(held) == 2 and held[0].ref.walk is not held[1].ref.walk:
            has_one_shape = held[0].ref.slot.info == held[1].ref.slot.info
            compare = self._compare if has_one_shape else self._compare_shapes
            ref, judgement = compare(row, held[0], held[1])
        else:
            ref, judgement = self._judge_alone(row, readings)
        if judgement and judgement.is_fault:
            self.blamed[row] = ref
        self._ledger.add(row, ref, judgement)

    def _judge_alone(
        self, row: LayerReport, readings: list[Reading]
    ) -> tuple[TensorRef, Judgement | None]:
        """A fault can lie in a tensor that only one side holds."""
        judged = [(reading.ref, judge_row(row, reading, self._globs)) for reading in readings]
        ref, own = next(((r, j) for r, j in judged if j and j.is_fault), (readings[0].ref, None))
        holders = (OnlyIn(r.ref.walk.run.dump.path) for r in readings if r.dumped)
        row.findings = (*holders, *dict.fromkeys(r.reason for r in readings if r.reason))
        row.own_error = own.error if own else None
        grade(row, own, None)
        return ref, own

    def _compare_shapes(
        self, row: LayerReport, a: Reading, b: Reading
    ) -> tuple[TensorRef, Judgement | None]:
        """Each side's shape follows from its own inputs, so each is judged from those."""
        row.findings += (OtherShapes((a.ref.slot.info.shape, b.ref.slot.info.shape)),)
        if b.ref.slot.layer.operator is INPUT:
            judged = [(b.ref, Judgement(Status.DIFFERENT, None, math.inf, 0.0))]
        else:
            judged = [(r.ref, own) for r in (b, a) if (own := judge_row(row, r, self._globs))]
        ref, own = max(judged, key=lambda x: (x[1].is_fault, x[1].error), default=(b.ref, None))
        row.own_error = own.error if own else None
        grade(row, own, None, inherits=True)
        return ref, own

    def _compare(
        self, row: LayerReport, a: Reading, b: Reading
    ) -> tuple[TensorRef, Judgement | None]:
        assert a.ref.record and b.ref.record and a.dumped and b.dumped
        slot, ledger, ref = a.ref.slot, self._ledger, b.ref
        total = difference(a.dumped, b.dumped, step_of(slot.info))
        judgement: Judgement | None
        inherits = False
        if not total.mismatches:
            tolerance = nominal(slot.info, a.dumped.values)
            judgement = judge_alike(row, (a.ref.record, b.ref.record), total, tolerance)
            row.own_error = 0.0
            if judgement.status is Status.ROUNDING:
                ledger.findings.append(Remark.BEYOND_DIGITS)
        elif slot.layer.operator is INPUT and not ref.is_copy:
            row.own_error, tolerance = total.max_abs_error, nominal(slot.info, a.dumped.values)
            judgement = Judgement(Status.DIFFERENT, total, total.max_abs_error, tolerance)
        elif judged := [(r.ref, own) for r in (b, a) if (own := judge_row(row, r, self._globs))]:
            ref, judgement = self._further_off(row, judged, total)
            is_broken = total.nan_mismatches or total.inf_mismatches
            is_far = total.max_abs_error > sum(own.tolerance for _, own in judged)
            inherits = bool(
                is_broken or is_far or ledger.is_after_fault(slot) or is_random(slot.layer)
            )
            if row.unjudged and not judgement.is_fault:  # one side is right, and the other in doubt
                judgement = None
        else:
            judgement = self._without_replay(row, a, b, total)
        grade(row, judgement, total, inherits)
        row.metrics = total
        row.read_expected, row.read_actual = (partial(read_actual, r.ref) for r in (a, b))
        if slot in a.ref.walk.run.index.network.outputs.values() and not ref.is_copy:
            ledger.outputs.append(output_of(row, a.dumped.values, b.dumped.values))
        return ref, judgement

    def _further_off(
        self, row: LayerReport, judged: list[tuple[TensorRef, Judgement]], total: Metrics
    ) -> tuple[TensorRef, Judgement]:
        """The side that is further from its replay. The two differ, so neither is identical."""
        ref, own = max(judged, key=lambda x: (x[1].is_non_finite, x[1].is_fault, x[1].error))
        row.own_error = own.error
        if len(judged) == 2 and _is_shared([judgement for _, judgement in judged], total):
            self._ledger.findings.append(SharedFault(row.name))
        elif own.is_fault:
            return ref, own
        return ref, replace(own, status=Status.ROUNDING, is_non_finite=False)

    def _without_replay(
        self, row: LayerReport, a: Reading, b: Reading, total: Metrics
    ) -> Judgement | None:
        """With no replay, a difference is the layer's own only if its inputs had none."""
        assert a.dumped and b.dumped
        slot = a.ref.slot
        if not row.unjudged:  # it was left out on purpose
            return None
        ratios = beyond_rounding(a.dumped.values, b.dumped.values, step_of(slot.info))
        error = total.max_abs_error
        if ratios.max() > 1 and self._ledger.growth.reaches(slot):
            return None
        row.findings = ()
        status = Status.DIFFERENT if ratios.max() > 1 else Status.ROUNDING
        return Judgement(status, total, error, tolerance_of(error, ratios))


def _is_shared(judgements: list[Judgement], total: Metrics) -> bool:
    """A fault that both sides have is no difference between them."""
    if total.nan_mismatches or total.inf_mismatches:
        return False
    errors = [x.error for x in judgements if x.status is Status.DIFFERENT]
    if not errors:
        return all(judgement.is_non_finite for judgement in judgements)
    return len(errors) == 2 and 2 * total.max_abs_error < min(errors)
