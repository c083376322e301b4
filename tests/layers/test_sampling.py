import numpy as np
import pytest

import armdebug
from tests.cl.agreement import random_shape
from tests.layers.running import (
    LAYOUTS,
    assert_imports_like_onnxruntime,
    assert_rounding,
    normal,
    onnxruntime,
    run,
    run_image,
)

RAMP = np.arange(20, dtype=np.float32).reshape(1, 1, 4, 5)
WILD = np.float32([np.nan, np.inf, -np.inf, 1e30, -1e30, 3e9, 0, 2])
layouts = pytest.mark.parametrize("layout", LAYOUTS)


def images_and_regions(rng):
    """Some regions hang over the edge, and some are thin."""
    images = normal(rng, *random_shape(rng, 2, 3), *rng.integers(5, 9, 2))
    first = rng.uniform(-4, 14, (6, 2))
    corners = np.float32(np.hstack([first, first + rng.uniform(0, 12, (6, 2))]))
    return images, corners, rng.integers(0, len(images), 6)


@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("coordinates", ["half_pixel", "output_half_pixel"])
@pytest.mark.parametrize("mode", ["avg", "max"])
def test_onnx_roi_align(backend, rng, tmp_path, mode, coordinates, ratio):
    options = {"mode": mode, "coordinate_transformation_mode": coordinates, "sampling_ratio": ratio}
    options |= {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    assert_imports_like_onnxruntime(
        backend, tmp_path, "RoiAlign", *images_and_regions(rng), **options
    )


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (7, 5)])
def test_onnx_max_roi_pool(backend, rng, tmp_path, size):
    images, corners, indices = images_and_regions(rng)
    regions = np.float32(np.column_stack([indices, corners.round()]))
    options = {"pooled_shape": size, "spatial_scale": 0.5}
    assert_imports_like_onnxruntime(backend, tmp_path, "MaxRoiPool", images, regions, **options)


@layouts
def test_roi_pooling_leaves_out_the_last_pixel_and_rounds_bins_down(backend, layout):
    regions = np.int16([[0, 0, 0, 5, 3], [0, 3, 2, 9, 4]])
    pooled = run_image(backend, layout, "ROIPooling", RAMP, regions, size=(2, 2))
    assert pooled[:, 0].tolist() == [[[1, 4], [11, 14]], [[14, 0], [19, 0]]]


@layouts
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_crop_resize_is_a_crop_and_then_a_resize(backend, rng, layout, mode):
    images = normal(rng, 2, 3, 9, 11)
    boxes = np.float32([[0.1, 0.2, 0.9, 0.7], [1, 0.5, 0.25, 1.2]])
    crops = (
        images[1:, :, 1:8, 2:8],
        np.pad(images[:1, :, 8:1:-1, 5:], [(0, 0)] * 3 + [(0, 2)], constant_values=7),
    )
    options = {
        "mode": mode,
        "coordinate_transformation_mode": "asymmetric",
        "nearest_mode": "floor",
    }
    expected = [
        onnxruntime("Resize", crop.copy(), None, None, np.int64([1, 3, 4, 5]), **options)
        for crop in crops
    ]
    fields = {"size": (4, 5), "bilinear": mode == "linear", "value": 7}
    actual = run_image(backend, layout, "CropResize", images, boxes, np.int32([1, 0]), **fields)
    assert_rounding(actual, np.concatenate(expected))


def test_crop_resize_blends_in_the_value_beyond_the_crop(backend):
    fields = {"size": (1, 4), "bilinear": True, "value": 100}
    inputs = np.uint8(RAMP), np.float32([[0, 0.25, 0, 0.5]]), np.int32([0])
    assert run_image(backend, "NHWC", "CropResize", *inputs, **fields).ravel().tolist() == [
        1,
        1.5,
        2,
        51,
    ]


@pytest.mark.parametrize("operator", ["CropResize", "ROIAlign", "ROIPooling"])
@pytest.mark.parametrize("index", [-1, 1])
def test_an_image_outside_the_batch_is_refused(backend, operator, index):
    with pytest.raises(armdebug.Error, match=f"names image {index}, which is not in the batch"):
        run(backend, operator, RAMP, np.zeros((2, 4), np.float32), np.int32([0, index]))


@pytest.mark.parametrize("operator", ["CropResize", "ROIAlign", "ROIPooling", "Remap"])
def test_wild_coordinates_give_a_pixel_or_the_outside(backend, rng, operator):
    corners = rng.choice(WILD, (16, 4))
    others = (corners, corners[::-1]) if operator == "Remap" else (corners, np.zeros(16, np.int32))
    result = run_image(backend, "NHWC", operator, RAMP, *others)
    assert result.min() >= 0 and result.max() <= RAMP.max()
