"""Later inferences follow a routine, and must come out as a walk of their own would have them."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import armdebug
from armdebug import Network
from armdebug.audit.samples import all_cases
from armdebug.compare.walk import reuse, routine
from armdebug.runtimes.litert import LiteRtRunner
from tests.compare.device import record, recorded, simulate
from tests.compare.test_scenarios import normal, single
from tests.support.oracles import random_inputs


def summary(report):
    rows = [
        (
            r.name,
            r.slot,
            r.inference,
            r.status,
            r.metrics,
            r.total,
            r.own_error,
            r.tolerance,
            r.note,
        )
        for r in report.layers
    ]
    expected = [row.read_expected().tolist() for row in report.layers[-3:] if row.read_expected]
    return repr((report, report.warnings, rows, expected))


@pytest.fixture
def checked_both_ways(monkeypatch):
    """Gives the report, and the inferences that the routine judged."""

    def check(*arguments, **options):
        served, judge = [], routine.Routine.judge

        def spy(self, inference, networks):
            if result := judge(self, inference, networks):
                served.append(inference)
            return result

        with monkeypatch.context() as patch:
            patch.setattr(routine.Routine, "judge", spy)
            report = armdebug.check(*arguments, **options)
            patch.setattr(reuse, "MOST_KEPT", -1)
            assert summary(armdebug.check(*arguments, **options)) == summary(report)
        return report, served

    return check


@pytest.mark.parametrize("as_text", [False, True])
def test_a_healthy_run(convnet, checked_both_ways, as_log, as_text):
    records = recorded(LiteRtRunner, convnet, *(random_inputs(convnet, seed) for seed in range(4)))
    records = [r for r in records if not r.name.startswith("Reshape")]
    report, served = checked_both_ways(convnet, as_log(records) if as_text else records)
    assert (report.passed, served) == (True, [1, 2, 3])


def test_inputs_that_are_given_apart(convnet, checked_both_ways):
    inputs = [random_inputs(convnet, seed) for seed in range(3)]
    records = [r for r in simulate(convnet, *inputs) if r.name != "image"]
    given = np.concatenate([x for (x,) in inputs])
    report, served = checked_both_ways(convnet, records, given)
    assert (report.passed, served) == (True, [1, 2])


@pytest.mark.parametrize("change", [np.flip, lambda x: x * np.nan, lambda x: x * 1e6, None])
@pytest.mark.parametrize("operator", ["Input", "Constant", "Convolution2d", "Softmax"])
def test_an_unusual_inference_gets_a_walk(convnets, checked_both_ways, operator, change):
    network = convnets["float32"]
    records = recorded(armdebug.Runtime, network, *(random_inputs(network, n) for n in range(4)))
    odd = next(r for r in records if r.inference == 2 and r.origin.operator == operator)
    changed = [replace(odd, read=lambda: change(odd.data))] if change else []
    place = records.index(odd)
    _, served = checked_both_ways(network, records[:place] + changed + records[place + 1 :])
    assert served == [1, 3]


def test_a_layer_with_many_outputs(checked_both_ways):
    network = Network()
    parts = network.add_layer("Splitter", network.input("x", (6, 4)), sizes=(2, 2, 2), axis=0)
    network.output("y", network.add("Addition", parts.outputs[0], parts.outputs[2]))
    network.output("z", parts.outputs[1])
    records = simulate(network, *([normal(6, 4, seed=seed)] for seed in range(3)))
    assert checked_both_ways(network, records)[1] == [1, 2]


def test_every_operator(checked_both_ways, tmp_path):
    served = []
    for case in all_cases():
        sample = case.sample(case.kinds[0], tmp_path)
        first, *others = sample.inputs or [np.zeros(0)]
        mirrored = [np.flip(first).copy(), *others] if first.dtype.kind == "f" else sample.inputs
        runs = [sample.inputs, mirrored[: len(sample.inputs)]] * 2
        records = recorded(armdebug.Runtime, sample.network, *runs)
        served.append(bool(checked_both_ways(sample.network, records)[1]))
    assert np.mean(served) > 0.8


def test_memory_does_not_grow_with_inferences(monkeypatch):
    monkeypatch.setattr(routine, "_BATCH_VALUES", 2**17)
    network, x = single("Neg", (256, 256)), normal(256, 256)

    def peak(count):
        names = {"x": x, "layer": -x}
        records = [
            replace(record(name, values, inference=n), read=values.copy)
            for n in range(count)
            for name, values in names.items()
        ]
        tracemalloc.start()
        assert armdebug.check(network, records).passed
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2)
    assert peak(400) < peak(65) + 64 * x.nbytes
