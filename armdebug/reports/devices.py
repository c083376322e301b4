"""The backends, and the OpenCL devices that GpuAcc can run on."""

from collections.abc import Iterator

from armdebug.reports.terminal import table, wrap
from workloads.cl.device import choose_device, list_devices
from workloads.errors import BackendUnavailableError


def describe_backends() -> Iterator[str]:
    yield "CpuRef runs on this machine's CPU."
    try:
        yield wrap(f"GpuAcc runs on {choose_device().name.strip()}.")
    except BackendUnavailableError as error:
        yield wrap(f"{error}.")
    rows = [
        (
            choice,
            device.name.strip()[:36],
            device.driver_version[:14],
            str(device.max_compute_units),
            f"{device.global_mem_size / 2**30:.1f} GiB",
        )
        for choice, device in list_devices().items()
    ]
    if rows:
        yield ""
        yield from table(("PYOPENCL_CTX", "device", "driver", "units", "memory"), rows, "<<<>>")
