"""Plant seeded faults in random layers of small models, and score what `check` says.

    python -m benchmarks.campaign [--scale X] [--seed N] [RUNTIME...]

A real fault is a change to a model's file, which a real runtime then runs. A simulated one replaces
a kernel of our own CpuRef, so it cannot show a mistake that the replay shares. The dump is whole,
or lacks half of its layers, or holds only the outputs; or it is whole, and two layers are faulty.

A fault counts if the first dumped tensor that it changes moves by two steps, by 0.1% of its range
in float32, or by 3% in float16, against a healthy run of the same runtime on the same input.
"""

import argparse
import re
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnx

import armdebug
from benchmarks import edits
from benchmarks.devices import REAL, cut, inputs_of, record_of
from tests.compare import faults
from tests.compare.device import simulate, summing_in_float16, write_log
from tests.onnx_import import models as onnx_models
from tests.support import SHARED
from tests.support.tflite import small_convnet

CONVNETS = ["convnet_float32", "convnet_uint8", "convnet_int8"]
TINY = [*CONVNETS, "kws_ref_model", "ad01_int8"]
SMALL = [*TINY, "pretrainedResnet", "pretrainedResnet_quant", "kws_ref_model_float32"]
FLOATS = ["convnet_float32", "convnet_float32", "pretrainedResnet"]
#: For each runtime, how many faults must count, and the models that they are planted in.
PLAN = {
    "ONNX Runtime": (250, ["convnet_onnx"]),
    "LiteRT": (280, [*CONVNETS, *SMALL]),
    "XNNPACK": (220, [*CONVNETS, *SMALL]),
    "Arm NN 20.08": (100, TINY),
    "Arm NN 20.08, float16": (70, FLOATS[:1]),
    "CpuAcc": (50, TINY),
    "CpuAcc, float16": (30, FLOATS[:1]),
    "simulated": (140, [*CONVNETS, *SMALL, "trained_lstm"]),
    "simulated, float16": (60, FLOATS),
}
FORMS = ["whole", "whole", "gaps", "outputs", "two faults"]
OUTCOMES = ["right layers", "inconclusive", "wrong layers", "passed"]
CAUSE_OUTCOMES = ["right cause", "no cause", "wrong cause"]
INPUTS = 2


@dataclass
class Planted:
    """One faulty run. `plan` has each faulty layer, with the name of its fault."""

    model: str
    seed: int
    form: str
    plan: list
    dump: armdebug.Dump | None = None


def load_model(name, folder):
    if name == "convnet_onnx":
        path = onnx_models.small_convnet(folder / "convnet.onnx")
        model = onnx.load(path)
        for tensor in (*model.graph.input, *model.graph.output):
            tensor.type.tensor_type.shape.dim[0].dim_value = 2
        onnx.save(model, path)
    elif name in CONVNETS:
        path = small_convnet(folder / f"{name}.tflite", name.removeprefix("convnet_"))
    else:
        path = SHARED / "models" / f"{name}.tflite"
    return armdebug.load_network(path)


def draw(networks, names, suits, kinds, rng):
    """A run to make. `suits(network, layer, kind)` says whether a fault can be planted there."""
    model, form = rng.choice(names), rng.choice(FORMS)
    network, plan = networks[model], []
    layers = [x for x in network.layers if x.operator.family and x.name and x.node]
    while len(plan) < (2 if form == "two faults" else 1):
        kind, taken = rng.choice(list(kinds)), {layer.node.index for layer, _ in plan}
        free = (
            layers[n] for n in rng.permutation(len(layers)) if layers[n].node.index not in taken
        )
        if layer := next((x for x in free if suits(network, x, kind)), None):
            plan.append((layer, kind))
    return Planted(model, int(rng.integers(INPUTS)), form, plan)


@cache
def can_edit(network, layer, kind):
    return bool(edits.edited(network, [(layer, kind)], np.random.default_rng(0)))


def run_real(runtime, networks, names, rng, folder, number):
    drawn, runs = [], []
    folder = Path(tempfile.mkdtemp(dir=folder))
    for _ in range(number):
        planted = draw(networks, names, can_edit, edits.CAUSES, rng)
        network = networks[planted.model]
        if content := edits.edited(network, planted.plan, rng):
            path = folder / f"{len(runs)}{network.model.path.suffix}"
            path.write_bytes(content)
            drawn.append(planted)
            runs.append((armdebug.load_network(path), [inputs_of(network, planted.seed)]))
    for planted, dump in zip(drawn, REAL[runtime](runs, folder), strict=True):
        planted.dump = dump
    return drawn


def simulated_dump(runtime, network, seed, folder, kernels=None):
    run = summing_in_float16 if "float16" in runtime else simulate
    records = run(network, inputs_of(network, seed), faults=kernels)
    return armdebug.load(write_log(Path(tempfile.mkdtemp(dir=folder), "run.log"), records))


def run_simulated(runtime, networks, names, rng, folder, number):
    def suits(_, layer, kind):
        return faults.PLANTERS[kind](layer, rng)

    for _ in range(number):
        planted = draw(networks, names, suits, faults.PLANTERS, rng)
        kernels = {x.name: faults.PLANTERS[kind](x, rng) for x, kind in planted.plan}
        network = networks[planted.model]
        planted.dump = simulated_dump(runtime, network, planted.seed, folder, kernels)
        yield planted


