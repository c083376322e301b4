"""The shared cases, and like ones built here where `test_kinds.py` has none."""

import numpy as np
import pytest

import armdebug
from armdebug import Network
from armdebug.formats.tflite.builder import ModelBuilder
from tests.compare.device import record, simulate
from tests.compare.test_scenarios import normal
from tests.support import shared

CASES = {
    "fp16-normalization": "sum of squares inside it overflows",
    "one-lane": "not broadcast across channels: it fills one of every four",
    "shifted-rows": "1 row too early; in row 9 (the last row), it holds only 0",
    "hybrid-offset": "drops the term for that input's zero point",
    "garbage": "stray memory",
    "gelu-overflow": "its exponentials overflow",
    "lost-state": "state is lost",
}


@pytest.mark.parametrize("case", CASES)
def test_shared_cases(case):
    folder = shared("cases", case)
    report = armdebug.check(next(folder.glob("model.*")), next(folder.glob("device.*")))
    assert CASES[case] in report.culprit.cause
    assert ("float16" in str(report)) == (case == "fp16-normalization")
    assert ("three of every four channels" in report.culprit.where) == (case == "one-lane")


def test_a_hybrid_layer_drops_the_zero_point_of_its_input(tmp_path):
    model, rng = ModelBuilder(), np.random.default_rng(0)
    weights = rng.integers(-127, 128, (8, 24), np.int8)
    sources = model.input((3, 24), name="x"), model.constant(weights, (0.01, 0)), -1
    result = model.tensor((3, 8), name="y")
    model.operator("FULLY_CONNECTED", sources, [result], "FullyConnectedOptions")
    x = rng.uniform(-0.3, 2, (3, 24)).astype("f")
    scale = np.ptp(x, axis=1, keepdims=True) / 255
    steps = np.rint(x / scale) + np.rint(-128 - x.min(1, keepdims=True) / scale)
    records = [record("x", x), record("y", np.float32(steps @ weights.T * scale * 0.01))]
    report = armdebug.check(model.save(tmp_path / "model.tflite"), records)
    assert "drops the term for that input's zero point" in report.culprit.cause


def test_a_recurrent_layer_loses_its_state():
    network = Network()
    constants = np.zeros((1, 6), "f"), normal(6, 5), normal(6, 6) / 2, normal(6)
    x = network.input("x", (1, 4, 5))
    y = network.add_layer("RNN", x, *constants, keep_state=True, name="layer").outputs[-1]
    network.output("y", y)
    records = simulate(network, *([normal(1, 4, 5, seed=seed)] for seed in range(2)))
    culprit = armdebug.check(network, records).culprit
    assert (culprit.inference, "state is lost" in culprit.cause) == (1, True)
