"""Judging each inference of one dump, by a walk or by a routine, and making the rows."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from functools import partial
from itertools import groupby
from operator import attrgetter, itemgetter

from armdebug.compare.align.run import DumpedRun
from armdebug.compare.ledger import Ledger
from armdebug.compare.omissions import note_omissions
from armdebug.compare.preprocessing.watch import InputWatch
from armdebug.compare.report import LayerReport
from armdebug.compare.rows import grade, judge_row, output_of, row_of
from armdebug.compare.sources import Progress, weight
from armdebug.compare.walk.batch import Figures
from armdebug.compare.walk.drift import Drift
from armdebug.compare.walk.inference import Reading, TensorRef, Walk
from armdebug.compare.walk.routine import Recorder, Routine
from armdebug.compare.walk.span import read_actual, read_expected
from armdebug.compare.watches import Extremes
from armdebug.graph.network import INPUT, Layer, Network

_fields_of = attrgetter(*(field.name for field in fields(LayerReport)))


class Judging:
    """Adds a row to `ledger` for each tensor. `globs` are those of `--layers`."""

    def __init__(self, ledger: Ledger, inputs: InputWatch, globs: Sequence[str]):
        self._ledger, self._inputs, self._globs = ledger, inputs, globs
        self._extremes = Extremes()

    def judge(self, run: DumpedRun, networks: Sequence[Network], progress: Progress) -> None:
        """`networks` has the network of each of the run's inferences."""
        items = [(number, layer) for number, x in enumerate(networks) for layer in x.layers]
        walk, drift, routine = None, None, None
        for inference, group in groupby(progress(items, weight), key=itemgetter(0)):
            if networks[inference] is not run.index.network:
                run, routine = run.refitted(networks[inference]), None
            self._ledger.begin(networks[inference])
            if routine and (judged := routine.judge(inference, networks)):
                self._add_routine(routine, *judged)
            else:
                if walk and walk.run is not run:
                    walk.reuse.clear()
                walk = Walk(run, inference, walk)
                drift = Drift(walk, drift)
                recorded = self._add_walk(walk, drift, map(itemgetter(1), group))
                routine = routine or recorded
            self._ledger.end_inference()
        if walk:
            walk.reuse.clear()
        self._ledger.findings += self._inputs.findings + self._extremes.findings

    def _add_walk(self, walk: Walk, drift: Drift, layers: Iterable[Layer]) -> Routine | None:
        """Go through one inference. Gives its routine, if that can serve later ones."""
        recorder = Recorder(walk)
        for layer in layers:
            readings = walk.visit(layer)
            rows = list(map(row_of, readings))
            owns = [
                self._inputs.review(reading, judge_row(row, reading, self._globs))
                for row, reading in zip(rows, readings, strict=True)
            ]
            totals = drift.follow(readings, owns)
            self._ledger.enter(layer)
            for reading, row, own, total in zip(readings, rows, owns, totals, strict=True):
                ref, output = reading.ref, None
                if reading.dumped and total and ref.slot in drift.outputs and not ref.is_copy:
                    output = drift.outputs[ref.slot], reading.dumped.values
                figures = Figures(own, total, output)
                if reading.is_listed:
                    self._add_row(ref, row, figures, has_values=bool(reading.dumped))
                if not self._ledger.is_after_fault(ref.slot):  # a fault's values forecast nothing
                    self._extremes.watch(reading)
                recorder.note(reading, row if reading.is_listed else None, figures)
        note_omissions(walk)
        walk.release()
        return recorder.routine()

    def _add_routine(self, routine: Routine, walk: Walk, results: list[Figures]) -> None:
        for stop, figures in zip(routine.stops, results, strict=True):
            if stop.row is None:
                continue
            ref = TensorRef(walk, stop.slot, walk.alignment.records.get(stop.slot))
            if stop.operation and not stop.slot.index:
                for layer in stop.operation.layers:
                    self._ledger.enter(layer)
            elif stop.slot.layer.operator is INPUT and ref.record:
                self._inputs.review(Reading(ref, walk.read(ref.slot, ref.record)), figures.own)
            row = LayerReport(*_fields_of(stop.row))
            row.inference = walk.inference
            self._add_row(ref, row, figures, has_values=ref.record is not None)

    def _add_row(
        self, ref: TensorRef, row: LayerReport, figures: Figures, has_values: bool
    ) -> None:
        own, total, output = figures
        is_off = own and total and (total.max_abs_error > own.tolerance or total.nan_mismatches)
        inherits = bool(is_off or row.has_nan) and self._ledger.is_after_fault(ref.slot)
        grade(row, own, total, inherits)
        row.own_error = own.error if own else None
        if has_values and (row.metrics or ref.slot in ref.walk.operations):
            row.read_actual = partial(read_actual, ref)
            row.read_expected = partial(read_expected, ref)
        self._ledger.add(row, ref, own)
        if output:
            self._ledger.outputs.append(output_of(row, *output))
