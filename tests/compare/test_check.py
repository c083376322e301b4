"""`check` on healthy runs and planted faults, for the kinds that no one scenario covers."""

import re
from dataclasses import replace

import numpy as np
import pytest

import armdebug
from armdebug.audit.samples import all_cases
from armdebug.compare.align.run import OtherModelError
from armdebug.runtimes.litert import LiteRtRunner
from tests.compare import faults
from tests.compare.device import changed, record, recorded, simulate, summing_in_float16, tampered
from tests.compare.test_scenarios import normal, single
from tests.support import shared, shared_model
from tests.support.oracles import armnn_dump, random_inputs
from tests.support.tflite import ModelBuilder, small_convnet


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int8"])
def test_no_false_alarm_on_other_implementations(convnets, dtype, as_log, tmp_path, opencl):
    network = convnets[dtype]
    inputs = [random_inputs(network, seed) for seed in range(3)]
    runs = [
        armdebug.load(armnn_dump(network.model.path, [x for (x,) in inputs], tmp_path)),
        recorded(LiteRtRunner, network, *inputs),
        recorded(armdebug.Runtime, network, *inputs, backends=["GpuAcc"]),
    ]
    if dtype == "float32":
        runs.append(armdebug.load(armnn_dump(network.model.path, inputs[0], tmp_path, fp16=True)))
        runs += [summing_in_float16(network, *inputs, lanes=lanes) for lanes in (1, 4)]
    for records in runs:
        assert armdebug.check(network, as_log(records)).passed
        ends = [r for r in records if r.name in ("image", "Softmax:0:6")]
        assert not armdebug.check(network, as_log(ends), layers=["Softmax*"]).faults


@pytest.mark.parametrize(
    ("log", "model", "verdict"),
    [
        ("resnet_float.log.gz", "pretrainedResnet", "rounding"),
        ("resnet_fp16.log.gz", "pretrainedResnet", "rounding"),
        ("resnet_int8.log.gz", "pretrainedResnet_quant", "identical"),
        ("split_concat.log", "split_concat", "identical"),
        ("special_values.log", "sub_relu", "identical"),
    ],
)
def test_recorded_dumps_pass(log, model, verdict):
    report = armdebug.check(shared_model(model), shared("armnn-dumps", log))
    assert (report.verdict, report.problems, report.compared) == (verdict, [], len(report.layers))


@pytest.mark.parametrize("model", ["kws_ref_model_float32", "trained_lstm", "trained_lstm_int8"])
def test_litert_passes_with_hybrid_and_stateful_layers(model, as_log):
    network = armdebug.load_network(shared_model(model))
    inputs = [random_inputs(network, seed) for seed in range(3)]
    assert armdebug.check(network, as_log(recorded(LiteRtRunner, network, *inputs))).passed


def test_every_operator_passes_as_text(as_log, tmp_path):
    for case in all_cases():
        sample = case.sample(case.kinds[0], tmp_path)
        log = as_log(recorded(armdebug.Runtime, sample.network, sample.inputs))
        assert armdebug.check(sample.network, log).verdict != "different", case.name


@pytest.mark.parametrize(
    "kind", [kind for kind in faults.PLANTERS if kind not in ("one_scale", "resize_flags")]
)
def test_planted_faults(convnets, as_log, kind):
    rng, planted = np.random.default_rng(0), 0
    for network in convnets.values():
        inputs = random_inputs(network)
        healthy = {r.name: r.data for r in simulate(network, inputs)}
        for layer in (x for x in network.layers if x.operator.family):
            if kernel := faults.PLANTERS[kind](layer, rng):
                records = simulate(network, inputs, faults={layer.name: kernel})
                wrong = next(r.data for r in records if r.name == layer.name)
                if kind == "floor" or faults.counts(
                    healthy[layer.name], wrong, layer.outputs[0].info
                ):
                    culprit, planted = armdebug.check(network, as_log(records)).culprit, planted + 1
                    assert culprit.name == layer.name
                    assert not culprit.cause or re.search(
                        faults.CAUSES[kind] or "^$", culprit.cause.lower()
                    )
                    assert (
                        culprit.cause
                        or not faults.CAUSES[kind]
                        or np.count_nonzero(wrong != healthy[layer.name]) < 16
                    )
    assert planted


