"""The packages import one way, and heavy libraries load only where they are needed."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter

import pytest

from tests.support import ROOT
from tests.support.tflite import small_convnet
from workloads import OPERATORS

#: Each imports only those before it.
PACKAGES = [
    "workloads.ops",
    "workloads.reference",
    "workloads.cl",
    "armdebug.graph",
    "armdebug.formats",
    "armdebug.dumps",
    "armdebug.runtimes",
    "armdebug.run",
    "armdebug.compare",
    "armdebug.accuracy",
    "armdebug.probe",
    "armdebug.audit",
    "armdebug.reports",
    "armdebug.api",
    "armdebug.cli",
]


MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text()
    )
    for top in ("armdebug", "workloads")
    for path in (ROOT / top).rglob("*.py")
}


def is_in(name, package):
    return f"{name}.".startswith(f"{package}.")


def imports(node):
    """The modules that a syntax tree imports, in its functions and for its types too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        names = (f"{node.module}.{alias.name}" for alias in node.names)
        yield from (name if name in MODULES else node.module for name in names)
    else:
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


def test_every_package_has_its_place():
    packages = {path.parent.name for path in ROOT.glob("armdebug/*/__init__.py")}
    assert {f"armdebug.{name}" for name in packages} <= set(PACKAGES)


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_go_one_way(package):
    later = PACKAGES[PACKAGES.index(package) + 1 :]
    found = [(name, x) for name in MODULES if is_in(name, package) for x in imports(MODULES[name])]
    assert found
    assert not [pair for pair in found if any(is_in(pair[1], other) for other in later)]


def test_workloads_know_nothing_of_armdebug():
    trees = (tree for name, tree in MODULES.items() if is_in(name, "workloads"))
    assert not [x for tree in trees for x in imports(tree) if is_in(x, "armdebug")]


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: set(imports(tree)) for name, tree in MODULES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) >= len(MODULES)


def test_compare_names_no_runtime_and_no_operator():
    runtimes = re.compile(r"armnn|arm nn|litert|tflite|xnnpack|onnx|cpuacc", re.IGNORECASE)
    # A fused activation is part of any operator's work.
    general = {"Descriptor", "ActivationDescriptor"}
    descriptors = {row.descriptor.__name__ for row in OPERATORS.values()} - general
    found = []
    for name, tree in MODULES.items():
        prose = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree) if is_in(name, "armdebug.compare") else ():
            texts = [getattr(node, field, None) for field in ("id", "attr", "module", "value")]
            for text in (x for x in texts if isinstance(x, str) and id(node) not in prose):
                is_operator = isinstance(node, ast.Constant) and text in OPERATORS
                if is_operator or text in descriptors or runtimes.search(text):
                    found.append((name, text))
    assert not found


def loaded_by(*words):
    program = (
        "import sys, contextlib, armdebug.cli\n"
        "with contextlib.suppress(SystemExit): armdebug.cli.main(sys.argv[1:])\n"
        "print(*sys.modules, file=sys.stderr)"
    )
    command = [sys.executable, "-c", program, *map(str, words)]
    return set(subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stderr.split())


@pytest.mark.parametrize("command", [[], ["run"], ["diff"], ["check"], ["accuracy"], ["ls"]])
def test_help_loads_no_library(command):
    modules = loaded_by(*command, "--help")
    assert "argparse" in modules
    assert "numpy" not in modules


def test_cpuref_loads_only_what_it_uses(tmp_path):
    modules = loaded_by("run", "-m", small_convnet(tmp_path / "m.tflite"), "-p")
    assert "numba" in modules
    assert not modules & {"pyopencl", "ml_dtypes", "onnx", "jinja2", "bokeh"}
