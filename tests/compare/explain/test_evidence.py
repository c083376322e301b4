"""Each threshold of the search for a cause, from just inside and just outside."""

import pickle
import runpy
from string import Formatter

import numpy as np
import pytest

import armdebug
from armdebug import Network, Quantization
from armdebug.compare.explain import causes, hypotheses
from armdebug.compare.explain.patterns import bounding_box, input_range, locate
from armdebug.compare.explain.proof import holds_in_gap
from armdebug.compare.explain.signs import is_rough
from armdebug.reports.causes import PHRASES
from armdebug.reports.where import where_sentence
from tests.compare.device import simulate, tampered
from tests.compare.explain.corruptions import corrupted
from tests.compare.explain.test_common import with_operand
from tests.compare.explain.test_kinds import assigned, convolution, joining, only_in
from tests.compare.test_scenarios import normal, single
from tests.support import ROOT
from workloads.ops.window import DataLayout

ONE = Quantization(1)
NO_BIAS = with_operand(2, np.zeros_like)


def either(inside, outside):
    return pytest.mark.parametrize(("value", "is_named"), [(inside, True), (outside, False)])


def fault_of(network, x, fault, dumped=lambda _: True):
    inputs = x if isinstance(x, list) else [x]
    records = simulate(network, inputs, faults={"layer": fault})
    return armdebug.check(network, list(filter(dumped, records))).culprit


def identity(rows, channels, bias):
    """A dense layer that adds `bias` steps to its input."""
    constants = (np.eye(channels, dtype="i1"), ONE), (np.full(channels, bias, "i4"), ONE)
    x = np.arange(3, 3 + rows * channels, dtype="i1").reshape(rows, channels)
    return single("FullyConnected", x.shape, "int8", ONE, *constants), x


@pytest.fixture
def own_hypotheses():
    """What a test registers is forgotten after it."""
    kept = list(hypotheses.COMMON)
    yield
    hypotheses.COMMON[:] = kept


@either(64, 63)
def test_a_cause_predicts_seven_bits(value, is_named):
    assert bool(fault_of(*identity(1, 1, value), NO_BIAS).cause) == is_named


