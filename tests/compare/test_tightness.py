"""A pass means that a fault would have shown: wrong runs that a plain tolerance lets through."""

import numpy as np
import pytest

import armdebug
from armdebug import Network, Quantization
from armdebug.compare.findings import Unjudged
from armdebug.compare.replay import judgement
from armdebug.formats.tflite.builder import ModelBuilder
from armdebug.graph.evaluation import run_layer
from armdebug.runtimes.jobs import Job, tappable
from armdebug.runtimes.runner import run_jobs
from armdebug.runtimes.target import Target
from tests.compare import faults
from tests.compare.device import record, recorded, simulate, summing_in_float16, tampered
from tests.compare.test_scenarios import SAME, normal, single, two_convolutions
from tests.support import shared, shared_model
from tests.support.board import board_dumps
from tests.support.oracles import random_inputs


def blamed(report):
    return [fault.name for fault in report.faults]


def doubts(report):
    return [row.unjudged for row in report.layers if row.unjudged]


def on_runtime(runtime, network, *inferences):
    (finished,) = run_jobs(Target(runtime), [Job(network, inferences, tappable(network))])
    return list(finished.dump)


def masked_softmax():
    network = Network()
    mask = np.float32([0, 0, -np.inf, -np.inf])
    masked = network.add("Addition", network.input("x", (3, 4)), mask, name="mask")
    network.output("y", network.add("Softmax", masked, name="softmax"))
    return network


def test_a_mask_excuses_no_nan_in_the_softmax_after_it(as_log):
    network, inputs = masked_softmax(), [normal(3, 4)]
    assert armdebug.check(network, as_log(simulate(network, inputs))).passed
    fault = {"softmax": tampered(lambda y: y * np.float32([[1], [np.nan], [1]]))}
    report = armdebug.check(network, as_log(simulate(network, inputs, faults=fault)))
    assert (report.verdict, blamed(report)) == ("non-finite", ["softmax"])


@pytest.mark.parametrize(("row", "verdict"), [(0, "identical"), (1, "non-finite")])
def test_a_nan_is_excused_only_where_an_input_reaches(row, verdict):
    network, x = single("ReduceMax", (2, 3), axes=(1,)), normal(2, 3)
    x[0, 1] = np.nan
    fault = {"layer": tampered(lambda y: np.where(np.arange(2) == row, np.nan, y))}
    assert armdebug.check(network, simulate(network, [x], faults=fault)).verdict == verdict


def test_the_shared_case_of_a_mask():
    folder = shared("cases", "nan-after-mask")
    (model,) = (path for path in folder.iterdir() if path.suffix in (".tflite", ".onnx"))
    assert armdebug.check(model, folder / "mask_good.log").passed
    report = armdebug.check(model, folder / "mask_nan.log")
    assert (report.verdict, report.culprit.row.operator) == ("non-finite", "Softmax")


def quantized_convolution(scales):
    rng, network = np.random.default_rng(0), Network()
    x = network.input("x", (1, 16, 16, 8), "int8", Quantization(0.1, -128))
    q = Quantization(scales, axis=0)
    weights = network.constant(rng.integers(-100, 100, (8, 3, 3, 8), np.int8), q, name="weights")
    options = {"padding": SAME, "quantization": Quantization(2.5), "name": "layer"}
    network.output("y", network.add("Convolution2d", x, weights, **options))
    return network


@pytest.mark.parametrize("scales", [0.01, np.linspace(0.002, 0.01, 8)], ids=["tensor", "channel"])
@pytest.mark.parametrize("channel", [0, 7])
def test_one_weight_is_a_step_off(as_log, scales, channel):
    network = quantized_convolution(scales)
    inputs, weights = random_inputs(network), network.layers[1].values().copy()
    weights[channel, 1, 1, 3] += 1
    right = simulate(network, inputs)
    in_constant = [right[0], record("weights", weights), right[1]]
    assert blamed(armdebug.check(network, as_log(in_constant)))[0] == "weights"
    if channel == 7:  # it moves results by a tenth of a step at most
        fault = {"layer": lambda layer, arrays: run_layer(layer, [arrays[0], weights])}
        in_output = simulate(network, inputs, faults=fault)
        assert np.abs(in_output[1].data.astype(int) - right[1].data).max() == 1
        assert blamed(armdebug.check(network, as_log(in_output))) == ["layer"]


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(
    ("operator", "options"),
    [
        ("Mean", {"axes": (1, 2)}),
        ("Activation", {"function": "TanH", "quantization": Quantization(1 / 128)}),
        ("Resize", {"sizes": (9, 9), "method": "Bilinear"}),
        ("L2Normalization", {"quantization": Quantization(1 / 128)}),
    ],
)
def test_a_zero_point_is_off_by_one(operator, options, way):
    network = single(operator, (1, 5, 5, 32), "int8", Quantization(0.02), **options)
    fault = {"layer": tampered(lambda y: (y.astype(int) + way).clip(-128, 127))}
    report = armdebug.check(network, simulate(network, random_inputs(network), faults=fault))
    assert blamed(report) == ["layer"]