@pytest.mark.parametrize(
    ("operator", "right", "wrong"),
    [
        (
            "Resize",
            {"sizes": (9, 9), "method": "Bilinear", "coordinates": "half_pixel"},
            {"coordinates": "asymmetric"},
        ),
        ("Softmax", {"axis": -1}, {"axis": 1}),
        ("Softmax", {"beta": 1.0}, {"beta": 0.7}),
        ("Mean", {"axes": (1,)}, {"axes": (2,)}),
        ("Transpose", {"axes": (0, 2, 3, 1)}, {"axes": (0, 3, 1, 2)}),
        (
            "Pooling2d",
            {"size": (3, 3), "algorithm": "Average", "padding": ((1, 1), (1, 1))},
            {"count_padding": True},
        ),
        (
            "Pad",
            {"padding": ((0, 0), (1, 1), (1, 1), (0, 0)), "mode": "Reflect"},
            {"mode": "Symmetric"},
        ),
        ("CumSum", {"axis": 1, "exclusive": True}, {"exclusive": False}),
        ("Normalization", {"size": 3, "alpha": 0.5}, {"alpha": 0.17}),
    ],
)
def test_hypotheses_come_from_the_descriptor(as_log, operator, right, wrong):
    network = single(operator, (1, 5, 5, 5), **right)
    log = as_log(simulate(network, [normal(1, 5, 5, 5)], faults={"layer": changed(**wrong)}))
    assert f"`{next(iter(wrong))}`" in armdebug.check(network, log).culprit.cause


@pytest.mark.parametrize(
    ("place", "words"),
    [
        (np.s_[..., 3], "all in channel 3."),
        (np.s_[:, :, -2:], "all in the last 2 columns (10 to 11)."),
        (np.s_[:, 0], "all in row 0."),
        (np.s_[0, 4, 5, 6], "One element of 1,152 is wrong: [0, 4, 5, 6]"),
        (~np.pad(np.ones((10, 10), bool), 1)[None], "the border, 1 wide"),
    ],
)
def test_says_where_the_errors_sit(as_log, place, words):
    def spoil(y):
        y[place] += 1 + abs(normal(*y.shape)[place])

    network = single("Neg", (1, 12, 12, 8))
    log = as_log(simulate(network, [normal(1, 12, 12, 8)], faults={"layer": tampered(spoil)}))
    culprit = armdebug.check(network, log).culprit
    assert (culprit.cause, words in culprit.where) == (None, True)


@pytest.mark.parametrize(
    ("operator", "options"),
    [("Floor", {}), ("Cast", {"dtype": "int32"}), ("ArgMinMax", {"dtype": "int32"})],
)
def test_six_digits_do_not_decide_a_discontinuous_layer(as_log, operator, options):
    network = single(operator, (2, 3), **options)
    inputs = [np.float32([[2.9999998, 3.0000002, 3], [0.25, 7.5, 1.25]])]
    assert armdebug.check(network, as_log(simulate(network, inputs))).passed
    fault = {"layer": tampered(lambda y: y - 1)}
    assert armdebug.check(network, as_log(simulate(network, inputs, faults=fault))).culprit


def test_a_nan_that_relu_hides(as_log):
    network = armdebug.Network()
    root = network.add("Sqrt", network.input("x", (4,)), name="root")
    network.output("y", network.add("Activation", root, name="relu"))
    records = simulate(network, [np.float32([1, 4, -1, 9])])
    assert np.isfinite(records[-1].data).all()
    for kept in (records, records[::2]):
        report = armdebug.check(network, as_log(kept), layers=["relu"])
        assert (report.verdict, report.culprit.name, report.culprit.index) == (
            "non-finite",
            "root",
            (2,),
        )


def test_later_layers_inherit_a_fault(convnets, as_log):
    network = convnets["float32"]
    fault = {"Add:0:2": tampered(lambda y: y + normal(*y.shape))}
    report = armdebug.check(
        network, as_log(simulate(network, random_inputs(network), faults=fault))
    )
    assert [row.status for row in report.layers[5:]] == ["different"] + ["inherited"] * 4
    row, evidence = report.culprit.row, report.culprit.read_evidence()
    assert row.own_ratio > 1 >= max(other.own_ratio for other in report.layers if other is not row)
    np.testing.assert_allclose(
        row.read_actual() - row.read_expected(), normal(*row.shape), atol=1e-4
    )
    np.testing.assert_array_equal(evidence.expected, sum(evidence.inputs.values()))


def test_state_is_carried_or_starts_from_zero(as_log):
    network = armdebug.Network()
    inputs = network.input("x", (1, 4, 3)), np.zeros((1, 2), "f"), normal(2, 3), normal(2, 2)
    network.output("y", network.add_layer("RNN", *inputs, keep_state=True, name="rnn").outputs[1])
    sequences = [[normal(1, 4, 3, seed=seed)] for seed in range(3)]
    carried = recorded(armdebug.Runtime, network, *sequences)
    assert armdebug.check(network, as_log(carried)).warnings == []
    restarted = armdebug.check(network, as_log(simulate(network, *sequences)))
    assert (restarted.passed, "zero state" in restarted.warnings[0]) == (True, True)
    carried[-1] = record("rnn", carried[-1].data + 0.01, 1, 2, carried[-1].guid)
    assert armdebug.check(network, as_log(carried)).culprit.inference == 2


