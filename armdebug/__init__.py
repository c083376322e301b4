"""Find the layer where a network goes wrong on an Arm device, and why.

Names load on first use, so that the command line starts fast.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from armdebug.compare.checking import check as check
    from armdebug.compare.diffing import diff as diff
    from armdebug.compare.report import Report as Report
    from armdebug.dumps.dump import Dump as Dump
    from armdebug.dumps.loading import load as load
    from armdebug.dumps.problems import DamagedRecordError as DamagedRecordError
    from armdebug.dumps.record import Record as Record
    from armdebug.dumps.sinks import stdout_sink as stdout_sink
    from armdebug.dumps.text import format_record as format_record
    from armdebug.graph.network import Network as Network
    from armdebug.importers import load_network as load_network
    from armdebug.repro import write_repro as write_repro
    from armdebug.runtime import Runtime as Runtime
    from workloads.errors import Error as Error
    from workloads.tensor import Quantization as Quantization

_HOMES = {
    "DamagedRecordError": "armdebug.dumps.problems",
    "Dump": "armdebug.dumps.dump",
    "Error": "workloads.errors",
    "Network": "armdebug.graph.network",
    "Quantization": "workloads.tensor",
    "Record": "armdebug.dumps.record",
    "Report": "armdebug.compare.report",
    "Runtime": "armdebug.runtime",
    "check": "armdebug.compare.checking",
    "diff": "armdebug.compare.diffing",
    "load_network": "armdebug.importers",
    "format_record": "armdebug.dumps.text",
    "load": "armdebug.dumps.loading",
    "stdout_sink": "armdebug.dumps.sinks",
    "write_repro": "armdebug.repro",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'armdebug' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
