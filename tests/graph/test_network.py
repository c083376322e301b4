import numpy as np
import pytest

from armdebug import Network, Quantization, Runtime
from armdebug.graph.evaluation import known_value
from workloads import InvalidArgumentError


def test_the_builder_infers_shapes_and_types():
    network = Network()
    x = network.input("x", (1, 9, 9, 3), "int8", Quantization(0.5))
    weights = network.constant(np.ones((4, 3, 3, 3), np.int8), Quantization(0.1))
    y = network.add("Convolution2d", x, weights, stride=[2, 2], quantization=Quantization(2, 5))
    halves = network.add_layer("Splitter", y, axis=-1, sizes=(1, 3)).outputs
    assert [str(slot.info) for slot in halves] == [
        "int8 [1, 4, 4, 1] (scale 2, offset 5)",
        "int8 [1, 4, 4, 3] (scale 2, offset 5)",
    ]
    assert str(network.add("Dequantize", y).info) == "float32 [1, 4, 4, 4]"


@pytest.mark.parametrize(
    ("operator", "options", "reason"),
    [
        ("Nonsense", {}, "no operator 'Nonsense'"),
        ("Reshape", {"shape": (5,)}, r"layer 'y': Reshape: cannot reshape \[4\] to \[5\]"),
        ("Reshape", {"size": 4}, "unexpected keyword argument 'size'"),
        ("Activation", {"function": "relu"}, "function must be one of Sigmoid"),
        ("Quantize", {}, "output must be quantized"),
    ],
)
def test_mistakes_are_refused_as_they_are_made(operator, options, reason):
    network = Network()
    with pytest.raises(InvalidArgumentError, match=reason):
        network.add(operator, network.input("x", (4,)), name="y", **options)


def test_a_constant_is_a_copy():
    network, values = Network(), np.float32([1, 2])
    network.output("y", network.add("Addition", network.input("x", (2,)), values))
    values[:] = 0
    assert Runtime(network).run([np.float32([10, 10])])["y"].tolist() == [11, 12]


def test_ends_of_one_name_stay_apart():
    network = Network()
    for slot in (network.input("", (1,)), network.input("", (1,))):
        network.output("y", slot)
    outputs = Runtime(network).run([np.float32([1]), np.float32([2])])
    assert {name: y.tolist() for name, y in outputs.items()} == {"y": [1], "y#1": [2]}


def test_values_are_known_only_where_no_input_reaches():
    network = Network()
    total = one = network.constant(np.int32([1]))
    for _ in range(1500):  # deeper than Python's recursion goes
        total = network.add("Addition", total, one)
    assert known_value(total).tolist() == [1501]
    assert known_value(network.add("Addition", total, network.input("x", (1,), "int32"))) is None