@either(9, 8)
def test_a_rare_cause_predicts_nine_bits(value, is_named):
    network, _ = joining("Division", (value,), (value,), dtype="int32")
    inputs = [-4 * np.arange(value, dtype="i4") - 9, np.full(value, 4, "i4")]
    assert bool(fault_of(network, inputs, lambda _, x: x[0] // x[1]).cause) == is_named


@either(11, 10)
def test_a_confined_cause_predicts_21_bits(value, is_named):
    found = fault_of(*identity(value, 4, bias=2), only_in(np.s_[:, 1], NO_BIAS))
    assert bool(found.cause) == is_named


@either(6, 5)
def test_the_largest_error_is_no_evidence_for_a_fitted_number(value, is_named):
    network, x = identity(value, 1, bias=0)
    assert bool(fault_of(network, x, tampered(lambda y: y + 2)).cause) == is_named


@either(3, 2)
def test_a_rounding_rule_needs_three_values(value, is_named):
    network = Network()
    x = network.input("x", (6,))
    network.output("y", network.add("Quantize", x, dtype="int8", quantization=ONE, name="layer"))
    x = np.float32([1.1, 2.2, 3.3, 4.1, 5.2, 6.3]) + 0.6 * (np.arange(6) < value)
    assert bool(fault_of(network, x.astype("f"), lambda _, x: np.floor(x[0])).cause) == is_named


@either(6, 5)
def test_moved_values_predict_15_bits(value, is_named):
    found = fault_of(single("Neg", (value,)), normal(value), tampered(lambda y: np.roll(y, 2)))
    assert bool(found.cause) == is_named


def test_what_a_gap_asks_for():
    assert holds_in_gap(32, 0.01)
    assert not holds_in_gap(31.9, 0.01)
    assert not holds_in_gap(32, 0.0101)


@either(8, 9)
def test_the_longest_gap(value, is_named):
    network = Network()
    x = network.input("x", (4, 6))
    for _ in range(value - 1):
        x = network.add("Neg", x)
    network.output("y", network.add("FullyConnected", x, normal(5, 6), normal(5), name="layer"))
    found = fault_of(network, normal(4, 6), NO_BIAS, lambda r: r.name in ("x", "layer"))
    assert bool(found.cause) == is_named


@either(3, 4)
@pytest.mark.usefixtures("own_hypotheses")
def test_three_causes_may_give_the_same_values(value, is_named):
    @armdebug.register_hypothesis
    def alike(suspect):
        return (suspect.if_result(f"cause {{{n}}}", np.cbrt) for n in range(value))

    said = fault_of(*convolution(), tampered(np.cbrt)).cause
    expected = "Cause {0}; or, to the same effect, cause {1}; or, to the same effect, cause {2}."
    assert said == (expected if is_named else None)


@either(4, 3)
def test_four_zeros_are_unwritten_memory(value, is_named):
    found = fault_of(single("Exp", (value,)), normal(value), tampered(np.zeros_like))
    assert bool(found.cause) == is_named


@either(8, 9)
def test_memory_is_left_by_one_of_the_last_eight_tensors(value, is_named):
    network = Network()
    x = network.input("x", (6, 8))
    for _ in range(value - 1):
        x = network.add("Cos", x)
    network.output("y", network.add("Exp", x, name="layer"))
    assert bool(fault_of(network, normal(6, 8), lambda *_: normal(6, 8)).cause) == is_named


@either(128, 129)
def test_the_search_for_one_weight_is_bounded(value, is_named):
    network = single("FullyConnected", (8, value), "float32", None, [normal(1, value)])
    fault = with_operand(1, lambda w: w + np.float32(np.arange(value) == 77))
    assert bool(fault_of(network, normal(8, value), fault).cause) == is_named


@either(4, 5)
def test_every_order_of_four_inputs_is_tried(value, is_named):
    layer = joining("Concat", *[(5, 2)] * value, axis=1)
    found = fault_of(*layer, lambda _, x: np.concatenate([x[1], x[2], x[0], *x[3:]], 1))
    assert ("wrong order" in found.cause) == is_named


@either(1.01, 0.99)
def test_stray_values_are_far_larger_than_right_ones(value, is_named):
    fault = assigned((0, [1, 3]), [np.nan, value * 2**24])
    found = fault_of(single("Softmax", (2, 6)), normal(2, 6), fault)
    assert bool(found.cause) == is_named


@either(8, 9)
def test_a_fifth_of_stray_values_are_wild(value, is_named):
    fault = assigned(np.s_[0, : 2 + value], [np.nan, 1e30, *normal(value)])
    assert bool(fault_of(single("Softmax", (2, 16)), normal(2, 16), fault).cause) == is_named


@either(32, 31)
def test_a_function_of_the_input_needs_32_inputs(value, is_named):
    x = np.linspace(0.1, 1.5, value, dtype="f")
    found = fault_of(single("Sin", x.shape), x, lambda _, x: x[0] - x[0] ** 3 / 5)
    assert bool(found.cause) == is_named


@either(13, 12)
def test_a_smooth_function_jumps_by_under_half_its_spread(value, is_named):
    wave = np.sin(2 * np.pi * np.arange(1000) / (value + 0.07))
    assert is_rough(wave) != is_named


@either(633, 632)
def test_a_range_of_inputs_is_no_accident(value, is_named):
    x = np.linspace(1, 2, value, dtype="f")
    found = fault_of(single("Sin", x.shape), x, assigned(np.s_[-2:], 7))
    assert bool(found.cause) == is_named


@pytest.mark.parametrize(
    ("size", "count", "is_named"),
    [(7, 4, True), (6, 4, False), (7, 3, False), (64, 2, True), (63, 2, False)],
)
def test_a_range_that_gives_nan_needs_less(size, count, is_named):
    x = np.linspace(1, 2, size, dtype="f")
    found = fault_of(single("Sin", x.shape), x, assigned(np.s_[-count:], np.nan))
    assert bool(found.cause) == is_named


def test_a_range_holds_no_right_element():
    x = np.arange(40.0)
    assert input_range(x > 30, x, "x", 0.1).low == 31
    assert input_range((x > 30) & (x != 35), x, "x", 0.1) is None


def described(wrong):
    return where_sentence(locate(wrong, wrong * 1.0, wrong * 2.0, None, DataLayout.NHWC))


@either(6, 5)
def test_a_pattern_is_no_accident(value, is_named):
    wrong = np.zeros((value, 4), bool)
    wrong[:, 2] = True
    assert ("channel 2" in described(wrong)) == is_named


@either(4, 5)
def test_four_positions_are_listed(value, is_named):
    wrong = np.zeros((50, 40), bool)
    wrong[:, [0, 39, 7, 18, 29][:value]] = True
    assert ("channels 0, 7" in described(wrong)) == is_named


@either(6, 5)
def test_a_band_that_is_three_quarters_full_counts_every_element(value, is_named):
    wrong = np.zeros((50, 12), bool)
    wrong[:, [2, 9, 3, 5, 6, 8][:value]] = True
    assert ("channels 2 to 9" in described(wrong)) == is_named
    assert bounding_box(wrong, DataLayout.NHWC)[0].positions == range(2, 10)


def test_random_corruptions_get_no_cause():
    faults = list(filter(None, map(corrupted, range(120))))
    assert len(faults) > 100
    assert [fault.cause for fault in faults if fault.cause] == []


def test_every_mistake_has_a_phrase():
    assert set(PHRASES) == {x for family in causes.Mistake.__subclasses__() for x in family}
    fields = {part[1] for text in PHRASES.values() for part in Formatter().parse(text) if part[1]}
    assert {field.split("[")[0] for field in fields} <= vars(causes.Cause("")).keys()


@pytest.mark.parametrize(
    "fault",
    [
        only_in(np.s_[..., 8:], NO_BIAS),
        tampered(lambda y: np.roll(y, 1, 1)),
        tampered(lambda y: np.maximum(y, 0)),
        assigned((0, 0, 0, [1, 2]), [np.nan, 1e30]),
    ],
)
def test_findings_are_values(fault):
    found = fault_of(*convolution(), fault)
    findings = found.diagnosis, found.pattern
    assert all(findings)
    assert {pickle.loads(pickle.dumps(findings))} == {findings}


@pytest.mark.usefixtures("own_hypotheses")
def test_a_cause_that_one_layer_has_is_tried_first_in_the_next():
    network, tried = Network(), []
    x = network.input("x", (4, 6))
    for name in ("first", "second"):
        x = network.add("FullyConnected", x, normal(6, 6), normal(6), name=name)
    network.output("y", x)

    @armdebug.register_hypothesis
    def counted(suspect):
        name = suspect.operation.layer.name
        yield suspect.if_result("never so", lambda y: tried.append(name) or y)

    records = simulate(network, [normal(4, 6)], faults={"first": NO_BIAS, "second": NO_BIAS})
    first, second = armdebug.check(network, records).faults
    assert first.diagnosis.kind == second.diagnosis.kind
    assert set(tried) == {"first"}


@pytest.mark.usefixtures("own_hypotheses")
def test_the_example_adds_a_hypothesis(capsys):
    runpy.run_path(ROOT / "examples" / "own_hypothesis.py", run_name="__main__")
    assert capsys.readouterr().out == "It takes weights below 0.25 as 0.\n"
