"""`diff` with a model: both dumps are walked side by side, and replayed where they differ."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from armdebug.compare.align.absences import is_armnn_folder
from armdebug.compare.align.capture import Capture
from armdebug.compare.align.directory import Directory
from armdebug.compare.check import weight
from armdebug.compare.ledger import Ledger, blank_row
from armdebug.compare.pairs import (
    BEYOND_DIGITS,
    Difference,
    beyond_rounding,
    difference,
    paired_inferences,
    tolerance_of,
)
from armdebug.compare.remarks import close_capture, close_walk
from armdebug.compare.replay.judgement import Judgement, nominal
from armdebug.compare.replay.precision import step_of
from armdebug.compare.report import LayerReport, Report, Status, Verdict
from armdebug.compare.sources import Progress
from armdebug.compare.walk.inference import Reading, TensorRef, Walk
from armdebug.compare.walk.span import Span, is_replayed, read_actual
from armdebug.compare.wording import compose, listed
from armdebug.dumps.dump import Dump
from armdebug.graph.network import INPUT, Layer, Network, Slot


def diff_by_model(
    network: Network, a: Dump, b: Dump, globs: Sequence[str], progress: Progress
) -> Report:
    directory, ledger = Directory(network), Ledger()
    captures = [Capture(directory, dump, globs=globs) for dump in (a, b)]
    inferences, problems = paired_inferences(a, b)
    walks: list[Walk | None] = [None, None]
    for number, layer in progress(list(product(range(len(inferences)), network.layers)), weight):
        if layer is network.layers[0]:
            sides = zip(captures, inferences[number], walks, strict=True)
            walks = [None if n is None else Walk(capture, n, last) for capture, n, last in sides]
            _share_inputs([walk for walk in walks if walk])
        ledger.enter(layer)
        for readings in _paired_readings(layer, walks):
            _add_row(ledger, readings, number)
        if layer is network.layers[-1]:
            for walk in filter(None, walks):
                walk.unexplained = [
                    slot for slot in walk.unexplained if not _was_dropped(walk, slot)
                ]
                close_walk(walk)
            ledger.end_inference()
    verdict, culprit = ledger.conclude()
    for capture in sorted(captures, key=lambda capture: len(capture.dump)):
        close_capture(capture, ledger.rows)
    first = next((row.name for row in ledger.rows if row.status is Status.ROUNDING), "")
    detail = f", from {listed([first])} on"
    if verdict is Verdict.INPUTS_DIFFER:
        detail = f", in {listed([row.name for row in ledger.differing_inputs])}"
    elif culprit and _rests_on_unseen_inputs(ledger.ref_of_fault()):
        culprit, detail = replace(culprit, certain=False, cause=None), culprit.name
    elif culprit:
        detail = f" in {ledger.place_of_fault().walk.capture.dump.path}"
    problems = [problem for capture in captures for problem in capture.problems] + problems
    warnings = [warning for capture in captures for warning in capture.warnings] + ledger.warnings
    sources, outcome = (str(a.path), str(b.path)), (verdict, culprit)
    return compose("diff", sources, ledger.rows, outcome, problems, warnings, network, detail)


def _share_inputs(walks: list[Walk]) -> None:
    """A dump that lacks an input is taken to have had the other's."""
    for walk, other in zip(walks, walks[::-1], strict=True):
        for slot in walk.capture.directory.network.inputs.values():
            if slot not in walk.alignment.records and (lent := other.recall(slot)):
                walk.supplied[slot] = lent
                is_excused = _was_dropped(walk, slot) or walk.capture.absences.excuse(slot)
                walk.unexplained += [slot] * (not is_excused)
                walk.capture.warnings.append(
                    f"{walk.capture.dump.path} lacks the input {slot.layer.name}, and is taken "
                    "to have had the same one as the other run."
                )


def _was_dropped(walk: Walk, slot: Slot) -> bool:
    """Whether this is an input that a dump of its form cannot hold."""
    dump = walk.capture.dump
    cannot = dump.outputs_only or (is_armnn_folder(dump) and "/" in slot.layer.name)
    return cannot and slot.layer.operator is INPUT


def _rests_on_unseen_inputs(ref: TensorRef) -> bool:
    """Whether the runs may simply have been given other inputs."""
    if not is_replayed(ref):
        return bool(ref.slot.layer.operator.family) and not ref.is_copy
    return any(slot in ref.walk.supplied for slot in Span(ref).known)


def _paired_readings(layer: Layer, walks: list[Walk | None]) -> Iterator[list[Reading]]:
    """For each tensor, the visits of the sides that have something to say of it."""
    paired: dict[object, list[Reading]] = {}
    for walk in filter(None, walks):
        for reading in walk.visit(layer):
            ref = reading.ref
            name = ref.record.name if ref.is_copy and ref.record else None
            paired.setdefault((ref.slot, name), []).append(reading)
    for readings in paired.values():
        if any(reading.is_listed for reading in readings):
            yield readings


