"""A plug-in runtime: LiteRT's reference kernels, with the fault that `-c` names."""

from armdebug.formats.tflite.file import TfLiteFile
from armdebug.runtimes import litert
from armdebug.runtimes.python import PythonRunner
from armdebug.runtimes.runner import register_runtime


def prepare(session, job):
    litert.prepare(session, job)
    file = TfLiteFile(session.model)
    session.options["kinds"] = [file.code(operator)[1] for operator in file.operators]


def load(session):
    import os
    import time

    import numpy as np

    fault, kinds = session.backends[0], session.options["kinds"]
    shape, dtype = session.inputs[0]["shape"], session.inputs[0]["dtype"]
    infer = interpret(session, "BUILTIN_REF")[1]
    session.fell_back = fault == "picky" and dtype == "int8"
    if fault == "refuses" or (fault == "picky" and dtype != "float32" and not session.fell_back):
        raise ValueError("no such type")
    if fault == "crashes" and len(shape) == 2:
        os.abort()
    if fault == "hangs" and len(shape) == 2:
        time.sleep(600)

    def faulty(arrays):
        outputs = infer(arrays)
        if fault == "rank3" and len(shape) == 3:
            return [np.roll(outputs[0], 1)]
        if fault == "fusion" and kinds == ["MAXIMUM", "MINIMUM"]:
            return arrays
        if fault == "maximum" and "MAXIMUM" in kinds:
            return [np.flip(output).copy() for output in outputs]
        if fault == "softmax" and "SOFTMAX" in kinds:
            return [outputs[0] * 1.5]
        return outputs

    return faulty


interpret = litert.interpret
register_runtime(
    PythonRunner(
        name="faulty",
        title="Faulty",
        formats=["tflite"],
        modules=["ai_edge_litert.interpreter"],
        load=load,
        helpers=[interpret],
        prepare=prepare,
        has_backends=True,
    )
)