def healthy_runs(runtime, networks, names, folder):
    """For each model and seed, a dump and its report."""
    keys = [(name, seed) for name in dict.fromkeys(names) for seed in range(INPUTS)]
    if runtime in REAL:
        dumps = REAL[runtime]([(networks[n], [inputs_of(networks[n], s)]) for n, s in keys], folder)
    else:
        dumps = [simulated_dump(runtime, networks[name], seed, folder) for name, seed in keys]
    reports = [armdebug.check(networks[n], dump) for (n, _), dump in zip(keys, dumps, strict=True)]
    assert all(report.passed for report in reports), f"a false alarm on {runtime}"
    return dict(zip(keys, zip(dumps, reports, strict=True), strict=True))


def first_change(dump, healthy, report, share):
    """The row of the first tensor that differs from the healthy run's, and whether it counts."""
    right, wrong = ({(r.name, r.slot): r for r in records} for records in (healthy, dump))
    for row in report.layers:
        if row.metrics and (key := record_of(row)) in wrong:
            before, after = right[key].read(), wrong[key].read()
            if not np.array_equal(before, after):
                return row, faults.counts(before, after, row.info, share)
    return None, False


def outcome_of(planted, changed, counts, report):
    if report.passed:
        return "passed"
    if not report.faults:
        return "inconclusive"
    # An operator and the activation in it are one place.
    nodes = {x.name: x.node and x.node.index for x in report.network.layers}
    wanted = [layer.node.index for layer, _ in planted.plan]
    places = [{nodes.get(name) for name in (fault.name, *fault.span)} for fault in report.faults]
    blames_others = any(place.isdisjoint(wanted) for place in places)
    # After a gap, the first tensor that changed may be in doubt while a later one is blamed.
    end = [row.tensor for row in report.layers].index(changed.tensor) + 1
    is_missed = counts and {"different", "inconclusive"}.isdisjoint(
        row.status for row in report.layers[:end]
    )
    return "wrong layers" if blames_others or is_missed else "right layers"


def cause_outcome(expected, report):
    if report.culprit.cause is None:
        return "no cause"
    return "right cause" if re.search(expected, report.culprit.cause.lower()) else "wrong cause"


def campaign(runtime, wanted, networks, rng, folder):
    """Score faults until `wanted` of them count. Gives counts by form, and by other headings."""
    names, scores = PLAN[runtime][1], defaultdict(Counter)
    healthy = healthy_runs(runtime, networks, names, folder)
    run, causes = (run_real, edits.CAUSES) if runtime in REAL else (run_simulated, faults.CAUSES)
    share = 0.03 if "float16" in runtime else 0.001
    while wanted > 0:
        for planted in run(runtime, networks, names, rng, folder, min(wanted + 5, 100)):
            right, passed = healthy[planted.model, planted.seed]
            if planted.dump is None or not wanted:
                continue
            form = planted.form.replace("two faults", "whole")
            dump, globs = cut(planted.dump, passed, form, rng)
            changed, counts = first_change(dump, right, passed, share)
            if changed is None:
                continue
            try:
                report = armdebug.check(networks[planted.model], dump, layers=globs)
            except armdebug.Error as error:
                print(f"{runtime}: refused {planted.model} {planted.plan}: {error}")
                continue
            outcome = outcome_of(planted, changed, counts, report)
            scores[planted.form if counts else "too small"][outcome] += 1
            wanted -= counts
            if counts and outcome == "right layers" and planted.form == "two faults":
                scores["both named"][len(report.faults) > 1] += 1
            expected = planted.form == "whole" and causes[planted.plan[0][1]]
            if counts and outcome == "right layers" and expected:
                outcome = cause_outcome(expected, report)
                scores["causes"][outcome] += 1
            if outcome.startswith("wrong") or (counts and outcome == "passed"):
                plan = ", ".join(f"{kind} in {layer.name}" for layer, kind in planted.plan)
                said = [(fault.name, fault.cause) for fault in report.faults]
                if not said:
                    steps = (row.metrics.steps or 0 for row in report.layers if row.metrics)
                    said = f"at most {max(steps):g} steps from the replay"
                print(f"{runtime}: {outcome}: {planted.model}, {planted.form}, {plan}: {said}")
    return scores


def print_scores(title, scores):
    print(f"\n{title:24}" + "".join(f"{outcome:>14}" for outcome in OUTCOMES))
    rows = {form: scores[form] for form in FORMS}
    rows |= {"all that count": sum(rows.values(), Counter()), "too small": scores["too small"]}
    for name, row in rows.items():
        print(f"{name:24}" + "".join(f"{row[outcome]:>14}" for outcome in OUTCOMES))
    both = scores["both named"]
    print(f"Of two faults, both were named in {both[True]} of {both.total()} runs.")
    print("Whole, with a hypothesis:", *(f"{x} {scores['causes'][x]};" for x in CAUSE_OUTCOMES))
    return rows["all that count"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runtimes", nargs="*", default=list(PLAN), metavar="RUNTIME")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of faults")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    totals = {"Real runtimes": defaultdict(Counter), "Simulated on CpuRef": defaultdict(Counter)}
    with tempfile.TemporaryDirectory() as scratch:
        for runtime in arguments.runtimes:
            folder, (wanted, names) = Path(tempfile.mkdtemp(dir=scratch)), PLAN[runtime]
            networks = {name: load_model(name, folder) for name in names}
            rng = np.random.default_rng([arguments.seed, list(PLAN).index(runtime)])
            scores = campaign(runtime, round(wanted * arguments.scale), networks, rng, folder)
            total = totals["Real runtimes" if runtime in REAL else "Simulated on CpuRef"]
            for heading, score in scores.items():
                total[heading] += score
            print(f"{runtime}: {dict(sum((scores[x] for x in set(FORMS)), Counter()))}", flush=True)
    counted = [print_scores(title, scores) for title, scores in totals.items()]
    return any(row["passed"] or row["wrong layers"] for row in counted)


if __name__ == "__main__":
    sys.exit(main())
