"""Times every operator on both backends, small and large, beside LiteRT's reference kernels.

    python -m benchmarks.operators [PATTERN] [--seed N]

The samples are those of the tests. Each time is of the layers alone, with their inputs in place:
LiteRT's `invoke`, and our workloads' `execute` up to the moment that the device is idle.
"""

import argparse
import re
import statistics
import tempfile

from ai_edge_litert.interpreter import Interpreter, OpResolverType

import armdebug
from armdebug.audit.samples import all_cases
from benchmarks.timing import best_of
from workloads import BACKENDS, Tensor, workload_class
from workloads.cl.device import open_device

#: LiteRT works these out once, before the first `invoke`, or they read no values.
_NOT_COMPARED = ("Range", "Shape", "Rank")
_NOISE = 1.25  # a ratio within which times that memory bounds count as level


def ours(sample, backend):
    network = armdebug.Runtime(sample.network, [backend]).optimized
    fed = dict(zip(network.inputs.values(), sample.inputs, strict=True))
    tensors, workloads = {}, []
    for layer in network.layers:
        for slot in layer.outputs:
            tensors[slot] = Tensor(slot.info, constant=layer.data is not None)
            if (values := fed.get(slot, layer.data)) is not None:
                tensors[slot].data = values
        if layer.operator.family:
            inputs = [slot and tensors[slot] for slot in layer.inputs]
            outputs = [tensors[slot] for slot in layer.outputs]
            workloads.append(
                workload_class(backend, layer.operator)(inputs, outputs, layer.descriptor)
            )

    def run():
        for workload in workloads:
            for output in workload.outputs:  # as a runtime has done by the next inference
                output.release()
            workload.execute()
        if backend == "GpuAcc":
            open_device().queue.finish()

    return run


def litert(model, inputs):
    interpreter = Interpreter(str(model), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    for details, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], array)
    return interpreter.invoke


def measure(case, kind, folder, seed, large):
    """The seconds that each backend takes, and then LiteRT if it has the operator."""
    sample = case.sample(kind, folder, seed, large=large)
    runs = [ours(sample, backend) for backend in BACKENDS]
    if sample.twin and case.operator not in _NOT_COMPARED:
        native = kind in case.native.split()
        inputs = sample.inputs if native else sample.twin_inputs
        runs.append(litert(sample.model if native else sample.twin, inputs))
    slowest = max(best_of(2, *runs))
    return best_of(min(max(int(0.03 / slowest), 3), 30), *runs)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    names = "".join(f"{name:>8}" for name in (*BACKENDS, "LiteRT"))
    print(f"{'':44}{'small, µs':>24}{'large, µs':>24}\n{'':44}{names}{names}")
    ratios = {backend: [] for backend in BACKENDS}
    for case in (case for case in all_cases() if re.search(arguments.pattern, case.name)):
        for kind in dict.fromkeys([case.kinds[0], *{"qint8"} & {*case.native.split()}]):
            with tempfile.TemporaryDirectory() as folder:
                small, large = (measure(case, kind, folder, arguments.seed, n) for n in (0, 1))
            behind = []
            for backend, seconds in zip(BACKENDS, large[:-1], strict=False):
                if len(large) > len(BACKENDS):
                    ratios[backend].append(large[-1] / seconds)
                    if seconds > large[-1] * _NOISE:
                        behind.append(backend)
            cells = ("".join(f"{t * 1e6:8.0f}" for t in row).ljust(24) for row in (small, large))
            print(f"{case.name[:36]:36}{kind:>8}{''.join(cells)}", *behind, flush=True)
    for backend, speeds in ratios.items():
        slower, far = sum(s < 1 for s in speeds), sum(s < 1 / _NOISE for s in speeds)
        mean = statistics.geometric_mean(speeds or [1])
        print(
            f"{backend}, on {len(speeds)} large samples: {mean:.2f}x"
            f" LiteRT's speed (geometric mean); slower on {slower}, by over a quarter on {far}"
        )


if __name__ == "__main__":
    main()
