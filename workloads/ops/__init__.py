"""What each operator takes and gives, whatever the backend. Each module is one family."""

import pkgutil
from importlib import import_module

from workloads.ops.operator import OPERATORS, Descriptor, Kind, Operator
from workloads.ops.traits import Trait

__all__ = ["OPERATORS", "Descriptor", "Kind", "Operator", "Trait"]

for _family in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")
