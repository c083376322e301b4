"""What a report says as a whole: every fault, the inferences, the outputs, and what is unjudged."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

import armdebug
from armdebug.formats.tflite.builder import ModelBuilder
from armdebug.run.demo import small_network
from tests.compare.device import changed, record, recorded, simulate, tampered
from tests.compare.test_scenarios import normal
from tests.support import shared, shared_model
from tests.support.oracles import random_inputs


def chain(*operators, size=8):
    network = armdebug.Network()
    x = network.input("x", (1, size))
    for operator in operators:
        x = network.add(operator, x, name=operator.lower())
    network.output("y", x)
    return network


def summary(report):
    return " ".join(text for _, text in report.summary)


def test_a_layer_that_nothing_can_run_is_inconclusive_until_left_out(tmp_path, cli):
    m = ModelBuilder()
    x = m.operator("Mystery", [m.input((8,), name="x")], [m.tensor((8,), name="odd")])
    m.operator("RELU", [x], [m.tensor((8,), name="y")])
    model, odd = m.save(tmp_path / "m.tflite"), normal(8, seed=1)
    np.savez(tmp_path / "a.npz", x=normal(8), odd=odd, y=odd.clip(0))
    result = cli("check", "-m", model, tmp_path / "a.npz", "--json", "-")
    found = json.loads(result.out)
    assert (result.status, found["verdict"], found["complete"]) == (2, "inconclusive", False)
    assert "--layers '!NAME'" in found["advice"]
    assert cli("check", "-m", model, tmp_path / "a.npz", "--layers", "!StandIn*").status == 0


def test_a_faulty_layer_can_be_left_out():
    network = chain("Neg", "Abs")
    records = simulate(network, [normal(1, 8)], faults={"neg": tampered(lambda y: y + 1)})
    assert armdebug.check(network, records, layers=["!neg"]).passed
    assert not armdebug.check(network, records, layers=["!abs"]).passed


def test_the_shared_wrong_class_never_passes():
    model, given = shared_model("pretrainedResnet_quant"), shared("inputs", "resnet_int8.npy")
    report = armdebug.check(model, shared("cases", "outputs-only", "wrong_class.txt"), given)
    assert (report.passed, "top class changed, from 3 to 6" in summary(report)) == (False, True)


def test_each_faulty_layer_has_its_own_cause_and_like_ones_are_grouped():
    network = small_network()
    flipped = {"padding": ((0, 2), (0, 2))}
    faults = {
        "depthwise_1": changed(**flipped),
        "depthwise_2": changed(padding=((0, 4), (0, 4))),
        "depthwise_3": changed(**flipped),
        "classify": tampered(lambda y: y + np.int8(9)),
    }
    report = armdebug.check(network, simulate(network, random_inputs(network), faults=faults))
    assert [fault.name for fault in report.faults] == list(faults)
    assert ["padding" in fault.cause for fault in report.faults] == [True, True, True, False]
    assert report.culprit == report.faults[0]
    assert "All 3 DepthwiseConvolution2d layers" in summary(report)


def test_many_inferences():
    network, inputs = chain("Neg", "Abs"), [[normal(1, 8, seed=n % 4)] for n in range(6)]
    records = simulate(network, *inputs)
    stale = {(r.name, r.inference): r for r in records}
    for inference in (2, 5):
        for name in ("neg", "abs"):
            place = records.index(stale[name, inference])
            records[place] = replace(records[place], read=stale[name, inference - 1].read)
    report = armdebug.check(network, records)
    assert [(fault.name, fault.inferences) for fault in report.faults] == [("neg", (2, 5))]
    text = " ".join(str(report).split())
    assert "In 2 of 6 inferences" in text
    assert "Inferences 1 and 5 had equal inputs but unequal results, from neg on" in text
    assert "stale" in text


def test_equal_inputs_with_equal_results_get_no_note():
    network = chain("Exp", "Neg")
    assert armdebug.check(network, simulate(network, *[[normal(1, 8)]] * 3)).warnings == []


def test_a_healthy_run_says_when_the_top_class_changed():
    network, x = chain("Exp", size=3), np.float32([[1, 0.9999996, 0]])
    given, result = simulate(network, [x])
    swapped = replace(result, read=lambda: result.data[:, [1, 0, 2]])
    report = armdebug.check(network, [given, swapped])
    assert (report.verdict, "changed, from 0 to 1" in summary(report)) == ("rounding", True)


def test_check_takes_the_manifest_s_model_and_a_mapping(convnet, tmp_path, cli):
    runtime = armdebug.Runtime(convnet, debug=tmp_path / "a")
    outputs = runtime.run(inputs := random_inputs(convnet))
    assert armdebug.check(tmp_path / "a").passed
    assert cli("check", tmp_path / "a").status == 0
    assert armdebug.check(convnet, outputs, inputs).passed
    assert armdebug.check(convnet, outputs | {"image": inputs[0]}).passed
    (tmp_path / "a.log").write_bytes(armdebug.format_record([1], name="x"))
    result = cli("check", tmp_path / "a.log")
    assert (result.status, "give the model with -m" in result.err) == (2, True)


def test_a_report_prints_draws_and_pickles(convnet):
    fault = {"Add:0:2": tampered(lambda y: y[:, ::-1])}
    report = armdebug.check(convnet, simulate(convnet, random_inputs(convnet), faults=fault))
    copy = pickle.loads(pickle.dumps(report))
    assert str(copy) == str(report) == repr(report)
    assert str(report).startswith("Different: Add:0:2 is at fault")
    assert (copy.culprit.row in copy.layers, copy.culprit.where) == (True, report.culprit.where)
    for each in (report, copy):
        assert each._repr_html_().startswith("<iframe")


def test_other_shapes_differ_even_if_the_values_are_the_same():
    values = normal(1, 4, 4, 2)
    a, b = ([record("y", x)] for x in (values, values.reshape(1, 2, 4, 4)))
    assert armdebug.diff(a, b).exit_status() == 1
    assert armdebug.diff(a, [record("y", values.reshape(4, 4, 2))]).verdict == "identical"


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int8"])
def test_two_correct_runs_have_no_suspect(convnets, dtype, opencl, as_log):
    network = convnets[dtype]
    inputs = [random_inputs(network, seed) for seed in range(4)]
    a = as_log(recorded(armdebug.Runtime, network, *inputs))
    b = as_log(recorded(armdebug.Runtime, network, *inputs, backends=["GpuAcc"], fp16=True))
    assert armdebug.diff(a, b).culprit is None


@pytest.mark.parametrize("log", ["resnet_int8.CpuAcc.log.gz", "resnet_int8.GpuAcc.log.gz"])
def test_the_recorded_backends_drift_apart_and_none_is_suspected(log):
    report = armdebug.diff(*(shared("armnn-dumps", x) for x in ("resnet_int8.log.gz", log)))
    assert (report.exit_status(), report.culprit, report.problems) == (1, None, [])
    assert "Two correct runs can drift" in summary(report)


def suspect(*pairs):
    """The suspect of two runs that are given as a pair of arrays for each layer in turn."""
    sides = (
        [replace(record(f"{n}", np.float32(x), guid=n), exact=False) for n, x in enumerate(side)]
        for side in zip(*[([1], [1]), *pairs], strict=True)
    )
    report = armdebug.diff(*sides)
    assert report.verdict == "different"
    return report.culprit and report.culprit.name


def off(count, steps, size=100):
    """Whole numbers, of which `count` are off by `steps`, half of them each way."""
    values = np.arange(size)
    return values, values + steps * (-1) ** values * (values < count)


def noisy(decibels):
    values = 1.5 * (-1) ** np.arange(100)
    return values, values * (1 + 10 ** (-decibels / 20))


@pytest.mark.parametrize(
    ("drift", "evidence"),
    [
        ([off(1, 2)], [off(1, 3)]),
        ([noisy(31)], [noisy(29)]),
        ([noisy(79), noisy(29)], [noisy(81), noisy(29)]),
        ([noisy(81), noisy(31)], [noisy(81), noisy(29)]),
        ([off(2, 1), off(26, 7)], [off(2, 1), off(26, 8)]),
        ([off(2, 1), off(25, 8)], [off(2, 1), off(26, 8)]),
        ([off(40, 1), off(40, 30)], [off(39, 1), off(40, 30)]),
    ],
)
def test_what_drift_can_give_and_what_it_cannot(drift, evidence):
    assert (suspect(*drift), suspect(*evidence)) == (None, str(len(evidence)))


@pytest.mark.parametrize(
    ("rounding", "more"),
    [
        ((np.arange(100), np.arange(100) + (np.arange(100) < 30)), 31),
        ((np.arange(40), np.arange(40) + (np.arange(40) < 16)), 17),
    ],
)
def test_steps_that_all_go_one_way_are_a_bias(rounding, more):
    expected, actual = rounding
    verdicts = [
        armdebug.diff(*([replace(record("y", np.float32(x)), info=None)] for x in (expected, y)))
        for y in (actual, expected + (expected < more))
    ]
    assert [report.verdict for report in verdicts] == ["rounding", "different"]


@pytest.mark.parametrize(("dtype", "share"), [("float32", 2.0**-13), ("float16", 2.0**-4)])
def test_the_float_tolerance_with_no_model(dtype, share):
    x = np.float32([1.001, -1.001]).astype(dtype).astype(np.float32)
    verdicts = [
        armdebug.diff([record("y", x)], [record("y", x * np.float32(1 + 2 * share * f))]).verdict
        for f in (0.95, 1.05)
    ]
    assert verdicts == ["rounding", "different"]


def test_whole_numbers_are_steps_only_if_they_are_many_and_spread():
    def verdict(values):
        a, b = (replace(record("y", np.float32(x)), info=None) for x in (values, [1, *values[1:]]))
        return armdebug.diff([a], [b]).verdict

    assert verdict([*range(15), 16]) == "rounding"
    assert verdict([*range(16)]) == verdict([*range(14), 16]) == "different"
