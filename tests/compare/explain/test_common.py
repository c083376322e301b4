"""Each kind of cause, in operators other than those of the scenarios."""

import numpy as np
import onnx
import pytest

import armdebug
from armdebug import Network, Quantization
from armdebug.compare.explain.hypotheses.variations import variations
from armdebug.graph.evaluation import run_layer
from tests.compare.device import changed, record, simulate, tampered
from tests.compare.faults import in_steps, store, unrounded
from tests.compare.test_scenarios import SAME, normal, single
from workloads.ops.activation import ActivationDescriptor
from workloads.ops.detection import DetectionPostProcessDescriptor

pytestmark = pytest.mark.filterwarnings("error")

IMAGE = (1, 8, 8, 4)
BYTES = np.random.default_rng(0).integers(-128, 128, IMAGE, np.int8)


def converting(operator, source, target, **options):
    network = Network()
    x = network.input("x", IMAGE, "int8" if source else "float32", source)
    options |= {"quantization": target} | ({} if source else {"dtype": "int8"})
    network.output("y", network.add(operator, x, name="layer", **options))
    return network


def with_operand(index, change):
    return lambda layer, xs: run_layer(layer, [*xs[:index], change(xs[index]), *xs[index + 1 :]])


@pytest.mark.parametrize(
    ("operator", "options"),
    [
        ("Pooling2d", {"size": (2, 2), "stride": (2, 2), "algorithm": "Average"}),
        ("Mean", {"axes": (1,)}),
    ],
)
@pytest.mark.parametrize("rule", [np.floor, np.trunc])
def test_an_average_of_few_values_truncates(cause, operator, options, rule):
    network = single(operator, IMAGE, "int8", Quantization(0.125, -20), **options)
    assert "truncates" in cause(network, BYTES, unrounded(lambda y, x: rule(in_steps(y, x))))


def test_fixed_point_may_round_every_quarter_up():
    network = converting("Quantize", Quantization(0.25, -128), Quantization(1))
    twice = unrounded(lambda y, _: np.floor(np.floor(2 * y + 0.5) / 2 + 0.5))
    report = armdebug.check(network, simulate(network, [BYTES], faults={"layer": twice}))
    assert report.verdict == "rounding"


def test_truncation_that_falls_short_of_whole_numbers_is_no_offset(cause):
    network = converting("Quantize", Quantization(0.25), Quantization(1))
    noise = 1e-6 * normal(*IMAGE)
    assert "truncates" in cause(network, BYTES, lambda _, x: np.floor(x[0] / 4 + noise))


@pytest.mark.parametrize("operator", ["Copy", "Neg"])
def test_an_offset_is_fitted_through_six_digits(cause, operator):
    fault = tampered(lambda y: y + np.float32(0.2224))
    assert "offset of +0.2224" in cause(single(operator, IMAGE), normal(*IMAGE), fault)


def test_an_offset_between_the_activation_and_the_rounding(cause):
    network = Network()
    x = network.input("x", IMAGE, "int16", Quantization(0.01))
    options = {"activation": ActivationDescriptor(), "quantization": Quantization(0.013)}
    network.output("y", network.add("Addition", x, x, name="layer", **options))
    fault = unrounded(lambda y, info: store(y + 0.2, info))
    assert "offset of +0." in cause(network, np.int16(BYTES), fault)


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"begin": (0, 0, 0, 0), "end": (1, 6, 4, 4)}, "`begin`"),
        ({"begin": (0, 2, 3, 0), "end": (1, 8, 7, 4)}, "`begin`"),
        ({"stride": (1, 1, 1, 1), "end": (1, 4, 6, 4)}, "`stride`"),
    ],
)
def test_a_slice_keeps_its_shape(cause, wrong, words):
    bounds = {"begin": (None, 1, 2, None), "end": (None, 7, 6, None), "stride": (1, 2, 1, 1)}
    network = Network()
    x = network.input("x", IMAGE)
    network.output("y", network.add("StridedSlice", x, shape=(3, 4, 4), name="layer", **bounds))
    assert words in cause(network, normal(*IMAGE), changed(**wrong))


def _max_with_zeros(_, arrays):
    padded = np.pad(arrays[0], [(0, 0), *SAME, (0, 0)])
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2)).max((-1, -2))


