"""Workloads are real classes that readers and type checkers find, and only register when asked."""

import inspect
from pathlib import Path

import numpy as np
import pytest

import workloads
from workloads import BACKENDS, OPERATORS, InvalidArgumentError, Tensor, workload_class
from workloads.reference.workload import RefWorkload


@pytest.fixture(autouse=True)
def restored_registry():
    ours = workload_class("CpuRef", OPERATORS["Addition"])
    yield
    workloads.workload._classes["CpuRef", "Addition"] = ours


def add(a, b):
    output = Tensor(workloads.TensorInfo(()))
    inputs = [Tensor.of(np.float32(x)) for x in (a, b)]
    workload_class("CpuRef", OPERATORS["Addition"])(inputs, [output]).execute()
    return output.data


@pytest.mark.parametrize("name", BACKENDS)
def test_each_class_is_written_out_where_type_checkers_look(name):
    prefix, _ = BACKENDS[name]
    exports = Path(workloads.__file__).read_text()
    for operator in OPERATORS.values():
        found = workload_class(name, operator)
        if found and operator.rule.__module__.startswith("workloads."):
            assert getattr(workloads, f"{prefix}{operator.name}Workload") is found
            source = Path(inspect.getfile(found)).read_text()
            assert f"class {prefix}{operator.name}Workload(" in source
            assert f"from {found.__module__} import *" in exports
            assert f"from {operator.rule.__module__} import *" in exports


def test_other_names_are_not_there():
    assert not hasattr(workloads, "ClDebugWorkload")
    assert not hasattr(workloads, "ClNoSuchWorkload")


def test_a_name_alone_replaces_nothing():
    class RefAdditionWorkload(RefWorkload):
        def compute(self, a, b):
            return a * b

    assert add(2, 3) == 5


def test_registering_twice_is_refused_unless_asked():
    with pytest.raises(InvalidArgumentError, match="CpuRef already runs Addition"):

        class Refused(RefWorkload, operator="Addition"): ...

    assert add(2, 3) == 5

    class Mine(RefWorkload, operator="Addition", replace=True):
        def compute(self, a, b):
            return a * b

    assert add(2, 3) == 6
    assert workloads.RefAdditionWorkload is not Mine


def test_an_unknown_operator_is_refused():
    with pytest.raises(InvalidArgumentError, match="Mine: there is no operator 'Adition'"):

        class Mine(RefWorkload, operator="Adition"): ...