def _add_row(ledger: Ledger, readings: list[Reading], inference: int) -> None:
    held = [reading for reading in readings if reading.dumped]
    row = blank_row(held[-1] if held else readings[-1])
    row.inference = inference
    if len(held) != 2 or held[0].ref.walk is held[1].ref.walk:
        _add_one_sided(ledger, row, readings)
        return
    a, b = held
    assert a.ref.record and b.ref.record and a.dumped and b.dumped
    slot = a.ref.slot
    found = difference((a.ref.record, b.ref.record), a.dumped, b.dumped, step_of(slot.info))
    row.metrics, row.total_error = found.metrics, found.metrics.max_abs_error
    row.read_expected, row.read_actual = (partial(read_actual, reading.ref) for reading in held)
    blamed, own = b, None
    if found.metrics.mismatches:
        blamed, own = _own_error(ledger, row, held, found)
    else:
        row.status = Status.IDENTICAL if found.is_none else Status.ROUNDING
        row.own_error, row.tolerance = 0.0, nominal(slot.info, a.dumped.values)
        row.note = BEYOND_DIGITS * found.is_hidden
        ledger.warnings += [
            "Some tensors print alike, but their checksums differ."
        ] * found.is_hidden
    ledger.add(row, blamed.ref, own, found.metrics)


def _add_one_sided(ledger: Ledger, row: LayerReport, readings: list[Reading]) -> None:
    """A fault can lie in a tensor that only one side holds."""
    holders = [reading.ref.walk.capture.dump.path for reading in readings if reading.dumped]
    excuse = next((reading.note for reading in readings if not reading.dumped), "")
    row.note = ": ".join([f"only in {path}" for path in holders] + [excuse] * bool(excuse))
    for reading in readings:
        if (own := reading.judge()) and own.is_fault:
            row.status, row.metrics = Status.DIFFERENT, own.metrics
            row.own_error, row.tolerance = own.error, own.tolerance
            ledger.add(row, reading.ref, own, None)
            return
    ledger.add(row, readings[0].ref, None, None)


def _own_error(
    ledger: Ledger, row: LayerReport, readings: list[Reading], found: Difference
) -> tuple[Reading, Judgement | None]:
    """Fill in the row for a tensor that differs, from the side that is further from its replay."""
    slot, total = readings[0].ref.slot, found.metrics
    if slot.layer.operator is INPUT and not readings[0].ref.is_copy:
        row.status = Status.DIFFERENT
        return readings[1], Judgement(Status.DIFFERENT, total, total.max_abs_error, 0.0)
    judged = [(reading, own) for reading in readings[::-1] if (own := reading.judge())]
    if not judged:
        return readings[1], _unreplayed(ledger, row, readings, found)
    reading, own = max(
        judged, key=lambda item: (item[1].is_non_finite, item[1].is_fault, item[1].error)
    )
    row.own_error, row.tolerance = own.error, own.tolerance
    if len(judged) == 2 and _is_shared([judgement for _, judgement in judged], found):
        ledger.warnings.append(f"Both runs depart from the model alike in {row.name}: try check.")
        own = replace(own, status=Status.ROUNDING, is_non_finite=False)
    allowance = sum(judgement.tolerance for _, judgement in judged)
    is_inherited = total.max_abs_error > allowance or total.nan_mismatches or total.inf_mismatches
    row.status = Status.INHERITED if is_inherited or ledger.is_tainted(slot) else Status.ROUNDING
    if own.is_fault:
        row.status = Status.DIFFERENT
    return reading, own


def _is_shared(judgements: list[Judgement], found: Difference) -> bool:
    """A fault that both sides have is no difference between them."""
    total = found.metrics
    if total.nan_mismatches or total.inf_mismatches:
        return False
    errors = [f.error for f in judgements if f.status is Status.DIFFERENT]
    if not errors:
        return all(judgement.is_non_finite for judgement in judgements)
    return len(errors) == 2 and 2 * total.max_abs_error < min(errors)


def _unreplayed(
    ledger: Ledger, row: LayerReport, readings: list[Reading], found: Difference
) -> Judgement | None:
    """With no replay, a difference is the layer's own only if its inputs had none."""
    slot, (a, b) = readings[0].ref.slot, (reading.dumped for reading in readings)
    assert a and b
    ratios = beyond_rounding(a.values, b.values, step_of(slot.info))
    row.tolerance = tolerance_of(found.metrics.max_abs_error, ratios)
    if ratios.max() <= 1:
        row.status = Status.ROUNDING
    elif ledger.spread.reaches(slot):
        row.status = Status.INHERITED
        problem = f"{row.name} differs, and cannot be replayed to tell whether that is inherited."
        readings[0].ref.walk.capture.problems += [problem] * (not ledger.is_tainted(slot))
    else:
        row.status = Status.DIFFERENT
        return Judgement(
            Status.DIFFERENT, found.metrics, found.metrics.max_abs_error, row.tolerance
        )
    return None
