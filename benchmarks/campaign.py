"""Plant seeded faults in random layers of the shared models, and score what `check` says.

    python -m benchmarks.campaign [--simulated N] [--edited N] [--seed N] [MODEL...]

A simulated fault replaces one layer's kernel. An edited one is a change to the model's file, which
the real Arm NN then runs. A fault counts if it moves a value by two steps, or by 0.1% of a float
tensor's range; rounding down counts though it moves values by one.
"""

import argparse
import re
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

import armdebug
from benchmarks.false_alarms import inputs_of
from tests.compare.device import simulate, write_log
from tests.compare.faults import CAUSES, PLANTERS, counts
from tests.support import SHARED
from tests.support.oracles import ArmNNRefusal, armnn_dumps
from tests.support.tflite import packed

#: The models that Arm NN 20.08 dumps in a few seconds, and then the others.
SMALL = ["pretrainedResnet", "pretrainedResnet_quant", "kws_ref_model", "ad01_int8", "vww_96_float"]
SMALL += ["mobilenet_v1_0.25_128_quant"]
OTHERS = ["person_detect", "face_detection_front", "kws_ref_model_float32", "trained_lstm"]
OTHERS += ["movenet_single_pose_lightning_ptq", "mobilenet_v2_1.0_224_quant"]
EDIT_CAUSES = {
    "bias_zeroed": "bias",
    "dilated": "dilation",
    "activation_dropped": "activation",
    "first_scale": "one scale",
    "weights_zero_point": "zero point",
    "weights_scaled": "gain",
    "weights_jittered": None,
    "filter_zeroed": None,
}


@dataclass
class Planted:
    kind: str
    cause: str | None
    model: str
    layer: str
    report: armdebug.Report

    def __str__(self):
        said = (self.report.culprit and self.report.culprit.cause) or self.report.headline
        return f"{self.outcome}: {self.kind} in {self.model}, {self.layer}: {said}"

    @property
    def outcome(self):
        culprit = self.report.culprit
        if culprit is None or culprit.name != self.layer:
            return "missed"
        if culprit.cause is None:
            return "no cause"
        return (
            "right cause"
            if self.cause and re.search(self.cause, culprit.cause.lower())
            else "wrong cause"
        )


def fused(records, network):
    """The records as GpuAcc would name them: an operator and its activation are one."""
    bases = {
        x.name: x.inputs[0].layer.name for x in network.layers if re.search(":RELU6?$", x.name)
    }
    return [
        replace(r, name=f"fused-{r.name}-into-{bases[r.name]}") if r.name in bases else r
        for r in records
        if r.name not in bases.values()
    ], bases


def simulated(networks, rng, folder):
    """One fault, or None if what was drawn does not suit the layer or does not count."""
    kind, name = rng.choice(list(PLANTERS)), rng.choice(list(networks))
    network = networks[name]
    suited = [(x, PLANTERS[kind](x, rng)) for x in network.layers if x.operator.family and x.name]
    suited = [(layer, kernel) for layer, kernel in suited if kernel]
    if not suited:
        return None
    layer, kernel = suited[rng.integers(len(suited))]
    inputs = inputs_of(network, int(rng.integers(1 << 30)) * 3 + int(rng.integers(2)))
    healthy, faulty = (simulate(network, inputs, faults=f) for f in ({}, {layer.name: kernel}))
    culprit = layer.name
    if rng.random() < 0.3:
        (healthy, bases), (faulty, _) = fused(healthy, network), fused(faulty, network)
        culprit = bases.get(culprit, culprit)
    pairs = ((a.data, b.data) for a, b in zip(healthy, faulty, strict=True))
    right, wrong = next((pair for pair in pairs if not np.array_equal(*pair)), (None, None))
    if right is None or not (kind == "floor" or counts(right, wrong, layer.outputs[0].info)):
        return None
    report = armdebug.check(network, write_log(folder / "faulty.log", faulty))
    return Planted(kind, CAUSES[kind], name, culprit, report)


