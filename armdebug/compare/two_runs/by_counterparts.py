"""`diff` of a float run and a quantized one, whose tensors are paired by their models' structure.

A layer's own error is its quantized result against what the float layer makes of the same quantized
inputs. Every layer has one, so the suspect is a layer whose own error stands out from the rest.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import median
from typing import NamedTuple

import numpy as np

from armdebug.compare.align.run import DumpedRun
from armdebug.compare.explain.patterns import locate
from armdebug.compare.findings import Advice, Finding, QuantizationNoise, Remark
from armdebug.compare.metrics import measure
from armdebug.compare.report import Comparison, Fault, LayerReport, Metrics, Status, Verdict
from armdebug.compare.rows import has_nan, output_of
from armdebug.compare.sources import Progress
from armdebug.compare.two_runs.difference import paired_inferences
from armdebug.compare.walk.inference import Walk
from armdebug.dumps.dump import Dump
from armdebug.graph.counterparts import Counterparts
from armdebug.graph.index import NetworkIndex
from armdebug.graph.network import INPUT, Layer, Slot
from armdebug.graph.ranges import real_range
from armdebug.graph.real import (
    RealLayer,
    Values,
    clamp_bounds,
    is_converter,
    reading_layers,
    rounded,
    variables,
    working_layers,
)
from armdebug.runtimes.executor import selected
from workloads.errors import require
from workloads.ops.window import DataLayout
from workloads.tensor import Array

#: A layer stands out if its own SQNR is this far below the median layer's, and below this anyway.
_BELOW_MEDIAN_DB, _POOR_DB = 12, 25


class _Own(NamedTuple):
    metrics: Metrics
    #: The float layer's result, kept only where the layer may stand out.
    expected: Array | None


def diff_by_counterparts(
    pairs: Counterparts,
    dumps: Sequence[Dump],
    float_side: int,
    globs: Sequence[str],
    progress: Progress,
) -> Comparison:
    """`dumps[float_side]` is of the float model."""
    networks = [pairs.quantized, pairs.quantized]
    networks[float_side] = pairs.floats
    runs = [
        DumpedRun(NetworkIndex(x), dump, globs=globs)
        for x, dump in zip(networks, dumps, strict=True)
    ]
    inferences, findings = paired_inferences(*dumps)
    tensors = _Tensors(pairs, float_side, globs)
    both = [
        (number, a, b)
        for number, (a, b) in enumerate(inferences)
        if a is not None and b is not None
    ]
    for number, *sides in progress(both, lambda _: 1):
        tensors.compare([Walk(run, side) for run, side in zip(runs, sides, strict=True)], number)
    rows = tensors.rows
    require(tensors.owns, f"{dumps[0].path} and {dumps[1].path} share no layer")
    findings += [finding for run in runs for finding in run.findings]
    suspect, noise = _grade(tensors.owns, float_side)
    inputs = [row for row in rows if row.status is Status.DIFFERENT and row not in tensors.owns]
    notes: list[Finding] = [Remark.REAL_VALUES] if inputs else [noise, Remark.REAL_VALUES]
    outputs = [row for row in rows if row.tensor in tensors.outputs]
    return Comparison(
        command="diff",
        verdict=Verdict.INPUTS_DIFFER if inputs else Verdict.DIFFERENT,
        sources=(str(dumps[0].path), str(dumps[1].path)),
        layers=rows,
        faults=[suspect] if suspect and not inputs else [],
        culprit=None if inputs else suspect,
        outputs=[output_of(row, *_both(row)) for row in outputs],
        differing_inputs=inputs,
        findings=[*findings, *notes],
        network=pairs.quantized,
    )


def _both(row: LayerReport) -> tuple[Array, Array]:
    assert row.read_expected and row.read_actual
    return row.read_expected(), row.read_actual()


class _Tensors:
    """Makes a row for each float tensor that both dumps hold, but for those before a ReLU."""

    def __init__(self, pairs: Counterparts, float_side: int, globs: Sequence[str]):
        self._pairs, self._float_side, self._globs = pairs, float_side, globs
        self.rows: list[LayerReport] = []
        self.owns: dict[LayerReport, _Own] = {}
        self._layers = {
            x: None if x.operator is INPUT else RealLayer(x) for x in working_layers(pairs.floats)
        }
        readers = reading_layers(working_layers(pairs.quantized))
        #: For a float tensor, the quantized ones that stand for it, in order.
        self._stand_ins: defaultdict[Slot, list[Slot]] = defaultdict(list)
        for slot, partner in pairs.partners.items():
            is_before_clamp = len(readers[slot]) == 1 and clamp_bounds(readers[slot][0])
            if not (slot.info.quantization and is_before_clamp):
                self._stand_ins[partner].append(slot)
        self.outputs = {
            slot for x in pairs.outputs.values() for slot in self._stand_ins[pairs.partners[x]]
        }

    def compare(self, walks: list[Walk], inference: int) -> None:
        floats, quantized = walks[self._float_side], walks[1 - self._float_side]
        #: What the quantized run had, under the float network's slots.
        values: Values = {}
        for layer, real_layer in self._layers.items():
            if real_layer and all(slot in values for slot in variables(layer)):
                real_layer.run(values)
            for partner in layer.outputs:
                if not (slot := self._held(quantized, partner)):
                    continue
                replayed, actual = values.get(partner), self._read(quantized, slot)
                values[partner] = actual[None]
                if floats.recall(partner) and selected(slot.layer.name, self._globs):
                    reads = [
                        partial(self._read, floats, partner),
                        partial(self._read, quantized, slot),
                    ]
                    row = self._row(partner, slot, inference, reads)
                    self._judge(row, layer, replayed, actual)

    def _held(self, walk: Walk, partner: Slot) -> Slot | None:
        """The first of its stand-ins that is rounded, or else any that the dump has."""
        slots = sorted(self._stand_ins[partner], key=lambda slot: not slot.info.quantization)
        return next((slot for slot in slots if walk.recall(slot)), None)

    def _read(self, walk: Walk, slot: Slot) -> Array:
        found = walk.recall(slot)
        assert found
        bounds = None if slot.info.quantization else self._pairs.implied_clamps.get(slot)
        return found.values.clip(*bounds) if bounds else found.values

    def _row(
        self, partner: Slot, slot: Slot, inference: int, reads: list[partial[Array]]
    ) -> LayerReport:
        named = slot.layer
        while is_converter(named) and named.inputs[0]:
            named = named.inputs[0].layer
        if named.operator is INPUT and self._float_side == 0:  # as A names it
            named = partner.layer
        source = named.inputs[0] if clamp_bounds(named) else None
        worker = source.layer if source and source.layer.node == named.node else named
        read_a, read_b = reads[::-1] if self._float_side else reads
        total = measure(reads[0](), actual := reads[1]())
        row = LayerReport(
            *(named.name, slot.index, inference, Status.ROUNDING, slot.info.shape, slot.info),
            metrics=total,
            total=total,
            operator=worker.operator.name,
            base=None if worker is named else worker.name,
            has_nan=has_nan(actual),
            layer=worker,
            tensor=slot,
            read_expected=read_a,
            read_actual=read_b,
        )
        self.rows.append(row)
        return row

    def _judge(self, row: LayerReport, layer: Layer, replayed: Array | None, actual: Array) -> None:
        """An input must be the float run's, as nearly as it can be stored."""
        assert row.info and row.total
        if layer.operator is INPUT:
            step = max(row.info.quantization.scales) if row.info.quantization else 0
            expected = _both(row)[self._float_side]
            errors = np.abs(rounded(expected[None], row.info)[0].astype(np.float64) - actual)
            if not np.all(errors <= 1.01 * step + 1e-5 * np.abs(expected)):
                row.status = Status.DIFFERENT
        elif replayed is not None:
            own = measure(replayed[0], actual)
            self.owns[row] = _Own(own, replayed[0] if own.sqnr < _POOR_DB else None)
        if not row.total.mismatches:
            row.status = Status.IDENTICAL


