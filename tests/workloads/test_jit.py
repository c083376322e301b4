"""The cache of compiled loops, which stands on internals of Numba. Each run is a new process."""

import os
import subprocess
import sys

import pytest

from tests.support import ROOT

LOOP = """
from mine.helper import STEP
from workloads.parallel import compiled

@compiled
def step(x):
    return x + STEP
"""
PROGRAM = "from mine.loop import step; print(step(1), sum(step._cache_hits.values()))"


@pytest.fixture
def run(tmp_path):
    """Gives the loop's result, and whether it came from the cache."""
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/loop.py").write_text(LOOP)
    (tmp_path / "mine/helper.py").write_text("STEP = 10")
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]),
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
    }

    def run():
        command = [sys.executable, "-B", "-c", PROGRAM]
        printed = subprocess.check_output(command, cwd=tmp_path, env=environment)
        return tuple(map(int, printed.split()))

    return run


def test_a_loop_is_compiled_again_only_if_damaged_or_a_helper_changed(run, tmp_path):
    assert run() == (11, False)
    (entry,) = (tmp_path / "cache").iterdir()
    content = bytearray(entry.read_bytes())
    content[len(content) // 4] ^= 0xFF
    entry.write_bytes(content)
    assert run() == (11, False)
    assert run() == (11, True)
    (tmp_path / "mine/helper.py").write_text("STEP = 20")
    assert run() == (21, False)


def test_a_cache_that_cannot_be_written_is_done_without(run, tmp_path):
    (tmp_path / "cache").write_text("a file, where a folder should be")
    assert run() == (11, False)
