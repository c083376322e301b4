"""Whether `check` passes every healthy whole dump of the shared models, and blames no other.

    python -m benchmarks.false_alarms [--seeds N] [--slow] [MODEL...]

Each run is checked whole, without half of its layers, and by its outputs alone. A whole dump must
pass. The others may be inconclusive. A cell gives the largest own error over its tolerance in the
whole dump: at 1 it would be an alarm.
"""

import argparse
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

import armdebug
from benchmarks.devices import REAL, cut, inputs_of, is_float
from tests.compare.device import recorded, summing_in_float16, write_log
from tests.support import SHARED

#: Without `--slow`, Arm NN is spared models of more values than this: it takes a minute on each.
LARGE = 2_000_000
#: It crashes on these, or has a defect that they set off.
ARMNN_FAILS_ON = ("person_detect", "traffic_model", "kws_ref_model_float32", "trained_lstm_int8")
COLUMNS = {
    "LiteRT": "LiteRT",
    "XNN": "XNNPACK",
    "ORT": "ONNX Runtime",
    "20.08": "Arm NN 20.08",
    "..fp16": "Arm NN 20.08, float16",
    "CpuAcc": "CpuAcc",
    "...fp16": "CpuAcc, float16",
}


def real(runtime, network, inferences, folder):
    return REAL[runtime]([(network, inferences)], folder)[0]


def as_text(run, network, inferences, folder, **options):
    return armdebug.load(write_log(folder / "run.log", run(network, *inferences, **options)))


def suits(runtime, network, slow):
    if (runtime == "ONNX Runtime") != (network.model.format == "onnx"):
        return False
    if runtime.startswith(("Arm NN", "CpuAcc")):
        slots = (slot for x in network.layers if not x.is_constant for slot in x.outputs)
        is_small = slow or sum(slot.info.size for slot in slots) < LARGE
        is_known = network.model.path.stem not in ARMNN_FAILS_ON
        return is_small and is_known and ("float16" not in runtime or is_float(network))
    return True


def devices(network, slow):
    """For each source of healthy dumps, a function that gives one, if it suits the model."""
    on_gpu = partial(as_text, partial(recorded, armdebug.Runtime), backends=["GpuAcc", "CpuRef"])
    is_stateless = not any(layer.operator.stateful for layer in network.layers)
    is_tflite = network.model.format == "tflite"
    return {
        **{x: suits(name, network, slow) and partial(real, name) for x, name in COLUMNS.items()},
        "GpuAcc": on_gpu,
        ".fp16": is_float(network) and partial(on_gpu, fp16=True),
        "sum16": is_float(network)
        and is_stateless
        and is_tflite
        and partial(as_text, summing_in_float16),
    }


def reports(network, dump):
    """The checks of one run: whole, with gaps, and as one long gap."""
    whole = armdebug.check(network, dump)
    yield "whole", whole
    for form in ("gaps", "outputs"):
        part, globs = cut(dump, whole, form, np.random.default_rng(0))
        yield form, armdebug.check(network, part, layers=globs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", help="names, or paths (default: every shared model)")
    parser.add_argument("--seeds", type=int, default=3, help="inputs for each model")
    parser.add_argument("--slow", action="store_true", help="run Arm NN on the large models too")
    arguments = parser.parse_args()
    names = arguments.models or sorted(p.stem for p in (SHARED / "models").glob("*.tflite"))
    alarms, counts, header = 0, Counter(), None
    for name in names:
        path = Path(name) if Path(name).is_file() else SHARED / "models" / f"{name}.tflite"
        try:
            network = armdebug.load_network(path)
        except armdebug.Error:
            continue
        inferences = [inputs_of(network, seed) for seed in range(arguments.seeds)]
        cells = {}
        with tempfile.TemporaryDirectory() as scratch:
            for device, run in devices(network, arguments.slow).items():
                dump, cells[device] = run and run(network, inferences, Path(scratch)), "-"
                for form, report in reports(network, dump) if dump else ():
                    counts[form, "passed" if report.passed else str(report.verdict)] += 1
                    if form == "whole":
                        cells[device] = f"{max(row.own_ratio or 0 for row in report.layers):.2f}"
                    if report.faults or (form == "whole" and not report.passed):
                        alarms += 1
                        print(f"{path.stem}, {device}, {form}: {report.headline}", *report.problems)
        if not header:
            print(header := f"{'':36}" + "".join(f"{device:>8}" for device in cells))
        print(f"{path.stem:36}" + "".join(f"{cell:>8}" for cell in cells.values()), flush=True)
    for (form, verdict), number in sorted(counts.items()):
        print(f"{form}, {verdict}: {number}")
    print(f"{alarms} false alarms in {counts.total()} checks")
    return bool(alarms)


if __name__ == "__main__":
    sys.exit(main())
