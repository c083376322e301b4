"""Every way to plan and build a kernel, whichever this machine's device would choose."""

from unittest import mock

import numpy as np
import pyopencl
import pytest

from tests.cl import test_formula, test_weighted
from tests.cl.agreement import assert_backends_agree, random_tensor
from tests.cl.oclgrind import assert_clean_under_oclgrind
from tests.cl.variants import VARIANTS, variant
from workloads import DataType, Error, Profiler
from workloads.cl import program, tiling
from workloads.cl.device import open_device
from workloads.ops.window import DataLayout

TILES = (
    tiling.SMALL_TILE,
    tiling.Tile(32, 32, 16, 4, 4, 1),
    tiling.Tile(1, 8, 256, 1, 4, 64),
    tiling.Tile(14, 32, 128, 7, 4, 16),
    tiling.Tile(128, 64, 16, 8, 8, 1),
    tiling.Tile(49, 32, 64, 7, 8, 4),
    tiling.Tile(40, 48, 64, 5, 8, 4),
)
TRIED_ON_A_CPU = (("NHWC", TILES[-1]), ("NCHW", TILES[0]))


@pytest.mark.parametrize("name", VARIANTS[1::2])
def test_specialised_builds(rng, name):
    x, row = random_tensor(rng, (1, 5, 4, 8), "float32"), random_tensor(rng, (8,), "float32")
    weights, padding = random_tensor(rng, (1, 3, 3, 8), "float32", True), ((1, 1), (0, 2))
    with variant(name):
        assert_backends_agree("Subtraction", [x, row])
        assert_backends_agree("Mean", [x], axes=(1, 2))
        assert_backends_agree("Convolution2d", [x, weights], padding=padding)
        assert_backends_agree("DepthwiseConvolution2d", [x, weights, row], padding=padding)


@pytest.mark.parametrize("tile", TILES, ids=str)
@pytest.mark.parametrize("layout", DataLayout)
def test_tile(rng, layout, tile):
    """Rows, columns and terms each spill just over a tile."""
    if tile.items > open_device().largest_group or 16 * tile.quads > open_device().local_memory:
        pytest.skip("too large for this device")
    if open_device().is_cpu and (layout, tile) not in TRIED_ON_A_CPU:
        pytest.skip("a CPU takes seconds to build each")
    x = random_tensor(rng, layout.shape(1, (1, tile.height + 1), tile.depth + 4), "float32")
    weights = random_tensor(rng, layout.shape(tile.width + 4, (1, 1), tile.depth + 4), "float32")
    with variant("gpu-shaped"), mock.patch.object(tiling, "choose_tile", lambda *_: tile):
        assert_backends_agree("Convolution2d", [x, weights], layout=layout)


@pytest.mark.parametrize("items", [16, 64, 1024])
@pytest.mark.parametrize("factor", [DataType.FLOAT32, DataType.INT64])
def test_tiles_respect_a_device_s_limits(rng, items, factor):
    device = mock.Mock(units=4, local_memory=16384, has_local_memory=True)
    for rows, columns, terms in (2 ** rng.integers(0, 13, (50, 3))).tolist():
        tile = tiling.choose_tile(
            device, tiling.Product((), (rows,), columns, 1, terms), factor, items
        )
        assert tile.items <= items
        assert tile.quads * 4 * factor.numpy.itemsize <= 16384


def test_a_device_too_small_for_any_tile_is_refused():
    device = mock.Mock(units=1, local_memory=16384)
    with pytest.raises(Error, match="too small"):
        tiling.choose_tile(device, tiling.Product((), (8,), 8, 1, 8), DataType.FLOAT32, 4)


def test_a_work_group_fits_the_kernel_s_limit(rng):
    """As on Mali, where a kernel that needs many registers gets smaller work-groups."""
    x, weights = (random_tensor(rng, (3, 200), "float32") for _ in range(2))
    with (
        variant("gpu-generic"),
        mock.patch.object(pyopencl.Kernel, "get_work_group_info", lambda *_: 16),
        Profiler() as profiler,
    ):
        assert_backends_agree("FullyConnected", [x, weights])
        assert_backends_agree("Mean", [x], axes=(1,))
    labels = [kernel.label for event in profiler.root.walk() for kernel in event.kernels]
    assert labels
    assert all(label.endswith("LWS[16,1,1]") for label in labels)


def test_small_tensors_of_any_type_and_shape_share_a_program(rng):
    assert_backends_agree("Subtraction", [random_tensor(rng, (2,), "float32")] * 2)
    built = program.build_program.cache_info().misses
    for rank, kind in enumerate(("float16", "quint8", "qint16", "bfloat16")):
        x = random_tensor(rng, tuple(np.arange(rank) + 2), kind)
        assert_backends_agree("Subtraction", [x, x])
    assert program.build_program.cache_info().misses == built


@pytest.mark.parametrize("name", ["cpu-generic", "gpu-generic"])
def test_kernels_are_clean_under_oclgrind(name):
    cases = (
        "float32 and (small and not (3d or Max or L2 or fully) or aligned)",
        "quint8 and (depthwise or aligned)",
        "qint16 and (fully or softmax)",
        "rounds_twice or nothing or empty or Division-int64 or moves and bool",
    )
    files = test_formula.__file__, test_weighted.__file__
    assert_clean_under_oclgrind(name, *files, "-k", " or ".join(cases))


def test_a_tile_with_one_slice_is_clean_under_oclgrind():
    assert_clean_under_oclgrind("gpu-generic", f"{__file__}::test_tile[NCHW-{TILES[1]}]")
