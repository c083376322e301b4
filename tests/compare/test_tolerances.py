"""Each tolerance and threshold of judging, from just inside and from just outside.

The limits here are worked out by hand from `docs/verdicts.md`, and none is read from the code.
"""

from dataclasses import replace

import numpy as np
import pytest

from armdebug import Network, Quantization
from armdebug.compare.findings import Unjudged
from armdebug.compare.replay.estimate import Estimate
from armdebug.compare.replay.judgement import judge
from armdebug.compare.replay.operation import Operation
from armdebug.compare.replay.replay import Replay
from workloads.tensor import DataType

U, HALF_U, PRINTED = 2.0**-24, 2.0**-11, 5.2e-6
ONE = Quantization(1)
PASS, FAULT = "pass", "fault"


def replay_of(operator, *inputs, stored="float32", q=None, out=None, printed=False, **settings):
    """`inputs` are real values or estimates. `q` quantizes all of them, or each if it is a list."""
    fields = {
        name: settings.pop(name) for name in Operation.__dataclass_fields__ if name in settings
    }
    kind = np.float32 if q or "float" in stored else stored
    given = [
        x if isinstance(x, Estimate) else Estimate(np.asarray(x, kind), printed) for x in inputs
    ]
    network, scales = Network(), q if isinstance(q, list) else [q] * len(given)
    types = [stored, "int8", "int32"] if isinstance(q, list) else [stored] * len(given)
    slots = [
        network.input(f"x{n}", x.values.shape, types[n], scales[n]) for n, x in enumerate(given)
    ]
    if out:
        settings["quantization"] = out
    layer = network.add_layer(operator, *slots, **settings)
    if stored == "float16":
        fields["precision"] = DataType.FLOAT16
    return Replay(replace(Operation.of(layer), **fields), given)


def outcome(replay, values, is_after_gap=False, index=0):
    right = replay.results[index].values
    dumped = Estimate(np.broadcast_to(values, right.shape).astype(right.dtype))
    with np.errstate(all="ignore"):
        judgement = judge(replay, index, dumped, is_after_gap)
    if isinstance(judgement, Unjudged):
        return judgement
    return FAULT if judgement.is_fault else PASS


def off_by(replay, error, **options):
    """The outcome if the first element alone is wrong."""
    values = replay.results[0].values.copy()
    values.flat[0] += error
    return outcome(replay, values, **options)


def signs(count):
    return np.resize([1, -1], count)


def product(results, scale=0.001):
    """An int8 FullyConnected whose unrounded results are these, by way of its bias."""
    results, q = np.atleast_2d(results), Quantization(scale)
    weights = np.zeros((results.shape[1], 1))
    bias = np.rint(results[0] / scale) * scale
    return replay_of("FullyConnected", [[0]], weights, bias, stored="int8", q=[ONE, q, q], out=ONE)


