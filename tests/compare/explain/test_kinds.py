"""Misplaced values, lanes, types, overflows and memory. Each fault is written here in NumPy."""

import numpy as np
import onnx
import pytest

import armdebug
from armdebug import Network, Quantization
from armdebug.graph.evaluation import run_layer
from tests.compare.device import changed, record, simulate, tampered
from tests.compare.explain.test_common import with_operand
from tests.compare.faults import store, unrounded
from tests.compare.test_scenarios import SAME, normal, single

pytestmark = pytest.mark.filterwarnings("error")

IMAGE = (1, 7, 9, 12)


def int8(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).integers(-128, 128, shape, np.int8)


def convolution(dtype="float32", **options):
    """A layer of shape `IMAGE`, and its input."""
    options = {"padding": SAME} | options
    depth = 6 // options.get("groups", 1)
    if dtype == "float32":
        constants = [normal(12, 3, 3, depth)], [normal(12)]
        network = single("Convolution2d", (1, 7, 9, 6), dtype, None, *constants, **options)
        return network, normal(1, 7, 9, 6)
    weights = int8(12, 3, 3, depth), Quantization(0.01)
    bias = np.int32(normal(12) * 5000), Quantization(0.001)
    options["quantization"] = Quantization(1, 5)
    q = Quantization(0.1, 3)
    network = single("Convolution2d", (1, 7, 9, 6), dtype, q, weights, bias, **options)
    return network, int8(1, 7, 9, 6)


def joining(operator, *shapes, dtype="float32", **options):
    network = Network()
    inputs = [network.input(f"x{i}", shape, dtype) for i, shape in enumerate(shapes)]
    network.output("y", network.add(operator, *inputs, name="layer", **options))
    return network, [(3 * normal(*shape, seed=i)).astype(dtype) for i, shape in enumerate(shapes)]


def assigned(place, values):
    def change(y):
        y[place] = values(y) if callable(values) else values

    return tampered(change)


def only_in(place, fault):
    """A kernel that has the fault in one part of its output."""

    def run(layer, arrays):
        y = run_layer(layer, arrays)[0].copy()
        y[place] = fault(layer, arrays)[0][place]
        return y

    return run


def with_pitch(y, pitch):
    memory = np.zeros((y.shape[1], pitch), y.dtype)
    memory[:, : y[0, 0].size] = y[0].reshape(y.shape[1], -1)
    return memory.ravel()[: y.size].reshape(y.shape)


def shifted_up(y):
    return np.concatenate([y[:, 1:], np.zeros_like(y[:, :1])], 1)


