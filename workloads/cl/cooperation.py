"""The host's side of `kernels/cooperation.cl`."""

from workloads.cl.device import Device

_GPU_TEAM = 128


def team_size(device: Device) -> int:
    """How many work-items share a job that has stages."""
    return 1 if device.is_cpu else min(_GPU_TEAM, device.largest_group)