def edit(model, operator, kind, rng):
    """Change a weighted operator of a model's object tree. Return whether it could be done."""
    graph, options = model.subgraphs[0], operator.builtinOptions
    _, weights, bias = (graph.tensors[index] for index in operator.inputs)
    q, is_float = weights.quantization, weights.type == schema.TensorType.FLOAT32
    dtype = {schema.TensorType.UINT8: "u1", schema.TensorType.INT8: "i1"}.get(weights.type, "f4")
    values = model.buffers[weights.buffer].data.copy().view(dtype).reshape(weights.shape)
    if kind == "bias_zeroed":
        model.buffers[bias.buffer].data = np.zeros_like(model.buffers[bias.buffer].data)
    elif kind == "dilated" and getattr(options, "padding", None) == schema.Padding.SAME:
        options.dilationHFactor = options.dilationWFactor = 2
    elif kind == "activation_dropped":
        options.fusedActivationFunction = 0
    elif kind == "first_scale" and not is_float and len(q.scale) > 1:
        for each in (q, bias.quantization):
            each.scale = np.full_like(each.scale, each.scale[0])
    elif kind == "weights_zero_point" and dtype == "u1":
        q.zeroPoint = np.clip(q.zeroPoint + rng.integers(1, 6), 0, 255)
    elif kind == "weights_scaled" and is_float:
        values *= np.float32(rng.uniform(1.01, 1.5))
    elif kind == "weights_jittered":
        values[...] = np.where(rng.random(values.shape) < 0.05, values.flat[0], values)
    elif kind == "filter_zeroed":
        values[(..., 1) if len(values) == 1 else 1] = 0 if is_float else q.zeroPoint[0]
    else:
        return False
    model.buffers[weights.buffer].data = values.view(np.uint8).ravel()
    return True


def edited(networks, kind, rng, path):
    """An edited model at `path`, with its kind, model, layer and inputs; or None, as above."""
    name = rng.choice([n for n in networks if n in SMALL])
    network = networks[name]
    weighted = [x for x in network.layers if "weights" in x.operator.input_names(2)]
    layer = weighted[rng.integers(len(weighted))]
    model = schema.ModelT.InitFromPackedBuf(bytearray(network.model.path.read_bytes()))
    if not edit(model, model.subgraphs[0].operators[layer.node.index], kind, rng):
        return None
    path.write_bytes(packed(model))
    inputs = inputs_of(network, int(rng.integers(1 << 30)) * 3)
    right, wrong = (
        [
            r.data
            for r in simulate(n, inputs)
            if r.name.startswith(f"{layer.name}:") or r.name == layer.name
        ]
        for n in (network, armdebug.load_network(path))
    )
    place = -1 if kind == "activation_dropped" else 0
    is_large = counts(right[place], wrong[place], layer.outputs[0].info)
    return (kind, name, layer.name, inputs) if is_large else None


def on_armnn(networks, rng, folder, count):
    drawn, kinds = [], cycle(EDIT_CAUSES)
    while len(drawn) < count:
        kind, path = next(kinds), folder / f"{len(drawn)}.tflite"
        attempts = (edited(networks, kind, rng, path) for _ in range(20))
        drawn += islice(filter(None, attempts), 1)
    jobs = [(folder / f"{number}.tflite", job[-1]) for number, job in enumerate(drawn)]
    for (kind, name, layer, _), log in zip(drawn, armnn_dumps(jobs, folder), strict=True):
        if isinstance(log, ArmNNRefusal):
            raise log
        yield Planted(kind, EDIT_CAUSES[kind], name, layer, armdebug.check(networks[name], log))


def campaign(networks, rng, folder, simulations, edits):
    while simulations:
        if planted := simulated(networks, rng, folder):
            simulations -= 1
            yield planted
    if edits:
        yield from on_armnn(networks, rng, folder, edits)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=SMALL + OTHERS)
    parser.add_argument("--simulated", type=int, default=240)
    parser.add_argument("--edited", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    networks = {
        n: armdebug.load_network(SHARED / "models" / f"{n}.tflite") for n in arguments.models
    }
    rng, scores, explained = np.random.default_rng(arguments.seed), defaultdict(Counter), Counter()
    with tempfile.TemporaryDirectory() as folder:
        for fault in campaign(networks, rng, Path(folder), arguments.simulated, arguments.edited):
            scores[fault.kind][fault.outcome] += 1
            explained[fault.outcome] += bool(fault.cause)
            if fault.outcome != ("right cause" if fault.cause else "no cause"):
                print(fault, flush=True)
    outcomes = ("right cause", "no cause", "wrong cause", "missed")
    total = sum(scores.values(), Counter())
    print(f"{'':22}" + "".join(f"{outcome:>13}" for outcome in outcomes))
    for kind, score in (*sorted(scores.items()), ("all", total)):
        print(f"{kind:22}" + "".join(f"{score[outcome]:>13}" for outcome in outcomes))
    found, named = 1 - total["missed"] / total.total(), explained["right cause"] / explained.total()
    print(
        f"{total.total()} faults, {arguments.edited} on Arm NN, "
        f"{total.total() - explained.total()} with no hypothesis: right layer {found:.1%}, "
        f"right cause {named:.1%}, wrong causes {total['wrong cause']}"
    )
    return found < 0.99 or named < 0.9 or bool(total["wrong cause"])


if __name__ == "__main__":
    sys.exit(main())
