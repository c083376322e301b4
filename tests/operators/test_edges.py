"""What random samples seldom meet: limits, empty tensors, NaN and bad indices. Results by hand."""

import numpy as np
import pytest

import armdebug
from workloads import OPERATORS, InvalidArgumentError, Quantization, RefConcatWorkload, Tensor

NAN, INF = np.nan, np.inf
BIG, LOWEST = 2**53 + 1, -(2**63)


def f32(*values):
    return np.array(values, np.float32)


def s64(*values):
    return np.array(values, np.int64)


def empty(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


def runtime(backend, operator, inputs, **options):
    network = armdebug.Network()
    slots = [network.input(f"x{n}", x.shape, x.dtype) for n, x in enumerate(inputs)]
    network.output("y", network.add_layer(operator, *slots, **options).outputs[-1])
    return armdebug.Runtime(network, [backend])


EDGES = [
    ("Addition", [s64(BIG), s64(2)], {}, s64(BIG + 2)),
    ("Division", [s64(BIG * 3, -7, 7, LOWEST), s64(3, 2, 0, -1)], {}, s64(BIG, -3, 0, LOWEST)),
    ("FloorDiv", [s64(-7, 7, 7, LOWEST), s64(2, -2, 0, -1)], {}, s64(-4, -4, 0, LOWEST)),
    ("FloorDiv", [f32(1, -1, 1), f32(0.1, 3, 0)], {}, f32(9, -1, INF)),
    ("FloorMod", [s64(-7, 7, 7, LOWEST), s64(2, -2, 0, -1)], {}, s64(1, -1, 0, 0)),
    ("Power", [s64(3, 2, -1, 1, 0), s64(39, -1, -3, -2, 0)], {}, s64(3**39, 0, -1, 1, 1)),
    ("Power", [f32(-2, -2, 0), s64(3, -2, 0)], {}, f32(-8, 0.25, 1)),
    ("Square", [s64(2**31 - 1)], {}, s64((2**31 - 1) ** 2)),
    ("SquaredDifference", [s64(BIG), s64(BIG - 2**30 - 1)], {}, s64((2**30 + 1) ** 2)),
    ("Prelu", [s64(-BIG, BIG), s64(3)], {}, s64(-3 * BIG, BIG)),
    ("LeftShift", [s64(1, 1, 1), s64(62, 64, -1)], {}, s64(2**62, 0, 0)),
    ("RightShift", [s64(-8, -8, 8), s64(1, 64, 99)], {}, s64(-4, -1, 0)),
    ("Less", [s64(BIG - 1), s64(BIG)], {}, np.array([True])),
    ("Round", [f32(0.5, 1.5, -2.5)], {}, f32(0, 2, -2)),
    ("Sign", [f32(NAN, -3, 0)], {}, f32(NAN, -1, 0)),
    ("Maximum", [f32(NAN, 1), f32(1, NAN)], {}, f32(NAN, 1)),
    ("Activation", [f32(NAN, -1)], {"function": "ReLu"}, f32(0, 0)),
    ("Activation", [f32(100)], {"function": "SoftReLu"}, f32(100)),
    ("Cast", [f32(NAN, INF, -INF, -1.9)], {"dtype": "int64"}, s64(0, 2**63 - 1, LOWEST, -1)),
    ("Cast", [f32(300, -1, 2.9)], {"dtype": "uint8"}, np.uint8([255, 0, 2])),
    ("Cast", [s64(BIG + 256)], {"dtype": "int8"}, np.int8([1])),
    ("Cast", [f32(NAN, 0, 0.1)], {"dtype": "bool"}, np.array([True, False, True])),
    (
        "Quantize",
        [f32(NAN, INF, -INF)],
        {"dtype": "int8", "quantization": Quantization(1, 3)},
        np.int8([3, 127, -128]),
    ),
    ("Pad", [s64(1)], {"padding": [(1, 0)], "value": BIG}, s64(BIG, 1)),
    ("Pad", [empty(0)], {"padding": [(1, 1)], "value": 2}, f32(2, 2)),
    ("Pad", [f32(1, 2)], {"padding": [(3, 0)], "mode": "Reflect"}, f32(2, 1, 2, 1, 2)),
    ("Range", [], {"start": BIG, "stop": BIG + 2, "dtype": "int64"}, s64(BIG, BIG + 1)),
    ("Mean", [s64(BIG, BIG + 2)], {}, np.int64(BIG + 1)),
    ("Mean", [s64(-1, -2)], {}, np.int64(-1)),
    ("Mean", [empty(0)], {}, np.float32(NAN)),
    ("Mean", [s64()], {}, np.int64(0)),
    ("ReduceSum", [empty(2, 0)], {"axes": [1]}, f32(0, 0)),
    ("ReduceSum", [f32(1, 2)], {"axes": []}, f32(1, 2)),
    ("ReduceL1", [s64(-BIG, 2)], {}, np.int64(BIG + 2)),
    ("ReduceProd", [empty(0, 1)], {"axes": [0]}, f32(1)),
    ("ReduceMax", [empty(0)], {}, np.float32(-INF)),
    ("ReduceMax", [f32(NAN, 1, NAN)], {}, np.float32(1)),
    ("ReduceMin", [empty(0, dtype=np.int8)], {}, np.int8(127)),
    ("ReduceMax", [empty(0, dtype=bool)], {}, np.bool(False)),
    ("ReduceLogSumExp", [f32([-INF, -INF], [1000, -INF])], {"axes": [1]}, f32(-INF, 1000)),
    ("ArgMinMax", [f32([NAN, 5], [1, NAN], [-INF, -INF])], {}, np.int32([0, 0, 0])),
    ("ArgMinMax", [s64(BIG - 1, BIG, LOWEST)], {}, np.int32(1)),
    ("TopK", [f32(NAN, -INF, 0, -0.0, 0, 2)], {"k": 6}, np.int32([5, 2, 3, 4, 1, 0])),
    ("TopK", [s64(LOWEST, BIG - 1, BIG)], {"k": 3}, np.int32([2, 1, 0])),
    ("CumSum", [s64(BIG, 1)], {}, s64(BIG, BIG + 1)),
    ("Addition", [empty(0, 3), empty(3)], {}, empty(0, 3)),
    ("Concat", [empty(0), f32(1)], {}, f32(1)),
    ("Softmax", [empty(0, 3)], {}, empty(0, 3)),
    ("LayerNormalization", [empty(0, 3)], {}, empty(0, 3)),
    ("Normalization", [empty(0, 1, 1, 3)], {"size": 3}, empty(0, 1, 1, 3)),
    ("Transpose", [empty(0, 3)], {"axes": [1, 0]}, empty(3, 0)),
    ("Resize", [empty(0, 2, 2, 1)], {"sizes": [3, 3], "method": "Bilinear"}, empty(0, 3, 3, 1)),
    ("Gather", [f32(1, 2), s64()], {}, empty(0)),
    ("Gather", [f32(1, 2, 3), s64(-3, -1)], {}, f32(1, 3)),
    ("ScatterNd", [s64().reshape(0, 1), f32(), f32(1, 2)], {}, f32(1, 2)),
    ("ScatterNd", [s64([1], [1]), f32(3, 4), f32(1, 2)], {}, f32(1, 4)),
    ("Tile", [np.ones((2,) * 5, bool)], {"multiples": [2] * 5}, np.ones((4,) * 5, bool)),
    ("Tile", [np.float32(2)], {}, np.float32(2)),
    ("StridedSlice", [np.float32(2)], {"shape": [1]}, f32(2)),
]


@pytest.mark.parametrize(
    ("operator", "inputs", "options", "expected"), EDGES, ids=[e[0] for e in EDGES]
)
def test_edge(operator, inputs, options, expected, backend):
    inputs = list(map(np.asarray, inputs))
    result = runtime(backend, operator, inputs, **options).run(inputs)["y"]
    np.testing.assert_array_equal(result, expected, strict=True)


INDEXED = {
    "Gather": lambda index: [f32(1, 2, 3), s64(0, index)],
    "GatherNd": lambda index: [empty(2, 3), s64([1, index])],
    "GatherElements": lambda index: [f32(1, 2, 3), s64(index)],
    "ScatterNd": lambda index: [s64([index]), f32(5), f32(1, 2, 3)],
    "ScatterElements": lambda index: [s64(index), f32(5), f32(1, 2, 3)],
}


@pytest.mark.parametrize("operator", INDEXED)
def test_an_index_out_of_range_is_refused(operator, backend):
    inputs = INDEXED[operator]
    loaded = runtime(backend, operator, inputs(0), name="picker")
    for index in (3, -4, 2**32):  # the last is 0 once cut to 32 bits
        shown = index if index < 2**31 else r"\d+"
        with pytest.raises(InvalidArgumentError, match=f"'picker': index {shown} is out of range"):
            loaded.run(inputs(index))
    loaded.run(inputs(2))


def test_constant_indices_and_empty_axes_are_checked_too(backend):
    for shape in [(3,), (0,)]:
        network = armdebug.Network()
        network.output("y", network.add("Gather", network.input("x", shape), s64(3)))
        with pytest.raises(InvalidArgumentError, match="index 3 is out of range"):
            armdebug.Runtime(network, [backend]).run([empty(*shape)])


@pytest.mark.parametrize(
    ("operator", "inputs", "options", "reason"),
    [
        ("Exp", [s64(1)], {}, "input must be float or quantized, got int64"),
        ("Select", [f32(1), f32(1), f32(1)], {}, "condition must be boolean"),
        ("Power", [s64(1), f32(1)], {}, "exponent must be integer"),
        ("Transpose", [empty(2, 3)], {"axes": [0, 0]}, "not an order of 2 axes"),
        ("Slice", [empty(3)], {"begin": [2], "size": [2]}, "not within"),
        ("DepthToSpace", [empty(1, 1, 1, 6)], {"block": 2}, "not made of blocks"),
        ("Pad", [np.int8([1])], {"padding": [(1, 1)], "value": 300}, "does not fit in int8"),
        ("Resize", [s64([[[1]]])], {"sizes": [2, 2], "method": "Cubic"}, "float or quantized"),
        ("GatherNd", [empty(3), s64([0, 0])], {}, "more axes"),
        ("TopK", [empty(3)], {"k": 4}, "k must be 0 to 3"),
        ("Range", [], {"stop": 1, "step": 0}, "never reach"),
    ],
)
def test_bad_arguments_are_refused_with_a_reason(operator, inputs, options, reason):
    with pytest.raises(InvalidArgumentError, match=f"{operator}: .*{reason}"):
        runtime("CpuRef", operator, inputs, **options)


@pytest.mark.parametrize(
    "operator", ["Log", "Tan", "Acosh", "Power", "FloorMod", "Atan2", "Mish", "Gelu"]
)
def test_long_rows_give_the_same_special_values(operator, opencl):
    """On a CPU, GpuAcc takes these eight at a time, from another part of the driver's library."""
    values = f32(NAN, INF, -INF, 0, -0.0, 1, -1, 0.5, -2.5, 3, 30)
    a, b = (np.tile(x.ravel(), 55) for x in np.meshgrid(values, values[3:10]))
    inputs = [a, b] if operator in ("Power", "FloorMod", "Atan2") else [a]
    name, options = (
        (operator, {}) if operator in OPERATORS else ("Activation", {"function": operator})
    )
    ours, expected = (
        runtime(b, name, inputs, **options).run(inputs)["y"] for b in ("GpuAcc", "CpuRef")
    )
    np.testing.assert_allclose(ours, expected, 1e-5, 1e-6)


def test_tabulated_bytes(backend):
    network, x = armdebug.Network(), np.arange(4099).astype(np.int8)
    source = network.input("x", x.shape, "int8", Quantization(0.5, -3))
    network.output("y", network.add("Neg", source, quantization=Quantization(0.25, 1)))
    y = armdebug.Runtime(network, [backend]).run([x])["y"]
    np.testing.assert_array_equal(y, np.clip(1 - 2 * (x.astype(int) + 3), -128, 127))


@pytest.mark.parametrize(
    ("operator", "function"), [("Floor", np.floor), ("Ceil", np.ceil), ("Round", np.rint)]
)
def test_whole_numbers_keep_every_bit(operator, function, backend):
    edges = f32(0, 1e-30, 0.49999997, 0.5, 1.5, 2.5, 2**23 - 0.5, 2**23 + 1, 2**24 + 2, 3e38, INF)
    x = np.tile([*edges, *-edges], 200)
    assert runtime(backend, operator, [x]).run([x])["y"].tobytes() == function(x).tobytes()


@pytest.mark.parametrize("rows", [1, 20_000])
def test_a_replay_may_join_integers_with_their_bounds(rows):
    x, bounds = np.full((rows, 2), 7, np.int32), np.full((rows, 2), INF)
    inputs, output = [Tensor.of(x), Tensor.of(x)], Tensor.of(np.hstack([x, x]))
    workload = RefConcatWorkload(inputs, [output], OPERATORS["Concat"].descriptor(axis=1))
    assert workload.evaluate(x, bounds)[0].tolist() == [[7, 7, INF, INF]] * rows
