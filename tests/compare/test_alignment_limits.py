"""Each threshold of alignment, just inside it and just outside."""

from pathlib import Path

import numpy as np
import pytest

import armdebug
from armdebug.compare.align import by_value, likeness, types
from armdebug.compare.align.alignment import fits
from armdebug.compare.align.run import OtherModelError, OtherTypeError
from armdebug.compare.walk.planning import FLOAT16_SIGNS
from armdebug.dumps.filenames import can_name_a_file
from tests.compare.device import record
from tests.support.tflite import RELU, ModelBuilder


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def negations(count, shape=(64,)):
    """A chain of layers named 0, 1 and so on."""
    network = armdebug.Network()
    slot = network.input("x", shape)
    for number in range(count):
        slot = network.add("Neg", slot, name=str(number))
    network.output("y", slot)
    return network


def negated(count, x):
    return {"x": x} | {str(number): x * (-1) ** (number + 1) for number in range(count)}


@pytest.mark.parametrize(
    ("shape", "is_fit"),
    [
        ((32, 32, 16), True),
        ((1024, 16), True),
        ((16384,), True),
        ((1, 16, 32, 32), False),
        ((1, 64, 16, 16), False),
        ((1, 32, 32, 8), False),
    ],
)
def test_a_shape_may_only_join_or_part_axes(shape, is_fit):
    network, x = negations(3, (1, 32, 32, 16)), normal(1, 32, 32, 16)
    assert fits(shape, network.inputs["x"]) == is_fit
    tensors = negated(3, x)
    tensors["1"] = np.resize(x, shape)
    report = armdebug.check(network, tensors)
    assert (report.culprit and report.culprit.name) == (None if is_fit else "1")


def test_a_third_of_a_dump_may_fit_nothing():
    tensors = negated(3, normal(64)) | {"a": normal(2), "b": normal(2)}
    assert armdebug.check(negations(3), tensors).passed
    with pytest.raises(OtherModelError, match="3 of its 7"):
        armdebug.check(negations(3), tensors | {"c": normal(2)})


@pytest.mark.parametrize(("decibels", "is_taken"), [(0.5, True), (-0.5, False)])
def test_an_unnamed_record_must_be_close_to_stand_for_an_optional_layer(as_log, decibels, is_taken):
    network, x = armdebug.Network(), normal(8, 8)
    flat = network.add("Reshape", network.input("x", x.shape), shape=(64,), name="Reshape:0")
    network.output("y", network.add("Neg", flat, name="Neg:1"))
    near = x.ravel() * np.float32(1 + 10 ** (-(likeness.CLOSE + decibels) / 20))
    records = [record("", values, guid=n) for n, values in enumerate([x, near, -x.ravel()])]
    row = armdebug.check(network, as_log(records)).layers[1]
    assert row.status == ("different" if is_taken else "missing")


def test_only_so_many_records_are_searched():
    x, other = normal(8), record("", normal(8, seed=1))
    for before, is_found in ((likeness.WINDOW - 1, True), (likeness.WINDOW, False)):
        found, _ = likeness.nearest([*[other] * before, record("", x)], None, x)
        assert (found is not other) == is_found


class TestUnnamedInputs:
    def check(self, as_log, dumped, read, given=None):
        """The device printed its inputs in the order `dumped`, and joined them as `read`."""
        network, arrays = armdebug.Network(), [normal(9, seed=n) for n in range(len(dumped))]
        slots = [network.input(f"x{n}", (9,)) for n in range(len(arrays))]
        network.output("y", network.add("Concat", *slots, name="join"))
        records = [record("", arrays[n], guid=n) for n in dumped]
        records.append(record("join", np.concatenate([arrays[n] for n in read]), guid=9))
        return armdebug.check(network, as_log(records), arrays if given else None).verdict

    def test_so_many_may_come_in_any_order(self, as_log):
        for extra, verdict in ((0, "identical"), (1, "different")):
            order = range(by_value.MOST_PERMUTED + extra)
            assert self.check(as_log, order[::-1], order) == verdict

    @pytest.mark.parametrize(
        ("dumped", "read", "verdict"),
        [
            ((1, 0), (0, 1), "identical"),
            ((1, 0), (1, 0), "inputs-differ"),
            ((0, 1), (1, 0), "different"),
        ],
    )
    def test_the_inputs_given_show_a_swap(self, as_log, dumped, read, verdict):
        assert self.check(as_log, dumped, read, given=True) == verdict


