"""A folder for each defect: the smallest model that showed it, and all that it takes to see it."""

import shlex
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from armdebug.audit.defects import Defect
from armdebug.audit.samples import Sample
from armdebug.audit.specimens import Trial
from armdebug.dumps.write.conversion import Conversion
from armdebug.formats import load_network
from armdebug.reports.audit.report import AuditReport, DefectReport
from armdebug.reports.notices import printable
from armdebug.reports.repro import write_tensors
from armdebug.run.executors import is_ours
from armdebug.run.runtime import Runtime
from armdebug.runtimes.jobs import Finished, Job
from armdebug.runtimes.runner import runner_of
from armdebug.runtimes.target import Target

_README = """\
# A defect in {operator}

{findings}

## To reproduce

In this folder:

{commands}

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
    write_tensors(folder, tensors)
    rows[:0] = [
        f"| `{x}.npy`, `{x}.txt` | {what} |" for x, what in zip(tensors, holds, strict=True)
    ]
    findings = {
        "Runtime": report.version or report.target,
        "Defect": defect.title,
        **defect.details,
    }
    if network.model:
        commands = _commands(sample, folder, target)
    else:
        findings["Layer"] = str(trial.specimen.layer.descriptor)
        flags = [*target.flags()[2:], "--ops", defect.operator, "--seed", str(report.seed)]
        commands = [["armdebug", "audit", *flags]]
    readme = _README.format(
        operator=defect.operator,
        findings="\n".join(f"    {label}: {printable(text)}" for label, text in findings.items()),
        commands="\n".join(f"    {printable(shlex.join(words))}" for words in commands),
        rows="\n".join(rows),
    )
    (folder / "README.md").write_text(readme, "utf-8")


def _commands(sample: Sample, folder: Path, target: Target) -> list[list[str]]:
    """Copy the model in. The first command needs only the runtime, and the last one judges."""
    assert sample.model
    model = Path(shutil.copyfile(sample.model, folder / f"model{sample.model.suffix}"))
    files = ",".join(f"input_{number}.npy" for number in range(len(sample.inputs)))
    given = ["-m", model.name, *(["-d", files] if files else [])]
    if is_ours(target):
        dumping = ["armdebug", "run", *given, *target.flags()[2:], "--dump-dir", "again"]
        return [dumping, ["armdebug", "check", "-m", model.name, "again"]]
    words, _ = runner_of(target).reproducer(Job(load_network(model), [sample.inputs]), target)
    return [words, ["armdebug", "check", *given, *target.flags()]]
