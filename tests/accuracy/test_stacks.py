"""A layer gives several samples at once what CpuRef gives each alone."""

import numpy as np
import pytest

from armdebug import Network
from armdebug.graph.evaluation import run_layer
from armdebug.graph.real import RealLayer
from tests.onnx_import.models import normal

_IMAGE = 2, 4, 4, 3
#: An operator, its inputs' shapes or constants, and its parameters.
CASES = [
    ("Convolution2d", [_IMAGE, normal(5, 3, 3, 3)], {}),
    ("Convolution2d", [(2, 3, 4, 4), normal(3, 1, 2, 2)], {"groups": 3, "layout": "NCHW"}),
    ("Convolution2d", [_IMAGE, (5, 3, 3, 3)], {}),
    ("Pooling2d", [_IMAGE], {"size": (2, 2)}),
    ("FullyConnected", [_IMAGE, normal(5, 12)], {}),
    ("BatchMatMul", [(2, 3, 4), normal(4, 5)], {}),
    ("BatchMatMul", [(2, 3, 4), normal(2, 4, 5)], {}),
    ("BatchMatMul", [(4, 3), normal(4, 5)], {"adjoint_x": True}),
    ("Addition", [_IMAGE, (1, 4, 4, 3)], {}),
    ("Addition", [_IMAGE, (4, 3)], {}),
    ("Multiplication", [_IMAGE, normal(2, 1, 1, 3)], {}),
    ("Multiplication", [(), normal(3)], {}),
    ("Softmax", [(2, 3)], {"axis": 0}),
    ("Softmax", [(2, 3)], {}),
    ("Mean", [_IMAGE], {"axes": (1, 2)}),
    ("Mean", [_IMAGE], {"axes": (-4,)}),
    ("Mean", [_IMAGE], {}),
    ("Reshape", [_IMAGE], {"shape": (8, 12)}),
    ("Concat", [_IMAGE, _IMAGE], {"axis": 0}),
    ("ArgMinMax", [_IMAGE], {}),
    ("Activation", [()], {"function": "ReLu"}),
]


@pytest.mark.parametrize(("operator", "inputs", "parameters"), CASES, ids=[c[0] for c in CASES])
def test_samples_do_not_mix(operator, inputs, parameters):
    network, rng = Network(), np.random.default_rng(0)
    slots = [network.input(str(n), x) if isinstance(x, tuple) else x for n, x in enumerate(inputs)]
    layer = network.add_layer(operator, *slots, **parameters)
    stacks = {x: rng.standard_normal((3, *x.info.shape), "f") for x in network.inputs.values()}
    (results,) = RealLayer(layer)(stacks)
    for sample, result in enumerate(results):
        arrays = [stacks[x][sample, ...] if x in stacks else x.layer.values() for x in layer.inputs]
        assert np.array_equal(result, run_layer(layer, arrays)[0])
