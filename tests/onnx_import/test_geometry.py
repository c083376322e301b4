"""Seeded random windows, resizes and slices, against ONNX Runtime."""

import random

import numpy as np
import pytest

import armdebug
from tests.onnx_import.models import normal, onnxruntime_outputs, saved

ROUNDS = 40


def some(rng, count, low, high):
    return [rng.randint(low, high) for _ in range(count)]


def window(rng, axes):
    """Attributes and a kernel. ONNX Runtime departs from ONNX for automatic padding if dilated."""
    kernel, strides = some(rng, axes, 2, 3), some(rng, axes, 1, 2)
    explicit = f"pads = {some(rng, 2 * axes, 0, 1)}, dilations = {some(rng, axes, 1, 2)}"
    automatic = f'auto_pad = "{rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}"'
    return f"strides = {strides}, {rng.choice([explicit, automatic])}", kernel


def convolution(rng, space):
    kind = rng.choice(["Conv", "ConvTranspose"]) if len(space) < 3 else "Conv"
    (attributes, kernel), groups = window(rng, len(space)), rng.choice([1, 2, 4])
    weights = normal(4, 4 // groups, *kernel)
    return f"{kind} <{attributes}, group = {groups}> (x, w)", {"w": weights}


def pooling(rng, space):
    attributes, kernel = window(rng, len(space))
    kind, option = rng.choice(
        [
            ("MaxPool", "ceil_mode"),
            ("AveragePool", "ceil_mode"),
            ("AveragePool", "count_include_pad"),
        ]
    )
    return f"{kind} <{attributes}, kernel_shape = {kernel}, {option} = 1> (x)", {}


def resize(rng, space):
    modes = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
    rounding = rng.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
    method = rng.choice(["nearest", *["linear"] * (len(space) > 1), *["cubic"] * (len(space) == 2)])
    attributes = (
        f'mode = "{method}", nearest_mode = "{rounding}",'
        f' coordinate_transformation_mode = "{rng.choice(modes)}"'
    )
    if rng.random() < 0.5:
        sizes = [1, 4, *some(rng, len(space), 1, 16)]
        return f"Resize <{attributes}> (x, , , sizes)", {"sizes": sizes}
    scales = np.float32([1, 1, *(rng.choice([0.5, 0.75, 1.5, 2, 3]) for _ in space)])
    return f"Resize <{attributes}> (x, , scales)", {"scales": scales}


def slicing(rng, space):
    starts, ends = (some(rng, len(space), -12, 12) for _ in range(2))
    steps, axes = [rng.choice([-3, -1, 1, 2]) for _ in space], list(range(-len(space), 0))
    return "Slice (x, a, b, c, d)", {"a": starts, "b": ends, "c": axes, "d": steps}


@pytest.mark.parametrize("draw", [convolution, pooling, resize, slicing])
def test_random_nodes(draw, tmp_path):
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        space = some(rng, rng.randint(1, 3), 5, 9)
        (node, constants), x = draw(rng, space), normal(1, 4, *space)
        graph = f"(float{list(x.shape)} x) => (float[] y) {{ y = {node} }}"
        path = saved(tmp_path / "m.onnx", graph, 22, **constants)
        (expected,) = onnxruntime_outputs(path, {"x": x})
        actual = armdebug.Runtime(armdebug.load_network(path)).run([x])["y"]
        np.testing.assert_allclose(actual, expected, 1e-5, 2e-5, err_msg=graph, strict=True)
