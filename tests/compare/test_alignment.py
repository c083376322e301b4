"""Every way in which Arm NN names, merges and drops layers: healthy, and then with a fault."""

import re
from dataclasses import replace

import numpy as np
import pytest

import armdebug
from armdebug.runtimes.armnn.names import parse
from tests.compare.device import record, recorded, simulate, tampered, write_folder
from tests.compare.test_scenarios import normal
from tests.support.oracles import armnn_dump, random_inputs
from tests.support.tflite import ModelBuilder

FAULTY = "DepthwiseConv2D:0:1"
DELEGATES = {
    "image": "",
    "Conv2D:0:0": "Convolution2d:0",
    "Conv2D:0:0:RELU": "ReLu:0",
    FAULTY: "DepthwiseConvolution2d:1",
    f"{FAULTY}:RELU6": "BoundedReLu:1",
    "Add:0:2": "Add:2",
    "AveragePool2D:0:3": "Pooling2d:3",
    "Reshape:0:4": "Reshape:4",
    "FullyConnected:0:5": "FullyConnected:5",
    "Softmax:0:6": "Softmax:6",
}
BASES = {"Conv2D:0:0:RELU": "Conv2D:0:0", f"{FAULTY}:RELU6": FAULTY}


def renamed(records, names):
    return [replace(r, name=names.get(r.name, r.name)) for r in records]


def without(records, *names):
    return [r for r in records if r.name not in names]


def fused(records, names):
    whole = {a: f"fused-{names.get(a, a)}-into-{names.get(b, b)}" for a, b in BASES.items()}
    return renamed(without(records, *BASES.values()), names | whole)


SCHEMES = {
    "20.08": lambda records: records,
    "LiteRT": lambda records: without(records, *BASES.values()),
    "delegate": lambda records: renamed(records, DELEGATES),
    "delegate, fused": lambda records: fused(without(records, "Reshape:0:4"), DELEGATES),
    "unnamed": lambda records: renamed(records, dict.fromkeys(DELEGATES, "")),
    "other guids": lambda records: [replace(r, guid=99 - r.guid) for r in records],
}


def spoil(y):
    y[0, 3:5, :, 2] = y.max()


def runs(network, scheme, inferences=2):
    inputs = [random_inputs(network, seed) for seed in range(inferences)]
    return [
        SCHEMES[scheme](simulate(network, *inputs, faults=f))
        for f in ({}, {FAULTY: tampered(spoil)})
    ]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_check_aligns(convnet, as_log, scheme):
    healthy, faulty = runs(convnet, scheme)
    report = armdebug.check(convnet, as_log(healthy))
    assert report.passed, report.warnings
    assert report.compared == len(healthy)
    culprit = armdebug.check(convnet, as_log(faulty)).culprit
    assert (culprit.name, culprit.inference, culprit.cause) == (FAULTY, 0, None)
    assert "channel 2" in culprit.where


@pytest.mark.parametrize("scheme", [scheme for scheme in SCHEMES if scheme != "unnamed"])
@pytest.mark.parametrize("has_model", [False, True])
def test_diff_aligns_with_our_own_run(convnet, as_log, scheme, has_model):
    ours = recorded(armdebug.Runtime, convnet, *(random_inputs(convnet, seed) for seed in (0, 1)))
    (healthy, faulty), model = runs(convnet, scheme), convnet if has_model else None
    for a, b in ((ours, as_log(healthy)), (as_log(healthy), ours)):
        report = armdebug.diff(a, b, model)
        assert (report.verdict, report.problems, report.compared) == ("identical", [], len(healthy))
    culprit = armdebug.diff(ours, as_log(faulty), model).culprit
    assert re.match(r"DepthwiseConv\w+(:0)?:1", culprit.name)
    assert culprit.certain == has_model


