"""Runs tests on Oclgrind, which reports each access out of bounds and each data race.

By hand: python -m tests.cl.oclgrind gpu-generic tests/cl/test_formula.py -k moves

Oclgrind cannot load a kernel that inlines a function which returns a struct: return a vector.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def assert_clean_under_oclgrind(variant, *selection):
    """Fail unless the tests that `selection` gives to pytest pass, with no complaint."""
    if not shutil.which("oclgrind") and not os.environ.get("CI"):
        pytest.skip("Oclgrind is not installed")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        simulator = ["oclgrind", "--data-races", "--max-errors", "5", "--log", log]
        # It cannot run all that its optimiser emits, and what that removes would go unchecked.
        simulator += ["--build-options", "-cl-opt-disable"]
        tests = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider"]
        tests += ["-p", "tests.cl.variants", "--cl-variant", variant, *map(str, selection)]
        environment = {**os.environ, "PYOPENCL_CTX": "oclgrind"}
        run = subprocess.run(
            simulator + tests, cwd=ROOT, env=environment, capture_output=True, text=True
        )
        assert log.exists(), run.stdout + run.stderr
        assert not log.read_text().strip(), log.read_text()
    assert run.returncode == 0, run.stdout + run.stderr


if __name__ == "__main__":
    assert_clean_under_oclgrind(*sys.argv[1:])
    print("clean")
