"""What one layer computes, on CpuRef and on GpuAcc, with no graph around it.

Every workload class (`RefSubtractionWorkload`, `ClSubtractionWorkload`) and every descriptor can be
imported from here. A backend's code loads when one of its classes is first asked for.
"""

# ruff: noqa: F403
import sys
from importlib import import_module
from typing import TYPE_CHECKING

from workloads import ops as ops
from workloads.errors import BackendUnavailableError as BackendUnavailableError
from workloads.errors import Error as Error
from workloads.errors import InvalidArgumentError as InvalidArgumentError
from workloads.errors import require as require
from workloads.ops import OPERATORS as OPERATORS
from workloads.ops import Descriptor as Descriptor
from workloads.ops import Kind as Kind
from workloads.ops.operator import operator as operator
from workloads.profiling import Profiler as Profiler
from workloads.tensor import DataType as DataType
from workloads.tensor import Domain as Domain
from workloads.tensor import Quantization as Quantization
from workloads.tensor import Tensor as Tensor
from workloads.tensor import TensorInfo as TensorInfo
from workloads.workload import BACKENDS as BACKENDS
from workloads.workload import Support as Support
from workloads.workload import Workload as Workload
from workloads.workload import workload_class as workload_class

if TYPE_CHECKING:  # editors and type checkers read every family at once
    from workloads.cl.activation import *
    from workloads.cl.attention import *
    from workloads.cl.blocks import *
    from workloads.cl.conversion import *
    from workloads.cl.convolution import *
    from workloads.cl.detection import *
    from workloads.cl.elementwise import *
    from workloads.cl.generation import *
    from workloads.cl.image import *
    from workloads.cl.indexing import *
    from workloads.cl.linear import *
    from workloads.cl.matrix import *
    from workloads.cl.movement import *
    from workloads.cl.normalization import *
    from workloads.cl.pooling import *
    from workloads.cl.rearrangement import *
    from workloads.cl.recurrent import *
    from workloads.cl.reduction import *
    from workloads.cl.resize import *
    from workloads.cl.sampling import *
    from workloads.cl.spectral import *
    from workloads.cl.weights import *
    from workloads.ops.activation import *
    from workloads.ops.attention import *
    from workloads.ops.blocks import *
    from workloads.ops.conversion import *
    from workloads.ops.convolution import *
    from workloads.ops.debug import *
    from workloads.ops.detection import *
    from workloads.ops.elementwise import *
    from workloads.ops.generation import *
    from workloads.ops.image import *
    from workloads.ops.indexing import *
    from workloads.ops.linear import *
    from workloads.ops.matrix import *
    from workloads.ops.movement import *
    from workloads.ops.normalization import *
    from workloads.ops.pooling import *
    from workloads.ops.rearrangement import *
    from workloads.ops.recurrent import *
    from workloads.ops.reduction import *
    from workloads.ops.resize import *
    from workloads.ops.sampling import *
    from workloads.ops.spectral import *
    from workloads.ops.weights import *
    from workloads.reference.activation import *
    from workloads.reference.attention import *
    from workloads.reference.blocks import *
    from workloads.reference.conversion import *
    from workloads.reference.convolution import *
    from workloads.reference.debug import *
    from workloads.reference.detection import *
    from workloads.reference.elementwise import *
    from workloads.reference.generation import *
    from workloads.reference.image import *
    from workloads.reference.indexing import *
    from workloads.reference.linear import *
    from workloads.reference.matrix import *
    from workloads.reference.movement import *
    from workloads.reference.normalization import *
    from workloads.reference.pooling import *
    from workloads.reference.rearrangement import *
    from workloads.reference.recurrent import *
    from workloads.reference.reduction import *
    from workloads.reference.resize import *
    from workloads.reference.sampling import *
    from workloads.reference.spectral import *
    from workloads.reference.weights import *
    from workloads.reference.workload import RefWorkload as RefWorkload
else:

    def __getattr__(name):
        if name == "RefWorkload":
            return import_module("workloads.reference.workload").RefWorkload
        for row in OPERATORS.values():
            if name == row.descriptor.__name__:
                return row.descriptor
            for backend, (prefix, package) in BACKENDS.items():
                if name == f"{prefix}{row.name}Workload" and workload_class(backend, row):
                    return getattr(sys.modules.get(f"{package}.{row.family}"), name)
        raise AttributeError(f"module 'workloads' has no attribute {name!r}")
