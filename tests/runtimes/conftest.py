import shlex
import sys
from pathlib import Path

import pytest

from tests.runtimes.buried import buried


class App:
    """Makes values of `--via` for `app.py`, and counts its runs."""

    def __init__(self, log):
        self.log = log
        log.touch()

    def __call__(self, flags="", inputs="{inputs}"):
        program = [sys.executable, Path(__file__).with_name("app.py"), "--count", self.log]
        return f"{shlex.join(map(str, program))} {{model}} {{outputs}} {inputs} {flags}"

    @property
    def runs(self):
        """The process and the folder of each run."""
        return [line.split(" ", 1) for line in self.log.read_text().splitlines()]


@pytest.fixture
def app(tmp_path):
    return App(tmp_path / "runs")


@pytest.fixture
def small(tmp_path):
    """A model of 12 operators, of which every third is an Add, and an input."""
    return buried(tmp_path, blocks=2)
