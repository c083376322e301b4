"""Whole audits, of a runtime with planted faults. They end by their count of cases, not by time."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pytest

import armdebug
import tests.audit.faulty_runtime  # noqa: F401
from armdebug.audit import plan, search, streams
from armdebug.audit.oracles import litert_outputs
from armdebug.audit.samples import all_cases
from armdebug.cli import main
from armdebug.graph.facts import Fact
from tests.support.tflite import small_convnet
from workloads import OPERATORS, workload_class


@pytest.fixture
def limit(monkeypatch):
    """Keep to these kinds of data and so many cases of each, in few trips."""

    def to(count, kinds="float32", names=""):
        cases = [
            replace(case, kinds=tuple(kinds.split()))
            for case in all_cases(compound=True)
            if not names or case.name in names.split()
        ]
        monkeypatch.setattr(plan, "all_cases", lambda compound: cases)
        monkeypatch.setattr(streams, "_MOST_SPECIMENS", count)
        monkeypatch.setattr(search, "_FIRST_TRIP", 100)
        monkeypatch.setattr(search, "_IDLE_ROUNDS", 1)

    return to


def audit(fault, ops, **options):
    return armdebug.audit("faulty", backends=fault, ops=ops, minutes=60, **options)


def test_a_wrong_result_is_one_defect_with_its_condition(limit, tmp_path, capsys, monkeypatch):
    limit(30, names="Pad-pad")
    folder = tmp_path / "found"
    words = f"audit -T faulty -c rank3 --ops pad --minutes 60 -o {folder}"
    assert main([*words.split(), "--json", f"{folder}/a.json", "--html", f"{folder}/a.html"]) == 1
    (defect,) = json.loads((folder / "a.json").read_text())["defects"]
    assert (defect["operator"], defect["backend"]) == ("Pad", "rank3")
    assert defect["condition"] == "at rank 3"
    assert defect["where"].startswith("Pad, at rank 3. ")
    assert "1. Pad, at rank 3" in capsys.readouterr().out
    assert 'href="#defect-1"' in (folder / "a.html").read_text()

    monkeypatch.chdir(defect["reproducer"])
    x, expected = np.load("input_0.npy"), np.load("expected.npy")
    assert x.ndim == 3 and expected.size <= 36
    np.testing.assert_array_equal(expected, litert_outputs("model.tflite", [x])[0])
    np.testing.assert_array_equal(np.load("actual.npy"), np.roll(expected, 1))
    readme = (folder / "1-Pad/README.md").read_text().splitlines()
    (command,) = (line for line in readme if line.startswith("    armdebug check"))
    assert main(shlex.split(command)[1:]) == 1
    assert main(["check", "-m", "model.tflite", "dump"]) == 1


def test_a_crash_is_a_defect_and_the_audit_goes_on(limit, tmp_path):
    limit(20)
    report = audit("crashes", "Neg", output=tmp_path)
    (defect,) = report.defects
    assert (defect.result, defect.condition) == ("crashed", "at rank 2")
    assert "SIGABRT" in defect.cause
    assert report.totals["passed"] > 10


def test_a_hang_is_a_defect(limit, tmp_path):
    limit(5)
    report = audit("hangs", "Neg", output=tmp_path, timeout=2)
    assert [defect.result for defect in report.defects] == ["hung"]
    assert np.load(report.defects[0].reproducer / "input_0.npy").ndim == 2


def test_refusals_and_fallbacks_are_neither_passes_nor_defects(limit):
    limit(3, "float32 qint8 qint16 bfloat16", "Abs")
    report = audit("picky", "Abs")
    cells = {kind: set(cell) for kind, cell in report.operators["Abs"].items()}
    # TFLite has no Abs of bfloat16, so no runtime is asked for one.
    assert cells == {"float32": {"passed"}, "qint8": {"fell back"}, "qint16": {"unsupported"}}
    assert report.passed and not report.defects


def test_an_audit_that_judged_nothing_is_no_pass(limit):
    limit(2)
    report = audit("refuses", "Neg")
    assert report.exit_status() == 2
    assert "no such type" in report.warnings[-1]


@pytest.mark.parametrize(("fault", "before"), [("fusion", {"MINIMUM"}), ("maximum", {""})])
def test_a_chain_is_blamed_only_if_its_operators_pass_alone(limit, tmp_path, fault, before):
    limit(8, names="Maximum-clamp")
    target = armdebug.Target("faulty", fault)
    (defect,) = plan.plan_search(target, tmp_path, ops=["Maximum"], minutes=60).run(id).defects
    assert {trial.specimen.facts[Fact.BEFORE] for trial in defect.failures} == before


def test_a_mistake_of_ours_is_not_the_runtimes(limit, monkeypatch):
    limit(4)
    ours = workload_class("CpuRef", OPERATORS["Neg"])
    monkeypatch.setattr(ours, "function", np.square)
    report = audit("none", "Neg")
    assert not report.defects
    assert report.totals["unconfirmed"] > 0
    assert "does not agree with ours" in report.warnings[0]


def test_a_models_own_layers(limit, tmp_path):
    limit(3)
    report = audit("softmax", (), model=small_convnet(tmp_path / "m.tflite"), output=tmp_path / "o")
    (defect,) = report.defects
    assert (defect.operator, defect.layers) == ("Softmax", ("Softmax:0:6",))
    assert "1.5" in defect.cause
    assert len(report.operators) == 7 and report.totals["passed"] == 18


def test_onnx_runtime_gets_onnx_models(limit):
    limit(3, "float32 quint8")
    report = armdebug.audit("onnxruntime", ops="Sub*", minutes=60)
    assert report.passed and report.totals["passed"] >= 4


def test_our_own_backends(limit, backend):
    limit(2, "float32 qint8")
    report = armdebug.audit(backends=backend, ops=["Permute", "Abs"], minutes=60)
    assert report.passed and set(report.totals) == {"passed"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "name a runtime with -T"),
        ("-c CpuAcc", "we have no backend CpuAcc"),
        ("-T xnnpack --ops Padd", "'Padd' matches none"),
        ("-T xnnpack --ops FFT1D", "no .tflite model"),
        ("-T xnnpack --minutes 0", "above 0"),
        ("-T xnnpack --minutes nan", "above 0"),
        ("-T xnnpack --seed -1", "0 or more"),
        ("-T xnnpack -m absent.tflite", "absent.tflite"),
        ("-T xnnpack -o .", "it is in use"),
    ],
)
def test_bad_input_gets_one_line(words, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").touch()
    assert main(["audit", *words.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
