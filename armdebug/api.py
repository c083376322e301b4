"""The functions behind the commands of the same names."""

import tempfile
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from armdebug.compare.sources import DumpSource, ModelSource, Progress, quietly
from armdebug.formats import load_network
from armdebug.reports.report import Report, describe
from armdebug.run.inputs import Data, PerChannel, listed_data, paths_in, read_inputs, stored_shapes
from armdebug.runtimes.executor import require_selected
from armdebug.runtimes.target import TIMEOUT, Target, TargetOptions
from workloads.errors import InvalidArgumentError, require
from workloads.tensor import Array, Shape

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from armdebug.audit.search import Findings
    from armdebug.graph.network import Network, Slot
    from armdebug.reports.accuracy.report import AccuracyReport
    from armdebug.reports.audit.report import AuditReport
    from armdebug.runtimes.executor import DebugTarget


def check(
    model: ModelSource | None = None,
    dump: DumpSource = None,
    inputs: "Data | None" = None,
    *,
    mean: "PerChannel" = None,
    std: "PerChannel" = None,
    shapes: Sequence[Shape] = (),
    subgraph: int | str | None = None,
    layers: Sequence[str] = (),
    progress: Progress = quietly,
    **target: Unpack[TargetOptions],
) -> Report:
    """Find each layer whose own error is more than rounding, and its cause.

    :param model: A file or a `Network`. Left out, it is the file that the dump's manifest names.
    :param dump: A path, a `Dump`, records, or a mapping from names to arrays. Left out, it is the
        folder of `run -F`. A dump folder may also be given alone, as the first argument.
    :param inputs: What the dump lacks: files as for `-d`, or arrays as for `Runtime.run`.
    :param mean: With `std`, makes real values of the inputs, as `(value - mean) / std`.
    :param shapes: The inputs' shapes, if not the model's or the dump's.
    :param subgraph: A subgraph's number or a signature's name, if not the manifest's or the first.
    :param layers: The globs that limited the dump. One that starts with `!` leaves layers out.
    :param progress: Goes through the layers, and may show how far it is.
    :param target: In place of a dump, where to run the model on `inputs`: the keywords `runtime`,
        `backends`, `on`, `via`, `fp16` and `timeout`, as `Target` takes them. With a dump,
        `runtime` and `fp16` say what made it.
    """
    from armdebug.compare.check import check as compare

    where = Target(**target) if any(target.values()) else None
    if where and dump is None:
        from armdebug.probe.check import check_target

        data = [] if inputs is None else listed_data(inputs)
        if model is None or not data:
            raise InvalidArgumentError(
                f"to run on {where}, give a model with -m and inputs with -d"
            )
        network = _network(model, data, shapes, subgraph or 0)
        sets = read_inputs(network, data, mean=mean, std=std, batches=bool(shapes))
        return describe(check_target(network, where, sets, layers, progress))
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
            target=where,
        )
    )


def diff(
    a: DumpSource = None,
    b: DumpSource = None,
    model: ModelSource | Sequence[ModelSource] | None = None,
    *,
    shapes: Sequence[Shape] = (),
    subgraph: int | str | None = None,
    layers: Sequence[str] = (),
    progress: Progress = quietly,
) -> Report:
    """Compare the dump `b` with `a`, or with neither given, the last two runs of `-F`.

    The other parameters are those of `check`. With no model, no layer is replayed. For a float run
    and a quantized one, `model` may be a list of each dump's.
    """
    from armdebug.compare.diff import diff as compare

    return describe(
        compare(a, b, model, shapes=shapes, subgraph=subgraph, layers=layers, progress=progress)
    )


def run(
    model: ModelSource,
    inputs: "Data",
    *,
    debug: "DebugTarget | None" = None,
    dump_format: str = "text",
    layers: Sequence[str] = (),
    mean: "PerChannel" = None,
    std: "PerChannel" = None,
    shapes: Sequence[Shape] = (),
    subgraph: int | str = 0,
    **target: Unpack[TargetOptions],
) -> list[dict[str, Array]]:
    """Run a model, and return the outputs of each inference by name.

    :param debug: Where every tensor goes: "stdout", a folder, or a callable that gets each record.
    :param dump_format: That of a folder's files: "text", or "npy", which is lossless.
    :param layers: Globs for the layers to dump. One that starts with `!` leaves layers out.
    :param target: As for `check`. Without `runtime` or `via`, our own `backends` run the model.

    The other parameters are those of `check`.
    """
    from armdebug.run.executors import is_ours, open_executor, run_target

    where, data = run_target(**target), listed_data(inputs)
    network = _network(model, data, shapes, subgraph, parse_unsupported=not is_ours(where))
    sets = read_inputs(network, data, mean=mean, std=std, batches=bool(shapes))
    with open_executor(network, where, sets, debug, dump_format=dump_format, layers=layers) as main:
        return [main.run(arrays) for arrays in sets]