def test_one_channel_is_off_by_one():
    options = {"sizes": (9, 9), "method": "Bilinear"}
    network = single("Resize", (1, 5, 5, 32), "uint8", Quantization(0.02), **options)
    fault = {"layer": tampered(lambda y: y + (np.arange(32) == 5))}
    inputs = [random_inputs(network)[0] // 2]
    assert blamed(armdebug.check(network, simulate(network, inputs, faults=fault))) == ["layer"]


@pytest.mark.parametrize("rows", [1, 40])
def test_a_dropped_bias_shows_in_float16(as_log, rows):
    weights, bias = normal(64, 256) / 16, normal(64) / 50
    network = single("FullyConnected", (rows, 256), "float32", None, [weights], [bias])
    inputs = [normal(rows, 256)]
    assert armdebug.check(network, as_log(summing_in_float16(network, inputs))).passed
    without = single("FullyConnected", (rows, 256), "float32", None, [weights])
    assert blamed(armdebug.check(network, as_log(summing_in_float16(without, inputs)))) == ["layer"]


@pytest.mark.parametrize(
    ("steps", "verdict"), [(1, "rounding"), (2, "inconclusive"), (200, "different")]
)
def test_outputs_alone_pass_only_within_a_step(convnets, steps, verdict):
    network = convnets["uint8"]
    image, *_, scores = simulate(network, random_inputs(network))
    moved = scores.data.copy()
    moved.flat[moved.argmax()] -= min(steps, 2)
    moved.flat[moved.argmin()] += steps // 200 * 200
    report = armdebug.check(network, [image, record(scores.name, moved)], layers=["Softmax*"])
    assert report.verdict == verdict
    assert doubts(report) == ([Unjudged.AFTER_GAP] if verdict == "inconclusive" else [])


def test_float_outputs_alone_pass_within_rounding(as_log):
    network = two_convolutions("Activation", function="TanH")
    x, *_, y = simulate(network, [normal(1, 8, 8, 3)])
    assert armdebug.check(network, as_log([x, y]), layers=["second"]).passed
    moved = record(y.name, y.data + 1e-3 * np.ptp(y.data))
    assert not armdebug.check(network, as_log([x, moved]), layers=["second"]).passed


def test_another_class_after_a_gap_is_no_tie():
    network, q = Network(), Quantization(1)
    scores = network.add("Mean", network.input("x", (3, 4), "int8", q), axes=(1,))
    network.output("y", network.add("ArgMinMax", scores, dtype="int32", name="top"))
    x = record("x", np.int8([[50], [49], [0]]).repeat(4, 1))
    reports = (armdebug.check(network, [x, record("top", top)], layers=["top"]) for top in (0, 1))
    assert [report.verdict for report in reports] == ["identical", "inconclusive"]


def test_diff_does_not_pass_a_side_that_is_in_doubt(convnets):
    network = convnets["uint8"]
    image, *_, scores = simulate(network, random_inputs(network))
    moved = record(scores.name, scores.data - np.uint8(2) * (scores.data == scores.data.max()))
    report = armdebug.diff([image, scores], [image, moved], network, layers=["Softmax*"])
    assert report.verdict == "inconclusive"


def test_the_shared_case_of_outputs_alone():
    inputs = sorted(shared("inputs").glob("resnet_int8*"))
    (dump,) = shared("cases", "outputs-only").iterdir()
    assert not armdebug.check(shared_model("pretrainedResnet_quant"), dump, inputs).passed


@pytest.mark.parametrize(
    ("shape", "verdict"),
    [((1, 2, 4, 4), "different"), ((4, 4, 2), "identical"), ((1, 32), "identical")],
)
def test_swapped_axes_are_another_shape(shape, verdict):
    network = Network()
    x = network.input("x", (1, 4, 4, 2))
    for _ in range(3):
        x = network.add("Neg", x)
    network.output("y", x)
    *others, last = simulate(network, [normal(1, 4, 4, 2)])
    records = [*others, record(last.name, last.data.reshape(shape))]
    assert armdebug.check(network, records).verdict == verdict


@pytest.mark.parametrize("runtime", ["tflite", "xnnpack"])
@pytest.mark.parametrize("asymmetric", [False, True])
def test_a_hybrid_layer_passes_only_as_a_known_kernel_computes_it(
    tmp_path, as_log, runtime, asymmetric
):
    m, rng = ModelBuilder(), np.random.default_rng(0)
    inputs = [m.input((6, 200)), m.constant(rng.integers(-127, 128, (16, 200), np.int8), (0.01, 0))]
    options = {"version": 9, "asymmetricQuantizeInputs": asymmetric}
    m.operator(
        "FULLY_CONNECTED", [*inputs, -1], [m.tensor((6, 16))], "FullyConnectedOptions", **options
    )
    network = armdebug.load_network(m.save(tmp_path / "hybrid.tflite"))
    *others, last = on_runtime(runtime, network, [normal(6, 200) + 1])
    assert armdebug.check(network, [*others, last]).passed
    assert armdebug.check(network, as_log([*others, last])).passed
    moved = last.data.copy()
    moved[2, 3] += 1.1e-3 * np.ptp(moved)
    assert not armdebug.check(network, [*others, record(last.name, moved)]).passed


@pytest.mark.parametrize("flag", [None, "alignCorners", "halfPixelCenters"])
def test_litert_rounds_the_coordinates_of_a_signed_resize(tmp_path, flag):
    m, q = ModelBuilder(), (0.1, 0)
    inputs = [m.input((1, 23, 23, 2), "int8", q), m.constant(np.int32([49, 58]))]
    fields = {flag: True} if flag else {}
    output = m.tensor((1, 49, 58, 2), "int8", q)
    m.operator("RESIZE_BILINEAR", inputs, [output], "ResizeBilinearOptions", **fields)
    network = armdebug.load_network(m.save(tmp_path / "resize.tflite"))
    report = armdebug.check(network, on_runtime("tflite", network, random_inputs(network)))
    assert report.passed
    assert report.layers[-1].metrics.steps >= 2


def test_the_quick_pass_changes_no_judgement(convnets, opencl, monkeypatch):
    rng, runs = np.random.default_rng(0), []
    for network in convnets.values():
        inputs = random_inputs(network)
        runs.append((network, recorded(armdebug.Runtime, network, inputs, backends=["GpuAcc"])))
        for layer in (x for x in network.layers if x.operator.family):
            if kernel := faults.one_element(layer, rng):
                runs.append((network, simulate(network, inputs, faults={layer.name: kernel})))

    def rows():
        return [row for run in runs for row in armdebug.check(*run).layers if row.metrics]

    quick = rows()
    monkeypatch.setattr(judgement.Replay, "scan", lambda *_: None)
    for a, b in zip(quick, rows(), strict=True):
        assert a.status == b.status
        for ours, theirs in ((a.metrics, b.metrics), (a.total, b.total)):
            assert ours.worst_index == theirs.worst_index
            for name in ("mismatches", "max_abs_error", "relative_error", "sqnr", "cosine"):
                assert getattr(ours, name) == pytest.approx(getattr(theirs, name), rel=1e-4)


def test_scales_that_no_kernel_can_reach_get_a_note():
    network = single("Abs", (4,), "int8", Quantization(0.1), quantization=Quantization(1e-35))
    records = simulate(network, [np.int8([1, 2, 3, 4])], faults={"layer": tampered(np.zeros_like)})
    report = armdebug.check(network, records)
    assert (report.verdict, "any value passes" in report.notes[0]) == ("rounding", True)


@pytest.mark.parametrize("model", ["pretrainedResnet", "trained_lstm"])
def test_the_boards_habits_are_allowed_for_across_a_gap(tmp_path, model):
    """It runs only some layers in float16, rounds all weights, and starts each LSTM from zero."""
    network = armdebug.load_network(shared_model(model))
    arrays = [x for seed in range(3) for x in random_inputs(network, seed)]
    (log,) = board_dumps([(network.model.path, arrays)], tmp_path, fp16=True)
    names = {slot.layer.name for slot in (*network.inputs.values(), *network.outputs.values())}
    ends = [record for record in armdebug.load(log) if record.name in names]
    assert not armdebug.check(network, ends, layers=list(names)).faults
