"""Building programs, and keeping them in memory and on disk."""

import hashlib
import os
import warnings
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import pyopencl as cl
from platformdirs import user_cache_path

from workloads.cl.device import Device

_DIGEST_SIZE = hashlib.sha256().digest_size


@lru_cache(maxsize=1024)
def build_program(device: Device, text: str) -> cl.Program:
    """Loading a binary is over ten times faster than a hit in PoCL's own cache of sources."""
    handle = device.handle
    options = ["-cl-std=CL1.2", "-w"]
    if handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
        options.append("-cl-fp32-correctly-rounded-divide-sqrt")
    key = repr((handle.platform.version, handle.name, handle.driver_version, options, text))
    path = user_cache_path("armdebug") / "kernels" / hashlib.sha256(key.encode()).hexdigest()

    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        if binary := _load(path):
            with suppress(cl.Error):  # a binary that the driver no longer takes is built again
                program = cl.Program(device.context, [handle], [binary])
                program.build(options)
                return program
        program = cl.Program(device.context, text)
        program.build(options)
    _save(path, program.binaries[0])
    return program


def _load(path: Path) -> bytes | None:
    """Drivers crash on a damaged binary, so each file starts with a digest of the rest."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    digest, binary = content[:_DIGEST_SIZE], content[_DIGEST_SIZE:]
    return binary if hashlib.sha256(binary).digest() == digest else None


def _save(path: Path, binary: bytes) -> None:
    with suppress(OSError):  # with no cache, the next start is only slower
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(hashlib.sha256(binary).digest() + binary)
        partial.replace(path)
