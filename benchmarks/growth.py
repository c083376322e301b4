"""How each command's time and memory grow with ten times the layers, inferences or records.

    python -m benchmarks.growth [layers | inferences | records]...

Each figure is of one whole process, once the loops are compiled.
"""

import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np

import armdebug
from armdebug.formats.tflite.builder import ModelBuilder
from benchmarks.timing import peak_megabytes

SHAPE = 1, 24, 24, 16
RUN = "-m model.tflite -d data.npy"
COMMANDS = (
    f"run {RUN} -N --dump-dir ours",
    f"run {RUN} -N --dump-dir theirs -T xnnpack",
    "check -m model.tflite theirs",
    "diff ours theirs -m model.tflite",
    f"check {RUN} -T xnnpack",
    "accuracy model.tflite -d data.npy",
    "instrument model.tflite tapped.tflite",
)


def write_network(layers, inferences):
    """Residual blocks of one convolution each, and their inputs."""
    model, random = ModelBuilder(), np.random.default_rng(0)
    x = model.input(SHAPE)
    for _ in range(layers // 2):
        sizes = (16, 3, 3, 16), (16,)
        inputs = [x, *(model.constant(np.float32(random.normal(0, 0.004, s))) for s in sizes)]
        fields = {"strideH": 1, "strideW": 1}
        inner = model.operator("CONV_2D", inputs, [model.tensor(SHAPE)], "Conv2DOptions", **fields)
        x = model.operator("ADD", [x, inner], [model.tensor(SHAPE)], "AddOptions")
    model.save(Path("model.tflite"))
    np.save("data.npy", np.float32(random.normal(size=(inferences, *SHAPE[1:]))))
    return COMMANDS


def write_records(count):
    """A log of two values in each record, and a thousand records in each inference."""
    with Path("tiny.log").open("wb") as log:
        for number in range(count):
            layer = number % 1000
            name = f"Add:0:{layer}" if layer else "input"
            log.write(armdebug.format_record(np.float32([[1.5, number % 97]]), layer + 1, name, 0))
    return "ls tiny.log", "diff tiny.log tiny.log"


#: What grows, how to write a job of some size, and the smaller size.
JOBS = {
    "layers": (lambda size: write_network(size, 1), 200),
    "inferences": (lambda size: write_network(20, size), 100),
    "records": (write_records, 100_000),
}


def measure(write, size):
    """Each command's seconds and peak megabytes."""
    figures = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for command in write(size):
            start = time.perf_counter()
            peak = peak_megabytes(sys.executable, "-m", "armdebug", *command.split())
            figures[command] = f"{time.perf_counter() - start:7.1f} s {peak:5} MB"
    return figures


def main():
    for name in sys.argv[1:] or JOBS:
        write, size = JOBS[name]
        measure(write, size // 10)  # compiles the loops
        small, large = measure(write, size), measure(write, 10 * size)
        print(f"\n{name:<68}{size:>18,}{10 * size:>19,}")
        for command in small:
            print(f"{command:<68}{small[command]} {large[command]}", flush=True)


if __name__ == "__main__":
    main()
