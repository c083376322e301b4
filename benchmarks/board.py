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

import armdebug
from armdebug.audit.samples import all_cases
from tests.support import SHARED
from tests.support.board import board_dumps
from tests.support.oracles import litert_outputs, random_inputs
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


def write_subjects(folder, seeds):
    """Save each model with its inputs. A case is `case.NAME.KIND.SEED`, a model `model.NAME`.

    From seed 3 on, cases avoid the scalars and negative axes that Arm NN often refuses.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for model in SHARED.glob("models/*.tflite"):
        target = folder / f"model.{model.name}"
        if not target.exists() and "vela" not in model.name:
            save(target, model, random_inputs(armdebug.load_network(model)))
    cases = [(case, kind) for case in all_cases() for kind in case.kinds if kind in KINDS]
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(seeds):
            if any(folder.glob(f"case.*.{seed}.tflite")):
                continue
            for case, kind in cases:
                sample = case.sample(kind, scratch, seed, plain=seed >= 3)
                if sample.model:
                    save(folder / f"case.{sample.model.name}", sample.model, sample.inputs)


def save(target, model, inputs):
    np.savez(target.with_suffix(".npz"), *inputs)
    shutil.copyfile(model, target)


def inputs_of(model):
    return list(np.load(model.with_suffix(".npz")).values())


def has_floats(model):
    layers = armdebug.load_network(model).layers
    return any(
        x.outputs[0].info.dtype.is_float
        for x in layers
        if x.inputs and x.inputs[0].info.dtype.is_float
    )


def dump(folder, models, options):
    """Run the models that have neither a log nor a refusal in the folder yet."""
    folder.mkdir(exist_ok=True)
    if options.get("fp16") or options.get("fast_math"):
        models = list(filter(has_floats, models))
    done = {path.stem for path in folder.iterdir()}
    models = [model for model in models if model.stem not in done]
    if not models:
        return
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        logs = board_dumps([(model, inputs_of(model)) for model in models], scratch, **options)
        for model, log in zip(models, logs, strict=True):
            if isinstance(log, Path):
                log.rename(folder / f"{model.stem}.log")
            else:
                (folder / f"{model.stem}.refused").write_text(str(log))


def second_opinion(model, log):
    """How far the device's outputs, and ours, are from those of LiteRT's reference kernels."""
    network, inputs = armdebug.load_network(model), inputs_of(model)
    try:
        expected = litert_outputs(model, inputs)[-1]
    except (RuntimeError, ValueError):
        return "LiteRT does not run it"
    ours = list(armdebug.Runtime(network).run(inputs).values())[-1]
    theirs = armdebug.load(log)[-1].data
    if theirs.size != expected.size:
        return f"the device gives {theirs.size} values, and LiteRT {expected.size}"
    errors = [np.abs(x.ravel() - np.float64(expected).ravel()).max() for x in (theirs, ours)]
    return "from LiteRT, the device is {:.3g} and we are {:.3g}".format(*errors)


def check(folder, models):
    """Print each dump that does not pass, and count the verdicts."""
    counts = Counter()
    for model in models:
        log = folder / f"{model.stem}.log"
        if not log.exists():
            counts["refused by Arm NN"] += log.with_suffix(".refused").exists()
            continue
        try:
            report = armdebug.check(model, log)
        except Error as error:
            counts["refused by us"] += 1
            print(f"{folder.name} {model.stem}: {error}", flush=True)
            continue
        counts[str(report.verdict)] += 1
        if report.verdict not in ("identical", "rounding"):
            culprit = report.culprit and report.culprit.name
            opinion = second_opinion(model, log)
            print(f"{folder.name} {model.stem}: {report.verdict}, {culprit}; {opinion}", flush=True)
    print(f"{folder.name}: {dict(+counts)}", flush=True)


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
    for run, options in RUNS.items():
        if is_chosen(run, arguments.runs):
            if arguments.only != "check":
                dump(arguments.folder / run, models, options)
            if arguments.only != "dump":
                check(arguments.folder / run, models)


if __name__ == "__main__":
    main()
