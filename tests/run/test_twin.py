"""CpuRef's text against the real Arm NN's, byte for byte."""

import gzip

import numpy as np
import pytest

from armdebug import Runtime, load_network
from tests.support import shared, shared_model
from tests.support.oracles import armnn_dump, random_inputs, record_lines
from tests.support.tflite import small_convnet
from workloads.parallel import set_threads


def assert_holds_all(ours, theirs):
    expected = record_lines(theirs)
    assert expected
    printed = set(record_lines(ours.encode()))
    assert [line[:60] for line in expected if line not in printed] == []


@pytest.mark.parametrize(
    ("log", "model", "inputs"),
    [
        ("resnet_float.log.gz", "pretrainedResnet", ["resnet_float"]),
        ("resnet_int8.log.gz", "pretrainedResnet_quant", ["resnet_int8"]),
        ("split_concat.log", "split_concat", [f"split_concat_{n}" for n in range(3)]),
        (
            "special_values.log",
            "sub_relu",
            ["special_a", "special_b", "special_nan_first", "special_b"],
        ),
    ],
)
def test_recorded_dumps(cli, log, model, inputs):
    files = ",".join(str(shared("inputs", f"{name}.npy")) for name in inputs)
    result = cli("run", "-m", shared_model(model), "-c", "CpuRef", "-d", files, "-p")
    with (gzip.open if log.endswith(".gz") else open)(shared("armnn-dumps", log), "rb") as file:
        assert_holds_all(result.out, file.read())


def assert_twin(model, folder, capfd):
    network = load_network(model)
    inputs = random_inputs(network)
    Runtime(network, debug="stdout").run(inputs)
    assert_holds_all(capfd.readouterr().out, armnn_dump(model, inputs, folder).read_bytes())


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int8"])
def test_a_built_model(dtype, tmp_path, capfd):
    assert_twin(small_convnet(tmp_path / "m.tflite", dtype), tmp_path, capfd)


# Arm NN takes nearly a minute on each of the large MobileNets: benchmarks/run.py compares those.
@pytest.mark.parametrize(
    "name", ["kws_ref_model", "ad01_int8", "vww_96_float", "mobilenet_v1_0.25_128_quant"]
)
def test_real_models(name, tmp_path, capfd):
    assert_twin(shared_model(name), tmp_path, capfd)


def test_the_thread_count_changes_nothing():
    network = load_network(shared_model("vww_96_float"))
    dumps = []
    for threads in (1, 7, 0):
        set_threads(threads)
        records = []
        Runtime(network, debug=records.append).run(random_inputs(network))
        dumps.append([record.data.tobytes() for record in records])
    assert dumps[0] == dumps[1] == dumps[2]


def test_the_photograph_is_a_military_uniform(backend):
    network = load_network(shared_model("mobilenet_v2_1.0_224_quant"))
    photograph = np.load(shared("inputs", "grace_hopper_224.npy"))
    (scores,) = Runtime(network, [backend]).run([photograph]).values()
    assert scores.argmax() == 653