@pytest.mark.parametrize(
    ("name", "output", "base"),
    [
        ("fused-Conv2D:0:3:RELU6-into-Conv2D:0:3", "Conv2D:0:3:RELU6", "Conv2D:0:3"),
        ("fused-r-into-folded-p-into-c", "r", "c"),
        ("fused-r-into-fused-bn-into-c", "r", "c"),
        ("folded-p-into-fused-r-into-c", "r", "c"),
        ("merged-merged-a-with-b-with-c", "c", "c"),
        ("merged-a-with-as_reshape-t", "t", "t"),
        ("fused-my-relu-into-my-conv", "my-relu", "my-conv"),
        ("replaced-Maximum:0:1-Minimum:0:2-with-BoundedRelu", "Minimum:0:2", "Minimum:0:2"),
        ("fused-alone", "fused-alone", "fused-alone"),
    ],
)
def test_optimizer_names_nest(name, output, base):
    assert (parse(name).layer, parse(name).base) == (output, base)


def test_folded_merged_and_helper_layers(as_log):
    network = armdebug.Network()
    x = network.input("x", (1, 6, 6, 2))
    x = network.add("Pad", x, padding=((0, 0), (1, 1), (1, 1), (0, 0)), name="pad")
    x = network.add("Convolution2d", x, normal(3, 3, 3, 2), name="conv")
    x = network.add("Activation", x, name="relu")
    x = network.add(
        "Reshape", network.add("Reshape", x, shape=(36, 3), name="a"), shape=(108,), name="b"
    )
    network.output("y", network.add("Addition", x, normal(2, 108), name="add"))
    names = {"relu": "fused-relu-into-folded-pad-into-conv", "b": "merged-a-with-b"}

    def dumped(**faults):
        records = simulate(network, [normal(1, 6, 6, 2)], faults=faults)
        records.insert(-1, record("Reshape_for:add-0", records[-2].data[None], guid=50))
        return as_log(renamed(without(records, "pad", "conv", "a"), names))

    report = armdebug.check(network, dumped())
    assert (report.passed, report.compared, report.warnings) == (True, 5, [])
    culprit = armdebug.check(network, dumped(conv=tampered(lambda y: 2 * y))).culprit
    assert (culprit.name, culprit.span, "gain of 2" in culprit.cause) == ("conv", (), True)


def test_armnn_hoists_a_transpose_over_several_layers(tmp_path):
    m, shape = ModelBuilder(), (1, 4, 4, 4)
    x = m.input(shape)
    y = m.operator(
        "ADD", [m.operator("TANH", [x], [m.tensor(shape)]), x], [m.tensor(shape)], "AddOptions"
    )
    y = m.operator("TRANSPOSE", [y, m.constant(np.int32([0, 3, 1, 2]))], [m.tensor(shape)])
    m.operator("RELU", [y], [m.tensor(shape)])
    model = m.save(tmp_path / "m.tflite")
    log = armnn_dump(model, [normal(*shape)], tmp_path)
    assert "moved_up-" in log.read_text()
    assert armdebug.check(model, log).passed


def test_repeated_names_are_told_apart_by_value(as_log):
    network = armdebug.Network()
    parts = network.add_layer(
        "Splitter", network.input("x", (3, 5)), sizes=(1, 1, 1), name="Unpack:0:0"
    )
    for slot in parts.outputs:
        flat = network.add("Reshape", slot, shape=(5,), name="Unpack:0:0")
        network.output(f"y{slot.index}", network.add("Neg", flat, name=f"Neg:0:{slot.index + 1}"))
    records = simulate(network, [normal(3, 5)])
    backwards = records[:1] + records[:0:-1]
    report = armdebug.check(network, as_log(backwards))
    assert (report.verdict, report.compared, report.problems) == ("identical", 10, [])
    assert armdebug.diff(as_log(records), as_log(backwards)).verdict == "identical"


