"""A bug report for the vendor: the faulty layer as a model of its own, and what shows the fault."""

from os import PathLike
from pathlib import Path

import numpy as np

from armdebug.compare.report import Evidence
from armdebug.formats.format import format_named
from armdebug.graph.network import Slot
from armdebug.reports.notices import printable
from armdebug.reports.report import Culprit, Report
from workloads.errors import Error
from workloads.reference.coding import encode
from workloads.tensor import Array

_README = """\
# Wrong output from {kinds}

`{model}` holds only {scope}, cut out of the network where it failed.

{findings}

## To reproduce

Run this with the backend that gave the fault in place of GpuAcc:

    ExecuteNetwork -m {model} -c GpuAcc -d {inputs} -w output.txt{flags}

| File | Holds |
|---|---|
{input_rows}
| `expected.npy`, `expected.txt` | the right output, {output} |
| `actual.npy`, `actual.txt` | the output that the device gave |

Quantized tensors hold their stored integers. To judge a new output:

    armdebug check -m {model} -d {inputs} output.txt
"""


def require_free(folder: Path) -> None:
    """Refuse a folder where a bug report would overwrite something."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Error(f"{folder}: it is in use; name a new or empty folder for the bug report")


def write_repro(report: Report, folder: str | PathLike[str]) -> None:
    """Write the model, its inputs, the expected and the actual output, and a README."""
    folder, culprit, network = Path(folder), report.culprit, report.network
    if not (culprit and culprit.read_evidence and network and network.model):
        raise Error(f"{folder}: a bug report needs a faulty layer of a model file")
    require_free(folder)
    evidence, kind = culprit.read_evidence(), network.model.format
    nodes = {layer.node for layer in evidence.layers if layer.node}
    content, slots = format_named(kind).excerpt(network, nodes, evidence.output)
    tensors = {f"input_{n}": _dumped(s, evidence, report, culprit) for n, s in enumerate(slots)}
    tensors |= {"expected": evidence.expected, "actual": evidence.actual}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"model.{kind}").write_bytes(content)
    for (name, values), slot in zip(tensors.items(), [*slots, *[evidence.output] * 2], strict=True):
        _write_tensor(folder / name, values.astype(slot.info.dtype.numpy).reshape(slot.info.shape))
    readme = _readme(f"model.{kind}", culprit, evidence, slots)
    (folder / "README.md").write_text(readme, "utf-8")


def _dumped(slot: Slot, evidence: Evidence, report: Report, culprit: Culprit) -> Array:
    """An input's values. The operator may begin before the layer that is at fault."""
    if slot in evidence.inputs:
        return evidence.inputs[slot]
    for row in report.layers:
        if row.tensor is slot and row.inference == culprit.inference and row.read_actual:
            return encode(row.read_actual(), slot.info)
    raise Error(f"{report.sources[1]}: a bug report needs {slot.layer.name!r}, which it lacks")


def _write_tensor(stem: Path, values: Array) -> None:
    """Older releases of ExecuteNetwork read only text. Nine digits give any float32 back."""
    np.save(stem.with_suffix(".npy"), values)
    np.savetxt(
        stem.with_suffix(".txt"), values.ravel(), "%d" if values.dtype.kind in "biu" else "%.9g"
    )


def _readme(model: str, culprit: Culprit, evidence: Evidence, inputs: list[Slot]) -> str:
    kinds = dict.fromkeys(layer.node.kind for layer in evidence.layers if layer.node)
    findings = [f"Layer: {culprit.name}", f"Where: {culprit.where}"]
    if culprit.cause:
        findings.insert(1, f"Cause: {culprit.cause}")
    if culprit.inference and any(layer.operator.stateful for layer in evidence.layers):
        findings.append(f"The fault came in inference {culprit.inference}; here the state is zero.")
    return _README.format(
        model=model,
        kinds=printable(", ".join(kinds)),
        scope="the layers that the fault may lie in"
        if len(culprit.span) > 1
        else "the faulty layer",
        findings="\n".join(f"    {printable(line)}" for line in findings),  # a block of plain text
        inputs=",".join(f"input_{n}.txt" for n in range(len(inputs))),
        flags=" --fp16-turbo-mode" * evidence.fp16,
        input_rows="\n".join(
            f"| `input_{n}.npy`, `input_{n}.txt` | input {n}, {slot.info} |"
            for n, slot in enumerate(inputs)
        ),
        output=evidence.output.info,
    )
