"""The functions behind `check` and `diff`. Each compares, and then puts the result into words."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from armdebug.compare.sources import DumpSource, ModelSource, Progress, quietly
from armdebug.reports.report import Report, describe
from workloads.tensor import Shape

if TYPE_CHECKING:
    from armdebug.run.inputs import Data, PerChannel


def check(
    model: ModelSource | None = None,
    dump: DumpSource = None,
    inputs: "Data | None" = None,
    *,
    mean: "PerChannel" = None,
    std: "PerChannel" = None,
    shapes: Sequence[Shape] = (),
    subgraph: int | None = None,
    layers: Sequence[str] = (),
    progress: Progress = quietly,
) -> Report:
    """Find each layer whose own error is more than rounding, and its cause.

    :param model: A file or a `Network`. Left out, it is the file that the dump's manifest names.
    :param dump: A path, a `Dump`, records, or a mapping from names to arrays. Left out, it is the
        folder of `run -F`. A dump folder may also be given alone, as the first argument.
    :param inputs: What the dump lacks: files as for `-d`, or arrays as for `Runtime.run`.
    :param mean: With `std`, makes real values of the inputs, as `(value - mean) / std`.
    :param shapes: The inputs' shapes, if not the model's or the dump's.
    :param subgraph: The model's subgraph, if not the manifest's or the first.
    :param layers: The globs that limited the dump. One that starts with `!` leaves layers out.
    :param progress: Goes through the layers, and may show how far it is.
    """
    from armdebug.compare.check import check as compare

    if dump is None and isinstance(model, str | PathLike) and Path(model).is_dir():
        model, dump = None, model
    return describe(
        compare(
            model,
            dump,
            inputs,
            mean=mean,
            std=std,
            shapes=shapes,
            subgraph=subgraph,
            layers=layers,
            progress=progress,
        )
    )


def diff(
    a: DumpSource = None,
    b: DumpSource = None,
    model: ModelSource | None = None,
    *,
    shapes: Sequence[Shape] = (),
    subgraph: int | None = None,
    layers: Sequence[str] = (),
    progress: Progress = quietly,
) -> Report:
    """Compare the dump `b` with `a`, or with neither given, the last two runs of `-F`.

    The other parameters are those of `check`. With no model, no layer is replayed.
    """
    from armdebug.compare.diff import diff as compare

    return describe(
        compare(a, b, model, shapes=shapes, subgraph=subgraph, layers=layers, progress=progress)
    )
