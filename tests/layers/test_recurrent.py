import numpy as np
import pytest

import armdebug
import workloads
from armdebug.audit import models
from armdebug.audit.models import ACTIVATIONS
from tests.cl.agreement import assert_close, random_shape
from tests.layers.running import assert_imports_like_onnxruntime, assert_rounding, normal, run
from tests.support import shared_model
from tests.support.oracles import litert_outputs, random_inputs
from workloads.reference.coding import decode

FEATURES = ["", "cifg", "peephole", "projection", "norm", "cifg peephole projection norm"]


def assert_like_litert(backend, path):
    """Over three inferences, so that the state must last."""
    network = armdebug.load_network(path)
    runtime = armdebug.Runtime(network, backend)
    inferences = [random_inputs(network, seed) for seed in range(3)]
    for count, inputs in enumerate(inferences, 1):
        actual, expected = runtime.run(inputs), litert_outputs(path, *inferences[:count])
        for (name, slot), values in zip(network.outputs.items(), expected, strict=True):
            assert_close(actual[name], values, slot.info)


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("rank", [2, 3])
def test_float_lstm(backend, rng, tmp_path, rank, features):
    options = {"cellClip": rng.choice([0, 0.3]), "projClip": rng.choice([0, 0.4])}
    options["fusedActivationFunction"] = rng.choice([ACTIVATIONS.TANH, ACTIVATIONS.RELU])
    if rank == 3:
        options["timeMajor"] = bool(rng.integers(2))
    shape, units = random_shape(rng, rank), int(rng.integers(3, 45))
    model = models.lstm(rng, "float", shape, units, features.split(), **options)
    assert_like_litert(backend, model.save(tmp_path / "m.tflite"))


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("rank", [2, 3])
def test_quantized_lstm(backend, rng, tmp_path, rank, features):
    shape = random_shape(rng, rank)
    model = models.lstm(rng, "quantized", shape, 13, features.split(), cellClip=0.7)
    assert_like_litert(backend, model.save(tmp_path / "m.tflite"))


@pytest.mark.parametrize("features", FEATURES)
def test_one_quantized_step_from_any_state(backend, rng, tmp_path, features):
    model = models.lstm(rng, "quantized", random_shape(rng, 2), 16, features.split(), cellClip=2)
    model.graph.inputs += model.graph.operators[0].inputs[18:20]
    assert_like_litert(backend, model.save(tmp_path / "m.tflite"))


@pytest.mark.parametrize("kind", ["float", "quantized"])
def test_basic_lstm(backend, rng, tmp_path, kind):
    model = models.basic_lstm(rng, kind, *random_shape(rng, 3, 9))
    assert_like_litert(
        backend, model.save(tmp_path / "m.tflite", model.graph.operators[0].outputs[:1])
    )


@pytest.mark.parametrize(("rank", "time_major"), [(2, False), (3, False), (3, True)])
def test_rnn(backend, rng, tmp_path, rank, time_major):
    options = {"timeMajor": time_major} if rank == 3 else {}
    options["fusedActivationFunction"] = rng.integers(5)
    model = models.rnn(rng, "float", random_shape(rng, rank), int(rng.integers(1, 20)), **options)
    assert_like_litert(backend, model.save(tmp_path / "m.tflite"))


@pytest.mark.parametrize("memory", [1, 2, 5])
@pytest.mark.parametrize("kind", ["float", "quantized"])
def test_svdf(backend, rng, tmp_path, kind, memory):
    model = models.svdf(rng, kind, random_shape(rng, 2), *random_shape(rng, 2), memory)
    assert_like_litert(backend, model.save(tmp_path / "m.tflite"))


HYBRIDS = {
    "lstm": lambda rng: models.lstm(rng, "hybrid", (2, 3, 5), 6, ["peephole", "projection"]),
    "rnn": lambda rng: models.rnn(rng, "hybrid", (2, 3, 5), 6),
    "svdf": lambda rng: models.svdf(rng, "hybrid", (2, 5), 3, 2, 4),
}


@pytest.mark.parametrize("name", HYBRIDS)
def test_hybrid_layers_are_float_layers_with_dequantized_weights(backend, rng, tmp_path, name):
    model = HYBRIDS[name](rng)
    network = armdebug.load_network(model.save(tmp_path / "hybrid.tflite"))
    for tensor in (tensor for tensor in model.graph.tensors if tensor.quantization):
        buffer = model.model.buffers[tensor.buffer]
        buffer.data = np.float32(buffer.data.view(np.int8) * tensor.quantization.scale[0]).view(
            np.uint8
        )
        tensor.type, tensor.quantization = models.schema.TensorType.FLOAT32, None
    inputs = random_inputs(network)
    (actual,) = armdebug.Runtime(network, backend).run(inputs).values()
    assert_rounding(actual, *litert_outputs(model.save(tmp_path / "float.tflite"), inputs))
    assert network.layers[-1].node.hybrid


