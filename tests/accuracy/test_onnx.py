"""`accuracy` on what ONNX Runtime's quantizer writes, with ONNX Runtime as the oracle."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime import quantization

import armdebug
from armdebug.accuracy import results
from armdebug.graph.counterparts import find_counterparts
from armdebug.reports.accuracy.quantizers import nodes_to_exclude
from tests.accuracy.models import sqnr
from tests.onnx_import.models import normal, onnxruntime_outputs, saved

DATA = normal(16, 1, 3, 8, 8)
_NORMALIZED = "n = BatchNormalization <epsilon = 0.0> (p, gamma, beta, mean, variance)"


def network(path, *, folded=True, outlier=1):
    """Two convolutions side by side, and a third after their sum. `folded` changes no result."""
    weights = {name: normal(8, 3, 3, 3, seed=n, scale=0.3) for n, name in enumerate(("wl", "wr"))}
    weights |= {"w": normal(8, 8, 1, 1, scale=0.4), "wd": normal(5, 8), "bd": normal(5)}
    weights["wl"][2] *= outlier
    weights["w"][:, 2] /= outlier
    gamma, beta = np.linspace(0.3, 3, 8, dtype=np.float32), normal(8, scale=0.3)
    if folded:
        middle = '["mix"] n = Conv (s, w, beta)'
        weights |= {"w": weights["w"] * gamma[:, None, None, None], "beta": beta}
    else:
        middle = f'["convolution"] p = Conv (s, w) ["normalization"] {_NORMALIZED}'
        weights |= {"gamma": gamma, "beta": beta, "mean": 0 * beta, "variance": 0 * beta + 1}
    sides = ['["left"] l = Conv (x, wl)', '["right"] r = Conv (x, wr)']
    graph = f"""(float[N, 3, 8, 8] x) => (float[N, 5] y) {{
        {" ".join(sides if folded else reversed(sides))}
        ["sum"] s = Add (l, r)
        {middle}
        ["relu"] a = Relu (n)
        ["pool"] m = MaxPool <kernel_shape = [6, 6]> (a)
        ["flat"] f = Flatten (m)
        ["dense"] y = Gemm <transB = 1> (f, wd, bd)
    }}"""
    return saved(path, graph, **weights)


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self._samples = ({"x": x} for x in DATA)

    def get_next(self):
        return next(self._samples, None)


def quantized(source, form="QDQ", **options):
    """Unsigned weights cannot saturate ONNX Runtime's sums on AVX2."""
    path, unsigned = source.with_name("quantized.onnx"), quantization.QuantType.QUInt8
    if form == "dynamic":
        quantization.quantize_dynamic(source, path, weight_type=unsigned)
    else:
        options |= {"activation_type": unsigned, "quant_format": quantization.QuantFormat[form]}
        weights = quantization.QuantType.QInt8 if form == "QDQ" else unsigned
        quantization.quantize_static(source, path, Samples(), weight_type=weights, **options)
    return path


def spoiled(path, constant, change):
    model = onnx.load(path)
    (tensor,) = (each for each in model.graph.initializer if each.name == constant)
    values = numpy_helper.to_array(tensor)
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(change(values), values.dtype), constant))
    onnx.save(model, path)
    return path


def real_sqnr(*models):
    return sqnr(*(onnxruntime_outputs(model, {"x": DATA[:, 0]})[0] for model in models))


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_the_outputs_are_as_onnx_runtime_has_them(tmp_path, form):
    floats = network(tmp_path / "float.onnx")
    other = quantized(floats, form)
    report = armdebug.accuracy(floats, other, DATA[:, 0])
    assert report.inputs == len(DATA)
    assert report.sqnr_db == pytest.approx(real_sqnr(floats, other), abs=0.3)
    layers = {layer.float_name: layer for layer in report.layers}
    assert list(layers) == ["x", "left", "right", "sum", "mix", "pool", "flat", "dense"]
    assert layers["mix"].clipped_share < 0.001  # the ReLU that its range stands for is no clipping
    assert layers["pool"].own_sqnr_db == np.inf


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_pairing_sees_through_renaming_reordering_and_folding(tmp_path, form):
    path = quantized(network(tmp_path / "folded.onnx"), form)
    model = onnx.load(path)
    for number, node in enumerate(model.graph.node):
        node.name = f"{number} {node.name}"
    onnx.save(model, path)
    floats = network(tmp_path / "float.onnx", folded=False)
    report = armdebug.accuracy(floats, path, DATA)
    names = {layer.float_name: layer.name for layer in report.layers}
    assert ("left" in names["left"], "right" in names["right"]) == (True, True)
    assert "mix" in names["convolution"]
    assert min(layer.own_sqnr_db for layer in report.layers) > 25


def test_a_range_that_stands_for_a_relu_pairs_with_its_result(tmp_path):
    floats = network(tmp_path / "float.onnx")
    models = (armdebug.load_network(m, shapes=[(1, 3, 8, 8)]) for m in (floats, quantized(floats)))
    partners = find_counterparts(*models).partners
    assert {p.layer.name for s, p in partners.items() if s.layer.name == "mix"} == {"relu"}


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize(
    ("constant", "change", "layer", "cause"),
    [
        ("l_scale", lambda x: 20 * x, "left", results.RangeTooWide),
        ("s_scale", lambda x: x / 8, "sum", results.RangeTooNarrow),
        ("r_zero_point", lambda x: 0 * x, "right", results.RangeShifted),
        ("wr_scale", lambda x: 3 * x, "right", results.WrongWeights),
    ],
)
def test_a_spoiled_layer_ranks_first(tmp_path, form, constant, change, layer, cause):
    floats = network(tmp_path / "float.onnx")
    path = spoiled(quantized(floats, form), constant, change)
    found = armdebug.accuracy(floats, path, DATA).diagnoses[0]
    assert (found.layer.float_name, type(found.cause)) == (layer, cause)


def test_the_quantizer_gains_what_was_promised(tmp_path):
    floats = network(tmp_path / "float.onnx", outlier=40)
    before = real_sqnr(floats, quantized(floats))
    report = armdebug.accuracy(floats, tmp_path / "quantized.onnx", DATA)
    assert isinstance(report.diagnoses[0].cause, results.OutlierChannel)
    assert report.keep_in_float.gain_db > 10
    after = real_sqnr(floats, quantized(floats, nodes_to_exclude=nodes_to_exclude(report)))
    assert after - before == pytest.approx(report.keep_in_float.gain_db, abs=1.5)