def _grade(
    owns: dict[LayerReport, _Own], float_side: int
) -> tuple[Fault | None, QuantizationNoise]:
    """Give each row its status, and name the layer that stands out most, if one does."""
    usual = median(
        [x.metrics.sqnr for x in owns.values() if x.metrics.sqnr < math.inf] or [math.inf]
    )
    least = min(usual - _BELOW_MEDIAN_DB, _POOR_DB)
    for row, (own, _) in owns.items():
        assert row.total
        row.own_error = own.max_abs_error
        if math.isfinite(own.sqnr - least):
            row.tolerance = own.max_abs_error * 10 ** ((own.sqnr - least) / 20)
        if own.sqnr < least:
            row.status = Status.DIFFERENT
        elif row.total.sqnr < own.sqnr - 3:
            row.status = Status.INHERITED
    row = min(owns, key=lambda row: owns[row].metrics.sqnr)
    (own, expected), name = owns[row], row.base or row.name
    noise = QuantizationNoise(name, own.sqnr, usual)
    if expected is None or row.status is not Status.DIFFERENT:
        return None, noise
    actual, step = _both(row)[1 - float_side], 0.0
    if row.info and row.info.quantization:
        step, span = (
            max(row.info.quantization.scales),
            (float(expected.min()), float(expected.max())),
        )
        low, high = real_range(row.info)
        noise = replace(noise, values=span, range=(low + step / 2, high - step / 2))
    wrong = ~(np.abs(actual - expected) <= min(step, own.max_abs_error) / 2)
    where = replace(locate(wrong, expected, actual, None, DataLayout.NHWC), is_certain=False)
    return Fault(
        *(name, row.slot, row.inference, None, where, (), row, where.index),
        certain=False,
        remedy=Advice.MEASURE_ACCURACY,
        inferences=(row.inference,),
    ), noise
