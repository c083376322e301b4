"""Every tensor of a network on GpuAcc over PoCL, beside LiteRT's optimized kernels on two threads.

    python benchmarks/pocl.py MODEL.tflite...

We keep each record in a callback. LiteRT preserves its tensors, and is timed both without and with
copying them out, which it takes to keep them past the next inference. Each figure is the best of
several rounds, in which the three take turns.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import armdebug
from workloads.cl.device import choose_device


def best_ms(jobs, rounds=5, repeats=10):
    """Each job runs several times in a row, as LiteRT's threads go on spinning after it ends."""
    times = np.empty((rounds, len(jobs), repeats))
    for index in np.ndindex(times.shape):
        start = time.perf_counter()
        jobs[index[1]]()
        times[index] = time.perf_counter() - start
    return 1000 * times.min(axis=(0, 2))


def measure(model):
    network = armdebug.load_network(model)
    rng = np.random.default_rng(0)
    infos = [slot.info for slot in network.inputs.values()]
    inputs = [rng.integers(0, 100, info.shape).astype(info.dtype.numpy) for info in infos]
    kept = []
    runtime = armdebug.Runtime(network, ["GpuAcc"], lambda record: kept.append(record.data))
    litert = Interpreter(str(model), num_threads=2, experimental_preserve_all_tensors=True)
    litert.allocate_tensors()
    sources = [details["index"] for details in litert.get_input_details()]
    slots = [slot for layer in network.layers if layer.inputs for slot in layer.outputs]
    results = {slot.tensor[0] for slot in slots if slot.tensor}

    def ours():
        kept.clear()
        runtime.run(inputs)

    def invoke():
        for index, array in zip(sources, inputs, strict=True):
            litert.set_tensor(index, array)
        litert.invoke()

    def copy_out():
        invoke()
        return [litert.get_tensor(index) for index in results]

    return best_ms([ours, invoke, copy_out])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+", type=Path)
    models = parser.parse_args().models
    warnings.filterwarnings("ignore", ".*experimental_preserve_all_tensors")
    print(f"OpenCL on {choose_device().name}")
    print(f"{'model':36}{'ours, ms':>9}{'LiteRT':>9}{'ratio':>7}{'copying':>9}{'ratio':>7}")
    for model in models:
        ours, *peers = measure(model)
        figures = "".join(f"{ms:9.2f}{ms / ours:6.2f}x" for ms in peers)
        print(f"{model.stem:36}{ours:9.2f}{figures}", flush=True)


if __name__ == "__main__":
    main()
