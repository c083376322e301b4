"""Getting every tensor of a network on the CPU, beside LiteRT and the real Arm NN.

    python -m benchmarks.run [--no-armnn] [MODEL.tflite...]

Arm NN's dumps are also compared with ours, byte for byte. It takes a minute on a large model.
"""

import argparse
import shutil
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import orjson
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import armdebug
from benchmarks.timing import ARMDEBUG, best_of, peak_megabytes, print_heading, print_row, process
from tests.support import SHARED
from tests.support.oracles import armnn_dump, random_inputs, record_lines
from tests.support.tflite import small_convnet

MODELS = [
    "mobilenet_v2_1.0_224_quant",
    "tf2_mobilenet_v2_1.0_224_ptq",
    "mobilenet_v1_0.25_128_quant",
    "vww_96_float",
    "pretrainedResnet",
    "kws_ref_model",
    "face_detection_front",
]
#: LiteRT's kernels. By default it hands what it can to XNNPACK, which preserves tensors too.
REFERENCE = OpResolverType.BUILTIN_REF
OPTIMIZED = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
XNNPACK = OpResolverType.AUTO


def litert(model, inputs, kernels, threads=2):
    """An interpreter that preserves its tensors, and a job that runs it."""
    interpreter = Interpreter(
        str(model),
        num_threads=threads,
        experimental_op_resolver_type=kernels,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    sources = [details["index"] for details in interpreter.get_input_details()]

    def invoke():
        for index, array in zip(sources, inputs, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()

    return interpreter, invoke


def callback(backend, kernels, model, _):
    network, kept = armdebug.load_network(model), []
    inputs = random_inputs(network)
    runtime = armdebug.Runtime(network, [backend], kept.append)
    # On small models, a second thread slows some of LiteRT's kernels many times over.
    peers = [litert(model, inputs, kernels, threads)[1] for threads in (1, 2)]
    ours, *theirs = best_of(4, lambda: (kept.clear(), runtime.run(inputs)), *peers, repeats=6)
    print_row(model.stem, ours, min(theirs))


def text_folder(model, scratch):
    network = armdebug.load_network(model)
    inputs = random_inputs(network)
    interpreter, invoke = litert(model, inputs, XNNPACK)
    slots = [slot for layer in network.layers if layer.data is None for slot in layer.outputs]
    folders = (scratch / "folders" / str(number) for number in range(1000))

    def peer():
        invoke()
        folder = next(folders)
        folder.mkdir(parents=True)
        for index in (slot.tensor[0] for slot in slots if slot.tensor):
            text = orjson.dumps(interpreter.get_tensor(index), option=orjson.OPT_SERIALIZE_NUMPY)
            (folder / f"{index}.json").write_bytes(text)

    def ours(backend):
        runtime = armdebug.Runtime(network, [backend], next(folders), layers="!Constant:*")
        return lambda: runtime.run(inputs)

    theirs, *times = best_of(3, peer, ours("CpuRef"), ours("GpuAcc"), repeats=4)
    fastest, backend = min(zip(times, ("CpuRef", "GpuAcc"), strict=True))
    print_row(f"{model.stem} on {backend}", fastest, theirs)
    shutil.rmtree(scratch / "folders")


def whole_process(model, scratch):
    inputs = random_inputs(armdebug.load_network(model))
    paths = [scratch / f"{number}.npy" for number in range(len(inputs))]
    for path, array in zip(paths, inputs, strict=True):
        np.save(path, array)
    start = time.perf_counter()
    theirs = armnn_dump(model, inputs, scratch)
    peer = time.perf_counter() - start
    for backend in ("GpuAcc", "CpuRef"):
        caches = Path(tempfile.mkdtemp(dir=scratch))
        command = "run", "-m", model, "-c", backend, "-d", ",".join(map(str, paths)), "-p"
        empty = {"XDG_CACHE_HOME": str(caches), "NUMBA_CACHE_DIR": str(caches / "numba")}
        run = process(ARMDEBUG, *command, output=scratch / "ours.log", **empty)
        print_row(f"{model.stem} on {backend}, first ever", *best_of(1, run), peer)
        print_row(f"{model.stem} on {backend}", *best_of(5, run), peer)
        print(f"  {min(peak_megabytes(ARMDEBUG, *command) for _ in range(2))} MB with warm caches")
    expected, ours = (record_lines(log.read_bytes()) for log in (theirs, scratch / "ours.log"))
    same = sum(map(set(ours).__contains__, expected))
    print(f"  {same} of Arm NN's {len(expected)} records are in CpuRef's output, byte for byte")


def start_up(scratch):
    model, log = small_convnet(scratch / "tiny.tflite"), scratch / "tiny.log"
    process(ARMDEBUG, "run", "-m", model, "-p", output=log)()
    for words, library in (
        (["--help"], "numpy"),
        (["run", "-m", model, "-p"], "numba"),
        (["ls", log], "numba"),
        (["diff", log, log], "numba"),
        (["check", "-m", model, log], "numba"),
    ):
        peer = process(sys.executable, "-c", f"import {library}")
        print_row(
            f"{words[0]}, beside import {library}", *best_of(10, process(ARMDEBUG, *words), peer)
        )


def first_check(scratch):
    """With an empty cache of compiled loops, and then with a full one."""
    for name, dump in (("pretrainedResnet_quant", "int8"), ("pretrainedResnet", "float")):
        model, log = SHARED / f"models/{name}.tflite", SHARED / f"armnn-dumps/resnet_{dump}.log.gz"
        run = process(ARMDEBUG, "check", "-m", model, log, NUMBA_CACHE_DIR=str(scratch / name))
        print_row(name, *best_of(1, run), *best_of(3, run))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--no-armnn", action="store_true")
    arguments = parser.parse_args()
    models = arguments.models or [SHARED / "models" / f"{name}.tflite" for name in MODELS]
    warnings.filterwarnings("ignore", ".*experimental_preserve_all_tensors")
    sections = {
        "CpuRef, keeping all; LiteRT's reference kernels": partial(callback, "CpuRef", REFERENCE),
        "GpuAcc, keeping all; its optimized kernels": partial(callback, "GpuAcc", OPTIMIZED),
        "GpuAcc, keeping all; XNNPACK": partial(callback, "GpuAcc", XNNPACK),
        "A text folder; XNNPACK and orjson": text_folder,
    }
    if not arguments.no_armnn:
        sections["run -p, whole process; Arm NN"] = whole_process
    with tempfile.TemporaryDirectory() as scratch:
        for title, measure in sections.items():
            print_heading(title)
            for model in models:
                measure(model, Path(scratch))
        print_heading("Start-up, on a tiny model")
        start_up(Path(scratch))
        print_heading("The first check after installing; the second")
        first_check(Path(scratch))


if __name__ == "__main__":
    main()
