"""Weights stay in their file, and constants are made only when they are needed."""

import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import armdebug
from armdebug.formats.onnx.wire import parse_in_place
from armdebug.formats.storage import MAPPED_BYTES
from tests.onnx_import.decoders import gpt2, records_of, seeded_weights
from tests.onnx_import.models import normal, parsed, saved


def with_peak(job):
    """What `job` returns, and the most that it had allocated."""
    tracemalloc.start()
    try:
        return job(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_reading_a_model_computes_no_large_constant(tmp_path):
    graph = """(float[1] x) => (float[N] y) {
        a = ConstantOfShape <value = float[1] {1}> (size)  b = Neg (a)  y = Add (x, b)
    }"""
    armdebug.load_network(saved(tmp_path / "small.onnx", graph, size=[2]))  # it imports modules
    path = saved(tmp_path / "m.onnx", graph, size=[2**29])
    network, peak = with_peak(lambda: armdebug.load_network(path))
    assert network.layers[1].outputs[0].info.nbytes == 2**31
    assert peak < 2**20


@pytest.mark.parametrize("is_external", [False, True])
def test_check_holds_the_weights_of_one_layer_at_a_time(is_external, tmp_path):
    count, path, matrix = 32, tmp_path / "m.onnx", normal(512, 512, scale=512**-0.5)
    nodes = " ".join(f"x{n + 1} = Gemm (x{n}, w{n})" for n in range(count))
    weights = {f"w{n}": matrix for n in range(count)}
    model = parsed(f"(float[2, 512] x0) => (float[2, 512] x{count}) {{ {nodes} }}", **weights)
    onnx.save(model, path, save_as_external_data=is_external, location="weights.bin")
    assert count * matrix.nbytes >= MAPPED_BYTES
    records = records_of(path, [[normal(2, 512)]])
    armdebug.check(path, records[:2], layers=["Gemm:0"])  # it compiles the loops
    report, peak = with_peak(lambda: armdebug.check(path, records))
    assert report.verdict in ("identical", "rounding")
    assert peak < 10 * matrix.nbytes


def test_parsing_in_place_loses_nothing():
    model = gpt2(seeded_weights(layers=1), 4, is_fused=False)
    model.graph.initializer.append(onnx.helper.make_tensor("listed", 1, [2], [1.5, 2.5]))
    parsed_model, stored = parse_in_place(model.SerializeToString())
    for tensor, original in zip(
        parsed_model.graph.initializer, model.graph.initializer, strict=True
    ):
        if tensor.name in stored:
            expected = np.ravel(numpy_helper.to_array(original)).view(np.uint8)
            np.testing.assert_array_equal(stored[tensor.name], expected)
            tensor.raw_data = stored[tensor.name].tobytes()
    assert parsed_model == model
