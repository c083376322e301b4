"""Records that came from an accelerator, as the real Arm NN prints them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import armdebug
from armdebug.dumps.text.copies import copied_slot, copy_name

SPLIT = (
    '{ "layerGuid": 31, "layerName": "[ Split:0:1 (5) -> DebugLayerAfterSplit:0:1_5 (0) ]", '
    '"outputSlot": 0, "shape": [2], "min": 1, "max": 4, "data": [1, 4] }\n'
)
INPUT = (
    '{ "layerGuid": 3, "layerName": "x", "outputSlot": 0, "shape": [1], "min": 7, "max": 7, '
    '"data": [7] }\n'
)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "device.log").write_text(INPUT + SPLIT)
    return tmp_path / "device.log"


def places(path):
    return [(record.name, record.slot, record.accelerated) for record in armdebug.load(path)]


def test_a_record_has_its_layers_own_name_and_slot(log):
    assert places(log) == [("x", 0, False), ("Split:0:1", 5, True)]
    assert armdebug.load(log)["Split:0:1", 5].data.tolist() == [1, 4]


@pytest.mark.parametrize("target", ["copy.log", "copy.npz", "folder"])
def test_a_copy_still_tells_what_ran_on_the_accelerator(log, cli, target):
    assert cli("convert", log, log.with_name(target)).status == 0
    assert places(log.with_name(target)) == places(log)


def test_a_record_that_is_cut_in_its_name_is_still_the_layers(log):
    log.write_text(INPUT + SPLIT[: SPLIT.index("LayerAfter")])
    (problem,) = armdebug.load(log).problems
    assert (problem.name, problem.slot) == ("Split:0:1", 5)


@given(st.text("[]()-> _:a0\n", max_size=12), st.integers(0, 99))
def test_any_name_comes_back_and_no_other_is_changed(name, slot):
    assert copied_slot(copy_name(name, slot)) == (name, slot)
    assert copied_slot(name) is None
    assert copied_slot(copy_name(name, slot).replace("(0) ]", "(1) ]")) is None


def test_an_empty_tensor_has_no_brackets(log):
    log.write_text(INPUT.replace("[1]", "[2, 0]").replace("[7]", ""))
    dump = armdebug.load(log)
    assert not dump.problems
    np.testing.assert_array_equal(dump["x"].data, np.empty((2, 0)))
    log.write_text(INPUT.replace("[7]", ""))
    assert armdebug.load(log).problems
