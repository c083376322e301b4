"""`accuracy` on TFLite models, with LiteRT and plain arithmetic as the oracles."""

import csv
import json
import math
import re
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import armdebug
from armdebug.accuracy import results, workers
from tests.accuracy.models import (
    DATA,
    LAYERS,
    activations,
    float_model,
    litert_results,
    parameters,
    quantized_model,
    sqnr,
)
from tests.reports.browser import CHROMIUM, chromium, wait_until_drawn
from tests.support import need, shared, shared_model


def pair(folder, layers=None, **spoiling):
    layers = layers or parameters()
    floats = float_model(folder / "float.tflite", layers)
    return floats, quantized_model(folder / "int8.tflite", layers, **spoiling)


def test_the_outputs_are_as_litert_has_them(tmp_path):
    floats, quantized = pair(tmp_path, stretch={1: 0.5})
    report = armdebug.accuracy(floats, quantized, DATA)
    right, actual = litert_results(floats), litert_results(quantized)
    (output,) = report.outputs
    assert output.sqnr_db == pytest.approx(sqnr(right, actual), abs=0.05)
    assert output.max_abs_error == pytest.approx(np.abs(actual - right).max(), rel=0.05)
    agreement = np.mean(right.argmax(-1) == actual.argmax(-1))
    assert output.top1_agreement == pytest.approx(agreement, abs=0.01)
    worst = np.argmin(list(map(sqnr, right, actual)))
    assert report.worst_inputs[0].label == f"data[{worst}]"
    assert report.layers[-1].total_sqnr_db == pytest.approx(output.sqnr_db, abs=0.01)


def test_a_layers_error_splits_into_weights_rounding_and_clipping(tmp_path):
    layers = parameters()
    layer = armdebug.accuracy(*pair(tmp_path, layers, stretch={1: 0.5}), DATA).layers[2]
    _, x, right, _ = activations(layers)
    weights, bias = layers[1][0][:, 0, 0], layers[1][1]
    scales = np.abs(weights).max(1, keepdims=True) / 127
    unrounded = np.maximum(x @ (np.rint(weights / scales) * scales).T + bias, 0)
    step = right.max() / 255 / 2
    errors = np.rint(unrounded / step).clip(0, 255) * step - unrounded
    is_clipped = unrounded > 255.5 * step
    expected = {
        "weights_sqnr_db": sqnr(right, unrounded),
        "rounding_sqnr_db": sqnr(right, right + errors * ~is_clipped),
        "clipping_sqnr_db": sqnr(right, right + errors * is_clipped),
        "own_sqnr_db": sqnr(right, unrounded + errors),
        "clipped_share": is_clipped.mean(),
        "range_used": 1,
    }
    assert {key: getattr(layer, key) for key in expected} == pytest.approx(expected, rel=0.01)


def with_outlier_channel():
    """Channel 5 is large, and its bias keeps it below the ReLU, so that it does no more harm."""
    layers = parameters()
    layers[1][0][5] = -40 * np.abs(layers[1][0][5])
    return layers


def with_faint_channel():
    layers = parameters()
    layers[1][0][3] *= 1e-8
    layers[1][1][3] = 2
    return layers


@pytest.mark.parametrize(
    ("spoiling", "cause", "remedy", "words"),
    [
        ({"stretch": {1: 0.1}}, results.RangeTooNarrow, results.SetRange, "too narrow"),
        ({"stretch": {1: 20}}, results.RangeTooWide, results.SetRange, "too wide"),
        ({"shift": {1: 170}}, results.RangeShifted, results.SetRange, "zero point"),
        ({"channel_gain": {1: 2}}, results.WrongWeights, results.QuantizePerChannel, "channel 3"),
        (
            {"layers": with_outlier_channel(), "per_tensor": [1]},
            *(results.OutlierChannel, results.QuantizePerChannel, "channel 5"),
        ),
        ({"layers": with_faint_channel()}, results.WrongBias, results.KeepInFloat, "3 saturates"),
    ],
)
def test_each_cause_is_named_and_its_remedy_gains_what_it_says(
    tmp_path, spoiling, cause, remedy, words
):
    floats, quantized = pair(tmp_path, **spoiling)
    report = armdebug.accuracy(floats, quantized, DATA)
    culprit, found = report.culprits[0], report.diagnoses[0]
    assert (culprit.name, type(found.cause), type(found.remedy)) == (LAYERS[1], cause, remedy)
    assert words in culprit.cause
    assert found.gain_db > 3
    if remedy is not results.KeepInFloat:
        mended = quantized_model(tmp_path / "mended.tflite", spoiling.get("layers") or parameters())
        real = sqnr(litert_results(floats), litert_results(mended))
        assert report.sqnr_db + found.gain_db == pytest.approx(real, abs=0.5)


@pytest.mark.parametrize("seed", range(8))
def test_a_spoiled_layer_ranks_first(tmp_path, seed):
    rng = np.random.default_rng(seed)
    layer = int(rng.integers(3))
    kind, size = [("stretch", 0.2), ("stretch", 12), ("channel_gain", 3)][seed % 3]
    report = armdebug.accuracy(*pair(tmp_path, parameters(seed), **{kind: {layer: size}}), DATA)
    assert report.culprits[0].name == LAYERS[layer]


