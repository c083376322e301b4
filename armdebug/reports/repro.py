"""A bug report for the vendor: the faulty layer as a model of its own, and what shows the fault."""

import logging
import shlex
from os import PathLike
from pathlib import Path

import numpy as np

from armdebug.compare.report import Evidence
from armdebug.formats import load_network
from armdebug.formats.format import format_named
from armdebug.graph.network import Slot
from armdebug.probe.check import check_target
from armdebug.probe.notes import RanOn
from armdebug.reports.description import Culprit, Description
from armdebug.reports.notices import printable
from armdebug.runtimes.command import as_text
from armdebug.runtimes.jobs import Job
from armdebug.runtimes.runner import is_runtime, runner_of
from armdebug.runtimes.target import Target
from workloads.errors import Error
from workloads.reference.coding import encode
from workloads.tensor import Array

log = logging.getLogger(__name__)

_README = """\
# Wrong output from {kinds}

`{model}` holds only {scope}, cut out of the network where it failed.

{findings}

## To reproduce

{lead}

    {command}

{confirmation}| File | Holds |
|---|---|
{input_rows}
| `expected.npy`, `expected.txt` | the right output, {output} |
| `actual.npy`, `actual.txt` | the output that the device gave |

Quantized tensors hold their stored integers. To judge a new output:

    armdebug check -m {model} -d {inputs} {result}
"""
_CONFIRMATIONS = {
    True: "This model was run on the same runtime, and showed the fault again.\n\n",
    False: (
        "This model was run on the same runtime, and did not show the fault again. It needs more "
        "of the network, so send the whole model too.\n\n"
    ),
    None: "",
}


def require_free(folder: Path) -> None:
    """Refuse a folder where a bug report would overwrite something."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Error(f"{folder}: it is in use; name a new or empty folder for the bug report")


def write_repro(
    report: Description, folder: str | PathLike[str], target: Target | None = None
) -> bool | None:
    """Write the model, its inputs, the expected and the actual output, and a README.

    Return whether that model shows the fault again on the target, or None if none is at hand.

    :param report: One that blames a layer of a model file.
    :param folder: A new or empty folder.
    :param target: Where the fault showed. The default is where `check` ran the model, if it did.
    """
    folder, culprit, network = Path(folder), report.culprit, report.network
    if not (culprit and culprit.read_evidence and network and network.model):
        raise Error(f"{folder}: a bug report needs a faulty layer of a model file")
    require_free(folder)
    evidence, kind = culprit.read_evidence(), network.model.format
    nodes = {layer.node for layer in evidence.layers if layer.node}
    content, slots = format_named(kind).excerpt(network, nodes, evidence.output)
    inputs = [_stored(_dumped(slot, evidence, report, culprit), slot) for slot in slots]
    tensors = {f"input_{number}": array for number, array in enumerate(inputs)}
    tensors["expected"] = _stored(evidence.expected, evidence.output)
    tensors["actual"] = _stored(evidence.actual, evidence.output)
    folder.mkdir(parents=True, exist_ok=True)
    model = folder / f"model.{kind}"
    model.write_bytes(content)
    write_tensors(folder, tensors)
    shapes = [slot.info.shape for slot in slots]
    job = Job(load_network(model, shapes=shapes, parse_unsupported=True), [inputs])
    ran = next((note for note in report.findings if isinstance(note, RanOn)), None)
    target = target or (ran.target if ran else None)
    is_confirmed = _confirm(job, target) if target else None
    named = target or _named_target(evidence)
    readme = _readme(job, culprit, evidence, named, ran, is_confirmed)
    (folder / "README.md").write_text(readme, "utf-8")
    return is_confirmed


def write_tensors(folder: Path, tensors: dict[str, Array]) -> None:
    """Each as `.npy`, and as text for the releases of ExecuteNetwork that read nothing else."""
    for name, values in tensors.items():
        np.save(folder / f"{name}.npy", values)
        (folder / f"{name}.txt").write_bytes(as_text(values))


def _dumped(slot: Slot, evidence: Evidence, report: Description, culprit: Culprit) -> Array:
    """An input's values. The operator may begin before the layer that is at fault."""
    if slot in evidence.inputs:
        return evidence.inputs[slot]
    for row in report.layers:
        if row.tensor is slot and row.inference == culprit.inference and row.read_actual:
            return encode(row.read_actual(), slot.info)
    raise Error(f"{report.sources[1]}: a bug report needs {slot.layer.name!r}, which it lacks")


def _stored(values: Array, slot: Slot) -> Array:
    return values.astype(slot.info.dtype.numpy).reshape(slot.info.shape)


def _confirm(job: Job, target: Target) -> bool | None:
    """A target that is out of reach must not cost the bug report."""
    try:
        return bool(check_target(job.network, target, job.inputs).faults)
    except Error as error:
        log.warning("the bug report could not be tried on the target: %s", error)
        return None


def _named_target(evidence: Evidence) -> Target | None:
    """The runtime that a dump's manifest names."""
    how = evidence.provenance
    if how and is_runtime(how.executor):
        return Target(how.executor, how.backends, fp16=how.fp16)
    return None


def _readme(
    job: Job,
    culprit: Culprit,
    evidence: Evidence,
    target: Target | None,
    ran: RanOn | None,
    is_confirmed: bool | None,
) -> str:
    kinds = dict.fromkeys(layer.node.kind for layer in evidence.layers if layer.node)
    findings = [f"Layer: {culprit.name}", f"Where: {culprit.where}"]
    if culprit.cause:
        findings.insert(1, f"Cause: {culprit.cause}")
    if ran and ran.version:
        findings.append(f"Runtime: {ran.version}")
    if culprit.inference and any(layer.operator.stateful for layer in evidence.layers):
        findings.append(f"The fault came in inference {culprit.inference}; here the state is zero.")
    lead = "Run this in this folder, on the device that gave the fault:"
    if target is None:
        lead = "Run this with the backend that gave the fault in place of GpuAcc:"
        target = Target("armnn", "GpuAcc,CpuRef", fp16=evidence.fp16)
    words, result = runner_of(target).reproducer(job, target)
    inputs = list(job.network.inputs.values())
    return _README.format(
        model=job.model.path.name,
        kinds=printable(", ".join(kinds)),
        scope="the layers that the fault may lie in" if culprit.has_gap else "the faulty layer",
        findings="\n".join(f"    {printable(line)}" for line in findings),  # a block of plain text
        lead=lead,
        command=printable(shlex.join(words)),
        confirmation=_CONFIRMATIONS[is_confirmed],
        inputs=",".join(f"input_{n}.txt" for n in range(len(inputs))),
        input_rows="\n".join(
            f"| `input_{n}.npy`, `input_{n}.txt` | input {n}, {slot.info} |"
            for n, slot in enumerate(inputs)
        ),
        output=evidence.output.info,
        result=result,
    )