@pytest.mark.parametrize(
    ("operator", "constants", "options", "fault", "words"),
    [
        ("Addition", [normal(4)], {}, with_operand(1, np.zeros_like), "bias is missing"),
        ("Prelu", [normal(4)], {}, with_operand(1, lambda x: 0 * x + x[0]), "for every channel"),
        ("ReduceMax", [], {"axes": (1,)}, lambda _, x: x[0].min(1), "computes ReduceMin"),
        ("Pooling2d", [], {"size": (3, 3), "padding": SAME}, _max_with_zeros, "padding takes part"),
        (
            "Pad",
            [],
            {"padding": ((0, 0), (1, 2), (2, 0), (0, 0))},
            changed(padding=((0, 0), (0, 3), (0, 2), (0, 0))),
            "`padding`",
        ),
        (
            "Convolution2d",
            [normal(2, 3, 3, 4)],
            {},
            with_operand(1, lambda x: x[:, ::-1, ::-1].copy()),
            "flipped",
        ),
        (
            "Mean",
            [],
            {"axes": (1,)},
            tampered(lambda y: y.transpose(0, 2, 1).reshape(y.shape)),
            "wrong layout",
        ),
    ],
)
def test_float_kernels(cause, operator, constants, options, fault, words):
    network = single(operator, IMAGE, "float32", None, *([x] for x in constants), **options)
    assert words in cause(network, normal(*IMAGE) - 1, fault)


def test_bytes_are_copied_to_another_scale(cause):
    network = converting("Copy", Quantization(0.1, 3), Quantization(0.17, -20))
    assert "does not requantize" in cause(network, BYTES, lambda _, x: x[0])


@pytest.mark.parametrize(("scale", "which"), [(0.03, "first channel's"), (0.08, "largest")])
def test_one_scale_for_an_output_that_has_many(cause, scale, which):
    network = converting("QuantizeLinear", None, Quantization([0.03, 0.08, 0.04, 0.05], axis=3))
    said = cause(network, normal(*IMAGE), lambda _, x: np.rint(x[0] / scale).clip(-128, 127))
    assert f"One scale, the {which}," in said


def test_a_zero_point_that_a_sum_cannot_place(cause):
    network = converting("ReduceSum", Quantization(0.125, 5), Quantization(1), axes=(1,))
    said = cause(network, BYTES // 8, unrounded(lambda y, info: store(y + 5, info)))
    assert "of its input is ignored" in said
    assert "of its output is wrong" in said


def test_a_sibling_operator_hides_no_gain(cause):
    network = converting("Exp", Quantization(0.04), Quantization(1, -128))
    assert "constant gain" in cause(network, BYTES, unrounded(lambda y, info: store(y / 2, info)))


def test_one_nan_is_no_threshold(cause):
    fault = tampered(lambda y: np.where(y == y.max(), np.nan, y))
    assert cause(single("Abs", IMAGE), normal(*IMAGE), fault) is None


@pytest.mark.parametrize(("dtype", "size"), [("float32", 60), ("float16", 8)])
def test_softmax_that_subtracts_no_maximum(cause, dtype, size):
    def naive(_, arrays):
        powers = np.exp(arrays[0].astype(dtype))
        return powers / powers.sum(-1, keepdims=True)

    said = cause(single("Softmax", IMAGE), size * normal(*IMAGE), naive)
    assert f"in {dtype}, as the maximum is not subtracted" in said


@pytest.mark.parametrize(
    ("operator", "options", "result", "words"),
    [
        ("Mean", {"axes": (1, 2)}, np.inf, "running sum overflows"),
        ("Pooling2d", {"size": (112, 112), "algorithm": "Average"}, np.inf, "sum overflows"),
        ("ReduceSum", {"axes": (1, 2)}, 16384, "stalls"),
    ],
)
def test_round_numbers_summed_in_float16(cause, operator, options, result, words):
    x, fault = np.full((1, 112, 112, 1), 6, "f"), tampered(lambda y: np.full_like(y, result))
    assert words in cause(single(operator, x.shape, **options), x, fault)


def test_the_parts_of_an_onnx_node_are_no_gap(tmp_path, as_log):
    graph = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 19]>
        model (uint8[64] x) => (float[64] y) <float scale = {0.1}, uint8 zero = {100}> {
            [layer] y = DequantizeLinear(x, scale, zero)
        }""")
    onnx.save(graph, model := tmp_path / "model.onnx")
    x = np.arange(70, 134, dtype=np.uint8)
    records = record("x", x), record("layer", np.float32((x - 100.0) * 0.101), guid=1)
    culprit = armdebug.check(model, as_log(records)).culprit
    assert (culprit.name, culprit.span, "gain of 1.01" in culprit.cause) == ("layer", (), True)


def test_a_count_may_fall_back_to_one():
    tried = {(x.subject, x.used) for x, _ in variations(DetectionPostProcessDescriptor(), rank=3)}
    assert ("detections_per_class", 1) in tried