def audit(
    target: Target | str | None = None,
    *,
    model: ModelSource | None = None,
    ops: str | Sequence[str] = (),
    minutes: float | None = None,
    seed: int = 0,
    output: str | PathLike[str] | None = None,
    shapes: Sequence[Shape] = (),
    subgraph: int | str = 0,
    progress: "Callable[[Findings], None]" = lambda _: None,
    **options: Unpack[TargetOptions],
) -> "AuditReport":
    """Run many small models on a target, and report its defects.

    :param target: A `Target`, or a runtime as `-T` names it.
    :param model: A file whose own layers are the cases. Left out, every operator has cases.
    :param ops: Globs for the operators to try, as `armdebug ops` names them.
    :param minutes: How long to take: by default 5, or 1 with `ops`.
    :param seed: The same seed gives the same cases.
    :param output: A new or empty folder for the reproducers. The default is a temporary one.
    :param shapes: The model's input shapes, where it leaves them open.
    :param subgraph: The model's subgraph, or the name of its signature.
    :param progress: Is given the findings so far, after each trip to the device.
    :param options: The target's keywords, as for `check`. With `backends` alone, it is ours.
    """
    from armdebug.audit.plan import plan_search
    from armdebug.reports.audit.report import describe_audit
    from armdebug.reports.audit.reproducers import write_reproducers
    from armdebug.reports.repro import require_free
    from armdebug.run.executors import OURS

    timeout = options.get("timeout")
    if isinstance(target, Target):
        require(not options, "give a `Target` or its keywords, and not both")
        timeout = None if target.timeout == TIMEOUT else target.timeout
    else:
        is_named = any(options.get(key) for key in ("runtime", "via", "on"))
        if target or not is_named:
            options["runtime"] = target or OURS[0]
        target = Target(**options)
    folder = Path(output) if output else None
    if folder:
        require_free(folder)
    network = _network(model, [], shapes, subgraph) if model else None
    globs = [ops] if isinstance(ops, str) else ops
    with tempfile.TemporaryDirectory(prefix="armdebug.") as models:
        search = plan_search(target, Path(models), network, globs, minutes, seed, timeout)
        findings = search.run(progress)
        report = describe_audit(findings, target, seed)
        return write_reproducers(report, findings.defects, target, folder)


def instrument(
    model: ModelSource,
    out: str | PathLike[str],
    *,
    layers: str | Sequence[str] = (),
    runtime: str | None = None,
    shapes: Sequence[Shape] = (),
    subgraph: int | str = 0,
) -> "list[Slot]":
    """Write a model whose outputs are its own and then its other tensors. Return them in order.

    :param model: A file, or a `Network` that was read from one.
    :param out: The new file, which must have the model's suffix.
    :param layers: Globs for the layers to tap. One that starts with `!` leaves layers out.
    :param runtime: The one that will run it, as `-T` names it. Some need their taps copied.
    :param shapes: The inputs' shapes, for a model that leaves them open.
    :param subgraph: The number of a subgraph, or the name of a signature.
    """
    from armdebug.reports.destinations import require_writable, write_whole
    from armdebug.runtimes.jobs import Job, tappable
    from armdebug.runtimes.runner import runner_named

    network, out = _network(model, [], shapes, subgraph), Path(out)
    require(network.model, "only a network that was read from a file can be instrumented")
    globs = [layers] if isinstance(layers, str) else layers
    taps = tappable(network, globs)
    job = Job(
        network, (), taps, list(filter(runner_named(runtime).needs_copy, taps)) if runtime else ()
    )
    require_selected(network, globs)
    suffix = f".{job.model.format}"
    require(out.suffix.lower() == suffix, f"{out}: the new model's name must end in {suffix}")
    require_writable([out], [job.model.path])
    write_whole(out, job.content())
    return job.results


def _network(
    model: ModelSource,
    data: list[Any],
    shapes: Sequence[Shape],
    subgraph: int | str,
    parse_unsupported: bool = True,
) -> "Network":
    """Where the model leaves shapes open, they are those of the files in `data`."""
    if not isinstance(model, str | PathLike):
        return model
    found = shapes or stored_shapes(paths_in(data))
    return load_network(model, shapes=found, subgraph=subgraph, parse_unsupported=parse_unsupported)


def accuracy(
    float_model: ModelSource,
    quantized_model: ModelSource | None = None,
    data: "Data" = (),
    *,
    mean: "PerChannel" = None,
    std: "PerChannel" = None,
    shapes: Sequence[Shape] = (),
    subgraph: int = 0,
    trials: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress = quietly,
) -> "AccuracyReport":
    """Find the layers whose quantization harms the outputs, why, and what mends them.

    :param float_model: A file or a `Network`.
    :param quantized_model: The same network, quantized. Left out, it is the first in float16.
    :param data: The float model's inputs: paths as for `-d`, an array with a first axis of
        samples, a mapping from names to such arrays, or the inputs of each inference in turn.
    :param mean: With `std`, makes real values of the data, as `(value - mean) / std`.
    :param shapes: The inputs' shapes, if not the model's or the data's.
    :param subgraph: The subgraph of both models.
    :param trials: How many inputs harm and gains are measured on. By default, 8 to 64.
    :param executor: Shares out the work. Other processes must see the same files.
    :param progress: Goes through the pieces of work, and may show how far it is.
    """
    from armdebug.accuracy.inquiry import inquire
    from armdebug.accuracy.opening import open_study
    from armdebug.reports.accuracy.report import AccuracyReport

    study, inputs = open_study(
        float_model, quantized_model, data, mean=mean, std=std, shapes=shapes, subgraph=subgraph
    )
    return AccuracyReport(**vars(inquire(study, inputs, trials, executor, progress)))
