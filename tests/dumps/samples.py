"""Records and lines for the tests, made without the code under test."""

import ctypes
import json

import numpy as np

from armdebug.dumps.record import Record
from armdebug.dumps.write.sinks import open_sink
from workloads import TensorInfo

_libc = ctypes.CDLL(None)
_libc.strtof.restype = ctypes.c_float


def c_text(value):
    """What the C library prints for a value that Arm NN has cast to float."""
    text = ctypes.create_string_buffer(32)
    _libc.snprintf(text, 32, b"%g", ctypes.c_double(np.float32(value)))
    return text.value.decode()


def c_value(text):
    return np.float32(_libc.strtof(text.encode(), None))


def nested(values):
    return c_text(values) if np.ndim(values) == 0 else f"[{', '.join(map(nested, values))}]"


def line(name, data="[1, 2]", shape=(2,), guid=0, slot=0):
    """A line as Arm NN prints it, with the name unescaped."""
    return (
        f'{{ "layerGuid": {guid}, "layerName": "{name}", "outputSlot": {slot}, '
        f'"shape": {json.dumps(shape)}, "min": 1, "max": 2, "data": {data} }}\n'
    )


def lines(*names):
    """One inference, in which each layer has a guid of its own."""
    return "".join(line(name, guid=guid) for guid, name in enumerate(names))


def saved(folder, text, name="device.log"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def record(name, values=(1, 2), slot=0, inference=0, quantization=None, origin=None):
    values = values if isinstance(values, np.ndarray) else np.array(values, np.float32)
    info = TensorInfo(values.shape, values.dtype, quantization)
    return Record(name, slot, inference, 0, values.shape, lambda: values, info, origin)


def dumped(folder, *records, format="text", provenance=None):
    sink = open_sink(folder, provenance, format)
    for each in records:
        sink.write(each)
    sink.end_inference()
    return folder


def places(dump):
    return [(record.name, record.slot, record.inference) for record in dump]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def random_values(dtype, shape, seed=0):
    """Any bit pattern of a `DataType`."""
    rng, size = np.random.default_rng(seed), int(np.prod(shape)) * dtype.numpy.itemsize
    codes = rng.integers(0, 2 if dtype == "bool" else 256, size, np.uint8)
    return codes.view(dtype.numpy).reshape(shape)
