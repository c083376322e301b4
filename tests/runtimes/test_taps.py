"""Looking can change the result: faults that taps hide or cause, and devices with little room."""

import pytest

import armdebug
from armdebug.probe import notes
from tests.runtimes.buried import buried


def check(files, via, **options):
    return armdebug.check(files[0], inputs=files[1], via=via, **options)


def noted(report, kind):
    return next(note for note in report.findings if isinstance(note, kind))


def test_a_fault_that_taps_do_not_disturb_costs_two_runs(small, app):
    report = check(small, app("--no-bias 4"))
    assert [fault.name for fault in report.faults] == ["Conv2D:0:4"]
    assert "bias" in report.culprit.cause
    assert len(app.runs) == 2


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_fault_that_vanishes_under_taps_is_narrowed_to_its_fused_layers(tmp_path, app, dtype):
    report = check(buried(tmp_path, dtype=dtype, blocks=2), app("--no-bias 7 --when untapped"))
    assert report.exit_status() == 1
    assert set(report.culprit.span) == {"Conv2D:0:7", "Add:0:8"}
    assert noted(report, notes.NeedsFusion).names == ("Conv2D:0:7", "Add:0:8")
    assert "fused" in " ".join(report.warnings)
    assert len(app.runs) <= 7


def test_a_fault_that_appears_only_under_taps_passes_with_a_note(small, app):
    report = check(small, app("--no-bias 4 --when tapped"))
    assert report.passed
    assert noted(report, notes.OnlyUnderTaps).names == ("Conv2D:0:4",)


def test_a_device_with_few_outputs_is_tapped_in_batches(small, app):
    report = check(small, app("--no-bias 7 --most-outputs 6"))
    assert [(fault.name, fault.has_gap) for fault in report.faults] == [("Conv2D:0:7", False)]
    assert noted(report, notes.TappedInBatches).batches > 1
    assert report.compared == 13


def test_batches_that_disagree_are_judged_apart(small, app):
    report = check(small, app("--no-bias 1 --when untapped --most-outputs 7"))
    assert report.exit_status() == 1
    assert [set(fault.span) for fault in report.faults] == [{"Conv2D:0:1", "Add:0:2"}]


def test_a_tensor_that_cannot_be_tapped_is_judged_with_its_reader(tmp_path, app):
    report = check(buried(tmp_path, blocks=1), app("--cannot-give 4"))
    assert report.passed
    assert noted(report, notes.Untappable).names == ("Conv2D:0:4",)


def test_layers_taps_only_what_it_takes_to_judge_them(small, app):
    report = check(small, app("--no-bias 4 --most-outputs 3"), layers=["Conv2D:0:4"])
    assert (report.culprit.name, report.culprit.has_gap) == ("Conv2D:0:4", False)
    assert len(app.runs) == 2