MISPLACED = {
    "3 runs of channels interleaved": lambda y: y.reshape(-1, 3, 4).swapaxes(1, 2).reshape(y.shape),
    "1 row too early; in row 6 (the last row), it holds only 0": shifted_up,
    "2 channels too late, and wrap": lambda y: np.roll(y, 2, 3),
    "1 row too late and 3 columns too early": lambda y: np.roll(y, (1, -3), (1, 2)),
    "5 elements in memory too late": lambda y: np.roll(y, 5),
    "its columns reversed": lambda y: y[:, :, ::-1],
    "its rows and channels reversed": lambda y: y[:, ::-1, :, ::-1],
    "[1, 2, 3] lie in the order [2, 1, 3]": lambda y: y.swapaxes(1, 2).reshape(y.shape),
    "channels in blocks of 4": lambda y: y.reshape(-1, 3, 4).swapaxes(0, 1).reshape(y.shape),
    "rows lie 144 elements apart, not 108": lambda y: with_pitch(y, 144),
    "repeats the first 4 of its channels": lambda y: np.tile(y[..., :4], 3),
    "through columns by 0.5": lambda y: y[:, :, np.arange(9) // 2],
    "channels permuted: they hold [2, 1, 0, 3, 6": lambda y: y.reshape(-1, 4)[
        :, [2, 1, 0, 3]
    ].reshape(y.shape),
}


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("words", MISPLACED)
def test_right_values_in_wrong_places(cause, dtype, words):
    assert words in cause(*convolution(dtype), tampered(MISPLACED[words]))


def test_a_shift_is_named_where_it_holds(cause):
    def fault(y):
        moved = shifted_up(y)
        moved[:, :2] = int8(1, 2, 9, 12)
        return moved

    said = cause(*convolution("int8"), tampered(fault))
    assert said.startswith("In rows 2 to 5, its output is shifted: values land 1 row too early")


def test_an_input_that_is_read_reversed(cause):
    said = cause(*convolution(), with_operand(0, lambda x: x[..., ::-1].copy()))
    assert said == "Its input has its channels reversed."


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize(
    ("place", "words"),
    [
        (np.s_[..., 8:], "the last 4 channels (8 to 11)"),
        (np.s_[..., 1::2], "one channel in 2, from 1"),
        (np.s_[:, 4:, 4:8], "the last 3 rows (4 to 6) and columns 4 to 7"),
    ],
)
def test_a_fault_in_some_lanes_a_tail_or_a_tile_has_its_own_cause(culprit, dtype, place, words):
    found = culprit(*convolution(dtype), only_in(place, with_operand(2, np.zeros_like)))
    assert found.cause == f"In {words}, the bias is missing."
    assert f"all in {words}" in found.where


def test_a_gain_in_one_channel(cause):
    said = cause(*convolution(), assigned(np.s_[..., 3], lambda y: y[..., 3] * 0.9))
    assert said == "In channel 3, its output has a constant gain of 0.9."


def test_a_tail_that_truncates(cause):
    network = Network()
    x = network.input("x", (400,))
    options = {"dtype": "int8", "quantization": Quantization(0.05)}
    network.output("y", network.add("Quantize", x, name="layer", **options))
    fault = only_in(np.s_[256:], lambda _, x: [np.floor(x[0] / 0.05)])
    assert "truncates downward" in cause(network, normal(400), fault)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def overrun(x):
    return np.concatenate([x, np.append(x[1:, 0], 7)[:, None]], 1)


@pytest.mark.parametrize(
    ("operator", "kernel", "words"),
    [
        ("Softmax", lambda x: softmax(np.pad(x, [(0, 0), (0, 2)]))[:, :10], "2 lanes too many"),
        ("Softmax", lambda x: softmax(overrun(x))[:, :10], "from what follows in memory"),
        ("ReduceMax", lambda x: np.maximum(x.max(1), 0), "too many along axis 1"),
        ("Mean", lambda x: overrun(x).sum(1) / 10, "1 lane too many"),
        ("ReduceSum", lambda x: x.sum(1) + 2 * x[:, -1], "repeat the last value"),
        ("ReduceSum", lambda x: x[:, :8].sum(1), "a tail of 2 lanes"),
    ],
)
def test_lanes_too_many_or_too_few(cause, operator, kernel, words):
    network = single(operator, (12, 10), **({} if operator == "Softmax" else {"axes": (1,)}))
    assert words in cause(network, normal(12, 10) - 1.5, lambda _, x: kernel(x[0]))


def test_a_convolution_leaves_out_its_last_channels(cause):
    fault = with_operand(0, lambda x: x * np.float32(np.arange(6) < 4))
    assert "a tail of 2 lanes along axis 3" in cause(*convolution(), fault)


@pytest.mark.parametrize(
    ("read", "words"),
    [
        (lambda v: np.tile(np.concatenate([v, 0 * v, 0 * v, 0 * v + 1], -1), 3), "not broadcast"),
        (lambda v: np.resize(v, (1, 1, 6, 12)), "along the wrong axis"),
        (lambda v: np.append(v, normal(66)).reshape(1, 1, 6, 12), "reads on past its end"),
    ],
)
def test_an_operand_that_is_not_broadcast(cause, read, words):
    layer = joining("Multiplication", (1, 1, 6, 1), (1, 1, 6, 12))
    assert words in cause(*layer, lambda _, x: read(x[0]) * x[1])


def test_three_of_every_four_channels_are_not_scattered(culprit):
    lanes = np.arange(12) % 4 > 0
    found = culprit(*convolution(), assigned(np.s_[..., lanes], normal(1, 7, 9, 9)))
    assert (found.cause, "all in three of every four channels" in found.where) == (None, True)


@pytest.mark.parametrize(
    ("operator", "kernel", "words"),
    [
        ("Multiplication", lambda a, b: a * a, "reads its input1 in that one's place"),
        ("Subtraction", lambda a, b: -b, "input1 are ignored, and taken as 0"),
        ("Maximum", lambda a, b: b, "holds one operand, input2"),
        (
            "Addition",
            lambda a, b: a,
            "input2 is ignored; or, to the same effect, its output holds one",
        ),
    ],
)
def test_an_operand_is_ignored(cause, operator, kernel, words):
    assert words in cause(*joining(operator, (5, 6), (5, 6)), lambda _, x: kernel(*x))


def test_inputs_are_joined_in_another_order(cause):
    layer = joining("Concat", (4, 2), (4, 3), (4, 5), axis=1)
    said = cause(*layer, lambda _, x: np.concatenate([x[1], x[0], x[2]], 1))
    assert "wrong order: [2, 1, 3]" in said


def test_a_window_that_repeats_the_edge(cause):
    def fault(layer, arrays):
        x = np.pad(arrays[0], [(0, 0), *SAME, (0, 0)], "edge")
        windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
        return np.einsum("nhwcyx,oyxc->nhwo", windows, arrays[1]) + arrays[2]

    assert "(Edge mode)" in cause(*convolution(), fault)


@pytest.mark.parametrize("beyond", [1.0, 1e30, np.nan])
def test_groups_are_ignored_and_the_weights_run_out(cause, beyond):
    def fault(_, arrays):
        x = np.pad(arrays[0], [(0, 0), *SAME, (0, 0)])
        weights = np.append(arrays[1], normal(324) * beyond).reshape(12, 3, 3, 6)
        windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
        return np.einsum("nhwcyx,oyxc->nhwo", windows, weights) + arrays[2]

    assert "`groups` is ignored" in cause(*convolution(groups=2), fault)


def test_every_group_reads_the_first(cause):
    fault = with_operand(0, lambda x: np.tile(x[..., :2], 3))
    assert "every group reads" in cause(*convolution(groups=3), fault)


@pytest.mark.parametrize(
    ("dtype", "value", "words"), [("float32", 2.5, "is 2.5"), ("int8", 0, "is 0")]
)
def test_one_weight_is_off(cause, dtype, value, words):
    def edited(weights):
        weights = weights.copy()
        weights[7, 2, 0, 4] = value
        return weights

    said = cause(*convolution(dtype), with_operand(1, edited))
    assert f"One of its weights is wrong: [7, 2, 0, 4] {words}" in said


def test_one_depthwise_weight_is_off(cause):
    weights = normal(1, 3, 3, 12)
    network = single("DepthwiseConvolution2d", IMAGE, "float32", None, [weights])
    fault = with_operand(1, lambda w: np.where(w == weights[0, 1, 2, 5], -w, w))
    assert "[0, 1, 2, 5]" in cause(network, normal(*IMAGE), fault)


def test_bytes_are_read_with_the_other_sign(cause):
    network = single("Dequantize", IMAGE, "int8", Quantization(0.1, 3))
    said = cause(network, int8(*IMAGE), lambda _, x: (x[0].view(np.uint8) - 3.0) * 0.1)
    assert "bytes of its input as uint8, not int8" in said


def test_a_result_saturates_as_the_other_sign(cause):
    fault = unrounded(lambda y, _: np.uint8(np.clip(np.rint(y) + 5, 0, 255)).view(np.int8))
    network, x = convolution("int8")
    assert cause(network, x, fault)


@pytest.mark.parametrize(
    ("dtype", "kernel", "words"),
    [
        ("int32", lambda a, b: a.astype("f") - b.astype("f"), "int32 values through float32"),
        ("int64", lambda a, b: np.int32(a) - np.int32(b), "int64 values through int32"),
        ("int64", lambda a, b: a.view("i4")[:20] - b, "bytes of its input1 as int32"),
    ],
)
def test_integers_in_another_type(dtype, kernel, words):
    network, _ = joining("Subtraction", (20,), (20,), dtype=dtype)
    high = np.iinfo(dtype).max // 2
    inputs = list(np.random.default_rng(0).integers(0, high, (2, 20), dtype))
    records = simulate(network, inputs, faults={"layer": lambda _, x: kernel(*x)})
    assert words in armdebug.check(network, records).culprit.cause


@pytest.mark.parametrize(
    ("hold", "words"),
    [(np.int16, "int16, and wraps"), (lambda x: x.clip(-32768, 32767), "int16, and saturates")],
)
def test_an_accumulator_of_16_bits(cause, hold, words):
    weights, q = (int8(10, 64), Quantization(0.01)), Quantization(1)
    network = single("FullyConnected", (6, 64), "int8", Quantization(0.1), weights, quantization=q)

    def fault(layer, arrays):
        return store(hold(np.int32(arrays[0]) @ arrays[1].T) * 0.001, layer.outputs[0].info)

    assert words in cause(network, int8(6, 64), fault)


def test_a_mean_that_stores_its_partial_results(cause):
    q = Quantization(0.02, -10)
    options = {"axes": (1, 2), "quantization": q}
    network = single("Mean", (12, 3, 4), "int8", Quantization(0.05, 7), **options)

    def fault(layer, arrays):
        partial = store(((arrays[0] - 7.0) * 0.05).mean(1), layer.outputs[0].info)
        return np.rint(partial.mean(1))

    assert "one axis at a time" in cause(network, int8(12, 3, 4), fault)


@pytest.mark.parametrize("mean", [0, 300])
def test_a_sum_of_squares_in_float16(as_log, mean):
    def fault(_, arrays):
        x = arrays[0]
        centre = x.mean(1, keepdims=True)
        variance = (x * x).sum(1, keepdims=True, dtype="f2") / np.float16(64) - centre * centre
        return (x - centre) / np.sqrt(variance)

    x = normal(8, 64) * np.float32([[1], [50]] * 4) + np.float32([[0], [mean]] * 4)
    network = single("LayerNormalization", (8, 64), "float16")
    with np.errstate(all="ignore"):
        report = armdebug.check(
            network, simulate(network, [np.float16(x)], faults={"layer": fault})
        )
    assert "sum of squares inside it overflows" in report.culprit.cause
    assert "keep this layer in float32" in report.culprit.cause


def test_gelu_through_a_quotient_of_exponentials(cause):
    def fault(_, arrays):
        x = arrays[0]
        u = np.float32(0.7978846) * (x + np.float32(0.044715) * x**3)
        return x / 2 * (1 + (np.exp(u) - np.exp(-u)) / (np.exp(u) + np.exp(-u)))

    said = cause(single("Activation", (300,), function="GeluTanh"), 7 * normal(300), fault)
    assert "its exponentials overflow or vanish in float32" in said


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (lambda x: np.where(x > 1, 0, np.sin(x)), "gives 0 for every input from 1.0"),
        (lambda x: np.where(abs(x) > 2, x - x**3 / 6, np.sin(x)), "every input of size 2.0"),
        (lambda x: np.sin(np.rint(x * 8) / 8), "function of the input alone"),
        (lambda x: np.where(x < -1, np.sin(x) * 1.5, np.sin(x)), "down, its output has a constant"),
    ],
)
def test_an_error_that_follows_from_the_input(cause, kernel, words):
    assert words in cause(single("Sin", (4000,)), 2 * normal(4000), lambda _, x: kernel(x[0]))