def means(results):
    """An int8 Mean whose unrounded results are these, to a thousandth."""
    total = np.rint(np.asarray(results) * 1000)[..., None]
    return replay_of("Mean", (total + np.arange(1000)) // 1000, stored="int8", q=ONE, axes=(-1,))


FLOATS = {
    "a smooth function: 32u, and u to store it": (lambda: replay_of("Exp", [0]), 33 * U, 0.1),
    "its input moves by 4u": (lambda: replay_of("Exp", [63.75]), 289 * U * np.exp(63.75), 0.05),
    "a smooth activation near 0": (
        lambda: replay_of("Activation", [0], function="TanH"),
        16 * U,
        0.05,
    ),
    "plain arithmetic: 2u, and u to store it": (
        lambda: replay_of("Addition", [1.9], [0]),
        7 * U,
        0.15,
    ),
    "a flushed denormal": (lambda: replay_of("Addition", [0], [0]), 2.0**-126, 0.05),
    "a hybrid function": (lambda: replay_of("Exp", [0], is_hybrid=True), 2.0**-6, 0.05),
    "a long sum: 2u√n and 64u": (
        lambda: replay_of("ReduceSum", signs(16382)),
        320 * U * 16382,
        0.05,
    ),
    "a short sum": (lambda: replay_of("ReduceSum", signs(2)), 68 * U * 2, 0.05),
    "terms of one sign: nu/3 more": (
        lambda: replay_of("ReduceSum", np.ones(16382)),
        (321 + 16382 / 3) * U * 16382,
        0.05,
    ),
    "printed terms": (
        lambda: replay_of("ReduceSum", signs(2), printed=True),
        2 * (68 * U + PRINTED),
        0.05,
    ),
    "printed terms that are squared": (
        lambda: replay_of("ReduceSumSquare", [1], printed=True),
        69 * U + 2 * PRINTED,
        0.05,
    ),
    "float16 sums: partial sums within twice the root of the squares": (
        lambda: replay_of("ReduceSum", signs(254), stored="float16"),
        2 * HALF_U * 16 * 2 * 254**0.5,
        0.05,
    ),
    "bfloat16 terms": (
        lambda: replay_of("ReduceSum", signs(2), precision=DataType.BFLOAT16),
        2 * 2.0**-8 * 2 * 2,
        0.05,
    ),
    "a stall": (lambda: replay_of("ReduceSum", np.ones(4096), stored="float16"), 514, 0.05),
    "a coordinate in float32: 4u of the width": (
        lambda: replay_of(
            "Resize", np.resize([0, 1], (1, 1, 1024, 1)), sizes=(1, 2048), method="Bilinear"
        ),
        4 * U * 1024,
        0.05,
    ),
    "a stock kernel's share": (lambda: replay_of("Exp", [0], extra_share=0.01), 0.01, 0.05),
    "a stock kernel's amount": (lambda: replay_of("Log", [1], extra_absolute=0.01), 0.01, 0.05),
}


@pytest.mark.parametrize("name", FLOATS)
def test_float_tolerances(name):
    make, limit, margin = FLOATS[name]
    outcomes = [off_by(make(), limit * share) for share in (1 - margin, 1 + margin)]
    assert outcomes == [PASS, FAULT]


@pytest.mark.parametrize(
    ("operator", "inputs", "inside", "outside"),
    [("Exp", [[0]], 1 - 5 * HALF_U, 1 - 6 * HALF_U), ("Addition", [[0], [0]], U, 2 * U)],
)
def test_float16_tolerances(operator, inputs, inside, outside):
    replay = replay_of(operator, *inputs, stored="float16")
    assert [outcome(replay, inside), outcome(replay, outside)] == [PASS, FAULT]


def test_plain_arithmetic_may_be_three_quarters_of_a_step_off():
    replays = (replay_of("Quantize", [x], dtype="int8", out=ONE) for x in (10.26, 10.24))
    assert [outcome(replay, 11) for replay in replays] == [PASS, FAULT]


def test_a_staged_kernel_may_land_on_the_next_step():
    assert [outcome(means([x]), 12) for x in (10.51, 10.49)] == [PASS, FAULT]


def test_a_stock_kernel_has_its_own_limit_and_gives_its_bias():
    replay = means(np.arange(100) + 0.3)
    assert outcome(replay, np.arange(100) + 2) == FAULT
    for steps, expected in ((1.75, PASS), (1.65, FAULT)):
        coarse = Replay(replace(replay.operation, most_steps=steps), replay.inputs)
        assert outcome(coarse, np.arange(100) + 2) == expected
    coarse = Replay(replace(replay.operation, most_steps=2), replay.inputs)
    assert judge(coarse, 0, Estimate(np.arange(2, 102, dtype="f"))).bias == pytest.approx(1.7)


def test_a_16_bit_product_may_have_a_short_multiplier():
    q = Quantization(0.01)
    options = {"stored": "int16", "q": [ONE, q, q], "out": ONE}
    replays = (replay_of("FullyConnected", [[30000]], [[1]], [b], **options) for b in (0.4, 0.25))
    assert [outcome(replay, 30002) for replay in replays] == [PASS, FAULT]  # 0.75 + 0.92 steps


def test_16_bit_tables_and_cells():
    table = replay_of("Activation", [0], function="TanH", stored="int16", q=ONE)
    assert [outcome(table, steps) for steps in (64, 65)] == [PASS, FAULT]
    cell = replay_of("RNN", [[[0]]], [[0]], [[0]], [[0]], stored="int16", q=ONE)
    assert [outcome(cell, steps) for steps in (256, 257)] == [PASS, FAULT]


def test_a_multiplier_that_no_kernel_holds():
    scales = (Quantization(2.0**31), Quantization(2.0**31 * 0.99))
    replays = (replay_of("Addition", [0], [0], stored="int8", q=q, out=ONE) for q in scales)
    assert [outcome(replay, 9) for replay in replays] == [PASS, FAULT]


def test_integers_of_seven_digits_are_not_known():
    options = {"stored": "int32", "printed": True}
    replays = (replay_of("Multiplication", [x], [3], **options) for x in (10**6, 10**6 - 1))
    assert [outcome(replay, 5) for replay in replays] == [Unjudged.LOST_DIGITS, FAULT]


@pytest.mark.parametrize(
    ("grid", "expected"), [(1024, PASS), (512, FAULT), (2048, Unjudged.COARSE_KERNEL)]
)
def test_a_signed_resize_may_keep_its_coordinates_in_ten_bits(grid, expected):
    row = 120 * signs(23)
    options = {"sizes": (1, 49), "method": "Bilinear", "stored": "int8", "q": ONE}
    places = np.arange(49) * round(grid * 23 / 49) / grid
    resized = np.rint(np.interp(places, np.arange(23), row))
    replay = replay_of("Resize", row.reshape(1, 1, -1, 1), **options)
    assert outcome(replay, resized.reshape(1, 1, -1, 1)) == expected


def test_a_hybrid_sum_is_in_doubt_up_to_seven_deviations():
    replay = replay_of("FullyConnected", np.ones((1, 1024)), [signs(1024)], is_hybrid=True)
    limit = 4 * 32 / 254
    outcomes = [off_by(replay, limit * share) for share in (0, 0.95, 1.05)]
    assert outcomes == [PASS, Unjudged.COARSE_KERNEL, FAULT]


def test_a_choice_in_a_gap_may_take_either_end_of_either_input():
    network = Network()
    slots = [network.input(name, (1,), "bool" if name == "c" else "float32") for name in "cab"]
    no, yes, one = np.array([False]), np.array([True]), np.float32([1])
    inputs = [
        Estimate(yes, bounds=(no, yes)),
        *(Estimate(x, bounds=(x - 1, x + 1)) for x in (one, 9 * one)),
    ]
    replay = Replay(Operation.of(network.add_layer("Select", *slots)), inputs)
    assert [outcome(replay, x) for x in (0, 10, 11)] == [PASS, PASS, FAULT]


def median_tolerance(replay):
    result = replay.bounded[0]
    return np.median(result.bounds[1] - result.values)


def test_an_ill_conditioned_layer_gets_six_times_the_furthest_of_eight_runs():
    replay = replay_of("Softmax", np.full((4000, 2), 1000), printed=True)
    deviation = 2**0.5 / 4 * (0.005 + 1000 * 3 * U)
    furthest = 1.73  # the median of the largest of 8 normal magnitudes
    assert median_tolerance(replay) == pytest.approx(6 * furthest * deviation, rel=0.04)


def test_a_gap_gets_three_times_the_furthest_of_eight_runs():
    x = np.zeros((4000, 1), np.float32)
    replay = replay_of("BatchNormalization", Estimate(x, bounds=(x - 1, x + 1)), [0], [1], [0], [1])
    assert median_tolerance(replay) == pytest.approx(3 * 0.5 ** (1 / 8), rel=0.005)


def test_a_sum_of_products_may_be_a_tenth_of_a_step_beyond_its_bound():
    bound = 0.5 + 0.02 + 1.5 * 0.001 + 255 * 2.0**-15
    outcomes = [outcome(product([11 - bound - beyond]), 11) for beyond in (0.095, 0.105)]
    assert outcomes == [PASS, FAULT]


def test_a_large_multiplier_rounds_twice():
    assert [outcome(product([10.3], scale), 11) for scale in (0.05, 0.02)] == [PASS, FAULT]


@pytest.mark.parametrize(
    ("rows", "channels", "beyond", "expected"),
    [(4, 1, 0.004, FAULT), (3, 1, 0.004, PASS), (4, 1, -0.004, PASS), (4, 2, 0.004, PASS)],
)
def test_four_values_of_one_channel_show_a_wrong_weight(rows, channels, beyond, expected):
    q, distance = Quantization(0.001), 0.5 + 0.02 + 1.5 * 0.001 + 255 * 2.0**-15 + beyond
    x = np.arange(rows)[:, None] * 10.0
    bias = np.where(np.arange(8) < channels, round(1 - distance, 3), 0)
    options = {"stored": "int8", "q": [ONE, q, q], "out": ONE}
    replay = replay_of("FullyConnected", x, np.full((8, 1), 0.1), bias, **options)
    assert outcome(replay, np.ceil(x / 10 + bias)) == expected


@pytest.mark.parametrize(
    ("count", "fraction", "expected"), [(4, 0.525, FAULT), (3, 0.7, PASS), (4, 0.515, PASS)]
)
def test_four_values_show_truncation(count, fraction, expected):
    replay = replay_of("Quantize", np.arange(count) + fraction, dtype="int8", out=ONE)
    assert outcome(replay, np.arange(count)) == expected


@pytest.mark.parametrize(
    ("count", "distance", "expected"),
    [(100, 0.79, FAULT), (100, 0.77, PASS), (8, 1, FAULT), (7, 1, PASS)],
)
def test_a_shift_shows_in_the_mean_error(count, distance, expected):
    """The limit is 0.2 + 0.8/√n steps beyond the nearest step."""
    distances = distance + 0.25 * np.resize([1, -1], count) * (count > 8)
    assert outcome(means(np.arange(count) - distances), np.arange(count)) == expected


def half_sums(results, bias=None):
    """Float16 sums of 256 terms that cancel, and so have a wide tolerance, and these results."""
    results = np.atleast_2d(results)
    x = np.hstack([np.tile(signs(256), (len(results), 1)), results - (0 if bias is None else bias)])
    weights = np.hstack([np.ones((results.shape[1], 256)), np.eye(results.shape[1])])
    return replay_of(
        "FullyConnected", x, weights, *([] if bias is None else [bias]), stored="float16"
    )


@pytest.mark.parametrize(
    ("count", "offset", "noise", "expected"),
    [
        (11, 0.125, 0, FAULT),
        (10, 0.125, 0, PASS),
        (11, 0.125, 0.19, FAULT),
        (11, 0.125, 0.22, PASS),
        (11, 4.4 * HALF_U * 9, 0, FAULT),
        (11, 3.6 * HALF_U * 9, 0, PASS),
    ],
)
def test_an_offset_shows_inside_the_tolerance_of_float16(count, offset, noise, expected):
    """Ten values and one to spare, beyond 4u, with under a 25th of the squared error left."""
    results = np.arange(count, dtype=float)
    errors = offset * (1 + noise * signs(count))
    errors[-1] = 1.3 * offset
    assert outcome(half_sums(results), results + errors) == expected


@pytest.mark.parametrize(("left", "expected"), [(0.095, FAULT), (0.105, PASS)])
def test_a_dropped_bias_shows_if_chance_would_match_it_once_in_10000(left, expected):
    results, bias = np.arange(4.0), np.array([1, -1, 1, -1]) / 16
    assert outcome(half_sums(results, bias), results - bias / (1 - left)) == expected


@pytest.mark.parametrize(
    ("rows", "spreads", "expected"), [(16, 5.5, FAULT), (16, 4.5, PASS), (15, 7, PASS)]
)
def test_one_channel_shows_beyond_five_times_its_spread(rows, spreads, expected):
    results = np.stack([np.arange(rows) / 16, np.arange(rows) * 4.0 + 2], axis=1)
    errors = np.stack([(spreads + signs(rows)) / 32, signs(rows) / 4], axis=1)
    assert outcome(half_sums(results), results + errors) == expected


@pytest.mark.parametrize(
    ("stored", "values", "limit"),
    [
        ("float32", [0, 1], 5e-4),
        ("float32", [1, 1], 2.0**-16),
        ("float16", [0, 1], 2e-2),
        ("float16", [1, 1], 2.0**-8),
    ],
)
def test_a_float_passes_across_a_gap_only_if_it_is_close(stored, values, limit):
    x = np.float32(values)
    replay = replay_of("Abs", Estimate(x, bounds=(x, x + 1)), stored=stored)
    outcomes = [off_by(replay, limit * share, is_after_gap=True) for share in (0.9, 1.1)]
    assert outcomes == [PASS, Unjudged.AFTER_GAP]


def test_one_step_passes_across_a_gap():
    x = np.float32([10])
    replay = replay_of("Abs", Estimate(x, bounds=(x - 5, x + 5)), stored="int8", q=ONE)
    outcomes = [off_by(replay, steps, is_after_gap=True) for steps in (1, 2, 5, 6)]
    assert outcomes == [PASS, Unjudged.AFTER_GAP, Unjudged.AFTER_GAP, FAULT]


@pytest.mark.parametrize(("count", "expected"), [(8, Unjudged.COARSE_KERNEL), (7, PASS)])
def test_a_float16_sum_that_is_far_off_is_in_doubt_if_it_has_a_range(count, expected):
    assert off_by(half_sums(np.arange(count)), 0.25) == expected


def test_printed_terms_that_cancel_leave_a_large_error_in_doubt():
    x = np.stack([np.full(8, 1000), np.arange(8) - 1000], axis=1)
    replay = replay_of("ReduceSum", x, axes=(1,), printed=True)
    outcomes = [off_by(replay, error) for error in (0.003, 0.01, 0.03)]
    assert outcomes == [PASS, Unjudged.LOST_DIGITS, FAULT]