@pytest.mark.parametrize("name", ["trained_lstm", "trained_lstm_int8"])
def test_trained_models(backend, name):
    assert_like_litert(backend, shared_model(name))


def test_the_sequence_lstm_has_no_name_and_its_result_in_slot_2(rng, tmp_path):
    path = models.lstm(rng, "float", (2, 3, 4), 5).save(tmp_path / "m.tflite")
    network, records = armdebug.load_network(path), []
    (result,) = armdebug.Runtime(network, debug=records.append).run(random_inputs(network)).values()
    assert [(r.name, r.slot) for r in records[-3:]] == [("", 0), ("", 1), ("", 2)]
    np.testing.assert_array_equal(records[-1].data, result)
    np.testing.assert_array_equal(records[-3].data, result[:, -1])


def test_following_an_observed_result_keeps_rounding_from_compounding(rng, tmp_path):
    path = models.lstm(rng, "quantized", (4, 200, 8), 32).save(tmp_path / "m.tflite")
    network = armdebug.load_network(path)
    layer, inputs = network.layers[-1], random_inputs(network)
    arrays = [*inputs, *(slot and slot.layer.data for slot in layer.inputs[1:])]
    reals = [info and decode(x, info) for x, info in zip(arrays, layer.input_infos, strict=True)]
    tensors = [
        [i and workloads.Tensor(i) for i in infos]
        for infos in (layer.input_infos, layer.output_infos)
    ]
    workload = workloads.RefUnidirectionalSequenceLstmWorkload(*tensors, layer.descriptor)
    workload.observed = decode(*litert_outputs(path, inputs), layer.output_infos[-1])
    steps = np.abs(workload.evaluate(*reals)[-1] - workload.observed) / models.OUTPUT[0]
    assert steps.max() < 0.75


@pytest.mark.parametrize(("keep_state", "expected"), [(True, [12, 26]), (False, [12, 12])])
def test_state_is_kept_only_when_asked(backend, keep_state, expected):
    network, one = armdebug.Network(), np.ones((1, 1), np.float32)
    inputs = network.input("x", (1, 1)), network.input("state", (1, 1)), one, 2 * one
    function = workloads.ActivationDescriptor("Linear")
    network.output("y", network.add("RNN", *inputs, function=function, keep_state=keep_state))
    runtime = armdebug.Runtime(network, backend)
    assert [runtime.run([2 * one, 5 * one])["y"].item() for _ in expected] == expected


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(("kind", "gates"), [("RNN", 1), ("LSTM", 4)])
def test_onnx(backend, rng, tmp_path, kind, gates, direction):
    (steps, batch, depth, units), count = random_shape(rng, 4), 1 + (direction == "bidirectional")
    weights = [normal(rng, count, gates * units, columns) / 2 for columns in (depth, units)]
    states = [normal(rng, count, batch, units) for _ in range(1 + (kind == "LSTM"))]
    inputs = [normal(rng, steps, batch, depth), *weights, normal(rng, count, 2 * gates * units)]
    inputs += [np.full(batch, steps, np.int32), *states]
    inputs += [normal(rng, count, 3 * units)] if kind == "LSTM" else []
    options = {"direction": direction, "hidden_size": units, "clip": 1.5, "constant": (1, 3, 4, 5)}
    assert_imports_like_onnxruntime(
        backend, tmp_path, kind, *inputs, outputs=1 + len(states), **options
    )


def test_weights_that_do_not_fit_are_refused(rng):
    state, weights = normal(rng, 2, 3), normal(rng, 9, 3)
    with pytest.raises(armdebug.Error, match=r"weights must have shape \[12, 3\]"):
        run("CpuRef", "Lstm", state, state, state, weights, weights)


def test_a_variable_that_two_operators_share_is_refused(rng, tmp_path):
    model = models.rnn(rng, "float", (1, 2), 2)
    model.operator("RNN", model.graph.operators[0].inputs, [model.tensor((1, 2))])
    with pytest.raises(armdebug.Error, match="shares its state"):
        armdebug.load_network(model.save(tmp_path / "m.tflite"))
