"""Habits that the board cannot show, of the delegates and of later releases, from their source."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import armdebug
from armdebug.audit.samples import all_cases
from armdebug.graph.index import NetworkIndex
from armdebug.runtimes import dialects
from armdebug.runtimes.armnn.parser import NEGLIGIBLE_STATE
from armdebug.runtimes.dialect import Leeway
from armdebug.runtimes.dialects import dialect_of
from tests.armnn import models
from tests.armnn.models import floats
from tests.support import shared
from tests.support.tflite import RELU, ModelBuilder


@pytest.fixture
def log(tmp_path):
    """Prints `(name, values)` and `(name, values, slot)` as Arm NN would."""

    def write(*tensors, file="device.log"):
        lines = (
            armdebug.format_record(np.asarray(values), guid, name, *slot)
            for guid, (name, values, *slot) in enumerate(tensors)
        )
        (tmp_path / file).write_bytes(b"".join(lines))
        return tmp_path / file

    return write


def accelerated(name, slot=0):
    return f"[ {name} ({slot}) -> DebugLayerAfter{name}_{slot} (0) ]"


@pytest.mark.parametrize(
    ("names", "dialect"),
    [
        (["x", "Conv2D:0:0"], "armnn"),
        (["", "Convolution2d:0", "fused-ReLu:1-into-Add:1"], "armnn-opaque-delegate"),
        (["", "", ""], "armnn-opaque-delegate"),
        (["", "FullyConnectedBias:0", "FullyConnected:0"], "armnn-delegate"),
    ],
)
def test_a_log_is_recognised_by_its_names(log, names, dialect):
    assert dialect_of(armdebug.load(log(*((name, [1.5]) for name in names)))).name == dialect


@pytest.mark.parametrize("output", ["StatefulPartitionedCall:0", "Abs:0", "Neg:1"])
def test_a_tensors_name_is_not_a_delegates(log, tmp_path, output):
    m, x = ModelBuilder(), floats(8)
    y = m.operator("ABS", [m.input((8,), name="Placeholder:0")], [m.tensor((8,), name="Relu:0")])
    m.operator("NEG", [y], [m.tensor((8,), name=output)])
    network = armdebug.load_network(m.save(tmp_path / "m.tflite"))
    tensors = {"Placeholder:0": x, "Relu:0": abs(x), output: -abs(x)}
    text = armdebug.load(log(*tensors.items()))
    assert dialect_of(text, NetworkIndex(network)).name == "plain"
    for dump in (tensors, text):
        report = armdebug.check(network, dump)
        assert (report.verdict, report.compared) == ("identical", 3)
    assert armdebug.check(network, tensors | {output: abs(x)}).culprit.name == "Neg:0:1"


def test_a_plug_in_adds_a_dialect(monkeypatch):
    class ChannelsFirst(armdebug.Dialect):
        name = "channels-first"

        def recognises(self, dump, index):
            return all(record.name.startswith("npu/") for record in dump)

        def restore(self, records, index):
            arrays = {r.name.removeprefix("npu/"): r.data.transpose(0, 2, 3, 1) for r in records}
            return [armdebug.Record(name, 0, 0, 0, x.shape, x.view) for name, x in arrays.items()]

        def leeway(self, layer, record):
            return Leeway(amount=0.01)

    network, x = armdebug.Network(), floats(1, 2, 3, 4)
    network.output("y", network.add("Sin", network.input("x", (1, 3, 4, 2)), name="sin"))
    monkeypatch.setattr(dialects, "_DIALECTS", list(dialects._DIALECTS))
    armdebug.register_dialect(ChannelsFirst())
    for error, passes in ((0.009, True), (0.011, False)):
        assert armdebug.check(network, {"npu/x": x, "npu/sin": np.sin(x) + error}).passed == passes


@pytest.mark.parametrize("is_sum_read", [False, True])
def test_add_mul_add_is_one_layer(log, tmp_path, is_sum_read):
    m, (a, b, gain, shift) = ModelBuilder(), (floats(2, 8, seed=n) for n in range(4))
    inputs = [m.input((2, 8), name=name) for name in "ab"]
    total = m.operator("ADD", inputs, [m.tensor((2, 8))], "AddOptions")
    y = m.operator("MUL", [total, m.constant(gain)], [m.tensor((2, 8))], "MulOptions")
    fields = {"fusedActivationFunction": RELU}
    y = m.operator("ADD", [y, m.constant(shift)], [m.tensor((2, 8))], "AddOptions", **fields)
    model = m.save(tmp_path / "m.tflite", [y, total] if is_sum_read else [y])
    name, right = "fused-Add:0:0-Mul:0:1-Add:0:2-Add:0:2:RELU", (a + b) * gain + shift
    for result, passes in ((np.maximum(right, 0), True), (right, False)):
        results = [a + b, result] if is_sum_read else [result]
        slots = [(accelerated(name, slot), values) for slot, values in enumerate(results)]
        report = armdebug.check(model, log(("a", a), ("b", b), *slots))
        assert (report.passed, report.problems) == (passes, [])


@pytest.mark.parametrize(("reader", "passes"), [("MUL", True), ("CONCATENATION", False)])
def test_a_broadcast_vanishes_only_before_a_binary_operator(log, tmp_path, reader, passes):
    m, a, b = ModelBuilder(), floats(4, 8), floats(1, 8)
    inputs = [m.input(a.shape, name="a"), m.input(b.shape, name="b")]
    wide = m.operator("BROADCAST_TO", [inputs[1], m.constant(np.int32([4, 8]))], [m.tensor((4, 8))])
    y = a * b if passes else np.concatenate([a, b.repeat(4, 0)])
    m.operator(reader, [inputs[0], wide], [m.tensor(y.shape)], f"{reader.title()}Options")
    dump = log(("a", a), ("b", b), (f"{reader.title()}:0:1", y))
    assert armdebug.check(m.save(tmp_path / "m.tflite"), dump).passed == passes


@pytest.mark.parametrize(("kind", "passes"), [("COS", True), ("SIN", False)])
def test_a_delegate_leaves_to_tflite_only_what_it_lacks(log, tmp_path, kind, passes):
    m, x = ModelBuilder(), floats(8)
    y = m.operator(kind, [m.operator("NEG", [m.input((8,))], [m.tensor((8,))])], [m.tensor((8,))])
    m.operator("ABS", [y], [m.tensor((8,))])
    last = abs(getattr(np, kind.lower())(-x))
    dump = log(("", x), ("Neg:0", -x), ("Abs:2", last))
    assert armdebug.check(m.save(tmp_path / "m.tflite"), dump).passed == passes


@pytest.fixture
def dense(tmp_path):
    """A FullyConnected on an input of rank 3: its model, input, weights and bias."""
    m, x, weights, bias = ModelBuilder(), floats(1, 2, 32), floats(16, 64, seed=1), floats(16)
    inputs = [m.input(x.shape, name="x"), m.constant(weights, name="w"), m.constant(bias, name="b")]
    m.operator("FULLY_CONNECTED", inputs, [m.tensor((1, 16), name="y")], "FullyConnectedOptions")
    return m.save(tmp_path / "m.tflite"), x, weights, bias


def test_the_classic_delegate_names_the_layers_around_a_fully_connected(log, dense):
    model, x, weights, bias = dense
    rows = x.reshape(1, 64)
    for held, culprit in ((bias, None), (0 * bias, "Constant:b")):
        constants = ("ConstantWeights:0", weights), ("FullyConnectedBias:0", held)
        layers = ("ReshapeInput:0", rows), ("FullyConnected:0", rows @ weights.T + held)
        report = armdebug.check(model, log(("", x), *constants, *layers))
        assert (report.compared, report.culprit and report.culprit.name) == (5, culprit)


def test_a_delegates_floor_div_is_two_layers(log, tmp_path):
    model, (a, b) = models.floor_div(tmp_path / "m.tflite")
    for result, passes in ((a // b, True), (np.trunc(a / b), False)):
        dump = log(("", a), ("", b), ("Div:0", a / b), ("Floor:0", result))
        assert armdebug.check(model, dump).passed == passes


@pytest.mark.parametrize("is_accelerated", [True, False])
def test_fast_math_may_multiply_in_bfloat16(log, dense, is_accelerated):
    model, x, weights, bias = dense
    narrow = [v.astype(bfloat16).astype("f") for v in (x.reshape(1, 64), weights)]
    name = accelerated("FullyConnected:0:0") if is_accelerated else "FullyConnected:0:0"
    y = narrow[0] @ narrow[1].T + bias
    report = armdebug.check(model, log(("x", x), (name, y)))
    assert report.passed == any("bfloat16" in note for note in report.warnings) == is_accelerated
    assert not armdebug.check(model, log(("x", x), (name, y * 1.001))).passed


@pytest.mark.parametrize(
    ("size", "error", "verdict"),
    [(0.04, 0, "identical"), (0.04, 2e-6, "different"), (1e-4, 0, "inconclusive")],
)
def test_a_delegate_writes_six_decimals(tmp_path, size, error, verdict):
    model, (x,) = models.one_operator(tmp_path / "m.tflite", "NEG", floats(9, low=0, high=size))
    (tmp_path / "y.txt").write_text("".join(f"{value + error:f} " for value in -x))
    assert armdebug.check(model, tmp_path / "y.txt", [x]).verdict == verdict


@pytest.mark.parametrize(
    ("kind", "x", "exact", "inside", "outside"),
    [
        ("LOG", 1.0, 0.0, 1.4e-5, 1.7e-5),  # printing the input adds 5e-6
        ("EXP", -86.7, np.exp(-86.7), -np.exp(-86.7), 5e-38),
    ],
)
def test_cpuacc_has_coarse_functions(log, tmp_path, kind, x, exact, inside, outside):
    model, inputs = models.one_operator(tmp_path / "m.tflite", kind, np.float32([x]))
    name = f"{kind.title()}:0:0"
    for error, dumped, passes in (
        (inside, accelerated(name), True),
        (outside, accelerated(name), False),
        (inside, name, False),
    ):
        dump = log(("t0", inputs[0]), (dumped, np.float32([exact + error])))
        assert armdebug.check(model, dump).passed == passes


def test_an_accelerator_may_truncate_a_resize_but_not_lose_a_step_or_truncate_a_quantize(
    log, tmp_path
):
    model, (x,) = models.resize(tmp_path / "m.tflite")
    (y,) = armdebug.Runtime(armdebug.load_network(model)).run([x]).values()
    dump = log(("t0", x), (accelerated("Resize:BILINEAR:0:0"), y.astype(np.int32) - (y > -128)))
    assert armdebug.check(model, dump).verdict == "different"
    m, values = ModelBuilder(), floats(64, low=0, high=99)
    m.operator("QUANTIZE", [m.input((64,))], [m.tensor((64,), "int8", (1.0, 0))])
    dump = log(("t0", values), (accelerated("Quantize:0:0"), values.astype(np.int8)))
    assert "truncates" in armdebug.check(m.save(model), dump).culprit.cause


class TestLstm:
    @pytest.fixture
    def lstm(self, tmp_path):
        """Its network, and the records of two inferences that each start from zero."""
        case = next(c for c in all_cases() if c.name == "UnidirectionalSequenceLstm-sequence")
        sample, records = case.sample("float32", tmp_path), []
        armdebug.Runtime(sample.network, debug=records.append).run(sample.inputs)
        return sample.network, {(r.name, r.slot): r.data for r in records}

    def dump(self, log, lstm, state=0.0, inferences=1, file="device.log"):
        """As the parser gives it: an input, the first state, and slots that are never written."""
        network, values = lstm
        layer = network.layers[-1]
        x, *states = (slot.layer.name for slot in layer.inputs[:3])
        constants = [(name, values[name, 0] + np.float32(state)) for name in states]
        slots = [("", values["", 2], 2), *(("", 0 * values["", n] + 7, n) for n in (1, 0))]
        path = log((x, values[x, 0]), *constants, *slots, file=file)
        path.write_bytes(path.read_bytes() * inferences)
        return path

    @pytest.mark.parametrize(("share", "passes"), [(0.9, True), (1.1, False)])
    def test_stray_memory_in_the_first_state_may_be_negligible(self, log, lstm, share, passes):
        dump = self.dump(log, lstm, share * NEGLIGIBLE_STATE)
        assert armdebug.check(lstm[0], dump).passed == passes

    def test_only_the_parser_may_lose_the_state(self, log, lstm):
        network, values = lstm
        report = armdebug.check(network, self.dump(log, lstm, inferences=2))
        assert report.passed
        assert any("zero state" in note for note in report.warnings)
        (x,), (y,) = network.inputs, network.outputs
        keyed = log((x, values[x, 0]), (y, values["", 2]))
        keyed.write_bytes(keyed.read_bytes() * 2)
        culprit = armdebug.check(network, keyed).culprit
        assert (culprit.inference, "state is lost" in culprit.cause) == (1, True)

    def test_it_is_no_input_in_diff(self, log, lstm):
        a = self.dump(log, lstm, 1e-38, file="a.log")
        assert armdebug.diff(a, self.dump(log, lstm, 2e-38)).passed
        lstm[1]["", 2] = lstm[1]["", 2] + 1
        assert armdebug.diff(a, self.dump(log, lstm)).verdict == "different"


@pytest.mark.parametrize(
    ("model", "dump", "inputs", "status"),
    [
        ("add-mul-add/ama0", "add-mul-add/ama0.log", None, 0),
        ("broadcast-deleted/bt", "broadcast-deleted/bt.log", None, 0),
        ("left-to-tflite/leftCOS", "left-to-tflite/leftCOS.log", None, 0),
        ("six-decimals/small", "six-decimals/small_f.txt", "six-decimals/small_in.npy", 0),
        ("../models/trained_lstm_int8", "tensor-names/healthy_litert_lstm.npz", None, 0),
        ("lost-state/model", "lost-state/device.log", None, 1),
    ],
)
def test_shared_cases(model, dump, inputs, status):
    paths = (path and shared("cases", path) for path in (f"{model}.tflite", dump, inputs))
    assert armdebug.check(*paths).exit_status() == status
