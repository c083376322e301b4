"""The machinery under every GpuAcc workload, with kernels of the tests' own."""

import os
import shutil
import subprocess
import sys
from unittest import mock

import numpy as np
import pyopencl
import pytest

from tests.cl.oclgrind import assert_clean_under_oclgrind
from workloads import OPERATORS, ClSubtractionWorkload, Error, Profiler, Tensor
from workloads.cl import program, source
from workloads.cl.device import ClError, choose_device, open_device
from workloads.cl.workload import ClWorkload

PICK = """
KERNEL pick(Tensor input, Tensor indices, Tensor output, int size, Guard guard) {
    const int i = get_global_id(0);
    const long index = load_integer(indices, i);
    if (index < 0 || index >= size) report(guard, index);
    else move(output, i, input, STRAY + index);
}
"""


class Pick(ClWorkload):
    operator = OPERATORS["Addition"]
    stray = "0"

    def plan(self):
        self.launch(
            "pick",
            self.outputs[0].info.size,
            defines={"STRAY": self.stray},
            input=self.input(0),
            indices=self.input(1),
            output=self.outputs[0],
            size=self.input(0).info.size,
            guard=self.guard("index {} is out of range"),
        )


@pytest.fixture
def tensors(tmp_path, monkeypatch):
    folder = shutil.copytree(source._FOLDER, tmp_path / "kernels")
    (folder / "pick.cl").write_text(PICK)
    monkeypatch.setattr(source, "_FOLDER", folder)
    values = Tensor.of(np.int32([10, 20, 30]))
    return values, Tensor.of(np.int32([2, 0, 0])), Tensor(values.info)


def test_a_guard_reports_a_bad_index_once(tensors):
    values, indices, output = tensors
    workload = Pick([values, indices], [output], name="pick")
    indices.data = np.int32([1, 7, 0])
    with pytest.raises(Error, match="layer 'pick': index 7 is out of range"):
        workload.execute()
    indices.data = np.int32([2, 0, 1])
    workload.execute()
    assert output.data.tolist() == [30, 10, 20]


def test_a_build_error_carries_the_layer_the_code_and_the_log(tensors, monkeypatch):
    monkeypatch.setattr(Pick, "stray", "no_such_name")
    pattern = r"(?s)layer 'pick': CL error: .*no_such_name.* Error code: -11"
    with pytest.raises(ClError, match=pattern):
        Pick(tensors[:2], tensors[2:], name="pick")


@pytest.mark.skipif("oclgrind" not in os.environ.get("PYOPENCL_CTX", ""), reason="faulty by design")
def test_stray_read(tensors, monkeypatch):
    monkeypatch.setattr(Pick, "stray", "1")
    Pick(tensors[:2], tensors[2:]).execute()
    assert tensors[2].data[1] == 20


def test_oclgrind_notices_a_stray_read():
    with pytest.raises(AssertionError, match="Invalid read"):
        assert_clean_under_oclgrind("cpu-generic", f"{__file__}::test_stray_read")


def subtraction():
    a, b = Tensor.of(np.float32([3, 5])), Tensor.of(np.float32([1, 1]))
    return ClSubtractionWorkload([a, b], [Tensor(a.info)])


def test_scopes_and_kernel_times_are_profiled():
    with Profiler() as profiler:
        workload = subtraction()
        workload.execute()
    configure, execute = profiler.root.children
    assert configure.name == "ClSubtractionWorkload_configure"
    assert (execute.name, execute.guid) == ("ClSubtractionWorkload_Execute", workload.guid)
    (kernel,) = execute.kernels
    assert kernel.label.startswith("elementwise GWS[")
    assert kernel.duration() > 0


def test_a_damaged_cache_is_built_again(tmp_path, monkeypatch):
    monkeypatch.setattr("workloads.cache.user_cache_path", lambda _: tmp_path)
    arguments = open_device(), "kernel void nothing(global int *x) { *x = 1; }"
    program.build_program.__wrapped__(*arguments)
    (path,) = (tmp_path / "kernels").iterdir()
    size = path.stat().st_size
    path.write_bytes(path.read_bytes()[: size // 2])
    for _ in range(2):
        assert program.build_program.__wrapped__(*arguments).kernel_names == "nothing"
        assert path.stat().st_size > size // 2


def test_a_device_that_is_not_there_is_a_reason_to_fall_back():
    script = (
        "from workloads import ClSubtractionWorkload as W, TensorInfo as T;"
        "print(W.validate([T([1]), T([1])], [T([1])]).reason)"
    )
    environment = {**os.environ, "PYOPENCL_CTX": "no such platform"}
    reason = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert "PYOPENCL_CTX=no such platform names no OpenCL device" in reason


@pytest.mark.parametrize(
    ("release", "cpu", "is_usable"),
    [("3.0-rc2", "haswell", True), ("3.0-rc2", "generic", False), ("7.0", "generic", True)],
)
def test_a_driver_that_does_not_know_the_cpu_is_passed_over(monkeypatch, release, cpu, is_usable):
    platform = mock.Mock(version=f"OpenCL 3.0 PoCL {release}  Linux")
    handle = mock.Mock(platform=platform, version=f"OpenCL 3.0 PoCL HSTR: x86_64-gnu-{cpu}", type=2)
    platform.get_devices.return_value = [handle]
    monkeypatch.setattr(pyopencl, "get_platforms", lambda: [platform])
    monkeypatch.delenv("PYOPENCL_CTX", raising=False)
    if is_usable:
        assert choose_device.__wrapped__() is handle
    else:
        with pytest.raises(Error, match=r"no OpenCL driver that works.*pocl-opencl-icd"):
            choose_device.__wrapped__()
