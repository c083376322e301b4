"""`check`: each layer of one dump against its replay from the inputs that the dump holds."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from os import PathLike

import numpy as np

from armdebug.compare.align.capture import Capture
from armdebug.compare.align.directory import Directory
from armdebug.compare.ledger import Ledger, blank_row
from armdebug.compare.remarks import Extremes, close_capture, close_walk
from armdebug.compare.replay.judgement import Judgement
from armdebug.compare.report import Metrics, Report, Status
from armdebug.compare.sources import (
    DumpSource,
    Progress,
    model_name,
    open_dump,
    open_model,
    quietly,
)
from armdebug.compare.walk.drift import Drift
from armdebug.compare.walk.inference import UNCHECKED, Reading, Walk
from armdebug.compare.walk.span import read_actual, read_expected
from armdebug.compare.wording import compose, listed
from armdebug.graph.network import Layer, Network
from armdebug.run.inputs import Data, PerChannel, listed_data, paths_in, read_inputs
from workloads.tensor import Shape


@np.errstate(all="ignore")  # NaN and Inf are findings here, not accidents
def check(
    model: Network | str | PathLike[str],
    dump: DumpSource = None,
    inputs: Data | None = None,
    *,
    mean: PerChannel = None,
    std: PerChannel = None,
    shapes: Sequence[Shape] = (),
    subgraph: int | None = None,
    layers: Sequence[str] = (),
    progress: Progress = quietly,
) -> Report:
    """Find the layer whose own error is more than rounding, and its cause.

    `inputs` supply what the dump lacks: files as for `-d`, or arrays as for `Runtime.run`.
    `mean` and `std` make real values of them, as `(value - mean) / std`.
    `layers` are the globs that limited a dump that has no manifest to say so.
    """
    opened = open_dump(dump, "records")
    given = [] if inputs is None else listed_data(inputs)
    network = open_model(model, opened, shapes, subgraph, paths_in(given))
    supplied = read_inputs(network, given, mean=mean, std=std) if given else ()
    capture, ledger = Capture(Directory(network), opened, supplied, layers), Ledger()
    _walk(capture, ledger, progress)
    outcome = ledger.conclude()
    close_capture(capture, ledger.rows)
    detail = ""
    if ledger.differing_inputs:
        detail = f" from those given, in {listed([row.name for row in ledger.differing_inputs])}"
    sources = model_name(network), str(opened.path)
    warnings = [*capture.warnings, *ledger.warnings]
    return compose(
        "check", sources, ledger.rows, outcome, capture.problems, warnings, network, detail
    )


def weight(item: tuple[int, Layer]) -> int:
    return sum(info.size for info in item[1].output_infos)


def _walk(capture: Capture, ledger: Ledger, progress: Progress) -> None:
    network = capture.directory.network
    extremes, walk, drift = Extremes(), None, None
    items = list(product(range(capture.inferences), network.layers))
    for inference, layer in progress(items, weight):
        if walk is None or drift is None or walk.inference != inference:
            walk = Walk(capture, inference, walk)
            drift = Drift(walk, drift)
        readings = walk.visit(layer)
        judgements = [reading.judge() for reading in readings]
        ledger.enter(layer)
        for reading, own, total in zip(
            readings, judgements, drift.follow(readings, judgements), strict=True
        ):
            extremes.watch(reading)
            if reading.is_listed:
                _add_row(ledger, reading, own, total)
        if layer is network.layers[-1]:
            close_walk(walk)
            ledger.end_inference()
    ledger.warnings += extremes.remarks()


def _add_row(
    ledger: Ledger, reading: Reading, own: Judgement | None, total: Metrics | None
) -> None:
    row, ref = blank_row(reading), reading.ref
    if own:
        row.status = Status.DIFFERENT if own.is_fault else own.status
        row.metrics, row.own_error, row.tolerance = own.metrics, own.error, own.tolerance
        row.total_error = total and total.max_abs_error
        is_off = total and (total.max_abs_error > own.tolerance or total.nan_mismatches)
        if is_off and not own.is_fault and ledger.is_tainted(ref.slot):
            row.status = Status.INHERITED
    elif reading.dumped and not row.note:
        row.note = f"{UNCHECKED}what the dump tells of its inputs and scales fixes no result"
    if own and own.metrics:
        row.read_actual, row.read_expected = (partial(f, ref) for f in (read_actual, read_expected))
    ledger.add(row, ref, own, total)