@pytest.mark.parametrize(("decibels", "name"), [(0.5, "Add:0:0"), (-0.5, "Neg:0:1")])
def test_an_activation_was_skipped_only_if_that_clearly_fits(as_log, tmp_path, decibels, name):
    """The sum's one negative value is -0.1, and the next layer is also off in another place."""
    m, x = ModelBuilder(), np.float32([-0.05, 1, 2, 3])
    y = m.input((4,), name="x")
    y = m.operator("ADD", [y, y], [m.tensor((4,))], "AddOptions", fusedActivationFunction=RELU)
    m.operator("NEG", [y], [m.tensor((4,))])
    noise = 0.1 / np.sqrt(10 ** ((by_value.CLEARLY + decibels) / 10) - 1)
    tensors = {"x": x, "Add:0:0": 2 * x, "Neg:0:1": np.float32(-2 * x + [0, 0, 0, noise])}
    log = as_log([record(*item, guid=n) for n, item in enumerate(tensors.items())])
    assert armdebug.check(m.save(tmp_path / "m.tflite"), log).culprit.name == name


@pytest.mark.parametrize("extra", [0, 1])
def test_a_few_whole_sums_do_not_show_a_quantized_run(extra):
    network, size = armdebug.Network(), types.FEW_SUMS + extra
    y = network.input("x", (1, size))
    for name in "ab":
        y = network.add("FullyConnected", y, normal(size, size), name=name)
    network.output("y", y)
    whole = np.arange(size, dtype=np.float32)[None]
    tensors = {"x": normal(1, size), "a": whole, "b": whole}
    if extra:
        with pytest.raises(OtherTypeError):
            armdebug.check(network, tensors)
    else:
        assert armdebug.check(network, tensors).verdict == "different"


def notes_of(network, tensors):
    return " ".join(armdebug.check(network, tensors).warnings)


@pytest.mark.parametrize("halves", [types.SAMPLED, types.SAMPLED - 1])
def test_the_first_layers_tell_a_float16_run(halves):
    tensors = negated(types.SAMPLED + 1, normal(64))
    tensors |= {str(n): np.float32(np.float16(tensors[str(n)])) for n in range(halves)}
    notes = notes_of(negations(types.SAMPLED + 1), tensors)
    assert ("tolerances are wider" in notes) == (halves == types.SAMPLED)


@pytest.mark.parametrize("count", [FLOAT16_SIGNS, FLOAT16_SIGNS - 1])
def test_a_few_values_tell_a_float16_layer(count):
    tensors = negated(2, np.float32(1.0001 + np.arange(1, 2 * count, 2) / 1024))
    tensors["1"] = np.float32(np.float16(tensors["1"]))
    assert armdebug.check(negations(2, (count,)), tensors).passed == (count == FLOAT16_SIGNS)


@pytest.mark.parametrize("bit", [types.LAST_BITS - 1, types.LAST_BITS])
def test_round_sums_of_other_inputs_tell_float16_by_their_last_bits(bit):
    network = armdebug.Network()
    x = network.input("x", (1, 2))
    network.output("y", network.add("FullyConnected", x, np.eye(2, dtype="f"), name="sum"))
    sums = np.float32([[1, 2]]) * np.float32(1 + 2**bit / 1024)
    notes = notes_of(network, {"x": sums + np.float32(1e-4), "sum": sums})
    assert ("tolerances are wider" in notes) == (bit < types.LAST_BITS)


@pytest.mark.parametrize("length", [108, 109])
def test_a_long_name_has_no_file_once_it_is_a_copys(length, tmp_path):
    name = "n" * length
    try:
        Path(tmp_path, f"[ {name} (0) -> DebugLayerAfter{name}_0 (0) ].numpy").touch()
    except OSError:
        assert not can_name_a_file(name, is_accelerated=True)
    else:
        assert can_name_a_file(name, is_accelerated=True)
    assert can_name_a_file(name, is_accelerated=False)
