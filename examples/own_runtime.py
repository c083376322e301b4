"""Add a runtime, here the reference evaluator that the `onnx` package has.

As a plug-in, this module would be named in the entry-point group `armdebug.plugins`. Then `run`,
`check` and `audit` would take `-T onnx-reference`, with or without `--on`.
"""

import tempfile
from pathlib import Path

import numpy as np
import onnx

import armdebug


def load(session):
    """This function alone is copied to the device, so it imports what it needs itself."""
    from onnx.reference import ReferenceEvaluator

    evaluator = ReferenceEvaluator(session.model)
    inputs = [each["name"] for each in session.inputs]
    outputs = [each["name"] for each in session.outputs]
    return lambda arrays: evaluator.run(outputs, dict(zip(inputs, arrays, strict=True)))


armdebug.register_runtime(
    armdebug.PythonRunner(
        name="onnx-reference",
        title="ONNX's reference evaluator",
        formats=["onnx"],
        modules=["onnx.reference"],
        load=load,
    )
)

MODEL = """
    <ir_version: 10, opset_import: ["" : 19]>
    swish (float[4, 8] x) => (float[4, 8] y) { gate = Sigmoid (x)  y = Mul (x, gate) }
"""


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "swish.onnx")
        onnx.save(onnx.parser.parse_model(MODEL), path)
        x = np.random.default_rng(0).normal(size=(4, 8)).astype("f")
        report = armdebug.check(path, inputs=x, runtime="onnx-reference")
        print(report.headline, *report.notes)
