"""Running one operator through the builder, and one node on ONNX Runtime."""

import numpy as np
import onnx
from onnx import helper

import armdebug
from tests.cl.agreement import assert_close
from tests.onnx_import.models import onnxruntime_outputs
from workloads import TensorInfo

LAYOUTS = ("NHWC", "NCHW")


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def run(backend, operator, *arrays, **fields):
    """The operator's output, or a list if it has several."""
    network = armdebug.Network()
    inputs = [network.input(f"x{n}", x.shape, x.dtype) for n, x in enumerate(arrays)]
    for slot in network.add_layer(operator, *inputs, **fields).outputs:
        network.output(f"y{slot.index}", slot)
    outputs = list(armdebug.Runtime(network, backend).run(arrays).values())
    return outputs if outputs[1:] else outputs[0]


def run_image(backend, layout, operator, image, *others, **fields):
    """`image` and the result are NCHW, whatever `layout` the operator is run in."""
    if layout == "NCHW":
        return run(backend, operator, image, *others, layout=layout, **fields)
    return np.moveaxis(run(backend, operator, np.moveaxis(image, 1, -1), *others, **fields), -1, 1)


def node_model(kind, inputs, outputs=1, opset=20, constant=(), **attributes):
    """A model of one node, and what to feed it. `None` is an input left out."""
    names = ["" if x is None else f"x{n}" for n, x in enumerate(inputs)]
    given = {name: x for name, x in zip(names, inputs, strict=True) if name}
    constants = [
        onnx.numpy_helper.from_array(given.pop(names[n]), names[n]) for n in constant if names[n]
    ]
    results = [f"y{n}" for n in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(kind, names, results, **attributes)],
        kind,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in given.items()
        ],
        list(map(helper.make_empty_tensor_value_info, results)),
        constants,
    )
    return helper.make_model(
        graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)]
    ), given


def onnxruntime(kind, *inputs, **options):
    """ONNX Runtime's first output."""
    model, feeds = node_model(kind, inputs, **options)
    return onnxruntime_outputs(model.SerializeToString(), feeds)[0]


def assert_imports_like_onnxruntime(backend, folder, kind, *inputs, **options):
    model, feeds = node_model(kind, inputs, **options)
    onnx.save(model, path := folder / "node.onnx")
    runtime = armdebug.Runtime(armdebug.load_network(path), backend)
    runtime.run(feeds)  # which must leave nothing behind
    actual = runtime.run(feeds)
    for pair in zip(actual.values(), onnxruntime_outputs(path, feeds), strict=True):
        assert_rounding(*pair)


def assert_rounding(actual, expected):
    assert actual.shape == np.shape(expected)
    assert_close(actual, np.asarray(expected, actual.dtype), TensorInfo(actual.shape, actual.dtype))
