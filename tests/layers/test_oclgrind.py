from pathlib import Path

from tests.cl.oclgrind import assert_clean_under_oclgrind


def test_options_and_bad_data_are_clean_on_a_simulated_gpu(opencl):
    """The cases in `tests/operators` cover the kernels' ordinary paths."""
    chosen = "(any_state and norm) or wild or outside or nan or (quantized and (regular or two))"
    assert_clean_under_oclgrind(
        "gpu-generic", Path(__file__).parent, "-k", f"GpuAcc and ({chosen})"
    )
