"""Faults that people have met on Arm devices, each with its diagnosis."""

import numpy as np
import pytest

import armdebug
from armdebug import Network, Quantization
from armdebug.graph.evaluation import run_layer
from armdebug.graph.fp16 import reduce_to_float16
from tests.compare import faults
from tests.compare.device import changed, recorded, simulate, summing_in_float16, tampered

SAME = ((1, 1), (1, 1))


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(0, 1, shape).astype(np.float32)


def single(operator, shape, stored="float32", q=None, *constants, **options):
    network = Network()
    x = network.input("x", shape, stored, q)
    others = [network.constant(*constant) for constant in constants]
    network.output("y", network.add(operator, x, *others, name="layer", **options))
    return network


def two_convolutions(between, **options):
    network = Network()
    x = network.input("x", (1, 8, 8, 3))
    x = network.add("Convolution2d", x, normal(4, 3, 3, 3), normal(4), padding=SAME, name="first")
    x = network.add(between, x, name="between", **options)
    network.output(
        "y", network.add("Convolution2d", x, normal(5, 3, 3, 4), normal(5), name="second")
    )
    return network


def assert_blames(report, name, cause, verdict="different"):
    assert (report.verdict, report.culprit.name) == (verdict, name)
    assert cause in report.culprit.cause.lower()
    assert report.exit_status() == 1


@pytest.mark.parametrize("padding", [SAME, ((2, 0), (2, 0))], ids=["centred", "kept"])
def test_dilation_ignored(as_log, padding):
    options = {"dilation": (2, 2), "padding": ((2, 2), (2, 2))}
    network = single(
        "DepthwiseConvolution2d", (1, 9, 9, 4), "float32", None, [normal(1, 3, 3, 4)], **options
    )
    fault = changed(dilation=(1, 1), padding=padding)
    log = as_log(simulate(network, [normal(1, 9, 9, 4)], faults={"layer": fault}))
    assert_blames(armdebug.check(network, log), "layer", "`dilation` is ignored")


def test_second_bias_dropped(as_log):
    network = two_convolutions("Activation")
    fault = {"second": lambda layer, arrays: run_layer(layer, [*arrays[:2], None])}
    report = armdebug.check(network, as_log(simulate(network, [normal(1, 8, 8, 3)], faults=fault)))
    assert_blames(report, "second", "bias is missing")
    assert report.culprit.span == ()


def test_first_scale_used_for_every_channel(as_log):
    rng = np.random.default_rng(0)
    weights = (
        rng.integers(-127, 128, (1, 3, 3, 4), np.int8),
        Quantization([0.01, 0.02, 0.04, 0.08], axis=3),
    )
    options = {"padding": SAME, "quantization": Quantization(4, 3)}
    network = single(
        "DepthwiseConvolution2d", (1, 8, 8, 4), "int8", Quantization(0.1), weights, **options
    )
    fault = {"layer": faults.one_scale(network.layers[-1], rng)}
    log = as_log(simulate(network, [rng.integers(-128, 128, (1, 8, 8, 4), np.int8)], faults=fault))
    assert_blames(armdebug.check(network, log), "layer", "one scale, the first")


def test_fixed_point_requantization_is_rounding(as_log):
    rng, network, q = np.random.default_rng(0), Network(), Quantization(0.05, 128)
    x = network.input("x", (1, 12, 12, 8), "uint8", q)
    for _ in range(5):
        weights = network.constant(
            rng.integers(126, 131, (8, 1, 1, 8), np.uint8), Quantization(0.3, 128)
        )
        x = network.add("Convolution2d", x, weights)
    network.output("y", x)

    def fixed_point(_, arrays):
        x, weights = (array.astype(np.int64) - 128 for array in arrays)
        high = (x @ weights[:, 0, 0].T * round(0.6 * 2**31) + 2**30) >> 31
        return np.clip(np.sign(high) * ((abs(high) + 1) >> 1) + 128, 0, 255)

    inputs = [rng.integers(100, 156, (1, 12, 12, 8), np.uint8)]
    device = as_log(simulate(network, inputs, kernel=fixed_point))
    report = armdebug.check(network, device)
    assert (report.verdict, report.culprit, report.passed) == ("rounding", None, True)
    assert report.layers[-1].total_error > 2 * 0.05 > 0.75 * 0.05 >= report.layers[-1].own_error
    assert armdebug.diff(as_log(simulate(network, inputs)), device, network).verdict == "rounding"


def test_wrong_slice_that_was_not_dumped(as_log):
    bounds = {"begin": (0, 1, 1, 0), "end": (1, 7, 7, 4), "stride": (1, 1, 1, 1)}
    network = two_convolutions("StridedSlice", **bounds)
    fault = {"between": changed(begin=(0, 0, 0, 0), end=(1, 6, 6, 4))}
    records = simulate(network, [normal(1, 8, 8, 3)], faults=fault)
    report = armdebug.check(network, as_log(r for r in records if r.name != "between"))
    assert (report.verdict, report.culprit.span) == ("different", ("between", "second"))
    assert report.culprit.name in report.culprit.span
    assert any("gap" in warning for warning in report.warnings)
    assert report.exit_status() == 1


@pytest.mark.parametrize("has_model", [False, True])
def test_one_run_was_fed_zeros(as_log, has_model):
    network, x = two_convolutions("Activation"), normal(1, 8, 8, 3)
    a, b = (as_log(simulate(network, [inputs])) for inputs in (x, 0 * x))
    report = armdebug.diff(a, b, network if has_model else None)
    assert (report.verdict, report.culprit, report.exit_status()) == ("inputs-differ", None, 1)


