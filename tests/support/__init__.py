"""What the tests share: oracles, a model builder and the way to the shared material."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def shared(*parts):
    """A path in the folder of real models and dumps. The test skips where there is none."""
    if not SHARED.is_dir():
        pytest.skip("no ../shared folder")
    return SHARED.joinpath(*parts)


def shared_model(name):
    return shared("models", f"{name}.tflite")


def need(available, what):
    """Skip for want of an oracle or a driver, but in CI, where that fails."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
