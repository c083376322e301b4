"""Makes GpuAcc plan small tensors as it would large ones, and as for another kind of device.

As a plugin, `pytest -p tests.cl.variants --cl-variant gpu-shaped` runs any tests that way.
"""

from contextlib import contextmanager
from unittest import mock

import pytest

#: What a CPU and a GPU do with small tensors, and with large ones.
VARIANTS = ("cpu-generic", "cpu-typed", "gpu-generic", "gpu-shaped")


@contextmanager
def variant(name):
    from workloads.cl import launch
    from workloads.cl.device import open_device
    from workloads.cl.source import Build

    kind, build = name.split("-")
    with (
        mock.patch.object(open_device(), "is_cpu", kind == "cpu"),
        mock.patch.object(launch, "choose_build", lambda *_: Build[build.upper()]),
    ):
        yield


def pytest_addoption(parser):
    parser.addoption("--cl-variant", choices=VARIANTS, required=True)


@pytest.fixture(autouse=True)
def _chosen_variant(request):
    with variant(request.config.getoption("--cl-variant")):
        yield