def test_a_table_with_wrong_entries(cause):
    network = single("Sin", IMAGE, "int8", Quantization(0.02))
    fault = lambda layer, x: run_layer(layer, x)[0] + 5 * (x[0] % 7 == 0)  # noqa: E731
    assert "function of the input alone" in cause(network, int8(*IMAGE), fault)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize(
    ("place", "start"), [(..., "It"), (np.s_[:, 5:], "In the last 2 rows (5 to 6), it")]
)
def test_memory_that_is_never_written(cause, dtype, place, start):
    said = cause(*convolution(dtype), assigned(place, 0))
    assert said == f"{start} holds only 0, as if it were never written."


def test_a_tail_of_memory_that_is_never_written(cause):
    fault = tampered(lambda y: np.where(np.arange(y.size).reshape(y.shape) < 512, y, 0))
    assert "the last 244 elements in memory" in cause(*convolution(), fault)


def test_the_last_inference_is_left_in_part_of_the_output(as_log):
    (network, x), kept = convolution(), []

    def fault(y):
        kept.append(y.copy())
        y[..., 8:] = kept[0][..., 8:]

    log = as_log(simulate(network, [x], [-x], faults={"layer": tampered(fault)}))
    said = armdebug.check(network, log).culprit.cause
    assert said.startswith("In the last 4 channels (8 to 11), its output is stale")