def test_goes_on_past_a_custom_operator(tmp_path, as_log):
    m = ModelBuilder()
    x = m.operator("Mystery", [m.input((8,), name="x")], [m.tensor((8,))])
    m.operator("RELU", [x], [m.tensor((8,))])
    model, y = m.save(tmp_path / "m.tflite"), normal(8, seed=1)
    for result, name in ((y.clip(0), None), (y, "Activation:RELU:0:1")):
        tensors = {"x": normal(8), "StandIn:0:0:32": y, "Activation:RELU:0:1": result}
        report = armdebug.check(model, as_log(record(*item) for item in tensors.items()))
        assert (report.culprit and report.culprit.name, report.problems) == (name, [])
        assert report.verdict == ("different" if name else "inconclusive")
        assert re.match("Not judged.*StandIn:0:0:32", report.warnings[0])


def test_a_dump_of_another_model_is_refused(convnets, as_log, tmp_path):
    runs = {dtype: recorded(armdebug.Runtime, n, random_inputs(n)) for dtype, n in convnets.items()}
    retrained = small_convnet(tmp_path / "retrained.tflite", seed=1)
    bare = [r for r in runs["float32"] if r.origin.operator != "Constant"]
    foreign = [replace(r, name=r.name.replace(":0:", ":0:1")) for r in bare]
    pairs = [(retrained, runs["float32"]), (retrained, bare), (convnets["float32"], foreign)]
    pairs += [(convnets[a], runs[b]) for a in convnets for b in runs if a != b]
    for model, records in pairs:
        with pytest.raises(OtherModelError, match="another model"):
            armdebug.check(model, as_log(records))


def test_inputs_that_are_not_the_dumps(convnet):
    records = simulate(convnet, random_inputs(convnet))
    assert armdebug.check(convnet, records, random_inputs(convnet)).verdict == "identical"
    report = armdebug.check(convnet, records, random_inputs(convnet, 1))
    assert (report.verdict, report.culprit) == ("inputs-differ", None)


def test_a_tensor_of_the_wrong_size_is_a_fault(convnet):
    records = simulate(convnet, random_inputs(convnet))
    records[6] = record(records[6].name, records[6].data[:, :1])
    culprit = armdebug.check(convnet, records).culprit
    assert (culprit.name, culprit.where) == (
        "AveragePool2D:0:3",
        "Its shape is [1, 1, 2, 8], not [1, 2, 2, 8].",
    )


@pytest.mark.parametrize("kind", ["noise", "never_written", "shifted"])
def test_a_gap_makes_up_no_cause(convnet, kind):
    layer = next(layer for layer in convnet.layers if layer.name == "Conv2D:0:0:RELU")
    fault = {layer.name: faults.PLANTERS[kind](layer, np.random.default_rng(0))}
    records = simulate(convnet, random_inputs(convnet), faults=fault)
    culprit = armdebug.check(convnet, [records[0], records[5]], layers=["Add*"]).culprit
    assert (culprit.cause, layer.name in culprit.span) == (None, True)


def test_a_gain_shows_inside_the_allowance_of_float16(as_log):
    network = single("FullyConnected", (1, 512), "float32", None, [normal(64, 512)])
    fault = {"layer": tampered(lambda y: y * np.float16(1.016))}
    log = as_log(summing_in_float16(network, [normal(1, 512)], faults=fault))
    assert "gain of 1.01" in armdebug.check(network, log).culprit.cause


def test_an_approximated_layer_may_not_round_down(as_log):
    network = single("Mean", (64, 7), "int8", armdebug.Quantization(0.1), axes=(1,))
    inputs = [np.random.default_rng(0).integers(-128, 128, (64, 7), np.int8)]
    log = as_log(simulate(network, inputs, faults={"layer": lambda _, x: x[0].sum(1) // 7}))
    assert "truncates downward" in armdebug.check(network, log).culprit.cause


@pytest.mark.parametrize("name", ["weights", "layer"])
def test_a_cut_record_is_counted(as_log, name):
    network = armdebug.Network()
    x, weights = network.input("x", (1, 40)), network.constant(normal(30, 40), name="weights")
    layer = network.add("FullyConnected", network.add("Neg", x), weights, name="layer")
    network.output("y", layer)
    log = as_log(recorded(armdebug.Runtime, network, [normal(1, 40)]))
    log.write_text(re.sub(f'("{name}".{{150}}).*', r"\1", log.read_text()))
    for report in (armdebug.check(network, log), armdebug.diff(log, log)):
        assert "3 of 4 tensors" in report.headline


def test_float16_shows_in_a_few_sums_whose_last_bits_are_clear(as_log):
    network = single("ReduceSum", (2, 2), axes=(1,))
    inputs = [np.float32([[20.3, -19.6], [9.9, -9.31]])]
    records = [r for r in summing_in_float16(network, inputs) if "-" not in r.name]
    assert armdebug.check(network, as_log(records)).verdict in ("identical", "rounding")
