"""`diff`: two dumps, tensor by tensor. With a model, each side's own errors tell who is wrong."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from armdebug.compare.findings import Finding, ModelNotUsed, OtherModelFile
from armdebug.compare.report import Comparison
from armdebug.compare.sources import (
    DumpSource,
    ModelSource,
    Progress,
    named_model,
    open_dump,
    open_model,
    quietly,
)
from armdebug.dumps.dump import Dump
from armdebug.dumps.folder import last_two_runs
from workloads.errors import require
from workloads.tensor import Shape

if TYPE_CHECKING:
    from armdebug.graph.network import Network


@np.errstate(all="ignore")  # NaN and Inf are findings here, not accidents
def diff(
    a: DumpSource = None,
    b: DumpSource = None,
    model: ModelSource | None = None,
    *,
    shapes: Sequence[Shape] = (),
    subgraph: int | str | None = None,
    layers: Sequence[str] = (),
    progress: Progress = quietly,
) -> Comparison:
    """As `armdebug.diff`, but with findings as data alone."""
    from armdebug.compare.align.run import OtherModelError, OtherTypeError
    from armdebug.compare.two_runs.by_model import diff_by_model
    from armdebug.compare.two_runs.by_names import diff_by_names

    require((a is None) == (b is None), "give two dumps, or none for the last two runs of -F")
    sources = last_two_runs() if a is None else (a, b)
    dumps = [open_dump(source, label) for source, label in zip(sources, "ab", strict=True)]
    findings: list[Finding] = []
    if model is None:
        described = (_beside(dump, dumps) for dump in dumps if dump.provenance)
        named = (named_model(dump, shapes, subgraph) for dump in described)
        if (network := next(filter(None, named), None)) is None:
            paths = [(d.path, d.provenance.model_path) for d in dumps if d.provenance]
            findings += [OtherModelFile(dump, path, is_gone=True) for dump, path in paths if path]
    else:
        first = min(dumps, key=lambda dump: not dump.provenance)
        network = open_model(model, _beside(first, dumps), shapes, subgraph)
    if network:
        try:
            return diff_by_model(network, dumps[0], dumps[1], layers, progress)
        except OtherModelError as error:
            fitting = [dump for dump in dumps if dump is not error.dump]
            is_mixed = isinstance(error, OtherTypeError) and _is_typed(error.dump, network)
            if model is not None and not is_mixed:
                raise
            findings.append(ModelNotUsed(str(error)))
            dumps = [d.described_by(network) if is_mixed and d in fitting else d for d in dumps]
    return diff_by_names(dumps[0], dumps[1], layers, findings, progress)


def _beside(dump: Dump, dumps: list[Dump]) -> Dump:
    """`dump` with the other's records too, as either may be the one that holds the inputs."""
    others = (record for other in dumps if other is not dump for record in other)
    return Dump([*dump, *others], dump.path, dump.provenance)


def _is_typed(dump: Dump, network: "Network") -> bool:
    """Whether real values can be had of a dump whose types are not the model's."""
    is_quantized = any(info.quantization for layer in network.layers for info in layer.output_infos)
    return is_quantized or any(record.info for record in dump)