def test_an_earlier_tensor_is_left_in_the_output(cause):
    network = Network()
    x = network.add("Square", network.add("Neg", network.input("x", (6, 8)), name="first"))
    network.output("y", network.add("Sin", x, name="layer"))
    assert "what first left in memory" in cause(network, normal(6, 8), lambda *_: -normal(6, 8))


@pytest.mark.parametrize("values", [[np.nan, -8e24, 3e33], [4e12, 2e31, 7e20]])
def test_stray_memory(culprit, values):
    found = culprit(*convolution(), assigned((0, [1, 4, 6], [8, 2, 3], [0, 5, 7]), values))
    assert "stray memory" in found.cause
    assert "float16" not in found.cause


def test_scales_along_the_wrong_axis(cause):
    scales = np.float32([0.01, 0.02, 0.05, 0.03])
    network = single("Dequantize", (4, 6), "int8", Quantization(scales, axis=0))
    said = cause(network, int8(4, 6), lambda _, x: x[0] * np.resize(scales, 6))
    assert "along the wrong axis, 1" in said


def test_a_padding_value_that_is_not_quantized(cause):
    options = {"padding": ((1, 1), (2, 0)), "value": 1.65}
    network = single("Pad", (3, 4), "int8", Quantization(0.05, 7), **options)
    fault = lambda _, x: np.pad(x[0], options["padding"], constant_values=2)  # noqa: E731
    assert "1.65, is stored as 2" in cause(network, int8(3, 4), fault)


