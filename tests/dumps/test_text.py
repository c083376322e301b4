"""The writer, against the C library and the real Arm NN."""

import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

import armdebug
from armdebug import format_record
from tests.dumps.samples import c_text, nested, random_values
from tests.support import shared
from workloads import DataType, DebugDescriptor, RefDebugWorkload, Tensor

pytestmark = pytest.mark.filterwarnings("ignore:invalid value encountered in cast")


def data_of(values):
    return format_record(values).decode().partition('"data": ')[2].removesuffix(" }\n")


def extremes_of(values):
    return format_record(values).decode().partition('"min": ')[2].partition(', "data"')[0]


def test_a_record_is_arm_nns_line():
    assert format_record(np.float32([[1, 2], [3, 4]]), guid=7, name="x", slot=0) == (
        b'{ "layerGuid": 7, "layerName": "x", "outputSlot": 0, "shape": [2, 2], '
        b'"min": 1, "max": 4, "data": [[1, 2], [3, 4]] }\n'
    )


@pytest.mark.parametrize("dtype", DataType)
def test_random_bit_patterns_print_as_in_c(dtype):
    values = random_values(dtype, (20_000 if dtype == "float32" else 2000,))
    assert data_of(values) == nested(values)


def test_ties_and_the_edges_of_each_decade_print_as_in_c():
    edges = [f"{digits}e{power}" for digits in (1, 9.999995, 1.000005) for power in range(-45, 38)]
    ties = [0.5, 100000.5, 100001.5, 999999.5, 1234565, 1234575, 12345650, 1.015625, 2**-10]
    middle = np.float32([*edges, *ties, 0, np.inf, np.nan, 3.4028235e38]).view(np.int32)
    values = np.maximum(middle[:, None] + np.int32([-2, -1, 0, 1, 2]), 0).view(np.float32)
    assert data_of(values) == nested(values)
    assert data_of(-values) == nested(-values)


def test_usual_activations_print_as_in_c():
    rng = np.random.default_rng(1)
    values = np.float32(rng.normal(size=20_000) * 10.0 ** rng.integers(-5, 7, 20_000))
    assert data_of(values) == nested(values)


@given(array_shapes(max_dims=8, max_side=3), st.sampled_from([DataType.INT8, DataType.FLOAT32]))
def test_brackets_follow_the_shape(shape, dtype):
    values = random_values(dtype, shape)
    assert data_of(values) == nested(values)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("shape", [(2_200_003,), (3, 7, 104_801), (150_001, 3, 1)])
def test_a_tensor_printed_in_pieces_has_no_seams(shape, dtype):
    values = np.random.default_rng(0).integers(-128, 128, shape)
    assert data_of(values.astype(dtype)) == json.dumps(values.tolist())


@pytest.mark.parametrize(
    ("values", "low", "high"),
    [
        ([1, np.nan, -2], "-2", "1"),
        ([np.nan, 1, -2], "nan", "nan"),
        ([-np.nan, 1], "-nan", "-nan"),
        ([-0.0, 0.0], "-0", "-0"),
        ([3, 0.0, -0.0], "0", "3"),
        ([np.inf, np.nan], "inf", "inf"),
    ],
)
def test_min_and_max_are_the_first_under_less_than(values, low, high):
    assert extremes_of(np.float32(values)) == f'{low}, "max": {high}'


def test_integers_go_through_float32():
    assert extremes_of(np.int64([-(2**63), 1234565])) == f'-9.22337e+18, "max": {c_text(1234565)}'


def test_scalars_have_one_axis_and_empty_tensors_no_data():
    assert json.loads(format_record(np.float32(2)))["shape"] == [1]
    empty = json.loads(format_record(np.zeros((3, 0), np.float32)))
    assert (empty["shape"], empty["data"]) == ([3, 0], [])


def test_layout_and_byte_order_do_not_matter_and_the_array_is_left_alone():
    values = np.arange(6, dtype=np.float32)
    assert data_of(values.astype(">f4").reshape(2, 3).T) == "[[0, 3], [1, 4], [2, 5]]"
    assert data_of(values[::-2]) == "[5, 3, 1]"
    assert data_of(values) and values.flags.writeable


@given(st.text())
def test_any_name_gives_one_line_of_json(name):
    text = format_record([1], name=name)
    assert text.count(b"\n") == 1
    assert json.loads(text)["layerName"] == name


@pytest.mark.parametrize("values", [np.array(["a"]), np.array([1j]), np.zeros((1,) * 9)])
def test_what_is_no_tensor_is_refused(values):
    with pytest.raises(armdebug.Error, match="cannot dump"):
        format_record(values)


def test_a_debug_workload_prints_before_execute_returns(capfd):
    tensor = Tensor.of(np.int8([-1, 2]))
    descriptor = DebugDescriptor(guid=1, layer_name="sub", slot=2)
    RefDebugWorkload([tensor], [tensor], descriptor, sink=armdebug.stdout_sink()).execute()
    assert capfd.readouterr().out == (
        '{ "layerGuid": 1, "layerName": "sub", "outputSlot": 2, "shape": [2], '
        '"min": -1, "max": 2, "data": [-1, 2] }\n'
    )


@pytest.mark.parametrize("name", ["resnet_float", "resnet_fp16", "resnet_int8"])
def test_arm_nns_own_logs_are_read_and_written_back_byte_for_byte(name):
    path = shared("armnn-dumps", f"{name}.log.gz")
    written = [format_record(r.data, r.guid, r.name, r.slot) for r in armdebug.load(path)]
    assert b"".join(written) == gzip.decompress(path.read_bytes())
