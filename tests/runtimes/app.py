"""An app for `--via`: LiteRT's reference kernels, with the habits of a device on request."""

import argparse
import os
import time
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

parser = argparse.ArgumentParser()
parser.add_argument("model", type=Path)
parser.add_argument("outputs", type=Path)
parser.add_argument("inputs", nargs="+")
parser.add_argument("--count", type=Path, help="add a line to this file")
parser.add_argument("--save", default="npy", choices=["npy", "npz", "bin", "one-bin", "txt"])
parser.add_argument("--most-outputs", type=int, default=10**6)
parser.add_argument("--cannot-give", type=int, help="crash if this operator is tapped")
parser.add_argument("--no-bias", type=int, help="drop the bias of this operator")
parser.add_argument("--when", default="always", choices=["always", "tapped", "untapped"])
parser.add_argument("--hang", action="store_true")
flags = parser.parse_args()

if flags.count:
    with flags.count.open("a") as file:
        print(os.getpid(), flags.outputs, file=file)
if flags.hang:
    print("waiting for the GPU", flush=True)
    time.sleep(600)

content = bytearray(flags.model.read_bytes())
model = schema.Model.GetRootAs(content)
graph = model.Subgraphs(0)


def is_tapped(operator):
    tensor = graph.Operators(operator).Outputs(0)
    return tensor in graph.OutputsAsNumpy() or graph.Tensors(tensor).Name().endswith(b":copied")


if graph.OutputsLength() > flags.most_outputs:
    raise SystemExit("error: out of memory")
if flags.cannot_give is not None and is_tapped(flags.cannot_give):
    os.abort()
if flags.no_bias is not None:
    tapped = is_tapped(flags.no_bias)
    if flags.when in ("always", "tapped" if tapped else "untapped"):
        bias = graph.Tensors(graph.Operators(flags.no_bias).Inputs(2))
        model.Buffers(bias.Buffer()).DataAsNumpy()[:] = 0

kernels = OpResolverType.BUILTIN_REF
interpreter = Interpreter(model_content=bytes(content), experimental_op_resolver_type=kernels)
interpreter.allocate_tensors()
paths = ",".join(flags.inputs).split(",")
for details, path in zip(interpreter.get_input_details(), paths, strict=True):
    read = {".npy": np.load, ".txt": np.loadtxt}.get(Path(path).suffix)
    array = read(path) if read else np.fromfile(path, details["dtype"])
    interpreter.set_tensor(
        details["index"], array.astype(details["dtype"]).reshape(details["shape"])
    )
interpreter.invoke()
arrays = {d["name"]: interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()}

if flags.save == "npz":
    np.savez(flags.outputs / "out.npz", **arrays)
elif flags.save == "one-bin":
    (flags.outputs / "out.bin").write_bytes(b"".join(x.tobytes() for x in arrays.values()))
else:
    for name, array in arrays.items():
        path = flags.outputs / f"{name}.{flags.save}"
        if flags.save == "npy":
            np.save(path, array)
        else:
            array.tofile(path, sep="\n" if flags.save == "txt" else "")
