import numpy as np
import pytest

import workloads
from armdebug import Network, Quantization, Runtime, load, load_network
from tests.support import shared, shared_model
from tests.support.tflite import small_convnet
from workloads import InvalidArgumentError
from workloads.errors import require


def dumped(network, inputs, *arguments, **options):
    records = []
    outputs = Runtime(network, *arguments, debug=records.append, **options).run(inputs)
    return {record.name: record.data for record in records}, outputs


def sub_relu(dtype="float32", quantization=None, after=None, function="ReLu"):
    network = Network()
    x = network.input("x", (3,), dtype, quantization)
    two = network.constant(np.array([2], dtype), quantization, name="two")
    difference = network.add("Subtraction", x, two, name="sub")
    y = network.add("Activation", difference, function=function, name="act", quantization=after)
    network.output("y", y)
    return network, difference


X = np.float32([1, 2, 5])


def test_every_slot_is_dumped_inputs_and_constants_too():
    records, outputs = dumped(sub_relu()[0], [X])
    assert [(name, data.tolist()) for name, data in records.items()] == [
        ("x", [1, 2, 5]),
        ("two", [2]),
        ("sub", [-1, 0, 3]),
        ("act", [0, 0, 3]),
    ]
    assert outputs["y"].tolist() == [0, 0, 3]


def test_gpuacc_fuses_before_debug_layers_go_in(opencl):
    records, _ = dumped(sub_relu()[0], [X], ["GpuAcc"])
    assert list(records) == ["x", "two", "fused-act-into-sub"]
    assert records["fused-act-into-sub"].tolist() == [0, 0, 3]


def test_a_tensor_that_is_needed_is_not_fused_away(opencl):
    network, difference = sub_relu()
    network.output("before", difference)
    assert dumped(network, [X], ["GpuAcc"])[1]["before"].tolist() == [-1, 0, 3]


@pytest.mark.parametrize("change", [{"after": Quantization(0.5)}, {"function": "TanH"}])
def test_fusion_never_drops_a_rounding(opencl, change):
    network, _ = sub_relu("int8", Quantization(1), **change)
    assert "sub" in dumped(network, [np.int8(X)], ["GpuAcc"])[0]


@pytest.mark.parametrize(
    ("globs", "names"),
    [("sub", ["sub"]), (["x", "a*"], ["x", "act"]), (["!t*"], ["x", "sub", "act"])],
)
def test_layers_limits_the_dump(globs, names):
    assert list(dumped(sub_relu()[0], [X], layers=globs)[0]) == names


def test_layers_finds_a_fused_layer_by_its_parts(opencl):
    assert list(dumped(sub_relu()[0], [X], ["GpuAcc"], layers="sub")[0]) == ["fused-act-into-sub"]


@pytest.fixture
def no_cl_subtraction(opencl, monkeypatch):
    refuse = classmethod(lambda *_: require(False, "not today"))
    monkeypatch.setattr(workloads.ClSubtractionWorkload, "check", refuse)


def test_a_refused_layer_falls_back_and_says_so(no_cl_subtraction, caplog):
    records = []
    outputs = Runtime(sub_relu()[0], ["GpuAcc", "CpuRef"], records.append).run([X])
    assert outputs["y"].tolist() == [0, 0, 3]
    assert [record.origin.backend for record in records[2:]] == ["CpuRef", "GpuAcc"]
    assert caplog.messages == [
        "falling back to CpuRef for layer 'sub', with tensors copied across: "
        "GpuAcc refuses (not today)"
    ]


def test_with_no_backend_left_nothing_is_written(no_cl_subtraction, tmp_path):
    with pytest.raises(InvalidArgumentError, match=r"cannot run layer 'sub': GpuAcc refuses"):
        Runtime(sub_relu()[0], ["GpuAcc"], tmp_path / "dump")
    assert not (tmp_path / "dump").exists()


def test_fp16_rounds_between_converters(backend):
    network, _ = sub_relu()
    records, outputs = dumped(network, [np.float32([2051, 1e5, 2.0001])], [backend], fp16=True)
    names = list(records)
    assert (names[1], names[-1]) == ("convert_fp32_to_fp16-0-x", "convert_fp16_to_fp32-0-y")
    assert records["two"].dtype == np.float16
    assert outputs["y"].dtype == np.float32
    assert outputs["y"].tolist() == [2050, np.inf, 0]  # 2051 is a tie, and goes to 2052


def test_fp16_leaves_a_quantized_network_alone(tmp_path):
    network = load_network(small_convnet(tmp_path / "m.tflite", "int8"))
    names = [layer.name for layer in Runtime(network, fp16=True).optimized.layers]
    assert names == [layer.name for layer in network.layers]


def test_fp16_follows_arm_nns_dump():
    theirs = load(shared("armnn-dumps", "resnet_fp16.log.gz"))
    network = load_network(shared_model("pretrainedResnet"))
    ours, _ = dumped(network, [np.load(shared("inputs", "resnet_float.npy"))], fp16=True)
    assert {record.name for record in theirs} == {n for n in ours if not n.startswith("Constant")}
    for record in theirs:  # 20.08 rounds ties away, so a last bit differs here and there
        error = np.abs(record.data - ours[record.name]).max()
        assert error <= 8 * np.finfo(np.float16).eps * np.abs(record.data).max(), record.name
