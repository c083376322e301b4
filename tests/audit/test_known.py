"""The known defects: the manual's page of them, and what `check` says of a layer that has one.

`python -m tests.audit.test_known` writes that page's tables anew.
"""

import json

import numpy as np
import pytest

import armdebug
from armdebug.formats.tflite.builder import ModelBuilder
from armdebug.reports.json import to_json
from armdebug.reports.known import defect_tables
from armdebug.runtimes.armnn.defects import KERNEL_DEFECTS, PARSER_DEFECTS
from armdebug.runtimes.jobs import Job, by_slot, dump_of
from armdebug.runtimes.litert_defects import GPU_DEFECTS, MICRO_DEFECTS
from tests.support import ROOT
from workloads import OPERATORS

DEFECTS = [*PARSER_DEFECTS, *KERNEL_DEFECTS, *GPU_DEFECTS, *MICRO_DEFECTS]
PAGE = ROOT / "docs/defects.md"


def page():
    introduction = PAGE.read_text().partition("\n## ")[0]
    return "\n".join([introduction, *defect_tables(DEFECTS)])


def test_the_manual_lists_them():
    assert PAGE.read_text() == page()


def test_they_name_our_operators():
    assert {name for defect in DEFECTS for name in defect.operators.split()} <= OPERATORS.keys()


def unpadded(folder, rank, target):
    """The report on a Pad that wrote only zeros."""
    m, shape = ModelBuilder(), (2,) * rank
    inputs = [m.input(shape), m.constant(np.ones((rank, 2), np.int32))]
    m.operator("PAD", inputs, [m.tensor((4,) * rank)])
    job = Job(armdebug.load_network(m.save(folder / "m.tflite")), [[np.ones(shape, np.float32)]])
    values = by_slot(job.results, [[np.zeros((4,) * rank, np.float32)]])
    return armdebug.check(job.network, dump_of(job, target, values))


def test_check_tells_of_one_and_what_to_do(tmp_path):
    report = unpadded(tmp_path, 3, armdebug.Target("litert-gpu"))
    known = "LiteRT 2.5's GPU accelerator has a known defect in Pad, at rank 3."
    assert json.loads(to_json(report))["culprit"]["known"].startswith(known)
    assert known in " ".join(repr(report).split())
    assert report.advice == "Reshape to rank 4 around it."


@pytest.mark.parametrize(
    ("rank", "runtime", "backends", "is_known"),
    [
        (4, "litert-gpu", (), False),
        (3, "xnnpack", (), False),
        (5, "armnn", "CpuRef", True),
        (5, "armnn", "GpuAcc,CpuRef", True),
        (5, "armnn", "CpuAcc", False),
        (5, "armdebug", "CpuRef", False),
    ],
)
def test_runtime_backend_and_condition_must_match(tmp_path, rank, runtime, backends, is_known):
    report = unpadded(tmp_path, rank, armdebug.Target(runtime, backends))
    assert bool(report.culprit.known) == is_known


if __name__ == "__main__":
    PAGE.write_text(page())