def test_rsqrt_of_a_negative_value_in_the_second_inference(as_log):
    network = single("Rsqrt", (1, 30, 5))
    inputs = [abs(normal(1, 30, 5, seed=seed)) + 0.1 for seed in range(3)]
    inputs[1][0, 17, 3] = -0.25
    report = armdebug.check(network, as_log(simulate(network, *([x] for x in inputs))))
    assert_blames(report, "layer", "the input's value, -0.25", "non-finite")
    assert (report.culprit.inference, report.culprit.index) == (1, (0, 17, 3))


def test_quantize_truncates(as_log):
    network = Network()
    x = network.input("x", (5,))
    network.output(
        "y", network.add("Quantize", x, dtype="int8", quantization=Quantization(1), name="layer")
    )
    inputs = [np.float32([0.5, 0.9, 1.5, 2.5, -0.9])]
    for results, verdict in (([0, 1, 2, 2, -1], "rounding"), ([1, 1, 2, 3, -1], "identical")):
        log = as_log(simulate(network, inputs, faults={"layer": tampered(lambda _, r=results: r)}))
        assert armdebug.check(network, log).verdict == verdict
    log = as_log(simulate(network, inputs, faults={"layer": tampered(lambda _: [0, 0, 1, 2, 0])}))
    assert_blames(armdebug.check(network, log), "layer", "truncates toward zero")


@pytest.mark.parametrize(("result", "effect"), [(0, "become 0"), (44, "wrap around")])
def test_product_fails_to_saturate(as_log, result, effect):
    one = Quantization(1)
    network = single("FullyConnected", (1, 1), "uint8", one, (np.uint8([[3]]), one))
    records = simulate(
        network, [np.uint8([[100]])], faults={"layer": tampered(lambda _: [[result]])}
    )
    report = armdebug.check(network, as_log(records))
    assert_blames(report, "layer", "fails to saturate")
    assert effect in report.culprit.cause


def test_float16_tanh_makes_nan(as_log):
    def by_exponentials(_, arrays):
        with np.errstate(all="ignore"):
            return (np.exp(2 * arrays[0]) - 1) / (np.exp(2 * arrays[0]) + 1)

    network = single("Activation", (9,), function="TanH")
    inputs, fault = [np.arange(4, 13, dtype=np.float32)], {"layer": by_exponentials}
    report = armdebug.check(
        network, as_log(simulate(reduce_to_float16(network), inputs, faults=fault))
    )
    assert_blames(
        report, "layer", "nan of every input from 6 up, though the right result", "non-finite"
    )


def test_rounding_in_mean_is_amplified_by_rsqrt(as_log):
    network = Network()
    x = network.input("x", (4, 8), "int8", Quantization(0.01, -128))
    mean = network.add("Mean", x, axes=(1,), name="mean")
    network.output(
        "y", network.add("Rsqrt", mean, quantization=Quantization(0.04, -128), name="rsqrt")
    )
    inputs = [np.int8([[-127], [-100], [-50], [20]]).repeat(8, 1)]
    fault = {"mean": tampered(lambda y: y + np.int8([1, 0, 0, 0]))}
    device = as_log(simulate(network, inputs, faults=fault))
    for report in (
        armdebug.check(network, device),
        armdebug.diff(simulate(network, inputs), device, network),
    ):
        assert (report.verdict, report.passed) == ("rounding", True)
        assert "Rounding in mean is amplified by rsqrt, from 1 to 73 steps." in report.warnings


@pytest.mark.parametrize("has_converters", [True, False])
def test_sum_overflows_float16(as_log, has_converters):
    network, inputs = single("ReduceSum", (1, 112, 112, 1)), [np.full((1, 112, 112, 1), 6, "f")]
    records = recorded(armdebug.Runtime, network, inputs, fp16=True)
    report = armdebug.check(
        network, as_log(r for r in records if has_converters or "-" not in r.name)
    )
    assert_blames(report, "layer", "overflows float16 (75,264 > 65,504): keep", "non-finite")
    forecast = armdebug.check(network, as_log(simulate(network, inputs)))
    assert forecast.passed
    assert "In float16 these layers would overflow: layer (75,264)." in forecast.warnings


@pytest.mark.parametrize(("count", "verdict"), [(500, "rounding"), (4096, "different")])
def test_float16_sum_is_rounding_until_it_stalls(as_log, count, verdict):
    network = single("ReduceSum", (count,))
    report = armdebug.check(
        network, as_log(summing_in_float16(network, [np.full(count, 0.1, "f")]))
    )
    assert report.verdict == verdict
    assert verdict == "rounding" or "stalls" in report.culprit.cause


@pytest.mark.parametrize("has_model", [False, True])
def test_one_run_fuses_convolution_and_relu(as_log, opencl, has_model):
    network, inputs = two_convolutions("Activation"), [normal(1, 8, 8, 3)]
    a, b = (recorded(armdebug.Runtime, network, inputs, backends=[x]) for x in ("CpuRef", "GpuAcc"))
    report = armdebug.diff(as_log(a), as_log(b), network if has_model else None)
    assert report.passed
    (row,) = (row for row in report.layers if row.dumped_as == "fused-between-into-first")
    assert (row.name, row.status) in (("between", "identical"), ("between", "rounding"))
