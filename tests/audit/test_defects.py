"""Conditions and merging, on the real cases' facts with failures by a known rule."""

from itertools import islice

import numpy as np
import pytest

from armdebug.audit.defects import find_defects
from armdebug.audit.judging import judge
from armdebug.audit.samples import all_cases
from armdebug.audit.specimens import Origin, Result, Trial, Workshop
from armdebug.audit.streams import CaseStream
from armdebug.graph.facts import Aspect, Fact
from armdebug.reports.conditions import _PHRASES, conditions_phrase
from armdebug.runtimes.jobs import Finished, by_slot, dump_of
from armdebug.runtimes.target import Target

CASES = {case.name: case for case in all_cases(compound=True)}


def drawn(folder, name, kinds, count, seed=0):
    streams = [
        CaseStream(CASES[name], kind, seed, Workshop(folder, None)) for kind in kinds.split()
    ]
    return [x for stream in streams for x in islice(filter(None, iter(stream.next, 0)), count)]


def conditions(specimens, fails):
    failures = [Trial(x, Result.WRONG) for x in specimens if fails(x.layer)]
    passed = [x.witness for x in specimens if not fails(x.layer)]
    return sorted(conditions_phrase(x.conditions) for x in find_defects(failures, passed))


def test_rank_and_axis(tmp_path):
    def fails(layer):
        padding = layer.descriptor.padding
        return len(padding) == 3 and any(map(any, padding[:-1]))

    specimens = drawn(tmp_path, "Pad-pad", "float32", 100)
    assert conditions(specimens, fails) == ["at rank 3, on any axis but the last"]


def test_type_and_count_of_axes(tmp_path):
    def fails(layer):
        x = layer.input_infos[0]
        return x.quantization and len({axis % (x.rank or 1) for axis in layer.descriptor.axes}) > 2

    specimens = drawn(tmp_path, "MEAN", "float32 qint8", 40)
    assert conditions(specimens, fails) == ["in quantized int8, where the axes number 3 or more"]


def test_unrelated_conditions_are_two_defects(tmp_path):
    def fails(layer):
        return layer.descriptor.groups > 1 or layer.input_infos[0].quantization

    specimens = drawn(tmp_path, "Convolution2d-convolution", "float32 quint8", 25)
    found = conditions(specimens, fails)
    assert len(found) == 2
    assert "in quantized uint8" in found and "where `groups` is 2" in found


def test_an_operator_that_always_fails_needs_no_condition(tmp_path):
    assert conditions(drawn(tmp_path, "Neg", "float32", 10), lambda layer: True) == [""]


def test_a_seed_fixes_the_models(tmp_path):
    def hashes(seed):
        specimens = drawn(tmp_path, "Addition", "qint8", 4, seed)
        return [(x.sample.network.model.sha256, x.sample.inputs[0].tobytes()) for x in specimens]

    assert hashes(7) == hashes(7) != hashes(8)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_case_gives_a_specimen_that_its_choices_give_again(case, tmp_path):
    workshop = Workshop(tmp_path, None)
    first = next(filter(None, (workshop.draw(Origin(case, case.kinds[0], n)) for n in range(5))))
    assert workshop.draw(first.origin).facts == first.facts
    simplest = workshop.draw(Origin(case, case.kinds[0], 0, [0] * 99))
    assert simplest is None or simplest.elements < 1000


def test_each_fact_has_a_phrase():
    assert {*Fact, *Aspect} == _PHRASES.keys()


@pytest.mark.parametrize(("error", "result"), [(0, "passed"), (3e-5, "imprecise"), (0.1, "wrong")])
def test_a_slight_error_with_no_cause_is_no_defect(tmp_path, error, result):
    specimen = max(drawn(tmp_path, "Neg", "float32", 6), key=lambda x: x.elements)
    job, right = specimen.job, -specimen.sample.inputs[0]
    noise = np.random.default_rng(0).uniform(-error, error, right.shape) * np.abs(right).max()
    values = by_slot(job.results, [[np.float32(right + noise)]])
    outcome = Finished(job, values, dump_of(job, Target("xnnpack"), values))
    assert judge(specimen, outcome).result == result
