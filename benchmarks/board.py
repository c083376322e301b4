"""Check what the real Arm NN dumps on the emulated board: the shared models and the operator cases.

    python -m benchmarks.board FOLDER [--runs GLOB] [--subjects GLOB] [--only dump|check]

Dumps stay in FOLDER, as RUN/SUBJECT.log beside models/SUBJECT.tflite, and are made only once. Where
`check` finds a fault, LiteRT's reference kernels are asked for a second opinion.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

import armdebug
from armdebug.audit.samples import all_cases
from tests.support import SHARED
from tests.support.armnn_defects import defect_of, litert_confirms
from tests.support.board import board_dumps, execute_network
from tests.support.oracles import ArmNNRefusal, random_inputs
from tests.support.tflite import edited
from workloads import Error

RUNS = {
    "CpuAcc-a53": {"cpu": "cortex-a53"},
    "CpuAcc-n1": {"cpu": "neoverse-n1"},
    "CpuAcc-v1": {"cpu": "neoverse-v1"},
    "CpuAcc-fp16": {"cpu": "neoverse-n1", "fp16": True},
    "CpuAcc-fast": {"cpu": "neoverse-v1", "fast_math": True},
    "CpuRef": {"backends": "CpuRef"},
    "GpuAcc": {"backends": "GpuAcc,CpuRef"},
    "GpuAcc-G710": {"backends": "GpuAcc,CpuRef", "gpu": "Mali-G710"},
    "GpuAcc-fast": {"backends": "GpuAcc,CpuRef", "gpu": "Mali-G710", "fast_math": True},
}
#: The kinds of data that Arm NN's parser reads. The options for floats change only the first.
KINDS = ("float32", "qint8", "quint8", "qint16", "int32", "bool")
WORDS = {True: "LiteRT confirms", False: "LITERT DISAGREES", None: "LiteRT cannot tell"}


def write_subjects(folder, seeds):
    """Save each model with its inputs. A case is `case.NAME.KIND.SEED`, a model `model.NAME`.

    From seed 3 on, cases avoid the scalars and negative axes that Arm NN often refuses.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for model in SHARED.glob("models/*.tflite"):
        target = folder / f"model.{model.name}"
        if not target.exists() and "vela" not in model.name:
            save(target, model, random_inputs(armdebug.load_network(model)))
            if "deeplab" in model.name:
                edited(target, with_int32_classes).rename(target)
    cases = [(case, kind) for case in all_cases() for kind in case.kinds if kind in KINDS]
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(seeds):
            if any(folder.glob(f"case.*.{seed}.tflite")):
                continue
            for case, kind in cases:
                sample = case.sample(kind, scratch, seed, plain=seed >= 3)
                if sample.model:
                    save(folder / f"case.{sample.model.name}", sample.model, sample.inputs)


def with_int32_classes(model, graph):
    """Arm NN 23.08 has no Debug layer for int64."""
    graph.tensors[graph.outputs[0]].type = schema.TensorType.INT32
    graph.operators[-1].builtinOptions.outputType = schema.TensorType.INT32


def save(target, model, inputs):
    np.savez(target.with_suffix(".npz"), *inputs)
    shutil.copyfile(model, target)


def inputs_of(model):
    return list(np.load(model.with_suffix(".npz")).values())


def dump(folder, models, options):
    """Run the models that have neither a log nor a refusal in the folder yet."""
    folder.mkdir(exist_ok=True)
    if options.get("fp16") or options.get("fast_math"):
        models = [x for x in models if x.name.startswith("model.") or ".float32." in x.name]
    done = {path.stem for path in folder.iterdir()}
    models = [model for model in models if model.stem not in done]
    cases = [model for model in models if model.name.startswith("case.")]
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        logs = board_dumps([(x, inputs_of(x)) for x in cases], scratch, **options) if cases else []
        for model, log in zip(cases, logs, strict=True):
            keep(log, folder / f"{model.stem}.log")
        for model in (model for model in models if model not in cases):
            keep(execute(model, scratch, **options), folder / f"{model.stem}.log")


def execute(model, scratch, fp16=False, fast_math=False, **options):
    """A whole model goes through ExecuteNetwork, as a user's does."""
    flags = ["-p", "-N"]
    if fp16:
        flags.append("--fp16-turbo-mode")
    if fast_math:
        flags.append("--enable-fast-math")
    try:
        return execute_network(model, inputs_of(model), scratch, *flags, **options)
    except ArmNNRefusal as refusal:
        return refusal


def keep(log, target):
    if isinstance(log, Path):
        log.rename(target)
    else:
        target.with_suffix(".refused").write_text(str(log))


def outcome(model, log, defects):
    """What became of one dump. `defects` counts each fault by its defect and by LiteRT's word."""
    try:
        report = armdebug.check(model, log)
        if report.verdict == "inconclusive":  # the text may have cut digits off large integers
            report = armdebug.check(model, log, inputs_of(model))
    except Error as error:
        print(f"{log}: {error}", flush=True)
        return "refused by check"
    if report.passed:
        return "pass"
    found = [(defect_of(fault), litert_confirms(report, fault)) for fault in report.faults]
    defects.update(found)
    if found and all(name and is_confirmed is not False for name, is_confirmed in found):
        return "listed defect"
    print(
        f"{log}: {report.verdict}, {[fault.name for fault in report.faults]}, {found}", flush=True
    )
    return str(report.verdict)


def check(folder, models, defects):
    """Count the outcomes, and print each dump that neither passes nor has a listed defect."""
    counts = {"model": Counter(), "case": Counter()}
    for model in models:
        log, counter = folder / f"{model.stem}.log", counts[model.name.partition(".")[0]]
        if log.exists():
            counter[outcome(model, log, defects)] += 1
        elif log.with_suffix(".refused").exists():
            counter["not run by Arm NN"] += 1
    for kind, counter in counts.items():
        print(f"{folder.name}, {kind}s: {dict(counter)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", nargs="+", default=["*"], help=f"among {', '.join(RUNS)}")
    parser.add_argument(
        "--subjects", nargs="+", default=["*"], help="such as 'model.*' or 'case.Add*'"
    )
    parser.add_argument("--seeds", type=int, default=6, help="samples of each case and kind")
    parser.add_argument("--only", choices=["dump", "check"])
    arguments = parser.parse_args()

    def is_chosen(name, globs):
        return any(fnmatchcase(name, glob) for glob in globs)

    write_subjects(arguments.folder / "models", arguments.seeds)
    models = sorted((arguments.folder / "models").glob("*.tflite"))
    models = [model for model in models if is_chosen(model.stem, arguments.subjects)]
    defects = Counter()
    for run, options in RUNS.items():
        if is_chosen(run, arguments.runs):
            if arguments.only != "check":
                dump(arguments.folder / run, models, options)
            if arguments.only != "dump":
                check(arguments.folder / run, models, defects)
    for (name, is_confirmed), count in sorted(defects.items(), key=str):
        print(f"{name}: {count} layers, {WORDS[is_confirmed]}")


if __name__ == "__main__":
    main()
