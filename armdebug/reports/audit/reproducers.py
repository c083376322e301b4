"""A folder for each defect: the smallest model that showed it, and all that it takes to see it."""

import shlex
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from armdebug.audit.defects import Defect
from armdebug.audit.specimens import Trial
from armdebug.dumps.write.conversion import Conversion
from armdebug.reports.audit.report import AuditReport, DefectReport
from armdebug.reports.notices import printable
from armdebug.run.executors import is_ours
from armdebug.run.runtime import Runtime
from armdebug.runtimes.command import as_text
from armdebug.runtimes.jobs import Finished
from armdebug.runtimes.target import Target

_README = """\
# A defect in {operator}

{findings}

## To reproduce

    {command}

| File | Holds |
|---|---|
{rows}

Quantized tensors hold their stored integers.
"""


def write_reproducers(
    report: AuditReport, defects: list[Defect], target: Target, folder: Path | None
) -> AuditReport:
    """The report, with the reproducers' paths. They go in `folder`, or a new temporary one."""
    if not defects:
        return report
    folder = folder or Path(tempfile.mkdtemp(prefix="armdebug-audit-"))
    described = [
        replace(defect, reproducer=folder.absolute() / f"{number}-{defect.operator}")
        for number, defect in enumerate(report.defects, 1)
    ]
    for defect, words in zip(defects, described, strict=True):
        write_reproducer(defect.example, words, report, target)
    return replace(report, defects=described)


def write_reproducer(
    trial: Trial, defect: DefectReport, report: AuditReport, target: Target
) -> None:
    folder, sample = defect.reproducer, trial.specimen.sample
    assert folder
    folder.mkdir(parents=True)
    network, rows = sample.network, []
    tensors = {f"input_{number}": array for number, array in enumerate(sample.inputs)}
    holds = [f"an input, {slot.info}" for slot in network.inputs.values()]
    files = [f"{name}.npy" for name in tensors]
    outputs = {"expected": ("the right output", list(Runtime(network).run(sample.inputs).values()))}
    if isinstance(trial.outcome, Finished):
        outputs["actual"] = "the runtime's output", trial.outcome.outputs[0]
        dump = trial.outcome.dump
        Conversion(dump, dump.records).write(folder / "dump", "npy")
        rows.append("| `dump/` | that run, for `armdebug check -m MODEL dump` |")
    for stem, (what, arrays) in outputs.items():
        for number, slot in enumerate(network.outputs.values()):
            tensors[f"{stem}_{number}" if number else stem] = arrays[number]
            holds.append(f"{what}, {slot.info}")
    for name, values in tensors.items():
        np.save(folder / f"{name}.npy", values)
        (folder / f"{name}.txt").write_bytes(as_text(values))
    rows[:0] = [
        f"| `{x}.npy`, `{x}.txt` | {what} |" for x, what in zip(tensors, holds, strict=True)
    ]
    findings = {
        "Runtime": report.version or report.target,
        "Defect": defect.title,
        **defect.details,
    }
    flags = target.flags()[2:] if is_ours(target) else target.flags()
    if network.model:
        model = f"model.{network.model.format}"
        shutil.copyfile(network.model.path, folder / model)
        data = ["-d", ",".join(files)] if files else []
        words = ["armdebug", "check", "-m", model, *data, *flags]
    else:
        findings["Layer"] = str(trial.specimen.layer.descriptor)
        words = ["armdebug", "audit", *flags, "--ops", defect.operator, "--seed", str(report.seed)]
    readme = _README.format(
        operator=defect.operator,
        findings="\n".join(f"    {label}: {printable(text)}" for label, text in findings.items()),
        command=printable(shlex.join(words)),
        rows="\n".join(rows),
    )
    (folder / "README.md").write_text(readme, "utf-8")
