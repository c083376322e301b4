import numpy as np
import pytest

import armdebug
import workloads
from workloads import DataType, DebugDescriptor, RefDebugWorkload, Tensor, TensorInfo


@pytest.mark.parametrize("dtype", DataType)
def test_every_dtype_is_printed_and_passed_on(dtype, capfd):
    source = Tensor.of(np.array([[1, 0], [0, 1]]).astype(dtype.numpy))
    copy = Tensor(source.info)
    descriptor = DebugDescriptor(guid=7, layer_name="x", slot=2)
    RefDebugWorkload([source], [copy], descriptor, sink=armdebug.stdout_sink()).execute()
    assert capfd.readouterr().out == (
        '{ "layerGuid": 7, "layerName": "x", "outputSlot": 2, "shape": [2, 2], '
        '"min": 0, "max": 1, "data": [[1, 0], [0, 1]] }\n'
    )
    assert copy.data.tobytes() == source.data.tobytes()


def test_it_reads_what_a_kernel_wrote(opencl, capfd):
    a, b, out = Tensor.of(np.float32([5, 1])), Tensor.of(np.float32([2])), Tensor(TensorInfo((2,)))
    workloads.ClSubtractionWorkload([a, b], [out]).execute()
    RefDebugWorkload([out], [out], DebugDescriptor(1, "sub"), armdebug.stdout_sink()).execute()
    assert capfd.readouterr().out.endswith('"min": -1, "max": 3, "data": [3, -1] }\n')


def test_the_output_must_be_like_the_input():
    info = TensorInfo((2,), "int8", workloads.Quantization(1))
    other = TensorInfo((2,), "int8", workloads.Quantization(2))
    assert "output must be" in RefDebugWorkload.validate([info], [other]).reason
