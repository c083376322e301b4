"""Whether `check` passes every healthy dump of the shared models.

    python -m benchmarks.false_alarms [--seeds N] [--slow] [MODEL...]

Each run is checked as a log, with every second layer left out, and by its outputs alone. A cell
gives the largest own error over its tolerance in the whole log: at 1 it would be an alarm.
"""

import argparse
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

import armdebug
from armdebug.reports.report import NothingComparedError
from armdebug.runtimes.litert import LiteRtRunner
from tests.compare.device import recorded, summing_in_float16, write_log
from tests.support import SHARED
from tests.support.oracles import ArmNNRefusal, armnn_dumps, random_inputs

#: Without `--slow`, Arm NN is spared models of more values than this: it takes a minute on each.
LARGE = 2_000_000
ARMNN_FAILS_ON = ("person_detect", "traffic_model", "kws_ref_model_float32")


def inputs_of(network, seed):
    """Noise, then smooth pictures, then flat ones, on which rounding errors do not cancel."""
    arrays = random_inputs(network, seed)
    rng = np.random.default_rng(seed)
    for index, array in enumerate(arrays):
        if array.ndim == 4 and seed % 3:
            block = 8 if seed % 3 == 1 else max(array.shape)
            coarse = array[:, ::block, ::block].repeat(block, 1).repeat(block, 2)
            arrays[index] = array = coarse[:, : array.shape[1], : array.shape[2]].copy()
        if array.dtype.kind == "f":
            arrays[index] = (array * rng.choice([1, 2, 8]) - rng.choice([0, 0.5])).astype("f")
    return arrays


def armnn(network, *inferences, folder, fp16=False):
    job = network.model.path, [array for inputs in inferences for array in inputs]
    (log,) = armnn_dumps([job], folder, fp16)
    return None if isinstance(log, ArmNNRefusal) else list(armdebug.load(log))


def devices(network, folder, slow):
    """For each source of healthy dumps that suits the model, a function that gives records."""
    slots = [slot for layer in network.layers for slot in layer.outputs if layer.data is None]
    is_float = all(slot.info.dtype == "float32" for slot in slots)
    has_armnn = slow or sum(slot.info.size for slot in slots) < LARGE
    has_armnn &= network.model.path.stem not in ARMNN_FAILS_ON
    on_gpu = partial(recorded, armdebug.Runtime, backends=["GpuAcc", "CpuRef"])
    is_stateless = not any(layer.operator.stateful for layer in network.layers)
    return {
        "Arm NN": has_armnn and partial(armnn, folder=folder),
        "..fp16": has_armnn and is_float and partial(armnn, folder=folder, fp16=True),
        "LiteRT": partial(recorded, LiteRtRunner),
        "GpuAcc": on_gpu,
        ".fp16": is_float and partial(on_gpu, fp16=True),
        "sum16": is_float and is_stateless and summing_in_float16,
    }


def reports(network, records, inferences, folder):
    """The checks of one run: whole, with gaps, and as one long gap."""
    log = armdebug.load(write_log(folder / "whole.log", records))
    whole = armdebug.check(network, log)
    yield "whole", whole
    rows = [row for row in whole.layers if row.layer and row.layer.operator.family and row.metrics]
    rows = [row for row in rows if not row.inference]
    lost = {row.dumped_as or row.name for row in rows[:-1:2] if row.name} - {rows[-1].name}
    kept = [record for record in log if record.name not in lost]
    yield "gaps", armdebug.check(network, kept, layers=["!*"])
    outputs = set(network.outputs.values())
    ends = {(row.dumped_as or row.name, row.slot) for row in rows if row.tensor in outputs}
    starts = {(name, 0) for name in network.inputs}
    kept = [record for record in log if (record.name, record.slot) in ends | starts]
    with suppress(NothingComparedError):  # an ArgMax in the gap: `check` says that it cannot tell
        yield "outputs", armdebug.check(network, kept, layers=["!*"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", help="names, or paths (default: every shared model)")
    parser.add_argument("--seeds", type=int, default=3, help="inputs for each model")
    parser.add_argument("--slow", action="store_true", help="run Arm NN on the large models too")
    arguments = parser.parse_args()
    names = arguments.models or sorted(p.stem for p in (SHARED / "models").glob("*.tflite"))
    alarms, checks, header = [], 0, None
    for name in names:
        path = Path(name) if Path(name).is_file() else SHARED / "models" / f"{name}.tflite"
        try:
            network = armdebug.load_network(path)
        except armdebug.Error:
            continue
        inferences = [inputs_of(network, seed) for seed in range(arguments.seeds)]
        cells = {}
        with tempfile.TemporaryDirectory() as scratch:
            for device, run in devices(network, Path(scratch), arguments.slow).items():
                records, cells[device] = run and run(network, *inferences), "-"
                for form, report in (
                    reports(network, records, inferences, Path(scratch)) if records else ()
                ):
                    checks += 1
                    if form == "whole":
                        cells[device] = f"{max(row.own_ratio or 0 for row in report.layers):.2f}"
                    if not report.passed:
                        where = report.culprit.where if report.culprit else report.problems
                        alarms.append(f"{path.stem}, {device}, {form}: {report.headline} {where}")
        if not header:
            print(header := f"{'':36}" + "".join(f"{device:>7}" for device in cells))
        print(f"{path.stem:36}" + "".join(f"{cell:>7}" for cell in cells.values()), flush=True)
    print(*alarms, f"{len(alarms)} false alarms in {checks} checks", sep="\n")
    return bool(alarms)


if __name__ == "__main__":
    sys.exit(main())
