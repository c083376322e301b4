"""ONNX's own node test cases, run through the adapter and judged as ONNX's runner judges them."""

import re
import warnings
from functools import cache
from typing import NamedTuple

import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import armdebug
from armdebug import onnx_backend

DEVICES = {"CpuRef": "CPU", "GpuAcc": "CUDA"}
#: Cases whose tolerance is finer than the rounding of their own graphs. See the manual.
UNREACHABLE = re.compile(
    r"test_logsoftmax_small_log_probability_float(16|32)_.*_expanded"
    r"|test_attention_4d_causal_fp16_expanded"
)


class Outcome(NamedTuple):
    #: "passed", "refused" or "wrong".
    status: str
    reason: str = ""


@cache
def node_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return load_model_tests(kind="node")


def outcome(case, backend):
    prepared = onnx_backend.prepare(case.model, DEVICES[backend])
    for inputs, expected in case.data_sets:
        try:
            outputs = prepared.run(_arrays(inputs))
        except armdebug.Error as error:
            return Outcome("refused", str(error))
        try:
            Runner.assert_similar_outputs(_arrays(expected), outputs, case.rtol, case.atol)
        except AssertionError as error:
            return Outcome("wrong", " ".join(str(error).split()))
    return Outcome("passed")


def _arrays(values):
    return [numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]
