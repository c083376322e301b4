"""Find the layer where a network goes wrong on an Arm device, and why.

Names load on first use, so that the command line starts fast.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from armdebug.dumps.record import Record as Record
    from armdebug.graph.network import Network as Network
    from workloads.errors import Error as Error
    from workloads.tensor import Quantization as Quantization

_HOMES = {
    "Error": "workloads.errors",
    "Network": "armdebug.graph.network",
    "Quantization": "workloads.tensor",
    "Record": "armdebug.dumps.record",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'armdebug' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
