"""The speed of `diff` and `check`, beside Polygraphy and beside the run that writes the dump.

    python -m benchmarks.compare [MODEL]

MODEL defaults to the shared MobileNetV2, whose log is 50 MB. For whole processes the peer is
`armdebug run -p`, so a ratio of 0.67 or more means at most 1.5 times as long.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from polygraphy.comparator import Comparator, IterationResult, RunResults
from polygraphy.logger import G_LOGGER

import armdebug
from benchmarks.devices import REAL
from benchmarks.timing import ARMDEBUG, best_of, print_heading, print_row, process
from tests.compare.device import recorded
from tests.support import SHARED
from tests.support.oracles import random_inputs

MANY = [
    "mobilenet_v2_1.0_224_quant",
    "mobilenet_v1_0.25_128_quant",
    "face_detection_front",
    "kws_ref_model",
]


def in_process(network, inputs, rounds):
    """CpuRef's tensors against GpuAcc's, which differ by rounding almost everywhere."""
    a, b = (recorded(armdebug.Runtime, network, inputs, backends=[x]) for x in ("CpuRef", "GpuAcc"))
    b = [record for record in b if record.origin.operator != "Constant"]
    outputs = {record.name: record.name.removeprefix("fused-").split("-into-")[0] for record in b}
    a = [record for record in a if record.name in outputs.values()]
    results = RunResults()
    for label, records in (("a", a), ("b", b)):
        arrays = {outputs.get(record.name, record.name): record.data for record in records}
        results.append((label, [IterationResult(arrays, runner_name=label)]))
    G_LOGGER.module_severity = G_LOGGER.CRITICAL
    times = best_of(
        rounds, lambda: armdebug.diff(a, b), lambda: Comparator.compare_accuracy(results)
    )
    values = sum(record.data.size for record in a)
    print_row(f"diff of {len(a)} tensors, {values / 1e6:.1f} million values; Polygraphy", *times)


def many_inferences(model, rounds, count=20):
    """LiteRT's tensors in memory, beside its reference kernels merely making them again."""
    network = armdebug.load_network(model)
    inferences = [random_inputs(network, seed) for seed in range(count)]
    dump = REAL["LiteRT"]([(network, inferences)], None)[0]
    interpreter = Interpreter(
        str(model),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    places = [details["index"] for details in interpreter.get_input_details()]

    def run():
        for arrays in inferences:
            for place, array in zip(places, arrays, strict=True):
                interpreter.set_tensor(place, array)
            interpreter.invoke()

    assert armdebug.check(network, dump).passed
    print_row(model.stem, *best_of(rounds, lambda: armdebug.check(network, dump), run))


def as_processes(model, inputs, folder, rounds):
    paths = [folder / f"{number}.npy" for number in range(len(inputs))]
    for path, array in zip(paths, inputs, strict=True):
        np.save(path, array)
    run = [ARMDEBUG, "run", "-m", model, "-d", ",".join(map(str, paths)), "-N"]
    a, b, again = (folder / f"{name}.log" for name in ("a", "b", "again"))
    write = process(*run, "-p", output=again)
    process(*run, "-p", output=a)()
    process(*run, "-p", "-c", "GpuAcc", output=b)()
    jobs = {
        "diff of two equal logs": ("diff", a, again),
        "diff of CpuRef's and GpuAcc's logs": ("diff", a, b),
        "diff -m of the same": ("diff", a, b, "-m", model),
        "check of CpuRef's log": ("check", "-m", model, a),
        "check of GpuAcc's log": ("check", "-m", model, b),
    }
    commands = [process(ARMDEBUG, *words) for words in jobs.values()]
    peer, *times = best_of(rounds, write, *commands)
    for title, taken in zip(jobs, times, strict=True):
        print_row(f"{title}; run -p ({a.stat().st_size / 1e6:.0f} MB)", taken, peer)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    default = SHARED / "models" / "mobilenet_v2_1.0_224_quant.tflite"
    parser.add_argument("model", nargs="?", type=Path, default=default)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    network = armdebug.load_network(arguments.model)
    inputs = random_inputs(network)
    print_heading("check of 20 inferences; LiteRT's reference kernels")
    for name in MANY:
        many_inferences(SHARED / "models" / f"{name}.tflite", arguments.rounds)
    print_heading("In process")
    in_process(network, inputs, arguments.rounds)
    print_heading("Whole processes")
    with tempfile.TemporaryDirectory() as folder:
        as_processes(arguments.model, inputs, Path(folder), arguments.rounds)


if __name__ == "__main__":
    main()
