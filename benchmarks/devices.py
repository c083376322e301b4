"""The runtimes whose dumps the campaign and the search for false alarms judge, and dumps' forms."""

import glob
from dataclasses import replace
from functools import partial

import numpy as np

import armdebug
from armdebug.runtimes.jobs import Finished, Job, tappable
from armdebug.runtimes.runner import run_jobs
from armdebug.runtimes.target import Target
from tests.support.board import board_dumps
from tests.support.oracles import ArmNNRefusal, armnn_dumps, random_inputs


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


def is_float(network):
    slots = (slot for layer in network.layers if not layer.is_constant for slot in layer.outputs)
    return all(slot.info.dtype == "float32" for slot in slots)


def _on_target(runtime, runs, folder):
    jobs = [Job(network, inferences, tappable(network)) for network, inferences in runs]
    return [x.dump if isinstance(x, Finished) else None for x in run_jobs(Target(runtime), jobs)]


def _on_armnn(dumps, runs, folder, **options):
    jobs = [(n.model.path, [x for inputs in inferences for x in inputs]) for n, inferences in runs]
    logs = dumps(jobs, folder, **options)
    return [None if isinstance(log, ArmNNRefusal) else armdebug.load(log) for log in logs]


#: Each takes `(network, inputs of each inference)` pairs and a folder. It gives a dump for each
#: pair, or None where the runtime refuses the model. They run the networks' files.
REAL = {
    "LiteRT": partial(_on_target, "tflite"),
    "XNNPACK": partial(_on_target, "xnnpack"),
    "ONNX Runtime": partial(_on_target, "onnxruntime"),
    "Arm NN 20.08": partial(_on_armnn, armnn_dumps),
    "Arm NN 20.08, float16": partial(_on_armnn, armnn_dumps, fp16=True),
    "CpuAcc": partial(_on_armnn, board_dumps),
    "CpuAcc, float16": partial(_on_armnn, board_dumps, fp16=True),
}


def record_of(row):
    """The name and slot under which the dump holds a row's tensor."""
    return row.dumped_as or row.name, row.slot


def cut(dump, healthy, form, rng):
    """A dump in the form "whole", "gaps" or "outputs", with no constants, and its `--layers`.

    `healthy` is the report on a whole run of the same runtime, which tells what each record is.
    """
    rows = [row for row in healthy.layers if row.metrics and not row.inference]
    ends = [*healthy.network.inputs.values(), *healthy.network.outputs.values()]
    share = {"whole": 1, "gaps": 0.5, "outputs": 0}[form]
    layers = dict.fromkeys(row.tensor.layer for row in rows if not row.is_constant)
    kept = {layer for layer in layers if rng.random() < share} | {slot.layer for slot in ends}
    lost = {record_of(row)[0] for row in rows if row.tensor.layer not in kept}
    lost -= {record_of(row)[0] for row in rows if row.tensor.layer in kept}
    records = [record for record in dump if record.name not in lost]
    provenance = dump.provenance and replace(dump.provenance, model_sha256=None)
    globs = [] if form == "whole" else [glob.escape(layer.name) for layer in kept]
    return armdebug.Dump(records, dump.path, provenance), globs
