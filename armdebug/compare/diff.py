"""`diff`: two dumps, tensor by tensor. With a model, each side's own errors tell who is wrong."""

from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from armdebug.compare.sources import DumpSource, Progress, open_dump, open_model, quietly
from armdebug.dumps.dump import Dump
from armdebug.dumps.folder import last_two_runs
from workloads.errors import Error, require
from workloads.tensor import Shape

if TYPE_CHECKING:
    from armdebug.compare.report import Report
    from armdebug.graph.network import Network


@np.errstate(all="ignore")  # NaN and Inf are findings here, not accidents
def diff(
    a: DumpSource = None,
    b: DumpSource = None,
    model: "Network | str | PathLike[str] | None" = None,
    *,
    shapes: Sequence[Shape] = (),
    subgraph: int | None = None,
    layers: Sequence[str] = (),
    progress: Progress = quietly,
) -> "Report":
    """Compare `b` with `a`, or with neither given, the last two runs of `-F`.

    `model` defaults to the file that a manifest names, if that is unchanged. `layers` are the
    globs that limited a dump that has no manifest to say so.
    """
    from armdebug.compare.align.capture import OtherModelError, OtherTypeError
    from armdebug.compare.suspects import diff_by_names
    from armdebug.compare.twins import diff_by_model

    require((a is None) == (b is None), "give two dumps, or none for the last two runs of -F")
    sources = last_two_runs() if a is None else (a, b)
    dumps = [open_dump(source, label) for source, label in zip(sources, "ab", strict=True)]
    warnings: list[str] = []
    if model is None:
        network = _model_named(dumps, shapes, subgraph, warnings)
    else:
        telling = min(dumps, key=lambda dump: not dump.provenance)
        network = open_model(model, _beside(telling, dumps), shapes, subgraph)
    if network:
        try:
            return diff_by_model(network, dumps[0], dumps[1], layers, progress)
        except OtherModelError as error:
            fitting = [dump for dump in dumps if dump is not error.dump]
            is_mixed = isinstance(error, OtherTypeError) and _is_typed(error.dump, network)
            if model is not None and not is_mixed:
                raise
            warnings.append(f"No layer was replayed, as {error}.")
            dumps = [d.described_by(network) if is_mixed and d in fitting else d for d in dumps]
    return diff_by_names(dumps[0], dumps[1], layers, warnings, progress)


def _beside(dump: Dump, dumps: list[Dump]) -> Dump:
    """`dump` with the other's records too: a shape that depends on the data must suit both."""
    others = (record for other in dumps if other is not dump for record in other)
    return Dump([*dump, *others], dump.path, dump.provenance)


def _is_typed(dump: Dump, network: "Network") -> bool:
    """Whether real values can be had of a dump whose types are not the model's."""
    is_quantized = any(info.quantization for layer in network.layers for info in layer.output_infos)
    return is_quantized or any(record.info for record in dump)


def _model_named(
    dumps: list[Dump], shapes: Sequence[Shape], subgraph: int | None, warnings: list[str]
) -> "Network | None":
    doubts = []
    for dump in dumps:
        provenance = dump.provenance
        if provenance and provenance.model_path:
            with suppress(Error, OSError):
                if Path(provenance.model_path).is_file():
                    both = _beside(dump, dumps)
                    network = open_model(provenance.model_path, both, shapes, subgraph)
                    if network.model and network.model.sha256 == provenance.model_sha256:
                        return network
            doubts.append(f"The model of {dump.path}, {provenance.model_path}, is gone or changed.")
    warnings += doubts
    return None
