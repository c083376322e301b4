"""Real ONNX models beside ONNX Runtime, and ONNX's node cases, on both backends.

    python -m benchmarks.onnx_models [MODEL...] [--cases]

Both sides hand every tensor to a callback, so ONNX Runtime's graph optimizations are off. Each
dump, ONNX Runtime's included, also goes through `check`, which must pass it.
"""

import argparse
import tempfile
from collections import Counter
from functools import partial

import armdebug
from armdebug.runtimes.onnxruntime import OnnxRuntimeRunner
from benchmarks.timing import best_of, print_heading, print_row
from tests.onnx_import.models import IMAGE_MODELS, TEXT_MODELS, image_model, text_model
from tests.onnx_import.node_cases import DEVICES, UNREACHABLE, node_cases, outcome


def measure(name, folder):
    path, inputs = image_model(name, folder) if name in IMAGE_MODELS else text_model(name, 128)
    network = armdebug.load_network(path, shapes={key: x.shape for key, x in inputs.items()})
    records = []
    runners = [armdebug.Runtime(network, backend, records.append) for backend in DEVICES]
    runners.append(OnnxRuntimeRunner(network, records.append))

    def run(runner):
        records.clear()
        runner.run(inputs)

    for runner in runners:
        run(runner)
        report = armdebug.check(network, records)
        assert report.exit_status() == 0, (name, runner, report.culprit)
    *ours, peer = best_of(7, *(partial(run, runner) for runner in runners))
    for backend, seconds in zip(DEVICES, ours, strict=True):
        print_row(f"{name} on {backend}", seconds, peer)


def count_cases(backend):
    counts = Counter()
    for case in node_cases():
        status = outcome(case, backend).status
        is_known = status == "wrong" and UNREACHABLE.match(case.name)
        counts["off by rounding" if is_known else status] += 1
    print(f"{backend}: of {counts.total()} node cases, {dict(counts)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=IMAGE_MODELS + TEXT_MODELS)
    parser.add_argument("--cases", action="store_true", help="count the node cases instead")
    arguments = parser.parse_args()
    if arguments.cases:
        for backend in DEVICES:
            count_cases(backend)
        return
    print_heading("Every tensor of one inference, beside ONNX Runtime")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.models:
            measure(name, folder)


if __name__ == "__main__":
    main()
