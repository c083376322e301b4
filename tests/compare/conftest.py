from itertools import count

import pytest

import armdebug
from tests.compare.device import write_log
from tests.support.tflite import small_convnet


@pytest.fixture
def as_log(tmp_path):
    """Prints records to a new file, as Arm NN would."""
    numbers = count()
    return lambda records: write_log(tmp_path / f"{next(numbers)}.log", records)


@pytest.fixture(scope="session")
def convnets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("convnets")
    return {
        dtype: armdebug.load_network(small_convnet(folder / f"{dtype}.tflite", dtype))
        for dtype in ("float32", "uint8", "int8")
    }


@pytest.fixture(params=["float32", "uint8"])
def convnet(request, convnets):
    return convnets[request.param]
