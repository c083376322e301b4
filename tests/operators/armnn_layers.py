"""Debian's Python runs this: `armnn_layers.py JOBS.json` runs single layers with the real Arm NN.

It reaches the layers and layouts that the TFLite parser of 20.08 does not. A job that Arm NN
refuses leaves no file.
"""

import contextlib
import json
import sys
from pathlib import Path

import numpy as np
import pyarmnn

TYPES = {"float16": 0, "float32": 1, "uint8": 2, "int32": 3, "bool": 4, "int16": 5, "int8": 8}


def info(shape, dtype, scale, offset, **_):
    return pyarmnn.TensorInfo(pyarmnn.TensorShape(tuple(shape or [1])), TYPES[dtype], scale, offset)


def constant(tensor):
    return pyarmnn.ConstTensor(info(**tensor), np.load(tensor["path"]))


def describe(name, fields):
    if name == "Permute":
        return pyarmnn.PermuteDescriptor(pyarmnn.PermutationVector(tuple(fields["DimMappings"])))
    descriptor = getattr(pyarmnn, f"{name}Descriptor")()
    for field, value in fields.items():
        nested = isinstance(value, list) and isinstance(value[0], list)
        setattr(descriptor, f"m_{field}", list(map(tuple, value)) if nested else value)
    return descriptor


def run(layer, descriptor, fields, inputs, members, output, path):
    network = pyarmnn.INetwork()
    arguments = [describe(descriptor, fields)] if descriptor else []
    added = getattr(network, f"Add{layer}Layer")(*arguments, *map(constant, members), "layer")
    for index, tensor in enumerate(inputs):
        source = network.AddInputLayer(index, "input").GetOutputSlot(0)
        source.SetTensorInfo(info(**tensor))
        source.Connect(added.GetInputSlot(index))
    added.GetOutputSlot(0).SetTensorInfo(info(**output))
    added.GetOutputSlot(0).Connect(network.AddOutputLayer(0, "output").GetInputSlot(0))
    runtime = pyarmnn.IRuntime(pyarmnn.CreationOptions())
    backends, options = [pyarmnn.BackendId("CpuRef")], pyarmnn.OptimizerOptions()
    optimized = pyarmnn.Optimize(network, backends, runtime.GetDeviceSpec(), options)[0]
    # Its Python API cannot make or read a boolean tensor, but can relabel one of bytes.
    readable = output["dtype"].replace("bool", "uint8")
    result = pyarmnn.Tensor(info(**{**output, "dtype": readable}))
    result.GetInfo().SetDataType(TYPES[output["dtype"]])
    sources = list(enumerate(map(constant, inputs)))
    runtime.EnqueueWorkload(runtime.LoadNetwork(optimized)[0], sources, [(0, result)])
    result.GetInfo().SetDataType(TYPES[readable])
    np.save(path, result.get_memory_area())


for job in json.loads(Path(sys.argv[1]).read_text()):
    with contextlib.suppress(RuntimeError, ValueError):
        run(**job)
