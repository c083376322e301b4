"""Find the layer where a network goes wrong on an Arm device, and why.

Names load on first use, so that the command line starts fast.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from armdebug.api import accuracy as accuracy
    from armdebug.api import audit as audit
    from armdebug.api import check as check
    from armdebug.api import diff as diff
    from armdebug.api import instrument as instrument
    from armdebug.api import run as run
    from armdebug.compare.explain.hypotheses import register_hypothesis as register_hypothesis
    from armdebug.dumps.dump import Dump as Dump
    from armdebug.dumps.problems import DamagedRecordError as DamagedRecordError
    from armdebug.dumps.record import Record as Record
    from armdebug.dumps.text.formatting import format_record as format_record
    from armdebug.dumps.write.sinks import stdout_sink as stdout_sink
    from armdebug.formats import load_network as load_network
    from armdebug.formats.custom import register_custom_operator as register_custom_operator
    from armdebug.graph.network import Network as Network
    from armdebug.reports.accuracy.report import AccuracyReport as AccuracyReport
    from armdebug.reports.audit.report import AuditReport as AuditReport
    from armdebug.reports.report import Report as Report
    from armdebug.reports.repro import write_repro as write_repro
    from armdebug.run.runtime import Runtime as Runtime
    from armdebug.runtimes.dialect import Dialect as Dialect
    from armdebug.runtimes.dialects import register_dialect as register_dialect
    from armdebug.runtimes.loading import load as load
    from armdebug.runtimes.python import PythonRunner as PythonRunner
    from armdebug.runtimes.runner import register_runtime as register_runtime
    from armdebug.runtimes.target import Target as Target
    from workloads.errors import Error as Error
    from workloads.tensor import Quantization as Quantization

_HOMES = {
    "AccuracyReport": "armdebug.reports.accuracy.report",
    "DamagedRecordError": "armdebug.dumps.problems",
    "Dialect": "armdebug.runtimes.dialect",
    "Dump": "armdebug.dumps.dump",
    "Error": "workloads.errors",
    "Network": "armdebug.graph.network",
    "Quantization": "workloads.tensor",
    "Record": "armdebug.dumps.record",
    "Report": "armdebug.reports.report",
    "Runtime": "armdebug.run.runtime",
    "PythonRunner": "armdebug.runtimes.python",
    "Target": "armdebug.runtimes.target",
    "instrument": "armdebug.api",
    "register_runtime": "armdebug.runtimes.runner",
    "run": "armdebug.api",
    "accuracy": "armdebug.api",
    "audit": "armdebug.api",
    "AuditReport": "armdebug.reports.audit.report",
    "check": "armdebug.api",
    "diff": "armdebug.api",
    "load_network": "armdebug.formats",
    "format_record": "armdebug.dumps.text.formatting",
    "load": "armdebug.runtimes.loading",
    "register_custom_operator": "armdebug.formats.custom",
    "register_hypothesis": "armdebug.compare.explain.hypotheses",
    "register_dialect": "armdebug.runtimes.dialects",
    "stdout_sink": "armdebug.dumps.write.sinks",
    "write_repro": "armdebug.reports.repro",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'armdebug' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__


class _Package(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        """Importing a subpackage must not hide the function of the same name, such as `run`."""
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