@pytest.mark.parametrize("beta", [0.5, 0.37, 2.0])
def test_a_softmax_of_few_outputs_has_another_beta(cause, beta):
    network = single(
        "Softmax", (1, 4), "int8", Quantization(0.02), quantization=Quantization(1 / 256, -128)
    )
    assert "`beta`" in cause(network, np.int8([[60, -20, 10, 90]]), changed(beta=beta))


def test_conv_integer_ignores_a_zero_point(tmp_path):
    graph = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 19]>
        model (uint8[1,1,6,6] x) => (int32[1,1,5,5] y)
        <uint8[1,1,2,2] w = {9, 200, 31, 77}, uint8 xz = {100}, uint8 wz = {50}> {
            [layer] y = ConvInteger(x, w, xz, wz)
        }""")
    onnx.save(graph, model := tmp_path / "model.onnx")
    x = int8(1, 1, 6, 6).view(np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(np.int32(x), (2, 2), (2, 3))
    y = (windows * (np.int32([[9, 200], [31, 77]]) - 50)).sum((-1, -2), np.int32)
    culprit = armdebug.check(model, [record("x", x), record("layer", y, guid=1)]).culprit
    assert "zero point" in culprit.cause


def test_a_zero_point_that_is_off_by_one_in_an_approximated_layer(cause):
    network = single("Mean", (40, 6, 8), "int8", Quantization(0.05, 7), axes=(1,))
    assert "+1 steps" in cause(network, int8(40, 6, 8), tampered(lambda y: y + 1))


def test_one_weight_that_is_a_step_off(cause):
    weights, q = (int8(8, 16) // 2, Quantization(0.01)), Quantization(0.3)
    network = single(
        "FullyConnected", (200, 16), "int8", Quantization(0.1), weights, quantization=q
    )
    fault = with_operand(1, lambda w: w + np.int8(np.arange(128).reshape(8, 16) == 37))
    assert "[2, 5] is" in cause(network, int8(200, 16), fault)


def test_a_small_gain_shows_in_few_elements(cause):
    fault = unrounded(lambda y, info: store(y * 1.004, info))
    assert "gain of 1.00" in cause(*convolution("int8"), fault)


def test_an_output_that_is_stored_with_the_scale_of_the_input(cause):
    source, target = Quantization(0.04, -26), Quantization(0.01, -18)
    network = single("Normalization", IMAGE, "int8", source, size=3, quantization=target)
    fault = unrounded(lambda y, _: np.rint(y / 0.04) - 26)
    assert "it uses those of its input" in cause(network, int8(*IMAGE), fault)


def test_a_softmax_whose_differences_saturate(cause):
    q = Quantization(1 / 256, -128)
    network = single("Softmax", (2, 1000), "int8", Quantization(0.06), quantization=q)
    x = int8(2, 1000) // 4 - 90
    x[:, :3] = 110, 100, 95

    def fault(_, arrays):
        differences = (np.int32(arrays[0]) - 110).clip(-128)
        return np.rint(256 * softmax(differences * 0.06)) - 128

    assert "less the largest overflows int8" in cause(network, x, fault)


def test_plain_integers_that_saturate():
    network, _ = joining("Addition", (30,), (30,), dtype="int32")
    inputs = list(np.random.default_rng(0).integers(-(2**31), 2**31, (2, 30), "int32"))
    faults = {"layer": lambda _, x: (np.int64(x[0]) + x[1]).clip(-(2**31), 2**31 - 1)}
    report = armdebug.check(network, simulate(network, inputs, faults=faults))
    assert "overflow int32 saturate" in report.culprit.cause


def test_a_division_of_integers_that_rounds_down(cause):
    network, _ = joining("Division", (60,), (60,), dtype="int32")
    inputs = [np.int32(int8(60)), np.int32(int8(60, seed=1) % 7 + 2)]
    assert "FloorDiv in place of Division" in cause(network, inputs, lambda _, x: x[0] // x[1])


def test_ties_that_go_away_from_zero():
    network, x = single("Round", (40,)), np.arange(-20, 20, dtype="f") / 4
    faults = {"layer": lambda _, x: np.trunc(x[0] + np.copysign(0.5, x[0]))}
    report = armdebug.check(network, simulate(network, [x], faults=faults))
    assert "ties away from zero" in report.culprit.cause


def test_indices_that_are_misread(cause):
    network = single("Gather", (9, 4), "float32", None, [np.int32([3, 0, 8, 5, 1, 2])])

    def fault(_, arrays):
        return np.append(arrays[0], np.zeros((9, 4)), 0)[arrays[1] * 2]

    assert "misreads its indices" in cause(network, normal(9, 4), fault)


def test_an_activation_that_is_taken_for_a_clamp_with_its_parameters(cause):
    network = single("Activation", IMAGE, function="LeakyReLu", a=0.25)
    assert "BoundedReLu" in cause(network, normal(*IMAGE), lambda _, x: x[0].clip(0, 0.25))


def test_any_layer_that_pads_may_do_so_with_a_stored_zero(cause):
    options = {"block": (2,), "padding": ((1, 1),)}
    network = single("SpaceToBatchNd", (1, 4, 3), "int8", Quantization(0.03, -15), **options)

    def fault(_, arrays):
        return np.pad(arrays[0], [(0, 0), (1, 1), (0, 0)]).reshape(3, 2, 3).swapaxes(0, 1)

    assert "padding holds a stored 0" in cause(network, int8(1, 4, 3), fault)


def test_a_comparison_that_is_always_false_is_not_unwritten(cause):
    assert cause(*joining("Greater", (40,), (40,)), tampered(np.zeros_like)) is None


def test_tiny_results_that_saturate(cause):
    constant, options = (
        (int8(300, seed=1) | 1, Quantization(0.04)),
        {"quantization": Quantization(1)},
    )
    network = single("Division", (300,), "int8", Quantization(0.04), constant, **options)
    fault = unrounded(lambda y, info: np.where(abs(y) < 0.2, 127 * np.sign(y), store(y, info)))
    assert "only where the result is under half a step" in cause(network, int8(300), fault)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (with_operand(2, lambda b: np.roll(b, 1)), "Its bias is shifted"),
        (with_operand(1, lambda w: w * (np.arange(3) < 2)[:, None]), "position 2 of axis 2"),
        (
            with_operand(1, lambda w: w * (np.arange(12) != 5)[:, None, None, None]),
            "In channel 5, the values of its input or weights are ignored",
        ),
    ],
)
def test_constants_that_are_misread(cause, dtype, fault, words):
    assert words in cause(*convolution(dtype), fault)


def test_a_softmax_of_each_value_alone(cause):
    assert "axis of length 1" in cause(single("Softmax", (17,)), normal(17), tampered(np.ones_like))


def test_rows_that_are_taken_to_be_whole_vectors(cause):
    network = single("ReduceMax", (6, 5), axes=(1,))
    said = cause(network, normal(6, 5), lambda _, x: x[0].ravel()[:24].reshape(6, 4).max(1))
    assert "1 lane shorter" in said


def test_zeros_that_two_causes_give_get_both(cause):
    said = cause(*joining("Subtraction", (5, 6), (5, 6)), tampered(np.zeros_like))
    assert ("in that one's place too" in said, "never written" in said) == (True, True)


def test_a_sum_that_holds_one_operand_after_a_gap():
    network = Network()
    x = network.input("x", (6, 8))
    hidden = network.add("FullyConnected", x, normal(8, 8), name="hidden")
    network.output("y", network.add("Addition", hidden, x, name="layer"))
    records = simulate(network, [normal(6, 8)], faults={"layer": lambda _, x: x[1]})
    said = armdebug.check(network, [r for r in records if r.name != "hidden"]).culprit.cause
    assert ("holds one operand, input2" in said, "not dumped gave only" in said) == (True, True)
