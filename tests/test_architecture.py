"""The packages import one way, and heavy libraries load only where they are needed."""

import ast
import subprocess
import sys

import pytest

from tests.support import ROOT
from tests.support.tflite import small_convnet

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
    "armdebug.cli",
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_go_one_way(package):
    files = list((ROOT / package.replace(".", "/")).rglob("*.py"))
    banned = tuple(f"{name}." for name in PACKAGES[PACKAGES.index(package) + 1 :])
    assert files
    assert not [(f.name, n) for f in files for n in imports(f) if f"{n}.".startswith(banned)]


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
