"""The kernels of the simple families make no access out of bounds, and have no race."""

from pathlib import Path

import pytest

from tests.cl.oclgrind import assert_clean_under_oclgrind

HERE = Path(__file__).parent
#: Between them these reach each kernel, and each way in which a workload lays views over it.
SELECTION = """
    Gather-gather GatherNd- GatherElements- ScatterNd- ScatterElements- OneHot-one_hot_from
    Resize-bilinear Resize-onnx_nearest Resize-onnx_crop TopK-top_k_ CumSum- ArgMinMax-ties
    Pad-pad_with Pad-edge SpaceToBatchNd-space_to_batch_ BatchToSpaceNd-batch_to_space_
    Normalization-within StridedSlice-strided_slice_
    BlockFullyConnected- BlockGather- Attention-
    out_of_range checked_too special_values[Atan2] tabulated
"""


@pytest.mark.parametrize("variant", ["cpu-generic", "gpu-generic"])
def test_kernels_are_clean(variant, monkeypatch):
    monkeypatch.setenv("ARMDEBUG_TEST_ROUNDS", "0")
    chosen = f"not CpuRef and not large and ({' or '.join(SELECTION.split())})"
    assert_clean_under_oclgrind(
        variant, HERE / "test_cases.py", HERE / "test_edges.py", "-k", chosen
    )
