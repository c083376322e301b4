"""Files that are damaged, or that name data elsewhere."""

import random
from contextlib import suppress

import numpy as np
import onnx
import pytest

import armdebug
from armdebug.runtimes.onnxruntime import OnnxRuntimeRunner
from tests.onnx_import.fuzz import mutated
from tests.onnx_import.models import normal, parsed, small_convnet
from tests.onnx_import.node_cases import node_cases

WEIGHTS = normal(4)


def with_external_data(folder, location, **entries):
    model = parsed("(float[4] x) => (float[4] y) { y = Add (x, w) }", w=WEIGHTS)
    (tensor,) = model.graph.initializer
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return folder / "m.onnx"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model" / "data").mkdir(parents=True)
    (tmp_path / "model" / "data" / "w.bin").write_bytes(b"title" + WEIGHTS.tobytes())
    (tmp_path / "outside.bin").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "model" / "link.bin").symlink_to(tmp_path / "outside.bin")
    (tmp_path / "model" / "up").symlink_to(tmp_path)
    return tmp_path / "model"


@pytest.mark.parametrize("runner", [armdebug.Runtime, OnnxRuntimeRunner])
def test_external_data_is_read_from_the_models_folder(folder, runner):
    network = armdebug.load_network(with_external_data(folder, "data/w.bin", offset=5))
    np.testing.assert_array_equal(runner(network).run([0 * WEIGHTS])["y"], WEIGHTS)


def test_a_model_and_its_data_may_both_be_links_into_a_cache(folder, tmp_path):
    (folder / "blob").write_bytes(WEIGHTS.tobytes())
    (snapshot := tmp_path / "snapshot").mkdir()
    (snapshot / "m.onnx").symlink_to(with_external_data(folder, "m.data"))
    (snapshot / "m.data").symlink_to(folder / "blob")
    np.testing.assert_array_equal(
        armdebug.load_network(snapshot / "m.onnx").layers[1].data, WEIGHTS
    )


@pytest.mark.parametrize(
    ("location", "entries", "reason"),
    [
        ("../outside.bin", {}, "stays in the model's folder"),
        ("{}/outside.bin", {}, "stays in the model's folder"),
        ("link.bin", {}, "stays in the model's folder"),
        ("up/outside.bin", {}, "stays in the model's folder"),
        ("absent.bin", {}, "no such file"),
        ("data", {}, "no such file"),
        ("a\0b", {}, "null"),
        ("data/w.bin", {"length": 10**12}, "cut off"),
        ("data/w.bin", {"offset": -1}, "cut off"),
        ("data/w.bin", {"offset": 9}, "cut off"),
    ],
)
def test_other_external_data_is_refused(cli, folder, location, entries, reason):
    result = cli("run", "-m", with_external_data(folder, location.format(folder.parent), **entries))
    assert result.status == 2
    (line,) = result.err.splitlines()
    assert "m.onnx" in line
    assert reason in line


@pytest.mark.parametrize("content", [b"", b"hello", b"version https://git-lfs", b"\x08\x07"])
def test_what_is_no_model_is_refused(cli, tmp_path, content):
    (tmp_path / "m.onnx").write_bytes(content)
    result = cli("run", "-m", tmp_path / "m.onnx")
    assert result.status == 2
    assert "ONNX model" in result.err


def test_every_cut_is_refused(tmp_path):
    content = small_convnet(path := tmp_path / "m.onnx").read_bytes()
    for size in range(0, len(content) - 40, 23):
        path.write_bytes(content[:size])
        with pytest.raises(armdebug.Error, match="ONNX model"):
            armdebug.load_network(path, shapes=[(1, 3, 12, 12)])


def test_mutated_models_load_or_are_refused(tmp_path):
    rng, path, loaded = random.Random(0), tmp_path / "m.onnx", 0
    for case in rng.sample(node_cases(), 800):
        path.write_bytes(mutated(case, rng))
        with suppress(armdebug.Error):
            loaded += bool(armdebug.load_network(path).layers)
    assert 40 < loaded < 600
