"""`check`: each layer of one dump against its replay from the inputs that the dump holds."""

from collections.abc import Sequence

import numpy as np

from armdebug.compare.align.run import DumpedRun
from armdebug.compare.findings import OtherModelFile
from armdebug.compare.inferences import Fitter
from armdebug.compare.judging import Judging
from armdebug.compare.ledger import Ledger
from armdebug.compare.preprocessing.watch import InputWatch
from armdebug.compare.report import Comparison
from armdebug.compare.sources import (
    DumpSource,
    ModelSource,
    Progress,
    model_name,
    open_dump,
    open_model,
    quietly,
    require_named_model,
)
from armdebug.graph.index import NetworkIndex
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
    networks = fitter.fit_each(network, run.inferences)
    Judging(ledger, InputWatch(data), layers).judge(run, networks, progress)
    return ledger.conclude("check", (model_name(network), str(opened.path)), [run])
