"""`check`: each layer of one dump against its replay from the inputs that the dump holds."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from armdebug.compare.align.run import DumpedRun
from armdebug.compare.findings import OtherModelFile
from armdebug.compare.inferences import Fitter
from armdebug.compare.ledger import Ledger
from armdebug.compare.omissions import note_omissions
from armdebug.compare.preprocessing.watch import InputWatch
from armdebug.compare.replay.judgement import Judgement
from armdebug.compare.report import Comparison, LayerReport, Metrics
from armdebug.compare.rows import grade, judge_row, output_of, row_of
from armdebug.compare.sources import (
    DumpSource,
    ModelSource,
    Progress,
    model_name,
    open_dump,
    open_model,
    quietly,
    require_named_model,
    weight,
)
from armdebug.compare.walk.drift import Drift
from armdebug.compare.walk.inference import Reading, Walk
from armdebug.compare.walk.span import read_actual, read_expected
from armdebug.compare.watches import Extremes
from armdebug.graph.index import NetworkIndex
from armdebug.graph.network import Network
from armdebug.run.inputs import Data, PerChannel, listed_data, paths_in, read_inputs
from armdebug.runtimes.target import Target
from workloads.tensor import Shape


@np.errstate(all="ignore")  # NaN and Inf are findings here, not accidents
def check(
    model: ModelSource | None,
    dump: DumpSource = None,
    inputs: Data | None = None,
    *,
    mean: PerChannel = None,
    std: PerChannel = None,
    shapes: Sequence[Shape] = (),
    subgraph: int | str | None = None,
    layers: Sequence[str] = (),
    progress: Progress = quietly,
    target: Target | None = None,
) -> Comparison:
    """As `armdebug.check`, but with findings as data alone."""
    opened = open_dump(dump, "records")
    given = [] if inputs is None else listed_data(inputs)
    if model is None:
        network = require_named_model(opened, shapes, subgraph)
    else:
        network = open_model(model, opened, shapes, subgraph, paths_in(given))
    data = read_inputs(network, given, mean=mean, std=std, batches=bool(shapes)) if given else None
    supplied = data or ()
    fitter = Fitter(opened, supplied)
    network = fitter.fit(network, 0)
    run = DumpedRun(NetworkIndex(network), opened, supplied, layers, target)
    ledger = Ledger(network)
    made_from = opened.provenance and opened.provenance.model_sha256
    if opened.provenance and network.model and made_from not in (None, network.model.sha256):
        ledger.findings.append(OtherModelFile(opened.path, str(opened.provenance.model_path)))
    _walk(run, fitter.fit_each(network, run.inferences), ledger, InputWatch(data), layers, progress)
    return ledger.conclude("check", (model_name(network), str(opened.path)), [run])


def _walk(
    run: DumpedRun,
    networks: Sequence[Network],
    ledger: Ledger,
    inputs: InputWatch,
    globs: Sequence[str],
    progress: Progress,
) -> None:
    extremes, walk, drift = Extremes(), None, None
    items = [(number, layer) for number, network in enumerate(networks) for layer in network.layers]
    for inference, layer in progress(items, weight):
        if walk is None or drift is None or walk.inference != inference:
            run = run.refitted(networks[inference])
            ledger.begin(networks[inference])
            walk = Walk(run, inference, walk)
            drift = Drift(walk, drift)
        readings = walk.visit(layer)
        rows = list(map(row_of, readings))
        judgements = [judge_row(*pair, globs) for pair in zip(rows, readings, strict=True)]
        judgements = list(map(inputs.review, readings, judgements))
        totals = drift.follow(readings, judgements)
        ledger.enter(layer)
        for reading, row, own, total in zip(readings, rows, judgements, totals, strict=True):
            if reading.is_listed:
                _add_row(ledger, reading, row, own, total)
            if not ledger.is_after_fault(reading.ref.slot):  # what a fault makes forecasts nothing
                extremes.watch(reading)
            expected = None if reading.ref.is_copy else drift.outputs.get(reading.ref.slot)
            if expected is not None and reading.dumped and total:
                ledger.outputs.append(output_of(row, expected, reading.dumped.values))
        if layer is networks[inference].layers[-1]:
            note_omissions(walk)
            ledger.end_inference()
    ledger.findings += inputs.findings + extremes.findings


def _add_row(
    ledger: Ledger, reading: Reading, row: LayerReport, own: Judgement | None, total: Metrics | None
) -> None:
    ref = reading.ref
    is_off = own and total and (total.max_abs_error > own.tolerance or total.nan_mismatches)
    grade(row, own, total, inherits=bool(is_off or row.has_nan) and ledger.is_after_fault(ref.slot))
    row.own_error = own.error if own else None
    if reading.dumped and (row.metrics or ref.slot in ref.walk.operations):
        row.read_actual, row.read_expected = partial(read_actual, ref), partial(read_expected, ref)
    ledger.add(row, ref, own)
