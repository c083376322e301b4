"""What one layer computes, on CpuRef and on GpuAcc, with no graph around it.

Every workload class (`RefSubtractionWorkload`, `ClSubtractionWorkload`) and every descriptor can be
imported from here. A backend's code loads when one of its classes is first asked for.
"""

from typing import Any

from workloads import ops
from workloads.errors import BackendUnavailableError, Error, InvalidArgumentError
from workloads.ops import OPERATORS
from workloads.profiling import Profiler
from workloads.tensor import DataType, Domain, Quantization, Tensor, TensorInfo
from workloads.workload import BACKENDS, Support, Workload, workload_class

__all__ = [
    "BACKENDS",
    "OPERATORS",
    "BackendUnavailableError",
    "DataType",
    "Domain",
    "Error",
    "InvalidArgumentError",
    "Profiler",
    "Quantization",
    "Support",
    "Tensor",
    "TensorInfo",
    "Workload",
    "ops",
    "workload_class",
]


def __getattr__(name: str) -> Any:
    for operator in OPERATORS.values():
        if name == operator.descriptor.__name__:
            return operator.descriptor
        for backend, (prefix, _) in BACKENDS.items():
            if name == f"{prefix}{operator.name}Workload" and (
                found := workload_class(backend, operator)
            ):
                return found
    raise AttributeError(f"module 'workloads' has no attribute {name!r}")
