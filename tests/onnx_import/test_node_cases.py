"""ONNX's own node test cases: each passes or is refused by name, and none gives a wrong answer."""

import re

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from armdebug import onnx_backend
from armdebug.formats.onnx.file import kind_of
from armdebug.formats.onnx.operators import ROWS
from tests.onnx_import.models import normal, onnxruntime_outputs, parsed
from tests.onnx_import.node_cases import DEVICES, UNREACHABLE, node_cases, outcome
from tests.support import ROOT

MANUAL = " ".join((ROOT / "docs" / "onnx.md").read_text().split())
#: What may be refused of an operator that we claim. The manual lists the same.
LIMITS = re.compile(
    r"the type \w+ is not supported|training.mode|its reduction 'mean'|1 or 2 spatial axes"
    r"|MaxPool .* its output 1|NonZero|disagree on count_include_pad"
)


def kinds(case):
    return {kind_of(node) for node in case.model.graph.node}


def test_cases_pass_or_are_refused_by_name(backend):
    # Expanded functions only repeat the other cases' kernels. The benchmark runs them on GpuAcc.
    cases = [c for c in node_cases() if backend == "CpuRef" or "_expanded" not in c.name]
    outcomes = [(c, outcome(c, backend)) for c in cases if not UNREACHABLE.match(c.name)]
    assert not [(case.name, why) for case, (status, why) in outcomes if status == "wrong"]
    for case, (status, why) in outcomes:
        if status == "refused":
            unclaimed = kinds(case) - ROWS.keys()
            assert any(kind in why for kind in unclaimed) or LIMITS.search(why), case.name
    assert sum(status == "passed" for _, (status, _) in outcomes) >= 700


def test_where_a_case_asks_too_much_we_give_what_others_give(backend):
    for case in filter(lambda case: UNREACHABLE.match(case.name), node_cases()):
        ((arrays, _),) = case.data_sets
        inputs = {value.name: x for value, x in zip(case.model.graph.input, arrays, strict=True)}
        if "attention" in case.name:
            (expected,) = onnxruntime_outputs(case.model.SerializeToString(), inputs)
        else:
            (expected,) = ReferenceEvaluator(case.model).run(None, inputs)
        (actual,) = onnx_backend.run_model(case.model, inputs, DEVICES[backend])
        np.testing.assert_allclose(actual, expected, case.rtol, case.atol, err_msg=case.name)


def test_the_manual_lists_every_operator():
    assert not [kind for kind in ROWS if not re.search(rf"\b{kind.split('.')[-1]}\b", MANUAL)]


def test_the_adapter_takes_shapes_that_come_as_inputs():
    model = parsed("(float[N] x, int64[2] shape) => (float[A, B] y) { y = Reshape (x, shape) }")
    prepared = onnx_backend.prepare(model)
    for shape in ((2, 3), (4, 1)):
        x = normal(*shape)
        np.testing.assert_array_equal(prepared.run([x.ravel(), np.array(shape)])[0], x)


def test_the_adapter_runs_a_single_node():
    node = onnx.helper.make_node("Sub", ["a", "b"], ["y"])
    (y,) = onnx_backend.run_node(node, [np.float32([5, 7]), np.float32([1])])
    assert y.tolist() == [4, 6]
