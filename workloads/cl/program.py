"""Building programs, and keeping them in memory and on disk."""

import warnings
from contextlib import suppress
from functools import lru_cache

import pyopencl as cl

from workloads.cache import CacheEntry
from workloads.cl.device import Device


@lru_cache(maxsize=1024)
def build_program(device: Device, text: str) -> cl.Program:
    """Loading a binary is over ten times faster than a hit in PoCL's own cache of sources."""
    handle = device.handle
    options = ["-cl-std=CL1.2", "-w"]
    if handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
        options.append("-cl-fp32-correctly-rounded-divide-sqrt")
    driver = handle.platform.version, handle.name, handle.driver_version
    entry = CacheEntry("kernels", (driver, options, text))

    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        if binary := entry.load():
            with suppress(cl.Error):  # a binary that the driver no longer takes is built again
                program = cl.Program(device.context, [handle], [binary])
                program.build(options)
                return program
        program = cl.Program(device.context, text)
        program.build(options)
    entry.save(program.binaries[0])
    return program
