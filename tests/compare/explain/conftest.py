import numpy as np
import pytest

import armdebug
from tests.compare.device import simulate


@pytest.fixture
def culprit(as_log):
    """What `check` says of a log in which the layer named "layer" has this fault."""

    def find(network, inputs, fault):
        inputs = inputs if isinstance(inputs, list) else [inputs]
        with np.errstate(all="ignore"):
            log = as_log(simulate(network, inputs, faults={"layer": fault}))
        found = armdebug.check(network, log).culprit
        assert found.name == "layer"
        return found

    return find


@pytest.fixture
def cause(culprit):
    return lambda *arguments: culprit(*arguments).cause