def test_a_noisy_layer_can_be_harmless(tmp_path):
    layers = parameters()
    layers[1][0][..., 3] = 0  # nothing reads the spoiled channel
    layers[0][1][3] = 1
    report = armdebug.accuracy(*pair(tmp_path, layers, channel_gain={0: 2}, stretch={2: 4}), DATA)
    assert min(report.layers, key=lambda layer: layer.own_sqnr_db).name == LAYERS[0]
    assert report.culprits[0].name == LAYERS[2]


def test_models_that_are_not_of_one_network_are_refused(tmp_path, cli):
    floats, quantized = pair(tmp_path)
    other = quantized_model(tmp_path / "other.tflite", parameters(1))
    shorter = quantized_model(tmp_path / "shorter.tflite", parameters()[:2])
    np.save(tmp_path / "x.npy", DATA)
    for models, reason in [
        ((floats, other), "are not of one network: 3 of 3 layers"),
        ((floats, shorter), "are not of one network: output"),
        ((quantized, floats), "name the float model first"),
    ]:
        result = cli("accuracy", *models, "-d", tmp_path / "x.npy")
        assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
        assert reason in result.err


def test_float16(tmp_path):
    layers = parameters()
    report = armdebug.accuracy(float_model(tmp_path / "m.tflite", layers), data=DATA)
    runtime = armdebug.Runtime(armdebug.load_network(tmp_path / "m.tflite"), fp16=True)
    halves = np.concatenate([y for x in DATA for y in runtime.run([x[None]]).values()])
    assert report.sqnr_db == pytest.approx(sqnr(activations(layers)[-1], halves), abs=0.2)
    for layer, factor in zip(layers, (300, 300, 1e-3), strict=True):
        layer[0] *= factor
    report = armdebug.accuracy(float_model(tmp_path / "m.tflite", layers), data=DATA)
    found = report.diagnoses[0]
    assert report.sqnr_db == -math.inf
    assert (found.layer.name, found.cause) == (LAYERS[1], results.Overflow(of_weights=False))
    assert (found.remedy, found.gain_db) == (results.KeepInFloat(LAYERS[1:]), math.inf)
    assert "NaN or Inf" in repr(report)


def test_any_executor_gives_the_same_report(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_PIECE_COST", 3e7)
    models = pair(tmp_path, stretch={1: 0.3})
    np.savez_compressed(tmp_path / "x.npz", x=DATA)
    alone = armdebug.accuracy(*models, tmp_path / "x.npz")
    for executor in ThreadPoolExecutor(2), ProcessPoolExecutor(2, get_context("spawn")):
        with executor:
            assert armdebug.accuracy(*models, tmp_path / "x.npz", executor=executor) == alone


def test_a_few_trials_stand_for_all_the_data(tmp_path):
    models = pair(tmp_path, stretch={1: 20})
    few, every = (armdebug.accuracy(*models, DATA, trials=count) for count in (4, 12))
    assert (few.trials, few.sqnr_db) == (4, every.sqnr_db)
    assert few.diagnoses[0].gain_db == pytest.approx(every.diagnoses[0].gain_db, abs=1)


def test_the_command_and_its_files(tmp_path, cli):
    models = pair(tmp_path, stretch={1: 20})
    np.save(tmp_path / "x.npy", DATA)
    flags = {"--json": "a.json", "--csv": "a.csv", "--keep-in-float": "recipe.json"}
    words = [word for flag, name in flags.items() for word in (flag, tmp_path / name)]
    result = cli("accuracy", "-d", tmp_path / "x.npy", *models, *words)
    assert (result.status, result.err) == (0, "")
    assert max(map(len, result.out.splitlines())) <= 80
    assert f"1. {LAYERS[1]}" in result.out
    content = json.loads((tmp_path / "a.json").read_text())
    assert content["culprits"][0].keys() >= {"name", "cause", "advice"}
    assert [layer["name"] for layer in content["layers"]] == ["x_int8", *LAYERS]
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    assert "too wide" in rows[2]["cause"]
    _, *kept = json.loads((tmp_path / "recipe.json").read_text())
    network = armdebug.load_network(models[0])
    scopes = [f"{x.tensor[1]};" for n in network.layers if n.inputs and (x := n.outputs[0]).tensor]
    assert [any(re.search(e["regex"], s) for e in kept) for s in scopes] == [False, True, True]
    assert "one of the inputs" in cli("accuracy", *models, "-d", "x.npy", "--csv", models[0]).err


def test_the_page(tmp_path, cli):
    need(CHROMIUM, "Chromium")
    np.save(tmp_path / "x.npy", DATA)
    models = pair(tmp_path, stretch={1: 0.2})
    cli("accuracy", *models, "-d", tmp_path / "x.npy", "--html", tmp_path / "a.html")
    with chromium() as browser:
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "a.html").as_uri())
        wait_until_drawn(page)
        assert "too narrow" in page.inner_text("#layer")
        assert page.locator("#plot canvas").count() and page.locator("#spread canvas").count()
        page.fill("#search", LAYERS[2])
        page.click("#layers tbody tr")
        page.wait_for_selector(f"#title:has-text('{LAYERS[2]}')")
        assert errors == []


def test_a_real_pair_on_the_quantized_models_integers(caplog):
    models = shared_model("pretrainedResnet"), shared_model("pretrainedResnet_quant")
    report = armdebug.accuracy(*models, shared("inputs", "resnet_int8.npy"))
    assert "dequantized" in caplog.text
    assert len(report.layers) == 17
    assert min(layer.own_sqnr_db for layer in report.layers) > 20