def test_armnn_names_a_reshape_after_its_fully_connected_layer(tmp_path):
    m = ModelBuilder()
    inputs = [m.input((1, 2, 2, 2)), m.constant(normal(8, 8)), m.constant(normal(8))]
    m.operator("FULLY_CONNECTED", inputs, [m.tensor((1, 8))], "FullyConnectedOptions")
    model = m.save(tmp_path / "m.tflite")
    log = armnn_dump(model, [normal(1, 2, 2, 2)], tmp_path)
    assert len(armdebug.load(log).named("FullyConnected:0:0")) == 2
    report = armdebug.check(model, log)
    assert (report.passed, report.compared) == (True, 3)
    ours = recorded(armdebug.Runtime, armdebug.load_network(model), [normal(1, 2, 2, 2)])
    assert armdebug.diff(ours, log).exit_status(exact=True) == 0


def test_delegate_constants_are_compared(convnets, as_log):
    network = convnets["uint8"]
    conv = next(layer for layer in network.layers if layer.name == "Conv2D:0:0")
    weights, bias = (slot.layer.data for slot in conv.inputs[1:])
    records = runs(network, "delegate", 1)[0]
    for values, name in ((bias, None), (0 * bias, conv.inputs[2].layer.name)):
        constants = [
            record("ConstantFilter:0", weights, guid=70),
            record("ConstantBias:0", values, guid=71),
        ]
        culprit = armdebug.check(network, as_log(constants + records)).culprit
        assert (culprit and culprit.name) == name
    assert culprit.cause == "The bias of Conv2D:0:0 is missing: the device holds zeros."


def test_armnn_folder_without_its_input(tmp_path, cli):
    m = ModelBuilder()
    x = m.input((2, 6), name="in/x")
    halves = [m.tensor((2, 3)), m.tensor((2, 3))]
    m.operator("SPLIT", [m.constant(np.int32(1)), x], halves, "SplitOptions", numSplits=2)
    m.operator("MUL", halves, [m.tensor((2, 3))], "MulOptions")
    model, inputs = m.save(tmp_path / "m.tflite"), normal(2, 6)
    network = armdebug.load_network(model)
    folder = write_folder(tmp_path / "device", simulate(network, [0 * inputs], [inputs]))
    result = cli("check", "-m", model, folder)
    assert (result.status, "inputs with `-d`" in result.out) == (2, True)
    np.save(tmp_path / "x.npy", inputs)
    assert cli("check", "-m", model, folder, "-d", tmp_path / "x.npy").status == 0
    ours = recorded(armdebug.Runtime, network, [0 * inputs], [inputs])
    assert armdebug.diff(ours, folder).passed
    assert armdebug.diff(ours, folder, network).passed
    assert armdebug.diff(folder, folder, network).passed
    other = write_folder(tmp_path / "other", simulate(network, [2 * inputs]))
    for a in (ours, folder):
        assert not armdebug.diff(a, other, network).culprit.certain


@pytest.mark.parametrize("lost", ["Add:0:2", "Softmax:0:6", "Conv2D:0:0:RELU"])
def test_an_unexplained_absence_is_trouble(convnet, as_log, lost):
    healthy, faulty = runs(convnet, "20.08")
    whole, short = as_log(healthy), as_log(without(healthy, lost))
    for report in (
        armdebug.check(convnet, short),
        armdebug.diff(whole, short),
        armdebug.diff(short, whole, convnet),
    ):
        assert (report.exit_status(), report.culprit) == (2, None)
        assert lost in report.problems[0]
    assert armdebug.check(convnet, short, layers=[f"!{lost}"]).passed
    assert armdebug.check(convnet, as_log(without(faulty, lost))).exit_status() == 1


def test_a_similar_name_is_not_a_match(convnet, as_log):
    records = renamed(runs(convnet, "20.08")[0], {"Add:0:2": "Add:0:22"})
    report = armdebug.check(convnet, as_log(records))
    assert report.exit_status() == 2
    assert {row.status for row in report.layers if row.name == "Add:0:2"} == {"missing"}
