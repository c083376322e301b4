"""`check` each real model on each runtime, here and on the emulated board.

    python -m benchmarks.runtimes [--targets GLOB] [--models GLOB]

Each should pass. Where one does not, the blamed layer is run on the format's reference kernels,
from the inputs that the runtime gave it, for a second opinion. The board is reached over ssh.
"""

import argparse
import os
import tempfile
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

import armdebug
from armdebug.formats.format import format_named
from armdebug.probe.notes import RanOn, TargetNote
from tests.onnx_import.models import image_model, quantized_convnet, small_convnet, text_model
from tests.runtimes.servers import sshd
from tests.support import SHARED
from tests.support.oracles import random_inputs

#: Each with the kind of model that it reads, and its keywords.
TARGETS = {
    "tflite": ("tflite", {"runtime": "tflite"}),
    "xnnpack": ("tflite", {"runtime": "xnnpack"}),
    "tflite-micro": ("tflite", {"runtime": "tflite-micro"}),
    "onnxruntime": ("onnx", {"runtime": "onnxruntime"}),
    "litert-gpu": ("tflite", {"runtime": "litert-gpu"}),
    "board-xnnpack": ("tflite", {"runtime": "xnnpack"}),
    "board-xnnpack-fp16": ("tflite", {"runtime": "xnnpack", "fp16": True}),
    "board-onnxruntime": ("onnx", {"runtime": "onnxruntime"}),
}
ONNX_MODELS = {
    "convnet": lambda folder: (small_convnet(folder / "convnet.onnx"), None),
    "convnet-QDQ": lambda folder: (quantized_convnet(folder, "QDQ"), None),
    "convnet-QOperator": lambda folder: (quantized_convnet(folder, "QOperator"), None),
    "convnet-dynamic": lambda folder: (quantized_convnet(folder, "dynamic"), None),
    "shufflenet": lambda folder: image_model("shufflenet", folder),
    "MiniLM": lambda folder: text_model("model"),
    "MiniLM-quantized": lambda folder: text_model("model_quantized"),
}


def subjects(kind, glob, folder):
    """Each model's name, network and inputs."""
    if kind == "tflite":
        for path in sorted(SHARED.glob(f"models/{glob}.tflite")):
            if "vela" not in path.name:  # compiled for an NPU
                network = armdebug.load_network(path)
                yield path.stem, network, random_inputs(network)
        return
    for name in (name for name in ONNX_MODELS if fnmatchcase(name, glob)):
        path, inputs = ONNX_MODELS[name](folder)
        shapes = {key: x.shape for key, x in inputs.items()} if inputs else [(2, 3, 12, 12)]
        network = armdebug.load_network(path, shapes=shapes)
        yield name, network, list(inputs.values()) if inputs else random_inputs(network)


def computes_floats(network):
    floats = [layer for layer in network.layers if layer.outputs[0].info.dtype.is_float]
    return 2 * len(floats) > len(network.layers)


def second_opinion(report, folder):
    """Whether the reference kernels give what we expected of the culprit, and not what came."""
    bug = Path(tempfile.mkdtemp(dir=folder))
    kind = report.network.model.format
    reference = format_named(kind).reference
    armdebug.write_repro(report, bug)
    inputs = sorted(bug.glob("input_*.npy"))
    [outputs] = armdebug.run(bug / f"model.{kind}", inputs, runtime=reference)
    golden = np.float64(*outputs.values())
    ours, theirs = (abs(np.load(bug / f"{x}.npy") - golden).max() for x in ("expected", "actual"))
    return f"{reference} is {ours:.3g} from our replay and {theirs:.3g} from the runtime"


def outcome(network, inputs, options, folder):
    """A word, and what else there is to say."""
    try:
        report = armdebug.check(network, inputs=[inputs], **options)
    except armdebug.Error as error:
        return "refused", str(error).partition(": ")[2][:200]
    notes = [x for x in report.findings if isinstance(x, TargetNote) and not isinstance(x, RanOn)]
    remarks = [type(note).__name__ for note in notes]
    if not report.passed:
        remarks += [report.headline, *report.warnings[:2]]
    if report.culprit:
        remarks += [report.culprit.cause or report.culprit.where, second_opinion(report, folder)]
    return "passes" if report.passed else report.verdict.value, "; ".join(remarks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", default="*", metavar="GLOB")
    parser.add_argument("--models", default="*", metavar="GLOB")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sshd(folder := Path(scratch)) as board:
        os.environ["PATH"] = f"{board.clients}:{os.environ['PATH']}"
        for target in (name for name in TARGETS if fnmatchcase(name, arguments.targets)):
            (kind, options), counts = TARGETS[target], Counter()
            if target.startswith("board"):
                options = options | {"on": board.address}
            for name, network, inputs in subjects(kind, arguments.models, folder):
                if computes_floats(network) or not options.get("fp16"):
                    word, remark = outcome(network, inputs, options, folder)
                    counts[word] += 1
                    print(f"{target:18} {name:36} {word:12} {remark}".rstrip(), flush=True)
            print(f"{target}: {dict(counts)}\n", flush=True)


if __name__ == "__main__":
    main()
